"""The docstring entries of single trees. Other estimators start from them."""

ENTRIES = """\
criterion : {"gini", "entropy", "log_loss"}
    The impurity that splits minimise. The last two both mean entropy, in bits.
class_weight : dict, list of dicts or "balanced"
    Weights by label, with one dict per output. They multiply each other and `sample_weight`.
    "balanced" weighs each class in inverse proportion to its number of rows.
splitter : {"best", "random"}
    "best" finds the best cut on each candidate feature. "random" draws one cut on each.
max_depth : int
    The most tests on any path. None sets no limit.
min_samples_split : int or float
    The fewest rows in a node that may be split. A float is a fraction of all rows.
min_samples_leaf : int or float
    The fewest rows in a leaf. A float is a fraction of all rows.
min_weight_fraction_leaf : float
    The smallest share of the total weight in a leaf.
max_features : int, float, {"sqrt", "log2"} or None
    How many features to draw as candidates at each node: a count, a fraction, or a function
    of the number of features. None takes all. Drawing goes on while all drawn are constant.
random_state : int, RandomState or None
    Seeds the draws of `max_features` and of random cuts. Without those the tree needs no
    seed: ties go to the lowest feature, then the lowest threshold. It also replaces the fixed
    seed that shuffles the folds of `cv`.
max_leaf_nodes : int
    Grow best split first, and stop at this many leaves. None sets no limit.
min_impurity_decrease : float
    The least that a split must lower the weighted impurity, over the total weight.
ccp_alpha : float, "cv" or "cv-1se"
    The price of a leaf in cost-complexity pruning. A subtree that lowers the impurity by no
    more than this per added leaf is pruned. 0 prunes nothing. "cv" takes the price with the least
    cross-validated Brier score or squared error, and "cv-1se" the highest price within one
    standard error of that, unless a larger tree is clearly better row by row.
monotonic_cst : array-like of int of shape (n_features,)
    1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it
    is free. Needs a single output and, in classification, two classes: the constraint is
    then on the second class's probability.
categorical_features : "from_dtype", array-like or None
    The columns to split by sets of categories. "from_dtype" takes string, category and enum
    columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
min_samples_category : int or "auto"
    Categories with fewer rows than this in a node are pooled there. "auto" leaves columns of
    few categories alone and keeps names and ids from being memorised. 1 pools nothing,
    and also counts the gain that a column of many categories owes to chance.
max_bins : int
    None finds exact splits. An integer allows cuts only between that many bins per feature.
cv : int, splitter or iterable of (train, test) indices
    The folds for "cv" and "cv-1se". An int means shuffled folds, which are stratified for a
    classifier. For rows in time order, give a splitter such as `TimeSeriesSplit`.
n_jobs : int
    Threads for fitting and predicting. None or -1 uses the available cores, within
    `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend
    on it.
verbose : int
    Above 0, `fit` shows a progress bar on stderr. It counts trees: this one, and one per fold
    under "cv" and "cv-1se".
ccp_alpha_ : float
    The price that the tree was pruned at.
feature_importances_ : ndarray of shape (n_features,)
    Each feature's share of the total impurity decrease, less what many categories gain by chance.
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
classes_ : ndarray of shape (n_classes,), or a list with one per output
    The labels, sorted.
n_classes_ : int, or ndarray of shape (n_outputs,)
    The number of classes.
"""

REGRESSION_CRITERION = """\
criterion : {"squared_error", "absolute_error", "poisson"}
    The loss that splits minimise. A leaf predicts its weighted median under "absolute_error",
    and its weighted mean otherwise. "poisson" needs targets that are not negative.
"""

ATTRIBUTES = "n_outputs_ tree_"
CLASS_ATTRIBUTES = "classes_ n_classes_"
PRUNING_ATTRIBUTES = "ccp_alpha_ pruning_table_"
CART_ATTRIBUTES = f"{ATTRIBUTES} {PRUNING_ATTRIBUTES} max_features_"
