"""Read polars frames, without pyarrow."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dtrs._input.cells import FEW_ROWS, Cells, category_cells, empty_cells, factorize, string_cells
from dtrs._input.from_numpy import numpy_cells
from dtrs._input.from_objects import list_cells
from dtrs._input.table import InputTable

# The integers that NumPy has too.
_INTEGERS = {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}


class PolarsTable(InputTable):
    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame.shape, frame.columns)
        self._frame = frame

    def columns(self) -> Sequence[Any]:
        return self._frame.get_columns()

    def is_numeric(self, column: pl.Series) -> bool:
        return column.dtype.is_float() or column.dtype.is_integer()

    def string_stream(self, column: pl.Series) -> pl.Series | None:
        return column if isinstance(column.dtype, pl.String) else None

    def cells(self, column: pl.Series) -> Cells:
        dtype = column.dtype
        if column.null_count() == len(column):
            return empty_cells(len(column))
        if dtype.is_float():
            return numpy_cells(column.to_numpy())
        if type(dtype) in _INTEGERS or isinstance(dtype, pl.Boolean):
            return numpy_cells(*_filled(column))
        if dtype.is_temporal():
            return _temporal_cells(column)
        if isinstance(dtype, pl.Enum):
            levels = dtype.categories
            return category_cells(
                _codes(column), len(levels), lambda _: list_cells(levels.to_list()), "ranked"
            )
        if len(column) <= FEW_ROWS:
            return list_cells(column.to_list())
        if isinstance(dtype, pl.String | pl.Binary):
            return string_cells([column])[0]
        if isinstance(dtype, pl.Categorical):
            # Its levels may be shared with every other column in the process.
            codes, first_rows = factorize(_codes(column))
            return list_cells(column.gather(first_rows).to_list()).gather(codes)
        if isinstance(dtype, pl.Decimal):
            (digits,) = string_cells([column.cast(pl.String)])
            return replace(list_cells(list(map(Decimal, digits.values))), codes=digits.codes)
        return list_cells(column.to_list())


def _filled(column: pl.Series) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return values and null flags. Left to itself, polars would round the integers to floats."""
    if not column.null_count():
        return column.to_numpy(), None
    return column.fill_null(strategy="zero").to_numpy(), column.is_null().to_numpy()


def _temporal_cells(column: pl.Series) -> Cells:
    dtype = column.dtype
    ticks, missing = _filled(column.to_physical())
    if isinstance(dtype, pl.Datetime):
        return Cells("datetime", ticks, missing, unit=dtype.time_unit, zone=dtype.time_zone)
    if isinstance(dtype, pl.Duration):
        return Cells("duration", ticks, missing, unit=dtype.time_unit)
    if dtype == pl.Time:  # Older versions may give the class, not an instance.
        return Cells("time", ticks, missing, unit="ns")
    return Cells("date", ticks, missing, unit="D")


def _codes(column: pl.Series) -> NDArray[np.integer]:
    codes = column.to_physical()
    return (codes.cast(pl.Int32).fill_null(-1) if codes.null_count() else codes).to_numpy()
