"""SHAP values against their definition and against the shap package."""

import select
import signal
import subprocess
import time
from fractions import Fraction
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import shap
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

import dtrs
from benchmarks.explaining import for_shap
from benchmarks.workloads import dense
from tests.reading.helpers import TREES, chain, customers
from tests.support import child_command, classifier, posix_only, regressor


def takes(condition, value):
    _, operator, threshold, codes, gaps = condition
    if np.isnan(value):
        return gaps == "included"
    passes = {"<=": value <= threshold, ">": value > threshold, "any": True, "nothing": False}
    return {**passes, "in": value in codes, "not in": value not in codes}[operator]


def brute_force(tree, X):
    """Return Shapley values by their definition, shaped (rows, features, width)."""
    branches, values = tree._view.core.branches(), tree._view.core.node_values()
    weights, n = tree.weighted_n_node_samples, tree.n_features

    def worth(row, known, node=0):
        if not branches[node]:
            return values[node]
        for child, condition in branches[node]:
            if condition[0] in known and takes(condition, row[condition[0]]):
                return worth(row, known, child)
        return sum(weights[c] / weights[node] * worth(row, known, c) for c, _ in branches[node])

    rows = np.column_stack(tree._view.schema.read(X, None)).astype(float)
    result = np.zeros((len(rows), n, values.shape[1]))
    for row, out in zip(rows, result, strict=True):
        subsets = [frozenset(s) for size in range(n + 1) for s in combinations(range(n), size)]
        worths = {known: worth(row, known) for known in subsets}
        for known in subsets:
            for feature in set(range(n)) - known:
                gain = worths[known | {feature}] - worths[known]
                out[feature] += gain / (n * comb(n - 1, len(known)))
    return result


def assert_adds_up(model, X, explained, atol=1e-12):
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    assert total.shape == explained.shape
    assert_allclose(total, explained, rtol=0, atol=atol)


@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("name", TREES)
def test_equals_the_definition(name, gaps):
    X, y = customers(0, gaps=gaps)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    model = clone(TREES[name]).fit(X, y, sample_weight=weights)
    rows, _ = customers(1, 12, gaps=0.25)
    rows.loc[0, "plan"] = "unseen"
    expected = brute_force(model.tree_, rows)
    assert (np.abs(expected).max(axis=(0, 2)) > 0.01).sum() >= 4
    assert_allclose(np.atleast_3d(model.shap_values(rows)), expected, atol=1e-13)
    assert_adds_up(model, rows, getattr(model, "predict_proba", model.predict)(rows))


@pytest.mark.parametrize("target", ["regression", "outputs", "binary", 3, 12])
@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest", "GradientBoosting"])
def test_equals_the_shap_package_on_the_same_trees(family, target):
    X, y = dense(400, 12, target)
    X[::7, 2] = np.nan
    if family == "GradientBoosting" and target == "outputs":
        y = y[:, 0]
    params = {} if family == "DecisionTree" else {"n_estimators": 4}
    task = "Regressor" if y.dtype.kind == "f" else "Classifier"
    model = getattr(dtrs, family + task)(random_state=0, **params).fit(X, y)
    expected = shap.TreeExplainer(for_shap(model)).shap_values(X[:50], check_additivity=False)
    values = model.shap_values(X[:50])
    assert values.shape == expected.shape
    assert_allclose(values, expected, atol=1e-11)


@pytest.mark.parametrize("target", ["regression", "binary", 3])
def test_histogram_boosting_has_the_values_of_scikit_learns(target):
    X, y = dense(600, 12, target)
    X = np.round(X[:, :4]).astype(float)
    name = f"HistGradientBoosting{'Regressor' if target == 'regression' else 'Classifier'}"
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    ours, theirs = (
        getattr(library, name)(max_iter=4, max_depth=3).fit(X, y, sample_weight=weights)
        for library in (dtrs, sklearn.ensemble)
    )
    explainer = shap.TreeExplainer(theirs)
    expected = explainer.shap_values(X[:40])
    assert ours.shap_values(X[:40]).shape == expected.shape
    assert_allclose(ours.shap_values(X[:40]), expected, atol=1e-6)
    assert_allclose(ours.expected_value_, explainer.expected_value, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "explained"),
    [
        (dtrs.RandomForestClassifier(5), "predict_proba"),
        (dtrs.ExtraTreesRegressor(5), "predict"),
        (dtrs.AdaBoostClassifier(classifier(max_depth=3), n_estimators=8), "decision_function"),
        (dtrs.GradientBoostingClassifier(n_estimators=5), "decision_function"),
        (dtrs.GradientBoostingRegressor(n_estimators=5, init=DummyRegressor()), "predict"),
        (dtrs.HistGradientBoostingClassifier(max_iter=5), "decision_function"),
        (dtrs.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), "log"),
    ],
)
def test_ensembles_add_up(model, explained, classes):
    X, y = customers(2)
    model = clone(model).set_params(random_state=0).fit(X, y % classes)
    outputs = np.log(model.predict(X)) if explained == "log" else getattr(model, explained)(X)
    assert_adds_up(model, X, outputs)
    member = np.ravel(model.estimators_)[0]
    assert_adds_up(member, X, getattr(member, "predict_proba", member.predict)(X))


def test_adds_up_on_a_path_of_many_different_features():
    X = np.eye(301, 300)
    model = regressor().fit(X, np.append(1.1 ** np.arange(300) / 1.1**299, 0))
    assert model.get_depth() > 60
    rows = np.vstack([X[::10], np.random.default_rng(0).random((20, 300)) < 0.3])
    assert_adds_up(model, rows, model.predict(rows))


def test_each_of_200_tests_on_a_path_gets_its_exact_share():
    """One leaf is not zero. The reference expands its polynomial in exact fractions."""
    X, y = np.eye(201, 200), np.arange(201) == 200
    model = regressor().fit(X, y)
    assert model.get_depth() == 200
    covers = [Fraction(200 - depth, 201 - depth) for depth in range(200)]
    tested = model.tree_.feature[model.decision_path(X[-1:]).indices[:-1]]
    values = model.shap_values(X[-1:])[0, tested]
    for depth in (0, 60, 199):
        by_known = [Fraction(1)]
        for cover in covers[:depth] + covers[depth + 1 :]:
            by_known = [a * cover + b for a, b in zip([*by_known, 0], [0, *by_known], strict=True)]
        total = sum(worth / (200 * comb(199, known)) for known, worth in enumerate(by_known))
        assert values[depth] == pytest.approx(float((1 - covers[depth]) * total), abs=1e-14)


def test_adds_up_thousands_of_levels_deep():
    model, X = chain(3000)
    assert_adds_up(model, X[::100], model.predict_proba(X[::100]), atol=1e-11)


def test_a_far_target_keeps_its_digits():
    X, y = dense(300, 12, "regression")
    y = np.round(y * 64) / 64
    near, far = (regressor().fit(X, y + offset).shap_values(X[:9]) for offset in (0, 2.0**40))
    assert_allclose(far, near, atol=1e-12)


def test_threads_batches_and_layouts_change_no_bit():
    X, y = dense(700, 12, 3)
    model = dtrs.RandomForestClassifier(5, random_state=0, n_jobs=1).fit(X, y)
    expected = model.shap_values(X)
    assert_array_equal(model.set_params(n_jobs=3).shap_values(X), expected)
    assert_array_equal(model.shap_values(X[5:7]), expected[5:7])
    assert_array_equal(model.shap_values(sparse.csr_array(X[:40])), expected[:40])


def test_reordered_columns_keep_the_order_of_fit():
    X, y = customers(0)
    model = regressor().fit(X, y)
    assert_array_equal(model.shap_values(X[X.columns[::-1]]), model.shap_values(X))


def test_several_outputs_give_a_list():
    X, y = customers(0)
    model = classifier(max_depth=4).fit(X, np.column_stack([y, y > 0]))
    parts = zip(model.shap_values(X), model.expected_value_, model.predict_proba(X), strict=True)
    for values, expected, proba in parts:
        assert_allclose(values.sum(axis=1) + expected, proba, atol=1e-13)


def test_a_lone_leaf_explains_nothing():
    model = regressor().fit([[1], [2]], [5, 5])
    assert (model.expected_value_, model.shap_values([[1]]).tolist()) == (5, [[0]])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (dtrs.AdaBoostRegressor(n_estimators=2), "weighted median"),
        (dtrs.AdaBoostClassifier(LogisticRegression(), n_estimators=2), "LogisticRegression"),
        (dtrs.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()), "as init"),
    ],
)
def test_a_model_that_is_no_sum_says_why(model, reason):
    X, y = dense(100, 12)
    with pytest.raises(NotFittedError):
        clone(model).shap_values(X)
    model = clone(model).fit(X, y)
    with pytest.raises(ValueError, match=reason):
        model.shap_values(X)
    with pytest.raises(ValueError, match=reason):
        model.explain(X[0])
    assert not hasattr(model, "expected_value_")


def test_a_wrong_table_is_refused():
    with pytest.raises(ValueError, match="feature names should match"):
        regressor().fit(*customers(0)).shap_values(pd.DataFrame({"age": [1]}))


@posix_only
def test_ctrl_c_interrupts():
    command = child_command("""
        import signal
        import dtrs
        import numpy as np

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((200_000, 10))
        model = dtrs.ExtraTreesRegressor(20).fit(X[:10_000], X[:10_000].sum(axis=1))
        try:
            print("ready", flush=True)
            model.shap_values(X)
        except KeyboardInterrupt:
            print("stopped", flush=True)
    """)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert select.select([child.stdout], [], [], 5.0)[0], "still explaining"
            assert child.stdout.readline() == "stopped\n"
        finally:
            child.kill()
