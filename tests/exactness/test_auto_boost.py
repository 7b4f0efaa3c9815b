"""On awkward tables AutoBoost gives one finite sum of trees, whatever the threads."""

import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import dtrs
from tests.exactness.problems import (
    ALL_WEIGHTS,
    EXTREME_TARGETS,
    ORDINARY_TARGETS,
    examples,
    problems,
)

AWKWARD = {
    "criteria": ["gini", "squared_error", "absolute_error", "poisson"],
    "rows": (2, 300),
    "weights": ALL_WEIGHTS,
    "targets": ORDINARY_TARGETS | EXTREME_TARGETS,
    "outputs": [1],
    "classes": [2, 2, 3, 5],
}


@examples(30)
@given(problems(**AWKWARD) | problems(levels=(2, 120), **AWKWARD), st.integers(0, 99))
def test_the_model_is_a_finite_and_repeatable_sum(problem, seed):
    X, is_regression = problem.X, problem.kind == "Regressor"
    model = getattr(dtrs, "AutoBoost" + problem.kind)(
        problem.rules.criterion if is_regression else "log_loss",
        effort=0.05,
        categorical_features=problem.rules.categorical_features or None,
        random_state=seed,
        n_jobs=1,
    )

    def scores(model):
        if not is_regression:
            return model.decision_function(X)
        return np.log(model.predict(X)) if model.loss == "poisson" else model.predict(X)

    expected = scores(model.fit(X, problem.y, sample_weight=problem.sample_weight))
    assert np.isfinite(expected).all()
    on_two = clone(model).set_params(n_jobs=2)
    on_two.fit(X, problem.y, sample_weight=problem.sample_weight)
    assert_array_equal(scores(pickle.loads(pickle.dumps(on_two))), expected)
    explained = model.shap_values(X).sum(axis=1) + model.expected_value_
    assert_allclose(explained, expected, rtol=0, atol=1e-9 * max(np.abs(expected).max(), 1e-300))
