"""One tree in each of scikit-learn's two node formats, modelled on a tree that it fitted."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._model import TreeView
from dtrs._model.comparisons import column_names


def plain_tree(template: Any, tree: TreeView, scale: float = 1.0) -> Any:
    """Return a `sklearn.tree` tree, whose values are multiplied by `scale`."""
    cls, arguments, state = template.__reduce__()
    # Fields that are not set below stay as in the template's root, or in its last leaf.
    nodes = state["nodes"][np.where(tree.feature < 0, -1, 0)]
    nodes["left_child"] = tree.arrays["children_left"]
    nodes["right_child"] = tree.arrays["children_right"]
    nodes["threshold"] = _for_float32(tree)
    for name in (
        "feature",
        "impurity",
        "n_node_samples",
        "weighted_n_node_samples",
        "missing_go_to_left",
    ):
        nodes[name] = tree.arrays[name]
    sizes = {"max_depth": tree.max_depth, "node_count": tree.node_count}
    built = cls(*arguments)
    built.__setstate__({**state, **sizes, "nodes": nodes, "values": tree.value * scale})
    return built


def histogram_tree(template: Any, tree: TreeView, weight: float) -> Any:
    """Return a predictor of histogram boosting, which compares doubles."""
    core, arrays = tree.core, tree.arrays
    nodes = np.zeros(core.node_count, template.nodes.dtype)
    nodes["value"] = core.node_values()[:, 0] * weight
    nodes["count"] = arrays["n_node_samples"]
    nodes["depth"] = core.node_depths()
    nodes["is_leaf"] = arrays["feature"] < 0
    nodes["gain"] = -1
    inner = arrays["feature"] >= 0
    left, right = arrays["children_left"][inner], arrays["children_right"][inner]
    cost = arrays["impurity"] * arrays["weighted_n_node_samples"]
    nodes["gain"][inner] = cost[inner] - cost[left] - cost[right]
    nodes["left"][inner], nodes["right"][inner] = left, right
    nodes["feature_idx"][inner] = arrays["feature"][inner]
    nodes["num_threshold"][inner] = arrays["threshold"][inner]
    nodes["missing_go_to_left"][inner] = arrays["missing_go_to_left"][inner]
    predictor = copy(template)
    predictor.nodes = nodes
    return predictor


def _for_float32(tree: TreeView) -> NDArray[np.float64]:
    """Return thresholds for input that is rounded to float32, unless it is plainly too coarse."""
    exact = tree.arrays["threshold"]
    with np.errstate(over="ignore"):
        rounded = exact.astype(np.float32)
        above = (np.floor(exact) + 1).astype(np.float32)
    # A short decimal such as 0.3 may well be in the data, and goes left although it rounds up.
    is_short = rounded.astype(str).astype(np.float64) == exact
    thresholds = np.where(is_short, np.maximum(exact, rounded), exact)

    is_integer = np.array([column.kind == "integer" for column in tree.schema.columns])
    inner = np.flatnonzero((tree.feature >= 0) & np.isfinite(exact))
    is_whole = is_integer[tree.feature[inner]] | (exact[inner] % 1 == 0.5)
    too_large = is_whole & (np.abs(above[inner]) > 2**24)
    too_small = (rounded[inner] == 0) & (exact[inner] != 0)
    lost = [*inner[too_large | too_small | np.isinf(rounded[inner])], *_repeated(tree, thresholds)]
    if lost:
        raise ValueError(
            "Cannot export to scikit-learn, which rounds values to float32: that cannot tell apart "
            f"those of column {column_names(tree.schema)[tree.feature[lost[0]]]!r} around "
            f"{exact[lost[0]]}. Shift or scale the column, or fit on float32 values."
        )
    return thresholds


def _repeated(tree: TreeView, thresholds: NDArray[np.float64]) -> list[int]:
    """Return the nodes that, for float32 values, only repeat the test of an ancestor."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        limits = np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
    parents = np.zeros(tree.node_count, np.intp)
    nodes = np.flatnonzero(tree.feature >= 0)
    parents[tree.arrays["children_left"][nodes]] = nodes
    parents[tree.arrays["children_right"][nodes]] = nodes
    # Every inner node climbs a level per pass, until it has been compared with the root.
    repeated: list[int] = []
    ancestors = nodes
    while (is_below_root := ancestors > 0).any():
        nodes, ancestors = nodes[is_below_root], parents[ancestors[is_below_root]]
        same_feature = tree.feature[nodes] == tree.feature[ancestors]
        same_in_float32 = limits[nodes] == limits[ancestors]
        differ_in_float64 = thresholds[nodes] != thresholds[ancestors]
        repeated += nodes[same_feature & same_in_float32 & differ_in_float64].tolist()
    return repeated
