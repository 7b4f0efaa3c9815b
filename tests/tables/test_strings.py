"""The string encoder, against plain Python, on every layout that Arrow has."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtrs import _native
from tests.tables.helpers import (
    assert_learns,
    assert_predicts,
    frame,
    levels_of,
    numbered,
)

TYPES = ["string", "large_string", "string_view", "binary", "large_binary", "binary_view"]

# Labels that differ only after a long common start, at lengths around every width of key.
labels = st.builds(lambda n, end: "x" * n + end, st.integers(0, 70), st.text("\0aé😀", max_size=2))
columns = st.lists(st.none() | labels, min_size=1, max_size=12).flatmap(
    lambda levels: st.lists(st.sampled_from(levels), max_size=60)
)


def assert_encodes(column, expected):
    [(levels, codes, has_nulls, are_utf8)] = _native.encode_strings([column], 1)
    assert are_utf8
    assert levels.tolist() == sorted(set(expected) - {None})
    assert has_nulls == (None in expected)
    assert [None if code == -1 else levels[code] for code in codes] == expected


@pytest.mark.parametrize("dtype", TYPES)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(columns, st.integers(0, 11), st.integers(0, 60)), min_size=1, max_size=4))
def test_sliced_chunks(dtype, parts):
    chunks = [pa.array(cells, dtype)[start:stop] for cells, start, stop in parts]
    expected = [cell for cells, start, stop in parts for cell in cells[start:stop]]
    assert_encodes(pa.chunked_array(chunks), expected)
    assert_encodes(pl.concat([pl.Series(c, dtype=pl.String)[a:b] for c, a, b in parts]), expected)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("last", [["y"], [None], ["é"], ["", "ny"]])
def test_flags_of_one_byte(dtype, last):
    cells = [*"nyy\0" * 20, *last]
    chunks = [pa.array(["skipped", *cells], dtype)[1:], pa.array(["y", "maybe"], dtype)]
    assert_encodes(pa.chunked_array(chunks), [*cells, "y", "maybe"])


@pytest.mark.parametrize("dtype", ["string", "string_view"])
def test_text_under_a_null_is_no_level(dtype):
    full = pa.array(["a", "hidden, and too long to be inline", "b", "hidden"] * 50, dtype)
    validity = pa.py_buffer(bytes([0b01010101] * 25))
    masked = pa.Array.from_buffers(full.type, len(full), [validity, *full.buffers()[1:]])
    assert_encodes(pa.chunked_array([masked]), ["a", None, "b", None] * 50)


def test_views_into_many_buffers():
    cells = [f"{row % 3001:040}" if row % 7 else str(row % 5) for row in range(20_000)]
    views = pa.array(cells, "string_view")
    assert len(views.buffers()) > 4
    assert_encodes(pa.chunked_array([views]), cells)


def test_other_types_are_refused():
    with pytest.raises(ValueError, match="expected strings, not Int64"):
        _native.encode_strings([pa.chunked_array([[1]])], 1)


@pytest.mark.parametrize("library", ["polars", "arrow"])
def test_bytes_that_are_not_utf8(library):
    cells = [b"\xff", b"\xfe", "é".encode(), b"\xc3"] * 30
    model = assert_learns(frame(library, x=cells), numbered(4, 30))
    assert_predicts(model, frame("pandas-object", x=cells), numbered(4, 30))


@pytest.mark.parametrize("library", ["polars", "arrow", "pandas-object"])
def test_bytes_that_are_not_utf8_have_one_order(library):
    model = assert_learns(frame(library, x=[b"\x80", "é".encode()] * 100), numbered(2, 100))
    assert list(levels_of(model)) == ["é", "\udc80"]


@pytest.mark.parametrize("n_levels", [128, 129, 32_768, 32_769])
def test_levels_at_the_limits_of_the_code_types(n_levels):
    names = [f"{level:05}" for level in range(n_levels)]
    y = np.arange(n_levels) % 2
    model = assert_learns(pa.table({"x": names}), y, max_depth=1)
    assert_predicts(model, pa.table({"x": names[1:]}), y[1:])
    gaps = model.predict(pa.table({"x": [*names, None, "new"]}))
    assert gaps[:-2].tolist() == y.tolist()
    assert gaps[-2] == gaps[-1]


def test_objects_are_numbered_by_value_or_identity():
    def fresh():
        return ["".join(["a", "b"]), float("1.5"), "\ud800", None, "", "1.5", "".join(["é"] * 50)]

    codes, first_rows = _native.factorize_objects(np.array(fresh() + fresh(), object))
    assert codes.tolist() == [*range(7)] * 2
    assert first_rows.tolist() == [*range(7)]


def test_objects_in_a_packed_structured_array():
    X = np.array([(0, "a"), (0, "b"), (0, None)] * 40, [("flag", "u1"), ("label", "O")])
    assert_learns(X, numbered(3, 40))


@pytest.mark.parametrize("n_levels", [3, 100])
def test_declared_order_survives_the_encoder(n_levels):
    names = [f"{level:03}" for level in reversed(range(n_levels))]
    X = pd.DataFrame({"x": pd.Categorical(names, pd.Index(names, "string[pyarrow]"), ordered=True)})
    for table in (X, pa.table(X)):
        assert levels_of(assert_learns(table, numbered(n_levels))) == tuple(names)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_strings_need_no_pyarrow(library):
    script = f"""
import sys
sys.modules["pyarrow"] = None
import dtrs, {library}
X, y = {library}.DataFrame({{"x": ["a", "b", None] * 100}}), [0, 1, 2] * 100
assert dtrs.DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_columns_read_on_several_threads_keep_their_places():
    rows = np.arange(50_000)
    columns = [[f"{count} {row % count}" for row in rows.tolist()] for count in (3, 200, 40_000)]
    encoded = _native.encode_strings([pa.chunked_array([cells]) for cells in columns], 2)
    assert [levels[codes].tolist() for levels, codes, *_ in encoded] == columns


@pytest.mark.parametrize("rows", [0, 3, 4, 101])
def test_counting_codes_skips_missing_and_unknown_ones(rows):
    codes = np.random.default_rng(rows).integers(-1, 7, rows, dtype=np.int8)
    expected = [(codes == code).sum() for code in range(5)]
    assert _native.count_codes(codes, 5).tolist() == expected


@pytest.mark.parametrize("rows", [1, 19, 21, 45, 300, 5000])
@pytest.mark.parametrize("skew", [0.01, 0.2, 0.7])
@pytest.mark.parametrize("step", [None, 3])
def test_common_codes_are_those_of_a_full_count(rows, skew, step):
    codes = np.random.default_rng(rows).geometric(skew, rows).astype(np.int16) - 2
    sampled = codes[::step]
    counts = np.array([(sampled == code).sum() for code in range(12)])
    is_common = counts >= min(max(counts.sum() / 10, 2), 5)
    expected = np.flatnonzero(is_common & (2 * counts[is_common].sum() >= counts.sum()))
    positions = step and np.arange(0, rows, step, dtype=np.int64)
    assert _native.common_codes(codes, 12, positions) == expected.tolist()
