"""`tree_` shows a tree as scikit-learn's does."""

import numpy as np
import pytest
import sklearn
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dtrs
from tests.support import ROWS, STAIRS, STEP, column, every_kind, labelled, noisy, regressor

X, TARGET = noisy()
X = X.astype(np.float32)
TASKS = {
    "classes": ("DecisionTreeClassifier", np.digitize(TARGET, [-1, 1])),
    "class_outputs": ("DecisionTreeClassifier", np.c_[TARGET > 0, np.digitize(TARGET, [-1, 1])]),
    "target": ("DecisionTreeRegressor", TARGET),
    "targets": ("DecisionTreeRegressor", np.c_[TARGET, TARGET**2]),
}


@pytest.fixture(params=TASKS)
def trees(request):
    name, y = TASKS[request.param]
    params = {"max_leaf_nodes": 9, "min_samples_leaf": 50}
    weights = np.random.default_rng(1).uniform(1, 2, len(y))
    models = (getattr(module, name)(**params) for module in (dtrs, sklearn.tree))
    return [model.fit(X, y, sample_weight=weights).tree_ for model in models]


def test_attributes(trees):
    names = (
        "node_count n_leaves max_depth n_features n_outputs n_classes max_n_classes "
        "children_left children_right feature threshold impurity n_node_samples "
        "weighted_n_node_samples value"
    )
    for name in names.split():
        assert_allclose(*(getattr(tree, name) for tree in trees), err_msg=name, strict=True)


def test_methods(trees):
    calls = [
        lambda tree: tree.apply(X),
        lambda tree: tree.predict(X),
        lambda tree: tree.decision_path(X).toarray(),
        lambda tree: tree.compute_node_depths(),
        lambda tree: tree.compute_feature_importances(),
        lambda tree: tree.compute_feature_importances(normalize=False),
    ]
    for call in calls:
        assert_allclose(*map(call, trees), strict=True)


def test_partial_dependence_adds_to_its_output():
    out = np.ones(2)
    tree = regressor().fit(column(ROWS), STAIRS).tree_
    tree.compute_partial_dependence(column([0.0, 39.0]), np.array([0]), out)
    assert out.tolist() == [1, 4]


@pytest.mark.parametrize("name", ["threshold", "children_left", "value"])
def test_an_edit_is_refused_rather_than_ignored(name):
    tree = regressor().fit(column(ROWS), STAIRS).tree_
    with pytest.raises(ValueError, match="read-only"):
        getattr(tree, name)[0] = -1


def test_set_tests_hide_only_the_thresholds():
    tree = regressor().fit(labelled(list("abc") * 20), [0, 1, 0] * 20).tree_
    assert tree.feature.tolist() == [0, -2, -2]
    assert tree.split_kind.tolist() == [1, -1, -1]
    assert sorted(tree.n_node_samples) == [20, 40, 60]
    with pytest.raises(ValueError, match="sets of categories"):
        _ = tree.threshold


@pytest.mark.newer_libraries
@pytest.mark.parametrize(
    ("interface", "expected"), [("spmatrix", sparse.csr_matrix), ("sparray", sparse.csr_array)]
)
def test_decision_path_follows_the_configured_sparse_type(interface, expected):
    with sklearn.config_context(sparse_interface=interface):
        assert type(regressor().fit(X, TARGET).decision_path(X[:3])) is expected


@every_kind
def test_importances_without_any_split(kind):
    model = regressor(kind).fit(np.ones((40, 2)), STEP)
    assert_array_equal(model.feature_importances_, [0.0, 0.0])


def test_a_refit_forgets_the_old_columns():
    model = regressor().fit(labelled(list("ab") * 20), STEP)
    assert model.feature_names_in_.tolist() == ["label"]
    assert model.is_categorical_.tolist() == [True]
    model.fit(X, TARGET)
    assert not hasattr(model, "feature_names_in_")
    assert (model.n_features_in_, model.is_categorical_) == (4, None)
