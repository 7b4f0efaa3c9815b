"""The ways of growing trees that AutoBoost tries, and how many rounds it may spend."""

from __future__ import annotations

from math import ceil, sqrt
from typing import NamedTuple

from dtrs._input import Schema
from dtrs.ensemble._objective import Objective

_MIN_LEAVES = 4
_MAX_LEAVES = 127
_ROWS_PER_LEAF = 60
_SMALL_TABLE_ROWS = 2500
_FEW_FEATURES = 7
_L2_TIMES_ROWS = 1000
# A quantile needs more rows than a mean does.
_MIN_ROWS_FOR_QUANTILES = 20

_ROUNDS = 640
_TREES_FOR_MANY_CLASSES = 1000
_MIN_ROUNDS_FOR_MANY_CLASSES = 130
# A tree may list most levels of a column, so trees times levels is what decides a model's size.
_TREES_TIMES_LEVELS = 10_000_000
_MIN_ROUNDS_FOR_MANY_LEVELS = 60


class Setting(NamedTuple):
    """How a run grows its trees."""

    name: str
    max_leaf_nodes: int
    max_depth: int | None
    min_samples_leaf: int
    max_features: float
    l2_regularization: float  # For classes only, in rows of average weight.
    smoothing_rows: float
    random_splits: bool = False


def settings_for(n_rows: int, n_features: int, objective: Objective) -> list[Setting]:
    """Return settings that make different errors, so that their blend beats each of them."""

    def leaves(share: float) -> int:
        most = min(n_rows**0.4, n_rows / _ROWS_PER_LEAF)
        return min(max(round(share * most), _MIN_LEAVES), _MAX_LEAVES)

    def rows(least: int) -> int:
        least = _MIN_ROWS_FOR_QUANTILES if objective.is_robust else least
        return max(1, min(least, n_rows // 20))

    # A small table needs its trees to differ more, and its classes not to be parted too boldly.
    drawn = min(max(sqrt(n_rows / _SMALL_TABLE_ROWS), _FEW_FEATURES / n_features), 1.0)
    l2 = _L2_TIMES_ROWS / n_rows
    depth = max(5, leaves(0.4).bit_length())  # About that of a balanced tree.
    return [
        Setting("random", leaves(1.0), None, rows(3), drawn, l2, 15.0, random_splits=True),
        Setting("deep", leaves(0.7), None, rows(4), 0.5 * drawn, l2, 8.0),
        Setting("shallow", leaves(0.4), depth, rows(12), 0.4 * drawn, l2 + 0.3, 20.0),
    ]


def round_budget(n_scores: int, schema: Schema, effort: float) -> int:
    """Return about how many rounds the model may have."""
    rounds = min(_ROUNDS, max(_TREES_FOR_MANY_CLASSES / n_scores, _MIN_ROUNDS_FOR_MANY_CLASSES))
    if n_levels := sum(schema.n_levels):
        rounds_that_fit = _TREES_TIMES_LEVELS / (n_levels * n_scores)
        rounds = min(rounds, max(rounds_that_fit, _MIN_ROUNDS_FOR_MANY_LEVELS))
    return ceil(rounds * effort)
