"""Histogram boosting's splitter: subsampling, bundled features, and growth on several threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dtrs
import dtrs.dask
from dtrs._utils.tuning import tuned
from tests.cluster.in_process import fit_in_blocks


def mixed_table(rows, seed=0):
    """Return one-hot columns, copies of one column, few and many values, levels and gaps."""
    rng = np.random.default_rng(seed)
    hot, grade = rng.integers(0, 12, rows), rng.integers(0, 9, rows)
    levels = (700 * rng.random(rows) ** 3).astype(int)
    numbers = rng.integers(0, [3, 5, 40, 200], (rows, 4))
    X = np.column_stack([levels, grade, grade // 2, numbers, np.eye(12)[hot]]).astype(float)
    y = np.sin(levels) + np.cos(hot) + grade / 4 + np.sin(numbers).sum(axis=1)
    X[:, 2:7][rng.random((rows, 5)) < 0.03] = np.nan
    return X, y + rng.normal(size=rows)


def regressor(**params):
    params = {"max_iter": 3, "early_stopping": False, "random_state": 0, **params}
    return dtrs.HistGradientBoostingRegressor(categorical_features=[0], **params)


@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rows_left_out_of_the_bag_get_their_scores(rows, container):
    X, y = mixed_table(rows)
    weights = np.arange(rows) % 7
    model = regressor(subsample=0.4, early_stopping=True, validation_fraction=None)
    if container is not np.asarray:
        X = container(X)
        model.set_params(categorical_features=None)
    model.fit(X, y, weights)
    losses = [np.average((y - p) ** 2, weights=weights) / 2 for p in model.staged_predict(X)]
    assert_allclose(-model.train_score_[1:], losses, rtol=1e-12)
    drawn = [tree.tree_.n_node_samples[0] for tree in model.estimators_[:, 0]]
    assert drawn == [int(0.4 * np.count_nonzero(weights))] * 3


@pytest.mark.parametrize("share", [0.03, 0.5, 0.9])
def test_every_row_is_drawn_equally_often(share):
    """A root's value is the mean of its rows' targets, which here spells out who they are."""
    rows, rounds = 40, 2000
    model = dtrs.HistGradientBoostingRegressor(
        subsample=share, max_iter=rounds, learning_rate=1e-300, random_state=0
    )
    y = 2.0 ** np.arange(rows)
    model.fit(np.zeros((rows, 1)), y)
    n_drawn = int(share * rows)
    means = np.array([tree.tree_.value.item() for tree in model.estimators_[:, 0]]) + y.mean()
    bags = np.rint(means * n_drawn).astype(np.int64)[:, np.newaxis] >> np.arange(rows) & 1
    assert set(bags.sum(axis=1)) == {n_drawn}
    rate = n_drawn / rows
    assert np.abs(bags.mean(axis=0) - rate).max() < 4 * np.sqrt(rate * (1 - rate) / rounds)


@pytest.mark.parametrize(
    "params", [{}, {"subsample": 0.6, "max_features": 0.4}, {"max_leaf_nodes": 150}], ids=str
)
@pytest.mark.parametrize("rows", [2000, 35_000])
def test_the_model_is_the_same_on_any_threads_and_instructions(params, rows):
    X, y = mixed_table(rows)
    expected = regressor(n_jobs=1, **params).fit(X, y).predict(X)
    for threads, cpu in [(2, "avx2"), (5, "portable")]:
        with tuned(parallel_cells=64, cpu=cpu):
            model = regressor(n_jobs=threads, **params).fit(X, y)
        assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
@pytest.mark.parametrize("spread", [0, 1.5, 6])
def test_bundled_features_give_the_trees_of_plain_histograms(loss, spread):
    """With a column of so many levels, a block sums each feature by itself."""
    X, y = mixed_table(12_000)
    y, weights = np.exp(y / 3), np.random.default_rng(1).lognormal(0, spread, len(y))
    model = regressor(loss=loss)
    plainly = dtrs.dask.HistGradientBoostingRegressor(**model.get_params())
    fit_in_blocks(plainly, X, y, weights)
    assert_allclose(model.fit(X, y, weights).predict(X), plainly.predict(X), rtol=1e-7)


def assert_a_round_is_the_exact_tree(X, y, weights=None, n_jobs=None, **size):
    model = dtrs.HistGradientBoostingRegressor(
        max_iter=1, learning_rate=1.0, early_stopping=False, n_jobs=n_jobs, **size
    )
    expected = dtrs.DecisionTreeRegressor(**size).fit(X, y, weights).predict(X)
    assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_hundreds_of_one_hot_columns_give_the_exact_tree(n_jobs):
    """Their few bundles are shared out among several groups."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 60, (12_000, 5))
    X = np.eye(60, dtype=np.float32)[codes].reshape(len(codes), -1)
    y = np.sin(codes + np.arange(5)).sum(axis=1) + rng.normal(size=len(X))
    assert_a_round_is_the_exact_tree(X, y, None, n_jobs, max_leaf_nodes=31, min_samples_leaf=20)


@pytest.mark.parametrize("rows", [2000, 60_000])
@pytest.mark.parametrize("min_samples_leaf", [5, 20])
@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_columns_from_full_to_rare_give_the_exact_tree(rows, min_samples_leaf, weighted):
    rng = np.random.default_rng(rows)
    values = rng.choice([-2, -1, 1, 2, 3, 4, np.nan], (rows, 80))
    X = np.where(rng.random((rows, 80)) < np.geomspace(1, 0.002, 80), values, 0)
    y = np.nan_to_num(X, nan=5) @ rng.normal(size=80) + rng.normal(size=rows)
    weights = rng.uniform(0.5, 2, rows) if weighted else None
    assert_a_round_is_the_exact_tree(
        sparse.csr_array(X), y, weights, max_leaf_nodes=100, min_samples_leaf=min_samples_leaf
    )


@pytest.mark.parametrize("missing_is_high", [False, True])
def test_a_full_bin_and_missing_values_are_counted_and_routed(missing_is_high):
    """One bin has far more rows than a packed bin holds, and every byte is some bin's code."""
    rows = np.arange(60_000)
    x = np.where(rows % 3, 0.0, rows // 3 % 255)
    x[rows % 11 == 0] = np.nan
    y = np.where(np.isnan(x), missing_is_high, x > 200).astype(float)
    model = dtrs.HistGradientBoostingRegressor(max_iter=1, learning_rate=1.0, early_stopping=False)
    model.fit(x[:, np.newaxis], y)
    assert model.estimators_[0, 0].tree_.n_node_samples.tolist() == [60_000, (1 - y).sum(), y.sum()]
    assert_allclose(model.predict(x[:, np.newaxis]), y, atol=1e-9)


def many_levels(rows, levels, effect):
    """Return a column of common and rare levels with gaps, and one of numbers."""
    rng = np.random.default_rng(2)
    codes = (levels * rng.random(rows) ** 2).astype(int)
    X = np.column_stack([codes, rng.integers(0, 50, rows)]).astype(float)
    y = effect * rng.standard_t(4, levels)[codes] + np.sin(X[:, 1] / 8) + rng.normal(size=rows)
    X[rng.random(rows) < 0.02, 0] = np.nan
    return X, y


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"l2_regularization": 30.0},
        {"min_samples_leaf": 3000},
        {"min_samples_category": 1},
        {"min_samples_category": 4, "loss": "gamma"},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("rows", "levels", "effect"), [(70_000, 600, 0.3), (30_000, 3000, 0.5), (15_000, 12_000, 5)]
)
def test_many_levels_give_the_trees_of_plain_histograms(rows, levels, effect, params):
    """A block has a bin for every level, and sorts them all. The strongest column is decisive."""
    X, y = many_levels(rows, levels, effect)
    y = np.abs(y) if "loss" in params else y
    model = regressor(learning_rate=0.5, **params)
    plainly = dtrs.dask.HistGradientBoostingRegressor(**model.get_params())
    fit_in_blocks(plainly, X, y)
    assert model.fit(X, y).feature_importances_[0] > 0
    X[::7, 0] += levels
    assert_allclose(model.predict(X), plainly.predict(X), rtol=1e-7, atol=1e-9)


def test_a_table_of_nothing_but_many_levels_is_split():
    X, y = many_levels(20_000, 400, 5)
    assert regressor(learning_rate=1.0).fit(X[:, :1], y).score(X[:, :1], y) > 0.9


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_wide_weights_give_the_trees_of_histograms_that_are_never_subtracted(loss):
    """The lightest row is lost beside the heaviest, but no leaf is."""
    X, y = mixed_table(12_000)
    X[:, 0] %= 200
    y, weights = np.exp(y / 3), np.random.default_rng(1).lognormal(0, 2.3, len(y))
    assert weights.max() > 2**24 * weights.min()
    model = regressor(loss=loss)
    plainly = dtrs.dask.HistGradientBoostingRegressor(**model.get_params())
    fit_in_blocks(plainly, X, y, weights)
    assert_allclose(model.fit(X, y, weights).predict(X), plainly.predict(X), rtol=1e-7)


def test_no_split_on_levels_loses_under_l2():
    """A loss must not turn into a gain where chance explains more than the whole of it."""
    X, y = many_levels(30_000, 3000, 0.5)
    model = regressor(learning_rate=0.5, l2_regularization=30.0)
    plainly = dtrs.dask.HistGradientBoostingRegressor(**model.get_params())
    fit_in_blocks(plainly, X, y)
    for member in [*model.fit(X, y).estimators_[:, 0], *plainly.estimators_[:, 0]]:
        tree = member.tree_
        costs, inner = tree.impurity * tree.n_node_samples, tree.feature >= 0
        assert (costs > costs[tree.children_left] + costs[tree.children_right])[inner].all()
