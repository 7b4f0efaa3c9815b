"""Every export, run by a real engine, gives the model's own answers."""

import dataclasses
import zlib
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import dtrs
from tests.exports.engines import check_sql
from tests.exports.tables import COLUMNS, MODELS, problem

# What an engine has no type for.
LACKS = {"sqlite": ["wait"], "postgresql": ["nanos"], "mysql": ["nanos", "wait"]}


def columns_for(target):
    return [name for name in COLUMNS if name not in LACKS.get(target, ())]


def numbers(values):
    return pa.table({"x": pa.array(values, pa.float64())})


@pytest.mark.parametrize("kind", MODELS)
def test_each_model(kind, target, check):
    seed = zlib.crc32(f"{kind} {target}".encode())
    names = np.random.default_rng(seed).choice(columns_for(target), 6, replace=False).tolist()
    check(*problem(kind, names, seed))


@pytest.mark.parametrize("kind", ["regression tree", "id3", "c45"])
def test_each_column(kind, target, check, run_sql):
    options = {"outputs": ["proba" if kind == "c45" else "leaf"]} if run_sql else {}
    for seed, name in enumerate(columns_for(target)):
        model, X = problem(kind, [name], seed)
        assert model.get_depth() > 0
        check(model, X, **options)


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgresql"])
@pytest.mark.parametrize("kind", ["regression tree", "c45", "softmax", "median"])
def test_ansi(kind, target, run_sql):
    lacks = ["nanos"]
    if target == "sqlite":
        lacks += ["day", "moment", "instant", "clock", "wait"]
    model, X = problem(kind, [name for name in COLUMNS if name not in lacks], 0)
    check_sql(model, X, run_sql, "ansi")


@pytest.mark.parametrize("flip", [1, -1])
def test_a_tree_deeper_than_any_parser_nests(flip, check):
    x = flip * np.arange(1300.0)
    model = dtrs.DecisionTreeClassifier().fit(numbers(x), np.arange(1300) % 2)
    assert model.get_depth() > 1200
    check(model, numbers([*x[::13], None]))


def test_a_full_tree(check):
    x = np.arange(2048.0)
    model = dtrs.DecisionTreeRegressor().fit(numbers(x), x)
    assert model.get_depth() == 11
    check(model, numbers(x[::7] + 0.5))


def test_a_deep_blended_tree(check):
    rows = np.arange(280) // 4  # Each column picks out four rows of the rarer class.
    X = pa.table({f"x{at}": rows == at for at in range(30)})
    model = dtrs.C45Classifier(prune=False).fit(X, rows < 30)
    assert model.get_depth() == 30
    gaps = np.random.default_rng(0).random((30, 280)) < 0.3
    check(
        model, pa.table({f"x{at}": pa.array(X[at].to_numpy(), mask=gaps[at]) for at in range(30)})
    )


def test_more_trees_than_an_expression_can_add(check, run_sql):
    rng = np.random.default_rng(0)
    X = numbers(rng.random(40))
    model = dtrs.GradientBoostingRegressor(n_estimators=1100, max_depth=1).fit(X, rng.random(40))
    check(model, X, **({"outputs": ["predict"]} if run_sql else {}))


def test_many_tests_of_large_sets_on_one_path(check):
    rng = np.random.default_rng(0)
    X = pa.table({name: rng.integers(40, size=1500).astype(str) for name in "abc"})
    model = dtrs.DecisionTreeClassifier(min_samples_category=1).fit(X, rng.integers(2, size=1500))
    assert model.get_depth() > 12
    check(model, X[:200])


# The core adds up the leaves of a node with over 16 children in another order.
@pytest.mark.parametrize("levels", [6, 16, 17])
def test_blended_ties_that_rounding_decides(levels, check):
    rng = np.random.default_rng(19)  # With these rows, that order changes the last digit.
    a, b = np.arange(60) % levels, rng.integers(3, size=60)
    X = pa.table({"a": a.astype(str), "b": b.astype(str)})
    y = np.lexsort([b, a]).argsort() // 5 % 3  # Equally many of each class.
    model = dtrs.C45Classifier(prune=False, min_samples_leaf=1).fit(X, y)
    assert model.get_depth() == 2
    assert levels in map(len, model.tree_.children)
    X = pa.table({"a": [None, None, "1", "new"], "b": [None, "1", None, "new"]})
    assert np.ptp(model.predict_proba(X)[0]) < 1e-15
    check(model, X)


@pytest.mark.parametrize("model", [dtrs.GradientBoostingClassifier, dtrs.RandomForestClassifier])
def test_an_even_chance_goes_to_the_first_class(model, check):
    X = numbers([0, 0, 1, 1])
    options = {"bootstrap": False} if model is dtrs.RandomForestClassifier else {}
    check(model(n_estimators=2, **options).fit(X, [True, False, True, False]), X)


@pytest.mark.parametrize(
    "model",
    [
        dtrs.HistGradientBoostingClassifier(max_iter=2),
        dtrs.AdaBoostClassifier(n_estimators=2),
        dtrs.RandomForestClassifier(2),
        dtrs.DecisionTreeClassifier(),
        dtrs.C45Classifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_saw_one_class(model, check):
    X = numbers([*range(40), None])
    check(model.fit(X, [7] * 41), X)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_beyond_the_range_of_the_exponential(classes, check):
    X = numbers(range(6))
    model = dtrs.GradientBoostingClassifier(n_estimators=1)
    model.fit(X, np.arange(6) % classes)
    trees, weights, *rest = model._model.core.__getnewargs__()
    core = dtrs._native.Ensemble(trees, [9000 * weight for weight in weights], *rest)
    model._model = dataclasses.replace(model._model, core=core)
    assert np.abs(model.decision_function(X)).max() > 800
    check(model, X)


@pytest.mark.parametrize("target", ["duckdb", "postgresql", "mysql", "python"])
def test_decimals_that_share_a_double(check):
    values = [1 + Decimal(at).scaleb(-20) for at in range(12)]
    X = pa.table({"x": pa.array(values, pa.decimal128(30, 20))})
    model = dtrs.DecisionTreeRegressor().fit(X[::2], range(6))
    assert model.get_n_leaves() == 6
    check(model, X)
