"""Giving a leaf the split that a user asks for, within the learner's limits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.training import TrainingSet
from dtrs.tree._cuts import LevelSet
from dtrs.tree._nodes import children_of, column_name

_LEFT, _RIGHT, _THIRD = range(3)
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Editor:
    """One learner's way to count nodes and to split them, on some rows.

    In the methods, `leaf` is a node's number now, and `node` the one that the user knows it by.
    """

    data: TrainingSet
    criterion: str
    monotonic: Sequence[int] = ()
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    # Where a threshold sends missing values: to the better side, to a third branch or to both.
    gaps: Literal["side", "branch", "blend"] = "side"

    def recount(self, tree: _native.Tree) -> _native.Tree:
        data = self.data
        return _native.recount(tree, data.rows, self.criterion, self.monotonic, data.threads)

    def with_best_split(
        self, tree: _native.Tree, leaf: int, node: int, feature: int, test: _native.Test | None
    ) -> _native.Tree:
        """Force the `test` that the learner finds best for a feature, if it has found any."""
        self._check_room(tree, leaf, node)
        if test is None:
            raise ValueError(
                f"The learner finds no split of node {node} on "
                f"{column_name(self.data.schema, feature)}: its rows are alike, or the parameters "
                "allow none. To force one all the same, give at."
            )
        return self._split(tree, leaf, test, is_given=False)

    def with_cut(
        self,
        tree: _native.Tree,
        leaf: int,
        node: int,
        feature: int,
        cut: float | LevelSet,
        at: Any,
    ) -> _native.Tree:
        """Force a threshold or a set of levels, which the user has written as `at`."""
        self._check_room(tree, leaf, node)
        if isinstance(cut, LevelSet):
            tests = [_native.Test.levels(feature, cut.codes, cut.has_missing)]
        else:
            tests = [_native.Test.threshold(feature, cut, side) for side in (_RIGHT, _LEFT)]
        options = [self._split(tree, leaf, test, is_given=True) for test in tests]
        name = column_name(self.data.schema, feature)
        split = f"Splitting node {node} on {name} at {at!r}"
        if not all(_of_children(option, leaf, "n_node_samples").all() for option in options):
            raise ValueError(f"{split} leaves a side empty.")
        if not isinstance(cut, LevelSet):
            options = self._for_gaps(tree, leaf, feature, cut, options)
        allowed = [option for option in options if not self._broken_limit(option, leaf)]
        if not allowed:
            raise ValueError(f"{split} leaves a side below {self._broken_limit(options[0], leaf)}.")
        return min(allowed, key=lambda option: _impurity_after(option, leaf))

    def _for_gaps(
        self, tree: _native.Tree, leaf: int, feature: int, cut: float, sides: list[_native.Tree]
    ) -> list[_native.Tree]:
        """Return the ways to route gaps, given the trees that send them right and left."""
        gaps_right, gaps_left = (_of_children(side, leaf, "n_node_samples") for side in sides)
        has_gaps = gaps_right[_LEFT] != gaps_left[_LEFT]
        if self.gaps == "blend" or (self.gaps == "branch" and has_gaps):
            test = _native.Test.threshold(feature, cut, None if self.gaps == "blend" else _THIRD)
            return [self._split(tree, leaf, test, is_given=True)]
        if has_gaps:
            return sides
        return sides[1:] if gaps_right[_LEFT] > gaps_right[_RIGHT] else sides[:1]  # The larger.

    def _split(
        self, tree: _native.Tree, leaf: int, test: _native.Test, *, is_given: bool
    ) -> _native.Tree:
        n_levels = self.data.schema.level_counts.tolist()
        return self.recount(_native.with_forced_split(tree, leaf, test, is_given, n_levels))

    def _check_room(self, tree: _native.Tree, leaf: int, node: int) -> None:
        if self.max_depth is not None and tree.node_depths()[leaf] >= self.max_depth:
            raise ValueError(
                f"Splitting node {node} would exceed max_depth={self.max_depth}. "
                "Raise that with set_params first."
            )
        if self.max_leaf_nodes is not None and tree.n_leaves >= self.max_leaf_nodes:
            raise ValueError(
                f"Splitting node {node} would exceed max_leaf_nodes={self.max_leaf_nodes}. "
                "Prune another node, or raise that with set_params first."
            )

    def _broken_limit(self, tree: _native.Tree, leaf: int) -> str | None:
        """Name the limit on leaves that one of a split's two sides is below, if any."""
        if _of_children(tree, leaf, "n_node_samples")[:_THIRD].min() < self.min_samples_leaf:
            return f"min_samples_leaf, which is {self.min_samples_leaf:,g} rows"
        whole = tree.node_arrays()["weighted_n_node_samples"][0]
        share = _of_children(tree, leaf, "weighted_n_node_samples")[:_THIRD].min() / whole
        if share < self.min_weight_fraction_leaf * (1 - _ROUNDING):
            return f"min_weight_fraction_leaf={self.min_weight_fraction_leaf}"
        return None


def _of_children(
    tree: _native.Tree,
    node: int,
    figure: Literal["n_node_samples", "weighted_n_node_samples", "impurity"],
) -> NDArray[Any]:
    figures: NDArray[Any] = tree.node_arrays()[figure]
    return figures[children_of(tree, node)]


def _impurity_after(tree: _native.Tree, node: int) -> float:
    weights = _of_children(tree, node, "weighted_n_node_samples")
    return float(np.average(_of_children(tree, node, "impurity"), weights=weights))
