"""Boosting by Newton steps on binned features, with trees grown leaf by leaf."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import sklearn.ensemble

from dtrs._input.costs import COSTS_RULE, Costs
from dtrs._input.monotonic import Monotonic
from dtrs._storage import register_estimators
from dtrs._utils.parameters import (
    NONE,
    RandomState,
    Rules,
    fraction,
    instance_of,
    number,
    one_of,
    store_parameters,
)
from dtrs.ensemble._base import (
    StagedClassifier,
    StagedRegressor,
)
from dtrs.ensemble._boosting import ClassLabels
from dtrs.ensemble._constraints import Interactions
from dtrs.ensemble._hist_gradient_boosting_base import (
    HIST_GRADIENT_BOOSTING_RULES,
    BaseHistGradientBoosting,
)
from dtrs.ensemble._objective import Objective
from dtrs.tree._cart import CategoricalFeatures, MinSamplesCategory

RegressorLoss: TypeAlias = Literal[
    "squared_error", "absolute_error", "gamma", "poisson", "quantile", "huber", "tweedie"
]
REGRESSOR_LOSS_RULES: Rules = {
    "loss": (one_of(*get_args(RegressorLoss)),),
    "quantile": (fraction(whole=False), NONE),
    "power": (number(1.0, 2.0),),
}

_HUBER_QUANTILE = 0.9


class HistGradientBoostingClassifier(BaseHistGradientBoosting, StagedClassifier):
    """Gradient boosting for classes on binned features: the fastest choice for large tables.

    Parameters
    ----------
    loss : {"log_loss"}, default='log_loss'
        The negative log likelihood.
    learning_rate : float, default=0.1
        Multiplies each tree's values.
    max_iter : int, default=100
        The most rounds.
    max_leaf_nodes : int, default=31
        Grow best split first, and stop at this many leaves. None sets no limit.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf.
    l2_regularization : float, default=0.0
        Added to each leaf's sum of hessians, which shrinks the steps of small leaves.
    max_features : float, default=1.0
        The share of the features drawn as candidates at each node, rounded up.
    max_bins : int, default=255
        The most bins per feature, from 2 to 255. Missing values have one more.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    monotonic_cst : array-like of int of shape (n_features,), or dict by column name, default=None
        1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it is
        free. In classification it needs two classes, and is on the second's probability.
    interaction_cst : "pairwise", "no_interactions" or groups of indices or names, default=None
        A branch may combine only features of one group. Features in no group form one more.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    early_stopping : "auto" or bool, default='auto'
        "auto" stops early if there are more than 10,000 rows, or `fit` is given `X_val`.
    scoring : str, callable or None, default='loss'
        What early stopping watches: "loss", a scorer or its name, or None for `score`.
    validation_fraction : float, int or None, default=0.1
        The share or number of rows held out for early stopping. None watches the training rows.
    n_iter_no_change : int, default=10
        Stop when none of this many rounds beats the score before them.
    tol : float, default=1e-07
        By how much a score must be higher to count as better. With `early_stopping="auto"`, a
        regressor whose first loss is below 1 takes it as a share of that loss.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
        few categories alone and keeps names and ids from being memorised. 1 pools nothing, and also
        counts the gain that a column of many categories owes to chance.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    subsample : float, default=1.0
        The share of the rows that each round draws, without replacement.
    class_weight : dict or "balanced", default=None
        Weights by label, which multiply `sample_weight` and `sample_weight_val`. "balanced" weighs
        each class in inverse proportion to its number of rows in `y`.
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
    do_early_stopping_ : bool
        Whether the fit could stop early.
    estimators_ : ndarray of DecisionTreeRegressor of shape (n_iter_, n_trees_per_iteration_)
        The trees, made on first use. Their values are yet to be multiplied by `learning_rate`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.
    n_iter_ : int
        The number of rounds that were run.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, and else 1.
    train_score_ : ndarray of shape (n_iter_ + 1,)
        With early stopping or `X_val`: the training rows' score at the start and after each round.
        A loss is negated. A scorer sees 10,000 rows at most.
    validation_score_ : ndarray of shape (n_iter_ + 1,)
        The same for the rows held out, if there are any.

    Examples
    --------
    >>> from dtrs import HistGradientBoostingClassifier
    >>> model = HistGradientBoostingClassifier().fit([[1], [5], [9]] * 30, list("aba") * 30)
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of("log_loss"),),
        "class_weight": (instance_of(dict), one_of("balanced"), NONE),
        "costs": COSTS_RULE,
        **HIST_GRADIENT_BOOSTING_RULES,
    }

    loss: Literal["log_loss"]
    class_weight: Mapping[Any, float] | Literal["balanced"] | None
    costs: Costs

    def __init__(
        self,
        loss: Literal["log_loss"] = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: CategoricalFeatures = "from_dtype",
        monotonic_cst: Monotonic = None,
        interaction_cst: Interactions = None,
        warm_start: bool = False,
        early_stopping: bool | Literal["auto"] = "auto",
        scoring: str | Callable[..., float] | None = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-07,
        verbose: int = 0,
        random_state: RandomState = None,
        min_samples_category: MinSamplesCategory = "auto",
        n_jobs: int | None = None,
        subsample: float = 1.0,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())

    def _objective(self, classes: ClassLabels) -> Objective:
        return Objective(self.loss, 2 if classes is None else max(2, len(classes)))


class HistGradientBoostingRegressor(BaseHistGradientBoosting, StagedRegressor):
    """Gradient boosting for numbers on binned features: the fastest choice for large tables.

    Parameters
    ----------
    loss : str, default='squared_error'
        "squared_error", "absolute_error", "gamma", "poisson", "quantile", "huber" or "tweedie".
        "gamma" needs positive targets, and "poisson" and "tweedie" non-negative ones; these three
        predict the exponential of the trees' sum.
    learning_rate : float, default=0.1
        Multiplies each tree's values.
    max_iter : int, default=100
        The most rounds.
    max_leaf_nodes : int, default=31
        Grow best split first, and stop at this many leaves. None sets no limit.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf.
    l2_regularization : float, default=0.0
        Added to each leaf's sum of hessians, which shrinks the steps of small leaves.
    max_features : float, default=1.0
        The share of the features drawn as candidates at each node, rounded up.
    max_bins : int, default=255
        The most bins per feature, from 2 to 255. Missing values have one more.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    monotonic_cst : array-like of int of shape (n_features,), or dict by column name, default=None
        1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it is
        free. In classification it needs two classes, and is on the second's probability.
    interaction_cst : "pairwise", "no_interactions" or groups of indices or names, default=None
        A branch may combine only features of one group. Features in no group form one more.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    early_stopping : "auto" or bool, default='auto'
        "auto" stops early if there are more than 10,000 rows, or `fit` is given `X_val`.
    scoring : str, callable or None, default='loss'
        What early stopping watches: "loss", a scorer or its name, or None for `score`.
    validation_fraction : float, int or None, default=0.1
        The share or number of rows held out for early stopping. None watches the training rows.
    n_iter_no_change : int, default=10
        Stop when none of this many rounds beats the score before them.
    tol : float, default=1e-07
        By how much a score must be higher to count as better. With `early_stopping="auto"`, a
        regressor whose first loss is below 1 takes it as a share of that loss.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
        few categories alone and keeps names and ids from being memorised. 1 pools nothing, and also
        counts the gain that a column of many categories owes to chance.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    subsample : float, default=1.0
        The share of the rows that each round draws, without replacement.
    quantile : float, default=None
        The quantile of the target that loss="quantile" predicts. For "huber", the quantile of the
        errors' sizes beyond which they count as absolute; None is 0.9.
    power : float, default=1.5
        For loss="tweedie", the variance grows as this power of the mean: from 1, which is
        "poisson", to 2, which is "gamma".

    Attributes
    ----------
    best_iteration_ : int
        How many rounds scored best on the validation rows; all of them, if there were none.
        `truncated()` keeps just these.
    do_early_stopping_ : bool
        Whether the fit could stop early.
    estimators_ : ndarray of DecisionTreeRegressor of shape (n_iter_, n_trees_per_iteration_)
        The trees, made on first use. Their values are yet to be multiplied by `learning_rate`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.
    n_iter_ : int
        The number of rounds that were run.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, and else 1.
    train_score_ : ndarray of shape (n_iter_ + 1,)
        With early stopping or `X_val`: the training rows' score at the start and after each round.
        A loss is negated. A scorer sees 10,000 rows at most.
    validation_score_ : ndarray of shape (n_iter_ + 1,)
        The same for the rows held out, if there are any.

    Examples
    --------
    >>> from dtrs import HistGradientBoostingRegressor
    >>> model = HistGradientBoostingRegressor().fit([[1], [9]] * 30, [1, 9] * 30)
    >>> model.predict([[0], [10]]).round(2).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {**REGRESSOR_LOSS_RULES, **HIST_GRADIENT_BOOSTING_RULES}

    loss: RegressorLoss
    quantile: float | None
    power: float

    def __init__(
        self,
        loss: RegressorLoss = "squared_error",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: CategoricalFeatures = "from_dtype",
        monotonic_cst: Monotonic = None,
        interaction_cst: Interactions = None,
        warm_start: bool = False,
        early_stopping: bool | Literal["auto"] = "auto",
        scoring: str | Callable[..., float] | None = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-07,
        verbose: int = 0,
        random_state: RandomState = None,
        min_samples_category: MinSamplesCategory = "auto",
        n_jobs: int | None = None,
        subsample: float = 1.0,
        quantile: float | None = None,
        power: float = 1.5,
    ) -> None:
        store_parameters(locals())

    def _objective(self, classes: ClassLabels) -> Objective:
        return regression_objective(self.loss, self.quantile, self.power)


def regression_objective(loss: RegressorLoss, quantile: float | None, power: float) -> Objective:
    if loss == "quantile" and quantile is None:
        raise ValueError("loss='quantile' needs quantile, a float between 0 and 1.")
    if loss in ("quantile", "huber"):
        return Objective(loss, float(quantile or _HUBER_QUANTILE))
    return Objective(loss, float(power)) if loss == "tweedie" else Objective(loss)


# scikit-learn's partial_dependence chooses its method by the estimator's class.
sklearn.ensemble.HistGradientBoostingClassifier.register(HistGradientBoostingClassifier)
sklearn.ensemble.HistGradientBoostingRegressor.register(HistGradientBoostingRegressor)
register_estimators(HistGradientBoostingClassifier, HistGradientBoostingRegressor)
