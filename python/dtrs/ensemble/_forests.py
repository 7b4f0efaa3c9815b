"""Random forests and extra trees."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import sklearn.ensemble

from dtrs._input.costs import Costs
from dtrs._input.monotonic import Monotonic
from dtrs._input.weights import ClassWeight
from dtrs._storage import register_estimators
from dtrs._utils.parameters import RandomState, store_parameters
from dtrs.ensemble._bagging import ForestClassifier, ForestRegressor
from dtrs.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from dtrs.tree._cart import CategoricalFeatures, MaxFeatures, MinSamplesCategory
from dtrs.tree._classifiers import Criterion as ClassificationCriterion
from dtrs.tree._regressors import Criterion as RegressionCriterion
from dtrs.tree._regressors import current_name


class RandomForestClassifier(ForestClassifier):
    """A random forest: exact classification trees, each on its own draw of rows and features.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default='gini'
        The impurity that splits minimise. The last two both mean entropy, in bits.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default='sqrt'
        How many features to draw as candidates at each node: a count, a fraction, or a function of
        the number of features. None takes all. Drawing goes on while all drawn are constant.
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    bootstrap : bool, default=True
        Grow each tree on rows drawn with replacement, in proportion to their weights.
    oob_score : bool or callable, default=False
        Score each row with the trees that did not draw it: by accuracy or R², or by
        `oob_score(y_true, y_pred)`, which gets classes as indices. Needs `bootstrap`.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
    max_samples : int or float, default=None
        The draws per tree: a count, or a share of the total weight. None is the number of rows.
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
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", default=None
        Weights by label, with one dict per output, which multiply `sample_weight`. "balanced" gives
        each class the same total weight, and "balanced_subsample" does so in each tree's draws.
    costs : dict or array-like of shape (n_classes, n_classes), default=None
        What each answer costs: `{(actual, predicted): cost}`, where an error that is not listed
        costs 1; or a row per actual class and a column per predicted one, in the order of
        `classes_`. `predict` then takes the least expected cost, and `predict_proba` stays the real
        rates. A single tree is also grown and pruned for the costs. Needs a single output.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one per output
        The labels, sorted.
    estimator_ : tree
        An unfitted tree with the forest's settings.
    estimators_ : list of trees
        The fitted trees, made on first use.
    estimators_samples_ : list of ndarray
        The rows drawn for each tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_classes_ : int, or ndarray of shape (n_outputs,)
        The number of classes.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes[, n_outputs])
        With `oob_score`: each row's probabilities from the trees that left it out, or NaN.
    oob_score_ : float
        With `oob_score`: the score on the rows that some tree left out.

    Examples
    --------
    >>> from dtrs import RandomForestClassifier
    >>> forest = RandomForestClassifier(random_state=0).fit([[1], [2], [8], [9]], list("aabb"))
    >>> forest.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    _tree = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassificationCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Monotonic = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        class_weight: ClassWeight | Literal["balanced_subsample"] = None,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())


class RandomForestRegressor(ForestRegressor):
    """A random forest: exact regression trees, each on its own draw of rows and features.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default='squared_error'
        The loss that splits minimise. A leaf predicts its weighted median under "absolute_error",
        and its weighted mean otherwise. "poisson" needs targets that are not negative.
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
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    bootstrap : bool, default=True
        Grow each tree on rows drawn with replacement, in proportion to their weights.
    oob_score : bool or callable, default=False
        Score each row with the trees that did not draw it: by accuracy or R², or by
        `oob_score(y_true, y_pred)`, which gets classes as indices. Needs `bootstrap`.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
    max_samples : int or float, default=None
        The draws per tree: a count, or a share of the total weight. None is the number of rows.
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

    Attributes
    ----------
    estimator_ : tree
        An unfitted tree with the forest's settings.
    estimators_ : list of trees
        The fitted trees, made on first use.
    estimators_samples_ : list of ndarray
        The rows drawn for each tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    oob_prediction_ : ndarray of shape (n_samples[, n_outputs])
        With `oob_score`: each row's prediction from the trees that left it out, or NaN.
    oob_score_ : float
        With `oob_score`: the score on the rows that some tree left out.

    Examples
    --------
    >>> from dtrs import RandomForestRegressor
    >>> forest = RandomForestRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 1, 9, 9])
    >>> (forest.predict([[0], [10]]) > 5).tolist()
    [False, True]
    """

    _tree = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: RegressionCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Monotonic = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
    ) -> None:
        criterion = current_name(criterion)
        store_parameters(locals())


class ExtraTreesClassifier(ForestClassifier):
    """A forest of classification trees that draw their cuts at random.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default='gini'
        The impurity that splits minimise. The last two both mean entropy, in bits.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default='sqrt'
        How many features to draw as candidates at each node: a count, a fraction, or a function of
        the number of features. None takes all. Drawing goes on while all drawn are constant.
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    bootstrap : bool, default=False
        Grow each tree on rows drawn with replacement, in proportion to their weights.
    oob_score : bool or callable, default=False
        Score each row with the trees that did not draw it: by accuracy or R², or by
        `oob_score(y_true, y_pred)`, which gets classes as indices. Needs `bootstrap`.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
    max_samples : int or float, default=None
        The draws per tree: a count, or a share of the total weight. None is the number of rows.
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
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", default=None
        Weights by label, with one dict per output, which multiply `sample_weight`. "balanced" gives
        each class the same total weight, and "balanced_subsample" does so in each tree's draws.
    costs : dict or array-like of shape (n_classes, n_classes), default=None
        What each answer costs: `{(actual, predicted): cost}`, where an error that is not listed
        costs 1; or a row per actual class and a column per predicted one, in the order of
        `classes_`. `predict` then takes the least expected cost, and `predict_proba` stays the real
        rates. A single tree is also grown and pruned for the costs. Needs a single output.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one per output
        The labels, sorted.
    estimator_ : tree
        An unfitted tree with the forest's settings.
    estimators_ : list of trees
        The fitted trees, made on first use.
    estimators_samples_ : list of ndarray
        The rows drawn for each tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_classes_ : int, or ndarray of shape (n_outputs,)
        The number of classes.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes[, n_outputs])
        With `oob_score`: each row's probabilities from the trees that left it out, or NaN.
    oob_score_ : float
        With `oob_score`: the score on the rows that some tree left out.

    Examples
    --------
    >>> from dtrs import ExtraTreesClassifier
    >>> forest = ExtraTreesClassifier(random_state=0).fit([[1], [2], [8], [9]], list("aabb"))
    >>> forest.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    _tree = ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassificationCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Monotonic = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        class_weight: ClassWeight | Literal["balanced_subsample"] = None,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())


class ExtraTreesRegressor(ForestRegressor):
    """A forest of regression trees that draw their cuts at random.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default='squared_error'
        The loss that splits minimise. A leaf predicts its weighted median under "absolute_error",
        and its weighted mean otherwise. "poisson" needs targets that are not negative.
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
    max_leaf_nodes : int, default=None
        Grow best split first, and stop at this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity, over the total weight.
    bootstrap : bool, default=False
        Grow each tree on rows drawn with replacement, in proportion to their weights.
    oob_score : bool or callable, default=False
        Score each row with the trees that did not draw it: by accuracy or R², or by
        `oob_score(y_true, y_pred)`, which gets classes as indices. Needs `bootstrap`.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    random_state : int, RandomState or None, default=None
        Seeds every draw, and the choice between equally good splits. An int fixes the model.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.
    warm_start : bool, default=False
        Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
    max_samples : int or float, default=None
        The draws per tree: a count, or a share of the total weight. None is the number of rows.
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

    Attributes
    ----------
    estimator_ : tree
        An unfitted tree with the forest's settings.
    estimators_ : list of trees
        The fitted trees, made on first use.
    estimators_samples_ : list of ndarray
        The rows drawn for each tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    oob_prediction_ : ndarray of shape (n_samples[, n_outputs])
        With `oob_score`: each row's prediction from the trees that left it out, or NaN.
    oob_score_ : float
        With `oob_score`: the score on the rows that some tree left out.

    Examples
    --------
    >>> from dtrs import ExtraTreesRegressor
    >>> forest = ExtraTreesRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 1, 9, 9])
    >>> (forest.predict([[0], [10]]) > 5).tolist()
    [False, True]
    """

    _tree = ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: RegressionCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Monotonic = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
    ) -> None:
        criterion = current_name(criterion)
        store_parameters(locals())


# Tools such as scikit-learn's partial_dependence choose their method by the estimator's class.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
sklearn.ensemble.RandomForestRegressor.register(RandomForestRegressor)
sklearn.ensemble.ExtraTreesClassifier.register(ExtraTreesClassifier)
sklearn.ensemble.ExtraTreesRegressor.register(ExtraTreesRegressor)
register_estimators(
    RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor
)
