"""Forests and boosting on blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dtrs
import dtrs.dask
from tests.cluster.in_process import fit_in_blocks
from tests.support import noisy

X, SCORE = noisy(4000, 5)
X[::7, 2] = np.nan
X[:, 3] = np.arange(len(X)) % 9
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)) / 2
CUTS = [5, 1500, 2200]
TARGETS = {
    "two": SCORE > 0,
    "three": np.digitize(SCORE, [-1, 1]),
    "real": SCORE,
    "positive": np.exp(SCORE / 2),
}


def both(name, y, weights=None, **params):
    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    params |= {"random_state": 0, "categorical_features": [3]}
    spread, local = (getattr(library, name + kind)(**params) for library in (dtrs.dask, dtrs))
    limit = 60_000 if name == "RandomForest" else 2**20
    return fit_in_blocks(spread, X, y, weights, CUTS, limit), local.fit(X, y, weights)


def outputs(model):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("weights", [None, WEIGHTS, 10 ** (4 * WEIGHTS)], ids=["", "w", "uneven"])
@pytest.mark.parametrize(
    ("target", "params"),
    [
        ("two", {}),
        ("two", {"learning_rate": 3.0, "class_weight": "balanced"}),
        ("three", {"max_features": 0.3, "l2_regularization": 1.0}),
        ("real", {"monotonic_cst": [1, 0, 0, 0, -1], "max_bins": 20}),
        ("real", {"interaction_cst": "pairwise", "max_leaf_nodes": None, "max_depth": 4}),
        ("real", {"loss": "absolute_error"}),
        ("real", {"loss": "quantile", "quantile": 0.9}),
        ("positive", {"loss": "poisson"}),
        ("positive", {"loss": "gamma"}),
    ],
    ids=str,
)
def test_boosting_is_that_of_the_rows_together(target, params, weights):
    params = {"max_iter": 4, "max_leaf_nodes": 12} | params
    spread, local = both("HistGradientBoosting", TARGETS[target], weights, **params)
    assert_allclose(outputs(spread), outputs(local), atol=1e-7)
    assert_allclose(spread.feature_importances_, local.feature_importances_, atol=1e-7)


@pytest.mark.parametrize("edges", [[0], [-1, 1]], ids=["two", "three"])
def test_boosting_scores_shards_of_several_blocks_of_rows(edges):
    rows, score = noisy(40_000, 3)
    y, weights = np.digitize(score, edges), np.resize(WEIGHTS, len(rows))
    spread, local = (
        library.HistGradientBoostingClassifier(max_iter=3, early_stopping=False, random_state=0)
        for library in (dtrs.dask, dtrs)
    )
    fit_in_blocks(spread, rows, y, weights, [1000])
    local.fit(rows, y, weights)
    assert_allclose(spread.predict_proba(rows), local.predict_proba(rows), atol=1e-7)


@pytest.mark.parametrize("target", ["two", "real"])
def test_boosting_stops_on_the_training_rows(target):
    params = {"early_stopping": True, "validation_fraction": None, "tol": 0.1, "max_iter": 40}
    spread, local = both("HistGradientBoosting", TARGETS[target], WEIGHTS, **params)
    assert spread.n_iter_ < 40
    assert_allclose(spread.train_score_, local.train_score_)


@pytest.mark.parametrize("size", [0.25, 1000])
def test_boosting_stops_on_rows_held_out(size):
    params = {"early_stopping": True, "validation_fraction": size, "learning_rate": 0.5}
    spread, local = both("HistGradientBoosting", TARGETS["two"], n_iter_no_change=3, **params)
    assert spread.n_iter_ < 30
    assert spread.estimators_[0, 0].tree_.n_node_samples[0] == pytest.approx(3000, abs=4)
    assert spread.validation_score_.max() == pytest.approx(local.validation_score_.max(), abs=0.05)
    assert spread.train_score_[-1] > spread.validation_score_[-1]


def test_rows_without_weight_do_not_count_towards_early_stopping():
    rows, y, weights = np.tile(X, (3, 1)), np.tile(SCORE, 3), np.arange(3 * len(X)) % 2
    model = dtrs.dask.HistGradientBoostingRegressor(max_iter=1, max_depth=1)
    assert not fit_in_blocks(model, rows, y, weights, CUTS).do_early_stopping_
    model.set_params(early_stopping=True, validation_fraction=1000)
    tree = fit_in_blocks(model, rows, y, weights, CUTS).estimators_[0, 0].tree_
    assert tree.n_node_samples[0] == pytest.approx(5000, abs=4)


def test_a_quantity_taken_for_classes_is_warned_of():
    model = dtrs.dask.RandomForestClassifier(1, max_depth=1)
    with pytest.warns(UserWarning, match="use a regressor"):
        fit_in_blocks(model, X[:40], np.arange(40), cuts=[10])


@pytest.mark.parametrize("target", ["three", "real"])
def test_a_forest_without_draws_is_that_of_the_rows_together(target):
    params = {"n_estimators": 3, "bootstrap": False, "max_features": 2, "min_samples_leaf": 5}
    spread, local = both("RandomForest", TARGETS[target], WEIGHTS, **params)
    assert_allclose(outputs(spread), outputs(local), atol=1e-12)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["", "w"])
@pytest.mark.parametrize(
    ("target", "params"),
    [
        ("real", {"max_samples": 0.5}),
        ("three", {"class_weight": "balanced"}),
        ("three", {"class_weight": "balanced_subsample"}),
    ],
    ids=str,
)
def test_a_forest_draws_as_one_in_memory_does(target, params, weights):
    params = params | {"n_estimators": 80, "min_samples_leaf": 20, "max_depth": 4}
    spread, local = both("RandomForest", TARGETS[target], weights, **params)
    for measure in ["n_node_samples", "weighted_n_node_samples", "impurity"]:
        one, other = ([getattr(t.tree_, measure)[0] for t in model] for model in (spread, local))
        assert np.mean(one) == pytest.approx(np.mean(other), rel=0.03)
    assert spread.score(X, TARGETS[target]) == pytest.approx(
        local.score(X, TARGETS[target]), abs=0.02
    )
    assert not hasattr(spread, "estimators_samples_")


def test_draws_do_not_depend_on_the_blocks():
    models = [
        fit_in_blocks(
            dtrs.dask.RandomForestClassifier(3, random_state=0), X, TARGETS["two"], cuts=cuts
        )
        for cuts in ([], CUTS)
    ]
    assert_array_equal(*map(outputs, models))


@pytest.mark.parametrize("mean", [0.3, 5, 200])
def test_counts_are_poisson(mean):
    rows = np.arange(3000.0)[:, np.newaxis]
    forest = dtrs.dask.RandomForestRegressor(1, max_samples=int(mean * 3000), random_state=0)
    tree = fit_in_blocks(forest, rows, rows[:, 0], cuts=[1000])[0].tree_
    counts = np.zeros(3000)
    counts[: tree.n_leaves] = tree.weighted_n_node_samples[tree.children_left < 0]
    grid = np.arange(counts.max() + 1)
    found = (counts <= grid[:, np.newaxis]).mean(axis=1)
    assert np.abs(found - stats.poisson.cdf(grid, mean)).max() < 0.03


def test_a_draw_of_one_row_is_never_empty():
    forest = dtrs.dask.RandomForestRegressor(20, max_samples=1, random_state=0)
    assert np.isfinite(fit_in_blocks(forest, X, SCORE, cuts=CUTS).predict(X)).all()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("RandomForest", {"n_estimators": 3, "bootstrap": False}),
        ("HistGradientBoosting", {"max_iter": 4}),
    ],
)
@pytest.mark.parametrize("levels", [1500, 2500])
def test_many_levels_are_judged_as_in_memory(name, params, levels):
    rng = np.random.default_rng(0)
    noise, decisive = rng.integers(30, size=len(X)), rng.integers(levels, size=len(X))
    table = np.column_stack([SCORE, noise, decisive])
    y = SCORE / 4 + rng.normal(size=levels)[decisive] + rng.normal(size=len(X)) / 4
    params = params | {"random_state": 0, "categorical_features": [1, 2], "min_samples_leaf": 20}
    spread, local = (
        getattr(library, f"{name}Regressor")(**params) for library in (dtrs.dask, dtrs)
    )
    fit_in_blocks(spread, table, y, WEIGHTS, CUTS, 60_000)
    local.fit(table, y, WEIGHTS)
    new_levels = table + np.array([0, 0, 750])
    assert_allclose(spread.predict(new_levels), local.predict(new_levels), atol=1e-7)
    assert_allclose(spread.feature_importances_, local.feature_importances_, atol=1e-6)
