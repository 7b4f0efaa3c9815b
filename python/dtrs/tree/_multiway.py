"""ID3 and C4.5, which give each category a branch of its own."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import Tags

from dtrs import _native
from dtrs._docstrings import from_entries
from dtrs._input import Schema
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
    parameters,
    positive,
)
from dtrs._input.targets import warn_if_column
from dtrs._utils.tuning import current_tuning
from dtrs._input.weights import Weights
from dtrs.tree._base import BaseTreeClassifier, Targets
from dtrs.tree._cart import CategoricalFeatures, reachable, row_count
from dtrs.tree._docs import ATTRIBUTES, CLASS_ATTRIBUTES, ENTRIES, PRUNING_ATTRIBUTES
from dtrs.tree._learner import BaseCostComplexity, BaseLearner
from dtrs.tree._pruning import PRUNING_RULES, CcpAlpha
from dtrs.tree._structure import TreeStructure

_RULES: Rules = {
    "max_depth": (integer(1), NONE),
    "categorical_features": (one_of("from_dtype"), ARRAY_LIKE, NONE),
    "n_jobs": N_JOBS,
}

_ENTRIES = """\
criterion : {"entropy", "gini"}
    The impurity that splits lower. Entropy is in bits, and its fall is the information gain.
min_gain : float
    A node is split only if that lowers its impurity by more than this.
confidence_factor : float
    Above 0 and at most 0.5. A smaller value expects more errors of small leaves, and so
    prunes more.
min_samples_leaf : float
    The number of rows that at least two branches of a split must have.
prune : bool
    Whether to prune by estimated errors. Subtrees that do not lower the training errors are
    removed either way.
subtree_raising : bool
    Whether pruning may put a node's largest branch in its place.
categorical_features : "from_dtype", array-like or None
    The columns that get a branch per value. "from_dtype" takes string, category, enum and
    boolean columns. Give names, indices or a mask to add columns of numbers.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
n_classes_ : int
    The number of classes.
"""
_ATTRIBUTES = f"{ATTRIBUTES} {CLASS_ATTRIBUTES}"


class BaseMultiway(BaseTreeClassifier, BaseLearner):
    """From the two learners' parameters to the core's."""

    _keeps_declared_levels: ClassVar = True  # Each has a branch, as in Weka.

    max_depth: int | None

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
    ) -> tuple[_native._Features, Schema, Targets, int]:
        name = type(self).__name__
        if issparse(X):
            raise TypeError(f"{name} needs dense data, and X is sparse. Pass X.toarray().")
        training = super()._read_training(X, y, sample_weight, warn)
        if (outputs := training[2].y.shape[1]) > 1:
            raise ValueError(f"{name} predicts one column, but y has {outputs}.")
        if warn:
            warn_if_column(y)
        return training

    def _grow(
        self, rows: _native._Rows, size: int, schema: Schema, targets: Targets, threads: int
    ) -> _native.Tree:
        return _native.fit_multiway(rows, self._params(size, schema, targets), threads)

    def _survey(
        self,
        tree: TreeStructure,
        rows: _native._Rows,
        targets: Targets,
        node: int | None,
        threads: int,
    ) -> list[_native._Offer]:
        # C4.5's limit on a cut depends on the number of classes, present in these rows or not.
        targets = targets._replace(declared_classes=max(targets.declared_classes, self.n_classes_))
        params = self._params(len(targets.y), tree._schema, targets)
        return _native.survey_multiway(tree._core, rows, params, node, threads)

    def _params(self, rows: int, schema: Schema, targets: Targets) -> _native.MultiwayParams:
        return {
            "learner": self._learner(rows, targets),
            "max_depth": reachable(self.max_depth, rows),
            "n_classes": targets.n_classes,
            "categorical": schema.level_counts.tolist(),
            "tuning": current_tuning(),
        }


@from_entries(ENTRIES, _ENTRIES, attributes=f"{_ATTRIBUTES} {PRUNING_ATTRIBUTES}")
@parameters
class ID3Classifier(BaseMultiway, BaseCostComplexity):
    """Quinlan's ID3: one branch per category, on the feature with the greatest gain.

    A numeric column is split at its best threshold. Missing values are a branch of their own; at a
    node that saw none they follow the largest branch. A category that no training row brought to
    a node gets that node's prediction.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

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

    criterion: Literal["entropy", "gini"] = "entropy"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_gain: float = 0.0
    _: KW_ONLY
    ccp_alpha: CcpAlpha = 0.0
    cv: Any = 5
    categorical_features: CategoricalFeatures = "from_dtype"
    n_jobs: int | None = None
    verbose: int = 0

    def _learner(self, rows: int, targets: Targets) -> _native.Id3Params:
        return {
            "gini": self.criterion == "gini",
            "min_samples_split": row_count(self.min_samples_split, rows),
            "min_gain": float(self.min_gain),
        }


@from_entries(ENTRIES, _ENTRIES, attributes=_ATTRIBUTES)
@parameters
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
    {parameters}

    Attributes
    ----------
    {attributes}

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

    confidence_factor: float = 0.25
    min_samples_leaf: float = 2
    prune: bool = True
    subtree_raising: bool = True
    max_depth: int | None = None
    _: KW_ONLY
    categorical_features: CategoricalFeatures = "from_dtype"
    n_jobs: int | None = None

    def _learner(self, rows: int, targets: Targets) -> _native.C45Params:
        return {
            "min_samples_leaf": float(self.min_samples_leaf),
            "confidence": float(self.confidence_factor) if self.prune else None,
            "subtree_raising": bool(self.subtree_raising),
            "declared_classes": int(targets.declared_classes),
        }

    def _read_targets(self, y: Any, rows: int, weights: Weights, warn: bool) -> Targets:
        # Counted as rows, small weights would fill no branches, and make every leaf look doubtful.
        if weights is not None and 0 < weights.sum() < (counted := np.count_nonzero(weights)):
            weights = weights / weights.max()  # Equal weights become exactly 1.
            weights *= counted / weights.sum()
        targets = super()._read_targets(y, rows, weights, warn)
        if str(getattr(y, "dtype", "")) == "category":
            return targets._replace(declared_classes=len(y.dtype.categories))
        return targets
