"""What plain words need to know of the training table, beyond the tests themselves."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import Column, Schema
from dtrs._input.ticks import ATTOSECONDS
from dtrs._input.training import TrainingSet

# A column with more levels than this is never described by all that a test leaves.
_MOST_NAMED_LEVELS = 64
_FIRST_ROWS = 256


@dataclass(frozen=True)
class ColumnTraits:
    """Traits of the columns that a tree tests, by feature. Nothing is known of one that is absent.

    Attributes
    ----------
    without_gaps
        The features that had no missing value.
    spacings
        What every value was a multiple of: 1 for whole numbers, or the ticks of a day, a minute or
        a second.
    level_counts
        How many levels a categorical column had.
    full_columns
        A categorical column with all its levels. Some are values that no split tests, so files and
        pickles leave this out.
    """

    without_gaps: frozenset[int] = frozenset()
    spacings: dict[int, int] = field(default_factory=dict)
    level_counts: dict[int, int] = field(default_factory=dict)
    full_columns: dict[int, Column] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return ColumnTraits, (self.without_gaps, self.spacings, self.level_counts)

    @classmethod
    def measure(cls, tree: _native.Tree, data: TrainingSet) -> ColumnTraits:
        """Measure the columns that a tree tests, in the rows that it was counted on."""
        scan = _native.scan_tested_columns(tree, data.features, data.threads)
        return cls._of_scan(scan, data.features, data.schema)

    @classmethod
    def measure_block(cls, features: Any, schema: Schema) -> ColumnTraits:
        """Measure every column in a dense part of the rows, before a tree says which matter."""
        is_matrix = isinstance(features, np.ndarray)
        columns = features.T if is_matrix else features
        # One gap makes a minimum NaN.
        least = features.min(axis=0) if is_matrix else [column.min() for column in columns]
        scan: _native.TestedColumns = {
            "tested": list(range(len(columns))),
            "without_gaps": np.flatnonzero(~np.isnan(least)).tolist(),
            "whole": [index for index, column in enumerate(columns) if _divides(1, column)],
        }
        return cls._of_scan(scan, features, schema)

    @classmethod
    def of_blocks(
        cls, blocks: list[ColumnTraits], tree: _native.Tree, schema: Schema
    ) -> ColumnTraits:
        """Return what holds of a tree's columns in all the results of `measure_block`."""
        tested = frozenset(tree.node_arrays()["feature"].tolist())
        spaced = sorted(tested.intersection(*(block.spacings for block in blocks)))
        traits = cls(
            tested.intersection(*(block.without_gaps for block in blocks)),
            {feature: min(block.spacings[feature] for block in blocks) for feature in spaced},
            {feature: n for feature, n in blocks[0].level_counts.items() if feature in tested},
        )
        return replace(traits, full_columns={f: schema.columns[f] for f in traits._unnamed()})

    @classmethod
    def _of_scan(
        cls, scan: _native.TestedColumns, features: _native._Features, schema: Schema
    ) -> ColumnTraits:
        spacings, level_counts, full_columns = dict.fromkeys(scan["whole"], 1), {}, {}
        for feature in scan["tested"]:
            column = schema.columns[feature]
            if column.levels is not None:
                level_counts[feature] = len(column.levels)
                if len(column.levels) <= _MOST_NAMED_LEVELS:
                    full_columns[feature] = column
            elif column.breaks:  # The core's numbers are then not the values.
                spacings.pop(feature, None)
            elif column.unit and isinstance(features, list):
                spacings[feature] = _time_spacing(features[feature], column)
        return cls(frozenset(scan["without_gaps"]), spacings, level_counts, full_columns)

    @property
    def lacks_names(self) -> bool:
        """Whether a table could supply the names of levels that a file left out."""
        return bool(self._unnamed())

    def named_by(self, stored: Schema, extended: Schema) -> ColumnTraits:
        """Take the names that a file left out from a schema that later rows have extended."""
        found = {}
        for feature in self._unnamed():
            column = stored.columns[feature]
            levels = tuple(filter(column.recognises, extended.columns[feature].levels or ()))
            if len(levels) == self.level_counts[feature]:
                found[feature] = replace(column, levels=levels)
        return replace(self, full_columns=self.full_columns | found) if found else self

    def _unnamed(self) -> list[int]:
        return [
            feature
            for feature, count in self.level_counts.items()
            if count <= _MOST_NAMED_LEVELS and feature not in self.full_columns
        ]


def _time_spacing(ticks: NDArray[Any], column: Column) -> int:
    """Return the ticks in the longest of a day, a minute and a second that divides them all."""
    tick = ATTOSECONDS[column.unit or "s"]
    for unit in ("m", "s") if column.zone else ("D", "m", "s"):
        step = ATTOSECONDS[unit] // tick
        if step > 1 and _divides(step, ticks):
            return step
    return 1


def _divides(step: int, values: NDArray[Any]) -> bool:
    # The first rows nearly always rule a step out, without a pass over the column.
    return _are_multiples(values[:_FIRST_ROWS], step) and _are_multiples(values, step)


def _are_multiples(values: NDArray[Any], step: int) -> bool:
    """Missing and infinite values pass, as their remainders compare with nothing."""
    values = values.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore"):
        return not (np.abs(np.rint(values / step) * step - values) > 0).any()
