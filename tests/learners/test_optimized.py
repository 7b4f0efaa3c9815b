"""The searched trees, as their users meet them. `exactness/test_best_tree.py` has the optimum."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import dtrs
from dtrs import OptimizedTreeClassifier, OptimizedTreeRegressor
from dtrs._utils.tuning import tuned
from tests.support import assert_same_splits, assert_same_tree, noisy, posix_only, run_child

QUICK = {"max_leaf_nodes": 6, "effort": 0.02}


def xor(rows=1500, columns=30):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return X, (X[:, 7] > 0) != (X[:, 19] > 0)


@parametrize_with_checks(
    [cls(cv=2, **QUICK) for cls in (OptimizedTreeClassifier, OptimizedTreeRegressor)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("params", [{"max_depth": 2, "cv": None}, {"max_depth": 2}, {}])
def test_xor_is_found_among_noise(params):
    X, y = xor()
    assert dtrs.DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y) < 0.7
    model = OptimizedTreeClassifier(**params).fit(X, y)
    assert (model.score(X, y), model.get_n_leaves(), model.kept_) == (1.0, 4, "optimized")
    assert model.improvement_ > 0.5


def test_xor_of_categories_is_found():
    codes = np.random.default_rng(0).integers(4, size=(800, 8))
    y = np.isin(codes[:, 2], [0, 3]) != np.isin(codes[:, 5], [1, 3])
    X = pd.DataFrame(np.array(list("abcd"))[codes]).add_prefix("x")
    assert OptimizedTreeClassifier(max_depth=2, cv=None).fit(X, y).score(X, y) == 1


def test_thresholds_lie_midway_between_values_of_the_node():
    X, y = noisy(3000)
    model = OptimizedTreeRegressor(cv=None, effort=0.1).fit(X, y)
    tree, visits = model.tree_, model.decision_path(X).toarray().astype(bool)
    assert model.kept_ == "optimized"
    for node in np.flatnonzero(tree.feature >= 0):
        x, threshold = X[visits[:, node], tree.feature[node]], tree.threshold[node]
        assert threshold == pytest.approx((x[x <= threshold].max() + x[x > threshold].min()) / 2)
        assert tree.value[node, 0, 0] == pytest.approx(y[visits[:, node]].mean())


def test_validation_keeps_noise_from_being_learnt():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2600, 6)), rng.standard_t(3, 2600)
    guarded, unguarded = (
        OptimizedTreeRegressor(cv=cv, effort=0.2).fit(X[:600], y[:600]).score(X[600:], y[600:])
        for cv in (5, None)
    )
    assert unguarded < -0.1 < -0.02 < guarded


def test_the_choice_is_the_best_row_of_the_validation_table():
    model = OptimizedTreeRegressor(effort=0.1).fit(*noisy(800))
    table = pd.DataFrame(model.validation_table_)
    least = table.groupby("tree").cv_error.transform("min")
    best = table[table.cv_error <= 1.0025 * least].groupby("tree").last()
    greedy, searched = best.cv_error
    assert model.kept_ == ("optimized" if searched <= 0.9975 * greedy else "greedy")
    assert model.improvement_ == pytest.approx((greedy - searched) / max(greedy, searched))
    chosen = best.loc[model.kept_]
    assert (model.min_samples_leaf_, model.shrinkage_) == (
        chosen.min_samples_leaf,
        chosen.shrinkage,
    )


@pytest.mark.parametrize("costs", [None, {(0, 2): 4}])
def test_validation_scores_the_greedy_tree_as_a_fit_on_each_fold_would(costs):
    X, y = noisy(400)
    y, folds = np.digitize(y, [-0.5, 0.5]), list(TimeSeriesSplit(3).split(X))
    params = {"max_leaf_nodes": 6, "min_samples_leaf": 3, "shrinkage": 20, "costs": costs}
    table = OptimizedTreeClassifier(cv=folds, effort=0.02, **params).fit(X, y).validation_table_
    errors, squares = [], []
    for train, test in folds:
        greedy = dtrs.DecisionTreeClassifier(**params).fit(X[train], y[train])
        pairs = zip(y[test], greedy.predict(X[test]), strict=True)
        errors += [(costs or {}).get(pair, pair[0] != pair[1]) for pair in pairs]
        squares += list(((greedy.predict_proba(X[test]) - np.eye(3)[y[test]]) ** 2).sum(axis=1))
    assert table["tree"].tolist() == ["greedy", "optimized"]
    assert table["cv_error"][0] == pytest.approx(np.mean(errors))
    assert table["cv_brier"][0] == pytest.approx(np.mean(squares))


def test_costs_leave_the_brier_score_no_worse_than_the_greedy_trees():
    params = {"max_leaf_nodes": 4, "costs": {(True, False): 9}}
    for seed in range(20):
        X, y = noisy(100, seed=seed)
        y = y > np.median(y)
        searched = OptimizedTreeClassifier(objective="brier", cv=None, effort=0.1, **params)
        ours, greedy = (
            np.mean((model.fit(X, y).predict_proba(X)[:, 1] - y) ** 2)
            for model in (searched, dtrs.DecisionTreeClassifier(**params))
        )
        assert searched.improvement_ == pytest.approx(1 - ours / greedy)
        assert searched.improvement_ >= 0


def test_a_kept_greedy_tree_is_that_of_cart():
    X = np.arange(200.0)[:, None]
    model = OptimizedTreeRegressor(max_leaf_nodes=2).fit(X, X[:, 0] ** 2)
    assert model.kept_ == "greedy"
    greedy = dtrs.DecisionTreeRegressor(max_leaf_nodes=2, shrinkage=model.shrinkage_)
    assert_same_tree(model, greedy.fit(X, X[:, 0] ** 2))


@pytest.mark.parametrize("cls", [OptimizedTreeClassifier, OptimizedTreeRegressor])
def test_the_tree_is_the_same_on_any_threads_and_instructions(cls):
    X, y = noisy(1200, 6)
    X[:, 2], X[::7, 1] = np.digitize(X[:, 2] + y, np.arange(-3, 4)), np.nan
    y = np.digitize(y, [-1, 0, 1]) if cls is OptimizedTreeClassifier else y
    weights, models = 1 + np.arange(1200) % 7 / 3, []
    for n_jobs, cpu in [(1, "avx512"), (3, "portable")]:
        with tuned(cpu=cpu, parallel_cells=64):
            model = cls(cv=2, effort=0.2, categorical_features=[2], n_jobs=n_jobs)
            models.append(model.fit(X, y, sample_weight=weights))
    assert models[0].to_dict() == models[1].to_dict()
    assert models[0].improvement_ == models[1].improvement_


@pytest.mark.parametrize(("unit", "weight"), [(2.0**-600, 2.0**500), (2.0**600, 2.0**-500)])
def test_units_change_no_split(unit, weight):
    X, y = noisy(400)
    weights = 1.0 + np.arange(400) % 3
    plain = OptimizedTreeRegressor(**QUICK).fit(X, y, weights)
    scaled = OptimizedTreeRegressor(**QUICK).fit(X * unit, y * unit, weights * weight)
    assert_same_splits(plain, scaled)
    assert scaled.improvement_ == pytest.approx(plain.improvement_)


def test_rows_of_weight_zero_are_left_out():
    X, y = noisy(500)
    weights = np.arange(500) % 4 > 0
    assert_same_tree(
        OptimizedTreeRegressor(**QUICK).fit(X, y, weights),
        OptimizedTreeRegressor(**QUICK).fit(X[weights], y[weights]),
    )


def test_ids_are_not_memorised():
    X, y = noisy(300)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"row {row}" for row in range(300)])
    assert OptimizedTreeRegressor(cv=None, **QUICK).fit(frame, y).feature_importances_[-1] == 0


def test_a_wide_sparse_table_is_searched():
    X = scipy.sparse.random_array((400, 3000), density=0.02, format="csr", rng=0)
    y = X[:, :200] @ np.cos(np.arange(200))
    model = OptimizedTreeRegressor(cv=None, **QUICK).fit(X, y)
    assert model.score(X, y) >= dtrs.DecisionTreeRegressor(max_leaf_nodes=6).fit(X, y).score(X, y)


@pytest.mark.parametrize("cls", [OptimizedTreeClassifier, OptimizedTreeRegressor])
def test_it_becomes_a_tree_of_scikit_learns(cls):
    X, y = noisy(200)
    model = cls(shrinkage=5, cv=None, **QUICK).fit(X, y > 0)
    assert_array_equal(model.to_sklearn(X).predict(X), model.predict(X))


def test_a_regrown_subtree_is_searched_for():
    X, y = xor(columns=20)
    y &= X[:, 0] > 0
    model = OptimizedTreeClassifier(max_depth=3, cv=None).fit(X, y)
    forced = model.regrown(X, y, feature=0, at=0.0)
    assert (forced.tree_.threshold[0], forced.score(X, y)) == (0, 1)
    assert_array_equal(model.regrown(X, y).apply(X), model.apply(X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_leaf_nodes": None}, "needs a budget"),
        ({"max_leaf_nodes": 257}, "limit is 256 leaves"),
        ({"max_leaf_nodes": None, "max_depth": 10**30}, "limit is 256 leaves"),
        ({"effort": 1e6}, r"range \(0.0, 1000.0\]"),
        ({"objective": "gini"}, "'objective' parameter"),
    ],
)
def test_a_bad_budget_is_refused_before_the_table_is_read(params, message):
    with pytest.raises(ValueError, match=message):
        OptimizedTreeClassifier(**params).fit("no table", None)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_fewer_rows_than_folds(rows):
    X = np.arange(rows)[:, None]
    assert OptimizedTreeClassifier().fit(X, ["a"] * rows).predict(X).tolist() == ["a"] * rows


@pytest.mark.parametrize("cv", [None, 2])
def test_the_progress_bar_ends_full(cv, capsys):
    OptimizedTreeRegressor(verbose=1, cv=cv, **QUICK).fit(*noisy(200))
    done, total = capsys.readouterr().err.split()[2].split("/")
    assert done == total


@posix_only
def test_ctrl_c_stops_a_search():
    run_child("""
        import os, signal, threading, time
        model, (X, y) = dtrs.OptimizedTreeRegressor(cv=None, effort=1000), noisy(30_000, 30)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        assert not hasattr(model, "tree_")
    """)
