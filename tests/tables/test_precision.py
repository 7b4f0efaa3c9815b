"""Values that differ stay apart, even where they round to the same double."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tables.helpers import (
    assert_learns,
    assert_predicts,
    column_of,
    every_library,
    fit,
    frame,
    numbered,
    short_and_long,
)

INTEGERS = {
    "above 2**53": np.arange(2**53 - 2, 2**53 + 6),
    "negative": np.arange(-(2**60), -(2**60) + 8),
    "both ends": np.array([-(2**63), -(2**63) + 1, -1, 0, 1, 2**63 - 2, 2**63 - 1]),
    "unsigned": np.array([0, 1, 2**64 - 2, 2**64 - 1], np.uint64),
    "beyond 64 bits": np.array([-5, 10**30, 10**30 + 1, 10**30 + 2], object),
}


@pytest.mark.parametrize("case", INTEGERS)
def test_large_integers_are_told_apart(case):
    X = INTEGERS[case].reshape(-1, 1)
    model = pickle.loads(pickle.dumps(assert_learns(X, numbered(len(X)))))
    assert_predicts(model, X.tolist(), numbered(len(X)))


def test_large_integers_beside_floats_in_a_list():
    assert_learns([[2**60 + row, 0.5] for row in range(4)], numbered(4))
    assert_learns([[0.5], [2**60], [2**60 + 1], [None]], numbered(4))


def test_large_integers_that_do_not_collide_keep_their_thresholds():
    assert fit([[10**18], [3 * 10**18]], [0, 1]).tree_.threshold[0] == 2e18


@every_library
@short_and_long
def test_large_integers_with_nulls(library, repeats):
    values = [2**60, 2**60 + 1, 2**60 + 2, None] * repeats
    model = assert_learns(frame(library, id=values), numbered(4, repeats))
    assert_predicts(model, pd.DataFrame({"id": pd.array(values[:4], "Int64")}), numbered(4))


@pytest.mark.newer_libraries
def test_128_bit_integers():
    assert_learns(
        pl.DataFrame({"id": pl.Series([2**100, 2**100 + 1, None], dtype=pl.Int128)}), [0, 1, 2]
    )


@every_library
@short_and_long
def test_decimals(library, repeats):
    texts = ["-2.5", "0.1", "0.10000000000000000001", "0.10000000000000000002", "7"]
    prices = pa.array([*map(Decimal, texts), None] * repeats, pa.decimal128(30, 20))
    model = assert_learns(frame(library, price=prices), numbered(6, repeats))
    assert_predicts(model, frame(library, price=[-2.0, 6.0, None]), [0, 4, 5])


def test_long_doubles():
    steps = np.arange(6, dtype=np.longdouble) * np.finfo(np.longdouble).eps
    X = np.append(1 + steps, [np.inf, np.nan]).reshape(-1, 1)
    assert_predicts(assert_learns(X, numbered(8)), X.astype(object), numbered(8))


def test_numbers_beyond_the_range_of_a_double_are_refused():
    with pytest.raises(ValueError, match=r"column 'mass' .*range of float64"):
        fit(pd.DataFrame({"mass": [Decimal("1e400"), Decimal("2e400")]}), [0, 1])


CENTRES = st.sampled_from([-(2**62), -(2**53), 0, 2**53, 2**55, 2**62])
CLUSTERED = st.builds(int.__add__, CENTRES, st.integers(-12, 12) | st.integers(-3000, 3000))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(CLUSTERED, min_size=2, max_size=12, unique=True), st.data())
@pytest.mark.parametrize("dtype", ["i8", "M8[ns]", "m8[ns]"])
def test_a_threshold_leads_back_to_the_last_value_that_goes_left(dtype, values, data):
    X = np.sort(values).astype(dtype).reshape(-1, 1)
    y = np.arange(len(X)) >= data.draw(st.integers(1, len(X) - 1))
    model = assert_learns(X, y)
    limit = column_of(model).value(model.tree_.threshold[0])
    last = np.array([[limit // 1 if dtype == "i8" else limit]]).astype(dtype)
    assert_predicts(model, np.vstack([last, last + 1]), [0, 1])
