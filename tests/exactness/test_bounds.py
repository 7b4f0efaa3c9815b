"""No histogram bound falls below a gain that it covers, however slightly.

A bound that is too tight does harm only when a rival cut is nearly as good. So these problems
get a last feature that marks the best split's sides. It ties with the best cut, which must still
be found, because ties go to the lowest feature.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dtrs import DecisionTreeClassifier
from tests.exactness.comparing import assert_same_tree
from tests.exactness.problems import (
    ORDINARY_COLUMNS,
    Problem,
    examples,
    problems,
    seeds,
    tunings,
)
from tests.reference.criteria import CLASSIFICATION
from tests.reference.growing import Rules

every_criterion = pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
)


def assert_found_despite_a_rival(problem, tuning):
    root = problem.grower.grow()[0]
    assume(root.children)
    left = root.split.goes_left(problem.X[:, root.split.feature])
    problem = replace(problem, X=np.column_stack([problem.X, left]))
    assert_same_tree(problem.fit(tuning | {"sorted_rows": 0}), problem.grower.grow(), problem)


def sorted_clusters(rng, criterion, classes, weighted):
    """Return the bounds' worst case: tight clusters that fill a bin each, sorted by target."""
    clusters = [
        rng.permutation(classes).repeat(rng.integers(0, 4, classes) + rng.integers(1, 8))
        for _ in range(rng.integers(2, 8))
    ]
    # Some clusters are a single value, so that the others' edges lie far from the ends.
    x = [
        centre + np.arange(len(targets)) * rng.choice([0, 1e-12])
        for centre, targets in enumerate(clusters, start=1)
    ]
    y = np.concatenate(clusters)
    y = y if criterion in CLASSIFICATION else y + 1.0
    weights = rng.uniform(0.5, 1, len(y)) if weighted else np.ones(len(y))
    return Problem(np.concatenate(x)[:, None], y[:, None], weights, Rules(criterion, max_depth=1))


@every_criterion
@examples(120)
@given(seeds, st.sampled_from([2, 2, 3, 4]), st.sampled_from([4, 8, 16]), st.booleans())
def test_worst_order_inside_bins(criterion, seed, classes, bins, weighted):
    problem = sorted_clusters(np.random.default_rng(seed), criterion, classes, weighted)
    assert_found_despite_a_rival(problem, {"bins": bins})


@every_criterion
@examples(60)
@given(data=st.data(), tuning=tunings)
def test_any_problem(criterion, data, tuning):
    problem = data.draw(problems([criterion], rows=(4, 100), max_depth=st.just(1)))
    assert_found_despite_a_rival(problem, tuning)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@examples(30)
@given(data=st.data(), tuning=tunings)
def test_many_outputs(criterion, data, tuning):
    drawn = problems(
        [criterion], rows=(20, 100), outputs=(4, 6, 7), classes=(2, 3), max_depth=st.just(2)
    )
    assert_found_despite_a_rival(data.draw(drawn), tuning)


@pytest.mark.parametrize("criterion", ["poisson", "absolute_error"])
@examples(25)
@given(data=st.data())
def test_bounds_of_sorted_rows_among_many_near_rivals(criterion, data):
    drawn = problems(
        [criterion],
        rows=(40, 120),
        features=(8, 12),
        columns={"normal": ORDINARY_COLUMNS["normal"]},
        outputs=(1,),
        max_depth=st.just(1),
    )
    problem = data.draw(drawn)
    assert_same_tree(problem.fit({}), problem.grower.grow(), problem)


def test_a_few_rows_of_one_class_among_a_million():
    """The gains are tiny beside the counts, whose rounding the bounds must still cover."""
    x = np.random.default_rng(0).permutation(1_000_000)
    y = np.isin(x, [400_000, 400_003, 400_010])
    model = DecisionTreeClassifier(max_depth=2).fit(x[:, None], y)
    assert model.tree_.threshold[model.tree_.feature == 0].tolist() == [400_010.5, 400_009.5]
