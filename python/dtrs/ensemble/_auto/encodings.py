"""Target encoding of columns whose levels have few rows each (Micci-Barreca, 2001).

Splitting such a column by sets of levels fits each row's own noise. So boosting sees numbers in its
place: a level's shrunken mean of a *signal*, such as what the other columns leave unexplained. A
training row's number comes only from other folds. Since the numbers depend on the level alone, each
threshold on them is a set of levels in the end, and the model needs no encoder.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from heapq import nlargest
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.column import Column
from dtrs._input.common_levels import sample
from dtrs.ensemble._auto.folds import Groups, deal_folds
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._stopping import Rows

_Numbers = NDArray[np.float64]

# A column is encoded if it has more levels than this, with fewer rows each on average.
_FEW_LEVELS = 32
_ROWS_PER_LEVEL = 25
_FOLDS = 10
# Levels must differ by this many standard errors in the target, and by more in one of many signals.
_MIN_Z_OF_TARGET = 1.5
_MIN_Z_OF_MANY = 3.0
_MAX_SIGNALS_TRIED = 24
_MAX_SLOPES = 2
_MAX_CLASSES = 8
# Encodings are rounded to this many steps for each standard deviation between levels. Finer
# differences would tell a row's fold, and so something of its target.
_STEPS = 12
_MIN_PRIOR_ROWS = 0.25
_RANKS = 32
_NUMBERS = Column("number")


class LevelEncoding(NamedTuple):
    """What `_native.without_encodings` needs to know of an encoded column."""

    feature: int
    levels: list[int]
    missing: int
    unseen: int = 0


class _Encoding(NamedTuple):
    z_score: float
    by_code: NDArray[np.int8]  # From all training rows. Missing values come last.
    by_row: NDArray[np.int8]  # From the rows of other folds.


@dataclass
class EncodedRows:
    """Training rows whose many-level columns are blank, and followed by their encodings."""

    rows: Rows
    schema: Schema
    blanked: list[int]
    encodings: list[LevelEncoding]

    def encode(self, rows: Rows) -> Rows:
        """Return other rows with the same columns. Their targets are not read."""
        if not self.blanked:
            return rows
        columns = _columns(rows.features)
        added = [
            np.array([*levels, missing], np.int8)[_codes(columns[feature], len(levels))]
            for feature, levels, missing, _ in self.encodings
        ]
        return _with_columns(rows, self.blanked, added)

    def decode(self, trees: list[_native.Tree]) -> list[_native.Tree]:
        """Return the same trees for the table as it was."""
        return _native.without_encodings(trees, self.encodings) if self.encodings else trees


def encode_levels(
    rows: Rows,
    schema: Schema,
    objective: Objective,
    groups: Groups,
    seed: int,
    predict: Callable[[Rows, Schema], _Numbers],
) -> EncodedRows:
    """Learn encodings from the rows that have weight. A column of noise is left with none.

    `predict` fits a rough model to the other columns, and returns its predictions of those rows.
    """
    many = max(_FEW_LEVELS, len(rows.weighted()) / _ROWS_PER_LEVEL)
    blanked = [feature for feature, n_levels in enumerate(schema.n_levels) if n_levels > many]
    if not blanked or isinstance(rows.features, tuple):
        return EncodedRows(rows, schema, [], [])

    columns = _columns(rows.features)
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights / rows.weights.max()
    weights = weights / weights[weights > 0].mean()
    folds = deal_folds(rows, groups, _FOLDS, seed, by_class=False).clip(0)
    numeric = [column for column, n in zip(columns, schema.n_levels, strict=True) if not n]
    kept = [_NUMBERS if index in blanked else column for index, column in enumerate(schema.columns)]
    predicted = predict(_with_columns(rows, blanked, []), Schema(kept))
    encodings, added = [], []
    for feature in blanked:
        n_levels = schema.n_levels[feature]
        means = _LevelMeans(_codes(columns[feature], n_levels), n_levels, folds, weights)
        for _, by_code, by_row in _useful_encodings(means, rows.y, predicted, objective, numeric):
            encodings.append(LevelEncoding(feature, by_code[:-1].tolist(), int(by_code[-1])))
            added.append(by_row)
    wider = Schema(kept + [_NUMBERS] * len(added))
    return EncodedRows(_with_columns(rows, blanked, added), wider, blanked, encodings)


class _LevelMeans:
    """One column's levels, by which signals are averaged."""

    def __init__(
        self, codes: NDArray[np.intp], n_levels: int, folds: NDArray[np.int16], weights: _Numbers
    ) -> None:
        self.weights = weights
        self._codes, self._cells = codes, codes * _FOLDS + folds
        self._n_cells = (n_levels + 1) * _FOLDS
        self._level_weights, self._other_weights = self._sums(weights)

    def _sums(self, values: _Numbers) -> tuple[_Numbers, _Numbers]:
        """Return the sums by level, and for each row that of its level in the other folds."""
        by_cell = np.bincount(self._cells, values, self._n_cells).reshape(-1, _FOLDS)
        by_level = by_cell.sum(axis=1)
        return by_level, (by_level[:, np.newaxis] - by_cell).ravel()[self._cells]

    def encoding(self, signal: _Numbers, min_z_score: float) -> _Encoding | None:
        """Shrink the levels' means as a random-effects model does, if they differ beyond chance."""
        weights, is_shared = self.weights, self._other_weights > 0
        signal = _centred(signal, weights)
        level_sums, other_sums = self._sums(weights * signal)
        # A row's signal times the mean of its level's other rows estimates the levels' variance.
        products = (weights * signal * other_sums)[is_shared] / self._other_weights[is_shared]
        error = sqrt(2 * np.square(products).sum())  # Each pair of rows counts twice.
        if not products.sum() > min_z_score * error:
            return None
        between = products.sum() / weights[is_shared].sum()
        variance = (weights * signal * signal).sum() / weights.sum()
        prior_rows = max(variance / between - 1, _MIN_PRIOR_ROWS)

        def rounded(sums: _Numbers, weights: _Numbers) -> NDArray[np.int8]:
            steps = sums / (weights + prior_rows) * (_STEPS / sqrt(between))
            return np.asarray(steps.round().clip(-127, 127), np.int8)

        return _Encoding(
            products.sum() / error,
            rounded(level_sums, self._level_weights),
            rounded(other_sums, self._other_weights),
        )


def _useful_encodings(
    means: _LevelMeans,
    y: _Numbers,
    predicted: _Numbers,
    objective: Objective,
    numeric: list[NDArray[Any]],
) -> list[_Encoding]:
    def best(count: int, signals: Iterator[_Numbers], min_z_score: float) -> list[_Encoding]:
        found = filter(None, (means.encoding(signal, min_z_score) for signal in signals))
        return nlargest(count, found, key=lambda encoding: encoding.z_score)

    weights = means.weights
    if objective.n_scores > 1:
        commonest = (-np.bincount(y.astype(np.intp), weights)).argsort(kind="stable")
        by_class = ((y == label) - predicted[:, label] for label in commonest[:_MAX_SIGNALS_TRIED])
        return best(_MAX_CLASSES, by_class, _MIN_Z_OF_TARGET)
    residuals = np.where(weights > 0, y - predicted[:, -1], 0.0)
    unit = np.abs(residuals).max() or 1.0
    signal = _ranks(residuals, weights) if objective.is_robust else residuals / unit
    target = _centred(signal, weights)
    # How the target moves with another column may differ by level too: a random slope.
    slopes = (
        target * _centred(_ranks(column, weights), weights)
        for column in numeric[:_MAX_SIGNALS_TRIED]
    )
    return best(1, iter([target]), _MIN_Z_OF_TARGET) + best(_MAX_SLOPES, slopes, _MIN_Z_OF_MANY)


def _centred(values: _Numbers, weights: _Numbers) -> _Numbers:
    return np.asarray(values - (weights * values).sum() / weights.sum())


def _ranks(column: NDArray[Any], weights: _Numbers) -> _Numbers:
    """Return rough ranks among the rows that have weight. Missing values rank last."""
    values = np.sort(sample(column[weights > 0], 100 * _RANKS))
    edges = values[np.arange(1, _RANKS) * len(values) // _RANKS]
    return np.asarray(edges.searchsorted(column) + edges.searchsorted(column, "right"), np.float64)


def _columns(features: _native._Features) -> list[NDArray[Any]]:
    return list(features.T) if isinstance(features, np.ndarray) else list(features)  # type: ignore[arg-type]


def _codes(column: NDArray[Any], n_levels: int) -> NDArray[np.intp]:
    """Return level codes, with one more for missing values."""
    return np.asarray(np.fmin(column, n_levels, dtype=np.float64), np.intp)


def _with_columns(rows: Rows, blanked: list[int], added: list[NDArray[np.int8]]) -> Rows:
    columns = _columns(rows.features)
    for feature in blanked:
        columns[feature] = np.zeros(len(rows.y), np.int8)
    return replace(rows, features=columns + added)
