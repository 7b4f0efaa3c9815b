"""AdaBoost's rounds. The core runs those of dtrs's CART trees; others are refitted here."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from dtrs import _native
from dtrs._estimator.fitted_parameters import keep_parameters
from dtrs._input import read_training
from dtrs._input.opening import open_training_table
from dtrs._input.recoding import recode
from dtrs._input.subsets import with_rows
from dtrs._utils.parameters import RandomState, check_parameters, parameters
from dtrs._utils.progress import progress
from dtrs._utils.threads import thread_count
from dtrs._utils.warnings import warn
from dtrs._input.weights import Weights, check_weights, read_weights
from dtrs.ensemble._base import MemberSequence, Scores
from dtrs.ensemble._members import Member, Model, core_seeds, draw_states
from dtrs.ensemble._reweighting import reweigh
from dtrs.tree._base import BaseTree, Targets
from dtrs.tree._cart import BaseCart, CategoricalFeatures, MinSamplesCategory

Vector = NDArray[np.float64]
Classes = list[NDArray[Any]]
_Advance = Callable[[], None] | None
_Rounds = tuple[Model | list[Any], list[float], list[float]]  # With their weights and errors.

# A round of more weight than this sets rows' weights further apart than a double can say.
_OVERFLOWING_WEIGHT = np.log(np.finfo(np.float64).max)


@parameters
class BaseAdaBoost(MetaEstimatorMixin, MemberSequence):
    """Rounds of an estimator, each fitted with more weight on the rows that the last got wrong.

    With a dtrs CART tree the result is a `Model`. With another estimator it is the list `_foreign`.
    """

    estimator_params: ClassVar = ()

    estimator: Any = None
    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    random_state: RandomState = None
    categorical_features: CategoricalFeatures = "from_dtype"
    min_samples_category: MinSamplesCategory = "auto"
    max_bins: int | None = None
    n_jobs: int | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Run the rounds.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The training rows: anything that `estimator` takes.
        y : array-like of shape (n_samples,)
            Class labels for a classifier; numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' finite, non-negative weights in the first round.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        template = self._template()
        is_cart = is_cart_tree(template)
        X = X if is_cart else with_rows(X)
        rows = open_training_table(X).n_rows if is_cart else X.shape[0]
        weights = check_weights(read_weights(sample_weight, rows))
        targets = self._read_targets(y, rows, weights)
        states = draw_states(self.random_state, self.n_estimators)
        run, verbose = self._refit, self.verbose
        if is_cart and _core_can_grow(template):  # The tree's own `fit` will show no bar.
            run, verbose = self._grow, verbose or template.verbose
        with progress(verbose, "Boosting", len(states)) as advance:
            members, round_weights, errors = run(template, X, targets, states, advance)

        self._forget("_model", "_foreign", "is_categorical_")
        self._keep_rounds(template, targets.classes, round_weights, errors)
        if isinstance(members, Model):
            self._keep(members)
        else:
            validate_data(self, X, skip_check_array=True)
            keep_parameters(self)
            self._foreign = members
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted estimators. Those that are dtrs trees are made on first use."""
        return list(self._foreign if hasattr(self, "_foreign") else self._fitted().estimators)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The weighted mean of the estimators' `feature_importances_`."""
        if not hasattr(self, "_foreign"):
            return super().feature_importances_
        shares = [member.feature_importances_ for member in self._foreign]
        return np.asarray(np.average(shares, 0, self.estimator_weights_[: len(shares)]))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            taken = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = taken.sparse, taken.allow_nan
        return tags

    @abstractmethod
    def _default_estimator(self) -> BaseCart:
        pass

    @abstractmethod
    def _read_targets(self, y: Any, rows: int, weights: Weights) -> Targets:
        pass

    @abstractmethod
    def _fit_round(
        self, member: Any, X: Any, targets: Targets, weights: Vector, state: int
    ) -> Vector:
        """Fit `member`, and return its loss on each row."""

    @abstractmethod
    def _combine(
        self, trees: list[_native.Tree], weights: list[float], targets: Targets
    ) -> _native.Ensemble:
        pass

    def _template(self) -> Any:
        """Return the base estimator, with the tree parameters that were set on the ensemble."""
        template = self._default_estimator() if self.estimator is None else clone(self.estimator)
        if isinstance(template, BaseTree) and is_classifier(template) != is_classifier(self):
            raise ValueError(f"{type(self).__name__} cannot boost a {type(template).__name__}.")
        for name, value in self._tree_parameters().items():
            default = getattr(BaseAdaBoost, name)
            if type(value) is type(default) and value == default:
                continue
            if name not in template.get_params():
                raise ValueError(
                    f"{name} is passed on to the base estimator, and "
                    f"{type(template).__name__} has no such parameter."
                )
            template.set_params(**{name: value})
        return template

    def _grow(
        self, template: Any, X: Any, targets: Targets, states: list[int], advance: _Advance
    ) -> _Rounds:
        check_parameters(template, template._rules)
        features, schema = read_training(X, template.categorical_features, template.n_jobs)
        rows = len(targets.y)
        trees, weights, errors = _native.fit_adaboost(
            *targets.rows(features),
            template._params(rows, schema, targets),
            thread_count(template.n_jobs, rows * schema.n_features),
            seeds=core_seeds(states),
            ccp_alpha=float(template.ccp_alpha),
            learning_rate=float(self.learning_rate),
            loss=getattr(self, "loss", "linear"),
            on_tree=advance,
        )
        self._check_rounds(weights)
        members = [Member(template, state) for state in states[: len(trees)]]
        core = self._combine(trees, weights, targets)
        return Model(core, schema, members, targets.classes), weights, errors

    def _refit(
        self, template: Any, X: Any, targets: Targets, states: list[int], advance: _Advance
    ) -> _Rounds:
        seeded = [name for name in template.get_params() if name.split("__")[-1] == "random_state"]

        def fit(state: int, weights: Vector) -> tuple[Any, Vector]:
            member = clone(template).set_params(**dict.fromkeys(seeded, state))
            losses = self._fit_round(member, X, targets, weights, state)
            if advance:
                advance()
            return member, losses

        start = np.ones(len(targets.y)) if targets.weights is None else targets.weights
        n_classes = targets.n_classes[0] if targets.classes else None
        rounds = list(reweigh(fit, states, start, self.learning_rate, n_classes))
        weights, errors = [done.weight for done in rounds], [done.error for done in rounds]
        self._check_rounds(weights)
        fitted = [done.estimator for done in rounds]
        if not is_cart_tree(template):
            return fitted, weights, errors
        # Each tree has kept only the values that it tests.
        schema = read_training(X, template.categorical_features, template.n_jobs)[1]
        trees = [recode([tree.tree_._core], tree.tree_._schema, schema)[0] for tree in fitted]
        core = self._combine(trees, weights, targets)
        members = list(map(Member, fitted, states))
        return Model(core, schema, members, targets.classes), weights, errors

    def _check_rounds(self, weights: list[float]) -> None:
        if not weights:
            raise ValueError(
                "The first estimator is no better or even worse than random guessing, so there is "
                "nothing to boost. Use a stronger base estimator."
            )
        if max(weights) > _OVERFLOWING_WEIGHT:
            warn(
                "Sample weights have reached infinite values relative to each other, so later "
                "rounds ignore most rows. Lower the learning rate."
            )

    def _keep_rounds(
        self, template: Any, classes: Classes, weights: list[float], errors: list[float]
    ) -> None:
        unused = (0, self.n_estimators - len(weights))
        self.estimator_ = clone(template)
        self.estimator_weights_ = np.pad(weights, unused)
        self.estimator_errors_ = np.pad(errors, unused, constant_values=1.0)

    def _predictions(self, X: Any) -> Scores:
        if hasattr(self, "_foreign"):
            return self._link(self._scores(X))
        return super()._predictions(X)

    def _foreign_predictions(self, X: Any) -> Iterator[NDArray[Any]]:
        X = with_rows(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return (member.predict(X) for member in self._foreign)


def is_cart_tree(estimator: Any) -> bool:
    """A user's subclass does not count, since it may fit or predict in its own way."""
    return isinstance(estimator, BaseCart) and type(estimator).__module__.startswith("dtrs.")


def _core_can_grow(tree: BaseCart) -> bool:
    return getattr(tree, "class_weight", None) is None and not isinstance(tree.ccp_alpha, str)
