"""Friedman's gradient boosting, on exact splits."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, TypeAlias, get_args

import sklearn.ensemble

from dtrs._input.costs import COSTS_RULE, Costs
from dtrs._storage import register_estimators
from dtrs._utils.parameters import (
    NONE,
    RandomState,
    Rules,
    fraction,
    implementing,
    one_of,
    store_parameters,
)
from dtrs.ensemble._base import (
    StagedClassifier,
    StagedRegressor,
)
from dtrs.ensemble._booster import Booster
from dtrs.ensemble._boosting import ClassLabels
from dtrs.ensemble._gradient_boosting_base import GRADIENT_BOOSTING_RULES, BaseGradientBoosting
from dtrs.ensemble._objective import Objective
from dtrs.tree._cart import (
    CategoricalFeatures,
    MaxFeatures,
    MinSamplesCategory,
)

ClassifierLoss: TypeAlias = Literal["log_loss", "exponential"]
RegressorLoss: TypeAlias = Literal["squared_error", "absolute_error", "huber", "quantile"]


class GradientBoostingClassifier(BaseGradientBoosting, StagedClassifier):
    """Gradient boosting for classes, in which every numeric split is the best one there is.

    Parameters
    ----------
    loss : {"log_loss", "exponential"}, default='log_loss'
        "log_loss" is the negative log likelihood. "exponential" is AdaBoost's, for two classes.
    learning_rate : float, default=0.1
        Multiplies each tree's values.
    n_estimators : int, default=100
        The most rounds.
    subsample : float, default=1.0
        The share of the rows that each round draws, without replacement.
    criterion : {"deprecated", "squared_error", "friedman_mse"}, default='deprecated'
        Deprecated. All three mean squared error.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_depth : int, default=3
        The most tests on any path. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    init : estimator, "zero" or None, default=None
        Gives the scores that boosting starts from. None is the best constant.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many features to draw as candidates at each node: a count, a fraction, or a function of
        the number of features. None takes all. Drawing goes on while all drawn are constant.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr and prints the losses; above 1, every round's.
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    validation_fraction : float, default=0.1
        The share of the rows held out if `n_iter_no_change` is set.
    n_iter_no_change : int, default=None
        Stop when a round's held-out loss beats none of this many before it. None never stops.
    tol : float, default=0.0001
        By how much a loss must be lower to count as better.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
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
    costs : dict or array-like of shape (n_classes, n_classes), default=None
        What each answer costs: `{(actual, predicted): cost}`, where an error that is not listed
        costs 1; or a row per actual class and a column per predicted one, in the order of
        `classes_`. `predict` then takes the least expected cost, and `predict_proba` stays the real
        rates. A single tree is also grown and pruned for the costs. Needs a single output.

    Attributes
    ----------
    best_iteration_ : int
        How many rounds scored best on the validation rows; all of them, if there were none.
        `truncated()` keeps just these.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimators_ : ndarray of DecisionTreeRegressor of shape (n_estimators_, n_trees_per_iteration_)
        The trees, made on first use. Their values are yet to be multiplied by `learning_rate`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    init_ : estimator or "zero"
        What gives the starting scores.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    max_features_ : int
        `max_features` as a count.
    n_classes_ : int
        The number of classes.
    n_estimators_ : int
        The number of rounds that were run.
    n_features_in_ : int
        The number of columns.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, and else 1.
    oob_improvement_ : ndarray of shape (n_estimators_,)
        With `subsample` below 1: by how much each round lowered the loss on the rows it left out.
    oob_score_ : float
        The last of `oob_scores_`.
    oob_scores_ : ndarray of shape (n_estimators_,)
        With `subsample` below 1: the loss after each round, on the rows that it left out.
    train_score_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it drew.

    Examples
    --------
    >>> from dtrs import GradientBoostingClassifier
    >>> model = GradientBoostingClassifier().fit([[1], [2], [8], [9]], list("abba"))
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of(*get_args(ClassifierLoss)),),
        "init": (one_of("zero"), NONE, implementing("fit", "predict_proba")),
        "costs": COSTS_RULE,
        **GRADIENT_BOOSTING_RULES,
    }

    loss: ClassifierLoss
    costs: Costs

    n_classes_: int

    def __init__(
        self,
        *,
        loss: ClassifierLoss = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: Literal["deprecated", "squared_error", "friedman_mse"] = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: RandomState = None,
        max_features: MaxFeatures = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 0.0001,
        ccp_alpha: float = 0.0,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())

    def _objective(self, classes: ClassLabels) -> Objective:
        n_classes = 0 if classes is None else len(classes)
        if self.loss == "exponential" and n_classes > 2:
            raise ValueError(
                f"loss='exponential' is only suitable for a binary classification, and y has "
                f"{n_classes} classes. Use loss='log_loss'."
            )
        return Objective(self.loss, n_classes)

    def _keep_rounds(self, booster: Booster) -> None:
        super()._keep_rounds(booster)
        self.n_classes_ = len(self.classes_)


class GradientBoostingRegressor(BaseGradientBoosting, StagedRegressor):
    """Gradient boosting for numbers, in which every numeric split is the best one there is.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile"}, default='squared_error'
        "huber" is squared for errors up to their `alpha` quantile, and absolute beyond. "quantile"
        predicts the `alpha` quantile of the target.
    learning_rate : float, default=0.1
        Multiplies each tree's values.
    n_estimators : int, default=100
        The most rounds.
    subsample : float, default=1.0
        The share of the rows that each round draws, without replacement.
    criterion : {"deprecated", "squared_error", "friedman_mse"}, default='deprecated'
        Deprecated. All three mean squared error.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_depth : int, default=3
        The most tests on any path. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    init : estimator, "zero" or None, default=None
        Gives the scores that boosting starts from. None is the best constant.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many features to draw as candidates at each node: a count, a fraction, or a function of
        the number of features. None takes all. Drawing goes on while all drawn are constant.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr and prints the losses; above 1, every round's.
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    validation_fraction : float, default=0.1
        The share of the rows held out if `n_iter_no_change` is set.
    n_iter_no_change : int, default=None
        Stop when a round's held-out loss beats none of this many before it. None never stops.
    tol : float, default=0.0001
        By how much a loss must be lower to count as better.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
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
    alpha : float, default=0.9
        The quantile of the losses "quantile" and "huber".

    Attributes
    ----------
    best_iteration_ : int
        How many rounds scored best on the validation rows; all of them, if there were none.
        `truncated()` keeps just these.
    estimators_ : ndarray of DecisionTreeRegressor of shape (n_estimators_, n_trees_per_iteration_)
        The trees, made on first use. Their values are yet to be multiplied by `learning_rate`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    init_ : estimator or "zero"
        What gives the starting scores.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    max_features_ : int
        `max_features` as a count.
    n_estimators_ : int
        The number of rounds that were run.
    n_features_in_ : int
        The number of columns.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, and else 1.
    oob_improvement_ : ndarray of shape (n_estimators_,)
        With `subsample` below 1: by how much each round lowered the loss on the rows it left out.
    oob_score_ : float
        The last of `oob_scores_`.
    oob_scores_ : ndarray of shape (n_estimators_,)
        With `subsample` below 1: the loss after each round, on the rows that it left out.
    train_score_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it drew.

    Examples
    --------
    >>> from dtrs import GradientBoostingRegressor
    >>> model = GradientBoostingRegressor().fit([[1], [2], [8], [9]], [1, 1, 9, 9])
    >>> model.predict([[0], [10]]).round(2).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of(*get_args(RegressorLoss)),),
        "init": (one_of("zero"), NONE, implementing("fit", "predict")),
        "alpha": (fraction(whole=False),),
        **GRADIENT_BOOSTING_RULES,
    }

    loss: RegressorLoss
    alpha: float

    def __init__(
        self,
        *,
        loss: RegressorLoss = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: Literal["deprecated", "squared_error", "friedman_mse"] = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: RandomState = None,
        max_features: MaxFeatures = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 0.0001,
        ccp_alpha: float = 0.0,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        alpha: float = 0.9,
    ) -> None:
        store_parameters(locals())

    def _objective(self, classes: ClassLabels) -> Objective:
        return Objective(self.loss, self.alpha if self.loss in ("huber", "quantile") else 0)


# scikit-learn's partial_dependence chooses its method by the estimator's class.
sklearn.ensemble.GradientBoostingClassifier.register(GradientBoostingClassifier)
sklearn.ensemble.GradientBoostingRegressor.register(GradientBoostingRegressor)
register_estimators(GradientBoostingClassifier, GradientBoostingRegressor)
