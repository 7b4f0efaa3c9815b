"""Which nodes of a tree a picture has room for."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from dtrs._model import TreeView
    from dtrs._native import _Condition

# A tree within the first limits is shown whole. A larger one is cut to the second.
_WHOLE_LEAVES, _WHOLE_DEPTH = 32, 8
_CUT_LEAVES, _CUT_DEPTH = 24, 5
_PATH_DEPTH = 16
_PAGE_NODES = 2000


@dataclass(eq=False)
class Spot:
    """A node's place in a picture."""

    node: int
    depth: int = 0
    parent: Spot | None = field(default=None, repr=False)
    condition: _Condition | None = None
    children: list[Spot] = field(default_factory=list, repr=False)


class Outline:
    """Chooses sets of nodes. Each set holds the ancestors of its members."""

    def __init__(self, tree: TreeView) -> None:
        self._core = tree.core
        self.weights = tree.weighted_n_node_samples
        self._is_small = tree.n_leaves <= _WHOLE_LEAVES and tree.max_depth <= _WHOLE_DEPTH
        self._depths = tree.core.node_depths()
        self._depths -= self._depths[0]
        self._parents, self.leaves, _ = tree.core.subtrees()

    def branches_of(self, node: int) -> list[tuple[int, _Condition]]:
        return self._core.branches_of(node)

    def down_to(self, depth: int) -> set[int]:
        return set(np.flatnonzero(self._depths <= depth).tolist())

    def readable(self, path: Collection[int]) -> set[int]:
        """Return the levels that can be read at a glance, and a row's path below them."""
        if self._is_small:
            return self.down_to(_WHOLE_DEPTH)
        ends = self._heaviest_children(0) or [0]
        chosen = {0, *ends}
        for _ in range(1, _CUT_DEPTH):
            ends = [end for node in ends for end in self._children(node) or [node]]
            if len(ends) > _CUT_LEAVES:
                break
            chosen.update(ends)
        for node in path:
            if self._depths[node] < _PATH_DEPTH and self.branches_of(node):
                chosen.update(self._heaviest_children(node))
            if self._depths[node] <= _PATH_DEPTH:
                chosen.add(node)
        return chosen

    def explorable(self, shown: set[int]) -> set[int]:
        """Add as many nodes as a page can take, the heaviest first."""
        chosen = set(shown)
        for node in np.lexsort((self._depths, -self.weights)).tolist():
            if len(chosen) >= _PAGE_NODES:
                break
            if node in chosen:
                chosen.update(self._heaviest_children(node, _PAGE_NODES))
        return chosen

    def spots(self, chosen: set[int]) -> list[Spot]:
        """Link the chosen nodes, and list them in preorder."""
        spots, pending = [], [Spot(0)]
        while pending:
            spots.append(spot := pending.pop())
            spot.children = [
                Spot(child, spot.depth + 1, spot, condition)
                for child, condition in self.branches_of(spot.node)
                if child in chosen
            ]
            pending.extend(reversed(spot.children))
        return spots

    def rows(self, spots: list[Spot], leaves: NDArray[np.int64]) -> dict[Spot, NDArray[np.intp]]:
        """Return the rows that pass each spot, given the leaf that each row reaches."""
        nodes = [spot.node for spot in spots]
        # Each node points to itself if it is a spot, and else ever higher up until it finds one.
        last_passed = self._parents.copy()
        last_passed[nodes] = nodes
        while not np.array_equal(higher := last_passed[last_passed], last_passed):
            last_passed = higher
        ranks = np.zeros(len(last_passed), np.min_scalar_type(len(spots)))
        ranks[nodes] = np.arange(len(spots))
        # In preorder, a subtree's rows are consecutive.
        keys = ranks[last_passed][leaves]
        order = np.argsort(keys, kind="stable")
        starts = np.append(0, np.bincount(keys, minlength=len(spots)).cumsum())
        ends: dict[Spot, int] = {}
        for rank, spot in reversed(list(enumerate(spots))):
            ends[spot] = ends[spot.children[-1]] if spot.children else starts[rank + 1]
        return {spot: order[starts[rank] : ends[spot]] for rank, spot in enumerate(spots)}

    def _children(self, node: int) -> list[int]:
        return [child for child, _ in self.branches_of(node)]

    def _heaviest_children(self, node: int, count: int = _CUT_LEAVES) -> list[int]:
        return sorted(self._children(node), key=lambda child: -self.weights[child])[:count]
