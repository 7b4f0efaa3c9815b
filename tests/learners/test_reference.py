"""ID3 and C4.5 grow the trees of their plain Python references."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import dtrs
from dtrs._utils.tuning import tuned
from tests.exactness.problems import examples
from tests.learners.helpers import assert_same_nodes, mixed_table, preorder
from tests.reference import quinlan

WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: np.append(1, rng.integers(0, 5, n - 1)),
    "eighths": lambda rng, n: np.append(2, rng.integers(1, 25, n - 1) / 8),
    "shares": lambda rng, n: np.append(2, rng.integers(1, 25, n - 1)) / 1024,
}
TUNINGS = [{}, {"parallel_cells": 1}, {"carried_cells": 0}, {"carried_cells": 60}]


@st.composite
def problems(draw):
    seed, rows = draw(st.integers(0, 2**32)), draw(st.sampled_from([2, 9, 25, 60, 120]))
    levels = draw(st.lists(st.sampled_from([0, 0, 1, 2, 3, 6, 30]), min_size=1, max_size=4))
    classes, gaps = draw(st.sampled_from([2, 3, 6])), draw(st.sampled_from([0, 0.1, 0.4]))
    X, y = mixed_table(seed, rows, levels, classes, gaps)
    weights = WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](np.random.default_rng(seed), rows)
    others, _ = mixed_table(seed + 1, 20, levels, classes, 0.3)
    return X, y, weights, levels, pd.concat([X, others]), draw(st.sampled_from(TUNINGS))


def plain_rows(X):
    codes = X.apply(lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c)
    return [[None if np.isnan(v) else v for v in row] for row in codes.to_numpy(float).tolist()]


def cases_of(X, y, weights):
    return [case for case in zip(plain_rows(X), y, weights, strict=True) if case[2]]


def flatten(node):
    yield node.feature, node.threshold, len(node.children), node.weights
    for child in node.children:
        yield from flatten(child)


def assert_matches(model, problem, root):
    X, y, weights, _, queries, tuning = problem
    with tuned(**tuning):
        model.fit(X, y, sample_weight=weights)
    assert_same_nodes(preorder(model), flatten(root))
    expected = [root.proba(row) for row in plain_rows(queries)]
    assert_allclose(model.predict_proba(queries), expected, atol=1e-12)
    assert (model.predict(queries) == model.predict_proba(queries).argmax(axis=1)).all()


@examples(150)
@given(
    problems(),
    st.sampled_from(["entropy", "gini"]),
    st.sampled_from([None, None, 1, 3]),
    st.sampled_from([2, 2, 7]),
    st.sampled_from([0.0, 0.0, 0.0731]),
)
def test_id3(problem, criterion, max_depth, min_samples_split, min_gain):
    X, y, weights, levels, *_ = problem
    limits = max_depth or np.inf, getattr(quinlan, criterion), min_samples_split, min_gain
    root = quinlan.Id3(levels, y.max() + 1, *limits).grow(cases_of(X, y, weights))
    model = dtrs.ID3Classifier(criterion, max_depth, min_samples_split, min_gain, n_jobs=2)
    assert_matches(model, problem, root)


@examples(300)
@given(
    problems(),
    st.sampled_from([0.25, 0.25, 0.02, 0.5, None]),
    st.sampled_from([1, 2, 2, 5]),
    st.sampled_from([True, True, False]),
    st.sampled_from([None, None, None, 2]),
)
def test_c45(problem, confidence, min_leaf, raising, max_depth):
    X, y, weights, levels, *_ = problem
    learner = quinlan.C45(levels, y.max() + 1, max_depth or np.inf, min_leaf, confidence, raising)
    prune = confidence is not None
    model = dtrs.C45Classifier(confidence or 0.25, min_leaf, prune, raising, max_depth, n_jobs=2)
    assert_matches(model, problem, learner.fit(cases_of(X, y, quinlan.as_counts(weights))))
