"""A seed fixes the model, bit for bit, for any thread count and CPU level."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.workloads import dense
from tests.exactness.comparing import model_bytes
from tests.exactness.problems import (
    ALL_WEIGHTS,
    CPU_LEVELS,
    Problem,
    examples,
    problems,
    tunings,
)
from tests.reference.growing import Rules

options = st.fixed_dictionaries(
    {"random_state": st.integers(0, 99)},
    optional={
        "max_features": st.sampled_from([0.3, 0.7]),
        "splitter": st.sampled_from(["best", "random"]),
        "max_leaf_nodes": st.integers(2, 40),
    },
)


def assert_repeatable(problem, tuning, **params):
    expected = model_bytes(problem.fit(tuning | {"cpu": "portable"}, n_jobs=1, **params))
    for cpu, threads in zip(CPU_LEVELS, (5, 3, 2), strict=True):
        model = problem.fit(tuning | {"cpu": cpu}, n_jobs=threads, **params)
        assert model_bytes(model) == expected, f"{cpu} on {threads} threads"


@examples(150)
@given(
    problems(rows=(1, 600), features=(1, 20), weights=ALL_WEIGHTS)
    | problems(rows=(1, 600), levels=(2, 30), weights=ALL_WEIGHTS),
    tunings,
    options,
)
def test_small_models_are_repeatable(problem, tuning, params):
    assert_repeatable(problem, tuning | {"parallel_cells": 0}, **params)


@pytest.mark.parametrize(
    ("criterion", "target", "params"),
    [
        ("gini", "binary", {}),
        ("gini", "binary", {"max_bins": 32}),
        ("entropy", 5, {"max_depth": 9}),
        ("squared_error", "regression", {"max_features": 5}),
        ("squared_error", "outputs", {"max_leaf_nodes": 200}),
        ("poisson", "counts", {"max_depth": 6}),
    ],
    ids=str,
)
def test_large_models_are_repeatable(criterion, target, params):
    X, y = dense(100_000, 12, target)
    weights = np.random.default_rng(0).random(len(X))
    problem = Problem(X, y.reshape(len(X), -1), weights, Rules(criterion))
    assert_repeatable(problem, {}, random_state=0, **params)


@examples(40)
@given(problems(), tunings)
def test_tree_that_sees_all_features_needs_no_seed(problem, tuning):
    first, second = (model_bytes(problem.fit(tuning, random_state=seed)) for seed in (None, 1))
    assert first == second
