"""`to_sklearn` gives scikit-learn's own estimators, which its ecosystem accepts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris

import dtrs
from tests.exports.tables import MODELS, targets


def numeric_problem(kind):
    rng = np.random.default_rng(0)
    make, classes = MODELS[kind]
    model = make()
    X, probes = (
        pd.DataFrame(np.round(steps * 0.05, 2), columns=list("abc"))
        for steps in (2 * rng.integers(20, size=(150, 3)), rng.integers(-2, 42, size=(300, 3)))
    )
    # scikit-learn's classic boosters refuse missing values, and ID3 gives them a third branch.
    if not type(model).__name__.startswith(("Ada", "Gradient", "ID3")):
        X, probes = (table.mask(rng.random(table.shape) < 0.1) for table in (X, probes))
    return model.fit(X, targets(classes, rng, len(X))), probes


WITH_COSTS = [kind for kind in MODELS if kind.endswith("with costs")]


@pytest.mark.parametrize("kind", [k for k in MODELS if "c45" not in k and k not in WITH_COSTS])
def test_it_predicts_the_same(kind):
    model, X = numeric_problem(kind)
    twin = pickle.loads(pickle.dumps(model.to_sklearn(X)))
    assert type(twin).__module__.startswith("sklearn.")
    assert type(twin).__name__ == type(model).__name__.replace("ID3", "DecisionTree")
    if is_classifier(model):
        assert_array_equal(twin.predict(X), model.predict(X))
    else:
        assert_allclose(twin.predict(X), model.predict(X), rtol=1e-13)
    if hasattr(twin, "feature_importances_"):
        assert_allclose(twin.feature_importances_, model.feature_importances_, atol=1e-12)
    if hasattr(model, "tree_"):
        assert_array_equal(twin.apply(X), model.apply(X))


def test_it_can_be_fitted_anew():
    X, y = load_iris(return_X_y=True)
    model = dtrs.DecisionTreeClassifier(ccp_alpha="cv", max_depth=3).fit(X, y)
    refitted = clone(model.to_sklearn()).fit(X, y)
    assert (refitted.ccp_alpha, refitted.max_depth) == (model.ccp_alpha_, 3)
    boosted = dtrs.AdaBoostClassifier(model.set_params(ccp_alpha=0), n_estimators=2).fit(X, y)
    assert clone(boosted.to_sklearn()).fit(X, y)[0].get_depth() == 3


def test_an_even_chance_goes_to_the_first_class():
    X = [[0], [0], [1], [1]]
    model = dtrs.GradientBoostingClassifier(n_estimators=2).fit(X, [1, 0, 1, 0])
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


def test_a_learning_rate_that_changed_on_the_way():
    X, y = load_iris(return_X_y=True)
    model = dtrs.GradientBoostingRegressor(n_estimators=2, warm_start=True).fit(X, y)
    model.set_params(n_estimators=4, learning_rate=0.7).fit(X, y)
    assert_allclose(model.to_sklearn().predict(X), model.predict(X))


def test_neighbouring_float32_values_stay_apart():
    X = (np.float32(0.3).view(np.int32) + np.arange(-20, 20, dtype=np.int32)).view(np.float32)
    model = dtrs.DecisionTreeRegressor().fit(X[:, None], range(40))
    assert_array_equal(model.to_sklearn().predict(X[:, None]), range(40))


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (list("abc"), "holds categories"),
        (pd.date_range("2024", periods=3), "holds dates"),
        ([2**60, 2**60 + 1, 2**60 + 2], "a double cannot tell apart"),
        ([10**9, 10**9 + 1, 10**9 + 2], "float32"),
        ([1, 1 + 1e-12, 1 + 2e-12], "float32"),
        ([0, 1e-60, 1], "float32"),
        ([0, 1, 1e60], "float32"),
    ],
)
def test_columns_that_it_cannot_read(x, reason):
    model = dtrs.DecisionTreeRegressor().fit(pd.DataFrame({"x": x}), range(3))
    with pytest.raises(ValueError, match=reason):
        model.to_sklearn()


def test_rows_that_float32_carries_across_a_threshold():
    X = [[1], [1 + 1e-9]]
    with pytest.raises(ValueError, match="prediction for 1 of the rows"):
        dtrs.DecisionTreeRegressor().fit(X, [0, 1]).to_sklearn(X)


@pytest.mark.parametrize("kind", WITH_COSTS)
def test_costs_are_refused(kind):
    model, X = numeric_problem(kind)
    with pytest.raises(ValueError, match="decides by `costs`"):
        model.to_sklearn(X)


def test_blending_is_refused():
    with pytest.raises(ValueError, match="blends missing values"):
        dtrs.C45Classifier().fit(*load_iris(return_X_y=True)).to_sklearn()


@pytest.mark.parametrize(
    "kind", ["tree", "regression tree", "forest", "extra trees", "boosting", "logistic"]
)
def test_shap_explains_it(kind):
    import shap

    model, X = numeric_problem(kind)
    explainer = shap.TreeExplainer(model.to_sklearn())
    explained = explainer.shap_values(X[:40]).sum(axis=1) + explainer.expected_value
    methods = ("decision_function", "predict_proba", "predict")
    method = next(getattr(model, name) for name in methods if hasattr(model, name))
    assert_allclose(explained, method(X[:40]), atol=1e-9)


@pytest.mark.parametrize("cls", [dtrs.DecisionTreeClassifier, dtrs.DecisionTreeRegressor])
def test_dtreeviz_draws_it(cls):
    import dtreeviz

    X, y = load_iris(return_X_y=True, as_frame=True)
    model = cls(max_depth=2).fit(X, y)
    drawn = dtreeviz.model(model.to_sklearn(), X, y, feature_names=list(X), target_name="kind")
    assert "petal length (cm) < 2.45" in drawn.explain_prediction_path(X.iloc[0].to_numpy())
    assert drawn.view(fancy=False).dot.count("->") >= model.tree_.node_count - 1
