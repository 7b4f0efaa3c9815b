"""Recognise what `X` is. A frame library is imported only when one of its frames arrives."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    is_dask_dataframe,
    is_pandas_dataframe,
    is_polars_dataframe,
    is_pyarrow_table,
)
from scipy.sparse import issparse

from dtrs import _native
from dtrs._input.from_numpy import ArrayTable
from dtrs._input.from_sparse import SparseTable
from dtrs._input.table import InputTable

# The memory that a schema needs per column, and the width from which that is checked first.
_COLUMN_BYTES = 32
_CHECKED_COLUMNS = 2**23


def open_table(X: Any) -> InputTable:
    if isinstance(X, np.ndarray | list | tuple):
        return ArrayTable(X)
    if issparse(X):
        return SparseTable(X)
    if isinstance(X, nw.DataFrame):
        X = X.to_native()
    if is_pandas_dataframe(X):
        from dtrs._input.from_pandas import PandasTable

        return PandasTable(X)
    if is_polars_dataframe(X):
        from dtrs._input.from_polars import PolarsTable

        return PolarsTable(X)
    if is_pyarrow_table(X):
        from dtrs._input.from_arrow import ArrowTable

        return ArrowTable(X)
    return _open_other(X)


def open_training_table(X: Any) -> InputTable:
    """Refuse a table that is too large before any time or memory goes into it, or into `y`."""
    table = open_table(X)
    _native.check_table_size(table.n_rows, table.n_columns)
    if table.n_columns > _CHECKED_COLUMNS:
        need = table.n_columns * _COLUMN_BYTES
        try:  # The system refuses at once what it would grant piece by piece until it ran out.
            np.empty(need, np.uint8)
        except MemoryError:
            raise MemoryError(
                f"X has {table.n_columns} columns, which need about {need >> 20} MB more memory."
            ) from None
    return table


def _open_other(X: Any) -> InputTable:
    if isinstance(X, dict):
        raise TypeError("X is a dict. Make a table of it first, as pandas.DataFrame(X) does.")
    if is_dask_dataframe(X):
        raise TypeError(
            "X is a Dask frame, which only fit, score and the predict methods of the estimators "
            "in dtrs.dask take. Here, load it into memory first with .compute()."
        )
    frame = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a lazy frame ({type(X).__name__}). Load it into memory first, for example "
            "with .collect()."
        )
    if isinstance(frame, nw.DataFrame):
        return open_table(frame.to_arrow())
    if hasattr(X, "__arrow_c_stream__") and not isinstance(frame, nw.Series):
        return open_table(nw.from_arrow(X, backend="pyarrow").to_native())
    return ArrayTable(X)
