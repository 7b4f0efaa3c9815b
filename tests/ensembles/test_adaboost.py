"""AdaBoost is scikit-learn's, whether the core runs its rounds or Python does."""

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import dtrs
from tests.ensembles.helpers import make, named, outputs, problem, table
from tests.support import ROWS, STEP, column

CLASSIFIER, REGRESSOR = "AdaBoostClassifier", "AdaBoostRegressor"

# Each base estimator of ours, and scikit-learn's equal.
BASES = {
    "default": (None, None),
    "deeper": (
        dtrs.DecisionTreeClassifier(max_depth=2, criterion="entropy", min_samples_leaf=30),
        sklearn.tree.DecisionTreeClassifier(max_depth=2, criterion="entropy", min_samples_leaf=30),
    ),
    "class_weight": (
        dtrs.DecisionTreeClassifier(max_depth=1, class_weight={0: 1.02}),
        sklearn.tree.DecisionTreeClassifier(max_depth=1, class_weight={0: 1.02}),
    ),
    "foreign": (LogisticRegression(C=100), LogisticRegression(C=100)),
}


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize(("classes", "learning_rate"), [(2, 1.0), (4, 0.5)])
def test_samme_is_scikit_learns(base, classes, learning_rate):
    X, y = problem(CLASSIFIER, classes=classes)
    weights = np.random.default_rng(0).uniform(size=600) * (np.arange(600) % 9 > 0)
    ours, theirs = (
        make(CLASSIFIER, 10, library, estimator=estimator, learning_rate=learning_rate)
        for library, estimator in zip((dtrs, sklearn.ensemble), BASES[base], strict=True)
    )
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    assert_allclose(*(list(model.staged_score(X, y, weights)) for model in (ours, theirs)))
    if base != "foreign":
        assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize("estimator", [None, sklearn.tree.DecisionTreeRegressor(max_depth=3)])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_follows_its_definition(loss, estimator):
    X, y = problem(REGRESSOR)
    model = make(REGRESSOR, estimator=estimator, loss=loss, learning_rate=0.7).fit(X, y)
    values, weights = np.array([member.predict(X) for member in model]), np.ones(600)
    for index, predicted in enumerate(values):
        share = np.abs(predicted - y) / np.abs(predicted - y).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        error = np.average(losses, weights=weights)
        assert model.estimator_errors_[index] == pytest.approx(error)
        assert model.estimator_weights_[index] == pytest.approx(0.7 * np.log(1 / error - 1))
        weights *= (error / (1 - error)) ** (0.7 * (1 - losses))
    median = np.quantile(values, 0.5, 0, weights=model.estimator_weights_, method="inverted_cdf")
    assert_array_equal(model.predict(X), median)
    assert list(model.staged_score(X, y))[-1] == model.score(X, y) > 0.3


def test_adaboost_with_a_perfect_first_stump():
    """A stump with no errors ends boosting with finite, correct output."""
    X, y = column(ROWS, float), STEP.astype(int)
    model = make(CLASSIFIER, 3).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.estimator_weights_.tolist() == [1, 0, 0]
    assert model.estimator_errors_.tolist() == [0, 1, 1]


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_first_round_no_better_than_chance(estimator):
    with pytest.raises(ValueError, match="worse than random"):
        make(CLASSIFIER, estimator=estimator).fit(np.zeros((4, 1)), [0, 1, 0, 1])


@pytest.mark.parametrize("estimator", [None, sklearn.tree.DecisionTreeClassifier(max_depth=1)])
def test_a_learning_rate_that_overflows_the_weights(estimator):
    X, y = problem(CLASSIFIER)
    with pytest.warns(UserWarning, match="infinite values"):
        model = make(CLASSIFIER, estimator=estimator, learning_rate=5000).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("name", "tree"),
    [
        (CLASSIFIER, dtrs.C45Classifier(max_depth=2)),
        (CLASSIFIER, dtrs.ID3Classifier(max_depth=2)),
        (CLASSIFIER, dtrs.ExtraTreeClassifier(max_depth=3, max_features=None)),
        (REGRESSOR, dtrs.DecisionTreeRegressor(max_depth=3, ccp_alpha="cv")),
    ],
)
def test_any_dtrs_tree_is_boosted_on_a_frame(name, tree):
    X, y = table(name)
    y[::20] = y[1::20]
    model = make(name, 4, estimator=tree).fit(X, y)
    assert len(model) > 1 and model.score(X, y) > 0.8
    assert type(model[0]) is type(tree) and not hasattr(tree, "tree_")
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


def test_another_estimator_gets_the_frame_as_it_is():
    X, y = table(REGRESSOR)
    encode = make_column_transformer((OneHotEncoder(), ["shop"]))
    model = make(REGRESSOR, 2, estimator=make_pipeline(encode, LinearRegression())).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-9)
    assert model.feature_names_in_.tolist() == list(X)
    assert not hasattr(model, "feature_importances_")


@named("AdaBoost")
def test_refitting_with_another_kind_of_estimator(name):
    X, y = problem(name)
    foreign = LogisticRegression() if name == CLASSIFIER else LinearRegression()
    model = make(name)
    for estimator in (None, foreign, None):
        model.set_params(estimator=estimator).fit(X, y)
        assert_array_equal(outputs(model, X), outputs(make(name, estimator=estimator).fit(X, y), X))


def test_unsuitable_base_estimators():
    X, y = problem(CLASSIFIER)
    with pytest.raises(ValueError, match="LogisticRegression has no such parameter"):
        make(CLASSIFIER, estimator=LogisticRegression(), max_bins=4).fit(X, y)
    with pytest.raises(ValueError, match="cannot boost a DecisionTreeRegressor"):
        make(CLASSIFIER, estimator=dtrs.DecisionTreeRegressor()).fit(X, y)
    with pytest.raises(ValueError, match="'max_depth' parameter of DecisionTreeClassifier"):
        make(CLASSIFIER, estimator=dtrs.DecisionTreeClassifier(max_depth=0)).fit(X, y)


def test_labels_that_would_merge_as_strings_are_refused():
    with pytest.raises(ValueError, match="differ only in type"):
        dtrs.AdaBoostClassifier().fit([[0], [1], [2]], [1, "1", "a"])
