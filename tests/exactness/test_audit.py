"""Trees too large for the reference, whose bins hold many rows, have no better cut anywhere."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import tables, workloads
from tests.exactness.audit import audit
from tests.exactness.problems import (
    COLUMNS,
    CRITERIA,
    ORDINARY_TARGETS,
    ORDINARY_WEIGHTS,
    STOPPING_RULES,
    Problem,
    examples,
    problems,
    seeds,
    tunings,
)
from tests.reference.criteria import CLASSIFICATION
from tests.reference.growing import Rules
from tests.shared_data import needs_shared

# The audit finds a child with no positive target by subtraction, so its sums must be exact.
EXACT_WEIGHTS = {kind: ORDINARY_WEIGHTS[kind] for kind in ("none", "counts", "eighths")}


def as_problem(X, y, criterion, weights=None, **rules):
    weights = np.ones(len(y)) if weights is None else weights
    return Problem(X, y.reshape(len(y), -1), weights, Rules(criterion, **rules))


def test_audit_passes_an_exact_tree_and_fails_a_nearly_exact_one():
    X, y = workloads.dense(3000, 12)
    problem = as_problem(X, y, "gini", max_depth=3)
    peer = problem.estimator(sklearn.tree, random_state=0)
    audit(peer.fit(X, y), problem)
    coarse = X.round(1)
    with pytest.raises(AssertionError, match=r"lose .* in gain"):
        audit(peer.fit(coarse, y), replace(problem, X=coarse + (X - coarse) / 4))


@pytest.mark.parametrize("criterion", CRITERIA)
@examples(60)
@given(data=st.data(), tuning=tunings)
def test_few_bins_of_many_rows(criterion, data, tuning):
    whole = criterion in ("absolute_error", "poisson")
    problem = data.draw(
        problems(
            [criterion],
            rows=(100, 2000),
            columns={kind: COLUMNS[kind] for kind in ("normal", "some ties", "any magnitude")},
            weights=EXACT_WEIGHTS if criterion == "poisson" else ORDINARY_WEIGHTS,
            targets={"whole": np.round} if whole else ORDINARY_TARGETS,
            stopping_rules={
                name: STOPPING_RULES[name]
                for name in ("min_samples_leaf", "min_weight_fraction_leaf")
            },
            max_depth=st.integers(2, 6),
        )
    )
    audit(problem.fit(tuning | {"sorted_rows": 0}), problem)


def hidden_step(rng, criterion, rows, classes):
    """Return a problem whose best cuts lie deep inside bins, where the bounds are nearly tight.

    The target is constant over runs of random length along each feature's order, so a bin often
    holds a run of one value and then a run of another, and its edges show little of that.
    """
    X = np.column_stack([rng.permutation(rows) for _ in range(3)]).astype(float)
    runs = rng.integers(3, 60)
    run = np.searchsorted(np.sort(rng.integers(rows, size=runs)), X[:, 0])
    y = run % classes if rng.random() < 0.5 else rng.integers(classes, size=runs + 1)[run]
    # The other features are rivals: blurred copies, whose best cuts are almost as good.
    X[:, 1:] = X[:, :1] + rng.normal(size=(rows, 2)) * rows / rng.choice([30, 300])
    if criterion in CLASSIFICATION:
        y = np.unique(y, return_inverse=True)[1]
    return as_problem(X[:, ::-1], y + (criterion == "poisson"), criterion, max_depth=5)


@pytest.mark.parametrize("criterion", CRITERIA)
@examples(80)
@given(seeds, st.sampled_from([2, 3, 6]), st.sampled_from([4, 8, 16, 32, 64]), st.booleans())
def test_steps_hidden_inside_bins(criterion, seed, classes, bins, weighted):
    rng = np.random.default_rng(seed)
    problem = hidden_step(rng, criterion, 600, classes)
    if weighted:
        problem = replace(problem, weights=rng.integers(1, 17, 600) / 8)
    audit(problem.fit({"sorted_rows": 0, "bins": bins}), problem)


@pytest.mark.parametrize(
    ("rows", "target", "criterion", "rules"),
    [
        (300_000, "binary", "gini", {"max_depth": 4}),
        (40_000, "binary", "gini", {}),
        (50_000, "binary", "entropy", {"max_depth": 8, "min_samples_leaf": 40}),
        (50_000, "noise", "gini", {"max_depth": 6}),
        (50_000, 7, "entropy", {"max_depth": 5}),
        (10_000, 40, "gini", {"max_depth": 5}),
        (200_000, "regression", "squared_error", {"max_depth": 4}),
        (20_000, "regression", "squared_error", {}),
        (40_000, "outputs", "squared_error", {"max_depth": 6}),
        (20_000, "labels", "gini", {"max_depth": 6}),
        (50_000, "counts", "poisson", {"max_depth": 6}),
        (15_000, "counts", "absolute_error", {"max_depth": 5}),
    ],
    ids=str,
)
def test_generated_tables(rows, target, criterion, rules):
    problem = as_problem(*workloads.dense(rows, 12, target), criterion, **rules)
    audit(problem.fit({}), problem)


@pytest.mark.parametrize(
    ("target", "criterion"), [("binary", "gini"), (3, "entropy"), ("regression", "squared_error")]
)
def test_awkward_columns_with_gaps_and_weights(target, criterion):
    rng = np.random.default_rng(0)
    X, y = workloads.dense(40_000, 12, target)
    X = X.astype(np.float64)
    X[:, 0] **= 40
    X[:, 1] = 1.75e9 + np.round(X[:, 1] * 1000)
    X[:, 2] = np.where(np.abs(X[:, 2]) > 2, X[:, 2] * np.inf, X[:, 2])
    X[:, 3] *= np.abs(X[:, 3]) > 1.5
    X[:, 5] = X[:, 5].round(1)
    X[:, ::3][rng.random((len(X), 4)) < 0.3] = np.nan
    order = np.argsort(X[:, 7])
    weights = rng.exponential(size=len(X)) * (rng.random(len(X)) < 0.9)
    problem = as_problem(X[order], y[order], criterion, weights, max_depth=7)
    audit(problem.fit({}), problem)


def test_sparse_table():
    X, y = workloads.sparse(8_000, columns=100, per_row=6)
    problem = as_problem(X.toarray(), y, "gini", max_depth=10)
    audit(replace(problem, X=scipy.sparse.csc_array(X)).fit({}), problem)


def shared_problem(name):
    table, y, kind = tables.load(name, max_rows=100_000)
    criterion = "gini" if kind == "Classifier" else "squared_error"
    depth = None if table.size < 150_000 else 7 if table.size < 1_000_000 else 4
    problem = as_problem(tables.as_numbers(table, np.float64), y, criterion, max_depth=depth)
    return problem, [table.columns.get_loc(name) for name in tables.string_columns(table)]


@needs_shared
@pytest.mark.parametrize("name", tables.SMALL + tables.LARGE)
def test_shared_tables_as_numbers(name):
    problem, _ = shared_problem(name)
    audit(problem.fit({}), problem)


@needs_shared
@pytest.mark.parametrize("name", ["titanic", "adult", "diamonds", "babynames", "flights_3m"])
def test_shared_tables_with_categories(name):
    problem, strings = shared_problem(name)
    problem = replace(problem, rules=replace(problem.rules, categorical_features=strings))
    audit(problem.fit({}), problem)
