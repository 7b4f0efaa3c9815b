"""Labels, targets and weights that come as Arrow columns, in forms that NumPy can convert."""

from typing import Any

from narwhals.dependencies import get_pandas, get_pyarrow, is_polars_dataframe, is_polars_series


def decode_arrow(data: Any) -> Any:
    """Write out the values of any encoded Arrow columns in `data`. Return all else as it is."""
    if is_polars_series(data):
        return _narrow_integers(data)
    if is_polars_dataframe(data):
        return type(data)([_narrow_integers(column) for column in data.get_columns()])
    if (pa := get_pyarrow()) is None:
        return data
    if isinstance(data, pa.Array):
        return _decode(pa.chunked_array([data]))
    if isinstance(data, pa.ChunkedArray):
        return _decode(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(list(map(decode_arrow, data.columns)), data.column_names)
    if (pd := get_pandas()) is None:
        return data
    if isinstance(data, pd.DataFrame) and any(isinstance(t, pd.ArrowDtype) for t in data.dtypes):
        columns = [decode_arrow(column) for _, column in data.reset_index(drop=True).items()]
        return pd.concat(columns, axis=1)
    if isinstance(getattr(data, "dtype", None), pd.ArrowDtype):
        column = _decode(pd.array(data, copy=False).__arrow_array__())
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    return data


def _narrow_integers(column: Any) -> Any:
    """Replace polars' 128-bit integers, which NumPy lacks, by 64-bit ones or by Python's."""
    import polars as pl

    if str(column.dtype) not in ("Int128", "UInt128"):  # Older versions do not have them.
        return column
    narrow = column.cast(pl.Int64, strict=False)
    if narrow.null_count() == column.null_count():
        return narrow
    return pl.Series(column.name, column.to_list(), pl.Object)


def _decode(column: Any) -> Any:
    from dtrs._input.arrow_encodings import decode  # pyarrow is optional.

    return decode(column)
