"""ID3 and C4.5, which give each category a branch of its own."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.costs import COSTS_RULE, CostMatrix, Costs
from dtrs._input.targets import warn_if_column
from dtrs._input.training import Targets, TrainingSet
from dtrs._input.weights import Weights, check_weights
from dtrs._storage import register_estimators
from dtrs._utils.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    N_JOBS,
    NONE,
    Rules,
    fraction,
    integer,
    number,
    one_of,
    positive,
    store_parameters,
)
from dtrs._utils.tuning import current_tuning
from dtrs.tree._cart import (
    CategoricalFeatures,
    capped,
    row_count,
)
from dtrs.tree._cost_complexity import CostComplexityTree
from dtrs.tree._forcing import Editor
from dtrs.tree._predicting import TreeClassifier
from dtrs.tree._pruning import PRUNING_RULES, CcpAlpha

_RULES: Rules = {
    "max_depth": (integer(1), NONE),
    "categorical_features": (one_of("from_dtype"), ARRAY_LIKE, NONE),
    "n_jobs": N_JOBS,
    "costs": COSTS_RULE,
}


class BaseMultiway(TreeClassifier):
    """From the two learners' parameters to the core's."""

    _keeps_declared_levels: ClassVar = True  # Each has a branch, as in Weka.

    max_depth: int | None
    costs: Costs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.target_tags.multi_output = False
        tags.classifier_tags.multi_label = False
        return tags

    @abstractmethod
    def _learner(self, rows: int, targets: Targets) -> _native.Id3Params | _native.C45Params: ...

    def _read_training(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, warn: bool
    ) -> TrainingSet:
        name = type(self).__name__
        if issparse(X):
            raise TypeError(f"{name} needs dense data, and X is sparse. Pass X.toarray().")
        data = super()._read_training(X, y, sample_weight, warn)
        if data.targets.n_outputs > 1:
            raise ValueError(f"{name} predicts one column, but y has {data.targets.n_outputs}.")
        if warn:
            warn_if_column(y)
        return data

    def _grow(self, data: TrainingSet, n_counted: int) -> _native.Tree:
        params = self._params(n_counted, data.schema, data.targets)
        return _native.fit_multiway(data.rows, params, data.threads)

    def _grow_leaves(
        self, tree: _native.Tree, leaves: list[int], data: TrainingSet
    ) -> list[_native.Tree]:
        params = self._params(data.n_rows, data.schema, data.targets)
        if self.max_depth is not None:
            params["max_depth"] = capped(
                self.max_depth - tree.node_depths()[leaves[0]], data.n_rows
            )
        return _native.grow_multiway_leaves(tree, leaves, data.rows, params, data.threads)

    def _report_splits(
        self, tree: _native.Tree, data: TrainingSet, node: int | None
    ) -> _native.SplitReport:
        # C4.5's limit on a cut depends on the number of classes, present in these rows or not.
        n_classes = max(data.targets.declared_classes, self.n_classes_)
        targets = data.targets._replace(declared_classes=n_classes)
        params = self._params(data.n_rows, data.schema, targets)
        return _native.multiway_split_report(tree, data.rows, params, node, data.threads)

    def _params(self, rows: int, schema: Schema, targets: Targets) -> _native.MultiwayParams:
        return {
            "learner": self._learner(rows, targets),
            "max_depth": capped(self.max_depth, rows),
            "n_classes": targets.n_classes,
            "categorical": schema.level_counts.tolist(),
            "tuning": current_tuning(),
        }


class ID3Classifier(BaseMultiway, CostComplexityTree):
    """Quinlan's ID3: one branch per category, on the feature with the greatest gain.

    A numeric column is split at its best threshold. Missing values are a branch of their own; at a
    node that saw none they follow the largest branch. A category that no training row brought to
    a node gets that node's prediction.

    Parameters
    ----------
    criterion : {"entropy", "gini"}, default='entropy'
        The impurity that splits lower. Entropy is in bits, and its fall is the information gain.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a fraction of all rows.
    min_gain : float, default=0.0
        A node is split only if that lowers its impurity by more than this.
    ccp_alpha : float, "cv" or "cv-1se", default=0.0
        The price of a leaf in cost-complexity pruning. A subtree that lowers the impurity by no
        more than this per added leaf is pruned. 0 prunes nothing. "cv" takes the price with the
        least cross-validated Brier score or squared error, and "cv-1se" the highest price within
        one standard error of that, unless a larger tree is clearly better row by row.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for "cv" and "cv-1se". An int means shuffled folds, which are stratified for a
        classifier. For rows in time order, give a splitter such as `TimeSeriesSplit`.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns that get a branch per value. "from_dtype" takes string, category, enum and
        boolean columns. Give names, indices or a mask to add columns of numbers.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar on stderr. It counts trees: this one, and one per fold
        under "cv" and "cv-1se".
    costs : dict or array-like of shape (n_classes, n_classes), default=None
        What each answer costs: `{(actual, predicted): cost}`, where an error that is not listed
        costs 1; or a row per actual class and a column per predicted one, in the order of
        `classes_`. `predict` then takes the least expected cost, and `predict_proba` stays the real
        rates. A single tree is also grown and pruned for the costs. Needs a single output.

    Attributes
    ----------
    ccp_alpha_ : float
        The price that the tree was pruned at.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_classes_ : int
        The number of classes.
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
    >>> from dtrs import ID3Classifier
    >>> tree = ID3Classifier().fit([["sun"], ["rain"], ["snow"]], ["walk", "read", "ski"])
    >>> tree.get_n_leaves(), tree.predict([["snow"]]).tolist()
    (3, ['ski'])
    """

    _rules: ClassVar[Rules] = {
        "criterion": (one_of("entropy", "gini"),),
        "min_samples_split": (integer(2), fraction(whole=True)),
        "min_gain": (number(0.0),),
        **PRUNING_RULES,
        **_RULES,
    }

    criterion: Literal["entropy", "gini"]
    max_depth: int | None
    min_samples_split: float
    min_gain: float
    ccp_alpha: CcpAlpha
    cv: Any
    categorical_features: CategoricalFeatures
    n_jobs: int | None
    verbose: int

    def __init__(
        self,
        criterion: Literal["entropy", "gini"] = "entropy",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_gain: float = 0.0,
        *,
        ccp_alpha: CcpAlpha = 0.0,
        cv: Any = 5,
        categorical_features: CategoricalFeatures = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())

    def _editor(self, data: TrainingSet) -> Editor:
        return Editor(data, self.criterion, max_depth=self.max_depth, gaps="branch")

    def _learner(self, rows: int, targets: Targets) -> _native.Id3Params:
        return {
            "gini": self.criterion == "gini",
            "min_samples_split": row_count(self.min_samples_split, rows),
            "min_gain": float(self.min_gain),
        }


class C45Classifier(BaseMultiway):
    """Quinlan's C4.5 (release 8), which gives the trees of Weka's J48.

    It splits by gain ratio, with one branch per category or a threshold on a number, and prunes by
    its own estimate of the errors on new rows. A row with a missing value goes down every branch
    with a share of its weight, in training and in prediction; `apply` and `decision_path` follow
    its largest share.

    A sample weight counts as that many rows. Weights that average less than 1 cannot be counts,
    and are scaled to average 1.

    Parameters
    ----------
    confidence_factor : float, default=0.25
        Above 0 and at most 0.5. A smaller value expects more errors of small leaves, and so prunes
        more.
    min_samples_leaf : float, default=2
        The number of rows that at least two branches of a split must have.
    prune : bool, default=True
        Whether to prune by estimated errors. Subtrees that do not lower the training errors are
        removed either way.
    subtree_raising : bool, default=True
        Whether pruning may put a node's largest branch in its place.
    max_depth : int, default=None
        The most tests on any path. None sets no limit.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns that get a branch per value. "from_dtype" takes string, category, enum and
        boolean columns. Give names, indices or a mask to add columns of numbers.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_classes_ : int
        The number of classes.
    n_features_in_ : int
        The number of columns.
    n_outputs_ : int
        The number of outputs.
    tree_ : TreeStructure
        The nodes, as scikit-learn's arrays.

    Examples
    --------
    >>> from dtrs import C45Classifier
    >>> tree = C45Classifier().fit([[1], [2], [3], [8], [9]], [0, 0, 0, 1, 1])
    >>> tree.predict_proba([[3], [float("nan")]]).tolist()
    [[1.0, 0.0], [0.6, 0.4]]
    """

    _rules: ClassVar[Rules] = {
        "confidence_factor": (positive(0.5),),
        "min_samples_leaf": (number(1.0),),
        "prune": (BOOLEAN,),
        "subtree_raising": (BOOLEAN,),
        **_RULES,
    }

    confidence_factor: float
    min_samples_leaf: float
    prune: bool
    subtree_raising: bool
    max_depth: int | None
    categorical_features: CategoricalFeatures
    n_jobs: int | None

    def __init__(
        self,
        confidence_factor: float = 0.25,
        min_samples_leaf: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        *,
        categorical_features: CategoricalFeatures = "from_dtype",
        n_jobs: int | None = None,
        costs: Costs = None,
    ) -> None:
        store_parameters(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Grow the tree, and prune it as the parameters say.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training rows. A pandas, polars or Arrow table may hold numbers, strings,
            categories, booleans, dates and durations. NaN and nulls are missing values.
        y : array-like of shape (n_samples,)
            Class labels of any sortable type.
        sample_weight : array-like of shape (n_samples,), default=None
            Finite, non-negative weights. A row of weight zero is left out.
        check_input : bool, default=True
            False silences the warning about labels that look like a regression target.
            Input that cannot be fitted is refused either way.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        data = self._read_training(X, y, sample_weight, warn=check_input)
        self._keep_grown(self._grow_for_costs(data, data.n_rows), data)
        return self

    def _class_factors(self, costs: CostMatrix, targets: Targets) -> NDArray[np.float64]:
        # C4.5 takes weights for numbers of rows, so their total must stay as it is.
        factors = super()._class_factors(costs, targets)
        by_row = factors.take(np.asarray(targets.y[:, 0], np.uint32), mode="clip")
        return factors / float(np.average(by_row, weights=check_weights(targets.weights)))

    def _with_counts(self, tree: _native.Tree, data: TrainingSet) -> _native.Tree:
        # Weights may have been scaled, and do not tell how many rows their parts come to.
        if data.sample_weights is None:
            return tree
        return _native.with_counts_of(tree, data.as_observed().rows, data.threads)

    def _editor(self, data: TrainingSet) -> Editor:
        fewest = self.min_samples_leaf
        return Editor(
            data, "entropy", max_depth=self.max_depth, min_samples_leaf=fewest, gaps="blend"
        )

    def _learner(self, rows: int, targets: Targets) -> _native.C45Params:
        return {
            "min_samples_leaf": float(self.min_samples_leaf),
            "confidence": float(self.confidence_factor) if self.prune else None,
            "subtree_raising": bool(self.subtree_raising),
            "declared_classes": int(targets.declared_classes),
        }

    def _read_targets(self, y: Any, n_rows: int, weights: Weights, warn: bool) -> Targets:
        # Counted as rows, small weights would fill no branches, and make every leaf look doubtful.
        if weights is not None and 0 < weights.sum() < (counted := np.count_nonzero(weights)):
            weights = weights / weights.max()  # Equal weights become exactly 1.
            weights *= counted / weights.sum()
        targets = super()._read_targets(y, n_rows, weights, warn)
        if str(getattr(y, "dtype", "")) == "category":
            return targets._replace(declared_classes=len(y.dtype.categories))
        return targets


register_estimators(ID3Classifier, C45Classifier)
