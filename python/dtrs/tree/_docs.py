"""The parts of the class docstrings that the four CART estimators share."""

from collections.abc import Callable
from inspect import cleandoc, signature
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

# A name in braces stands for that parameter's default in the class being documented.
_PARAMETERS = """\
splitter : {{"best", "random"}}, default={splitter!r}
    "best" finds the best cut on each candidate feature. "random" draws one cut on each.
max_depth : int, default=None
    The most tests on any path. None sets no limit.
min_samples_split : int or float, default=2
    The fewest rows in a node that may be split. A float is a fraction of all rows.
min_samples_leaf : int or float, default=1
    The fewest rows in a leaf. A float is a fraction of all rows.
min_weight_fraction_leaf : float, default=0.0
    The smallest share of the total weight in a leaf.
max_features : int, float, {{"sqrt", "log2"}} or None, default={max_features!r}
    How many features to draw as candidates at each node: a count, a fraction, or a function
    of the number of features. None takes all. Drawing goes on while all drawn are constant.
random_state : int, RandomState or None, default=None
    Seeds the draws of `max_features` and of random cuts. Without those the tree needs no
    seed: ties go to the lowest feature, then the lowest threshold.
max_leaf_nodes : int, default=None
    Grow best split first, and stop at this many leaves. None sets no limit.
min_impurity_decrease : float, default=0.0
    The least that a split must lower the weighted impurity, over the total weight.
ccp_alpha : float, "cv" or "cv-1se", default=0.0
    The price of a leaf in cost-complexity pruning. A subtree that lowers the impurity by no
    more than this per added leaf is pruned. 0 prunes nothing. "cv" takes the price with the least
    cross-validated Brier score or squared error, and "cv-1se" the highest price within one
    standard error of that.
monotonic_cst : array-like of int of shape (n_features,), default=None
    1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it
    is free. Needs a single output and, in classification, two classes: the constraint is
    then on the second class's probability.
categorical_features : "from_dtype", array-like or None, default="from_dtype"
    The columns to split by sets of categories. "from_dtype" takes string, category and enum
    columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
min_samples_category : int or "auto", default="auto"
    Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
    few categories alone and keeps names and ids from being memorised. 1 pools nothing.
max_bins : int, default=None
    None finds exact splits. An integer allows cuts only between that many bins per feature.
cv : int, splitter or iterable of (train, test) indices, default=5
    The folds for "cv" and "cv-1se". As in scikit-learn, an int means unshuffled folds, which are
    stratified for a classifier.
n_jobs : int, default=None
    Threads for fitting and predicting. None or -1 uses the available cores, within
    `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The tree does not depend
    on it."""

_ATTRIBUTES = """\
ccp_alpha_ : float
    The price that the tree was pruned at.
feature_importances_ : ndarray of shape (n_features,)
    Each feature's share of the total impurity decrease.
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
    The nodes, as scikit-learn's arrays."""


def document(parameters: str, attributes: str = "") -> Callable[[_Class], _Class]:
    """Fill a docstring's `{parameters}` and `{attributes}`: those given, then the shared ones."""

    def fill(cls: _Class) -> _Class:
        defaults = {name: item.default for name, item in signature(cls).parameters.items()}
        cls.__doc__ = cleandoc(cls.__doc__ or "").format(
            parameters=parameters + _PARAMETERS.format(**defaults),
            attributes=attributes + _ATTRIBUTES,
        )
        return cls

    return fill
