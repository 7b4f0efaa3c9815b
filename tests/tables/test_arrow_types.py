"""Every Arrow type, in every encoding, as a feature, as labels, as targets and as weights."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from dtrs import DecisionTreeClassifier, HistGradientBoostingRegressor
from tests.tables.helpers import (
    assert_learns,
    assert_predicts,
    fit,
    frame,
    levels_of,
    numbered,
)

TENS = [10, 20, 30]
DECIMALS = [
    pa.decimal32(5, 1),
    pa.decimal64(12, 1),
    pa.decimal128(20, 1),
    pa.decimal256(50, 1),
    pa.decimal128(20, -1),
]
NUMBERS = [
    *(pa.array(TENS, dtype) for dtype in (pa.int8(), pa.uint64(), pa.float32())),
    pa.array(np.array(TENS, np.float16)),
    *(pa.array(map(Decimal, TENS), dtype) for dtype in DECIMALS),
    pa.opaque(pa.int32(), "amount", "vendor").wrap_array(pa.array(TENS, pa.int32())),
]
TEXTS = [pa.string(), pa.string_view(), pa.binary(), pa.binary_view(), pa.binary(1)]
TIMES = [pa.date32(), pa.time32("s"), pa.timestamp("ns", "Europe/Paris"), pa.duration("ms")]
OTHERS = [
    *(pa.array([b"a", b"b", b"c"], dtype) for dtype in TEXTS),
    *(pa.array(TENS, dtype) for dtype in TIMES),
    pa.array([(0, 1, 0), (0, 1, 5), (1, 0, 0)], pa.month_day_nano_interval()),
    pa.array([uuid.UUID(int=number).bytes for number in TENS], pa.uuid()),
    pa.array(["1", "2", "3"], pa.json_()),
    pa.array(pd.interval_range(0, 3)),
    pa.array(pd.period_range("2020", periods=3, freq="M")),
]


def plain(values, rows):
    return pa.concat_arrays([values.slice(row, 1) for row in rows])


def dictionary(values, rows):
    """The levels are in order of appearance, so that chunks have different dictionaries."""
    indices, levels = pd.factorize(np.array(rows))
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.uint8()), plain(values, levels))


def runs(values, rows):
    """A slice, which starts inside a run."""
    ends = pa.array(np.arange(2, len(rows) + 2), pa.int32())
    return pa.RunEndEncodedArray.from_arrays(ends, plain(values, rows))[1:]


def tables(values, repeats):
    """Yield the three values, then the same backwards, in each encoding and library."""
    chunks = [[0, 1, 2] * repeats, [2, 1, 0] * repeats]
    for encode in (plain, dictionary, runs):
        table = pa.table({"c": pa.chunked_array([encode(values, rows) for rows in chunks])})
        for library in ("arrow", "pandas-arrow"):
            yield frame(library, c=table["c"]), np.concatenate(chunks)


def named(arrays):
    return pytest.mark.parametrize("values", arrays, ids=lambda array: str(array.type))


@named(NUMBERS + OTHERS)
@pytest.mark.parametrize("repeats", [1, 50])
def test_features_and_labels(values, repeats):
    for table, ranks in tables(values, repeats):
        model = assert_learns(table, ranks)
        assert_predicts(model, pa.table({"c": values}), [0, 1, 2])
        X = ranks[:, np.newaxis]
        for y in (table["c"], table):
            model = DecisionTreeClassifier().fit(X, y)
            assert_array_equal(model.predict_proba(X).argmax(axis=1), ranks)
            assert model.score(X, y) == 1


@named(NUMBERS)
def test_targets_and_weights(values):
    for table, ranks in tables(values, 2):
        X, expected = ranks[:, np.newaxis], np.take(TENS, ranks)
        for y in (table["c"], table):
            assert_predicts(fit(X, y), X, expected)
        assert fit(X, ranks, max_depth=1).score(X, ranks, table["c"]) == pytest.approx(
            fit(X, ranks, max_depth=1).score(X, ranks, expected)
        )
        boosting = HistGradientBoostingRegressor(max_iter=1).fit(X, table["c"], table["c"])
        assert boosting.predict(X) == pytest.approx(np.average(expected, weights=expected))


@named(NUMBERS + OTHERS)
@pytest.mark.parametrize("encode", [plain, dictionary, runs])
@pytest.mark.parametrize("repeats", [1, 50])
def test_a_null_among_the_values_is_missing(values, encode, repeats):
    values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    chunks = [[0, 3, 2] * repeats, [3, 1, 0] * repeats]
    column, ranks = pa.chunked_array([encode(values, rows) for rows in chunks]), np.ravel(chunks)
    model = assert_learns(pa.table({"c": column}), ranks)
    assert_predicts(model, pa.table({"c": [None]}), [3])
    X = np.array(ranks)[:, np.newaxis]
    with pytest.raises(ValueError, match="missing labels"):
        DecisionTreeClassifier().fit(X, column)
    if pa.types.is_integer(values.type) or pa.types.is_decimal(values.type):
        with pytest.raises(ValueError, match=r"NaN|missing|finite"):
            fit(X, column)
        with pytest.raises(ValueError, match=r"NaN|finite"):
            DecisionTreeClassifier().fit(X, ranks, column)


@pytest.mark.parametrize(
    "dtype", [pl.Int128, pl.UInt128, pl.Float16, pl.Decimal(12, 1), pl.UInt64], ids=str
)
@pytest.mark.parametrize("repeats", [1, 100])
def test_the_numbers_of_polars(dtype, repeats):
    column, expected = pl.Series("c", TENS * repeats).cast(dtype), TENS * repeats
    X = column.to_frame()
    assert_learns(X, expected)
    assert_learns(X.shift(1), [0, *expected[:-1]])
    for y in (column, X):
        assert_predicts(fit(X, y), X, expected)
        assert_predicts(DecisionTreeClassifier().fit(X, y), X, expected)
    model = DecisionTreeClassifier().fit(X, expected, column)
    assert model.tree_.weighted_n_node_samples[0] == sum(expected)


@pytest.mark.parametrize("library", ["arrow", "pandas-arrow", "polars"])
def test_parquet_files_whose_categories_together_outgrow_their_indices(library, tmp_path):
    for prefix in "ab":
        levels = pd.Categorical([f"{prefix}{index:02}" for index in range(100)])
        pd.DataFrame({"c": levels}).to_parquet(tmp_path / f"{prefix}.parquet")
    X = frame(library, c=pq.read_table(tmp_path)["c"])
    assert_learns(X, numbered(200))
    with pytest.warns(UserWarning, match="unique classes"):
        assert len(DecisionTreeClassifier().fit(X, X["c"]).classes_) == 200


def test_labels_and_targets_beyond_64_bits():
    column = pl.Series("c", [2**70, 2**71], pl.Int128)
    X = column.to_frame()
    assert DecisionTreeClassifier().fit(X, column).predict(X).tolist() == [2**70, 2**71]
    assert_predicts(fit(X, column), X, [2.0**70, 2.0**71])


@pytest.mark.parametrize(
    ("dictionaries", "merged"),
    [(["SL", "SML"], "SML"), (["ML", "SM", "", "LX"], "SMLX"), (["ab", "cd"], "abcd")],
    ids=str,
)
def test_ordered_dictionaries_keep_every_chunks_ranking(dictionaries, merged):
    chunks = [
        pa.DictionaryArray.from_arrays(
            pa.array([*range(len(levels)), None], pa.int8()),
            pa.array(list(levels), pa.string()),
            ordered=True,
        )
        for levels in dictionaries
    ]
    column = pa.chunked_array([*chunks, chunks[0][:0]])
    ranks = [-1 if level is None else merged.index(level) for level in column.to_pylist()]
    assert levels_of(assert_learns(pa.table({"c": column}), ranks)) == tuple(merged)


def test_rankings_that_disagree_give_way_to_the_first():
    chunks = [pa.array(pd.Categorical(levels, levels, True)) for levels in (["b", "a"], ["a", "b"])]
    model = assert_learns(pa.table({"c": pa.chunked_array(chunks)}), [0, 1, 1, 0])
    assert levels_of(model) == ("b", "a")


def test_an_interval_is_a_duration_whose_months_have_thirty_days():
    intervals = [(0, 29, 0), (1, 0, 0), (1, 0, 1000), (0, 31, 0), (12_000, -1, 0)]
    X = pa.table({"c": pa.array(intervals, pa.month_day_nano_interval())})
    durations = [dt.timedelta(30 * months + days, 0, ns // 1000) for months, days, ns in intervals]
    assert_predicts(assert_learns(X, numbered(5)), pa.table({"c": durations}), numbered(5))


def test_every_byte_but_zero_is_true_in_bool8():
    column = pa.bool8().wrap_array(pa.array([0, 1, 2], pa.int8()))
    model = DecisionTreeClassifier().fit(pa.table({"c": column}), column)
    assert model.classes_.tolist() == [False, True]
    assert model.get_n_leaves() == 2


def test_a_union_is_read_by_its_values():
    column = pa.UnionArray.from_sparse(
        pa.array([0, 1, 0], pa.int8()), [pa.array([10, 0, 30]), pa.array([0, 20.5, 0])]
    )
    X = pa.table({"c": column})
    assert_predicts(fit(X, column), X, [10, 20.5, 30])
