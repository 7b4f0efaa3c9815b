"""AutoBoost: its accuracy, what it keeps apart, and that its result is an ordinary sum of trees."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score

import dtrs
from dtrs import AutoBoostClassifier, AutoBoostRegressor, _native
from dtrs._input.schema import read_training
from dtrs.ensemble._auto import fitting
from dtrs.ensemble._auto.folds import NO_FOLD, deal_folds
from dtrs.ensemble._auto.runs import Runner, Task
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._stopping import Rows
from tests.ensembles.helpers import assert_same_model, named, outputs, problem

both_tasks = named("AutoBoost")


def quick(name, **params):
    return getattr(dtrs, name)(**{"effort": 0.1, "random_state": 0, "n_jobs": 1, **params})


def shops(rows=3000, n_shops=1000, seed=0):
    """Return rows of shops that each have their own effect, a few rows to a shop."""
    effects = np.random.default_rng(99).normal(size=n_shops)
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(n_shops, size=rows), rng.normal(size=rows)
    X = pd.DataFrame({"shop": [f"shop{k}" for k in shop], "x": x})
    X.loc[shop < n_shops // 20, "shop"] = None
    return X, np.where(shop < n_shops // 20, 2, effects[shop]) + x + rng.normal(size=rows) / 2


@both_tasks
@pytest.mark.parametrize("rows", [200, 2000])
def test_beats_the_defaults_of_histogram_boosting(name, rows):
    (X, y), (X_test, y_test) = problem(name, rows), problem(name, 3000, seed=1)
    loss = log_loss if name.endswith("Classifier") else mean_squared_error
    plain = getattr(dtrs, name.replace("AutoBoost", "HistGradientBoosting"))(random_state=0)
    ours, theirs = (
        loss(y_test, outputs(model.fit(X, y), X_test)) for model in (quick(name, effort=1), plain)
    )
    assert ours < 0.98 * theirs


def test_noise_is_not_fitted():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 10)), rng.integers(2, size=1000)
    model = quick("AutoBoostClassifier", effort=1).fit(X, y)
    assert model.predict_proba(rng.normal(size=(1000, 10)))[:, 1].std() < 0.06
    assert model.validation_loss_ == pytest.approx(np.log(2), abs=0.01)


@both_tasks
def test_a_seed_fixes_the_model_on_any_threads(name):
    X, y = shops()
    y = y > 0 if name.endswith("Classifier") else y
    assert_same_model(quick(name).fit(X, y), quick(name, n_jobs=2).fit(X, y), X)


def test_effort_bounds_the_rounds():
    X, y = np.random.default_rng(0).random((500, 2)), np.arange(500)
    X[:, 0] = y
    little, more = (quick("AutoBoostRegressor", effort=e).fit(X, y) for e in (0.02, 0.5))
    assert little.n_iter_ <= 20 < more.n_iter_ == sum(run["rounds"] for run in more.runs_)
    assert more.best_iteration_ == more.n_iter_


# Many levels


def test_levels_with_few_rows_are_learnt():
    (X, y), (X_test, y_test) = shops(), shops(seed=1)
    plain = dtrs.HistGradientBoostingRegressor(random_state=0).fit(X, y)
    model = quick("AutoBoostRegressor", effort=0.3).fit(X, y)
    ours, theirs = (mean_squared_error(y_test, m.predict(X_test)) for m in (model, plain))
    assert ours < 0.5 and ours < theirs
    # A leak would make the rows that were held out look easier than new ones.
    assert 2 * model.validation_loss_ > 0.95 * ours
    new, missing = model.predict(pd.DataFrame({"shop": ["new", None], "x": 0.0}))
    assert new == pytest.approx(0, abs=0.4) and missing == pytest.approx(2, abs=0.4)


def test_levels_are_learnt_for_each_of_several_classes():
    (X, y), (X_test, y_test) = shops(), shops(seed=1)
    y, y_test = np.digitize(y, [-0.7, 0.7]), np.digitize(y_test, [-0.7, 0.7])
    ours, without = (
        log_loss(y_test, quick("AutoBoostClassifier").fit(X[kept], y).predict_proba(X_test[kept]))
        for kept in (["shop", "x"], ["x"])
    )
    assert ours < 0.9 * without


def test_ids_are_neither_tested_nor_kept():
    X, y = shops(1000)
    X["shop"] = [f"secret{k}" for k in range(1000)]
    model = quick("AutoBoostRegressor").fit(X, y)
    assert model.feature_importances_[0] == 0
    assert not model._model.schema.columns[0].levels


def encoded(X, y, weights=None, groups=None):
    features, schema = read_training(X, "from_dtype", 1)
    rows = Rows(X, features, y, weights)
    init = BoostingInit(Objective("squared_error"), None, 0, [])
    return rows, Runner(Task(schema, init, [], [], 1), rows, None, groups, 0).encoded


def test_held_out_targets_reach_no_encoding():
    X, y = shops()
    weights = (np.arange(len(y)) % 5 > 0) * 1.0
    first, second = (encoded(X, np.where(weights, y, other), weights)[1] for other in (y, -9 * y))
    assert first.encodings and first.encodings == second.encodings
    assert_array_equal(first.rows.features[-1], second.rows.features[-1])


def test_a_rows_encoding_does_not_follow_its_own_target():
    X, y = shops()
    noise = np.random.default_rng(5).normal(size=len(y))
    by_row = encoded(X, y + noise)[1].rows.features[2]
    assert np.corrcoef(by_row, y)[0, 1] > 0.3 and abs(np.corrcoef(by_row, noise)[0, 1]) < 0.05


def test_sets_of_levels_predict_as_the_encodings_did():
    X, y = shops()
    rows, columns = encoded(X, y + X["x"].to_numpy() * (y - X["x"].to_numpy()))
    assert len(columns.encodings) == 2  # The shops' means, and their slopes.
    wide = np.column_stack(columns.encode(rows).features)
    model = dtrs.HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=2).fit(wide, y)._model
    trees = _native.without_encodings(model.trees, columns.encodings)
    assert_array_equal(
        model.core.with_trees(trees).scores(rows.features, 1), model.core.scores(wide, 1)
    )


def test_the_result_is_an_ordinary_sum_of_trees(tmp_path):
    X, y = shops(900, 300)
    model = quick("AutoBoostClassifier").fit(X, y > 0)
    X = shops(100, 400, seed=1)[0]
    proba, scores = model.predict_proba(X), model.decision_function(X)
    assert model.feature_importances_[0] > 0.1
    assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, scores, atol=1e-12)
    assert_allclose(list(model.staged_decision_function(X))[-1], scores, atol=1e-12)
    exported = {}
    exec(model.to_python(), exported)
    rows = X.to_dict("records")
    assert_allclose([exported["predict_proba"](row)[True] for row in rows], proba[:, 1])
    assert [model.predict_one(row) for row in rows] == model.predict(X).tolist()
    model.save(tmp_path / "model.dtrs")
    assert_same_model(dtrs.load(tmp_path / "model.dtrs"), model, X)
    assert_same_model(pickle.loads(pickle.dumps(model)), model, X)


@both_tasks
def test_to_sklearn(name):
    X, y = problem(name, classes=3)
    model = quick(name).fit(X, y)
    assert_allclose(outputs(model.to_sklearn(), X), outputs(model, X), atol=1e-12)


# Folds, groups and validation rows


def test_folds_keep_groups_whole_and_every_class_in_training():
    rng = np.random.default_rng(0)
    groups = rng.integers(100, size=1000)
    y = np.select([groups == 0, groups < 6], [2.0, 1.0], 0.0)
    weights = (rng.random(1000) > 0.1) * 1.0
    folds = deal_folds(Rows(None, None, y, weights), groups, 5, 0, by_class=True)
    assert set(folds[(weights == 0) | (y == 2)]) == {NO_FOLD}
    assert pd.Series(folds[weights > 0]).groupby(groups[weights > 0]).nunique().max() == 1
    assert set(folds[(y == 1) & (weights > 0)]) == set(range(5))
    assert np.ptp(np.bincount(folds[folds >= 0])) < 30


def test_groups_keep_repeated_rows_from_being_memorised():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 5)
    X = (
        pd.DataFrame(rng.normal(size=(300, 4))[groups])
        .assign(id=groups.astype(str))
        .rename(columns=str)
    )
    y = rng.normal(size=300)[groups]
    careless = quick("AutoBoostRegressor").fit(X, y)
    careful = quick("AutoBoostRegressor", effort=1).fit(X, y, groups=X["id"])
    assert careless.score(X, y) > 0.9 and careful.score(X, y) < 0.5
    assert careful.feature_importances_[-1] == 0
    assert 2 * careful.validation_loss_ == pytest.approx(y.var(), rel=0.1)


def test_validation_rows_choose_the_rounds_and_are_not_trained_on():
    X, y = problem("Regressor")
    agreeing = quick("AutoBoostRegressor").fit(X, y, X_val=X, y_val=y)
    opposed = quick("AutoBoostRegressor").fit(X, y, X_val=X, y_val=-y)
    assert opposed.n_iter_ <= 3 < agreeing.n_iter_
    assert np.corrcoef(opposed.predict(X), y)[0, 1] > 0


@pytest.mark.parametrize("grouped", [False, True])
def test_a_large_table_tries_a_sample_and_watches_its_final_runs(monkeypatch, grouped):
    monkeypatch.setattr(fitting, "_MAX_TRIED_ROWS", 2000)
    monkeypatch.setattr(fitting, "_SAMPLED_ROWS", 1000)
    (X, y), (X_test, y_test) = shops(4000, 400), shops(1000, 400, seed=1)
    groups = np.arange(4000) // 4 if grouped else None
    model = quick("AutoBoostRegressor", effort=0.3).fit(X, y, groups=groups)
    assert mean_squared_error(y_test, model.predict(X_test)) < 0.35
    assert model.estimators_[0, 0].tree_.n_node_samples[0] == 3800


def test_a_rare_class_is_ranked_and_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16_000, 4))
    y = rng.random(16_000) < expit(2 * X[:, 0] - 6.5)
    model = quick("AutoBoostClassifier", effort=0.3).fit(X[:6000], y[:6000])
    proba = model.predict_proba(X[6000:])[:, 1]
    assert roc_auc_score(y[6000:], proba) > 0.88
    assert proba.mean() == pytest.approx(y.mean(), rel=0.3)


@pytest.mark.parametrize("y", [[0], [0, 0], [0, 1], [0, 1, 2], [0, 0, 0, 0, 1]])
def test_tables_too_small_for_folds(y):
    X = np.arange(len(y))[:, np.newaxis]
    assert set(quick("AutoBoostClassifier").fit(X, y).predict(X)) <= set(y)
    assert 0 <= quick("AutoBoostRegressor").fit(X, y).predict(X).min() <= max(y)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": [1, 2]}, "one label per row"),
        ({"groups": [1] * 600}, "only one group"),
        ({"groups": np.array(["a", None] * 300)}, "none may be missing"),
        ({"y_val": [1]}, "X_val was not provided"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(ValueError, match=message):
        quick("AutoBoostRegressor").fit(*problem("Regressor"), **given)


# Parameters


@pytest.mark.parametrize(
    "loss", ["absolute_error", "huber", "poisson", "gamma", "tweedie", "quantile"]
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_losses(loss, container):
    rng = np.random.default_rng(0)
    X = rng.random((800, 2))
    mean = np.exp(2 * X[:, 0])
    y = rng.gamma(16, mean / 16)
    model = quick("AutoBoostRegressor", loss=loss, quantile=0.8).fit(container(X), y)
    factor = 1.2 if loss == "quantile" else 1
    assert np.abs(model.predict(X) / (factor * mean) - 1).mean() < 0.09


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_outliers_neither_end_a_run_nor_fill_a_leaf(loss):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(3000, 4))
    y = X[:, 0] + rng.normal(size=3000) / 5
    y += (rng.random(3000) < 0.03) * 1e4 * rng.normal(size=3000)
    model = quick("AutoBoostRegressor", loss=loss, effort=0.3).fit(X, y)
    assert np.abs(model.predict(X) - X[:, 0]).mean() < 0.08


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("group_size", [1, 20])
@pytest.mark.parametrize("is_large", [False, True])
def test_the_only_positive_targets_are_trained_on(monkeypatch, loss, group_size, is_large):
    if is_large:
        monkeypatch.setattr(fitting, "_MAX_TRIED_ROWS", 100)
        monkeypatch.setattr(fitting, "_SAMPLED_ROWS", 10)
    X, groups = problem("Regressor", 200)[0], np.arange(200) // group_size
    y = 3.0 * (groups == 0)
    model = quick("AutoBoostRegressor", loss=loss).fit(X, y, groups=groups)
    assert np.exp(model._model.base_scores[0]) == pytest.approx(y.mean(), rel=0.15)


def test_constraints_hold():
    X, y = shops()
    X["z"] = np.random.default_rng(1).normal(size=len(y))
    y = y + np.sin(3 * X["x"]) + X["x"] * X["z"] + X["z"] * y
    model = quick("AutoBoostRegressor", monotonic_cst={"x": 1}, interaction_cst=[["shop", "x"]])
    model.fit(X, y)
    curves = np.array([model.predict(X[:200].assign(x=x)) for x in np.linspace(-3, 3, 30)])
    assert np.diff(curves, axis=0).min() >= 0 and np.ptp(curves, axis=0).min() > 1
    used = [set(tree.tree_.feature[tree.tree_.feature >= 0]) for tree in model.estimators_.flat]
    assert {0, 1} in used and all(features <= {0, 1} or features == {2} for features in used)
    with pytest.raises(ValueError, match="categor"):
        quick("AutoBoostRegressor", monotonic_cst={"shop": 1}).fit(X, y)


def test_weights_count_whatever_their_unit():
    X, y = problem("Classifier")
    weights = np.where(y == 1, 8.0, 1.0)
    plain = AutoBoostClassifier(effort=0.1, random_state=0).fit(X, y)
    heavy = quick("AutoBoostClassifier", class_weight={0: 1, 1: 8}).fit(X, y)
    assert heavy.predict(X).mean() > plain.predict(X).mean() + 0.05
    assert_same_model(heavy, quick("AutoBoostClassifier").fit(X, y, weights / 1024), X)


def test_costs_move_the_decision_and_not_the_probabilities():
    X, y = problem("Classifier")
    plain = quick("AutoBoostClassifier").fit(X, y)
    wary = quick("AutoBoostClassifier", costs={(1, 0): 4}).fit(X, y)
    assert_same_model(plain, wary, X)
    for model in (wary, wary.truncated(3)):
        assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.2)


def test_verbose_shows_both_stages(capsys):
    AutoBoostRegressor(effort=0.05, verbose=1).fit(*problem("Regressor"))
    shown = capsys.readouterr().err
    assert "Trying settings" in shown and "Boosting" in shown
