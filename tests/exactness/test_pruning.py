"""Cost-complexity pruning agrees with the reference's two definitions of it."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.exactness.comparing import assert_same_tree, replay
from tests.exactness.problems import examples, problems, tunings
from tests.reference.growing import preorder
from tests.reference.pruning import pruned, pruning_path

any_tree = (
    problems()
    | problems(max_leaf_nodes=st.integers(2, 16))
    | problems(levels=(2, 8))
    | problems(monotonic=True)
)


def path_of(problem):
    return problem.estimator().cost_complexity_pruning_path(
        problem.X, problem.y, sample_weight=problem.sample_weight
    )


def reference_path(root):
    return pruning_path(root, tie=1e-12 * root.cost / root.weight)


@examples(150)
@given(any_tree)
def test_path_cuts_the_weakest_links(problem):
    root = replay(problem.fit({}), problem)[0]
    path = path_of(problem)
    assert path.ccp_alphas[0] == 0
    assert (np.diff(path.ccp_alphas) > 0).all()
    rounding = 1e-12 * root.cost / root.weight
    assert_allclose([path.ccp_alphas, path.impurities], reference_path(root), atol=rounding)


@examples(60)
@given(any_tree, tunings)
def test_ccp_alpha_gives_the_cheapest_subtree(problem, tuning):
    root = replay(problem.fit(tuning), problem)[0]
    alphas = reference_path(root)[0]
    for low, high in pairwise([*alphas, alphas[-1] + 1]):
        alpha = (low + high) / 2
        expected = preorder(pruned(root, alpha))
        assert_same_tree(problem.fit(tuning, ccp_alpha=alpha), expected, problem)


@examples(60)
@given(any_tree)
def test_each_alpha_of_the_path_refits_to_its_impurity(problem):
    path = path_of(problem)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        tree = problem.fit({}, ccp_alpha=alpha).tree_
        costs = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
        assert_allclose(costs[tree.children_left < 0].sum(), impurity, atol=1e-12 * costs[0])
