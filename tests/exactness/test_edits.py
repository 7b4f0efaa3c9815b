"""After any chain of edits, a tree's nodes describe the rows that reach them."""

import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.exactness.comparing import assert_nodes_describe_rows, model_bytes
from tests.exactness.problems import ALL_WEIGHTS, examples, problems, seeds

# The refusals that a split which is forced at random may meet.
REFUSALS = ("leaves a side", "would exceed", "finds no split")

any_problem = (
    problems(rows=(4, 70))
    | problems(rows=(4, 70), levels=(2, 15))
    | problems(["gini", "squared_error", "poisson"], rows=(4, 70), weights=ALL_WEIGHTS)
)
edits = st.lists(st.sampled_from(["at", "feature", "regrown", "rounded", "pruned"]), max_size=4)


def edited(model, problem, edit, rng):
    X, y, weights = problem.X, problem.y, {"sample_weight": problem.sample_weight}
    node, feature = rng.integers(model.tree_.node_count), int(rng.integers(X.shape[1]))
    if edit == "pruned":
        return model.pruned(nodes=node)
    if edit == "rounded":
        return model.rounded(X, y, **weights)
    if edit == "regrown":
        return model.regrown(X, y, node, **weights)
    values = X[np.isfinite(X[:, feature]), feature]
    at = rng.choice(values) if edit == "at" and len(values) else None
    try:
        return model.regrown(X, y, node, feature, at, **weights)
    except ValueError as error:
        assert any(refusal in str(error) for refusal in REFUSALS), error
        return model


@examples(100)
@given(any_problem, edits, seeds)
def test_nodes_describe_their_rows(problem, chain, seed):
    model, rng = problem.fit({}), np.random.default_rng(seed)
    for edit in chain:
        model = edited(model, problem, edit, rng)
        assert_nodes_describe_rows(model, problem)
    assert model.get_depth() <= (problem.rules.max_depth or np.inf)
    loaded = pickle.loads(pickle.dumps(model))
    assert model_bytes(loaded) == model_bytes(model)
    assert_array_equal(loaded.apply(problem.X), model.apply(problem.X))
    refitted = model.refitted(problem.X, problem.y, sample_weight=problem.sample_weight)
    assert_array_equal(refitted.apply(problem.X), model.apply(problem.X))
    assert_nodes_describe_rows(refitted, problem)


@examples(40)
@given(problems(rows=(4, 70), missing_shares=[0], monotonic=True), edits, seeds)
def test_monotonic_constraints_hold(problem, chain, seed):
    model, rng = problem.fit({}), np.random.default_rng(seed)
    for edit in chain:
        model = edited(model, problem, edit, rng)
    predict = getattr(model, "predict_proba", model.predict)
    for feature, sign in enumerate(problem.rules.monotonic_cst):
        grid = np.unique(problem.X[:, feature])
        rows = np.repeat(problem.X, len(grid), axis=0)
        rows[:, feature] = np.tile(grid, len(problem.X))
        curves = predict(rows).reshape(len(problem.X), len(grid), -1)[..., -1]
        assert_allclose(np.minimum(sign * np.diff(curves), 0), 0, atol=1e-12)
