"""`predict_one` and `predict_proba_one` give exactly what `predict` and `predict_proba` do."""

import datetime as dt
import json
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

import dtrs
from tests.serving.models import every_model, fitted, table, target, unfitted
from tests.support import noisy


def plain(value):
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime()
    return None if pd.isna(value) else value


def assert_serves(model, X, rows):
    assert [model.predict_one(row) for row in rows] == model.predict(X).tolist()
    if hasattr(model, "predict_proba"):
        expected = [dict(zip(model.classes_, p, strict=True)) for p in model.predict_proba(X)]
        assert [model.predict_proba_one(row) for row in rows] == expected


@every_model
@pytest.mark.parametrize("classes", [2, 7])
def test_every_kind_of_column(name, classes):
    X = pd.concat([table(30), table(30, shift=2)], ignore_index=True)  # With unseen categories.
    X["size"] = X["size"].astype(object)
    records = X.to_dict("records")
    assert_serves(fitted(name, classes), X, records)
    assert_serves(fitted(name, classes), X, [{k: plain(v) for k, v in r.items()} for r in records])


@every_model
def test_a_row_of_gaps(name):
    model, names = fitted(name), list(table())
    X = pd.DataFrame([[None] * len(names)] * 5, columns=names)
    assert_serves(model, X, [[gap] * len(names) for gap in (None, np.nan, pd.NA, pd.NaT, None)])


@pytest.mark.parametrize(
    "shape",
    [
        lambda X: [OrderedDict(reversed(row.items())) for row in X.to_dict("records")],
        lambda X: [MappingProxyType({"other": [], **row}) for row in X.to_dict("records")],
        lambda X: [row for _, row in X.iterrows()],
        lambda X: [row.reset_index(drop=True) for _, row in X.iterrows()],
        lambda X: list(X.itertuples()),
        lambda X: list(X.itertuples(index=False, name=None)),
        lambda X: list(X.to_numpy()),
    ],
)
def test_every_shape_of_row(shape):
    assert_serves(fitted("RandomForestRegressor"), table(20), shape(table(20)))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, np.longdouble])
def test_more_trees_than_are_walked_at_once(dtype):
    X, y = noisy(200)
    X = np.abs(20 * X).astype(dtype)
    model = unfitted("HistGradientBoostingRegressor", 300).fit(X, y)
    for keys in (range(4), ["x0", "x1", "x2", "x3"]):
        assert_serves(model, X, [dict(zip(keys, row, strict=True)) for row in X])
    assert_serves(model, X, X)


@pytest.mark.parametrize(
    "values",
    [
        [1.0, np.nextafter(1.0, 2), np.inf],
        [2**62, 2**62 + 1, 2**62 + 2],
        [dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(1970, 1, 2)],
        [dt.datetime(2024, 1, 1, 0, 0, 0, tick) for tick in range(3)],
        [dt.datetime(2024, 1, 1, 0, 0, 0, tick, dt.timezone.max) for tick in range(3)],
        [pd.Timestamp("2024") + pd.Timedelta(tick) for tick in range(3)],
    ],
)
def test_neighbouring_values_stay_apart(values):
    model = dtrs.DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), [0, 1, 2])
    assert [model.predict_one({"x": value}) for value in values] == [0, 1, 2]


@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest"])
def test_several_outputs(family):
    X, y = noisy(60)
    Y = np.column_stack([y > 0, np.digitize(X[:, 0], [-1, 1])])
    assert_serves(unfitted(f"{family}Regressor").fit(X, Y), X, X)
    model = unfitted(f"{family}Classifier").fit(X, Y)
    assert [model.predict_one(row) for row in X] == model.predict(X).tolist()
    assert model.predict_proba_one(X[0]) == [dict(enumerate(p[0])) for p in model.predict_proba(X)]


@pytest.mark.parametrize("as_frame", [False, True])
def test_models_that_hold_another_librarys_estimator(as_frame):
    X, y = noisy(60)
    rows = pd.DataFrame(X, columns=list("abcd")) if as_frame else X
    boosted = unfitted("AdaBoostClassifier", estimator=LogisticRegression())
    boosted.set_params(n_jobs=None, min_samples_category="auto").fit(rows, y > 0)
    started = unfitted("GradientBoostingRegressor", init=LinearRegression()).fit(rows, y)
    for model in (boosted, started):
        assert model.predict_one(X[0]) == pytest.approx(model.predict(rows)[0], rel=1e-12)
    assert list(boosted.predict_proba_one(X[0])) == [False, True]


def test_answers_are_plain_values():
    X, y = noisy(50)
    model = dtrs.DecisionTreeClassifier().fit(X, (y > 0).astype(np.int8))
    label = int(y[0] > 0)
    answers = [model.predict_one(X[0]), model.predict_proba_one(X[0])]
    assert json.loads(json.dumps(answers)) == [label, {"0": 1 - label, "1": label}]


def test_a_refit_is_served():
    model = dtrs.DecisionTreeRegressor()
    for first in ("a", "z"):
        model.fit(pd.DataFrame({"x": [first, "m"]}), [ord(first), 0])
        assert model.predict_one({"x": first}) == ord(first)


def test_many_threads_from_the_first_call():
    X = table()
    model = unfitted("RandomForestRegressor", 40).fit(X, target(X, "Regressor"))
    rows = X.to_dict("records")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: list(map(model.predict_one, rows)), range(8)))
    assert answers == [model.predict(X).tolist()] * 8


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ({"age": 1}, ValueError, "lacks 'city'. Give None"),
        (defaultdict(int, age=1), ValueError, "lacks 'city'"),
        ({"age": "7", "city": "a"}, ValueError, "column 'age'.*now holds text"),
        ({"age": 7, "city": 1}, ValueError, "column 'city'.*now holds numbers"),
        ({"age": [7], "city": "a"}, TypeError, "column 'age'"),
        ({"age": 10**400, "city": "a"}, ValueError, "column 'age'"),
        ([1, "a", 2], ValueError, "has 3 values, but the model takes 2"),
        ("ab", TypeError, "this str is neither"),
        (7, TypeError, "this int is neither"),
        (np.zeros((1, 2)), TypeError, "use predict"),
    ],
)
def test_bad_rows(row, error, message):
    X = pd.DataFrame({"age": [1, 2], "city": ["a", "b"]})
    with pytest.raises(error, match=message):
        dtrs.DecisionTreeClassifier().fit(X, [0, 1]).predict_one(row)


@every_model
def test_before_fit(name):
    with pytest.raises(NotFittedError):
        getattr(dtrs, name)().predict_one([1])
