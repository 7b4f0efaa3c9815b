"""A tree with all that its picture is told: names, rows to count and a row to follow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dtrs._input import n_rows
from dtrs._input.one_row import one_row
from dtrs._input.subsets import take_features
from dtrs._utils.parameters import INTEGERS
from dtrs._show.pictures.naming import name_classes, name_features, name_impurity
from dtrs._utils.threads import thread_count

if TYPE_CHECKING:
    from dtrs._native import _Features
    from dtrs.tree._base import BaseTree
    from dtrs.tree._structure import TreeStructure


@dataclass
class Rows:
    features: _Features
    leaves: NDArray[np.int64]
    targets: NDArray[Any] | None = None  # The first output: class indices or numbers.

    def values(self, feature: int, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return some rows of a column, as the core sees them."""
        if isinstance(self.features, np.ndarray):
            column = self.features[:, feature]
        elif isinstance(self.features, list):
            column = self.features[feature]
        else:
            *parts, width = self.features
            matrix = sparse.csr_array(tuple(parts), shape=(len(self.leaves), width))
            column = matrix[:, [feature]].toarray()[:, 0]
        return np.asarray(column[rows], np.float64)

    def first_value(self, feature: int) -> float:
        return float(self.values(feature, np.zeros(1, np.intp))[0])


@dataclass
class Subject:
    tree: TreeStructure
    title: str
    criterion: str
    feature_names: list[str]
    class_names: list[list[str]]  # Per output; empty for regression.
    rows: Rows | None
    highlight: Rows | None
    path: set[int]  # The nodes that the highlighted row visits.


def read_subject(
    model: BaseTree,
    X: Any,
    y: Any,
    highlight: Any,
    title: str | None,
    feature_names: Iterable[str] | None,
    class_names: Iterable[Any] | None,
) -> Subject:
    # The tree is extended by the values of the given rows, so that the picture can name them.
    tree, one, row = model._fitted_tree(), None, None
    if highlight is not None and not isinstance(highlight, INTEGERS):
        one = one_row(highlight, tree._schema)[0]
        tree = tree._read_extending(one)[1]
    rows, tree = _read_rows(model, tree, X, y)
    if highlight is not None:
        followed = _one_of(rows, highlight) if one is None else tree._schema.read(one, None)
        row = Rows(followed, tree._core.apply(followed, 1))
    target = name if isinstance(name := getattr(y, "name", None), str) else None
    features = tree._schema.names if feature_names is None else feature_names
    return Subject(
        tree,
        (target or type(model).__name__) if title is None else title,
        name_impurity(model),
        name_features(features, tree.n_features),
        name_classes(model._classes(), class_names, target),
        rows,
        row,
        _path(tree, row) if row else set(),
    )


def _path(tree: TreeStructure, row: Rows) -> set[int]:
    """Return the nodes that a row visits, down to its leaf or to where it is blended."""
    path = tree._core.decision_path(row.features, 1)[0].tolist()
    if not tree._is_binary:
        for depth, node in enumerate(path[:-1]):
            _, (feature, *_, gaps) = tree._core.branches_of(node)[0]
            if gaps == "blended" and np.isnan(row.first_value(feature)):
                return set(path[: depth + 1])
    return set(path)


def _read_rows(
    model: BaseTree, tree: TreeStructure, X: Any, y: Any
) -> tuple[Rows | None, TreeStructure]:
    if X is None:
        if y is not None:
            raise ValueError("y colours the histograms of X, so it needs X too.")
        return None, tree
    features, tree = tree._read_extending(X, type(model).__name__, model.n_jobs)
    leaves = tree._core.apply(features, thread_count(model.n_jobs, n_rows(features)))
    if y is None:
        return Rows(features, leaves), tree
    first = model._in_own_codes(model._with_targets(features, y, None)[1]).y[:, 0]
    if not np.isfinite(first).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows that have no target.")
    return Rows(features, leaves, first), tree


def _one_of(rows: Rows | None, position: Any) -> _Features:
    if rows is None:
        raise ValueError(f"highlight={position} is a position in X, so it needs X too.")
    if not -len(rows.leaves) <= position < len(rows.leaves):
        raise ValueError(f"highlight={position} is beyond the {len(rows.leaves):,} rows of X.")
    return take_features(rows.features, np.array([position]))
