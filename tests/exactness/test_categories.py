"""Category splits are the best subsets, and names and ids are not memorised."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtrs
from benchmarks.accuracy import native_and_ordinal_scores, titanic_scores
from dtrs._utils.tuning import tuned
from tests.exactness.comparing import (
    assert_best_decisions,
    assert_same_routes,
    assert_same_tree,
    replay,
    with_own_thresholds,
)
from tests.exactness.problems import (
    CRITERIA,
    EXTREME_WEIGHTS,
    STOPPING_RULES,
    examples,
    problems,
    tunings,
)
from tests.shared_data import needs_shared


@pytest.mark.parametrize("criterion", CRITERIA)
@examples(50)
@given(data=st.data(), tuning=tunings)
def test_few_levels_are_searched_exhaustively(criterion, data, tuning):
    most = 5 if criterion == "absolute_error" else 9  # Missing values make one more.
    problem = data.draw(problems([criterion], levels=(2, most), features=(1, 3)))
    assert_best_decisions(problem.fit(tuning), problem)


@examples(25)
@given(
    problems(
        ["gini", "entropy", "squared_error"],
        rows=(50, 80),
        features=(1, 1),
        levels=(11, 12),
        missing_shares=[0, 0.1],
        classes=[2],
        outputs=[1],
        stopping_rules={"max_depth": STOPPING_RULES["max_depth"]},
    ),
    tunings,
)
def test_many_levels_are_split_optimally_for_one_number(problem, tuning):
    assert_best_decisions(problem.fit(tuning), problem)


@examples(100)
@given(
    problems(levels=(2, 5), weights=EXTREME_WEIGHTS)
    | problems(levels=(2, 5), monotonic=True)
    | problems(levels=(2, 5), max_leaf_nodes=st.integers(2, 10)),
    tunings,
)
def test_categories_combine_with_other_rules(problem, tuning):
    assert_best_decisions(problem.fit(tuning), problem)


@examples(80)
@given(problems(levels=(2, 5), min_samples_category=st.integers(2, 12)), tunings)
def test_rare_levels_are_pooled(problem, tuning):
    assert_best_decisions(problem.fit(tuning), problem)


@examples(80)
@given(problems(levels=(2, 40), rows=(1, 120), min_samples_category=st.integers(1, 5)), tunings)
def test_absent_and_unseen_levels_go_with_the_rare_ones(problem, tuning):
    model = problem.fit(tuning)
    nodes = replay(model, problem)
    assert_same_tree(model, nodes, problem)
    rng = np.random.default_rng(0)
    probes = rng.permuted(problem.X.repeat(3, axis=0), axis=0)
    probes[rng.random(probes.shape) < 0.1] = np.nan
    probes[rng.random(probes.shape) < 0.1] = 99
    # A threshold may be a short decimal beside the midpoint, and a probe may lie between the two.
    assert_same_routes(model, with_own_thresholds(model, nodes), probes)


@pytest.mark.parametrize("rows_per_id", [1, 2, 4])
@pytest.mark.parametrize("rows", [400, 20_000])
@pytest.mark.parametrize("task", ["two classes", "four classes", "regression"])
def test_ids_are_not_memorised(task, rows, rows_per_id):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2 * rows, 2)), columns=["a", "b"])
    y = table["a"] + table["b"] / 2 + rng.normal(size=2 * rows)
    table["id"] = [f"customer {n}" for n in rng.integers(rows // rows_per_id, size=2 * rows)]
    if task == "regression":
        model = dtrs.DecisionTreeRegressor(max_depth=3)
    else:
        model = dtrs.DecisionTreeClassifier(max_depth=3)
        y = pd.qcut(y, 2 if task == "two classes" else 4, labels=False)
    with_ids, without = (
        model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for X in (table, table[["a", "b"]])
    )
    assert with_ids >= without - 0.02


def test_many_levels_that_matter_are_used_by_default():
    rng = np.random.default_rng(0)
    shop = rng.integers(500, size=60_000)
    X, y = pd.DataFrame({"shop": shop.astype(str)}), rng.random(500)[shop] < 0.5
    assert dtrs.DecisionTreeClassifier(max_depth=1).fit(X, y).score(X, y) == 1


@needs_shared
def test_titanic_names_and_tickets_do_no_harm():
    with_them, without = titanic_scores()
    assert without > 0.78
    assert with_them >= without - 0.02


@needs_shared
def test_categories_score_as_well_as_ordinal_codes():
    results = native_and_ordinal_scores(10_000, max_depth=6)
    assert np.mean([native.score - ordinal.score for _, native, ordinal in results]) >= 0.005


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("tuning", [{}, {"ranked_rows": 0}, {"sorted_rows": 0}], ids=str)
def test_levels_with_equal_means_are_taken_in_order(criterion, tuning):
    """Only a cut among the eleven levels whose mean is 2 leaves enough rows on each side."""
    sizes = [71, 6, 60, 18, 42, 30, 54, 12, 36, 24, 48, 66, 95]
    levels, rng = np.repeat(np.arange(13), sizes), np.random.default_rng(0)
    tied = [rng.permutation(np.resize([0, 1, 1, 2, 3, 5], size)) for size in sizes[1:-1]]
    y = np.concatenate([np.zeros(sizes[0]), *tied, np.full(sizes[-1], 7)])
    # The root splits off other rows, so that the node's sums are derived from its parent's.
    X = np.column_stack([np.arange(853) < len(y), np.resize(levels, 853)])
    model = dtrs.DecisionTreeRegressor(
        criterion=criterion, min_samples_leaf=281, categorical_features=[1], min_samples_category=1
    )
    with tuned(**tuning):
        model.fit(X, np.r_[y, np.full(853 - len(y), 11)])
    assert ((model.predict(X[: len(y)]) < 2) == (levels <= 6)).all()
