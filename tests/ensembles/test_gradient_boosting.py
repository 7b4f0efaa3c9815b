"""Where gradient boosting draws nothing and meets no ties, it is scikit-learn's."""

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import dtrs
from tests.ensembles.helpers import assert_same_model, make, named, outputs, problem
from tests.support import classifier

CLASSIFIER, REGRESSOR = "GradientBoostingClassifier", "GradientBoostingRegressor"
both_tasks = named("GradientBoosting")


def assert_agrees(name, X, y, weights=None, rounds=6, **params):
    params = {"min_samples_leaf": 20, "learning_rate": 0.3, **params}
    ours, theirs = (
        make(name, rounds, library, **params).fit(X, y, weights)
        for library in (dtrs, sklearn.ensemble)
    )
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-9)
    assert_allclose(ours.train_score_, theirs.train_score_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    return ours, theirs


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "classes", "params"),
    [
        (CLASSIFIER, 2, {"loss": "log_loss"}),
        (CLASSIFIER, 4, {"loss": "log_loss"}),
        (CLASSIFIER, 2, {"loss": "exponential"}),
        (REGRESSOR, 0, {"loss": "squared_error"}),
        (REGRESSOR, 0, {"loss": "absolute_error"}),
        (REGRESSOR, 0, {"loss": "huber", "alpha": 0.8}),
        (REGRESSOR, 0, {"loss": "quantile", "alpha": 0.3}),
    ],
)
def test_each_loss(name, classes, params, weighted):
    X, y = problem(name, classes=classes)
    weights = np.random.default_rng(0).uniform(0.2, 2, 600) if weighted else None
    ours, theirs = assert_agrees(name, X, y, weights, max_depth=2, **params)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert_allclose(outputs(ours.init_, X), outputs(theirs.init_, X))
    assert_allclose(ours.estimators_[-1, -1].predict(X), theirs.estimators_[-1, -1].predict(X))


@both_tasks
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 1},
        {"min_samples_split": 300},
        {"min_weight_fraction_leaf": 0.2},
        {"max_leaf_nodes": 5, "max_depth": None},
        {"min_impurity_decrease": 0.005},
        {"ccp_alpha": 0.005},
        {"init": "zero"},
    ],
    ids=lambda params: next(iter(params)),
)
def test_each_setting(name, params):
    assert_agrees(name, *problem(name), **params)


@pytest.mark.parametrize(
    ("name", "classes", "params"),
    [
        (CLASSIFIER, 2, {"init": LogisticRegression()}),
        (CLASSIFIER, 2, {"init": LogisticRegression(), "loss": "exponential"}),
        (CLASSIFIER, 3, {"init": DummyClassifier(strategy="uniform")}),
        (REGRESSOR, 0, {"init": LinearRegression()}),
    ],
)
def test_an_estimator_as_the_start(name, classes, params):
    X, y = problem(name, classes=classes)
    ours, _ = assert_agrees(name, X, y, max_depth=2, **params)
    assert_array_equal(list(ours.staged_predict(X))[-1].round(9), ours.predict(X).round(9))
    warm = make(name, 3, warm_start=True, **params).fit(X, y).set_params(n_estimators=8)
    assert_same_model(warm.fit(X, y), make(name, 8, **params).fit(X, y), X)


@both_tasks
@pytest.mark.parametrize(("patience", "tol", "fraction"), [(2, 1e-4, 0.1), (4, 0.02, 0.3)])
def test_early_stopping(name, patience, tol, fraction):
    params = {"n_iter_no_change": patience, "tol": tol, "validation_fraction": fraction}
    X, y = problem(name)
    ours, theirs = assert_agrees(name, X, y, rounds=300, max_depth=2, **params)
    assert ours.n_estimators_ == theirs.n_estimators_ < 300
    warm = make(name, 3, warm_start=True, **params).fit(X, y).set_params(n_estimators=300)
    assert_same_model(warm.fit(X, y), make(name, 300, **params).fit(X, y), X)


def test_subsample_and_its_scores():
    X, y = problem(REGRESSOR)
    model = make(REGRESSOR, subsample=0.25).fit(X, y)
    assert {tree.tree_.n_node_samples[0] for tree in model.estimators_.flat} == {150}
    errors = [np.mean((y - predicted) ** 2) for predicted in model.staged_predict(X)]
    assert_allclose(0.25 * model.train_score_ + 0.75 * model.oob_scores_, errors)
    assert model.oob_score_ == model.oob_scores_[-1]
    assert 0.5 < model.oob_improvement_.sum() / (y.var() - errors[-1]) < 1
    assert not hasattr(model.set_params(subsample=1.0).fit(X, y), "oob_scores_")


def test_max_features_varies_the_roots():
    X, y = problem(REGRESSOR)
    stumps = [make(REGRESSOR, 20, learning_rate=0.001, max_features=n).fit(X, y) for n in (1, None)]
    roots = [{tree.tree_.feature[0] for tree in model.estimators_.flat} for model in stumps]
    assert list(map(len, roots)) == [4, 1]
    assert [model.max_features_ for model in stumps] == [1, 4]


def test_monitor_sees_each_round_and_can_stop():
    X, y = problem(REGRESSOR)

    def monitor(index, model, seen):
        assert len(model.estimators_) == len(model.train_score_) == index + 1
        assert_array_equal(seen["raw_predictions"][:, 0], model.predict(seen["X"]))
        return index == 2

    stopped = make(REGRESSOR).fit(X, y, monitor=monitor)
    assert_same_model(stopped, make(REGRESSOR, 3).fit(X, y), X)
    with pytest.raises(ZeroDivisionError):
        stopped.fit(X, y, monitor=lambda *_: 1 / 0)


def test_warm_start_keeps_each_rounds_learning_rate():
    X, y = problem(REGRESSOR)
    model = make(REGRESSOR, 1, warm_start=True, learning_rate=1.0).fit(X, y)
    model.set_params(n_estimators=2, learning_rate=0.1).fit(X, y)
    first, second = (tree.predict(X) for tree in model.estimators_.flat)
    assert_allclose(model.predict(X), y.mean() + first + 0.1 * second)


def test_warm_start_refuses_scores_on_another_scale():
    X, y = problem(CLASSIFIER)
    model = make(CLASSIFIER, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="another scale"):
        model.set_params(n_estimators=9, loss="exponential").fit(X, y)


def test_boosting_does_not_diverge():
    """Boosting never ends with a worse training loss than the class priors."""
    y = np.arange(30).repeat(8)
    X = np.random.default_rng(0).integers(0, 4, size=(240, 3)).astype(float)
    model = classifier("boost", n_estimators=10, learning_rate=1.0, max_depth=3).fit(X, y)
    assert -model.predict_log_proba(X)[np.arange(240), y].mean() <= np.log(30)


@pytest.mark.parametrize("name", ["HistGradientBoostingRegressor", "GradientBoostingRegressor"])
def test_losses_that_overflow_do_not_stop_boosting(name):
    X = np.random.default_rng(0).normal(size=(500, 2))
    early = {"early_stopping": True} if name.startswith("Hist") else {"n_iter_no_change": 5}
    model = getattr(dtrs, name)(random_state=0, **early).fit(X, X[:, 0] * 1e160)
    assert np.abs(model.predict(X) / 1e160 - X[:, 0]).mean() < 0.05
