"""Hierarchical shrinkage changes what nodes predict, and nothing else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from tests.reference.best_tree import shrunk_value
from tests.support import assert_close, assert_same_splits, classifier, noisy, regressor


def fitted(n_classes, **params):
    X, y = noisy(600)
    if n_classes:
        y = y.argsort().argsort() * n_classes // len(y)
    model = (classifier if n_classes else regressor)(**{"max_depth": 5, **params})
    return model.fit(X, y, sample_weight=1 + np.arange(len(y)) % 3), X, y


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_each_step_is_divided_by_its_nodes_size(n_classes):
    (plain, X, _), (shrunk, _, _) = fitted(n_classes), fitted(n_classes, shrinkage=25)
    assert_same_splits(plain, shrunk)
    values, sizes = plain.tree_.value[:, 0], plain.tree_.n_node_samples
    paths = [path.indices for path in plain.decision_path(X[:60])]
    expected = [shrunk_value(values[path], sizes[path], 25) for path in paths]
    assert_close(outputs(shrunk, X[:60]), expected)


@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_pruning_and_edits_keep_the_shrinkage(n_classes):
    shrunk, X, y = fitted(n_classes, shrinkage=25)
    expected = outputs(fitted(n_classes, shrinkage=25, ccp_alpha=0.01)[0], X)
    assert_close(outputs(shrunk.pruned(ccp_alpha=0.01), X), expected)
    refitted = shrunk.refitted(X, y, sample_weight=1 + np.arange(len(y)) % 3)
    assert_close(outputs(refitted, X), outputs(shrunk, X))


@pytest.mark.parametrize(("n_classes", "column"), [(0, "mean"), (2, "rate"), (7, "rate")])
def test_segments_show_the_real_figures(n_classes, column):
    plain, shrunk = (fitted(n_classes, shrinkage=strength)[0].segments() for strength in (0, 500))
    assert_array_equal(np.sort(shrunk["node"]), np.sort(plain["node"]))
    assert_allclose(shrunk[column], plain[column], atol=1e-12)


def test_a_monotonic_tree_stays_so():
    model, X, _ = fitted(0, shrinkage=40, max_depth=None, monotonic_cst=[1, 0, 0, 0])
    grid = np.repeat(X[:30, None], 50, axis=1)
    grid[:, :, 0] = np.linspace(-3, 3, 50)
    assert np.diff(model.predict(grid.reshape(-1, 4)).reshape(30, 50)).min() >= -1e-12


def test_adaboost_uses_its_trees_shrinkage():
    X, y = noisy(200)
    tree = regressor(max_depth=3, shrinkage=1e12)
    model = dtrs.AdaBoostRegressor(tree, n_estimators=2, random_state=0).fit(X, y)
    assert np.ptp(model.predict(X)) < 1e-6
