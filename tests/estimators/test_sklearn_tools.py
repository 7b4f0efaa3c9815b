"""scikit-learn's tools and tutorials work with only the import changed."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dtrs import DecisionTreeClassifier, DecisionTreeRegressor
from tests.support import assert_close, assert_same_splits, labelled, noisy


def test_breast_cancer_tutorial():
    X, y = load_breast_cancer(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    tree = DecisionTreeClassifier(random_state=0).fit(X_train, y_train)
    matrix = confusion_matrix(y_test, tree.predict(X_test))
    assert tree.get_depth() == tree.decision_path(X_train).sum(axis=1).max() - 1
    assert tree.score(X_train, y_train) == 1
    assert tree.score(X_test, y_test) == pytest.approx(np.trace(matrix) / matrix.sum())
    assert tree.score(X_test, y_test) > 0.85


def test_pipeline():
    X, y = noisy()
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=4)).fit(X, y)
    assert_same_splits(pipeline[-1], DecisionTreeRegressor(max_depth=4).fit(X, y))


def test_grid_search_in_worker_processes():
    X, y = load_iris(return_X_y=True)
    grid = {"max_depth": np.arange(1, 4), "criterion": ["gini", "entropy"]}
    serial, parallel = (
        GridSearchCV(DecisionTreeClassifier(), grid, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2)
    )
    assert parallel.best_params_["max_depth"] == 3
    assert_array_equal(
        parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"]
    )


def test_routed_weights_reach_fit():
    X, y = noisy(100)
    with sklearn.config_context(enable_metadata_routing=True):
        tree = DecisionTreeRegressor().set_fit_request(sample_weight=True)
        tree.set_score_request(sample_weight=False)
        params = {"sample_weight": np.full(100, 3.0)}
        results = cross_validate(tree, X, y, params=params, return_estimator=True)
    assert [fit.tree_.weighted_n_node_samples[0] for fit in results["estimator"]] == [240] * 5


def test_select_from_model():
    selector = SelectFromModel(DecisionTreeRegressor(max_depth=7), threshold=0.05).fit(*noisy())
    assert selector.get_support().tolist() == [True, True, False, True]


def test_permutation_importance_on_a_frame_with_strings():
    X = pd.DataFrame({"noise": noisy(300)[1], "colour": ["red", "green", None] * 100})
    y = X["colour"] == "green"
    result = permutation_importance(DecisionTreeClassifier().fit(X, y), X, y, random_state=0)
    assert result.importances_mean[0] == 0
    assert result.importances_mean[1] > 0.3


@pytest.mark.parametrize("ensemble", [AdaBoostClassifier, BaggingClassifier])
def test_as_base_estimator(ensemble):
    X, y = noisy()
    tree = DecisionTreeClassifier(max_depth=5)
    model = ensemble(tree, n_estimators=15, random_state=0).fit(X, y > 0)
    assert model.score(X, y > 0) > tree.fit(X, y > 0).score(X, y > 0)


def twins(name, **params):
    """Fit our tree and scikit-learn's on data that float32 holds, and that leaves no ties."""
    X, y = noisy()
    X = np.round(X * 1024) / 1024
    y = np.digitize(y, [-0.5, 0.5]) if "Classifier" in name else y
    ours = {cls.__name__: cls for cls in (DecisionTreeClassifier, DecisionTreeRegressor)}[name]
    return X, ours(**params).fit(X, y), getattr(sklearn.tree, name)(**params).fit(X, y)


@pytest.mark.parametrize("features", [[0], [1, 3], [2]])
def test_partial_dependence_by_recursion(features):
    X, ours, theirs = twins("DecisionTreeRegressor", max_depth=6, min_samples_leaf=20)
    actual, expected = (
        partial_dependence(tree, X, features, grid_resolution=15) for tree in (ours, theirs)
    )
    assert_close(actual.average, expected.average)


def test_partial_dependence_of_a_classifier():
    X, ours, theirs = twins("DecisionTreeClassifier", max_depth=3)
    assert_close(*(partial_dependence(tree, X, [0]).average for tree in (ours, theirs)))


@pytest.mark.parametrize("feature", ["colour", "size", "length"])
def test_partial_dependence_with_categories(feature):
    """On a full factorial design, weighted traversal equals averaging over the rows."""
    levels = {"colour": list("abcd"), "size": ["S", "M", "L"], "length": [1.0, 2.0, 3.0]}
    X = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    X["size"] = pd.Categorical(X["size"], levels["size"], ordered=True)
    y = np.random.default_rng(0).normal(size=(len(X), 2))
    tree = DecisionTreeRegressor(min_samples_category=1).fit(X, y)
    result = partial_dependence(tree, X, [feature], categorical_features=["colour", "size"])
    expected = [y[X[feature] == value].mean(axis=0) for value in result.grid_values[0]]
    assert_close(result.average, np.transpose(expected))


@pytest.mark.newer_libraries
def test_partial_dependence_at_a_missing_value():
    X = np.array([[np.nan], [0.0], [1.0], [2.0]])
    tree = DecisionTreeRegressor(max_depth=1).fit(X, [5, 5, 0, 0])
    result = partial_dependence(tree, X, [0], custom_values={0: [np.nan, 2.0]})
    assert_allclose(result.average, [[5, 0]])


def plotted_text(tree):
    axes = FigureCanvasAgg(Figure()).figure.subplots()
    boxes = sklearn.tree.plot_tree(tree, filled=True, ax=axes)
    return [box.get_text() for box in boxes]


EXPORTERS = [sklearn.tree.export_text, sklearn.tree.export_graphviz, plotted_text]


@pytest.mark.parametrize("export", EXPORTERS)
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_exports_equal_those_of_sklearns_tree(name, export):
    _, ours, theirs = twins(name, max_depth=3)
    assert export(ours) == export(theirs)


@pytest.mark.parametrize("export", EXPORTERS)
def test_exports_refuse_sets_of_categories(export):
    tree = DecisionTreeClassifier().fit(labelled(list("abc") * 20), [0, 1, 0] * 20)
    with pytest.raises(ValueError, match="sets of categories"):
        export(tree)
