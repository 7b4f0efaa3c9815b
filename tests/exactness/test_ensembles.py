"""Every tree of an ensemble takes the decisions that the reference would, on what it was given."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import dtrs
import dtrs.dask
from dtrs._utils.tuning import tuned
from tests.cluster.in_process import fit_in_blocks
from tests.exactness.comparing import assert_best_decisions, replay
from tests.exactness.problems import (
    ORDINARY_COLUMNS,
    ORDINARY_WEIGHTS,
    STOPPING_RULES,
    examples,
    problems,
    seeds,
    tunings,
)
from tests.support import assert_same_tree

RULES = {name: STOPPING_RULES[name] for name in ["max_depth"]} | {
    "min_samples_leaf": st.integers(1, 8)
}
EXACT_WEIGHTS = {name: ORDINARY_WEIGHTS[name] for name in ["none", "counts", "eighths"]}


def plain(**options):
    return problems(**{"outputs": (1,), "stopping_rules": RULES, "rows": (2, 60)} | options)


def fit(name, problem, tuning, X=None, **params):
    limits = {name: getattr(problem.rules, name) for name in RULES} if "Ada" not in name else {}
    model = getattr(dtrs, name)(**limits, **params, n_jobs=2)
    with tuned(**tuning):
        return model.fit(problem.X if X is None else X, problem.y, problem.sample_weight)


@examples(100)
@given(plain(criteria=["gini", "entropy", "squared_error"]), tunings, seeds)
def test_a_forest_fits_its_draws(problem, tuning, seed):
    params = {"n_estimators": 2, "max_features": None, "criterion": problem.rules.criterion}
    forest = fit(f"RandomForest{problem.kind}", problem, tuning, random_state=seed, **params)
    counts = np.bincount(forest.estimators_samples_[1], minlength=len(problem.X))
    drawn = replace(problem, weights=counts.astype(float))
    assert_best_decisions(forest[1], drawn, ordered_ties=False)


@examples(100)
@given(plain(criteria=["gini", "squared_error"]), tunings, seeds)
def test_extra_trees_do_not_depend_on_the_layout(problem, tuning, seed):
    params = {"n_estimators": 1, "max_features": 2, "random_state": seed}
    one, other = (
        fit(f"ExtraTrees{problem.kind}", problem, sizes, **params) for sizes in (tuning, {})
    )
    assert_same_tree(one[0], other[0])


@examples(100)
@given(plain(criteria=["squared_error"]), tunings, seeds)
def test_gradient_boosting_fits_the_residuals(problem, tuning, seed):
    params = {"n_estimators": 2, "learning_rate": 0.5, "random_state": seed}
    model = fit("GradientBoostingRegressor", problem, tuning, **params)
    residuals = problem.y - next(model.staged_predict(problem.X))
    assert_best_cuts(model.estimators_[1, 0], replace(problem, Y=residuals[:, np.newaxis]))


@examples(100)
@given(plain(criteria=["gini"], classes=(2,), rows=(10, 60)), tunings, seeds)
def test_adaboost_fits_the_reweighted_rows(problem, tuning, seed):
    base = dtrs.DecisionTreeClassifier(max_depth=2)
    first = base.fit(problem.X, problem.y, problem.sample_weight)
    assume(0.51 < first.score(problem.X, problem.y, problem.weights) < 1)
    params = {"estimator": base, "n_estimators": 2, "random_state": seed}
    model = fit("AdaBoostClassifier", problem, tuning, **params)
    assume(len(model) == 2)
    wrong = model[0].predict(problem.X) != problem.y
    weights = problem.weights * np.exp(model.estimator_weights_[0] * wrong)
    rules = replace(problem.rules, max_depth=2, min_samples_leaf=1)
    assert_best_cuts(model[1], replace(problem, weights=weights, rules=rules))


@examples(150)
@given(
    plain(
        criteria=["squared_error"], columns=ORDINARY_COLUMNS, weights=EXACT_WEIGHTS, features=(1, 9)
    ),
    tunings,
    seeds,
    st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_histogram_boosting_is_exact_on_few_values(problem, tuning, seed, container):
    params = {"max_iter": 2, "max_leaf_nodes": None, "learning_rate": 0.5, "random_state": seed}
    model = fit("HistGradientBoostingRegressor", problem, tuning, container(problem.X), **params)
    residuals = problem.y - next(model.staged_predict(problem.X))
    assert_best_cuts(model.estimators_[1, 0], replace(problem, Y=residuals[:, np.newaxis]))


def assert_best_cuts(tree, problem):
    """No cut beats a node's own, and none gains anything in a leaf, but for rounding."""
    nodes, grower = replay(tree, problem), problem.grower
    slack = 1e-9 * nodes[0].cost + 1e-24 * problem.weights.sum()
    for node, value in zip(nodes, tree.tree_.value, strict=True):
        gains = grower.gains(node, 0)
        # Residuals that are equal here may differ in their last bit in the booster.
        taken = gains[node.split] if node.children and np.ptp(problem.Y[node.rows]) > 0 else 0
        assert max(gains.values(), default=0) <= taken + slack
        assert_allclose(value[:, : node.value.shape[-1]], node.value, atol=1e-9)


def flags_and_levels(rows=6000):
    """Return rare flags, a few numbers, and a column of many levels of which most are rare."""
    rng = np.random.default_rng(0)
    X = (rng.random((rows, 150)) < 0.01) * rng.integers(-1, 3, (rows, 150)).astype(float)
    X[:, 1:3] = rng.integers(0, 50, (rows, 2))
    X[:, 0] = (2000 * rng.random(rows) ** 4).astype(int)
    X[rng.random(X.shape) < 0.002] = np.nan
    score = np.nan_to_num(X[:, 3:] @ rng.normal(size=147) + np.sin(X[:, 0]) + X[:, 1] / 25 - 1)
    return X, score + rng.normal(size=rows) / 4


@pytest.mark.parametrize("rows", [6000, 70_000])
def test_boosting_is_the_same_in_every_layout(rows):
    """In memory, these columns are listed and pooled. In a block they are summed one by one."""
    X, y = flags_and_levels(rows)
    params = {
        "max_iter": 2,
        "categorical_features": [0],
        "early_stopping": False,
        "random_state": 0,
    }
    listed = dtrs.HistGradientBoostingRegressor(**params).fit(X, y)
    plainly = fit_in_blocks(dtrs.dask.HistGradientBoostingRegressor(**params), X, y)
    assert listed.feature_importances_[0] > 0.1
    shuffled = np.random.default_rng(0).permuted(X, axis=0)
    assert_allclose(listed.predict(shuffled), plainly.predict(shuffled), atol=1e-9)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "ExtraTreeClassifier"])
def test_a_table_of_rare_flags_gives_the_same_tree_as_a_sparse_copy_or_not(name):
    X, score = flags_and_levels(1500)
    X, y = X[:, 3:], score > 0
    # With a limit on its depth that is so low, a table is not copied.
    copied, plainly = (getattr(dtrs, name)(max_depth=depth, random_state=0) for depth in (16, 15))
    upper = copied.fit(X, y).tree_.compute_node_depths() <= 15
    inner = plainly.fit(X, y).tree_.compute_node_depths() <= 15
    for array in ["feature", "threshold", "n_node_samples"]:
        assert_allclose(getattr(copied.tree_, array)[upper], getattr(plainly.tree_, array)[inner])
