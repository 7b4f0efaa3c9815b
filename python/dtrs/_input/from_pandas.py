"""Read pandas frames."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from dtrs._input.cells import Cells, category_cells
from dtrs._input.doubles import fits_doubles
from dtrs._input.from_numpy import CORE_DTYPES, numpy_cells
from dtrs._input.from_sparse import SparseTable
from dtrs._input.table import InputTable
from dtrs._input.ticks import zone_name

# pandas takes microseconds to hand over a column, so up to this many rows a copy is faster.
_STACKED_ROWS = 256
# Nearly half of that time goes to looking up a label that Arrow holds.
_RELABELLED_COLUMNS = 8

_NULLABLE_ARRAYS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


class PandasTable(InputTable):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame.shape, frame.columns.tolist())
        self._frame = frame

    def matrix(self) -> Any:
        frame = self._frame
        dtypes = frame.dtypes.tolist()
        if all(map(_is_sparse_around_zero, dtypes)):
            return self._sparse_matrix()
        if not _are_core_dtypes(dtypes) or len(set(dtypes)) > 1:
            return None
        if self.n_rows <= _STACKED_ROWS:
            return frame.to_numpy()
        # A frame that wraps one array gives it back without a copy, as its first row shows.
        is_one_array = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
        return frame.to_numpy() if is_one_array else None

    def rounded_matrix(self) -> Any:
        if self.n_rows <= _STACKED_ROWS and _are_core_dtypes(self._frame.dtypes.tolist()):
            return self._frame.to_numpy(np.float64)
        return self.matrix()

    def columns(self) -> Sequence[Any]:
        frame = self._frame
        if self.n_columns >= _RELABELLED_COLUMNS and not isinstance(frame.columns.dtype, np.dtype):
            frame = frame.copy(deep=False)
            frame.columns = pd.RangeIndex(self.n_columns)
        return [column for _, column in frame.items()]

    def is_numeric(self, column: Any) -> bool:
        return column.dtype in CORE_DTYPES

    def string_stream(self, column: Any) -> Any:
        if isinstance(column.dtype, np.dtype):
            return None
        if not isinstance(array := column.array, pd.arrays.ArrowExtensionArray):
            return None
        chunks = array.__arrow_array__()
        return chunks if _from_arrow().holds_strings(chunks) else None

    def cells(self, column: Any) -> Cells:
        return _pandas_cells(column)

    def _sparse_matrix(self) -> Any:
        if not all(fits_doubles(column.array.sp_values) for column in self.columns()):
            return None
        doubles = self._frame.astype(pd.SparseDtype(np.float64, 0.0))
        return SparseTable(doubles.sparse.to_coo()).matrix()


@cache
def _from_arrow() -> ModuleType:
    """Import the reader of Arrow columns only once there is one: pandas works without pyarrow."""
    return import_module("dtrs._input.from_arrow")


def _are_core_dtypes(dtypes: list[Any]) -> bool:
    # pandas' own dtypes take microseconds to hash.
    return all(isinstance(dtype, np.dtype) for dtype in dtypes) and CORE_DTYPES.issuperset(dtypes)


def _is_sparse_around_zero(dtype: Any) -> bool:
    if not isinstance(dtype, pd.SparseDtype) or dtype.subtype not in CORE_DTYPES:
        return False
    return pd.notna(dtype.fill_value) and not dtype.fill_value


def _pandas_cells(column: Any) -> Cells:
    """Read a Series or an Index."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return numpy_cells(column.values)
    array = column.array
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        cells: Cells = _from_arrow().arrow_cells(array.__arrow_array__())
        return cells
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories
        return category_cells(
            array.codes,
            len(levels),
            lambda kept: _pandas_cells(levels if len(kept) == len(levels) else levels.take(kept)),
            "ranked" if dtype.ordered else "declared",
        )
    if isinstance(array, _NULLABLE_ARRAYS):
        missing = array.isna()
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return numpy_cells(values, missing if missing.any() else None)
    if isinstance(dtype, pd.DatetimeTZDtype):
        cells = numpy_cells(array.tz_convert(None).to_numpy())
        cells.zone = zone_name(dtype.tz)
        return cells
    if isinstance(dtype, pd.PeriodDtype):
        return numpy_cells(array.to_timestamp().to_numpy())
    return numpy_cells(np.asarray(array))
