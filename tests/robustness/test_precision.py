"""Only the order of a feature's values matters, however close or extreme they are."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import (
    ROWS,
    STAIRS,
    STEP,
    assert_close,
    assert_learns,
    assert_same_splits,
    column,
    every_kind,
    noisy,
    regressor,
)


@every_kind
def test_timestamps_one_second_apart(kind):
    """Float64 Unix times one second apart are distinct values."""
    assert_learns(regressor(kind), column(1.75e9 + ROWS), STEP)


@every_kind
def test_int64_beyond_float64(kind):
    """Integers above 2**53 are told apart, never silently merged."""
    model = regressor(kind)
    assert_learns(model, column(2**60 + ROWS, np.int64), STEP)


@every_kind
@pytest.mark.parametrize("unit", [1e-9, 1e-60])
def test_tiny_feature_unit(kind, unit):
    """The unit a feature is measured in does not change the fit."""
    assert_learns(regressor(kind), column(ROWS * unit), STEP)


@every_kind
def test_infinities(kind):
    """Infinities are ordered values distinct from NaN."""
    X = column(np.repeat([-np.inf, -1.0, 1.0, np.inf, np.nan], 8))
    model = regressor(kind)
    assert_learns(model, X, np.repeat([0.0, 1.0, 2.0, 3.0, 9.0], 8))


@every_kind
def test_signed_zero(kind):
    """Negative and positive zero are one value and share a leaf."""
    X = column(np.repeat([-1.0, -0.0, 0.0, 1.0], 10))
    predicted = regressor(kind).fit(X, STAIRS).predict(X)
    assert_close(predicted, np.repeat([0.0, 1.5, 1.5, 3.0], 10))


@every_kind
def test_float32_fit_float64_predict(kind):
    """Widening the training rows to float64 leaves them in the same leaves."""
    X = column(1 + ROWS * 2.0**-20, np.float32)
    model = regressor(kind).fit(X, STAIRS)
    assert_close(model.predict(X.astype(np.float64)), STAIRS)


def test_published_threshold_is_the_real_one():
    """A row goes left exactly when it is at most the threshold the tree shows."""
    model = regressor().fit(column([0.1, 0.7]), [0.0, 1.0])
    threshold = float(model.tree_.threshold[0])
    probes = column([threshold, np.nextafter(threshold, 1.0)])
    assert_close(model.predict(probes), [0.0, 1.0])


def neighbours(start, dtype, count):
    values = [dtype(start)]
    while len(values) < count:
        values.append(np.nextafter(values[-1], dtype(np.inf)))
    return np.array(values)


@every_kind
@pytest.mark.parametrize("count", [40, 3000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("start", [1.0, -1.0, 0.0, 1e30])
def test_neighbouring_floats(kind, start, dtype, count):
    """No float lies between these values, so a rounded midpoint must not reach the upper one."""
    y = np.random.default_rng(0).normal(size=count)
    assert_learns(regressor(kind), column(neighbours(start, dtype, count)), y)


@every_kind
@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_whole_range_of_floats(kind, dtype, repeats):
    info = np.finfo(dtype)
    positive = np.array([info.smallest_subnormal, info.tiny, 1, info.max / 2, info.max, np.inf])
    values = np.concatenate([-positive[::-1], [0], positive, [np.nan]])
    X = column(np.tile(values, repeats), dtype)
    assert_learns(regressor(kind), X, np.tile(np.arange(14.0), repeats))


@every_kind
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_the_ends_of_each_integer_type(kind, dtype):
    info = np.iinfo(dtype)
    X = column([info.min, info.min + 1, info.max - 1, info.max], dtype)
    assert_learns(regressor(kind), X, np.arange(4.0))


@pytest.mark.parametrize(
    "transform",
    [np.exp, lambda x: x**3 * 1e-200, lambda x: x * 1e300, lambda x: 1.75e9 + x * 100],
    ids=["exp", "tiny", "huge", "offset"],
)
def test_an_increasing_transform_keeps_the_splits(transform):
    X, y = noisy()
    assert_same_splits(
        regressor(max_depth=5).fit(transform(X), y), regressor(max_depth=5).fit(X, y)
    )


def test_float32_rows_obey_float64_thresholds():
    """The float32 nearest to the threshold may lie on either side of it."""
    for low in np.linspace(0.1, 0.9, 20):
        model = regressor().fit(column([low, low + 1e-12]), [0.0, 1.0])
        nearest = np.float32(low)
        probes = column([np.nextafter(nearest, -1), nearest, np.nextafter(nearest, 2)], np.float32)
        probes = probes.repeat(100, axis=0)
        assert_array_equal(
            model.predict(probes), probes[:, 0].astype(float) > model.tree_.threshold[0]
        )
