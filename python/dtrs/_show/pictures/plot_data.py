"""What a picture of a tree is drawn from: the model, names, rows to count and a row to follow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dtrs._input import n_rows
from dtrs._input.one_row import one_row
from dtrs._input.subsets import take_features
from dtrs._input.targets import check_targets
from dtrs._input.training import read_for_model
from dtrs._model import Caller, FittedModel, TreeView
from dtrs._model.comparisons import is_blended
from dtrs._show.pictures.naming import name_classes, name_features, name_impurity
from dtrs._utils.parameters import INTEGERS
from dtrs._utils.threads import thread_count

if TYPE_CHECKING:
    from dtrs._native import _Features


@dataclass
class Rows:
    """Rows that the caller gave, with the leaf that each reaches."""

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
class PlotData:
    model: FittedModel
    title: str
    criterion: str
    feature_names: list[str]
    class_names: list[list[str]]  # Per output; empty for regression.
    rows: Rows | None
    highlight: Rows | None
    path: set[int]  # The nodes that the highlighted row visits.

    @property
    def tree(self) -> TreeView:
        return self.model.tree

    def branch_strength(self, node: int) -> float:
        """Return how strong the colour of the branch to a node is, from 0 to 1."""
        if not self.path:
            return 0.62
        return 0.9 if node in self.path else 0.25


class Names(NamedTuple):
    """What the caller wants things called. None takes the name that the model or `y` has."""

    title: str | None
    criterion: str
    features: Iterable[str] | None
    classes: Iterable[Any] | None
    target: str | None


def target_name(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) else None


def read_plot_data(
    model: FittedModel, caller: Caller, X: Any, y: Any, highlight: Any, names: Names
) -> PlotData:
    # The model is extended by the values of the given rows, so that the picture can name them.
    given_row = None
    if highlight is not None and not isinstance(highlight, INTEGERS):
        given_row, _ = one_row(highlight, model.schema)
        _, model = model.read_extending(given_row, Caller())
    rows, model = _read_rows(model, caller, X, y)
    tree, highlighted = model.tree, None
    if highlight is not None:
        if given_row is None:
            features = _row_at(rows, highlight)
        else:
            features = model.schema.read(given_row, None)
        highlighted = Rows(features, tree.core.apply(features, 1))
    feature_names = model.schema.names if names.features is None else names.features
    return PlotData(
        model=model,
        title=str(names.target or caller.name) if names.title is None else names.title,
        criterion=name_impurity(names.criterion),
        feature_names=name_features(feature_names, tree.n_features),
        class_names=name_classes(model.classes, names.classes, names.target),
        rows=rows,
        highlight=highlighted,
        path=_path(tree, highlighted) if highlighted else set(),
    )


def _path(tree: TreeView, row: Rows) -> set[int]:
    """Return the nodes that a row visits, down to its leaf or to where it is blended."""
    path = tree.core.decision_path(row.features, 1)[0].tolist()
    if not tree.is_binary:
        for depth, node in enumerate(path[:-1]):
            blends = is_blended(tree.core.branches_of(node))
            if blends and np.isnan(row.first_value(tree.feature[node])):
                return set(path[: depth + 1])
    return set(path)


def _read_rows(
    model: FittedModel, caller: Caller, X: Any, y: Any
) -> tuple[Rows | None, FittedModel]:
    if X is None:
        if y is not None:
            raise ValueError("y colours the histograms of X, so it needs X too.")
        return None, model
    features, model = model.read_extending(X, caller)
    size = n_rows(features)
    leaves = model.tree.core.apply(features, thread_count(caller.n_jobs, size))
    if y is None:
        return Rows(features, leaves), model
    first_output = read_for_model(y, size, model.classes, model.n_outputs)[:, 0]
    check_targets(first_output)
    return Rows(features, leaves, first_output), model


def _row_at(rows: Rows | None, position: Any) -> _Features:
    if rows is None:
        raise ValueError(f"highlight={position} is a position in X, so it needs X too.")
    if not -len(rows.leaves) <= position < len(rows.leaves):
        raise ValueError(f"highlight={position} is beyond the {len(rows.leaves):,} rows of X.")
    return take_features(rows.features, np.array([position]))
