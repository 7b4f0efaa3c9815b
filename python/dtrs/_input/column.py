"""What a model remembers of one column, and the map between its values and the core's numbers."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import Cells, Kind, empty_cells, take
from dtrs._input.common_levels import checksum
from dtrs._input.doubles import (
    MAX_EXACT_INTEGER,
    BreakMap,
    Exact,
    exact,
    last_integer,
    nearest_doubles,
)
from dtrs._input.from_numpy import CORE_DTYPES
from dtrs._input.ticks import convert_ticks

# Kinds that stand in for each other at prediction have the same description.
_DESCRIPTIONS: dict[Kind, str] = {
    "number": "numbers",
    "integer": "numbers",
    "boolean": "numbers",
    "text": "text",
    "mixed": "text and numbers",
    "date": "dates or timestamps",
    "datetime": "dates or timestamps",
    "duration": "durations",
    "time": "times of day",
}

# What stands for a missing text where there is no null, as in ONNX, unless it is a level.
MISSING_TEXTS = ("", "<missing>")


@dataclass(frozen=True)
class Column:
    """One feature, as plain data.

    Attributes
    ----------
    kind
        What the values are.
    levels
        A categorical column's values, in the order of their codes; otherwise None. A fitted model
        has only those that it tests, which may be none.
    ordered
        Whether the codes are ranks, which the core treats as numbers.
    unit
        The NumPy unit that dates, times and durations are counted in, from 1970 or midnight.
        Their levels and breaks are such counts too.
    zone
        The time zone to show timestamps in, or None if they have none. They are counted in UTC.
    breaks
        The training values that a double could not tell from the next one: see `doubles`.
        A fitted model has only those that are thresholds.
    has_other
        Whether every value that is not among the levels has the code after theirs. If not, it
        counts as missing.
    common_checksums
        The checksums of the levels that were common in training: see `common_levels`.
    absent_is_missing
        Whether an entry that a sparse matrix does not store is missing, as in XGBoost, and not 0.
    """

    kind: Kind
    levels: tuple[str | Exact, ...] | None = None
    ordered: bool = False
    unit: str | None = None
    zone: str | None = None
    breaks: tuple[Exact, ...] = ()
    has_other: bool = False
    common_checksums: frozenset[int] = frozenset()
    absent_is_missing: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_levels(self) -> int:
        """The number of levels that the core forms sets of: 0 if it sees numbers."""
        return 0 if self.levels is None or self.ordered else len(self.levels)

    @property
    def n_codes(self) -> int:
        """The number of codes that a categorical or boolean column's values can have."""
        return 2 if self.levels is None else len(self.levels) + self.has_other

    @property
    def other_code(self) -> float:
        """The core's number for a value that is not among the levels."""
        return len(self.levels or ()) if self.has_other else math.nan

    @cached_property
    def is_plain(self) -> bool:
        """Whether an array of numbers can go to the core as it is."""
        is_numeric = self.kind == "empty" or _DESCRIPTIONS[self.kind] == "numbers"
        return is_numeric and self.levels is None and not self.breaks

    def encode(self, cells: Cells) -> NDArray[Any]:
        """Return the core's number for each row, without a copy where the values are just that."""
        if self.kind == "empty" or cells.is_empty():
            return empty_cells(cells.n_rows).values
        if not self._accepts(cells):
            raise ValueError(
                f"it held {_description(self)} when the model was fitted, "
                f"but now holds {_description(cells)}"
            )
        if self.levels is not None:
            cells = cells.factorized()
        if self.levels is None:
            numbers = self._numbers(self._in_training_unit(cells))
        elif (labels := self.as_levels(cells)) != self.levels:
            numbers = self._codes(labels)
            if cells.values.dtype.kind == "f" and (is_nan := np.isnan(cells.values)).any():
                numbers = np.where(is_nan, np.float32("nan"), numbers)
        elif cells.missing is None and cells.codes is not None:
            return own_codes(cells.codes, len(labels), cells.is_complete)
        else:
            numbers = np.arange(len(labels), dtype=np.min_scalar_type(len(labels)))
        if cells.missing is not None:
            numbers = np.where(cells.missing, np.float32("nan"), numbers)
        return numbers if cells.codes is None else _by_row(numbers, cells.codes, cells.is_complete)

    def as_levels(self, cells: Cells) -> tuple[Any, ...]:
        """Return the cells' values in the form that levels have."""
        return tuple(plain_values(self._in_training_unit(cells)))

    def recognises(self, level: Any) -> bool:
        """Return whether a level is tested or, as far as its checksum tells, was common."""
        return level in self.code_of_level or checksum(level) in self.common_checksums

    def value(self, number: float) -> Any:
        """Return the user's value for a level code or a finite threshold.

        For a threshold, `x <= value(threshold)` holds for exactly the values that go left. There,
        ordered levels compare by rank, and a decimal or long double that is not a break by its
        nearest double. Dates and timestamps come as `numpy.datetime64` (in UTC if zoned); durations
        and times since midnight as `numpy.timedelta64`.
        """
        value: str | Exact
        if self.levels is not None:
            value = self.levels[math.floor(number)]
        else:
            value = self._break_map.value(number) if self.breaks else number
            is_large_integer = self.kind == "integer" and abs(number) >= MAX_EXACT_INTEGER
            if isinstance(value, float) and (self.unit or is_large_integer):
                value = last_integer(value)
        if self.unit is None:
            return value
        dtype = "datetime64" if self.kind in ("date", "datetime") else "timedelta64"
        return np.int64(value).view(f"{dtype}[{self.unit}]")

    def _accepts(self, cells: Cells) -> bool:
        if self.kind == "mixed":
            return cells.unit is None
        same_kind = _DESCRIPTIONS[self.kind] == _DESCRIPTIONS[cells.kind]
        return same_kind and (self.zone is None) == (cells.zone is None)

    def _in_training_unit(self, cells: Cells) -> NDArray[Any]:
        if self.unit and cells.unit:
            return convert_ticks(cells.values, cells.unit, self.unit)
        return cells.values

    def _numbers(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.breaks:
            return self._break_map.numbers(values)
        return values if values.dtype in CORE_DTYPES else nearest_doubles(values)

    def _codes(self, labels: tuple[Any, ...]) -> NDArray[Any]:
        """Return each value's code, or NaN, in as few bytes as will do."""
        code_of_level = self.code_of_level
        code_dtype = np.min_scalar_type(self.n_codes - 1)
        if self.has_other:
            return np.fromiter(
                map(code_of_level.get, labels, repeat(len(code_of_level))), code_dtype, len(labels)
            )
        try:
            return np.fromiter(map(code_of_level.__getitem__, labels), code_dtype, len(labels))
        except KeyError:
            codes = map(code_of_level.get, labels, repeat(math.nan))
            return np.fromiter(codes, np.promote_types(code_dtype, np.float32), len(labels))

    @cached_property
    def code_of_level(self) -> dict[str | Exact, int]:
        levels = self.levels or ()
        return dict(zip(levels, range(len(levels)), strict=True))

    @cached_property
    def _break_map(self) -> BreakMap:
        return BreakMap(self.breaks)


def own_codes(codes: NDArray[np.integer], n_levels: int, is_complete: bool) -> NDArray[Any]:
    """Return the core's numbers for cells whose codes are the model's codes already."""
    if is_complete or codes.min() >= 0:
        return codes
    numbers = np.arange(n_levels + 1, dtype=np.float32 if n_levels < 2**16 else np.float64)
    numbers[-1] = np.nan
    return take(numbers, codes)


def _by_row(numbers: NDArray[Any], codes: NDArray[np.integer], is_complete: bool) -> NDArray[Any]:
    if not is_complete and codes.dtype.kind == "i" and codes.min() < 0:
        numbers = np.append(numbers, np.float32("nan"))
    return take(numbers, codes)


def plain_values(values: NDArray[Any]) -> list[Any]:
    """Return Python objects that are equal, and hash alike, just when the values are equal."""
    return list(map(exact, values)) if values.dtype.type is np.longdouble else list(values.tolist())


def _description(column: Column | Cells) -> str:
    if column.kind == "datetime":
        return f"timestamps {'with' if column.zone else 'without'} a time zone"
    return "dates" if column.kind == "date" else _DESCRIPTIONS[column.kind]
