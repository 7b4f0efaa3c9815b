"""AdaBoost for classes and for numbers: how each scores a round and combines the rounds."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar, get_args

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dtrs import _native
from dtrs._input.subsets import take_rows
from dtrs._input.labels import warn_if_mostly_distinct
from dtrs._utils.parameters import NONE, Rules, implementing, integer, one_of, parameters, positive
from dtrs._estimator.scores import accuracy, r_squared
from dtrs._model.shap import NotAdditiveError, TreeSum
from dtrs._utils.warnings import warn
from dtrs._input.weights import Weights
from dtrs.ensemble._adaboost_base import BaseAdaBoost, Classes, Vector, is_cart_tree
from dtrs.ensemble._base import ENSEMBLE_RULES, Scores, StagedClassifier, StagedRegressor
from dtrs.ensemble._docs import document
from dtrs.ensemble._members import MAX_MEMBERS, core_seeds
from dtrs.ensemble._targets import read_labels, read_one_label, read_one_target
from dtrs.ensemble._reweighting import Loss, regression_losses, weighted_median
from dtrs.tree import DecisionTreeClassifier, DecisionTreeRegressor
from dtrs.tree._base import BaseTree, Targets
from dtrs.tree._cart import BaseCart

_RULES: Rules = {
    "estimator": (implementing("fit", "predict"), NONE),
    "n_estimators": (integer(1, MAX_MEMBERS),),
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
            warn("y mixes strings and ints; all become strings.", DataConversionWarning)
            y = list(map(str, y))
        labels = read_one_label(y, rows)
        warn_if_mostly_distinct(labels)
        return Targets(labels.codes, weights, labels.classes)

    def _fit_round(
        self, member: Any, X: Any, targets: Targets, weights: Vector, state: int
    ) -> Vector:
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
        self, template: Any, classes: Classes, weights: list[float], errors: list[float]
    ) -> None:
        self.classes_, self.n_classes_ = classes[0], len(classes[0])
        super()._keep_rounds(template, classes, weights, errors)

    def _scores(self, X: Any) -> Scores:
        if hasattr(self, "_foreign"):
            return deque(self._stages(X), maxlen=1).pop()
        return super()._scores(X)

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
        self, member: Any, X: Any, targets: Targets, weights: Vector, state: int
    ) -> Vector:
        y = targets.y[:, 0]
        drawn = _native.Bootstrap(len(y), len(y), weights).sample(core_seeds([state])[0])
        if is_cart_tree(member):  # Trees must all see the whole table, to share its schema.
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


sklearn.ensemble.AdaBoostClassifier.register(AdaBoostClassifier)
sklearn.ensemble.AdaBoostRegressor.register(AdaBoostRegressor)
