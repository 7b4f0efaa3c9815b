"""The pruning path describes the trees that `ccp_alpha` gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import ROWS, STAIRS, column, noisy, regressor


def test_pruning_path_merges_tied_links():
    """Equally weak links are cut in one step, so the alphas strictly increase."""
    # Each pair costs 0.5 / 4 to merge; merging the pairs costs 100 / 4 more.
    X, y = column([0.0, 1.0, 2.0, 3.0]), [0.0, 1.0, 10.0, 11.0]
    path = regressor().cost_complexity_pruning_path(X, y)
    assert_allclose(path.ccp_alphas, [0.0, 0.125, 25.0])
    assert_allclose(path.impurities, [0.0, 0.25, 25.25])


def test_pruning_path_can_be_refitted():
    """Refitting with each alpha on the path gives the error the path reports."""
    X, y = column(ROWS, float), np.random.default_rng(0).normal(size=40)
    path = regressor().cost_complexity_pruning_path(X, y)
    errors = [
        np.mean((regressor(ccp_alpha=alpha).fit(X, y).predict(X) - y) ** 2)
        for alpha in path.ccp_alphas
    ]
    assert_allclose(errors, path.impurities, rtol=0, atol=1e-9)


@pytest.mark.parametrize("unit", [2.0**-100, 2.0**100])
def test_pruning_path_scales_with_the_target(unit):
    X, y = noisy(200)
    plain, scaled = (regressor().cost_complexity_pruning_path(X, y * by) for by in (1, unit))
    assert_allclose(scaled.ccp_alphas, plain.ccp_alphas * unit**2, rtol=1e-9)


def test_pruning_path_ignores_and_keeps_the_estimators_alpha():
    model = regressor(ccp_alpha=100.0)
    assert len(model.cost_complexity_pruning_path(column(ROWS), STAIRS).ccp_alphas) == 3
    assert model.ccp_alpha == 100.0
    assert not hasattr(model, "tree_")
