"""Histograms find the splits, but never decide which values can be told apart."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import (
    ROWS,
    assert_close,
    assert_learns,
    classifier,
    column,
    every_kind,
    noisy,
    regressor,
)


@every_kind
def test_rare_values_in_a_long_column(kind):
    """Each of a column's nine values can be split on, however rare it is."""
    x = np.zeros(600_000)
    rare = np.arange(1, 9) * 70_001
    x[rare] = np.arange(1, 9)
    model = regressor(kind).fit(column(x), x)
    assert_close(model.predict(column(x[rare])), x[rare])


@every_kind
def test_heavy_tailed_column(kind):
    """A target equal to a heavy-tailed feature is fitted in the tail as well."""
    x = 20_000 / np.arange(1.0, 20_001.0)
    predicted = regressor(kind).fit(column(x), x).predict(column(x))
    assert 1 - np.mean((predicted - x) ** 2) / x.var() > 0.99


@every_kind
def test_unlimited_tree_separates_distinct_rows(kind):
    """With no stopping rule, a tree reproduces the labels of distinct rows."""
    X = column(np.arange(2000), float)
    y = np.random.default_rng(0).integers(0, 2, 2000)
    assert_array_equal(classifier(kind).fit(X, y).predict(X), y)


COLUMNS = {
    "sorted": lambda rng, n: np.arange(n, dtype=float),
    "far_outliers": lambda rng, n: np.append(rng.normal(size=n - 2), [-1e300, 1e300]),
    "tight_clusters": lambda rng, n: rng.choice([-1e6, 1e6], n) + rng.uniform(size=n) * 1e-4,
    "every_magnitude": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-300, 300, n),
    "mostly_zero": lambda rng, n: rng.normal(size=n) * (rng.uniform(size=n) < 0.02),
    "periodic": lambda rng, n: np.arange(n) % 64 * 1000.0 + np.arange(n) // 64,
    "257_values": lambda rng, n: rng.integers(0, 257, n).astype(float),
}


@pytest.mark.parametrize("quantile", [0.0, 0.001, 0.37, 0.999])
@pytest.mark.parametrize("shape", COLUMNS)
def test_a_stump_finds_the_one_perfect_cut(shape, quantile):
    x = COLUMNS[shape](np.random.default_rng(0), 20_000)
    values = np.unique(x)
    y = (x > values[int(quantile * (len(values) - 1))]).astype(float)
    assert_learns(classifier(max_depth=1), column(x), y)
    assert_learns(regressor(max_depth=1), column(x), y)


def test_max_bins_limits_the_cuts_on_each_feature():
    X, y = noisy()
    tree = regressor(max_bins=8).fit(X, y).tree_
    for feature in range(X.shape[1]):
        assert 4 <= len(np.unique(tree.threshold[tree.feature == feature])) <= 7


@pytest.mark.parametrize("max_bins", [40, 255, 1000, 10**30])
def test_enough_bins_lose_nothing(max_bins):
    X, y = column(np.tile(ROWS, 50), float), np.tile(ROWS * 7 % 11, 50)
    assert_learns(regressor(max_bins=max_bins), X, y)
