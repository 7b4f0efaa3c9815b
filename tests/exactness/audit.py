"""Check a large tree node by node: no legal cut on any feature beats the one taken.

The reference is cubic in the rows. This works on a whole level of the tree at once, with running
sums in plain doubles, so it suits weights and targets of ordinary size.
"""

from math import ceil

import numpy as np
from numpy.testing import assert_array_equal
from scipy.special import xlogy

TOLERANCE = 1e-9


def row_terms(criterion, y, node, weights):
    """Return numbers per row whose sums over a group of rows give the group's merit."""
    if criterion in ("gini", "entropy"):
        return y[:, None] == np.unique(y)
    if criterion == "absolute_error":
        return np.abs(y[:, None] - np.unique(y))
    if criterion == "squared_error":
        y = y - (np.bincount(node, weights * y) / np.bincount(node, weights))[node]
    return y[:, None]


def merit(criterion, weight, sums):
    """Return minus a group's cost on one output, but for terms that no split changes."""
    if criterion in ("gini", "squared_error"):
        return np.einsum("ij,ij->i", sums, sums) / weight
    if criterion == "absolute_error":
        return -sums.min(axis=1)
    sums = np.maximum(sums, 0)
    merits = xlogy(sums, sums / weight[:, None]).sum(axis=1)
    if criterion == "entropy":
        return merits / np.log(2)
    return np.where(sums[:, 0] > 0, merits, -np.inf)


class Level:
    """The rows that reach one depth, each with its node's number at that depth."""

    def __init__(self, problem, rows, node):
        self.rules, self.node, self.Y = problem.rules, node, problem.Y[rows]
        self.weights = problem.weights[rows]
        self.least_weight = self.rules.min_weight_fraction_leaf * problem.weights.sum()
        least = self.rules.min_samples_leaf
        self.least_rows = ceil(least * len(problem.X)) if isinstance(least, float) else least
        outputs = [row_terms(self.rules.criterion, y, node, self.weights) for y in self.Y.T]
        self.output_starts = np.cumsum([terms.shape[1] for terms in outputs[:-1]], dtype=int)
        weighted = [self.weights[:, None] * terms for terms in outputs]
        self.terms = np.column_stack([np.ones(len(node)), self.weights, *weighted])
        self.totals = self.sums(slice(None))

    def sums(self, rows):
        count = self.node.max() + 1
        return np.column_stack([np.bincount(self.node[rows], t, count) for t in self.terms[rows].T])

    def merits(self, sums):
        """Return the merit of each group, or minus infinity if it is too small to be a leaf."""
        outputs = np.split(sums[:, 2:], self.output_starts, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            merits = sum(merit(self.rules.criterion, sums[:, 1], terms) for terms in outputs)
        legal = (sums[:, 0] >= self.least_rows) & (sums[:, 1] >= self.least_weight)
        return np.where(legal, merits / len(outputs), -np.inf)

    def split_merits(self, node, left):
        return self.merits(left) + self.merits(self.totals[node] - left)

    def best_merits(self, ranks):
        """Return each node's best merit over the cuts between its rows' ranks."""
        keys = self.node * (ranks.max() + 1) + ranks
        order = np.argsort(keys)
        cuts = np.flatnonzero(np.diff(keys[order]))
        node = self.node[order[cuts]]
        # Taking each node's total off the next node's first row restarts the running sums.
        terms = self.terms[order]
        terms[self.totals[:-1, 0].cumsum().astype(int)] -= self.totals[:-1]
        best = np.full(len(self.totals), -np.inf)
        np.maximum.at(best, node, self.split_merits(node, terms.cumsum(axis=0)[cuts]))
        return best

    def ranks_by_mean_target(self, levels):
        """Rank each node's levels so that its best subset is a cut: true of one numeric target."""
        group = ranks_of(self.node * (levels.max() + 1) + levels)
        means = np.bincount(group, self.weights * self.Y[:, 0]) / np.bincount(group, self.weights)
        return np.argsort(np.argsort(means))[group]

    def is_pure(self):
        some_row = np.empty(len(self.totals), dtype=int)
        some_row[self.node] = np.arange(len(self.node))
        return np.bincount(self.node, (self.Y[some_row[self.node]] != self.Y).any(axis=1)) == 0


def ranks_of(values):
    """Number the distinct values in order, with NaN last."""
    return np.unique(values, return_inverse=True)[1]


def orderings(problem):
    """Yield each feature with its ranks: missing values last, and if there are any, also first."""
    for feature, x in enumerate(problem.X.T):
        ranks, missing = ranks_of(x), np.isnan(x)
        yield feature, ranks
        if missing.any() and feature not in problem.rules.categorical_features:
            yield feature, np.where(missing, 0, ranks + 1)


def audit(model, problem):
    """Audit a tree limited by depth and leaf size at most."""
    tree, paths = model.tree_, model.decision_path(problem.X)
    lengths, ranked = np.diff(paths.indptr) * (problem.weights > 0), list(orderings(problem))
    for depth in range(lengths.max()):
        rows = np.flatnonzero(lengths > depth)
        ids, node = np.unique(paths.indices[paths.indptr[rows] + depth], return_inverse=True)
        is_split = tree.children_left[ids] >= 0
        assert_array_equal(np.bincount(node), tree.n_node_samples[ids])
        if depth == problem.rules.max_depth:
            assert not is_split.any()
            break

        level, best = Level(problem, rows, node), np.full(len(ids), -np.inf)
        for feature, ranks in ranked:
            is_category = feature in problem.rules.categorical_features
            order = level.ranks_by_mean_target(ranks[rows]) if is_category else ranks[rows]
            best = np.maximum(best, level.best_merits(order))
        assert_array_equal(is_split, np.isfinite(best) & ~level.is_pure(), f"at depth {depth}")

        child = paths.indices[paths.indptr[rows] + depth + is_split[node]]
        left = level.sums(child == tree.children_left[ids][node])
        lost = best[is_split] - level.split_merits(slice(None), left)[is_split]
        # The second term is for rounding in the running sums, which span the level.
        costs = tree.impurity * tree.weighted_n_node_samples
        beaten = ~(np.abs(lost) <= TOLERANCE * costs[ids[is_split]] + 1e-13 * costs[0])
        assert not beaten.any(), f"nodes {ids[is_split][beaten]} lose {lost[beaten]} in gain"
