"""Grow a tree: score every legal split of a node, take the best, and repeat."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import ceil

import numpy as np

from tests.reference import chance, criteria
from tests.reference.splits import Split, category_splits, level_groups, numeric_splits

# Gains that differ by less than this share of the node's cost are equal.
TIE = 2.0**-42


@dataclass(frozen=True)
class Rules:
    """The estimators' parameters, under the same names."""

    criterion: str
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    monotonic_cst: list[int] | None = None
    categorical_features: list[int] = field(default_factory=list)
    min_samples_category: int = 1


@dataclass(eq=False)
class Node:
    rows: np.ndarray
    depth: int
    bounds: tuple[float, float]  # What monotonic constraints leave for its prediction.
    weight: float
    cost: float
    value: np.ndarray  # A line per output: its class fractions, or one number.
    split: Split | None = None
    children: tuple[Node, ...] = ()


class Grower:
    """Holds the training data. Classes are numbered from 0, and `Y` has a column per output."""

    def __init__(self, X, Y, weights, rules):
        self.X, self.Y, self.weights, self.rules = X, Y, weights, rules

    def grow(self):
        """Return the nodes in the order of their ids."""
        nodes = [self.root()]
        frontier = self.plan(nodes)
        most_nodes = 2 * (self.rules.max_leaf_nodes or len(self.X)) - 1
        while frontier and len(nodes) < most_nodes:
            node = max(frontier, key=lambda node: frontier[node][1])
            self.divide(node, frontier.pop(node)[0])
            nodes += node.children
            frontier |= self.plan(node.children)
        return nodes if self.rules.max_leaf_nodes else preorder(nodes[0])

    def plan(self, nodes):
        """Return the best split and its gain, for each of the nodes that should be split."""
        plans = {}
        for node in nodes:
            gains = self.gains(node)
            good_enough = max(gains.values(), default=0) - TIE * node.cost
            best = next((split for split, gain in gains.items() if gain >= good_enough), None)
            if best and gains[best] >= self.least_gain() - TIE * node.cost:
                plans[node] = best, gains[best]
        return plans

    def gains(self, node, slack=0.0):
        """Return each legal split's gain beyond chance. `slack` loosens monotonic constraints."""
        if self.must_stop(node):
            return {}
        Y, weights = self.Y[node.rows], self.weights[node.rows]
        gains = {}
        for feature, x in enumerate(self.X[node.rows].T):
            splits = self.splits(feature, x)
            if not splits:
                continue
            left = np.array([split.goes_left(x) for split in splits])
            sides = weights * left, weights * ~left
            gain = node.cost - sum(criteria.cost(self.rules.criterion, Y, W) for W in sides)
            legal = np.isfinite(gain) & self.is_large_enough(sides[0])
            legal &= self.is_large_enough(sides[1]) & self.is_monotonic(node, feature, sides, slack)
            # A feature offers its best subset, and pays for chance by that one's gain.
            gain -= self.chance_share(node, feature) * gain[legal].max(initial=0)
            gains |= {splits[i]: gain[i] for i in np.flatnonzero(legal)}
        return gains

    def chance_share(self, node, feature):
        column, min_rows = self.X[:, feature], self.rules.min_samples_category
        if feature not in self.rules.categorical_features or min_rows == 1:
            return 0.0
        if len(np.unique(column[~np.isnan(column)])) <= chance.FEW_LEVELS:
            return 0.0
        groups = level_groups(column[node.rows], min_rows)
        return chance.share(
            self.rules.criterion, self.Y[node.rows], self.weights[node.rows], groups
        )

    def splits(self, feature, x):
        if feature in self.rules.categorical_features:
            return category_splits(feature, x, self.rules.min_samples_category)
        return numeric_splits(feature, x)

    def must_stop(self, node):
        Y = self.Y[node.rows]
        return (
            node.depth == self.rules.max_depth
            or len(Y) < self.as_rows(self.rules.min_samples_split)
            or (Y[0] == Y).all()
        )

    def is_large_enough(self, W):
        enough_rows = (W > 0).sum(axis=1) >= self.as_rows(self.rules.min_samples_leaf)
        least_weight = self.rules.min_weight_fraction_leaf * self.weights.sum()
        return enough_rows & (W.sum(axis=1) >= least_weight)

    def is_monotonic(self, node, feature, sides, slack):
        if not (direction := self.direction(feature)):
            return True
        below, above = (self.centres(node, W) for W in sides[::direction])
        low, high = node.bounds
        return (low <= below + slack) & (below <= above + slack) & (above <= high + slack)

    def divide(self, node, split):
        left = split.goes_left(self.X[node.rows, split.feature])
        bounds = [node.bounds, node.bounds]
        if direction := self.direction(split.feature):
            middle = self.centres(node, self.weights[node.rows] * [left, ~left]).mean()
            bounds = [(node.bounds[0], middle), (middle, node.bounds[1])][::direction]
        node.split = split
        node.children = (
            self.node(node.rows[left], node.depth + 1, bounds[0]),
            self.node(node.rows[~left], node.depth + 1, bounds[1]),
        )

    def root(self):
        return self.node(np.flatnonzero(self.weights), 0, (-np.inf, np.inf))

    def node(self, rows, depth, bounds):
        criterion, Y, W = self.rules.criterion, self.Y[rows], self.weights[None, rows]
        if criterion in criteria.CLASSIFICATION:
            classes = np.arange(self.Y.max() + 1)
            value = np.array([W[0] @ (y[:, None] == classes) for y in Y.T]) / W.sum()
            if self.rules.monotonic_cst and len(classes) == 2:
                second = np.clip(value[0, 1], *bounds)
                value = np.array([[1 - second, second]])
        else:
            value = np.clip([criteria.centre(criterion, y, W) for y in Y.T], *bounds)
        return Node(rows, depth, bounds, W.sum(), criteria.cost(criterion, Y, W)[0], value)

    def centres(self, node, W):
        """Return what is constrained: the prediction, or the second class's probability."""
        return criteria.centre(self.rules.criterion, self.Y[node.rows, 0], W)

    def direction(self, feature):
        return self.rules.monotonic_cst[feature] if self.rules.monotonic_cst else 0

    def least_gain(self):
        """Without a limit, a split is taken even if it gains less than chance would."""
        return self.rules.min_impurity_decrease * self.weights.sum() or -np.inf

    def as_rows(self, limit):
        return ceil(limit * len(self.X)) if isinstance(limit, float) else limit


def preorder(node):
    return [node, *(below for child in node.children for below in preorder(child))]


def path(node, row):
    """Return the nodes that a row of features visits on its way from `node` to a leaf."""
    if not node.children:
        return [node]
    left, right = node.children
    return [node, *path(left if node.split.goes_left(row[node.split.feature]) else right, row)]
