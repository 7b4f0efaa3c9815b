"""Choosing round thresholds. The core says how far each one can move."""

from __future__ import annotations

import datetime as dt
import math
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from dtrs._input import Column, Schema
from dtrs._input.doubles import BreakMap
from dtrs._input.from_objects import list_cells
from dtrs._input.ticks import ATTOSECONDS
from dtrs._model.column_traits import ColumnTraits
from dtrs._model.comparisons import has_levels
from dtrs.tree._nodes import column_name, feature_index

if TYPE_CHECKING:
    from dtrs import _native


class Months(NamedTuple):
    """A step of the calendar."""

    length: int


Step: TypeAlias = Fraction | Months  # A fraction is in the column's values, or in its ticks.

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
# From the roundest: a day, then 12, 6 and 1 hours, and so on.
_ROUND_SECONDS = (86_400, 43_200, 21_600, 3600, 1800, 900, 300, 60, 30, 10, 5, 1)
_DOUBLE_DIGITS = 18
_MARGIN = 1e-3  # Of a step, which is far more than rounding takes.
_GREATEST = int(sys.float_info.max)


class Rounding:
    """Answers the core's question about each node."""

    def __init__(self, schema: Schema, traits: ColumnTraits, steps: Any) -> None:
        if not isinstance(steps, Mapping | None):
            raise TypeError(f"steps must be a dict from column to step. Got {steps!r}.")
        self._schema, self._traits = schema, traits
        by_feature = {feature_index(schema, name): step for name, step in (steps or {}).items()}
        self.steps = {key: _read_step(schema, key, step) for key, step in by_feature.items()}
        self._break_maps: dict[int, BreakMap] = {}

    def __call__(self, leeway: _native.Leeway) -> float:
        feature, threshold = leeway["feature"], leeway["threshold"]
        if feature in self.steps:
            return self._by_step(leeway, self.steps[feature])
        column, (low, high) = self._schema.columns[feature], leeway["small_moves"]
        if leeway["is_given"] or has_levels(column) or low >= high:
            return threshold
        if low <= 0 < high and column.kind not in ("date", "datetime"):
            return 0.0
        for step in _round_steps(column, threshold):
            if not column.breaks and _clearly_misses(step, low, high):
                continue
            for multiple in self._multiples(feature, threshold, step):
                if low <= multiple < high:
                    return multiple
        return threshold

    def _by_step(self, leeway: _native.Leeway, step: Step) -> float:
        """Take the nearest multiple, unless only the other leaves values on both sides."""
        feature, threshold = leeway["feature"], leeway["threshold"]
        multiples, (low, high) = self._multiples(feature, threshold, step), leeway["dividing"]
        if not low <= threshold < high:
            return multiples[0]
        for multiple in multiples:
            if low <= multiple < high:
                return multiple
        if leeway["is_kept"]:
            raise ValueError(
                f"The step of {column_name(self._schema, feature)} leaves a side of node "
                f"{leeway['node']} empty, and a forced split needs that node. Take a smaller step."
            )
        return multiples[0]

    def _multiples(self, feature: int, threshold: float, step: Step) -> list[float]:
        """Return the multiples on either side: the nearer first, or else the lower."""
        column = self._schema.columns[feature]
        if column.breaks and feature not in self._break_maps:
            self._break_maps[feature] = BreakMap(column.breaks)
        breaks = self._break_maps.get(feature)
        # As it is written, 0.3 is a multiple of 0.1.
        value = Fraction(breaks.value(threshold) if breaks else Decimal(repr(threshold)))
        if isinstance(step, Months):
            multiples = self._ends_of_months(feature, value, step.length)
        else:
            lower = value // step * step
            multiples = [lower, lower + step]
        if value - multiples[0] > multiples[1] - value:
            multiples.reverse()
        finite = [multiple for multiple in multiples if abs(multiple) <= _GREATEST]
        if breaks:
            return list(map(float, breaks.numbers(np.array(finite, object))))
        return list(map(float, finite))

    def _ends_of_months(self, feature: int, ticks: Fraction, months: int) -> list[Fraction]:
        """A period ends with its last day if values are whole days, and else at midnight."""
        column = self._schema.columns[feature]
        day = _ticks_in(86_400, column)
        has_whole_days = column.kind == "date" or self._traits.spacings.get(feature) == day
        shift = int(has_whole_days)
        month = np.datetime64(ticks // day + shift, "D").astype("datetime64[M]").astype(np.int64)
        first = month // months * months
        starts = np.array([first, first + months]).astype("datetime64[M]").astype("datetime64[D]")
        return [(start - shift) * day for start in starts.astype(np.int64).tolist()]


def _round_steps(column: Column, threshold: float) -> Iterator[Step]:
    """Yield steps from the roundest: 100, 50, 10, 5 and so on, or those of calendar and clock."""
    if column.kind in ("date", "datetime"):
        yield from map(Months, _MONTHS.values())
    elif column.kind == "duration":
        day = _ticks_in(86_400, column)
        yield from (step * day for step in _decimal_steps(threshold / day) if step > 1)
    if column.unit:
        steps = (_ticks_in(seconds, column) for seconds in _ROUND_SECONDS)
        yield from (step for step in steps if step >= 1)
        yield from (step for step in _decimal_steps(float(_ticks_in(1, column))) if step >= 1)
    else:
        yield from _decimal_steps(threshold)


def _decimal_steps(number: float) -> list[Fraction]:
    return _steps_from(Decimal(number).adjusted() + 1)


@cache
def _steps_from(exponent: int) -> list[Fraction]:
    powers = [Fraction(10) ** power for power in range(exponent, exponent - _DOUBLE_DIGITS, -1)]
    return [step for power in powers for step in (power, power / 2) if step <= _GREATEST]


def _clearly_misses(step: Step, low: float, high: float) -> bool:
    """Return True if doubles show that a range has no multiple. That spares exact arithmetic."""
    if isinstance(step, Months) or not high - low < (size := float(step)):
        return False
    return math.ceil(low / size - _MARGIN) > math.floor(high / size + _MARGIN)


def _ticks_in(seconds: int, column: Column) -> Fraction:
    return Fraction(seconds * ATTOSECONDS["s"], ATTOSECONDS[column.unit or "s"])


def _read_step(schema: Schema, feature: int, step: Any) -> Step:
    column, name = schema.columns[feature], column_name(schema, feature)
    if has_levels(column):
        raise ValueError(f"steps names {name}, which has levels and no thresholds to round.")
    if not column.unit:
        if isinstance(step, Real | Decimal) and math.isfinite(step) and float(step) > 0:
            return Fraction(str(step + 0))
        raise ValueError(f"The step of {name} must be a number above 0. Got {step!r}.")
    words = [*(_MONTHS if column.kind in ("date", "datetime") else ()), *_SECONDS]
    if isinstance(step, str) and step in words:
        return Months(_MONTHS[step]) if step in _MONTHS else _ticks_in(_SECONDS[step], column)
    if isinstance(step, dt.timedelta | np.timedelta64):
        cells = list_cells([step])
        if cells.unit and cells.values[0] > 0:
            return Fraction(
                int(cells.values[0]) * ATTOSECONDS[cells.unit], ATTOSECONDS[column.unit]
            )
    raise ValueError(
        f"The step of {name} must be a positive timedelta, or one of {words}. Got {step!r}."
    )
