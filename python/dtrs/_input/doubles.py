"""Keep apart values that round to the same double: large integers, decimals and long doubles.

A *break* is a training value that shares its double with the next larger one. A value's number
is its nearest double, moved up one step of the last digit for each break below it. That keeps the
order, separates all training values and barely changes their size. Most columns have no breaks.
"""

import math
from bisect import bisect_left
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Exact: TypeAlias = int | float | Decimal | Fraction

# A double holds every integer up to this size.
MAX_EXACT_INTEGER = 2**53

_INFINITY_BITS = 0x7FF << 52


def exact(number: Any) -> Exact:
    """Return a Python number, which unlike a NumPy scalar compares without rounding."""
    if isinstance(number, np.longdouble):
        return Fraction(*number.as_integer_ratio()) if np.isfinite(number) else float(number)
    plain: Exact = number.item() if isinstance(number, np.generic) else number
    return plain


def fits_doubles(values: NDArray[Any]) -> bool:
    """Return True if the type or the range of the values shows that none would be rounded."""
    if values.dtype.kind in "iu" and values.itemsize == 8 and values.size:
        return int(values.min()) >= -MAX_EXACT_INTEGER and int(values.max()) <= MAX_EXACT_INTEGER
    return values.dtype.kind != "O" and values.itemsize <= 8


def nearest_doubles(values: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float64)


def find_breaks(values: NDArray[Any]) -> tuple[Exact, ...]:
    """Return, in order, the values that round to the same double as the next larger one."""
    if fits_doubles(values):
        return ()
    values = np.sort(values)
    doubles = nearest_doubles(values)
    infinite = np.isinf(doubles)
    if (values[infinite] != doubles[infinite]).any():
        raise OverflowError("a number is beyond the range of float64")
    merged = (doubles[:-1] == doubles[1:]) & (values[:-1] != values[1:])
    return tuple(map(exact, values[:-1][merged]))


class BreakMap:
    """The map from values to numbers that a column's breaks define, and its inverse."""

    def __init__(self, breaks: tuple[Exact, ...]) -> None:
        self._breaks = np.array(breaks, dtype=object)
        self._doubles = nearest_doubles(self._breaks)
        # Counting from zero leaves zero, and usually all small values, where they are.
        self._n_negative = bisect_left(breaks, 0)

    def numbers(self, values: NDArray[Any]) -> NDArray[np.float64]:
        doubles = nearest_doubles(values)
        below = self._doubles.searchsorted(doubles)
        tied = self._doubles.take(below, mode="clip") == doubles
        below[tied] = self._breaks.searchsorted(np.frompyfunc(exact, 1, 1)(values[tied]))
        return _step(doubles, below - self._n_negative)

    def value(self, number: float) -> Exact:
        """Return the break with this number, or else the double that had it before stepping."""
        numbers = self._break_numbers()
        below = int(numbers.searchsorted(number))
        if below < len(numbers) and numbers[below] == number:
            return exact(self._breaks[below])
        return float(_step(np.array([number], np.float64), self._n_negative - below)[0])

    def breaks_at(self, thresholds: list[float]) -> tuple[Exact, ...]:
        """Return the breaks whose numbers are among the thresholds."""
        return tuple(self._breaks[np.isin(self._break_numbers(), thresholds)])

    def thresholds_in(
        self, other: "BreakMap", thresholds: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return equivalent thresholds under `other`, which has the breaks at these ones."""
        numbers = self._break_numbers()
        below = numbers.searchsorted(thresholds)
        doubles = _step(thresholds, self._n_negative - below)
        is_break = np.isin(thresholds, numbers)
        new_below = other._doubles.searchsorted(doubles, side="right")
        new_below[is_break] = other._breaks.searchsorted(self._breaks[below[is_break]])
        return _step(doubles, new_below - other._n_negative)

    def _break_numbers(self) -> NDArray[np.float64]:
        return _step(self._doubles, np.arange(len(self._doubles)) - self._n_negative)


def last_integer(limit: float) -> int:
    """Return the largest integer whose nearest double is at most `limit`."""
    if abs(limit) < MAX_EXACT_INTEGER:
        return math.floor(limit)
    halfway = (int(limit) + int(math.nextafter(limit, math.inf))) // 2
    return halfway if float(halfway) <= limit else halfway - 1


def _step(doubles: NDArray[np.float64], steps: NDArray[np.intp] | int) -> NDArray[np.float64]:
    """Move each finite double by its count of neighbouring doubles."""
    magnitudes = np.abs(doubles).view(np.int64)
    ranks = np.where(doubles < 0, -magnitudes, magnitudes) + steps
    moved = np.minimum(np.abs(ranks), _INFINITY_BITS).view(np.float64)
    return np.where(np.isfinite(doubles), np.copysign(moved, ranks), doubles)
