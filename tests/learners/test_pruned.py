"""`pruned` makes a smaller estimator without refitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import dtrs
from tests.learners.helpers import mixed_table
from tests.support import assert_same_tree, classifier, column, noisy, regressor

X, Y = noisy(300)


def test_by_alpha_equals_a_refit_and_leaves_the_original():
    model = regressor().fit(X, Y)
    smaller = model.pruned(ccp_alpha=0.02)
    assert_same_tree(smaller, regressor(ccp_alpha=0.02).fit(X, Y))
    assert (smaller.ccp_alpha, smaller.ccp_alpha_) == (0.02, 0.02)
    assert (model.ccp_alpha, model.get_n_leaves()) == (0, 300)
    assert smaller.pruned(ccp_alpha=0.01).ccp_alpha == 0.02


@pytest.mark.parametrize("max_leaves", [1, 2, 7, 30, 10**30])
def test_by_leaves_is_the_largest_tree_of_the_sequence_that_fits(max_leaves):
    model = classifier().fit(X, Y > 0)
    alphas = model.cost_complexity_pruning_path(X, Y > 0).ccp_alphas
    sizes = [model.pruned(alpha).get_n_leaves() for alpha in alphas]
    smaller = model.pruned(max_leaves=max_leaves)
    assert smaller.get_n_leaves() == max(size for size in sizes if size <= max_leaves)
    assert_same_tree(smaller, clone(smaller).fit(X, Y > 0))


def test_splits_that_gain_nothing_go_first():
    model = classifier().fit(column([0, 0, 1, 1, 2, 2]), [0, 1, 0, 1, 1, 1])
    assert [model.pruned(max_leaves=n).get_n_leaves() for n in (3, 2, 1)] == [3, 2, 1]


def least_error(model, X, y, weights):
    """Return the least error of any subtree, and the fewest leaves that achieve it."""
    tree, visits = model.tree_, model.decision_path(X).toarray()

    def best(node):
        value = tree.value[node, 0]
        loss = y != value.argmax() if is_classifier(model) else (y - value[0]) ** 2
        options = [((weights * loss) @ visits[:, node], 1)]
        if tree.children[node]:
            options.append(tuple(map(sum, zip(*map(best, tree.children[node]), strict=True))))
        return min(options)

    return best(0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "model", [classifier(), regressor(), dtrs.ID3Classifier(), dtrs.C45Classifier(prune=False)]
)
def test_reduced_error_pruning_is_optimal(model, seed):
    X, y = mixed_table(seed, 500, classes=2 + seed * 2)
    y = y if is_classifier(model) else y + np.random.default_rng(seed).random(len(y))
    model, weights = clone(model).fit(X[:300], y[:300]), np.arange(200) % 3
    smaller = model.pruned(X=X[300:], y=y[300:], sample_weight=weights)
    error, leaves = least_error(model, X[300:], y[300:], weights)
    predicted = smaller.predict(X[300:])
    loss = predicted != y[300:] if is_classifier(model) else (predicted - y[300:]) ** 2
    assert_allclose(weights @ loss, error)
    assert smaller.get_n_leaves() == leaves < model.get_n_leaves()


def test_held_out_labels_are_matched_by_value():
    rows = column([0, 0, 0, 1, 1, 2])
    model = classifier().fit(rows, list("aaabbc"))
    assert_array_equal(model.pruned(X=rows[3:], y=list("bbc")).predict(rows), list("aaabbc"))
    assert_array_equal(model.pruned(X=rows[3:], y=list("bbz")).predict(rows), list("aaabbb"))


def test_a_blended_row_counts_in_each_branch_by_its_share():
    model = dtrs.C45Classifier().fit(column([0] * 12 + [1] * 4), [0] * 12 + [1] * 4)
    # The split gets one row right that a leaf would not, and a quarter of each gap wrong.
    for gaps, leaves in [(3, 2), (4, 1)]:
        smaller = model.pruned(X=column([1] + [np.nan] * gaps), y=[1] + [0] * gaps)
        assert smaller.get_n_leaves() == leaves


def test_bad_arguments():
    with pytest.raises(NotFittedError):
        regressor().pruned(0.1)
    model = regressor().fit(X, Y)
    for arguments, message in [
        ({}, "needs ccp_alpha"),
        ({"ccp_alpha": -1}, "'ccp_alpha' parameter"),
        ({"max_leaves": 0}, "'max_leaves' parameter"),
        ({"y": Y}, "both X and y"),
        ({"X": X}, "y is None"),
        ({"X": X, "y": Y[:5]}, "one value for each row"),
        ({"X": X, "y": X}, "4 output"),
        ({"X": X, "y": Y * np.nan}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.pruned(**arguments)
