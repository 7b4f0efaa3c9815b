"""The layout that the core picks for a table, and its shortcuts, leave no trace in the answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dtrs
from dtrs._utils.tuning import tuned
from tests.exactness.problems import CPU_LEVELS


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_the_first_feature_wins_a_tie_however_light_its_zeros(criterion, splitter, container):
    rng = np.random.default_rng(0)
    for _ in range(50):
        weights = [10 ** rng.uniform(-4, -1), 10 ** rng.uniform(1, 3)]
        model = dtrs.DecisionTreeRegressor(criterion=criterion, splitter=splitter)
        for X in (np.eye(2), np.eye(2)[::-1]):
            model.fit(container(X), rng.random(2), sample_weight=weights)
            assert model.tree_.feature[0] == 0


@pytest.mark.parametrize("cpu", CPU_LEVELS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("rows", [2, 5000])
def test_a_threshold_of_zero_has_no_sign(rows, splitter, cpu):
    X = np.resize([-0.0, np.inf], (rows, 1))
    with tuned(cpu=cpu):
        model = dtrs.DecisionTreeClassifier(splitter=splitter).fit(X, X[:, 0] > 0)
    assert model.tree_.threshold[0] == 0
    assert not np.signbit(model.tree_.threshold[0])


@pytest.mark.parametrize("classes", [2, 4, 5, 254, 255, 256, 257])
def test_a_forest_of_mostly_pure_leaves_is_the_mean_of_its_trees(classes):
    rng = np.random.default_rng(0)
    X, y = rng.random((1500, 3)), np.arange(1500) % classes
    # Twins with different labels make a few leaves impure.
    X[:20] = X[21:41]
    forest = dtrs.RandomForestClassifier(3, random_state=0).fit(X, y)
    each = np.array([tree.predict_proba(X) for tree in forest.estimators_])
    assert 0.9 < np.mean(each.max(axis=2) == 1) < 1
    assert_allclose(forest.predict_proba(X), each.mean(axis=0), rtol=1e-15)
    assert_array_equal(forest.predict_proba(X[:1]), forest.predict_proba(X)[:1])
