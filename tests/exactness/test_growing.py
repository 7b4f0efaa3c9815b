"""The default splitter grows the reference tree, on whichever path the tuning sends it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from tests.exactness.comparing import assert_best_decisions, assert_same_tree
from tests.exactness.problems import (
    ALL_WEIGHTS,
    CRITERIA,
    EXTREME_TARGETS,
    EXTREME_WEIGHTS,
    ORDINARY_WEIGHTS,
    Problem,
    examples,
    problems,
    tunings,
)
from tests.reference.growing import Rules

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)
every_path = pytest.mark.parametrize("tuning", [{}, {"sorted_rows": 0, "bins": 2}], ids=str)


def column_problem(x, y, criterion, **rules):
    X = np.array(x, dtype=float).reshape(len(y), -1)
    return Problem(X, np.array([y]).T, np.ones(len(y)), Rules(criterion, **rules))


@every_criterion
@examples(150)
@given(data=st.data(), tuning=tunings)
def test_tree_equals_reference(criterion, data, tuning):
    problem = data.draw(problems([criterion]))
    assert_same_tree(problem.fit(tuning), problem.grower.grow(), problem)


@examples(100)
@given(problems(), tunings)
def test_float32_tree_equals_reference(problem, tuning):
    with np.errstate(over="ignore"):
        problem = replace(problem, X=problem.X.astype(np.float32))
    assert_same_tree(problem.fit(tuning), problem.grower.grow(), problem)


@every_criterion
@examples(60)
@given(data=st.data(), tuning=tunings)
def test_weights_of_any_magnitude(criterion, data, tuning):
    problem = data.draw(problems([criterion], weights=EXTREME_WEIGHTS))
    assert_best_decisions(problem.fit(tuning), problem)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@examples(60)
@given(data=st.data(), tuning=tunings)
def test_targets_of_any_magnitude(criterion, data, tuning):
    problem = data.draw(problems([criterion], targets=EXTREME_TARGETS, weights=ALL_WEIGHTS))
    assert_best_decisions(problem.fit(tuning), problem)


@examples(80)
@given(
    problems(stopping_rules={}, weights={"counts": ORDINARY_WEIGHTS["counts"]}),
    st.sampled_from([0.1, 1 / 3, 1e-30, 1e30]),
    tunings,
)
def test_unit_of_weight_changes_nothing(problem, unit, tuning):
    expected = problem.fit(tuning).tree_
    scaled = replace(problem, weights=problem.weights * unit).fit(tuning).tree_
    assert_array_equal(scaled.feature, expected.feature)
    assert_array_equal(scaled.threshold, expected.threshold)
    assert_allclose(scaled.value, expected.value, atol=1e-12)


@examples(150)
@given(problems(max_leaf_nodes=st.integers(2, 16)), tunings)
def test_best_first_expands_the_largest_gain(problem, tuning):
    assert_best_decisions(problem.fit(tuning), problem)


@every_path
def test_best_first_takes_the_lowest_id_among_equal_gains(tuning):
    y = [0, 1, 8, 9, 64, 65, 72, 73]
    for leaves in range(2, 9):
        problem = column_problem(range(8), y, "squared_error", max_leaf_nodes=leaves)
        assert_same_tree(problem.fit(tuning), problem.grower.grow(), problem)


@every_criterion
@examples(60)
@given(data=st.data(), tuning=tunings)
def test_monotonic_constraints(criterion, data, tuning):
    leaves = st.none() | st.integers(2, 12)
    problem = data.draw(
        problems([criterion], weights=ALL_WEIGHTS, monotonic=True, max_leaf_nodes=leaves)
    )
    assert_best_decisions(problem.fit(tuning), problem)


@examples(60)
@given(problems(monotonic=True, weights=ALL_WEIGHTS), tunings)
def test_predictions_are_monotonic(problem, tuning):
    model = problem.fit(tuning)
    predict = model.predict_proba if problem.kind == "Classifier" else model.predict
    for feature, direction in enumerate(problem.rules.monotonic_cst):
        x = problem.X[:, feature]
        values = np.union1d(x[~np.isnan(x)], [0])
        probes = problem.X.repeat(len(values), axis=0)
        probes[:, feature] = np.tile(values, len(problem.X))
        curves = predict(probes).reshape(len(problem.X), len(values), -1)[:, :, -1]
        assert (direction * np.diff(curves) >= 0).all()


@every_path
@every_criterion
@pytest.mark.parametrize("monotonic_cst", [None, [1, 0]])
def test_split_that_gains_nothing_is_taken(criterion, monotonic_cst, tuning):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([0, 1, 1, 0]) + (criterion == "poisson")
    problem = column_problem(X, y, criterion, monotonic_cst=monotonic_cst)
    model = problem.fit(tuning)
    assert_same_tree(model, problem.grower.grow(), problem)
    assert model.get_n_leaves() == 4


@every_path
@pytest.mark.parametrize(
    ("criterion", "gain"),
    [("gini", 0.5), ("entropy", 1.0), ("squared_error", 0.25), ("absolute_error", 0.5)],
)
def test_gain_equal_to_min_impurity_decrease_splits(criterion, gain, tuning):
    problem = column_problem(range(6), [0, 0, 0, 1, 1, 1], criterion)
    assert problem.fit(tuning, min_impurity_decrease=gain).get_n_leaves() == 2
    assert problem.fit(tuning, min_impurity_decrease=gain * (1 + 1e-9)).get_n_leaves() == 1


@examples(200)
@given(
    problems(features=(1, 8)),
    st.sampled_from([0, 0.5, 0.9]),
    st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_matrix]),
    tunings,
)
def test_sparse_tree_equals_reference(problem, zeros, container, tuning):
    X = np.where(np.random.default_rng(0).random(problem.X.shape) < zeros, 0, problem.X)
    dense, sparse = replace(problem, X=X), replace(problem, X=container(X))
    model = sparse.fit(tuning)
    assert_same_tree(model, dense.grower.grow(), dense)
    assert_array_equal(model.apply(sparse.X), model.apply(X))


@pytest.mark.parametrize("heavy", [1e24, 1e27, 1e30])
def test_poisson_impurity_with_a_heavy_zero(heavy):
    problem = replace(column_problem([0, 0], [3.0, 0.0], "poisson"), weights=np.array([1, heavy]))
    assert_same_tree(problem.fit({}), problem.grower.grow(), problem)


def test_poisson_impurity_of_zeros_beside_light_outliers():
    y = [2.5788400321005438e60, 0, 0, 0, 5.626130052964422e59, 0]
    weights = [1.2351192220969073e-27, 31929.347346828978, 0.0023579081502835561]
    weights += [658955588353422.38, 1.9730943410972452e-17, 22427558.175160311]
    model = dtrs.DecisionTreeRegressor(criterion="poisson").fit(np.zeros((6, 1)), y, weights)
    assert_allclose(model.tree_.impurity, [1.2227972319816023e30], rtol=1e-12)
