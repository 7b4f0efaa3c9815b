"""The unit and origin of the target do not change the tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import (
    ROWS,
    STAIRS,
    STEP,
    assert_close,
    assert_same_splits,
    column,
    every_kind,
    noisy,
    regressor,
    tree_and_forest,
)


@every_kind
def test_target_with_large_offset(kind):
    """Adding a constant to the target adds that constant to the predictions."""
    X, offset = column(ROWS, float), 2.0**34
    predicted = regressor(kind).fit(X, offset + STAIRS).predict(X)
    assert_close(predicted.astype(float) - offset, STAIRS)


def test_constant_target_is_one_leaf():
    """A node whose targets are all equal is pure, whatever that value is."""
    X = column(ROWS, float)
    leaves = [
        regressor().fit(X, np.full(40, value)).get_n_leaves() for value in (0.1, 0.7, 19.99, 123.45)
    ]
    assert leaves == [1, 1, 1, 1]


@every_kind
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_target(kind, bad):
    """A NaN or infinite target is an error, not a number to substitute."""
    model = regressor(kind)
    with pytest.raises(ValueError):
        model.fit(column(ROWS, float), np.where(ROWS == 5, bad, STEP))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("unit", [2.0**-600, 2.0**-40, 2.0**40, 2.0**600])
def test_target_unit(unit, criterion):
    """The squares of the extreme targets are beyond the range of a double."""
    X, y = column(np.tile(ROWS, 20), float), np.tile(1 + STAIRS, 20)
    model = regressor(criterion=criterion).fit(X, y * unit)
    assert model.get_n_leaves() == 4
    assert model.feature_importances_.tolist() == [1]
    assert_close(model.predict(X) / unit, y)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_target_offset_keeps_the_splits(criterion):
    X, y = noisy()
    y = np.round(y * 1024)  # Whole numbers take the offset without rounding.
    plain, shifted = (
        regressor(max_depth=3, criterion=criterion).fit(X, y + at) for at in (0, 2**45)
    )
    assert_same_splits(shifted, plain)


@tree_and_forest
@pytest.mark.parametrize("outlier", [1e12, 1e100])
def test_one_huge_target(kind, outlier):
    """Once the outlier is split off, the other rows are fitted as if it had never been there."""
    X, y = column(np.arange(2000), float), np.arange(2000) // 500 * 1.0
    y[-1] = outlier
    assert_allclose(regressor(kind).fit(X, y).predict(X), y, rtol=1e-12)


@every_kind
def test_small_steps_on_distant_levels(kind):
    X = column(np.arange(2000), float)
    y = np.repeat([-1e9, -1e9 + 2.0**-10, 1e9, 1e9 + 2.0**-10], 500)
    assert_allclose(regressor(kind).fit(X, y).predict(X), y, rtol=0, atol=1e-5)


@tree_and_forest
def test_outputs_in_different_units(kind):
    X, y = column(ROWS, float), np.column_stack([STEP * 1e12, STAIRS * 1e-12])
    assert_allclose(regressor(kind).fit(X, y).predict(X), y, rtol=1e-12)
