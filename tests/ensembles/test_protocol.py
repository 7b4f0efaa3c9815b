"""The ensembles keep scikit-learn's protocol and its ensembles' interface."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks

import dtrs
from tests.ensembles.helpers import (
    BOOSTERS,
    assert_same_model,
    every_ensemble,
    make,
    named,
    outputs,
    problem,
    table,
)

ADDED = {"categorical_features": "from_dtype", "min_samples_category": "auto", "n_jobs": None}


def expected_failures(estimator):
    """Name the checks that no ensemble can pass if it draws rows, for samples or for folds."""
    name = type(estimator).__name__
    if name.startswith(("RandomForest", "AutoBoost")) or name == "AdaBoostRegressor":
        reason = "repeated rows are drawn differently from weighted ones"
        forms = ("dense", "sparse")
        return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in forms}
    return {}


@estimator_checks.parametrize_with_checks(
    [make(name, 10) for name in dtrs.ensemble.__all__],
    expected_failed_checks=expected_failures,
)
def test_estimator_check(estimator, check):
    check(estimator)


@every_ensemble
def test_parameters_and_defaults(name):
    ours, theirs = getattr(dtrs, name), getattr(sklearn.ensemble, name)
    assert ours is getattr(dtrs.ensemble, name)
    added = dict(ADDED)
    if name.endswith("Classifier") and name != "AdaBoostClassifier":
        added["costs"] = None
    if name.startswith("Hist"):
        added["subsample"] = 1.0
    if name == "HistGradientBoostingRegressor":
        added["power"] = 1.5
    assert ours().get_params() == {"max_bins": None, "verbose": 0} | theirs().get_params() | added
    for parameter in inspect.signature(theirs).parameters.values():
        assert inspect.signature(ours).parameters[parameter.name].kind == parameter.kind
    assert list(inspect.signature(ours.fit).parameters) == list(
        inspect.signature(theirs.fit).parameters
    )


@every_ensemble
def test_public_attributes_and_methods(name):
    ours, theirs = (make(name, 2, lib).fit(*problem(name)) for lib in (dtrs, sklearn.ensemble))
    public = {item for item in dir(theirs) if not item.startswith("_") and hasattr(theirs, item)}
    inherited = {"class_weight", "alpha"} - theirs.get_params().keys()  # Unused by scikit-learn.
    assert {item for item in public - inherited if not hasattr(ours, item)} == set()


@every_ensemble
def test_docstring_covers_everything(name):
    cls, fitted = getattr(dtrs, name), make(name, 2).fit(*problem(name))
    for item in vars(fitted):
        assert item.startswith("_") or f"\n{item} : " in inspect.getdoc(cls)


@every_ensemble
def test_every_parameter_is_checked(name):
    for parameter in make(name).get_params():
        with pytest.raises(ValueError, match=f"The '{parameter}' parameter of {name} must be"):
            make(name).set_params(**{parameter: object()}).fit(*problem(name, 30))


@every_ensemble
def test_use_before_fit(name):
    X, y = problem(name, 30)
    model = make(name)
    for use in (
        lambda: model.predict(X),
        lambda: model.score(X, y),
        lambda: model.estimators_,
        lambda: model.feature_importances_,
    ):
        with pytest.raises(NotFittedError):
            use()


@every_ensemble
@pytest.mark.parametrize("fault", ["length", "nan", "negative", "zero", "infinite"])
def test_a_failed_fit_changes_nothing(name, fault):
    X, y = problem(name, 100)
    model = make(name).fit(X, y)
    before = pickle.dumps(model)
    arguments, message = {
        "length": ((y[1:],), "one value for each row"),
        "nan": ((np.where(X[:, 0] > 1, np.nan, y),), "NaN"),
        "negative": ((y, X[:, 0]), "negative"),
        "zero": ((y, y * 0), "all zero"),
        "infinite": ((y, y + np.inf), "finite"),
    }[fault]
    with pytest.raises(ValueError, match=message):
        model.fit(X[:, :2], *arguments)
    assert pickle.dumps(model) == before


@every_ensemble
def test_pickles_hold_the_model_and_not_its_estimators(name):
    X, y = table(name)
    model = make(name).fit(X, y)
    saved = pickle.dumps(model)
    assert len(model.estimators_) > 0
    assert len(pickle.dumps(model)) == len(saved)
    assert_same_model(pickle.loads(saved), model, X)


@every_ensemble
def test_changing_parameters_leaves_the_fitted_model(name):
    X, y = problem(name)
    model = make(name).fit(X, y)
    expected = outputs(model, X)
    changes = {"learning_rate": 0.5, "max_depth": 1, "n_estimators": 1, "random_state": 1}
    model.set_params(**{key: changes[key] for key in changes.keys() & model.get_params()})
    assert_allclose(outputs(model, X), expected, rtol=0)


@every_ensemble
def test_the_names_warning_points_at_the_caller(name):
    X, y = table(name)
    model = make(name).fit(X[["age"]], y)
    for method in (model.predict, lambda rows: outputs(model, rows)):
        with pytest.warns(UserWarning, match="feature names") as caught:
            method(np.zeros((1, 1)))
        assert "tests" in caught[0].filename


@every_ensemble
def test_grid_search_on_a_frame(name):
    X, y = table(name)
    search = GridSearchCV(make(name, 30), {"min_samples_category": [1, 10**6]}, cv=2).fit(X, y)
    assert search.best_params_ == {"min_samples_category": 1}
    assert search.best_score_ > 0.95
    assert not hasattr(clone(search.best_estimator_), "estimators_")


@named(*BOOSTERS)
def test_partial_dependence_of_boosting_is_scikit_learns(name):
    X, y = problem(name, 250, classes=3)
    params = {"max_depth": 2, "min_samples_leaf": 20}
    ours, theirs = (
        partial_dependence(make(name, 4, lib, **params).fit(X, y), X, [0], grid_resolution=7)
        for lib in (dtrs, sklearn.ensemble)
    )
    assert_allclose(ours.average, theirs.average, atol=1e-5)


def test_partial_dependence_of_a_forest_is_the_mean_of_its_trees():
    X, y = problem("Regressor")
    forest = make("RandomForestRegressor", max_depth=3).fit(X, y)
    averages = [partial_dependence(tree, X, [0]).average for tree in forest]
    assert_allclose(partial_dependence(forest, X, [0]).average, np.mean(averages, axis=0))
