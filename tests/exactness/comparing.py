"""Compare a fitted tree with the reference, whole or one decision at a time."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference.growing import TIE, path
from tests.reference.splits import category_split


def thresholds(model):
    """Return the thresholds, even of a tree with category sets, whose `tree_` withholds them."""
    tree = model.tree_
    return tree._view.core.node_arrays()["threshold"] if hasattr(tree, "_view") else tree.threshold


def model_bytes(model):
    return model._model.tree.core.to_bytes()


def assert_same_threshold(threshold, split, x):
    """A midpoint may move to a short decimal, by the rounding error of the values beside it."""
    expected = split.threshold
    if threshold != expected and not (np.isnan(threshold) and np.isnan(expected)):
        x = x.astype(np.float64)
        size = max(abs(x[x <= expected].max()), abs(x[x > expected].min()))
        assert abs(threshold - expected) <= size * np.finfo(np.float64).eps < np.inf


def assert_same_tree(model, nodes, problem):
    """Assert that `model` is the tree of these reference nodes, id for id."""
    tree, ids = model.tree_, {node: index for index, node in enumerate(nodes)}
    children = [[ids[child] for child in node.children] or [-1, -1] for node in nodes]
    assert_array_equal(np.column_stack([tree.children_left, tree.children_right]), children)
    assert_array_equal(tree.n_node_samples, [len(node.rows) for node in nodes])
    assert_allclose(tree.weighted_n_node_samples, [node.weight for node in nodes], rtol=1e-11)

    inner = tree.children_left >= 0
    splits = [node.split for node in nodes if node.children]
    assert_array_equal(tree.feature[inner], [split.feature for split in splits])
    assert_array_equal(tree.missing_go_to_left[inner], [split.missing_left for split in splits])
    for node, threshold in zip(nodes, thresholds(model), strict=True):
        if node.children:
            assert_same_threshold(threshold, node.split, problem.X[node.rows, node.split.feature])

    for node, impurity, value in zip(nodes, tree.impurity, tree.value, strict=True):
        # Means that cancel to nothing keep the rounding errors of their terms.
        size = np.abs(problem.Y[node.rows]).max() if problem.kind == "Regressor" else 1
        assert np.abs(value - node.value).max() <= 1e-12 * max(size, np.abs(value).max())
        floor = 0 if hasattr(tree, "_view") else 1e-12
        assert abs(impurity - node.cost / node.weight) <= 1e-9 * impurity + floor


def assert_nodes_describe_rows(model, problem):
    """Assert that each node has the count, weight and value of the rows that reach it."""
    tree, grower = model.tree_, problem.grower
    visits = model.decision_path(problem.X).toarray().astype(bool).T & (problem.weights > 0)
    assert_array_equal(tree.n_node_samples, visits.sum(axis=1))
    assert_allclose(tree.weighted_n_node_samples, visits @ problem.weights, rtol=1e-11)
    size = np.abs(problem.Y).max() if problem.kind == "Regressor" else 1
    for value, is_visited in zip(tree.value, visits, strict=True):
        expected = grower.node(np.flatnonzero(is_visited), 0, (-np.inf, np.inf)).value
        assert_allclose(value, expected, rtol=0, atol=1e-11 * size)


def replay(model, problem):
    """Return reference nodes, in the order of their ids, divided as the model divides its rows."""
    tree, grower, cuts = model.tree_, problem.grower, thresholds(model)
    visits = model.decision_path(problem.X).toarray().astype(bool)
    nodes = {0: grower.root()}
    for index in np.flatnonzero(tree.children_left >= 0):
        node, feature = nodes[index], int(tree.feature[index])
        x, left = grower.X[node.rows, feature], visits[node.rows, tree.children_left[index]]
        assert left.any() and not left.all(), f"node {index} has an empty child"
        if feature in problem.rules.categorical_features:
            split = category_split(feature, x, left, problem.rules.min_samples_category)
        else:
            same = [s for s in grower.splits(feature, x) if (s.goes_left(x) == left).all()]
            assert same, f"node {index} is not divided by a cut at {cuts[index]}"
            split = same[0]
        grower.divide(node, split)
        nodes[tree.children_left[index]], nodes[tree.children_right[index]] = node.children
    return [nodes[index] for index in range(tree.node_count)]


def with_own_thresholds(model, nodes):
    """Give replayed nodes the model's thresholds, for splitters that do not cut at midpoints."""
    for node, threshold in zip(nodes, thresholds(model), strict=True):
        if node.children:
            node.split = replace(node.split, threshold=threshold)
    return nodes


def assert_best_decisions(model, problem, tie=TIE, ordered_ties=True):
    """Assert that the reference would take each of the model's decisions, and return its nodes.

    Where the rules leave a choice, or rounding could decide, either answer passes, and the
    check goes on from the model's.
    """
    nodes, grower = replay(model, problem), problem.grower
    assert_same_tree(model, nodes, problem)
    slack = 1e-13 * np.abs(problem.Y).max() if problem.rules.monotonic_cst else 0
    options = {node: grower.gains(node, -slack) for node in nodes}
    best = {node: max(options[node].values(), default=-np.inf) for node in nodes}
    leaf_limit = problem.rules.max_leaf_nodes or np.inf
    assert model.get_n_leaves() <= leaf_limit

    for index, node in enumerate(nodes):
        margin = tie * node.cost
        if not node.children:
            wanted = best[node] > grower.least_gain() + 2 * margin
            assert not wanted or model.get_n_leaves() == leaf_limit, f"node {index} is not split"
            continue
        allowed = grower.gains(node, slack) if slack else options[node]
        assert node.split in allowed, f"node {index} has an illegal split"
        gain = allowed[node.split]
        assert gain >= max(best[node], grower.least_gain()) - 2 * margin, f"node {index} lost gain"
        if ordered_ties:
            ceiling = max(allowed.values())
            tied = [s for s, g in options[node].items() if g >= ceiling - margin / 2]
            earlier = [s for s in tied if rank(s) < rank(node.split)]
            assert not earlier, f"node {index} took {node.split} over {earlier[0]}"
        if problem.rules.max_leaf_nodes:
            # Ids are given out in pairs as nodes are expanded, so they tell who was waiting.
            now = nodes.index(node.children[0])
            for other in nodes[:now]:
                if not other.children or nodes.index(other.children[0]) > now:
                    assert best[other] <= gain + 2 * tie * (node.cost + other.cost)
    return nodes


def rank(split):
    """Order splits by preference. The subsets of one category are all ranked alike."""
    if split.levels is not None:
        return (split.feature,)
    return split.feature, split.missing_left, split.threshold


def assert_same_routes(model, nodes, X):
    expected = [nodes.index(path(nodes[0], row)[-1]) for row in X]
    assert_array_equal(model.apply(X), expected)
