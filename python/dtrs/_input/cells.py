"""One column's contents, in a form that is the same for every library."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs import _native

# "mixed" is text and numbers together; "empty" is nothing but missing values.
Kind: TypeAlias = Literal[
    "number", "integer", "boolean", "text", "mixed", "date", "datetime", "duration", "time", "empty"
]

# How a category dtype orders its levels: not at all, for display only, or as a ranking.
Order: TypeAlias = Literal["none", "declared", "ranked"]

# Up to this many rows, reading every value costs less than finding the distinct ones.
FEW_ROWS = 64

_ONE_NAN = np.float32("nan").tobytes()


@dataclass(slots=True)
class Cells:
    """Row `i` holds `values[i]` or, given codes, `values[codes[i]]`; code -1 is missing.

    Values are NumPy numbers, Python strings and exact numbers, or integer ticks of `unit`.
    They may repeat. One is missing if it is NaN or flagged in `missing`.
    """

    kind: Kind
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    codes: NDArray[np.integer] | None = None
    unit: str | None = None
    zone: str | None = None
    order: Order | None = None  # None unless the dtype is a category.
    declared: Callable[[], "Cells"] | None = None  # Reads all levels, in use or not.
    # What the reader happens to know, which spares a look.
    are_levels: bool = False  # The values are distinct texts, sorted and all in use.
    is_complete: bool = False  # No code is -1.

    @property
    def n_rows(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def present(self) -> NDArray[Any]:
        """Return the values that are not missing."""
        values = self.values if self.missing is None else self.values[~self.missing]
        return values[~np.isnan(values)] if values.dtype.kind == "f" else values

    def is_empty(self) -> bool:
        """Return whether every row is missing."""
        # The first row nearly always settles it, without a pass over the column.
        if self.codes is not None and self.codes[0] < 0 and self.codes.max() < 0:
            return True
        if self.missing is None and self.values.dtype.kind != "f":
            return False
        is_first_nan = self.values[0] != self.values[0]
        is_first_flagged = self.missing is not None and self.missing[0]
        if not is_first_nan and not is_first_flagged:
            return False
        return len(self.present()) == 0

    def gather(self, codes: NDArray[np.integer]) -> "Cells":
        """Make these cells the dictionary that `codes` point into, in place. Return them."""
        self.codes = codes if self.codes is None else take(np.append(self.codes, -1), codes)
        self.are_levels = self.is_complete = False
        return self

    def scatter(self, missing: NDArray[np.bool_]) -> "Cells":
        """Move these cells to the rows that are not missing, in place. Return them."""
        return self.gather(np.where(missing, -1, np.cumsum(~missing) - 1))

    def expanded(self) -> "Cells":
        """Return equal cells without codes, so with the values in the order of the rows."""
        if self.codes is None:
            return self
        missing = self.codes < 0
        if self.missing is not None:
            missing |= self.missing[self.codes]
        return replace(
            self,
            values=self.values[self.codes],
            missing=missing if missing.any() else None,
            codes=None,
            are_levels=False,
            is_complete=False,
        )

    def factorized(self) -> "Cells":
        """Return equal cells with few enough values to look up one by one."""
        if self.values.dtype.kind == "O" or len(self.values) <= FEW_ROWS:
            return self
        values = self.values if self.missing is None else self.values[~self.missing]
        codes, first_rows = factorize(values)
        cells = replace(self, values=values[first_rows], missing=None, codes=codes)
        if self.missing is not None:
            cells.scatter(self.missing)
        return cells if self.codes is None else cells.gather(self.codes)


def empty_cells(n_rows: int) -> Cells:
    return Cells("empty", np.ndarray(n_rows, np.float32, _ONE_NAN, strides=(0,)))


def string_cells(columns: list[Any], threads: int = 1) -> list[Cells]:
    """Read strings or bytes from any library's columns that offer an Arrow stream."""
    return [
        Cells("text", levels, codes=codes, are_levels=are_utf8, is_complete=not has_nulls)
        if len(levels)
        else empty_cells(len(codes))
        for levels, codes, has_nulls, are_utf8 in _native.encode_strings(columns, threads)
    ]


def count_codes(codes: NDArray[np.integer], n_levels: int) -> NDArray[np.uintp]:
    return _native.count_codes(_packed(codes), n_levels)


def common_codes(
    codes: NDArray[np.integer], n_levels: int, rows: NDArray[np.int64] | None
) -> list[int]:
    return _native.common_codes(_packed(codes), n_levels, rows)


def take(values: NDArray[Any], codes: NDArray[np.integer]) -> NDArray[Any]:
    """Return `values[codes]`. NumPy would first widen the codes, and take several times as long."""
    if len(codes) <= FEW_ROWS:
        return values.take(codes)
    words = _packed(values).view(f"u{values.itemsize}")
    return _native.take(words, _packed(codes)).view(values.dtype)


def _packed(values: NDArray[Any]) -> NDArray[Any]:
    flags = values.flags
    return values if flags.c_contiguous and flags.aligned else values.copy()


def factorize(values: NDArray[Any]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Return each item's code and each code's first row. Equal objects may get several codes."""
    if values.dtype.kind == "O":
        return _native.factorize_objects(_packed(values))
    records = np.frombuffer(np.ascontiguousarray(values).data, np.uint8)
    return _native.factorize(records.reshape(len(values), values.itemsize))


def category_cells(
    codes: NDArray[np.integer],
    n_levels: int,
    read_levels: Callable[[NDArray[np.intp]], Cells],
    order: Order,
) -> Cells:
    """Read a category dtype. Levels that no row has are kept only where they have a rank."""
    if order == "ranked":
        kept = np.arange(n_levels)
    else:
        (kept,) = count_codes(codes, n_levels).nonzero()
    if len(kept) == 0:
        return empty_cells(len(codes))
    if len(kept) < n_levels:
        renumbered = np.full(n_levels + 1, -1, np.int32)
        renumbered[kept] = np.arange(len(kept))
        codes = take(renumbered, codes)
    cells = read_levels(kept).expanded()
    cells.codes, cells.order = codes, order
    if order == "declared":
        cells.declared = lambda: read_levels(np.arange(n_levels)).expanded()
    return cells
