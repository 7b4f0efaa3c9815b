"""ID3 and C4.5 in plain Python, written for reading.

A case is `(row, label, weight)`. A row is a list of numbers and None; `levels[feature]` is the
number of a categorical feature's levels, and 0 for a numeric one.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from math import log2, sqrt
from statistics import NormalDist, mean

SLACK = 1e-6


@dataclass
class Node:
    weights: list  # By class.
    feature: int | None = None
    threshold: float | None = None  # None for a branch per level.
    children: list = field(default_factory=list)
    missing: int | None = None  # The branch of missing values; None blends them.

    def branch(self, row):
        value = row[self.feature]
        if value is None:
            return self.missing
        return int(value if self.threshold is None else value > self.threshold)

    def proba(self, row, parent=None):
        total = sum(self.weights)
        if not self.children:
            owner = self if total else parent
            return [weight / sum(owner.weights) for weight in owner.weights]
        if (branch := self.branch(row)) is not None:
            return self.children[branch].proba(row, self)
        parts = [[sum(c.weights) / total * p for p in c.proba(row, self)] for c in self.children]
        return list(map(sum, zip(*parts, strict=True)))


def weight_of(cases):
    return sum(weight for _, _, weight in cases)


def class_weights(cases, n_classes):
    return [weight_of([case for case in cases if case[1] == k]) for k in range(n_classes)]


def entropy(weights):
    return -sum(w / sum(weights) * log2(w / sum(weights)) for w in weights if w)


def gini(weights):
    return 1 - sum((w / sum(weights)) ** 2 for w in weights if w)


def first_best(scored, bar, tolerance):
    """Return the last `(score, item)` that beat every one before it, and `bar`, by a margin."""
    best = None
    for score, item in scored:
        if score > bar + tolerance:
            bar, best = score, (score, item)
    return best


@dataclass
class Learner:
    levels: list
    n_classes: int
    max_depth: float

    def weights(self, cases):
        return class_weights(cases, self.n_classes)

    def part_missing(self, cases, feature):
        known = [case for case in cases if case[0][feature] is not None]
        return known, [case for case in cases if case[0][feature] is None]

    def groups(self, known, feature, threshold):
        test = Node([], feature, threshold)
        branches = range(self.levels[feature] or 2)
        return [[case for case in known if test.branch(case[0]) == b] for b in branches]

    def thresholds(self, known, feature):
        values = sorted({row[feature] for row, _, _ in known})
        return [(low + high) / 2 for low, high in pairwise(values)]

    def removed(self, cases, groups, impurity):
        """The weighted impurity that dividing `cases` into `groups` removes."""

        def cost(group):
            return weight_of(group) * impurity(self.weights(group))

        return cost(cases) - sum(map(cost, groups))


@dataclass
class Id3(Learner):
    impurity: object
    min_samples_split: int
    min_gain: float

    def best_split(self, cases, feature):
        """Return the gain, the threshold and the groups of a feature's best split."""
        known, unknown = self.part_missing(cases, feature)
        # An infinite threshold parts only the missing values from the rest.
        cuts = [None] if self.levels[feature] else [float("inf"), *self.thresholds(known, feature)]
        scored = []
        for cut in cuts:
            groups = self.groups(known, feature, cut)
            groups = groups[:1] if cut == float("inf") else groups
            groups += [unknown] if unknown else []
            gain = self.removed(cases, groups, self.impurity) / weight_of(cases)
            scored.append((gain, (cut, groups)))
        return first_best(scored, -1, 1e-12)

    def grow(self, cases, depth=0):
        node = Node(self.weights(cases))
        if len(cases) < self.min_samples_split or depth >= self.max_depth:
            return node
        candidates = [self.best_split(cases, feature) for feature in range(len(self.levels))]
        scored = [(gain, (feature, *split)) for feature, (gain, split) in enumerate(candidates)]
        if best := first_best(scored, self.min_gain, 1e-12):
            node.feature, node.threshold, groups = best[1]
            node.children = [self.grow(group, depth + 1) for group in groups]
            commonest = node.weights.index(max(node.weights))
            sizes = [(sum(child.weights), child.weights[commonest]) for child in node.children]
            has_missing = self.part_missing(cases, node.feature)[1]
            node.missing = len(groups) - 1 if has_missing else sizes.index(max(sizes))
        return node


def errors(weights):
    return sum(weights) - max(weights)


def expected_errors(wrong, total, confidence):
    """The upper confidence limit of the number of errors."""
    if total < SLACK:
        return 0
    if wrong < 1:
        none = total * (1 - confidence ** (1 / total))
        return none + wrong * (expected_errors(1, total, confidence) - none)
    if wrong + 0.5 >= total:
        return max(total, wrong)
    z, rate = NormalDist().inv_cdf(1 - confidence), (wrong + 0.5) / total
    spread = z * sqrt(rate * (1 - rate) / total + z * z / (4 * total * total))
    return total * (rate + z * z / (2 * total) + spread) / (1 + z * z / total)


@dataclass
class C45(Learner):
    min_leaf: float
    confidence: float | None
    raising: bool

    def fit(self, cases):
        self.training = cases
        root = self.collapse(self.grow(cases))
        return root if self.confidence is None else self.prune(root, cases)

    def best_split(self, cases, feature):
        """Return the gain, split information and threshold of a feature's split, if it has one."""
        (known, unknown), total = self.part_missing(cases, feature), weight_of(cases)

        def gain(cut):
            return self.removed(known, self.groups(known, feature, cut), entropy) / total

        def heavy(cut, least):
            return sum(weight_of(g) >= least - SLACK for g in self.groups(known, feature, cut))

        if self.levels[feature]:
            if heavy(None, self.min_leaf) < 2:
                return None
            value, cut = gain(None), None
        else:
            least = 0.1 * weight_of(known) / self.n_classes
            least = self.min_leaf if least <= self.min_leaf else min(least, 25)
            cuts = [cut for cut in self.thresholds(known, feature) if heavy(cut, least) == 2]
            if not (best := first_best([(gain(cut), cut) for cut in cuts], 0, SLACK)):
                return None
            if (value := best[0] - log2(len(cuts)) / total) < SLACK:
                return None
            seen, _ = self.part_missing(self.training, feature)
            cut = max(row[feature] for row, _, _ in seen if row[feature] <= best[1])
        sizes = map(weight_of, [*self.groups(known, feature, cut), unknown])
        return value, entropy(list(sizes)), cut

    def divide(self, node, cases):
        """Give each branch its cases, and its share of those whose value is missing."""
        known, unknown = self.part_missing(cases, node.feature)
        portions = []
        for group in self.groups(known, node.feature, node.threshold):
            share = weight_of(group) / weight_of(known) if group else 0
            portions.append(group + [(row, y, w * share) for row, y, w in unknown if share])
        return portions

    def grow(self, cases, depth=0):
        node = Node(self.weights(cases))
        too_small = sum(node.weights) < 2 * self.min_leaf - SLACK
        if too_small or errors(node.weights) < SLACK or depth >= self.max_depth:
            return node
        candidates = {f: o for f in range(len(self.levels)) if (o := self.best_split(cases, f))}
        many = [0 < count >= 0.3 * weight_of(self.training) - SLACK for count in self.levels]
        counted = [gain for f, (gain, _, _) in candidates.items() if all(many) or not many[f]]
        if not counted:
            return node
        least = mean(counted) - 1e-3
        ratios = [(gain / info, f) for f, (gain, info, _) in candidates.items() if gain >= least]
        if best := first_best(ratios, 0, SLACK):
            node.feature, node.threshold = best[1], candidates[best[1]][2]
            node.children = [self.grow(part, depth + 1) for part in self.divide(node, cases)]
        return node

    def collapse(self, node):
        def training_errors(node):
            return (
                sum(map(training_errors, node.children)) if node.children else errors(node.weights)
            )

        if training_errors(node) >= errors(node.weights) - 1e-3:
            return Node(node.weights)
        node.children = list(map(self.collapse, node.children))
        return node

    def estimate(self, node, cases):
        """The errors to expect of a subtree if these were its training cases."""
        if node.children:
            return sum(map(self.estimate, node.children, self.divide(node, cases)))
        weights = self.weights(cases)
        return expected_errors(errors(weights), sum(weights), self.confidence)

    def prune(self, node, cases):
        leaf = Node(self.weights(cases))
        if not node.children:
            return leaf
        children = list(map(self.prune, node.children, self.divide(node, cases)))
        node = Node(leaf.weights, node.feature, node.threshold, children)
        heaviest = max(sum(child.weights) for child in children)
        largest = [child for child in children if sum(child.weights) > heaviest - SLACK][-1]
        as_tree = self.estimate(node, cases)
        as_branch = self.estimate(largest, cases) if self.raising else float("inf")
        if self.estimate(leaf, cases) <= min(as_tree, as_branch) + 0.1 + SLACK:
            return leaf
        return self.prune(largest, cases) if as_branch <= as_tree + 0.1 + SLACK else node


def as_counts(weights):
    """C4.5 counts a weight as rows, having scaled weights that average less than 1 up to that."""
    mean = sum(weights) / sum(weight > 0 for weight in weights)
    return [weight / min(mean, 1) for weight in weights]
