"""Which nodes of a tree a picture has room for."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from dtrs._model import TreeView
    from dtrs._model.comparisons import Branches
    from dtrs._native import Condition

# A tree within the first limit is shown whole. A larger one is cut to the others.
_WHOLE_LEAVES = 32
_CUT_LEAVES, _CUT_DEPTH = 24, 5
_PATH_DEPTH = 16
_PAGE_NODES = 2000


@dataclass(eq=False)
class DrawnNode:
    """A node that a picture shows, linked to the others that it shows."""

    node: int
    depth: int = 0
    parent: DrawnNode | None = field(default=None, repr=False)
    condition: Condition | None = None  # Of the branch from its parent.
    children: list[DrawnNode] = field(default_factory=list, repr=False)


class NodeSelector:
    """Chooses sets of nodes. Each set holds the ancestors of its members."""

    def __init__(self, tree: TreeView) -> None:
        self._core = tree.core
        self.weights = tree.counts.weights
        self._is_small = tree.n_leaves <= _WHOLE_LEAVES
        self._depths = tree.core.node_depths()
        self._depths -= self._depths[0]
        self._parents, self.n_leaves_below, _ = tree.core.subtrees()

    def branches_of(self, node: int) -> Branches:
        return self._core.branches_of(node)

    def down_to(self, depth: int) -> set[int]:
        return set(np.flatnonzero(self._depths <= depth).tolist())

    def readable(self, path: Collection[int]) -> set[int]:
        """Return the levels that can be read at a glance, and a row's path below them."""
        if self._is_small:
            return set(range(len(self._depths)))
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

    def link(self, chosen: set[int]) -> list[DrawnNode]:
        """Link the chosen nodes, and list them in preorder."""
        drawn_nodes, pending = [], [DrawnNode(0)]
        while pending:
            drawn = pending.pop()
            drawn_nodes.append(drawn)
            drawn.children = [
                DrawnNode(child, drawn.depth + 1, drawn, condition)
                for child, condition in self.branches_of(drawn.node)
                if child in chosen
            ]
            pending.extend(reversed(drawn.children))
        return drawn_nodes

    def rows_by_node(
        self, drawn_nodes: list[DrawnNode], leaves: NDArray[np.int64]
    ) -> dict[DrawnNode, NDArray[np.intp]]:
        """Return the rows that pass each drawn node, given the leaf that each row reaches."""
        nodes = [drawn.node for drawn in drawn_nodes]
        # Each node points to itself if it is drawn, and else ever higher up until it finds one.
        nearest_drawn = self._parents.copy()
        nearest_drawn[nodes] = nodes
        while not np.array_equal(higher := nearest_drawn[nearest_drawn], nearest_drawn):
            nearest_drawn = higher
        ranks = np.zeros(len(nearest_drawn), np.min_scalar_type(len(drawn_nodes)))
        ranks[nodes] = np.arange(len(drawn_nodes))
        # In preorder, a subtree's rows are consecutive.
        keys = ranks[nearest_drawn][leaves]
        order = np.argsort(keys, kind="stable")
        starts = np.append(0, np.bincount(keys, minlength=len(drawn_nodes)).cumsum())
        ends: dict[DrawnNode, int] = {}
        for rank, drawn in reversed(list(enumerate(drawn_nodes))):
            ends[drawn] = ends[drawn.children[-1]] if drawn.children else starts[rank + 1]
        return {drawn: order[starts[rank] : ends[drawn]] for rank, drawn in enumerate(drawn_nodes)}

    def _children(self, node: int) -> list[int]:
        return [child for child, _ in self.branches_of(node)]

    def _heaviest_children(self, node: int, count: int = _CUT_LEAVES) -> list[int]:
        return sorted(self._children(node), key=lambda child: -self.weights[child])[:count]
