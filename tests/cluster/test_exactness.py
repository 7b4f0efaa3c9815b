"""However the rows are cut into blocks, the tree is the one that they give together."""

import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
import dtrs.dask
from dtrs._utils.tuning import tuned
from tests.cluster.in_process import fit_in_blocks
from tests.exactness.comparing import assert_best_decisions, thresholds
from tests.exactness.problems import (
    ALL_WEIGHTS,
    EXTREME_TARGETS,
    examples,
    problems,
    seeds,
    tunings,
)
from tests.support import noisy

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")

CRITERIA = ["gini", "entropy", "squared_error", "poisson"]
# Nothing moves; nodes of a few rows do; and most do.
message_sizes = st.sampled_from([1, 1000, 4000, 2**25])


def spreadable(**options):
    return problems(**{"criteria": CRITERIA, "outputs": (1,)} | options)


def fit(problem, tuning, seed, message_bytes, **params):
    rng = np.random.default_rng(seed)
    cuts = np.sort(rng.integers(0, len(problem.X) + 1, rng.choice([0, 1, 2, 4, 12])))
    model = problem.estimator(dtrs.dask, **params)
    with tuned(**tuning):
        return fit_in_blocks(
            model, problem.X, problem.y, problem.sample_weight, cuts, message_bytes
        )


def assert_equal_trees(spread, local):
    one, other = (model._model.tree.core.node_arrays() for model in (spread, local))
    for name in ["children_left", "feature", "missing_go_to_left", "n_node_samples"]:
        assert_array_equal(one[name], other[name], err_msg=name)
    assert_array_equal(thresholds(spread), thresholds(local))
    assert_allclose(spread.tree_.value, local.tree_.value, rtol=1e-11, atol=1e-14)
    assert_allclose(one["impurity"], other["impurity"], rtol=1e-9)
    assert_allclose(one["weighted_n_node_samples"], other["weighted_n_node_samples"], rtol=1e-12)


@examples(150)
@given(spreadable(max_leaf_nodes=st.none() | st.integers(2, 12)), tunings, seeds, message_sizes)
def test_every_decision_is_the_reference(problem, tuning, seed, message_bytes):
    assert_best_decisions(fit(problem, tuning, seed, message_bytes), problem)


@examples(80)
@given(spreadable(weights=ALL_WEIGHTS, targets=EXTREME_TARGETS), tunings, seeds, message_sizes)
def test_extreme_weights_and_targets(problem, tuning, seed, message_bytes):
    model = fit(problem, tuning, seed, message_bytes)
    assert_best_decisions(model, problem, tie=1e-9, ordered_ties=False)


@examples(50)
@given(spreadable(monotonic=True), tunings, seeds, message_sizes)
def test_monotonic_constraints(problem, tuning, seed, message_bytes):
    assert_equal_trees(fit(problem, tuning, seed, message_bytes), problem.fit(tuning))


@examples(60)
@given(
    spreadable(levels=(2, 12), min_samples_category=st.sampled_from([1, 4])),
    tunings,
    seeds,
    message_sizes,
)
def test_categories(problem, tuning, seed, message_bytes):
    assert_equal_trees(fit(problem, tuning, seed, message_bytes), problem.fit(tuning))


@examples(40)
@given(
    spreadable(rows=(100, 200), levels=(11, 30), min_samples_category=st.just(3)),
    tunings,
    seeds,
    message_sizes,
)
def test_gains_beyond_chance(problem, tuning, seed, message_bytes):
    spread, local = fit(problem, tuning, seed, message_bytes), problem.fit(tuning)
    assert_equal_trees(spread, local)
    assert_allclose(spread.feature_importances_, local.feature_importances_, atol=1e-6)


@examples(60)
@given(
    spreadable(features=(2, 8)), tunings, seeds, message_sizes, st.sampled_from([None, 2, 5, 300])
)
def test_drawn_features_and_bins(problem, tuning, seed, message_bytes, max_bins):
    params = {"max_features": 1 + seed % 3, "max_bins": max_bins, "random_state": seed}
    spread = fit(problem, tuning, seed, message_bytes, **params)
    assert_equal_trees(spread, problem.fit(tuning, **params))


def large_table(rows=60_000):
    rng = np.random.default_rng(0)
    X, score = noisy(rows, 6)
    X[:, 2] = np.exp(9 * X[:, 2])
    X[rng.random(rows) < 0.2, 1] = np.nan
    X[:, 3], X[:, 4] = rng.integers(0, 3000, rows), rng.integers(0, 400, rows)
    return X, score + np.sin(X[:, 3]) * 3 + X[:, 4] % 2, rng.integers(0, 4, rows) / 4


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [{"min_samples_leaf": 3}, {"max_depth": 5, "max_bins": 100}, {"max_leaf_nodes": 40}],
    ids=str,
)
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_large_tables_within_the_message_limit(kind, params, weighted, caplog):
    X, score, weights = large_table()
    y = np.digitize(score, [-1, 1]) if kind == "Classifier" else score
    weights, limit = weights if weighted else None, 1_000_000
    params = params | {"categorical_features": [3, 4]}
    spread = getattr(dtrs.dask, f"DecisionTree{kind}")(**params)
    with caplog.at_level(logging.DEBUG, "dtrs.dask"):
        fit_in_blocks(spread, X, y, weights, np.arange(1, 11) ** 2 * 500, limit)
    assert_equal_trees(spread, getattr(dtrs, f"DecisionTree{kind}")(**params).fit(X, y, weights))
    assert 0 < max(record.args[2] for record in caplog.records) <= limit


def test_noise_is_searched_without_sending_the_rows(caplog):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3_000_000, 2)), rng.integers(0, 2, 3_000_000)
    with caplog.at_level(logging.DEBUG, "dtrs.dask"):
        spread = fit_in_blocks(dtrs.dask.DecisionTreeClassifier(max_depth=1), X, y, cuts=[10**6])
    assert_equal_trees(spread, dtrs.DecisionTreeClassifier(max_depth=1).fit(X, y))
    assert sum(record.args[1] for record in caplog.records) < X.nbytes / 2


def test_the_leader_holds_only_some_nodes_rows_at_once(caplog):
    rng, limit = np.random.default_rng(0), 50_000
    X = rng.normal(size=(400_000, 8))
    y = np.sign(X[:, :4]) @ [8, 4, 2, 1] + rng.normal(size=len(X))  # Sixteen nodes of noise.
    spread = dtrs.dask.DecisionTreeRegressor(max_depth=5)
    with caplog.at_level(logging.DEBUG, "dtrs.dask"):
        fit_in_blocks(spread, X, y, cuts=[200_000], message_bytes=limit)
    assert_equal_trees(spread, dtrs.DecisionTreeRegressor(max_depth=5).fit(X, y))
    trips = [record.args[1] for record in caplog.records if record.args[0] == 4]
    assert max(trips) < 2 * 16 * limit < sum(trips) / 4  # Each of two shards sends 16 messages.


@pytest.mark.parametrize("params", [{"categorical_features": [0]}, {"monotonic_cst": [1]}])
def test_rounding_does_not_decide_among_equal_means(params):
    rng = np.random.default_rng(0)
    for _ in range(20):
        X, y = np.arange(12.0)[:, np.newaxis] // 3, np.tile([-0.3, 0.1, 0.2], 4)
        order = rng.permutation(12)
        spread = dtrs.dask.DecisionTreeRegressor(**params)
        fit_in_blocks(spread, X[order], y[order], cuts=[5, 7], message_bytes=1)
        local = dtrs.DecisionTreeRegressor(**params).fit(X, y)
        assert_array_equal(spread.apply(X), local.apply(X))
        assert local.get_n_leaves() == 4
