"""Newton boosting on bins: scikit-learn's where each value has a bin, and safe where not."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import get_scorer, log_loss

import dtrs
from tests.ensembles.helpers import assert_same_model, make, named, outputs, problem, table, trees
from tests.support import column

CLASSIFIER, REGRESSOR = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
both_tasks = named("HistGradientBoosting")


def gridded(name, classes=2, seed=0):
    """Return a problem with few enough values that both libraries give each its own bin."""
    X, y = problem(name, 1000, classes, seed)
    return np.round(X * 4).clip(-8, 8), y


def assert_agrees(name, X, y, weights=None, **params):
    params = {"learning_rate": 0.3, "max_leaf_nodes": 6, **params}
    ours, theirs = (
        make(name, 5, library, **params).fit(X, y, weights) for library in (dtrs, sklearn.ensemble)
    )
    # scikit-learn keeps gradients in single precision.
    assert_allclose(outputs(ours, X), outputs(theirs, X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "classes", "params"),
    [
        (CLASSIFIER, 2, {}),
        (CLASSIFIER, 3, {}),
        (REGRESSOR, 0, {"loss": "squared_error"}),
        (REGRESSOR, 0, {"loss": "absolute_error"}),
        (REGRESSOR, 0, {"loss": "quantile", "quantile": 0.8}),
        (REGRESSOR, 0, {"loss": "poisson"}),
        (REGRESSOR, 0, {"loss": "gamma"}),
    ],
)
def test_each_loss_is_scikit_learns(name, classes, params, weighted):
    X, y = gridded(name, classes)
    y = np.exp(y / 4) if name == REGRESSOR else y
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y)) if weighted else None
    assert_agrees(name, X, y, weights, **params)


@both_tasks
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 2},
        {"min_samples_leaf": 150},
        {"l2_regularization": 40.0},
        {"interaction_cst": [[0, 1]]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": "no_interactions"},
    ],
    ids=lambda params: next(iter(params)),
)
def test_each_setting_is_scikit_learns(name, params):
    assert_agrees(name, *gridded(name), **params)


@both_tasks
def test_a_monotonic_model_is_as_good_as_scikit_learns(name):
    """The trees differ: where a bound holds a value back, scikit-learn approximates the gain."""
    held_out, gaps = gridded(name, seed=99), []
    params = {"monotonic_cst": [1, 0, -1, 0], "learning_rate": 0.3, "max_leaf_nodes": 6}
    for seed in range(10):  # One sample's noise exceeds the difference.
        X, y = gridded(name, seed=seed)
        ours, theirs = (make(name, 30, lib, **params).fit(X, y) for lib in (dtrs, sklearn.ensemble))
        gaps.append(ours.score(*held_out) - theirs.score(*held_out))
    assert np.mean(gaps) >= -0.005
    for step in np.array([[1, 0, 0, 0], [0, 0, -1, 0]]):
        rise = (outputs(ours, X + step) - outputs(ours, X)).reshape(len(X), -1)[:, -1]
        assert rise.min() >= 0 and rise.max() > 0


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 1}])
def test_class_weight_is_scikit_learns(class_weight):
    X, y = gridded(CLASSIFIER, classes=3)
    assert_agrees(CLASSIFIER, X, np.minimum(y, 1), class_weight=class_weight)


@both_tasks
def test_missing_values_go_where_scikit_learn_sends_them(name):
    X, y = gridded(name)
    X[::5, :2] = np.nan
    assert_agrees(name, X, y)


def test_max_features_varies_the_roots():
    X, y = problem(REGRESSOR)
    models = [
        make(REGRESSOR, 30, learning_rate=0.001, max_features=f).fit(X, y) for f in (0.1, 1.0)
    ]
    assert [len({tree.tree_.feature[0] for tree in trees(model)}) for model in models] == [4, 1]


def test_constraints_by_name():
    X, y = problem(REGRESSOR)
    frame = pd.DataFrame(X, columns=list("abcd"))
    by_name = make(REGRESSOR, 30, monotonic_cst={"b": -1}, interaction_cst=[["b", "d"]])
    by_position = make(REGRESSOR, 30, monotonic_cst=[0, -1, 0, 0], interaction_cst=[{1, 3}])
    predicted = by_name.fit(frame, y).predict(frame)
    assert_array_equal(predicted, by_position.fit(X, y).predict(X))
    assert (by_name.predict(frame.assign(b=frame.b + 0.5)) <= predicted).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotonic_cst": {"size": 1}}, "does not have.*size"),
        ({"monotonic_cst": {"age": 2}}, "-1, 0 or 1"),
        ({"monotonic_cst": {"shop": 1}}, "'shop', whose categories are not ordered"),
        ({"interaction_cst": [0, 1]}, "list of groups"),
        ({"interaction_cst": [[0, 3]]}, r"\[0, 2\], not 3"),
        ({"loss": "quantile"}, "needs quantile"),
        ({"loss": "gamma"}, "strictly positive"),
        ({"max_bins": 256}, "max_bins"),
        ({"early_stopping": True, "validation_fraction": 600}, "too few to train"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        make(REGRESSOR, **params).fit(*table(REGRESSOR))


# Early stopping


@both_tasks
@pytest.mark.parametrize("scoring", ["loss", "neg_mean_absolute_error", None])
@pytest.mark.parametrize("validated", [False, True])
def test_scores_and_the_stop_are_scikit_learns(name, scoring, validated):
    X, y = gridded(name)
    X_val, y_val = gridded(name, seed=1)
    given = (
        {"X_val": X_val, "y_val": y_val, "sample_weight_val": 9 + X_val[:, 0]} if validated else {}
    )
    params = {"early_stopping": True, "validation_fraction": None, "scoring": scoring}
    params |= {"n_iter_no_change": 2, "tol": 0.0205, "max_leaf_nodes": 4, "learning_rate": 0.4}
    ours, theirs = (
        make(name, 60, library, **params).fit(X, y, **given) for library in (dtrs, sklearn.ensemble)
    )
    assert ours.n_iter_ == theirs.n_iter_ < 60
    assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-5)
    assert_allclose(ours.validation_score_, theirs.validation_score_, atol=1e-5)


@pytest.mark.parametrize(("fraction", "held"), [(0.25, 150), (60, 60)])
def test_held_out_rows_are_stratified_and_not_trained_on(fraction, held):
    X, y = table(CLASSIFIER)
    y = np.where(np.arange(600) < 120, "yes", "no")
    seen = []

    def scoring(model, rows, labels):
        seen.append((set(rows.index), labels))
        assert_array_equal(model.predict_proba(rows), model.predict_proba(rows.copy()))
        return get_scorer("roc_auc")(model, rows, labels)

    model = make(CLASSIFIER, 2, early_stopping=True, validation_fraction=fraction, scoring=scoring)
    model.fit(X, y)
    (trained, _), (held_out, labels) = seen[:2]
    assert len(held_out) == held and trained == set(range(600)) - held_out
    assert abs((labels == "yes").sum() - held / 5) <= 1
    expected = make(CLASSIFIER, 2).fit(X, y, X.index.isin(trained))
    assert_same_model(model, expected, X)


def test_a_class_of_one_row_stays_in_training():
    X, y = problem(CLASSIFIER)
    y[0] = 2
    model = make(CLASSIFIER, 20, early_stopping=True, validation_fraction=0.9, min_samples_leaf=1)
    assert model.fit(X, y).predict(X[:1]) == 2


@both_tasks
def test_auto_stops_on_large_tables_or_with_validation_rows(name):
    X, y = problem(name, 10_001)
    small = make(name, 1).fit(X[1:], y[1:])
    assert not small.do_early_stopping_ and small.train_score_.size == 0
    assert make(name, 1).fit(sparse.csr_array(X), y).validation_score_.shape == (2,)
    assert make(name, 1).fit(X[:99], y[:99], X_val=X, y_val=y).do_early_stopping_
    with pytest.raises(ValueError, match="y_val was not provided"):
        small.fit(X, y, X_val=X)


@both_tasks
def test_warm_start_stops_where_one_fit_does(name):
    X, y = problem(name)
    params = {"early_stopping": True, "n_iter_no_change": 5, "learning_rate": 0.3}
    warm = make(name, 3, warm_start=True, **params).fit(X, y).set_params(max_iter=200).fit(X, y)
    once = make(name, 200, **params).fit(X, y)
    assert warm.n_iter_ == once.n_iter_ < 200
    assert_array_equal(warm.validation_score_, once.validation_score_)
    assert_same_model(warm, once, X)


# Hard inputs


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**60])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "gamma"])
def test_the_unit_of_the_target(loss, unit):
    X, y = problem(REGRESSOR, 11_000)
    y = np.exp(y / 4)
    plain, scaled = (make(REGRESSOR, 15, loss=loss).fit(X, y * u) for u in (1, unit))
    assert scaled.n_iter_ == 15
    assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=1e-4)


@both_tasks
@pytest.mark.parametrize("unit", [2.0**-60, 2.0**90])
def test_the_unit_of_the_weights(name, unit):
    X, y = problem(name)
    plain, scaled = (make(name).fit(X, y, np.full(600, weight)) for weight in (1, unit))
    assert_allclose(outputs(scaled, X), outputs(plain, X), atol=1e-9)


def one_tree(**params):
    plain = {"learning_rate": 1.0, "min_samples_leaf": 1, "early_stopping": False}
    return make(REGRESSOR, 1, max_leaf_nodes=255, **plain, **params)


def test_rare_values_in_a_long_column():
    x = np.zeros(600_000)
    rare = np.arange(1, 9) * 70_001
    x[rare] = np.arange(1, 9)
    assert_allclose(one_tree().fit(column(x), x).predict(column(x[rare])), x[rare], rtol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_heavy_tailed_column(sign):
    x = sign * 20_000 / np.arange(1.0, 20_001.0)
    assert one_tree().fit(column(x), x).score(column(x), x) > 0.99


def test_a_few_outliers_among_many_distinct_values():
    x = np.append(np.random.default_rng(0).normal(size=300_000), [1e6] * 5)
    assert_allclose(one_tree().fit(column(x), x > 99).predict([[3], [1e6]]), [0, 1], atol=1e-6)


def test_more_categories_than_bins():
    codes = np.arange(600).repeat(30)
    X = pd.DataFrame({"shop": [f"shop{code}" for code in codes]})
    assert one_tree().fit(X, codes % 3 == 0).score(X, codes % 3 == 0) > 0.999


@pytest.mark.parametrize("learning_rate", [0.3, 1.0])
def test_many_rare_classes_do_not_diverge(learning_rate):
    y = np.arange(30).repeat(8)
    X = np.random.default_rng(0).integers(0, 4, size=(240, 3))
    model = make(CLASSIFIER, 20, learning_rate=learning_rate, min_samples_leaf=2).fit(X, y)
    assert max(log_loss(y, proba) for proba in model.staged_predict_proba(X)) <= np.log(30)


def test_a_rare_class_does_not_diverge():
    X, _ = problem(CLASSIFIER, 9000)
    y = np.arange(9000) < 9
    model = make(CLASSIFIER, 30, learning_rate=0.5).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) <= log_loss(y, np.full(9000, y.mean()))


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_a_spike_does_not_overflow_the_log_link(loss):
    X, y = column(np.arange(5000) < 25), np.where(np.arange(5000) < 25, 1e4, 1.0)
    model = make(REGRESSOR, 100, loss=loss, learning_rate=1.0).fit(X, y)
    assert_allclose(model.predict(X), y, rtol=0.01)


def test_one_class():
    X, _ = problem(CLASSIFIER)
    model = make(CLASSIFIER).fit(X, ["only"] * 600)
    assert set(model.predict(X)) == {"only"}
    assert_allclose(model.predict_proba(X), np.ones((600, 1)))


def test_poisson_validation_rows_need_no_positive_count():
    X, y = np.arange(100.0)[:, np.newaxis], np.arange(100) // 90
    model = dtrs.HistGradientBoostingRegressor(loss="poisson", max_iter=2)
    model.fit(X, y, X_val=X[:50], y_val=y[:50])
    # Half the deviance of a count of zero is the prediction.
    assert model.validation_score_[-1] == pytest.approx(-model.predict(X[:50]).mean())


def test_a_column_of_rare_levels_does_not_end_growth():
    X = np.column_stack([np.arange(200.0), np.arange(200) % 50])
    model = dtrs.HistGradientBoostingRegressor(
        max_iter=10, max_features=0.5, categorical_features=[1], random_state=0
    )
    assert min(tree.get_n_leaves() for tree in model.fit(X, X[:, 0]).estimators_.flat) > 1


@pytest.mark.parametrize("scoring", ["loss", "accuracy"])
@pytest.mark.parametrize("class_weight", [{"no": 0.625, "yes": 2.5}, "balanced"], ids=str)
def test_class_weight_reaches_the_given_validation_rows(class_weight, scoring):
    """A fifth of the training rows say yes, and half of the others."""
    X, _ = problem(CLASSIFIER)
    is_yes = np.append(np.arange(400) % 5 == 0, np.arange(200) % 2 == 0)
    X, y = X + is_yes[:, np.newaxis], np.where(is_yes, "yes", "no")
    weights, given = np.where(is_yes, 2.5, 0.625), 1 + np.arange(200) % 3
    validation = {"X_val": X[400:], "y_val": y[400:]}
    by_class = make(CLASSIFIER, scoring=scoring, class_weight=class_weight)
    by_class.fit(X[:400], y[:400], **validation, sample_weight_val=given)
    by_row = make(CLASSIFIER, scoring=scoring)
    by_row.fit(
        X[:400], y[:400], weights[:400], **validation, sample_weight_val=weights[400:] * given
    )
    assert_allclose(by_class.validation_score_, by_row.validation_score_)
