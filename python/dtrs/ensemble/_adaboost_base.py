"""AdaBoost's rounds. The core weighs the rows and grows CART trees; others are fitted here."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from dtrs import _native
from dtrs._estimator.fitted_parameters import keep_parameters
from dtrs._input import read_training
from dtrs._input.opening import open_training_table
from dtrs._input.subsets import with_rows
from dtrs._input.training import Targets, TrainingRows
from dtrs._input.weights import Weights, check_weights, read_weights
from dtrs._model import Classes, FittedModel, Predictor
from dtrs._model.shap import NotAdditiveError
from dtrs._storage import is_fitted_estimator, require
from dtrs._utils.parameters import RandomState, check_parameters, default_of
from dtrs._utils.progress import progress
from dtrs._utils.threads import thread_count
from dtrs._utils.warnings import warn
from dtrs.ensemble._base import IndexedEnsemble
from dtrs.ensemble._members import Member, core_seeds, draw_states
from dtrs.tree._base import BaseTree
from dtrs.tree._cart import BaseCart, CategoricalFeatures, MinSamplesCategory

Vector = NDArray[np.float64]
_Advance = Callable[[], None] | None

# A round of more weight than this sets rows' weights further apart than a double can say.
_OVERFLOWING_WEIGHT = np.log(np.finfo(np.float64).max)


class Rounds(NamedTuple):
    weights: list[float]
    errors: list[float]
    model: FittedModel | None  # None unless the rounds are dtrs's CART trees,
    members: list[Any]  # in which case these are `Member`s, and else the fitted estimators.


class BaseAdaBoost(MetaEstimatorMixin, IndexedEnsemble):
    """Rounds of an estimator, each fitted with more weight on the rows that the last got wrong.

    Rounds of a dtrs CART tree make a `FittedModel`. Those of any other estimator stay a list.
    """

    estimator_params: ClassVar = ()
    _boosted_estimators: list[Any] | None = None  # Set in place of `_model`.

    estimator: Any
    n_estimators: int
    learning_rate: float
    random_state: RandomState
    categorical_features: CategoricalFeatures
    min_samples_category: MinSamplesCategory
    max_bins: int | None
    n_jobs: int | None
    verbose: int

    estimator_: Any
    estimator_weights_: Vector
    estimator_errors_: Vector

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
        run, verbose = self._boost_by_refitting, self.verbose
        if is_cart and _core_can_grow(template):  # The tree's own `fit` will show no bar.
            run, verbose = self._boost_in_core, verbose or template.verbose
        with progress(verbose, "Boosting", len(states)) as advance:
            rounds = run(template, X, targets, states, advance)
        if max(rounds.weights) > _OVERFLOWING_WEIGHT:
            warn(
                "Sample weights have reached infinite values relative to each other, so later "
                "rounds ignore most rows. Lower the learning rate."
            )

        self._keep_rounds(rounds, template, X, targets.classes)
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted estimators. Those that are dtrs trees are made on first use."""
        return list(self._boosted_estimators or super().estimators_)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The weighted mean of the estimators' `feature_importances_`."""
        if not self._boosted_estimators:
            return super().feature_importances_
        shares = [estimator.feature_importances_ for estimator in self._boosted_estimators]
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
        """Fit `member`, and return each row's error: 1 if misclassified, or its residual's size."""

    @abstractmethod
    def _combine(
        self, trees: list[_native.Tree], weights: list[float], targets: Targets
    ) -> _native.Ensemble:
        pass

    @abstractmethod
    def _predictor_of(self, estimators: list[Any], weights: Vector) -> Predictor:
        """Combine rounds that are not dtrs's CART trees."""

    def _template(self) -> Any:
        """Return the base estimator, with the tree parameters that were set on the ensemble."""
        template = self._default_estimator() if self.estimator is None else clone(self.estimator)
        if isinstance(template, BaseTree) and is_classifier(template) != is_classifier(self):
            raise ValueError(f"{type(self).__name__} cannot boost a {type(template).__name__}.")
        for name, value in self._tree_parameters().items():
            default = default_of(type(self), name)
            if type(value) is type(default) and value == default:
                continue
            if name not in template.get_params():
                raise ValueError(
                    f"{name} is passed on to the base estimator, and "
                    f"{type(template).__name__} has no such parameter."
                )
            template.set_params(**{name: value})
        return template

    def _boost_in_core(
        self, template: Any, X: Any, targets: Targets, states: list[int], advance: _Advance
    ) -> Rounds:
        check_parameters(template, template._rules)
        features, schema = read_training(X, template.categorical_features, template.n_jobs)
        rows = len(targets.y)
        rounds = _native.fit_adaboost(
            TrainingRows(features, targets.y, targets.weights),
            template._params(rows, schema, targets),
            thread_count(template.n_jobs, rows * schema.n_features),
            seeds=core_seeds(states),
            ccp_alpha=float(template.ccp_alpha),
            learning_rate=float(self.learning_rate),
            loss=getattr(self, "loss", "linear"),
            on_tree=advance,
        )
        trees, weights, errors = rounds["estimators"], rounds["weights"], rounds["errors"]
        members = [Member(template, state) for state in states[: len(trees)]]
        core = self._combine(trees, weights, targets)
        return Rounds(weights, errors, FittedModel(core, schema, targets.classes), members)

    def _boost_by_refitting(
        self, template: Any, X: Any, targets: Targets, states: list[int], advance: _Advance
    ) -> Rounds:
        seeded = [name for name in template.get_params() if name.split("__")[-1] == "random_state"]

        def fit_round(index: int, weights: Vector) -> tuple[Any, Vector]:
            member = clone(template).set_params(**dict.fromkeys(seeded, states[index]))
            row_errors = self._fit_round(member, X, targets, weights, states[index])
            if advance:
                advance()
            return member, row_errors

        rounds = _native.run_adaboost(
            fit_round,
            len(targets.y),
            targets.weights,
            n_classes=targets.n_classes[0] if targets.classes else None,
            n_rounds=len(states),
            learning_rate=float(self.learning_rate),
            loss=getattr(self, "loss", "linear"),
        )
        fitted, weights, errors = rounds["estimators"], rounds["weights"], rounds["errors"]
        if not is_cart_tree(template):
            return Rounds(weights, errors, None, fitted)
        # Each tree has kept only the values that it tests.
        schema = read_training(X, template.categorical_features, template.n_jobs)[1]
        trees = [tree._model.recoded(schema).tree.core for tree in fitted]
        core = self._combine(trees, weights, targets)
        members = list(map(Member, fitted, states))
        return Rounds(weights, errors, FittedModel(core, schema, targets.classes), members)

    def _keep_rounds(self, rounds: Rounds, template: Any, X: Any, classes: Classes) -> None:
        self._forget("_model", "_members", "_boosted_estimators", "is_categorical_")
        unused = (0, self.n_estimators - len(rounds.weights))
        self.estimator_ = clone(template)
        self.estimator_weights_ = np.pad(rounds.weights, unused)
        self.estimator_errors_ = np.pad(rounds.errors, unused, constant_values=1.0)
        if rounds.model is not None:
            self._keep_ensemble(rounds.model, rounds.members)
        else:
            validate_data(self, X, skip_check_array=True)
            keep_parameters(self)
            self._boosted_estimators = rounds.members

    def _check_loaded(self) -> None:
        if (estimators := self._boosted_estimators) is not None:
            is_sound = type(estimators) is list and all(map(is_fitted_estimator, estimators))
            is_sound = is_sound and len(estimators) > 0 and self.__sklearn_is_fitted__()
            require(is_sound, "its rounds are not estimators")
        else:
            require("_model" in vars(self) or not self.__sklearn_is_fitted__(), "it has no rounds")
        super()._check_loaded()

    def _predictor(self) -> Predictor:
        if not (estimators := self._boosted_estimators):
            return super()._predictor()
        return self._predictor_of(estimators, self.estimator_weights_[: len(estimators)])

    def _model_to_explain(self) -> FittedModel:
        if self._boosted_estimators:
            raise NotAdditiveError(
                f"this one boosts a {type(self._boosted_estimators[0]).__name__}"
            )
        return super()._model_to_explain()

    def _model_to_export(self) -> FittedModel:
        if self._boosted_estimators:
            raise ValueError(
                f"Cannot export this {type(self).__name__}: its `estimator` is not a dtrs tree."
            )
        return super()._model_to_export()


def is_cart_tree(estimator: Any) -> bool:
    """A user's subclass does not count, since it may fit or predict in its own way.

    Nor does a tree with costs, since the core's trees vote for their likeliest class.
    """
    if getattr(estimator, "costs", None) is not None:
        return False
    return isinstance(estimator, BaseCart) and type(estimator).__module__.startswith("dtrs.")


def _core_can_grow(tree: BaseCart) -> bool:
    has_class_weight = getattr(tree, "class_weight", None) is not None
    return not (has_class_weight or tree.shrinkage or isinstance(tree.ccp_alpha, str))
