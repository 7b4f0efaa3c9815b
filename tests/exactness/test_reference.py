"""The reference is checked too: against known values, and against scikit-learn's trees."""

from functools import partial

import numpy as np
import pytest
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.exactness.comparing import assert_best_decisions, replay
from tests.exactness.problems import ORDINARY_COLUMNS, ORDINARY_WEIGHTS, examples, problems
from tests.reference import criteria
from tests.reference.pruning import pruning_path

# Scikit-learn rounds features to float32, and splits pure nodes if its sums of weights round.
exact_problems = partial(
    problems,
    columns=ORDINARY_COLUMNS,
    weights={kind: ORDINARY_WEIGHTS[kind] for kind in ("none", "counts", "eighths")},
    targets={"whole": np.round},
)


def scikit_learn_tree(problem):
    model = problem.estimator(sklearn.tree, random_state=0)
    return model.fit(problem.X, problem.y, sample_weight=problem.weights)


@pytest.mark.parametrize(
    ("criterion", "y", "weights", "impurity"),
    [
        ("entropy", [0, 1], [9, 5], 0.9402859586706311),
        ("gini", [0, 1], [9, 5], 90 / 196),
        ("gini", [0, 1], [1e30, 1e-30], 2e-60),
        ("squared_error", [1, 2, 6], [1, 1, 1], 14 / 3),
        ("squared_error", [0.1, 1.1], [1e30, 1e-30], 1e-60),
        ("absolute_error", [1, 2, 6], [1, 1, 3], 9 / 5),
        ("poisson", [0, 2], [1, 1], np.log(2)),
        ("poisson", [2**40 - 1, 2**40 + 1], [1, 1], 2**-41),
        ("poisson", [0.1, 0], [1e30, 1e-30], 1e-61),
    ],
)
def test_known_impurities(criterion, y, weights, impurity):
    cost = criteria.cost(criterion, np.array([y]).T, np.array([weights], dtype=float))
    assert_allclose(cost / sum(weights), [impurity], rtol=1e-12)


@examples(150)
@given(
    exact_problems(max_leaf_nodes=st.none() | st.integers(2, 12)) | exact_problems(monotonic=True)
)
def test_reference_agrees_with_each_decision_of_scikit_learn(problem):
    assert_best_decisions(scikit_learn_tree(problem), problem, tie=1e-9, ordered_ties=False)


@examples(30)
@given(exact_problems())
def test_reference_pruning_path_is_scikit_learns(problem):
    model = scikit_learn_tree(problem)
    path = model.cost_complexity_pruning_path(problem.X, problem.y, problem.weights)
    last_of_ties = np.append(np.diff(path.ccp_alphas) > 1e-12, True)
    expected = path.ccp_alphas[last_of_ties], path.impurities[last_of_ties]
    assert_allclose(pruning_path(replay(model, problem)[0], 1e-12), expected, atol=1e-12)
