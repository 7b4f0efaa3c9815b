"""AdaBoost. The core runs the rounds of dtrs's CART trees; any other estimator is refitted here."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self, get_args

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from dtrs import _native
from dtrs._input import read_training
from dtrs._input.opening import open_table
from dtrs._labels import warn_if_mostly_distinct
from dtrs._parameters import (
    NONE,
    RandomState,
    Rules,
    check_parameters,
    implementing,
    integer,
    one_of,
    positive,
)
from dtrs._progress import progress
from dtrs._scores import accuracy, r_squared
from dtrs._shap import NotAdditiveError, TreeSum
from dtrs._threads import thread_count
from dtrs._weights import Weights, check_weights, read_weights
from dtrs.ensemble._base import (
    ENSEMBLE_RULES,
    MemberSequence,
    Scores,
    StagedClassifier,
    StagedRegressor,
    parameters,
)
from dtrs.ensemble._docs import document
from dtrs.ensemble._model import Member, Model, core_seeds, draw_states
from dtrs.ensemble._reading import (
    read_labels,
    read_one_label,
    read_one_target,
    take_rows,
    with_rows,
)
from dtrs.ensemble._reweighting import Loss, regression_losses, reweigh, weighted_median
from dtrs.tree import DecisionTreeClassifier, DecisionTreeRegressor
from dtrs.tree._base import BaseTree, Targets
from dtrs.tree._cart import BaseCart, CategoricalFeatures, MinSamplesCategory

_Vector = NDArray[np.float64]
_Classes = list[NDArray[Any]]
_Advance = Callable[[], None] | None
_Rounds = tuple[Model | list[Any], list[float], list[float]]  # With their weights and errors.

# A round of more weight than this sets rows' weights further apart than a double can say.
_OVERFLOWING_WEIGHT = np.log(np.finfo(np.float64).max)

_RULES: Rules = {
    "estimator": (implementing("fit", "predict"), NONE),
    "n_estimators": (integer(1),),
    "learning_rate": (positive(),),
    **ENSEMBLE_RULES,
}

_ENTRIES = """\
estimator : estimator
    What each round fits. None is a tree of depth 1 for classes and of depth 3 for numbers. A
    classifier's `fit` must take `sample_weight`.
n_estimators : int
    The most rounds. A perfect round, or one no better than chance, ends boosting.
learning_rate : float
    Multiplies the weight of each round.
loss : {"linear", "square", "exponential"}
    Turns a row's error, as a share of the round's largest, into its loss.
estimator_ : estimator
    The unfitted estimator that each round starts from.
estimators_ : list of estimators
    The fitted estimators.
estimator_weights_ : ndarray of shape (n_estimators,)
    Each round's weight; 0 for rounds that did not run.
estimator_errors_ : ndarray of shape (n_estimators,)
    Each round's weighted error; 1 for rounds that did not run.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
n_classes_ : int
    The number of classes.
"""
_ATTRIBUTES = "estimator_ estimators_ estimator_weights_ estimator_errors_"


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
        is_cart = _is_cart(template)
        X = X if is_cart else with_rows(X)
        rows = open_table(X).n_rows if is_cart else X.shape[0]
        weights = check_weights(read_weights(sample_weight, rows))
        targets = self._read_targets(y, rows, weights)
        states = draw_states(self.random_state, self.n_estimators)
        run = self._grow if is_cart and _core_can_grow(template) else self._refit
        with progress(self.verbose, "Boosting", len(states)) as advance:
            members, round_weights, errors = run(template, X, targets, states, advance)

        self._forget("_model", "_foreign", "is_categorical_")
        self._keep_rounds(template, targets.classes, round_weights, errors)
        if isinstance(members, Model):
            self._keep(members)
        else:
            validate_data(self, X, skip_check_array=True)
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
        self, member: Any, X: Any, targets: Targets, weights: _Vector, state: int
    ) -> _Vector:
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

        def fit(state: int, weights: _Vector) -> tuple[Any, _Vector]:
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
        if not _is_cart(template):
            return fitted, weights, errors
        core = self._combine([tree.tree_._core for tree in fitted], weights, targets)
        members = list(map(Member, fitted, states))
        return Model(core, fitted[0].tree_._schema, members, targets.classes), weights, errors

    def _check_rounds(self, weights: list[float]) -> None:
        if not weights:
            raise ValueError(
                "The first estimator is no better or even worse than random guessing, so there is "
                "nothing to boost. Use a stronger base estimator."
            )
        if max(weights) > _OVERFLOWING_WEIGHT:
            warnings.warn(
                "Sample weights have reached infinite values relative to each other, so later "
                "rounds ignore most rows. Lower the learning rate.",
                stacklevel=4,
            )

    def _keep_rounds(
        self, template: Any, classes: _Classes, weights: list[float], errors: list[float]
    ) -> None:
        unused = (0, self.n_estimators - len(weights))
        self.estimator_ = clone(template)
        self.estimator_weights_ = np.pad(weights, unused)
        self.estimator_errors_ = np.pad(errors, unused, constant_values=1.0)

    def _predictions(self, X: Any) -> Scores:
        if hasattr(self, "_foreign"):
            return self._link(self._scores(X))
        return self._fitted().core.predict(*self._read(X))

    def _foreign_predictions(self, X: Any) -> Iterator[NDArray[Any]]:
        X = with_rows(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return (member.predict(X) for member in self._foreign)


@document(_ENTRIES, attributes=f"{_ATTRIBUTES} classes_ n_classes_")
@parameters
class AdaBoostClassifier(StagedClassifier, BaseAdaBoost):
    """AdaBoost for any number of classes (SAMME): a weighted vote of its rounds.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import AdaBoostClassifier
    >>> model = AdaBoostClassifier(random_state=0).fit([[1], [2], [8], [9]], list("abba"))
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = _RULES

    def staged_score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Yield `score(X, y, sample_weight)` after each round."""
        for shares in self._stages(X):
            yield accuracy(y, self._choose(shares), self._classes(), sample_weight)

    def _default_estimator(self) -> BaseCart:
        return DecisionTreeClassifier(max_depth=1)

    def _template(self) -> Any:
        template = super()._template()
        if not has_fit_parameter(template, "sample_weight"):
            raise ValueError(f"{type(template).__name__} doesn't support sample_weight.")
        return template

    def _read_targets(self, y: Any, rows: int, weights: Weights) -> Targets:
        if isinstance(y, list) and set(map(type, y)) == {str, int}:
            warnings.warn("y mixes strings and ints; all become strings.", DataConversionWarning, 3)
            y = list(map(str, y))
        labels = read_one_label(y, rows)
        warn_if_mostly_distinct(labels)
        return Targets(labels.codes, weights, labels.classes)

    def _fit_round(
        self, member: Any, X: Any, targets: Targets, weights: _Vector, state: int
    ) -> _Vector:
        labels = targets.classes[0].take(targets.y[:, 0].astype(np.intp))
        unit = len(labels) if isinstance(member, BaseTree) else 1  # C4.5 counts weights as rows.
        member.fit(X, labels, sample_weight=weights * unit)
        return np.asarray(member.predict(X) != labels, np.float64)

    def _combine(
        self, trees: list[_native.Tree], weights: list[float], targets: Targets
    ) -> _native.Ensemble:
        scale = _sharpness(targets.n_classes[0])
        return _native.Ensemble(trees, weights, "vote", link="softmax", link_scale=scale)

    def _keep_rounds(
        self, template: Any, classes: _Classes, weights: list[float], errors: list[float]
    ) -> None:
        self.classes_, self.n_classes_ = classes[0], len(classes[0])
        super()._keep_rounds(template, classes, weights, errors)

    def _scores(self, X: Any) -> Scores:
        if hasattr(self, "_foreign"):
            return deque(self._stages(X), maxlen=1).pop()
        return self._fitted().core.scores(*self._read(X))

    def _link(self, scores: Scores) -> Scores:
        if hasattr(self, "_foreign"):
            return np.asarray(softmax(scores * _sharpness(self.n_classes_), axis=1))
        return super()._link(scores)

    def _tree_sum(self) -> TreeSum:
        if hasattr(self, "_foreign"):
            raise NotAdditiveError(f"this one boosts a {type(self._foreign[0]).__name__}")
        return super()._tree_sum()._replace(scale="score", view=self._decision)

    def _decision(self, scores: Scores) -> NDArray[np.float64]:
        """Count a vote as 1 for its class, and as an equal share of -1 for each other."""
        if self.n_classes_ == 1:
            return np.zeros_like(scores)
        if self.n_classes_ == 2:
            return 2 * (scores[:, 1] - scores[:, 0])
        return scores - (1 - scores) / (self.n_classes_ - 1)

    def _stages(self, X: Any) -> Iterator[Scores]:
        if hasattr(self, "_foreign"):
            votes = (
                read_labels(labels, len(labels), self._classes()).codes.astype(np.int64)
                for labels in self._foreign_predictions(X)
            )
        else:
            features, threads = self._read(X)
            votes = (tree.predict_classes(features, threads) for tree in self._model.core.trees)
        tally: Any = 0.0
        total = 0.0
        for chosen, weight in zip(votes, self.estimator_weights_, strict=False):
            tally, total = tally + weight * (chosen == np.arange(self.n_classes_)), total + weight
            yield tally / total


@document(_ENTRIES, attributes=_ATTRIBUTES)
@parameters
class AdaBoostRegressor(StagedRegressor, BaseAdaBoost):
    """AdaBoost.R2: the weighted median of rounds, each fitted on rows drawn by weight.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import AdaBoostRegressor
    >>> model = AdaBoostRegressor(random_state=0).fit([[1], [2], [8], [9]] * 5, [1, 1, 9, 9] * 5)
    >>> model.predict([[0], [10]]).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {"loss": (one_of(*get_args(Loss)),), **_RULES}

    _: KW_ONLY
    loss: Loss = "linear"

    def staged_score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Yield `score(X, y, sample_weight)` after each round."""
        return (r_squared(y, predicted, sample_weight) for predicted in self._stages(X))

    def _default_estimator(self) -> BaseCart:
        return DecisionTreeRegressor(max_depth=3)

    def _read_targets(self, y: Any, rows: int, weights: Weights) -> Targets:
        return Targets(read_one_target(y, rows)[:, np.newaxis], weights, [])

    def _fit_round(
        self, member: Any, X: Any, targets: Targets, weights: _Vector, state: int
    ) -> _Vector:
        y = targets.y[:, 0]
        drawn = _native.Bootstrap(len(y), len(y), weights).sample(core_seeds([state])[0])
        if _is_cart(member):  # Trees must all see the whole table, to share its schema.
            member.fit(X, y, sample_weight=np.bincount(drawn, minlength=len(y)))
        else:
            member.fit(take_rows(X, drawn), y[drawn])
        return regression_losses(member.predict(X) - y, weights, self.loss)

    def _combine(
        self, trees: list[_native.Tree], weights: list[float], targets: Targets
    ) -> _native.Ensemble:
        return _native.Ensemble(trees, weights, "median")

    def _link(self, scores: Scores) -> Scores:
        return scores

    def _scores(self, X: Any) -> Scores:
        return weighted_median(self._values(X), self.estimator_weights_)

    def _stages(self, X: Any) -> Iterator[Scores]:
        values = self._values(X)
        for rounds in range(1, values.shape[1] + 1):
            yield weighted_median(values[:, :rounds], self.estimator_weights_)

    def _tree_sum(self) -> TreeSum:
        check_is_fitted(self)
        raise NotAdditiveError("AdaBoostRegressor predicts the weighted median of its rounds")

    def _values(self, X: Any) -> NDArray[np.float64]:
        """Return each round's prediction, shaped (rows, rounds)."""
        if hasattr(self, "_foreign"):
            return np.column_stack(list(self._foreign_predictions(X)))
        features, threads = self._read(X)
        return np.hstack(
            [tree.predict_values(features, threads) for tree in self._model.core.trees]
        )


def _sharpness(n_classes: int) -> float:
    """Return the factor from shares of the vote to log probabilities."""
    return n_classes / max(1, n_classes - 1) ** 2


def _is_cart(estimator: Any) -> bool:
    """A user's subclass does not count, since it may fit or predict in its own way."""
    return isinstance(estimator, BaseCart) and type(estimator).__module__.startswith("dtrs.")


def _core_can_grow(tree: BaseCart) -> bool:
    return getattr(tree, "class_weight", None) is None and not isinstance(tree.ccp_alpha, str)


sklearn.ensemble.AdaBoostClassifier.register(AdaBoostClassifier)
sklearn.ensemble.AdaBoostRegressor.register(AdaBoostRegressor)
