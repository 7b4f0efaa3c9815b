"""A missing value is neither a number nor an error."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support import ROWS, STEP, assert_close, assert_learns, column, every_kind, regressor


@every_kind
def test_missingness_is_the_only_signal(kind):
    """A column holding one value and NaN is not constant."""
    assert_learns(regressor(kind), column(np.where(STEP == 1, np.nan, 4.0)), STEP)


@every_kind
def test_missing_rows_join_the_better_side(kind):
    """One split sends missing rows to whichever side shares their target."""
    X = column(np.append(ROWS, [np.nan] * 6))
    for target in (0.0, 1.0):
        assert_learns(regressor(kind, max_depth=1), X, np.append(STEP, [target] * 6))


@every_kind
def test_nan_first_seen_at_predict(kind):
    """The answer for an unforeseen NaN ignores the feature's origin and sign."""
    y = (ROWS >= 10).astype(float)
    answers = [
        regressor(kind).fit(column(x, float), y).predict(column([np.nan]))[0]
        for x in (ROWS + 100, ROWS - 100, -ROWS)
    ]
    assert_close(answers, [answers[0]] * 3)


@every_kind
@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "int64[pyarrow]"])
def test_nullable_dtypes(kind, dtype):
    """A null in a nullable column is missing, not the number stored beneath it."""
    X = pd.DataFrame({"x": pd.array([0, 1, None] * 12, dtype=dtype)})
    assert_learns(regressor(kind), X, np.tile([0.0, 1.0, 5.0], 12))


@every_kind
def test_masked_array(kind):
    """Masked cells are missing; the mask is never lost."""
    X = np.ma.masked_array(np.ones((40, 1)), mask=column(STEP == 1))
    model = regressor(kind)
    assert_learns(model, X, STEP)


@every_kind
def test_pickle_keeps_missing_value_splits(kind):
    """A split between NaN and every real value survives pickling."""
    X = column(np.where(STEP == 1, np.nan, ROWS))
    model = pickle.loads(pickle.dumps(regressor(kind).fit(X, STEP)))
    assert_close(model.predict(X), STEP)


@every_kind
@pytest.mark.parametrize("repeats", [1, 500])
def test_every_nan_is_the_same(kind, repeats):
    """The sign and payload of a NaN carry no information."""
    nans = np.array([0x7FF8 << 48, 0xFFF8 << 48, (0x7FF8 << 48) + 5, 2**64 - 1], np.uint64)
    X = column(np.tile([*nans.view(float), 1.0], repeats))
    predicted = regressor(kind).fit(X, np.tile([0.0, 1.0, 2.0, 5.0, 9.0], repeats)).predict(X)
    assert_close(predicted, np.tile([2.0, 2.0, 2.0, 2.0, 9.0], repeats))
