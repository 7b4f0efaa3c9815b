"""ONNX's `TreeEnsemble` operator, built from the leaves up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dtrs._native import Condition
from dtrs.export._graph import Graph

# The operator's codes for a node's mode.
_BRANCH_LEQ, _BRANCH_GT, _BRANCH_MEMBER = 0, 3, 6

_ALWAYS = Condition(0, "any", np.nan, [], "included")


class Child(NamedTuple):
    """A leaf or a node. The operator numbers each kind from zero."""

    number: int
    is_leaf: bool


class _Node(NamedTuple):
    feature: int
    mode: int
    threshold: float
    missing_passes: bool
    passed: Child
    failed: Child


class _Leaf(NamedTuple):
    tree: int
    value: float


class TreeEnsemble:
    """Collects trees, each of which has an output column to itself."""

    def __init__(self) -> None:
        self._roots: list[int] = []
        self._nodes: list[_Node] = []
        self._leaves: list[_Leaf] = []
        self._set_members: list[float] = []  # The codes of each set test, each list ended by NaN.

    def add_leaf(self, value: float) -> Child:
        self._leaves.append(_Leaf(len(self._roots), value))
        return Child(len(self._leaves) - 1, is_leaf=True)

    def add_node(self, condition: Condition, passed: Child, failed: Child) -> Child:
        operator, threshold = condition.operator, condition.threshold
        missing_passes = condition.missing == "included"
        if operator in ("not in", "nothing"):  # These are "in" and "any", negated.
            passed, failed, missing_passes = failed, passed, not missing_passes
        if operator in ("in", "not in"):
            mode, threshold = _BRANCH_MEMBER, 0.0
            self._set_members += [*condition.codes, np.nan]
        elif operator in ("any", "nothing"):
            mode, threshold = _BRANCH_LEQ, np.inf
        else:
            mode = _BRANCH_LEQ if operator == "<=" else _BRANCH_GT
        self._nodes.append(
            _Node(condition.feature, mode, threshold, missing_passes, passed, failed)
        )
        return Child(len(self._nodes) - 1, is_leaf=False)

    def end_tree(self, root: Child) -> None:
        # A root must be a node. And onnxruntime 1.21 and 1.22 misread an ensemble whose nodes all
        # test sets. A first test that every row passes avoids both.
        has_only_sets = not self._roots and all(node.mode == _BRANCH_MEMBER for node in self._nodes)
        if root.is_leaf or has_only_sets:
            root = self.add_node(_ALWAYS, root, self.add_leaf(self._leaves[-1].value))
        # onnxruntime 1.21 to 1.23 takes a root for a leaf if its children have the same number,
        # even though one is among the leaves and the other among the nodes.
        node = self._nodes[root.number]
        if node.passed.number == node.failed.number:
            self._nodes[root.number] = node._replace(
                passed=self._renumbered(node.passed), failed=self._renumbered(node.failed)
            )
        self._roots.append(root.number)

    def run(self, graph: Graph, X: str) -> str:
        """Add the operator to a graph, and return the leaves' values, shaped (rows, trees)."""
        nodes, leaves = self._nodes, self._leaves
        # Before 1.24, onnx hands booleans on to protobuf, which since 7 refuses them as integers.
        return graph(
            "TreeEnsemble",
            X,
            n_targets=len(self._roots),
            tree_roots=self._roots,
            nodes_featureids=[node.feature for node in nodes],
            nodes_modes=np.array([node.mode for node in nodes], np.uint8),
            nodes_splits=np.array([node.threshold for node in nodes], np.float64),
            nodes_missing_value_tracks_true=[int(node.missing_passes) for node in nodes],
            membership_values=np.array(self._set_members) if self._set_members else None,
            leaf_targetids=[leaf.tree for leaf in leaves],
            leaf_weights=np.array([leaf.value for leaf in leaves], np.float64),
            nodes_truenodeids=[node.passed.number for node in nodes],
            nodes_trueleafs=[int(node.passed.is_leaf) for node in nodes],
            nodes_falsenodeids=[node.failed.number for node in nodes],
            nodes_falseleafs=[int(node.failed.is_leaf) for node in nodes],
        )

    def _renumbered(self, child: Child) -> Child:
        """Return a new copy of a leaf, or a node as it is."""
        return self.add_leaf(self._leaves[child.number].value) if child.is_leaf else child
