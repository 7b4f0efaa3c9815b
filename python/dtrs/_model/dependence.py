"""Partial dependence by weighted traversal, which needs no data beyond the tree.

A grid point follows the tests on its own features. At any other test it goes both ways, in
proportion to the training weight that went each way.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from dtrs import _native

LEAF = -1

# Bounds the table of shares, which has a row per node and a column per grid point.
_CELLS_PER_BATCH = 1 << 22


def partial_dependence(
    tree: _native.Tree, grid: dict[int, NDArray[Any]], values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Average the leaves' `values`, shaped (nodes, outputs), into (outputs, grid points).

    `grid` holds each target feature's values, coded as the core sees them.
    """
    nodes, sets = tree.node_arrays(), tree.category_sets()
    left, right = nodes["children_left"], nodes["children_right"]
    weight = nodes["weighted_n_node_samples"]
    grid_row = np.full(tree.node_count, -1)
    for row, feature in enumerate(grid):
        grid_row[nodes["feature"] == feature] = row

    def goes_left(splits: NDArray[np.int64], points: NDArray[np.float64]) -> NDArray[np.bool]:
        x, threshold = points[grid_row[splits]], nodes["threshold"][splits, np.newaxis]
        missing_left = nodes["missing_go_to_left"][splits, np.newaxis].astype(bool)
        answers = np.where(np.isnan(x), missing_left, x <= threshold)
        for row in np.flatnonzero(np.isnan(threshold)):
            codes, listed_left = sets[splits[row]]
            by_level = np.isin(x[row], codes) == listed_left
            answers[row] = np.where(np.isnan(x[row]), missing_left[row], by_level)
        return answers

    def average(points: NDArray[np.float64]) -> NDArray[np.float64]:
        total = np.zeros((values.shape[1], points.shape[1]))
        level, shares = np.zeros(1, dtype=np.int64), np.ones((1, points.shape[1]))
        while len(level):
            is_leaf = left[level] == LEAF
            total += values[level[is_leaf]].T @ shares[is_leaf]
            splits, shares = level[~is_leaf], shares[~is_leaf]
            to_left = shares * (weight[left[splits]] / weight[splits])[:, np.newaxis]
            to_right = shares * (weight[right[splits]] / weight[splits])[:, np.newaxis]
            tested = grid_row[splits] >= 0
            to_left[tested] = shares[tested] * goes_left(splits[tested], points)
            to_right[tested] = shares[tested] - to_left[tested]
            level = np.concatenate([left[splits], right[splits]])
            shares = np.concatenate([to_left, to_right])
        return total

    points = np.array(list(grid.values()), dtype=np.float64)
    step = max(1, _CELLS_PER_BATCH // tree.n_leaves)
    return np.hstack([average(points[:, at : at + step]) for at in range(0, points.shape[1], step)])
