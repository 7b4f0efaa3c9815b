"""Read Arrow tables, and the Arrow columns inside pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dtrs._input.arrow_encodings import distinct_values, merge_dictionaries, simplify
from dtrs._input.cells import FEW_ROWS, Cells, Kind, category_cells, empty_cells, string_cells
from dtrs._input.from_numpy import numpy_cells
from dtrs._input.from_objects import list_cells
from dtrs._input.table import InputTable

_TEXT_TYPES = {
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
}
_TEXT_IDS = {dtype.id for dtype in _TEXT_TYPES}
_DATE_UNITS = {32: "D", 64: "ms"}  # By bit width.


class ArrowTable(InputTable):
    def __init__(self, table: Any) -> None:
        super().__init__(table.shape, table.column_names)
        self._table = table

    def columns(self) -> Sequence[Any]:
        return list(self._table.columns)

    def is_numeric(self, column: Any) -> bool:
        return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))

    def string_stream(self, column: Any) -> Any:
        return column if holds_strings(column) else None

    def cells(self, column: Any) -> Cells:
        return arrow_cells(column)


def holds_strings(column: Any) -> bool:
    return column.type.id in _TEXT_IDS


def arrow_cells(column: Any) -> Cells:
    """Read a chunked array."""
    if not holds_strings(column):  # Text is read in place, in any layout.
        column = simplify(column)
    dtype = column.type
    if column.null_count == len(column):
        return empty_cells(len(column))
    if pa.types.is_floating(dtype):
        return numpy_cells(column.to_numpy())
    if pa.types.is_integer(dtype) or pa.types.is_boolean(dtype):
        return numpy_cells(*_filled(column))
    if pa.types.is_dictionary(dtype):
        return _dictionary_cells(column)
    if kind := _temporal_kind(dtype):
        ticks, missing = _filled(column.cast(pa.int32() if dtype.bit_width == 32 else pa.int64()))
        unit = _DATE_UNITS[dtype.bit_width] if kind == "date" else dtype.unit
        zone = dtype.tz if kind == "datetime" else None
        return Cells(kind, ticks.astype(np.int64, copy=False), missing, unit=unit, zone=zone)
    if len(column) <= FEW_ROWS:
        return list_cells(column.to_pylist())
    if holds_strings(column):
        return string_cells([column])[0]
    if pa.types.is_decimal(dtype):
        levels, codes = distinct_values(column)
        return list_cells(levels.to_pylist()).gather(codes)
    return list_cells(column.to_pylist())


def _temporal_kind(dtype: Any) -> Kind | None:
    if pa.types.is_timestamp(dtype):
        return "datetime"
    if pa.types.is_date(dtype):
        return "date"
    if pa.types.is_time(dtype):
        return "time"
    return "duration" if pa.types.is_duration(dtype) else None


def _filled(column: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return values and null flags. Left to itself, Arrow would round the integers to floats."""
    if not column.null_count:
        return column.to_numpy(), None
    zero = pa.scalar(0).cast(column.type)
    return column.fill_null(zero).to_numpy(), column.is_null().to_numpy()


def _dictionary_cells(column: Any) -> Cells:
    levels, codes = merge_dictionaries(column)
    # An unordered dictionary is mostly in order of appearance, which says nothing.
    return category_cells(
        codes,
        len(levels),
        lambda kept: arrow_cells(levels.take(kept)),
        "ranked" if column.type.ordered else "none",
    )
