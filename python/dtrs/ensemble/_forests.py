"""Random forests and extra trees."""

from __future__ import annotations

from dataclasses import KW_ONLY

import sklearn.ensemble

from dtrs._utils.parameters import parameters
from dtrs.ensemble._bagging import ForestClassifier, ForestRegressor
from dtrs.ensemble._docs import document
from dtrs.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from dtrs.tree._docs import REGRESSION_CRITERION

_ENTRIES = """\
n_estimators : int
    The number of trees.
bootstrap : bool
    Grow each tree on rows drawn with replacement, in proportion to their weights.
max_samples : int or float
    The draws per tree: a count, or a share of the total weight. None is the number of rows.
oob_score : bool or callable
    Score each row with the trees that did not draw it: by accuracy or R², or by
    `oob_score(y_true, y_pred)`, which gets classes as indices. Needs `bootstrap`.
class_weight : dict, list of dicts, "balanced" or "balanced_subsample"
    Weights by label, with one dict per output, which multiply `sample_weight`. "balanced" gives
    each class the same total weight, and "balanced_subsample" does so in each tree's draws.
estimator_ : tree
    An unfitted tree with the forest's settings.
estimators_ : list of trees
    The fitted trees, made on first use.
estimators_samples_ : list of ndarray
    The rows drawn for each tree.
oob_score_ : float
    With `oob_score`: the score on the rows that some tree left out.
oob_decision_function_ : ndarray of shape (n_samples, n_classes[, n_outputs])
    With `oob_score`: each row's probabilities from the trees that left it out, or NaN.
oob_prediction_ : ndarray of shape (n_samples[, n_outputs])
    With `oob_score`: each row's prediction from the trees that left it out, or NaN.
"""

_ATTRIBUTES = "estimator_ estimators_ estimators_samples_ n_outputs_ oob_score_"
_classifier = document(
    _ENTRIES, attributes=f"{_ATTRIBUTES} classes_ n_classes_ oob_decision_function_"
)
_regressor = document(REGRESSION_CRITERION, _ENTRIES, attributes=f"{_ATTRIBUTES} oob_prediction_")


@_classifier
@parameters
class RandomForestClassifier(ForestClassifier):
    """A random forest: exact classification trees, each on its own draw of rows and features.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import RandomForestClassifier
    >>> forest = RandomForestClassifier(random_state=0).fit([[1], [2], [8], [9]], list("aabb"))
    >>> forest.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    _tree = DecisionTreeClassifier


@_regressor
@parameters
class RandomForestRegressor(ForestRegressor):
    """A random forest: exact regression trees, each on its own draw of rows and features.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import RandomForestRegressor
    >>> forest = RandomForestRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 1, 9, 9])
    >>> (forest.predict([[0], [10]]) > 5).tolist()
    [False, True]
    """

    _tree = DecisionTreeRegressor


@_classifier
@parameters
class ExtraTreesClassifier(ForestClassifier):
    """A forest of classification trees that draw their cuts at random.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import ExtraTreesClassifier
    >>> forest = ExtraTreesClassifier(random_state=0).fit([[1], [2], [8], [9]], list("aabb"))
    >>> forest.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    _tree = ExtraTreeClassifier

    _: KW_ONLY
    bootstrap: bool = False


@_regressor
@parameters
class ExtraTreesRegressor(ForestRegressor):
    """A forest of regression trees that draw their cuts at random.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import ExtraTreesRegressor
    >>> forest = ExtraTreesRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 1, 9, 9])
    >>> (forest.predict([[0], [10]]) > 5).tolist()
    [False, True]
    """

    _tree = ExtraTreeRegressor

    _: KW_ONLY
    bootstrap: bool = False


# Tools such as scikit-learn's partial_dependence choose their method by the estimator's class.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
sklearn.ensemble.RandomForestRegressor.register(RandomForestRegressor)
sklearn.ensemble.ExtraTreesClassifier.register(ExtraTreesClassifier)
sklearn.ensemble.ExtraTreesRegressor.register(ExtraTreesRegressor)
