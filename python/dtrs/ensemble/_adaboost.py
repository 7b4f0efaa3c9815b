"""AdaBoost for classes and for numbers: how each scores a round and combines the rounds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dtrs import _native
from dtrs._estimator.scores import accuracy, r_squared
from dtrs._input.labels import warn_if_mostly_distinct
from dtrs._input.subsets import take_rows
from dtrs._input.training import Targets
from dtrs._input.weights import Weights
from dtrs._model import Classes, FittedModel, Predictor, Scores
from dtrs._model.decision import vote_margins
from dtrs._model.shap import NotAdditiveError
from dtrs._storage import register_estimators
from dtrs._utils.parameters import (
    NONE,
    RandomState,
    Rules,
    implementing,
    integer,
    one_of,
    positive,
    store_parameters,
)
from dtrs._utils.warnings import warn
from dtrs.ensemble._adaboost_base import BaseAdaBoost, Rounds, Vector, is_cart_tree
from dtrs.ensemble._base import ENSEMBLE_RULES, StagedClassifier, StagedRegressor
from dtrs.ensemble._members import MAX_MEMBERS, core_seeds
from dtrs.ensemble._predictors import EstimatorMedian, EstimatorVote, vote_link_scale
from dtrs.ensemble._targets import read_one_label, read_one_target
from dtrs.tree import DecisionTreeClassifier, DecisionTreeRegressor
from dtrs.tree._base import BaseTree
from dtrs.tree._cart import BaseCart, CategoricalFeatures, MinSamplesCategory

Loss: TypeAlias = Literal["linear", "square", "exponential"]

_RULES: Rules = {
    "estimator": (implementing("fit", "predict"), NONE),
    "n_estimators": (integer(1, MAX_MEMBERS),),
    "learning_rate": (positive(),),
    **ENSEMBLE_RULES,
}


class AdaBoostClassifier(StagedClassifier, BaseAdaBoost):
    """AdaBoost for any number of classes (SAMME): a weighted vote of its rounds.

    Parameters
    ----------
    estimator : estimator, default=None
        What each round fits. None is a tree of depth 1 for classes and of depth 3 for numbers. A
        classifier's `fit` must take `sample_weight`.
    n_estimators : int, default=50
        The most rounds. A perfect round, or one no better than chance, ends boosting.
    learning_rate : float, default=1.0
        Multiplies the weight of each round.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
        few categories alone and keeps names and ids from being memorised. 1 pools nothing, and also
        counts the gain that a column of many categories owes to chance.
    max_bins : int, default=None
        None finds exact splits. An integer allows cuts only between that many bins per feature.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimator_ : estimator
        The unfitted estimator that each round starts from.
    estimator_errors_ : ndarray of shape (n_estimators,)
        Each round's weighted error; 1 for rounds that did not run.
    estimator_weights_ : ndarray of shape (n_estimators,)
        Each round's weight; 0 for rounds that did not run.
    estimators_ : list of estimators
        The fitted estimators.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_classes_ : int
        The number of classes.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> from dtrs import AdaBoostClassifier
    >>> model = AdaBoostClassifier(random_state=0).fit([[1], [2], [8], [9]], list("abba"))
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = _RULES

    n_classes_: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: RandomState = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        store_parameters(locals())

    def staged_score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Yield `score(X, y, sample_weight)` after each round."""
        predictor = self._predictor()
        for shares in predictor.staged_scores(X, self._caller()):
            yield accuracy(y, predictor.decide(shares), predictor.classes, sample_weight)

    def _default_estimator(self) -> BaseCart:
        return DecisionTreeClassifier(max_depth=1)

    def _template(self) -> Any:
        template = super()._template()
        if not has_fit_parameter(template, "sample_weight"):
            raise ValueError(f"{type(template).__name__} doesn't support sample_weight.")
        return template

    def _read_targets(self, y: Any, rows: int, weights: Weights) -> Targets:
        if isinstance(y, list) and set(map(type, y)) == {str, int}:
            if len(set(map(str, y))) < len(set(y)):
                raise ValueError("y has classes that differ only in type, such as 1 and '1'.")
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
        scale = vote_link_scale(targets.n_classes[0])
        return _native.Ensemble(trees, weights, "vote", link="softmax", link_scale=scale)

    def _predictor_of(self, estimators: list[Any], weights: Vector) -> Predictor:
        return EstimatorVote(self, [self.classes_], estimators, weights)

    def _keep_rounds(self, rounds: Rounds, template: Any, X: Any, classes: Classes) -> None:
        self._keep_classes(classes)
        self.n_classes_ = len(classes[0])
        super()._keep_rounds(rounds, template, X, classes)

    def _decision_values(self, scores: Scores) -> NDArray[np.float64]:
        margins = vote_margins(scores)
        return margins[:, 0] if self.n_classes_ == 2 else margins


class AdaBoostRegressor(StagedRegressor, BaseAdaBoost):
    """AdaBoost.R2: the weighted median of rounds, each fitted on rows drawn by weight.

    Parameters
    ----------
    estimator : estimator, default=None
        What each round fits. None is a tree of depth 1 for classes and of depth 3 for numbers. A
        classifier's `fit` must take `sample_weight`.
    n_estimators : int, default=50
        The most rounds. A perfect round, or one no better than chance, ends boosting.
    learning_rate : float, default=1.0
        Multiplies the weight of each round.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
        few categories alone and keeps names and ids from being memorised. 1 pools nothing, and also
        counts the gain that a column of many categories owes to chance.
    max_bins : int, default=None
        None finds exact splits. An integer allows cuts only between that many bins per feature.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    loss : {"linear", "square", "exponential"}, default='linear'
        Turns a row's error, as a share of the round's largest, into its loss.

    Attributes
    ----------
    estimator_ : estimator
        The unfitted estimator that each round starts from.
    estimator_errors_ : ndarray of shape (n_estimators,)
        Each round's weighted error; 1 for rounds that did not run.
    estimator_weights_ : ndarray of shape (n_estimators,)
        Each round's weight; 0 for rounds that did not run.
    estimators_ : list of estimators
        The fitted estimators.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> from dtrs import AdaBoostRegressor
    >>> model = AdaBoostRegressor(random_state=0).fit([[1], [2], [8], [9]] * 5, [1, 1, 9, 9] * 5)
    >>> model.predict([[0], [10]]).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {"loss": (one_of(*get_args(Loss)),), **_RULES}

    loss: Loss

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: RandomState = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        loss: Loss = "linear",
    ) -> None:
        store_parameters(locals())

    def staged_score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Yield `score(X, y, sample_weight)` after each round."""
        return (r_squared(y, predicted, sample_weight) for predicted in self.staged_predict(X))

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
        # The difference of halves cannot overflow.
        return np.asarray(np.abs(np.asarray(member.predict(X)) / 2 - y / 2), np.float64)

    def _combine(
        self, trees: list[_native.Tree], weights: list[float], targets: Targets
    ) -> _native.Ensemble:
        return _native.Ensemble(trees, weights, "median")

    def _predictor_of(self, estimators: list[Any], weights: Vector) -> Predictor:
        return EstimatorMedian(self, [], estimators, weights)

    def _model_to_explain(self) -> FittedModel:
        check_is_fitted(self)
        raise NotAdditiveError("AdaBoostRegressor predicts the weighted median of its rounds")


sklearn.ensemble.AdaBoostClassifier.register(AdaBoostClassifier)
sklearn.ensemble.AdaBoostRegressor.register(AdaBoostRegressor)
register_estimators(AdaBoostClassifier, AdaBoostRegressor)
