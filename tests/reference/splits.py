"""Every way to divide a node's rows on one feature, in order of preference among equal gains."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np


@dataclass(frozen=True)
class Split:
    feature: int
    missing_left: bool
    threshold: float = np.nan
    # For a category: the levels that go one way. Every other level goes the other.
    levels: frozenset | None = None
    levels_left: bool = False

    def goes_left(self, x):
        if self.levels is None:
            left = x <= self.threshold
        else:
            left = np.isin(x, list(self.levels)) == self.levels_left
        return np.where(np.isnan(x), self.missing_left, left)


def midpoint(a, b):
    """Return a threshold that parts a from b, even if they are adjacent doubles or infinite."""
    middle = a / 2 + b / 2
    return middle if middle < b else a


def is_larger(left):
    """Missing values that a node never saw go to its larger child, and right on a tie."""
    return bool(2 * left.sum() > len(left))


def numeric_splits(feature, x):
    missing = np.isnan(x)
    values = np.unique(x[~missing]).tolist()
    thresholds = [midpoint(a, b) for a, b in pairwise(values)]
    if not missing.any():
        return [Split(feature, is_larger(x <= t), t) for t in thresholds]
    missing_alone = [np.inf] if values else []
    return [
        *(Split(feature, False, t) for t in thresholds + missing_alone),
        *(Split(feature, True, t) for t in thresholds),
    ]


def is_rare(x, min_samples_category):
    _, level, counts = np.unique(x, return_inverse=True, return_counts=True, equal_nan=True)
    return (counts[level] < min_samples_category) & ~np.isnan(x)


def level_groups(x, min_samples_category):
    """Number each row's group from 0. Missing is a level, and rare levels are one group."""
    level = np.unique(x, return_inverse=True, equal_nan=True)[1]
    return np.unique(np.where(is_rare(x, min_samples_category), -1, level), return_inverse=True)[1]


def category_split(feature, x, left, min_samples_category):
    """Return the split on the level codes `x` that sends the rows in the mask `left` left.

    Other levels go with the rare ones, or with all levels of a pooled column if those stay
    together, or else with the missing values.
    """
    missing, rare = np.isnan(x), is_rare(x, min_samples_category)
    others_left = missing_left = bool(left[missing][0]) if missing.any() else is_larger(left)
    if rare.any():
        others_left = bool(left[rare][0])
    elif min_samples_category > 1 and len(set(left[~missing])) == 1:
        others_left = bool(left[~missing][0])
    levels = frozenset(x[(left != others_left) & ~missing].tolist())
    return Split(feature, missing_left, levels=levels, levels_left=not others_left)


def category_splits(feature, x, min_samples_category):
    """Divide the levels in two. Missing is a level, rare levels stay together, the lowest left."""
    level = np.unique(x, return_inverse=True, equal_nan=True)[1]
    group = level_groups(x, min_samples_category)
    masks = (np.array(sides)[group] for sides in product([True, False], repeat=group.max() + 1))
    return [
        category_split(feature, x, left, min_samples_category)
        for left in masks
        if left[level.argmin()] and not left.all()
    ]
