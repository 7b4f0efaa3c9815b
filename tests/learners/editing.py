"""Trees, a table and checks that the tests of edits share."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import dtrs
from dtrs import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

JOBS = ["admin", "farmer", "nurse", "retired", "student"]
COSTS = {("yes", "no"): 4}


def customers(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "calls": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 9, rows)),
            "income": rng.lognormal(8, 1, rows),
            "job": rng.choice(JOBS, rows),
            "joined": pd.Timestamp("2019-01-01")
            + pd.to_timedelta(rng.integers(0, 1500, rows), "D"),
            "grade": pd.Categorical.from_codes(rng.integers(0, 5, rows), list("EDCBA"), True),
        }
    )
    score = (X.age > 57) + X.job.isin(["student", "nurse"]) * (X.income < 4321)
    return X, np.asarray(score + 0.7 * (X.calls.fillna(9) > 3) + rng.gamma(2, 0.3, rows))


def problem(tree, seed=0, rows=600):
    X, y = customers(seed, rows)
    return X, np.where(y > 2, "yes", "no") if is_classifier(tree) else y


RISING = {"age": 1, "income": -1}
CART = [
    DecisionTreeClassifier(max_depth=5),
    DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=14, class_weight="balanced"),
    DecisionTreeClassifier(ccp_alpha=0.004, costs=COSTS),
    DecisionTreeClassifier(max_depth=5, monotonic_cst=RISING, costs=COSTS),
    DecisionTreeClassifier(min_weight_fraction_leaf=0.03, min_impurity_decrease=0.002, max_bins=9),
    DecisionTreeRegressor(ccp_alpha="cv"),
    DecisionTreeRegressor(min_samples_leaf=0.03, monotonic_cst=RISING),
    DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
    DecisionTreeRegressor(criterion="poisson", max_depth=4),
    dtrs.ExtraTreeRegressor(max_depth=5, random_state=0),
]
MULTIWAY = [ID3Classifier(max_depth=4), C45Classifier(), C45Classifier(costs=COSTS)]
every_cart = pytest.mark.parametrize("tree", CART, ids=str)
every_tree = pytest.mark.parametrize("tree", CART + MULTIWAY, ids=str)


def outputs(tree, X):
    return tree.predict_proba(X) if is_classifier(tree) else tree.predict(X)


def conditions(tree, node=0):
    return [branch["condition"]["text"] for branch in find(tree, node)["children"]]


def find(tree, node):
    pending = [tree.to_dict()]
    while (found := pending.pop())["node"] != node:
        pending.extend(found["children"])
    return found


def assert_is_ordinary(tree, X, y):
    """Its counts are those of the rows, and its file, code and SHAP values agree with it."""
    later, _ = customers(9, 100)
    if not isinstance(tree, C45Classifier):
        table = tree.segments(X, y)
        assert_array_equal(table["n"], table["holdout_n"])
        name = "rate" if is_classifier(tree) else "mean"
        assert_allclose(table[name], table[f"holdout_{name}"])
    loaded = pickle.loads(pickle.dumps(tree))
    assert loaded.to_text() == tree.to_text()
    assert_array_equal(outputs(loaded, later), outputs(tree, later))
    names = {}
    exec(tree.to_python(), names)
    assert [names["predict"](row) for row in later.to_dict("records")] == list(tree.predict(later))
    explained = tree.shap_values(later).sum(axis=1) + tree.expected_value_
    assert_allclose(explained, outputs(tree, later), atol=1e-12)


def assert_is_monotonic(tree, X):
    for name, sign in RISING.items():
        grid = np.quantile(X[name], np.linspace(0, 1, 30))
        curves = np.array([outputs(tree, X[:60].assign(**{name: value})) for value in grid])
        assert (sign * np.diff(curves[..., 1] if curves.ndim > 2 else curves, axis=0) >= 0).all()
