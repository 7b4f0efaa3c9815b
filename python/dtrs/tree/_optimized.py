"""The small trees that are searched for, where CART's are grown greedily."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, TypeAlias

from dtrs._input.costs import COSTS_RULE, Costs
from dtrs._input.labels import EncodedLabels
from dtrs._input.targets import read_targets
from dtrs._input.training import Targets
from dtrs._input.weights import ClassWeight, Weights, weigh_classes
from dtrs._storage import register_estimators
from dtrs._utils.parameters import RandomState, Rules, one_of, store_parameters
from dtrs.tree._cart import CategoricalFeatures, MinSamplesCategory
from dtrs.tree._classifiers import DecisionTreeClassifier
from dtrs.tree._optimized_base import OPTIMIZED_RULES, BaseOptimizedTree, NumberOrAuto
from dtrs.tree._predicting import TreeClassifier, TreeRegressor
from dtrs.tree._regressors import DecisionTreeRegressor

Objective: TypeAlias = Literal["error", "brier"]


class OptimizedTreeClassifier(TreeClassifier, BaseOptimizedTree):
    """A small classification tree whose splits are searched for together, not one by one.

    It often predicts as well as a greedy tree of more leaves. The search proves no
    optimality. By default, cross-validation keeps the greedy tree where the search would overfit.

    Parameters
    ----------
    max_leaf_nodes : int, default=16
        The most leaves. None leaves the limit to `max_depth`. Together they may allow up to 256.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    objective : {"error", "brier"}, default='error'
        The loss to minimise: the weight of misclassified rows, or their cost under `costs`; or the
        Brier score, which is better if the probabilities matter more than the classes.
    effort : float, default=1.0
        Multiplies the work of the search, up to 1000. It counts work and not time, so the tree is
        repeatable.
    cv : int, splitter, iterable of (train, test) indices or None, default=5
        The folds that choose what is "auto", and whether to keep the greedy tree. An int means
        shuffled folds, which are stratified for a classifier. For rows in time order, give a
        splitter such as `TimeSeriesSplit`. None minimises the training loss with no guard against
        overfitting.
    min_samples_leaf : int, float or "auto", default='auto'
        The fewest rows in a leaf. A float is a fraction of all rows. "auto" is chosen by `cv`, and
        is 1 without it.
    shrinkage : float or "auto", default='auto'
        Pulls each node's prediction towards its ancestors': the step from a node of `n` rows to its
        child is divided by `1 + shrinkage / n`. "auto" is chosen by `cv`, and is 0 without it.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer training rows than this are pooled. "auto" leaves columns of few
        categories alone and keeps names and ids from being memorised.
    random_state : int, RandomState or None, default=None
        Replaces the fixed seed that shuffles the folds of `cv`. The search itself needs no seed.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr.
    class_weight : dict, list of dicts or "balanced", default=None
        Weights by label, with one dict per output. They multiply each other and `sample_weight`.
        "balanced" weighs each class in inverse proportion to its number of rows.
    costs : dict or array-like of shape (n_classes, n_classes), default=None
        What each answer costs: `{(actual, predicted): cost}`, where an error that is not listed
        costs 1; or a row per actual class and a column per predicted one, in the order of
        `classes_`. `predict` then takes the least expected cost, and `predict_proba` stays the real
        rates. A single tree is also grown and pruned for the costs. Needs a single output.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one per output
        The labels, sorted.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total impurity decrease.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    improvement_ : float
        By what share the searched tree's loss is below the greedy tree's: on the folds, or with
        `cv=None` on the training rows. It is negative if the greedy tree is better.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    kept_ : {"optimized", "greedy"}
        Which tree the fit kept.
    min_samples_leaf_ : int or float
        The `min_samples_leaf` that the tree has.
    n_classes_ : int, or ndarray of shape (n_outputs,)
        The number of classes.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    shrinkage_ : float
        The `shrinkage` that the tree has.
    tree_ : TreeStructure
        The nodes, as scikit-learn's arrays.
    validation_table_ : Table
        With `cv`, a row per setting tried: `tree`, `min_samples_leaf`, its best `shrinkage`,
        `cv_error` and, for classes, `cv_brier`.

    Examples
    --------
    >>> from dtrs import OptimizedTreeClassifier
    >>> X = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0], [1, 1, 1], [0, 0, 0]]
    >>> y = [a != b for a, b, _ in X]
    >>> OptimizedTreeClassifier(max_depth=2, cv=None).fit(X, y).score(X, y)
    1.0
    """

    _rules: ClassVar[Rules] = {
        "objective": (one_of("error", "brier"),),
        "class_weight": DecisionTreeClassifier._rules["class_weight"],
        "costs": COSTS_RULE,
        **OPTIMIZED_RULES,
    }
    _greedy_class = DecisionTreeClassifier

    class_weight: ClassWeight
    costs: Costs

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = 16,
        max_depth: int | None = None,
        objective: Objective = "error",
        effort: float = 1.0,
        cv: Any = 5,
        min_samples_leaf: NumberOrAuto = "auto",
        shrinkage: NumberOrAuto = "auto",
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        class_weight: ClassWeight = None,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())

    def _weigh_classes(self, weights: Weights, labels: EncodedLabels) -> Weights:
        return weigh_classes(weights, self.class_weight, labels)

    def _has_plain_nodes(self, n_outputs: int) -> bool:
        return self.class_weight is None and not self._shrinkage()


class OptimizedTreeRegressor(TreeRegressor, BaseOptimizedTree):
    """A small regression tree whose splits are searched for together, not one by one.

    It often predicts as well as a greedy tree of more leaves. The search proves no optimality.
    By default, cross-validation keeps the greedy tree where the search would overfit.

    Parameters
    ----------
    max_leaf_nodes : int, default=16
        The most leaves. None leaves the limit to `max_depth`. Together they may allow up to 256.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    objective : {"squared_error"}, default='squared_error'
        The loss to minimise.
    effort : float, default=1.0
        Multiplies the work of the search, up to 1000. It counts work and not time, so the tree is
        repeatable.
    cv : int, splitter, iterable of (train, test) indices or None, default=5
        The folds that choose what is "auto", and whether to keep the greedy tree. An int means
        shuffled folds, which are stratified for a classifier. For rows in time order, give a
        splitter such as `TimeSeriesSplit`. None minimises the training loss with no guard against
        overfitting.
    min_samples_leaf : int, float or "auto", default='auto'
        The fewest rows in a leaf. A float is a fraction of all rows. "auto" is chosen by `cv`, and
        is 1 without it.
    shrinkage : float or "auto", default='auto'
        Pulls each node's prediction towards its ancestors': the step from a node of `n` rows to its
        child is divided by `1 + shrinkage / n`. "auto" is chosen by `cv`, and is 0 without it.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer training rows than this are pooled. "auto" leaves columns of few
        categories alone and keeps names and ids from being memorised.
    random_state : int, RandomState or None, default=None
        Replaces the fixed seed that shuffles the folds of `cv`. The search itself needs no seed.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total impurity decrease.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    improvement_ : float
        By what share the searched tree's loss is below the greedy tree's: on the folds, or with
        `cv=None` on the training rows. It is negative if the greedy tree is better.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    kept_ : {"optimized", "greedy"}
        Which tree the fit kept.
    min_samples_leaf_ : int or float
        The `min_samples_leaf` that the tree has.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    shrinkage_ : float
        The `shrinkage` that the tree has.
    tree_ : TreeStructure
        The nodes, as scikit-learn's arrays.
    validation_table_ : Table
        With `cv`, a row per setting tried: `tree`, `min_samples_leaf`, its best `shrinkage`,
        `cv_error` and, for classes, `cv_brier`.

    Examples
    --------
    >>> from dtrs import OptimizedTreeRegressor
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 5, 5, 9, 9]
    >>> OptimizedTreeRegressor(max_leaf_nodes=3, cv=None).fit(X, y).predict([[0], [4]]).tolist()
    [0.0, 5.0]
    """

    _rules: ClassVar[Rules] = {"objective": (one_of("squared_error"),), **OPTIMIZED_RULES}
    _greedy_class = DecisionTreeRegressor

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = 16,
        max_depth: int | None = None,
        objective: Literal["squared_error"] = "squared_error",
        effort: float = 1.0,
        cv: Any = 5,
        min_samples_leaf: NumberOrAuto = "auto",
        shrinkage: NumberOrAuto = "auto",
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        store_parameters(locals())

    def _read_targets(self, y: Any, n_rows: int, weights: Weights, warn: bool) -> Targets:
        return Targets(read_targets(y, n_rows), weights, [])

    def _has_plain_nodes(self, n_outputs: int) -> bool:
        return n_outputs == 1 and not self._shrinkage()


register_estimators(OptimizedTreeClassifier, OptimizedTreeRegressor)
