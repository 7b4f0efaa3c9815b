"""A tree with all that its picture is told: names, rows to count and a row to follow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dtrs._input import n_rows
from dtrs._parameters import INTEGERS
from dtrs._pictures.naming import name_classes, name_features, name_impurity

if TYPE_CHECKING:
    from dtrs._native import _Features, _Sparse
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
            column = _matrix(self.features)[:, [feature]].toarray()[:, 0]
        return np.asarray(column[rows], np.float64)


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
    tree = model._fitted_tree()
    rows = _read_rows(model, X, y)
    row, path = None, set()
    if highlight is not None:
        one = _one_of(rows, highlight) if isinstance(highlight, INTEGERS) else _row(tree, highlight)
        row, path = Rows(one, tree._core.apply(one, 1)), set(tree._core.decision_path(one, 1)[0])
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
        path,
    )


def _read_rows(model: BaseTree, X: Any, y: Any) -> Rows | None:
    if X is None:
        if y is not None:
            raise ValueError("y colours the histograms of X, so it needs X too.")
        return None
    if y is None:
        features, threads = model._read(X)
        return Rows(features, model.tree_._core.apply(features, threads))
    features, targets, threads = model._read_labelled(X, y, None)
    first = model._in_own_codes(targets).y[:, 0]
    if not np.isfinite(first).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows that have no target.")
    return Rows(features, model.tree_._core.apply(features, threads), first)


def _one_of(rows: Rows | None, position: Any) -> _Features:
    if rows is None:
        raise ValueError(f"highlight={position} is a position in X, so it needs X too.")
    if not -len(rows.leaves) <= position < len(rows.leaves):
        raise ValueError(f"highlight={position} is beyond the {len(rows.leaves):,} rows of X.")
    if isinstance(rows.features, list):
        return [column[[position]] for column in rows.features]
    if isinstance(rows.features, np.ndarray):
        return rows.features[[int(position)]]
    return np.asarray(_matrix(rows.features)[[position]].toarray())


def _matrix(features: _Sparse) -> Any:
    data, indices, offsets, width = features
    return sparse.csr_array((data, indices, offsets), shape=(len(offsets) - 1, width))


def _row(tree: TreeStructure, row: Any) -> _Features:
    """Read a dict, a Series, a sequence or a table of one row."""
    schema = tree._schema
    if len(getattr(row, "shape", ())) != 2:
        if isinstance(row, Mapping) or (hasattr(row, "keys") and schema.names is not None):
            names = range(schema.n_features) if schema.names is None else schema.names
            if absent := [name for name in names if name not in row]:
                raise ValueError(f"highlight lacks the columns {absent}.")
            row = [row[name] for name in names]
        row = np.fromiter(row, object).reshape(1, -1)
    features = schema.read(row, None)
    if n_rows(features) != 1:
        raise ValueError(f"highlight must be one row, not {n_rows(features):,}.")
    return features
