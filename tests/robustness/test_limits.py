"""Sizes beyond the limits are refused at once, and limits that are never reached cost nothing."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dtrs
from dtrs.ensemble import _booster
from tests.support import noisy, run_child

X, Y = noisy(200)
NAMES = [name for name in dtrs.__all__ if name.endswith(("Classifier", "Regressor"))]

capped = pytest.mark.skipif(sys.platform != "linux", reason="sets RLIMIT_AS")
CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**32, -1))\n"


@capped
def test_a_table_that_is_too_large_is_refused_before_y_is_read():
    run_child(
        CAP
        + f"""
for name in {NAMES}:
    for shape, error, message in [
        ((2**30 + 1, 1), ValueError, "rows, and the limit is 1073741824"),
        ((2, 2**30 + 1), ValueError, "columns, and the limit is 1073741824"),
        ((2, 2**28), MemoryError, "columns, which need about 8192 MB"),
    ]:
        with pytest.raises(error, match=message):
            getattr(dtrs, name)().fit(np.broadcast_to(1, shape), np.broadcast_to(1, shape[0]))
"""
    )


@capped
def test_a_billion_members_need_early_stopping():
    run_child(
        CAP
        + """
X, y = noisy(200)
for model in [
    dtrs.RandomForestRegressor(10**9),
    dtrs.AdaBoostRegressor(n_estimators=10**9),
    dtrs.GradientBoostingRegressor(n_estimators=10**9),
    dtrs.HistGradientBoostingRegressor(max_iter=10**9),
]:
    with pytest.raises(ValueError, match=r"(n_estimators|max_iter).* 10000000\\b"):
        model.fit(X, y)

for rounds, model in [
    ("n_estimators", dtrs.GradientBoostingRegressor(n_iter_no_change=2, random_state=0)),
    ("max_iter", dtrs.HistGradientBoostingRegressor(early_stopping=True, random_state=0)),
]:
    expected = model.set_params(**{rounds: 1000}).fit(X, y).predict(X)
    assert_array_equal(model.set_params(**{rounds: 10**9}).fit(X, y).predict(X), expected)
"""
    )


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("GradientBoostingRegressor", {"n_estimators": 8, "subsample": 0.5, "loss": "huber"}),
        ("GradientBoostingClassifier", {"n_iter_no_change": 2, "max_features": 1}),
        ("HistGradientBoostingRegressor", {"max_iter": 8, "max_features": 0.5, "max_bins": 20}),
        ("HistGradientBoostingClassifier", {"early_stopping": True, "n_iter_no_change": 2}),
    ],
)
def test_batches_of_rounds_do_not_change_the_model(name, params, seed, batch, monkeypatch):
    y = Y if name.endswith("Regressor") else np.digitize(Y, [-1, 1])
    whole = getattr(dtrs, name)(random_state=seed(0), **params).fit(X, y)
    monkeypatch.setattr(_booster, "_ROUNDS_PER_CALL", batch)
    parted = getattr(dtrs, name)(random_state=seed(0), **params).fit(X, y)
    assert parted.to_python() == whole.to_python()
    assert_array_equal(parted.train_score_, whole.train_score_)


@pytest.mark.parametrize("name", ["DecisionTree", "RandomForest", "GradientBoosting"])
def test_limits_that_the_rows_cannot_reach_are_no_limits(name):
    model = getattr(dtrs, name + "Regressor")(max_depth=10**30, random_state=0)
    if name != "DecisionTree":
        model.n_estimators = 2
    expected = model.set_params(max_bins=1000, max_leaf_nodes=1000).fit(X, Y).predict(X)
    model.set_params(max_bins=10**30, max_leaf_nodes=10**30)
    assert_array_equal(model.fit(X, Y).predict(X), expected)
