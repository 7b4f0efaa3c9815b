"""A level that training never saw is a rare level, and a column of nothing else is pointed out."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from tests.exports import engines
from tests.shared_data import DATA, needs_shared

FAMILIES = ["DecisionTree", "RandomForest", "GradientBoosting", "HistGradientBoosting", "AdaBoost"]


def small(family):
    model = getattr(dtrs, f"{family}Regressor")(random_state=0)
    sizes = {"n_estimators": 5, "max_iter": 5, "max_depth": 2}
    return model.set_params(**{name: sizes[name] for name in sizes.keys() & model.get_params()})


def shops(rare_shops, gap_target):
    """Two large shops and the gaps have targets of their own, and small shops share one."""
    shop = ["north", "south", None] * 300 + [f"kiosk {n}" for n in range(rare_shops)]
    return pd.DataFrame({"shop": shop}), np.array([0, 1, gap_target] * 300 + [10.0] * rare_shops)


def rows(*values):
    return pd.DataFrame({"shop": pd.Series(values, dtype="str")})


@pytest.mark.parametrize("rare_shops", [100, 700], ids=["byte codes", "wide codes"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_level_goes_with_the_rare_ones(family, rare_shops):
    model = small(family).fit(*shops(rare_shops, gap_target=0.5))
    probes = rows("kiosk 1", "brand new", None, "north")
    rare, new, missing, _ = predicted = model.predict(probes)
    assert new == rare > missing + 1
    assert [model.predict_one([shop]) for shop in probes["shop"]] == predicted.tolist()
    if family != "AdaBoost":
        values = model.shap_values(probes)
        assert_allclose(values[1] - values[2], new - missing)


@pytest.mark.parametrize("kind", ["text", "float", "large integer", "date"])
@pytest.mark.parametrize("gap_target", [0.5, 3, 10])
def test_exports_tell_a_new_level_from_a_missing_value(kind, gap_target):
    X, y = shops(100, gap_target)
    codes = [None if code < 0 else int(code) for code in pd.factorize(X["shop"])[0]]
    make = {
        "text": lambda codes: pa.array(codes).cast(pa.string()),
        "float": lambda codes: pa.array([np.nan if code == 5 else code for code in codes], "f8"),
        "large integer": lambda codes: pa.array([code and 2**60 + code for code in codes]),
        "date": lambda codes: pa.array(codes, pa.int32()).cast(pa.date32()),
    }[kind]
    tree = dtrs.DecisionTreeRegressor(categorical_features=["shop"])
    tree.fit(pa.table({"shop": make(codes)}), y)
    probes = pa.table({"shop": make([0, 1, 2, 5, None, 5000])})
    assert tree.predict(probes)[-1] == 10
    engines.check_python(tree, probes)
    engines.check_onnx(tree, probes)
    engines.check_sql(tree, probes, engines.run_duckdb, "duckdb")
    engines.check_sql(tree, probes, engines.run_sqlite, "sqlite")


def test_a_set_lists_the_side_without_the_rare_levels():
    tree = dtrs.DecisionTreeRegressor(max_depth=1).fit(*shops(100, gap_target=0.5))
    assert tree.rules()["rule"] == [
        "shop not in {'north', 'south'}",
        "shop in {'north', 'south'} or shop is missing",
    ]
    assert tree.explain({"shop": "brand new"}).path == ["shop not in {'north', 'south'}"]
    assert "all but north, south" in tree.plot().to_svg()


def test_a_node_without_rare_levels_that_only_sets_the_gaps_apart():
    X, y = rows(*["a", "b", None] * 20), [1, 1, 0] * 20
    assert dtrs.DecisionTreeRegressor().fit(X, y).predict(rows("c")) == 0  # Nothing is pooled.
    tree = dtrs.DecisionTreeRegressor(min_samples_category=10).fit(X, y)
    assert tree.predict(rows("c", None)).tolist() == [1, 0]
    assert tree.rules()["rule"] == ["shop is not missing", "shop is missing"]


def test_partial_dependence_routes_as_prediction_does():
    tree = dtrs.DecisionTreeRegressor().fit(*shops(100, gap_target=0.5))
    grid = np.array([["north"], ["brand new"], [None]], object)
    dependence = tree._compute_partial_dependence_recursion(grid, np.array([0]))
    assert_array_equal(dependence, [[0, 10, 0.5]])


def test_a_new_level_of_an_ordered_category_has_no_rank_and_counts_as_missing():
    size = pd.Categorical(["S", "M", "L", None] * 20, ["S", "M", "L"], ordered=True)
    tree = dtrs.DecisionTreeRegressor().fit(pd.DataFrame({"shop": size}), [1, 2, 3, 9] * 20)
    assert tree.predict(rows("S", "M", "L", "XL", None)).tolist() == [1, 2, 3, 9, 9]


@needs_shared
def test_men_with_any_cabin_survive_more_often_than_men_without():
    men = pd.read_csv(DATA / "raw/titanic.csv").query("Sex == 'male'")
    tree = dtrs.DecisionTreeClassifier(max_depth=1).fit(men[["Cabin"]], men["Survived"])
    rare, new, missing = tree.predict_proba(pd.DataFrame({"Cabin": ["A10", "A11", None]}))[:, 1]
    assert new == rare > 2 * missing
    assert tree.rules()["rule"] == ["Cabin is not missing", "Cabin is missing"]


def outcomes():
    """The tested level is the scarcest, and rows are sorted by it."""
    outcome = np.repeat(["unknown", "failure", "success"], [800, 150, 50])
    X = pd.DataFrame({"outcome": outcome, "job": ["cook", "clerk"] * 500})
    return X, outcome == "success"


@pytest.mark.parametrize("misspell", [str.upper, " {}".format, "was {}".format])
@pytest.mark.parametrize("dtype", ["str", "category", object])
@pytest.mark.parametrize("name", ["DecisionTree", "C45", "HistGradientBoosting"])
def test_a_tested_column_of_new_levels_is_pointed_out(name, dtype, misspell):
    X, y = outcomes()
    model = pickle.loads(pickle.dumps(getattr(dtrs, f"{name}Classifier")().fit(X, y)))
    with pytest.warns(UserWarning, match="column 'outcome'") as caught:
        model.predict(X.assign(outcome=X["outcome"].map(misspell).astype(dtype)))
    assert [warning.filename for warning in caught] == [__file__]


def test_new_levels_that_are_normal_are_silent():
    X, y = outcomes()
    tree = dtrs.DecisionTreeClassifier().fit(X, y)
    by_id = dtrs.DecisionTreeRegressor().fit(*shops(2000, gap_target=0.5))
    with warnings.catch_warnings(action="error"):
        tree.predict(X[:900])  # No row has the tested level.
        tree.predict(X.assign(outcome=X["outcome"].mask(X.index % 2 == 0, "new")))
        tree.predict(X[:3].assign(outcome="new"))
        tree.predict(X.assign(outcome=None))
        tree.predict(X.assign(job=X["job"].str.upper()))  # It is not tested.
        by_id.predict(rows(*(f"stall {n}" for n in range(500))))
