"""max_features, random splits and max_bins look at fewer cuts, each by its own rule."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

import dtrs
from tests.exactness.comparing import assert_same_tree, replay, with_own_thresholds
from tests.exactness.problems import examples, problems, seeds, tunings
from tests.reference.growing import TIE

# Under these, any feature that is not constant in an impure node can split it.
unconstrained = {"criteria": ["gini", "entropy", "squared_error", "absolute_error"]}
unconstrained["stopping_rules"] = {}


def legal_nodes(model, problem):
    """Check each node's statistics and the legality of its split; return nodes with their gains."""
    nodes, grower = replay(model, problem), problem.grower
    gains = [grower.gains(node) for node in nodes]
    for node, options in zip(nodes, gains, strict=True):
        if node.children:
            assert options[node.split] >= grower.least_gain() - 2 * TIE * node.cost
    taken = [node.split for node in nodes]
    assert_same_tree(model, with_own_thresholds(model, nodes), problem)
    return list(zip(nodes, taken, gains, strict=True))


@examples(100)
@given(problems(features=(2, 6)), st.integers(1, 6), seeds, tunings)
def test_max_features_takes_the_best_cut_of_the_features_drawn(problem, count, seed, tuning):
    width = problem.X.shape[1]
    count = min(count, width)
    model = problem.fit(tuning, max_features=count, random_state=seed)
    for node, taken, gains in legal_nodes(model, problem):
        if taken:
            ceiling = gains[taken] + 2 * TIE * node.cost
            better = {split.feature for split, gain in gains.items() if gain > ceiling}
            assert taken.feature not in better
            assert len(better) <= width - count


@examples(60)
@given(problems(features=(2, 6), **unconstrained), st.sampled_from(["best", "random"]), tunings)
def test_drawing_goes_on_past_constant_features(problem, splitter, tuning):
    model = problem.fit(tuning, max_features=1, splitter=splitter, random_state=0)
    assert not any(gains for _, taken, gains in legal_nodes(model, problem) if not taken)


@pytest.mark.parametrize("rows", [40, 2000])
def test_features_are_drawn_uniformly_without_replacement(rows):
    # Feature k is the best of a pair when the other is one of the 4 - k noisier ones.
    y = np.arange(rows) % 2
    X = np.column_stack([y ^ (np.arange(rows) < k * rows // 10) for k in range(5)])
    stump = dtrs.DecisionTreeClassifier(max_depth=1, max_features=2)
    roots = [stump.set_params(random_state=s).fit(X, y).tree_.feature[0] for s in range(500)]
    counts = np.bincount(roots)
    assert len(counts) == 4
    assert stats.chisquare(counts, [200, 150, 100, 50]).pvalue > 1e-4


def test_features_are_drawn_anew_at_each_node():
    rng = np.random.default_rng(0)
    model = dtrs.DecisionTreeRegressor(max_features=1, random_state=0)
    features = model.fit(rng.random((3000, 5)), rng.random(3000)).tree_.feature
    assert stats.chisquare(np.bincount(features[features >= 0], minlength=5)).pvalue > 1e-4


@examples(120)
@given(problems() | problems(levels=(2, 6)), seeds, tunings)
def test_random_splits_are_legal(problem, seed, tuning):
    model = problem.fit(tuning, splitter="random", random_state=seed)
    for node, taken, _ in legal_nodes(model, problem):
        if taken and taken.levels is None:
            x = problem.X[node.rows, taken.feature]
            assert_array_equal(node.split.goes_left(x), taken.goes_left(x))


@pytest.mark.parametrize("rows", [40, 2000])
def test_random_thresholds_are_uniform_over_the_range(rows):
    X = np.append(np.geomspace(3, 103, rows), np.nan)[:, None]
    y = np.arange(len(X))
    stump = dtrs.ExtraTreeRegressor(max_depth=1)
    trees = [stump.set_params(random_state=seed).fit(X, y).tree_ for seed in range(400)]
    cuts = np.array([tree.threshold[0] for tree in trees])
    assert stats.kstest(cuts[np.isfinite(cuts)], stats.uniform(3, 100).cdf).pvalue > 1e-4
    assert 0.3 < np.mean([tree.missing_go_to_left[0] for tree in trees]) < 0.7


def test_random_splitter_keeps_the_best_of_its_draws():
    y = np.arange(64) % 2
    X = np.column_stack([np.arange(64), y, np.arange(64) // 2 % 2])
    model = dtrs.DecisionTreeClassifier(splitter="random")
    assert {model.set_params(random_state=s).fit(X, y).tree_.feature[0] for s in range(20)} == {1}


def fewest_edges(gaps):
    """Return how many points it takes to put one in each interval [low, high)."""
    count, last = 0, None
    for low, high in sorted(gaps, key=lambda gap: gap[1]):
        if last is None or low >= last:
            count, last = count + 1, high
    return count


@examples(120)
@given(problems(), st.integers(2, 8), tunings)
def test_max_bins_cuts_each_feature_at_few_edges(problem, bins, tuning):
    nodes = legal_nodes(problem.fit(tuning, max_bins=bins), problem)
    for feature, column in enumerate(problem.X.T):
        gaps = []
        for node, taken, _ in nodes:
            if taken and taken.feature == feature and taken.threshold < np.inf:
                left, right = (column[child.rows] for child in node.children)
                gaps.append((np.nanmax(left), np.nanmin(right)))
        assert fewest_edges(gaps) < bins


@examples(80)
@given(problems(), tunings)
def test_max_bins_loses_nothing_when_each_value_has_a_bin(problem, tuning):
    exact, binned = problem.fit(tuning), problem.fit(tuning, max_bins=max(2, len(problem.X)))
    assert_array_equal(binned.tree_.feature, exact.tree_.feature)
    assert_array_equal(binned.tree_.n_node_samples, exact.tree_.n_node_samples)


@examples(60)
@given(problems(rows=(30, 200), missing_shares=[0], **unconstrained), st.integers(2, 8), tunings)
def test_max_bins_takes_the_best_edge(problem, bins, tuning):
    # A tree grown on one feature to tell every row apart shows all of that feature's bins.
    rules = replace(problem.rules, criterion="squared_error")
    codes = []
    for x in problem.X.T:
        ranks = np.unique(x, return_inverse=True)[1]
        alone = replace(problem, X=x[:, None], Y=ranks[:, None] * 1.0, rules=rules)
        codes.append(alone.fit(tuning, max_bins=bins).apply(alone.X))
    coded = replace(problem, X=np.column_stack(codes) * 1.0)
    expected, tree = coded.grower.grow(), problem.fit(tuning, max_bins=bins).tree_
    assert_array_equal(tree.n_node_samples, [len(node.rows) for node in expected])
