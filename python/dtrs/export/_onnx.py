"""A model as an ONNX graph.

`TreeEnsemble` finds each tree's leaf, and ordinary operators do the arithmetic: a runtime may add
up a `TreeEnsemble`'s own weights in any order, which would decide ties between classes by chance.
"""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs.export._blending import blend_steps
from dtrs.export._graph import Graph, check_size
from dtrs.export._onnx_inputs import features
from dtrs.export._plan import Plan, plan_of

if TYPE_CHECKING:
    from dtrs._native import _Condition

_BRANCH_LEQ, _BRANCH_GT, _BRANCH_MEMBER = 0, 3, 6

# What a leaf and the test above it take in a large `TreeEnsemble`, without the leaf's values.
_BYTES_PER_LEAF = 37

# A place in a `TreeEnsemble`: an index, and whether it is among the leaves or the nodes.
_Place = tuple[int, bool]


class _Node(NamedTuple):
    feature: int
    mode: int
    threshold: float
    missing_passes: bool
    passed: _Place
    failed: _Place


def to_onnx(model: FittedModel, name: str) -> onnx.ModelProto:
    plan = plan_of(model, name)
    width = 1 if plan.combine == "sum" else plan.n_scores
    check_size(sum(tree.n_leaves for tree in plan.trees) * (_BYTES_PER_LEAF + 8 * width))
    graph = Graph()
    X = features(graph, plan)
    scores = _blended_scores(graph, plan, X) if plan.blends else _scores(graph, plan, X)
    linked = _linked(graph, plan, scores)
    if not plan.classes and plan.n_scores == 1:
        graph.output("prediction", graph("Squeeze", linked, [1]), np.float64, [])
    elif not plan.classes:
        graph.output("prediction", linked, np.float64, [plan.n_scores])
    else:
        names = zip(
            plan.output_names("prediction"), plan.output_names("probabilities"), strict=True
        )
        for (label, proba), classes, own in zip(names, plan.classes, plan.outputs, strict=True):
            if plan.link == "logistic":
                codes = graph.cast(graph("Greater", graph("Squeeze", scores, [1]), 0.0), np.int64)
            else:
                codes = graph("ArgMax", graph.columns(scores, own), axis=1, keepdims=0)
            labels = _labels(classes)
            graph.output(label, graph("Gather", labels, codes), labels.dtype, [])
            graph.output(proba, graph.columns(linked, own), np.float64, [len(labels)])
    return graph.model(plan.name)


class _Trees:
    """The attributes of a `TreeEnsemble` in which each tree has an output column to itself."""

    def __init__(self) -> None:
        self._roots: list[int] = []
        self._nodes: list[_Node] = []
        self._members: list[float] = []
        self._leaves: list[tuple[int, float]] = []

    def leaf(self, value: float) -> _Place:
        self._leaves.append((len(self._roots), value))
        return len(self._leaves) - 1, True

    def test(self, condition: _Condition, passed: _Place, failed: _Place) -> _Place:
        feature, operator, threshold, codes, gaps = condition
        missing = gaps == "included"
        if operator in ("not in", "nothing"):
            passed, failed, missing = failed, passed, not missing
        if operator in ("in", "not in"):
            mode, threshold = _BRANCH_MEMBER, 0.0
            self._members += [*codes, np.nan]
        elif operator in ("any", "nothing"):
            mode, threshold = _BRANCH_LEQ, np.inf
        else:
            mode = _BRANCH_LEQ if operator == "<=" else _BRANCH_GT
        self._nodes.append(_Node(feature, mode, threshold, missing, passed, failed))
        return len(self._nodes) - 1, False

    def end_tree(self, root: _Place) -> None:
        # A root must be a node. And onnxruntime 1.21 and 1.22 misread an ensemble whose nodes all
        # test sets. A first test that every row passes avoids both.
        has_only_sets = not self._roots and all(node.mode == _BRANCH_MEMBER for node in self._nodes)
        if root[1] or has_only_sets:
            root = self.test((0, "any", 0.0, [], "included"), root, self.leaf(self._leaves[-1][1]))
        # onnxruntime 1.21 to 1.23 takes a root for a leaf if its children have the same index,
        # even though one is among the leaves and the other among the nodes.
        node = self._nodes[root[0]]
        if node.passed[0] == node.failed[0]:
            passed, failed = (
                self.leaf(self._leaves[index][1]) if is_leaf else (index, is_leaf)
                for index, is_leaf in (node.passed, node.failed)
            )
            self._nodes[root[0]] = node._replace(passed=passed, failed=failed)
        self._roots.append(root[0])

    def run(self, graph: Graph, X: str) -> str:
        feature, mode, split, missing, passed, failed = zip(*self._nodes, strict=True)
        targets, values = zip(*self._leaves, strict=True)
        # Before 1.24, onnx hands booleans on to protobuf, which since 7 refuses them as integers.
        return graph(
            "TreeEnsemble",
            X,
            n_targets=len(self._roots),
            tree_roots=self._roots,
            nodes_featureids=feature,
            nodes_modes=np.array(mode, np.uint8),
            nodes_splits=np.array(split, np.float64),
            nodes_missing_value_tracks_true=list(map(int, missing)),
            membership_values=np.array(self._members) if self._members else None,
            leaf_targetids=targets,
            leaf_weights=np.array(values, np.float64),
            nodes_truenodeids=[index for index, _ in passed],
            nodes_trueleafs=[int(is_leaf) for _, is_leaf in passed],
            nodes_falsenodeids=[index for index, _ in failed],
            nodes_falseleafs=[int(is_leaf) for _, is_leaf in failed],
        )


def _scores(graph: Graph, plan: Plan, X: str) -> str:
    trees, table = _Trees(), list[NDArray[np.float64]]()
    for at, member in enumerate(plan.members):
        values = member.values
        if plan.base and at * values.shape[1] < plan.n_scores:  # The first round.
            values = values + plan.base[member.first : member.first + values.shape[1]]
        places: dict[int, _Place] = {}
        for node in reversed(range(len(values))):  # Children are numbered after their parent.
            if not member.branches[node]:
                places[node] = trees.leaf(len(table))
                table.append(values[node])
                continue
            *earlier, (last, _) = member.branches[node]
            places[node] = places[last]
            for child, condition in reversed(earlier):
                places[node] = trees.test(condition, places[child], places[node])
        trees.end_tree(places[0])
    values_by_tree = graph("Gather", np.array(table), graph.cast(trees.run(graph, X), np.int64))
    rounds = len(plan.trees) * len(table[0]) // plan.n_scores
    if plan.combine == "median":
        return _median(graph, plan, graph("Squeeze", values_by_tree, [2]))
    total = _ordered_sum(graph, graph("Reshape", values_by_tree, [-1, rounds, plan.n_scores]))
    return graph("Div", total, plan.divisor) if plan.divisor else total


def _ordered_sum(graph: Graph, terms: str) -> str:
    return graph("Gather", graph("CumSum", terms, 1), -1, axis=1)


def _median(graph: Graph, plan: Plan, values: str) -> str:
    ordered, trees = graph.several(2, "TopK", values, [len(plan.trees)], largest=0)
    passed = graph("CumSum", graph("Gather", plan.weights, trees), 1)
    reached = graph.cast(graph("GreaterOrEqual", passed, plan.total_weight / 2), np.int32)
    return graph("GatherElements", ordered, graph("ArgMax", reached, axis=1), axis=1)


def _blended_scores(graph: Graph, plan: Plan, X: str) -> str:
    """Weigh every step level by level, with a small tree for each step's factor."""
    steps, trees = blend_steps(plan.members[0]), _Trees()
    by_depth = sorted(range(len(steps)), key=lambda at: steps[at].depth)
    for step in map(steps.__getitem__, by_depth):
        place = trees.leaf(0.0)
        for condition, factor in [(step.blended, step.share), (step.taken, 1.0)]:
            if condition:
                place = trees.test(condition, trees.leaf(factor), place)
        trees.end_tree(place)
    factors = trees.run(graph, X)

    column = {at: position for position, at in enumerate(by_depth)}
    levels, start_above = list[str](), 0
    for _, group in groupby(by_depth, lambda at: steps[at].depth):
        level = list(group)
        start = column[level[0]]
        weights = graph.columns(factors, slice(start, start + len(level)))
        if levels:
            parents = [column[steps[at].parent] - start_above for at in level]
            weights = graph("Mul", graph("Gather", levels[-1], parents, axis=1), weights)
        levels.append(weights)
        start_above = start
    ends = {column[at]: step.value for at, step in enumerate(steps) if step.value is not None}
    weights = graph("Gather", graph("Concat", *levels, axis=1), [[at] for at in ends], axis=1)
    return _ordered_sum(graph, graph("Mul", weights, list(ends.values())))


def _linked(graph: Graph, plan: Plan, scores: str) -> str:
    if plan.link_scale != 1:
        scores = graph("Mul", scores, plan.link_scale)
    if plan.link == "logistic":
        return graph("Softmax", graph("Mul", scores, [0.0, 1.0]), axis=1)
    if plan.link == "softmax":
        return graph("Softmax", scores, axis=1)
    return graph("Exp", scores) if plan.link == "exp" else scores


def _labels(classes: NDArray[Any]) -> NDArray[Any]:
    labels = np.array(classes.tolist()) if classes.dtype.kind == "O" else classes
    if labels.dtype.kind in "UT":
        return np.array(classes.tolist(), object)
    if labels.dtype.kind not in "biuf" or labels.itemsize > 8:
        raise ValueError(f"ONNX has no type for class labels such as {classes[0]!r}.")
    return (
        labels.astype(np.int64)
        if np.can_cast(labels, np.int64) and labels.dtype != bool
        else labels
    )
