"""pandas, polars and Arrow frames: numbers, nulls, chunks and other containers."""

import pickle

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from dtrs._input import read_training
from tests.tables.helpers import (
    LIBRARIES,
    assert_learns,
    assert_predicts,
    every_library,
    fit,
    frame,
    numbered,
    short_and_long,
    typed_libraries,
)


@every_library
@short_and_long
@pytest.mark.parametrize(
    "dtype", ["int8", "uint32", "int64", "float16", "float32", "double", "bool"]
)
def test_null_is_not_the_number_beneath_it(library, repeats, dtype):
    values = pa.array([0, 1, None] * repeats).cast(dtype)
    model = assert_learns(frame(library, x=values), numbered(3, repeats))
    assert_predicts(model, frame("pandas", x=[0.2, 0.8, np.nan]), numbered(3))


@pytest.mark.parametrize("dtype", ["Int8", "UInt64", "Float32", "boolean", "Sparse[float]"])
def test_pandas_nullable_dtypes(dtype):
    X = pd.DataFrame({"x": pd.Series([0, 1, np.nan]).astype(dtype)})
    assert_predicts(assert_learns(X, numbered(3)), frame("arrow", x=[0, 1, None]), numbered(3))


def test_every_spelling_of_missing_in_an_object_column():
    gaps = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
    for present in (1, 1.5, "a", pd.Timestamp("2024-03-01")):
        model = fit(pd.DataFrame({"x": [present, present, None]}, dtype=object), [0, 0, 1])
        assert_predicts(model, pd.DataFrame({"x": [present, *gaps]}, dtype=object), [0] + [1] * 6)


@typed_libraries
def test_numeric_columns_are_borrowed(library):
    rows = np.arange(1000)
    X = frame(library, a=rows / 2, b=rows.astype(np.int16), c=rows.astype(str), d=rows / 4)
    features, schema = read_training(X, "from_dtype")
    for columns in (features, schema.read(X, None)):
        for index, name in [(0, "a"), (1, "b"), (3, "d")]:
            assert np.shares_memory(columns[index], np.asarray(X[name]))


def test_pandas_columns_of_one_dtype_are_not_stacked():
    matrix = np.random.default_rng(0).random((1000, 3))
    assert np.shares_memory(read_training(pd.DataFrame(matrix, copy=False), None)[0], matrix)
    X = pd.DataFrame({name: matrix[:, 0].copy() for name in "abc"}, copy=False)
    for column, name in zip(read_training(X, None)[0], X, strict=True):
        assert np.shares_memory(column, X[name].to_numpy())


@every_library
@pytest.mark.parametrize("dtype", ["null", "double", "int64", "string", "timestamp[us]"])
def test_all_null_column(library, dtype):
    blank = pa.nulls(2, pa.type_for_alias(dtype))
    model = assert_learns(frame(library, blank=blank, x=[0.0, 1.0]), [0, 1])
    assert_predicts(model, frame(library, blank=["now", "text"], x=[0.0, 1.0]), [0, 1])
    for values in ([1.5, None], ["a", None], [pd.Timestamp("2024-03-01"), None]):
        assert_predicts(fit(frame(library, x=values), [0, 1]), frame(library, x=blank), [1, 1])


@pytest.mark.parametrize("library", ["arrow", "pandas-arrow", "polars"])
@short_and_long
def test_chunked_and_sliced_columns(library, repeats):
    def pieces(first, second, convert=lambda chunk: chunk):
        chunks = [pa.array(first * repeats), pa.array(second * (repeats + 1))[len(second) :]]
        chunks.insert(1, chunks[0][:0])
        return pa.chunked_array(map(convert, chunks))

    y = np.concatenate([np.tile([0, 1], repeats), np.tile([2, 3, 0], repeats)])
    for column in [
        pieces([5, 6], [7, None, 5]),
        pieces(["a", "b"], ["c", None, "a"]),
        pieces(["a", "b"], ["c", None, "a"], pa.Array.dictionary_encode),
    ]:
        table = pa.table({"x": column})
        X = pl.from_arrow(table, rechunk=False) if library == "polars" else frame(library, x=column)
        assert_learns(X, y)


def mixed_table(n_rows):
    rng = np.random.default_rng(0)

    def with_gaps(values):
        return pa.array(values, mask=rng.random(n_rows) < 0.1)

    table = pa.table(
        {
            "amount": with_gaps(rng.normal(size=n_rows)),
            "count": with_gaps(rng.integers(0, 9, n_rows)),
            "flag": with_gaps(rng.random(n_rows) < 0.5),
            "city": with_gaps(rng.choice(["Oslo", "Lima", "東京", ""], n_rows)),
            "plan": with_gaps(rng.choice(["pro", "free"], n_rows)).dictionary_encode(),
            "day": with_gaps(rng.integers(0, 20_000, n_rows).astype("M8[D]")),
            "wait": with_gaps(rng.integers(0, 1000, n_rows).astype("m8[ms]")),
        }
    )
    return table, rng.integers(0, 100, n_rows)


@every_library
def test_a_model_fitted_on_one_library_predicts_on_all(library):
    table, y = mixed_table(300)
    model = pickle.loads(pickle.dumps(fit(LIBRARIES[library](table), y)))
    for convert in LIBRARIES.values():
        assert_predicts(model, convert(table), y)
        for row in range(8):
            assert_predicts(model, convert(table.slice(row, 1)), y[row : row + 1])


@typed_libraries
def test_threads_change_nothing(library):
    table, y = mixed_table(25_000)
    X = LIBRARIES[library](table)
    one, two = (fit(X, y, max_depth=5, n_jobs=n_jobs).predict(X) for n_jobs in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda table: table.to_batches()[0],
        lambda table: table.to_reader(),
        lambda table: nw.from_native(table.to_pandas()),
    ],
    ids=["record batch", "stream", "narwhals"],
)
def test_other_containers(wrap):
    table, y = mixed_table(100)
    assert_predicts(fit(wrap(table), y), wrap(table), y)


def test_the_frame_is_left_as_it_was():
    table, y = mixed_table(300)
    X = table.to_pandas()
    assert_learns(X, y)
    pd.testing.assert_frame_equal(X, table.to_pandas())


def test_lazy_frame_is_refused():
    with pytest.raises(TypeError, match=r"lazy frame \(LazyFrame\).*collect"):
        fit(pl.LazyFrame({"x": [0, 1]}), [0, 1])


@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array])
def test_a_series_is_not_a_table(series):
    with pytest.raises(ValueError, match="needs rows and columns"):
        fit(series([0.0, 1.0]), [0, 1])


@every_library
def test_empty_frame_is_refused(library):
    with pytest.raises(ValueError, match=r"0 sample\(s\)"):
        fit(frame(library, x=pa.array([], pa.float64())), [])


@every_library
@pytest.mark.parametrize("cells", [[[1], [2]], [{"a": 1}, {"a": 2}]], ids=["list", "struct"])
def test_nested_column_is_refused_by_name(library, cells):
    with pytest.raises(TypeError, match="column 'tags'"):
        fit(frame(library, x=[0, 1], tags=cells), [0, 1])
