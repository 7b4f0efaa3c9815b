"""The CART regressors."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, TypeAlias, get_args

import sklearn.tree

from dtrs._input.monotonic import Monotonic
from dtrs._input.targets import read_targets
from dtrs._input.training import Targets
from dtrs._input.weights import Weights
from dtrs._storage import register_estimators
from dtrs._utils.parameters import RandomState, Rules, one_of, store_parameters
from dtrs._utils.warnings import warn
from dtrs.tree._cart import (
    CART_RULES,
    BaseCart,
    CategoricalFeatures,
    MaxFeatures,
    MinSamplesCategory,
    Splitter,
)
from dtrs.tree._predicting import TreeRegressor
from dtrs.tree._pruning import CcpAlpha

Criterion: TypeAlias = Literal["squared_error", "absolute_error", "poisson"]


class DecisionTreeRegressor(TreeRegressor, BaseCart):
    """A regression tree (CART) whose every numeric split is the best one there is.

    It takes arrays, sparse matrices, and data frames with strings, dates and missing values.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default='squared_error'
        The loss that splits minimise. A leaf predicts its weighted median under "absolute_error",
        and its weighted mean otherwise. "poisson" needs targets that are not negative.
    splitter : {"best", "random"}, default='best'
        "best" finds the best cut on each candidate feature. "random" draws one cut on each.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many features to draw as candidates at each node: a count, a fraction, or a function of
        the number of features. None takes all. Drawing goes on while all drawn are constant.
    random_state : int, RandomState or None, default=None
        Seeds the draws of `max_features` and of random cuts. Without those the tree needs no seed:
        ties go to the lowest feature, then the lowest threshold. It also replaces the fixed seed
        that shuffles the folds of `cv`.
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    ccp_alpha : float, "cv" or "cv-1se", default=0.0
        The price of a leaf in cost-complexity pruning. A subtree that lowers the impurity by no
        more than this per added leaf is pruned. 0 prunes nothing. "cv" takes the price with the
        least cross-validated Brier score or squared error, and "cv-1se" the highest price within
        one standard error of that, unless a larger tree is clearly better row by row.
    monotonic_cst : array-like of int of shape (n_features,), or dict by column name, default=None
        1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it is
        free. Needs a single output and, in classification, two classes: the constraint is then on
        the second class's probability.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
        few categories alone and keeps names and ids from being memorised. 1 pools nothing, and also
        counts the gain that a column of many categories owes to chance.
    max_bins : int, default=None
        None finds exact splits. An integer allows cuts only between that many bins per feature.
    shrinkage : float, default=0.0
        Pulls each node's prediction towards its ancestors': the step from a node of `n` rows to its
        child is divided by `1 + shrinkage / n`. It changes no split, and comes after pruning.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for "cv" and "cv-1se". An int means shuffled folds, which are stratified for a
        classifier. For rows in time order, give a splitter such as `TimeSeriesSplit`.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr. It counts trees: this one, and one per fold
        under "cv" and "cv-1se".

    Attributes
    ----------
    ccp_alpha_ : float
        The price that the tree was pruned at.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    max_features_ : int
        `max_features` as a count.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    pruning_table_ : Table
        With "cv" or "cv-1se", a row per candidate subtree: `alpha`, `leaves`, `train_error`,
        `cv_error` and its standard error, `cv_se`.
    tree_ : TreeStructure
        The nodes, as scikit-learn's arrays.

    Examples
    --------
    >>> from dtrs import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[0], [10]]).tolist()
    [1.5, 11.0]
    """

    _rules: ClassVar[Rules] = {"criterion": (one_of(*get_args(Criterion)),), **CART_RULES}

    criterion: Criterion

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: CcpAlpha = 0.0,
        monotonic_cst: Monotonic = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        shrinkage: float = 0.0,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        criterion = current_name(criterion)
        store_parameters(locals())

    def _read_targets(self, y: Any, n_rows: int, weights: Weights, warn: bool) -> Targets:
        return Targets(read_targets(y, n_rows, poisson=self.criterion == "poisson"), weights, [])

    def _has_plain_nodes(self, n_outputs: int) -> bool:
        has_means = self.monotonic_cst is None and not self.shrinkage
        return has_means and self.criterion == "squared_error" and n_outputs == 1


class ExtraTreeRegressor(DecisionTreeRegressor):
    """An extremely randomised regression tree, meant to be one of many in an ensemble.

    Each node draws `max_features` features and one cut on each, and takes the best of those.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default='squared_error'
        The loss that splits minimise. A leaf predicts its weighted median under "absolute_error",
        and its weighted mean otherwise. "poisson" needs targets that are not negative.
    splitter : {"best", "random"}, default='random'
        "best" finds the best cut on each candidate feature. "random" draws one cut on each.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many features to draw as candidates at each node: a count, a fraction, or a function of
        the number of features. None takes all. Drawing goes on while all drawn are constant.
    random_state : int, RandomState or None, default=None
        Seeds the draws of `max_features` and of random cuts. Without those the tree needs no seed:
        ties go to the lowest feature, then the lowest threshold. It also replaces the fixed seed
        that shuffles the folds of `cv`.
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    ccp_alpha : float, "cv" or "cv-1se", default=0.0
        The price of a leaf in cost-complexity pruning. A subtree that lowers the impurity by no
        more than this per added leaf is pruned. 0 prunes nothing. "cv" takes the price with the
        least cross-validated Brier score or squared error, and "cv-1se" the highest price within
        one standard error of that, unless a larger tree is clearly better row by row.
    monotonic_cst : array-like of int of shape (n_features,), or dict by column name, default=None
        1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it is
        free. Needs a single output and, in classification, two classes: the constraint is then on
        the second class's probability.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    min_samples_category : int or "auto", default='auto'
        Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
        few categories alone and keeps names and ids from being memorised. 1 pools nothing, and also
        counts the gain that a column of many categories owes to chance.
    max_bins : int, default=None
        None finds exact splits. An integer allows cuts only between that many bins per feature.
    shrinkage : float, default=0.0
        Pulls each node's prediction towards its ancestors': the step from a node of `n` rows to its
        child is divided by `1 + shrinkage / n`. It changes no split, and comes after pruning.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for "cv" and "cv-1se". An int means shuffled folds, which are stratified for a
        classifier. For rows in time order, give a splitter such as `TimeSeriesSplit`.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr. It counts trees: this one, and one per fold
        under "cv" and "cv-1se".

    Attributes
    ----------
    ccp_alpha_ : float
        The price that the tree was pruned at.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    max_features_ : int
        `max_features` as a count.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    pruning_table_ : Table
        With "cv" or "cv-1se", a row per candidate subtree: `alpha`, `leaves`, `train_error`,
        `cv_error` and its standard error, `cv_se`.
    tree_ : TreeStructure
        The nodes, as scikit-learn's arrays.

    Examples
    --------
    >>> from dtrs import ExtraTreeRegressor
    >>> tree = ExtraTreeRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[0], [10]]).tolist()
    [1.0, 12.0]
    """

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        splitter: Splitter = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: CcpAlpha = 0.0,
        monotonic_cst: Monotonic = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        shrinkage: float = 0.0,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        criterion = current_name(criterion)
        store_parameters(locals())


def current_name(criterion: Any) -> Any:
    if not (isinstance(criterion, str) and criterion == "friedman_mse"):
        return criterion
    warn(
        'criterion="friedman_mse" is deprecated. Use "squared_error", which grows the same tree.',
        FutureWarning,
    )
    return "squared_error"


# scikit-learn's plot_tree and export_text accept only instances of its own classes.
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
sklearn.tree.ExtraTreeRegressor.register(ExtraTreeRegressor)
register_estimators(DecisionTreeRegressor, ExtraTreeRegressor)
