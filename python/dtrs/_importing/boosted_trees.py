"""The nodes of a booster's tree, which knows gains and leaves but no impurities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dtrs._importing.source import LevelSet, SourceTree

# A node needs some weight to be split. This share of the tree's changes no sum.
_LEAST_SHARE = 1e-30
_MAX_ROWS = np.iinfo(np.uint32).max


@dataclass
class BoostedTree:
    """Arrays with an item per node. `value` and `cover` are read at leaves, `gain` elsewhere."""

    left: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool]
    value: NDArray[np.float64]
    cover: NDArray[np.float64]  # What the library's SHAP values share a row by.
    gain: NDArray[np.float64]
    level_sets: dict[int, LevelSet]

    def completed(self) -> SourceTree:
        """Give each inner node its leaves' total weight and mean value, and an impurity.

        The impurities are such that feature importances are shares of the library's total gain.
        """
        arrays = (self.right, self.feature, self.threshold, self.missing_left)
        if any(a.shape != self.left.shape for a in (*arrays, self.value, self.cover, self.gain)):
            raise ValueError("a tree's lists differ in length")
        left, right = self.left.tolist(), self.right.tolist()
        order = _parents_first(left, right)
        is_inner = np.zeros(len(left), bool)
        is_inner[order] = self.left[order] >= 0

        cover = np.maximum(self.cover, _LEAST_SHARE * self.cover.max(initial=1.0))
        weight, value = cover.tolist(), self.value.tolist()
        gain_below = np.where(is_inner, np.nan_to_num(self.gain).clip(0, 1e100), 0).tolist()
        for node in reversed(order):
            if (first := left[node]) >= 0:
                second = right[node]
                weight[node] = weight[first] + weight[second]
                share = weight[second] / weight[node]
                value[node] = value[first] + share * (value[second] - value[first])
                gain_below[node] += gain_below[first] + gain_below[second]
        weights = np.array(weight)
        if not np.isfinite(weights).all():
            raise ValueError("a node's weight is not a finite number")
        return SourceTree(
            left=np.where(is_inner, self.left, -1),
            right=self.right,
            feature=self.feature,
            threshold=self.threshold,
            missing_left=self.missing_left,
            rows=weights.round().clip(0, _MAX_ROWS).astype(np.uint32),
            weight=weights,
            impurity=np.array(gain_below) * (weights[0] / weights),
            value=np.array(value)[:, np.newaxis],
            level_sets={node: levels for node, levels in self.level_sets.items() if is_inner[node]},
        )


def _parents_first(left: list[int], right: list[int]) -> list[int]:
    """List the nodes that the root leads to. XGBoost leaves pruned ones in its arrays."""
    order, unreached = [0], set(range(1, len(left)))
    for node in order:
        for child in (left[node], right[node]) if left[node] >= 0 else ():
            if child not in unreached:
                raise ValueError(f"node {child} does not exist, or has two parents")
            unreached.remove(child)
            order.append(child)
    return order
