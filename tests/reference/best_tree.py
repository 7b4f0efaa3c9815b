"""The least loss of any small tree, by trying every tree, and hierarchical shrinkage."""

from functools import cache

import numpy as np

from tests.reference.splits import category_splits, numeric_splits


def leaf_loss(y, weights, objective, costs=None):
    """Return the loss of a leaf. `y` has a column for each output, and classes count from 0."""
    total = 0.0
    for column in y.T:
        if objective == "squared":
            total += weights @ (column - np.average(column, weights=weights)) ** 2
            continue
        by_class = np.bincount(column, weights, minlength=0 if costs is None else len(costs))
        if objective == "brier":
            total += by_class.sum() - by_class @ by_class / by_class.sum()
        elif costs is None:
            total += by_class.sum() - by_class.max()
        else:
            total += (by_class @ costs).min()
    return total


def least_loss(X, loss_of, max_depth, max_leaves, min_samples_leaf=1, categorical=()):
    """Return the least sum of `loss_of(rows)` over the leaves of any tree within the limits."""

    @cache
    def divisions(rows):
        rows, found = np.array(rows), set()
        for feature, x in enumerate(X[rows].T):
            is_category = feature in categorical
            splits = category_splits(feature, x, 1) if is_category else numeric_splits(feature, x)
            for left in (split.goes_left(x) for split in splits):
                if min(left.sum(), (~left).sum()) >= min_samples_leaf:
                    found.add((tuple(rows[left].tolist()), tuple(rows[~left].tolist())))
        return found

    @cache
    def best(rows, depth, leaves):
        if depth == 0 or leaves == 1:
            return loss_of(np.array(rows))
        most = 2 ** (depth - 1)  # The leaves that a child can use.
        leaves = min(leaves, 2 * most)
        losses = (
            best(left, depth - 1, left_leaves) + best(right, depth - 1, leaves - left_leaves)
            for left, right in divisions(rows)
            for left_leaves in range(max(1, leaves - most), min(most, leaves - 1) + 1)
        )
        return min([best(rows, 0, 1), *losses])

    return best(tuple(range(len(X))), max_depth, max_leaves)


def shrunk_value(values, rows, strength):
    """Return a node's shrunk value, from the values and sizes of the nodes on its path."""
    steps = np.diff(values, axis=0)
    return values[0] + sum(step / (1 + strength / n) for step, n in zip(steps, rows, strict=False))
