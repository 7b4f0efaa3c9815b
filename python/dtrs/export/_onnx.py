"""A model as an ONNX graph.

`TreeEnsemble` finds each tree's leaf, and ordinary operators do the arithmetic: a runtime may add
up a `TreeEnsemble`'s own weights in any order, which would decide ties between classes by chance.
"""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs.export._blending import blend_steps, is_blended_tree
from dtrs.export._graph import Graph, check_size
from dtrs.export._names import output_names
from dtrs.export._onnx_inputs import features
from dtrs.export._onnx_trees import Child, TreeEnsemble
from dtrs.export._terms import (
    LEAST_EXPONENT,
    TreeTerms,
    deciding_costs,
    divisor,
    n_scores,
    total_weight,
    tree_terms,
)

# What a leaf and the test above it take in a large `TreeEnsemble`, without the leaf's values.
_BYTES_PER_LEAF = 37


def to_onnx(model: FittedModel, name: str) -> onnx.ModelProto:
    trees = tree_terms(model)
    check_size(sum(tree.tree.n_leaves * (_BYTES_PER_LEAF + 8 * tree.width) for tree in trees))
    graph = Graph()
    X = features(graph, model.schema, trees)
    leaves = None
    if is_blended_tree(model, trees):
        scores = _blended_scores(graph, trees[0], X)
    else:
        leaves = _find_leaves(graph, trees, X)
        scores = _scores(graph, model, trees, leaves)
    predictions = _link(graph, model, scores)
    if not model.classes:
        if n_scores(model) == 1:
            graph.output("prediction", graph("Squeeze", predictions, [1]), np.float64, [])
        else:
            graph.output("prediction", predictions, np.float64, [n_scores(model)])
        return graph.model(name)

    label_names = output_names(model, "prediction")
    probability_names = output_names(model, "probabilities")
    for output, part in enumerate(model.output_slices):
        if model.combine == "tree" and leaves is not None:
            class_indices = _leaf_classes(graph, trees[0], output, leaves)
        else:
            class_indices = _decide(graph, model, scores, part)
        labels = _labels(model.classes[output])
        graph.output(label_names[output], graph("Gather", labels, class_indices), labels.dtype, [])
        probabilities = graph.columns(predictions, part)
        graph.output(probability_names[output], probabilities, np.float64, [len(labels)])
    return graph.model(name)


def _find_leaves(graph: Graph, trees: list[TreeTerms], X: str) -> str:
    """Return where each row's leaves are in a table of all leaves, shaped (rows, trees).

    The table goes tree by tree, and through each tree's leaves from the last to the first.
    """
    ensemble, n_leaves = TreeEnsemble(), 0
    for tree in trees:
        added: dict[int, Child] = {}
        for node in reversed(range(len(tree.branches))):  # Children come after their parent.
            if not tree.branches[node]:
                added[node] = ensemble.add_leaf(n_leaves)
                n_leaves += 1
                continue
            # A node of many branches becomes a chain of tests, which ends at its last child.
            *earlier, (last_child, _) = tree.branches[node]
            added[node] = added[last_child]
            for child, condition in reversed(earlier):
                added[node] = ensemble.add_node(condition, added[child], added[node])
        ensemble.end_tree(added[0])
    return graph.cast(ensemble.run(graph, X), np.int64)


def _leaf_classes(graph: Graph, tree: TreeTerms, output: int, leaves: str) -> str:
    table = [tree.leaf_classes[leaf][output] for leaf in reversed(tree.leaves)]
    return graph("Gather", np.array(table, np.int32), graph("Squeeze", leaves, [1]))


def _scores(graph: Graph, model: FittedModel, trees: list[TreeTerms], leaves: str) -> str:
    base_scores, tables = model.base_scores, []
    for index, tree in enumerate(trees):
        table = np.array([tree.of_leaf(leaf) for leaf in reversed(tree.leaves)])
        if index < len(base_scores):  # Boosting's first round, which has a tree for each score.
            table += base_scores[index]
        tables.append(table)
    terms = graph("Gather", np.concatenate(tables), leaves)
    if model.combine == "median":
        return _median(graph, model, graph("Squeeze", terms, [2]))
    n_rounds = len(trees) * trees[0].width // n_scores(model)
    sums = _ordered_sum(graph, graph("Reshape", terms, [-1, n_rounds, n_scores(model)]))
    total = divisor(model)
    return graph("Div", sums, total) if total else sums


def _ordered_sum(graph: Graph, terms: str) -> str:
    return graph("Gather", graph("CumSum", terms, 1), -1, axis=1)


def _median(graph: Graph, model: FittedModel, values: str) -> str:
    ordered, trees = graph.several(2, "TopK", values, [model.n_trees], largest=0)
    weight_so_far = graph("CumSum", graph("Gather", model.tree_weights, trees), 1)
    is_past_half = graph("GreaterOrEqual", weight_so_far, total_weight(model) / 2)
    first_past_half = graph("ArgMax", graph.cast(is_past_half, np.int32), axis=1)
    return graph("GatherElements", ordered, first_past_half, axis=1)


def _blended_scores(graph: Graph, tree: TreeTerms, X: str) -> str:
    """Weigh every step level by level, with a small tree for each step's factor."""
    steps, ensemble = blend_steps(tree), TreeEnsemble()
    by_depth = sorted(range(len(steps)), key=lambda index: steps[index].depth)
    for index in by_depth:
        step, root = steps[index], ensemble.add_leaf(0.0)
        for condition, factor in [(step.blended, step.share), (step.taken, 1.0)]:
            if condition is not None:
                root = ensemble.add_node(condition, ensemble.add_leaf(factor), root)
        ensemble.end_tree(root)
    factors = ensemble.run(graph, X)

    column_of = {index: column for column, index in enumerate(by_depth)}
    level_weights: list[str] = []
    start_above = 0  # The first column of the level above.
    for _, group in groupby(by_depth, lambda index: steps[index].depth):
        level = list(group)
        start = column_of[level[0]]
        weights = graph.columns(factors, slice(start, start + len(level)))
        if level_weights:
            parents = [column_of[steps[index].parent] - start_above for index in level]
            weights = graph("Mul", graph("Gather", level_weights[-1], parents, axis=1), weights)
        level_weights.append(weights)
        start_above = start
    values = {
        column_of[index]: step.value for index, step in enumerate(steps) if step.value is not None
    }
    all_weights = graph("Concat", *level_weights, axis=1)
    weights = graph("Gather", all_weights, [[column] for column in values], axis=1)
    return _ordered_sum(graph, graph("Mul", weights, list(values.values())))


def _link(graph: Graph, model: FittedModel, scores: str) -> str:
    if model.link_scale != 1:
        scores = graph("Mul", scores, model.link_scale)
    if model.link_function == "logistic":
        return graph("Softmax", graph("Mul", scores, [0.0, 1.0]), axis=1)
    if model.link_function == "softmax":
        return graph("Softmax", scores, axis=1)
    return graph("Exp", scores) if model.link_function == "exp" else scores


def _decide(graph: Graph, model: FittedModel, scores: str, part: slice) -> str:
    """Write `model.decide`: a class index, by a cut, the least cost or the highest score."""
    if model.link_function == "logistic":
        sign, threshold = model.decision_rule.margin_cut
        margins = graph("Squeeze", scores, [1])
        is_second = graph("Greater", graph("Neg", margins) if sign < 0 else margins, threshold)
        return graph.cast(is_second, np.int64)
    if costs := deciding_costs(model):
        odds = scores
        if model.link_function == "softmax":
            scores = graph("Mul", scores, model.link_scale)
            exponents = graph("Sub", scores, graph("ReduceMax", scores, [1]))
            odds = graph("Exp", graph("Max", exponents, LEAST_EXPONENT))
        terms = graph("Mul", graph("Unsqueeze", odds, [2]), np.transpose(costs))
        return graph("ArgMin", _ordered_sum(graph, terms), axis=1, keepdims=0)
    return graph("ArgMax", graph.columns(scores, part), axis=1, keepdims=0)


def _labels(classes: NDArray[Any]) -> NDArray[Any]:
    labels = np.array(classes.tolist()) if classes.dtype.kind == "O" else classes
    if labels.dtype.kind in "UT":
        return np.array(classes.tolist(), object)
    if labels.dtype.kind not in "biuf" or labels.itemsize > 8:
        raise ValueError(f"ONNX has no type for class labels such as {classes[0]!r}.")
    if labels.dtype != bool and np.can_cast(labels, np.int64):
        return labels.astype(np.int64)
    return labels
