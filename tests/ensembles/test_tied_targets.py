"""Losses with a kink at the target converge where many rows share a target."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss

import dtrs
import dtrs.dask
from tests.cluster.in_process import fit_in_blocks

X = np.repeat(np.arange(100.0), 8)[:, np.newaxis]
# The targets from left to right, and the values of X at which they change.
STEPS = {
    "bottom": ([0, 10], [60]),
    "nearly all at the bottom": ([0, 10], [95]),
    "top": ([-3, 7], [5]),
    "middle": ([-10, 0, 10], [20, 80]),
    "stairs": ([0, 10, 100], [60, 85]),
    "even stairs": ([1, 2, 3, 4], [25, 50, 75]),
}


def steps(name):
    levels, edges = STEPS[name]
    return np.array(levels, float)[np.digitize(X[:, 0], edges)]


def fit(booster, quantile, X, y, weights=None, **params):
    params["loss"] = "absolute_error" if quantile == 0.5 else "quantile"
    if booster == "exact":
        return dtrs.GradientBoostingRegressor(alpha=quantile, **params).fit(X, y, weights)
    if booster == "histogram":
        return dtrs.HistGradientBoostingRegressor(quantile=quantile, **params).fit(X, y, weights)
    model = dtrs.dask.HistGradientBoostingRegressor(quantile=quantile, **params)
    return fit_in_blocks(model, X, y, weights, cuts=[300])


@pytest.mark.parametrize("booster", ["exact", "histogram"])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("name", STEPS)
def test_steps_are_learnt(booster, quantile, name):
    y = steps(name)
    assert_allclose(fit(booster, quantile, X, y).predict(X), y, atol=0.05 * np.ptp(y))


@pytest.mark.parametrize(("quantile", "name"), [(0.5, "stairs"), (0.1, "bottom"), (0.9, "top")])
def test_blocks_learn_as_the_rows_together(quantile, name):
    y, weights = steps(name), 1 + np.arange(len(X)) % 3
    spread, local = (fit(b, quantile, X, y, weights, max_iter=40) for b in ("blocks", "histogram"))
    assert_allclose(spread.predict(X), local.predict(X), atol=1e-9)
    assert_allclose(spread.predict(X), y, atol=0.2 * np.ptp(y))


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("patience", [None, 5])
def test_the_huber_loss_learns_steps(name, patience):
    y = steps(name)
    model = dtrs.GradientBoostingRegressor(loss="huber", n_iter_no_change=patience, random_state=0)
    assert_allclose(model.fit(X, y).predict(X), y, atol=0.02 * np.ptp(y))


@pytest.mark.parametrize("booster", ["exact", "histogram"])
def test_claims_that_are_mostly_zero(booster):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 3))
    size = np.exp(1 + X[:, 1] / 2)
    y = (random.random(4000) < np.where(X[:, 0] > 0.5, 0.9, 0.1)) * size
    predicted = fit(booster, 0.5, X[:2000], y[:2000]).predict(X[2000:])
    least = mean_pinball_loss(y[2000:], ((X[:, 0] > 0.5) * size)[2000:])
    # LightGBM's loss is 1.17 times the least, and a constant's 3.4 times.
    assert mean_pinball_loss(y[2000:], predicted) < 1.17 * least


def test_shallow_trees_do_not_repeat_splits_that_move_no_leaf():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    score = X @ [1, 0.7, 0.5]
    y = np.maximum(score + random.normal(size=3000) / 2, 0)
    predicted = fit("exact", 0.1, X, y).predict(X)
    decile = np.maximum(score - 0.64, 0)
    loss, least, first = (mean_pinball_loss(y, p, alpha=0.1) for p in (predicted, decile, 0 * y))
    assert loss < (first + least) / 2


@pytest.mark.parametrize("booster", ["exact", "histogram"])
def test_a_weight_ties_as_repeated_rows_do(booster):
    x, weights = np.arange(100.0)[:, np.newaxis], np.append(300, np.ones(99))
    y = np.append(0, 10 + x[1:, 0] / 100)
    model = fit(booster, 0.5, x, y, weights, min_samples_leaf=1)
    assert_allclose(model.predict(x), y, atol=0.5)


def test_a_warm_start_goes_on_as_one_fit():
    y = steps("stairs")
    warm = fit("histogram", 0.5, X, y, max_iter=30, warm_start=True).set_params(max_iter=60)
    assert_allclose(warm.fit(X, y).predict(X), fit("histogram", 0.5, X, y, max_iter=60).predict(X))


def test_a_sample_of_blocks_is_not_caught_in_step_with_the_rows():
    """Both the start and the only leaf take their quantile from a sample."""
    y = np.tile([0.0, 1.0], 2**17 + 1)
    model = fit("blocks", 0.75, np.zeros((len(y), 1)), y, max_iter=1, early_stopping=False)
    assert model.predict([[0]]) == 1
