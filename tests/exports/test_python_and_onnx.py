"""The inputs that the generated Python and the ONNX graph take, and what they refuse."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import dtrs
from tests.exports.engines import check_onnx, check_python, load_python
from tests.exports.tables import COLUMNS, problem


def test_the_module_needs_only_the_standard_library():
    model, _ = problem("softmax", list(COLUMNS), 0)
    source = f"{model.to_python()}\nprint(predict(dict.fromkeys({list(COLUMNS)!r})))"
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-"], input=source.encode())
    nothing = pa.table({name: [None] for name in COLUMNS})
    assert printed.decode().strip() == model.predict(nothing)[0]


@pytest.mark.parametrize("name", COLUMNS)
def test_python_takes_pandas_and_numpy_scalars(name):
    model, X = problem("regression tree", [name], 0)
    X = X.drop_null() if "large" in name else X  # A gap would turn them into floats.
    check_python(model, X, X.to_pandas().to_dict("records"))
    if name != "instant":  # NumPy has no zones.
        check_python(model, X, [{name: value} for value in X[name].to_numpy()])


def test_python_takes_an_arrays_row_by_name_or_by_position():
    predict = load_python(dtrs.DecisionTreeRegressor().fit([[0, 0], [0, 1]], [3, 4]))["predict"]
    rows = [{"x1": 0}, {1: 0}, [1, 0], np.array([0, 1]), {"x1": pd.NA}]
    assert list(map(predict, rows)) == [3, 3, 3, 4, 4]


def test_python_tells_text_from_numbers():
    X = [[7], ["7"], [2.5], [b"x"]]
    check_python(dtrs.DecisionTreeRegressor(min_samples_category=1).fit(X, range(4)), X, X)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("short", "1.5", "a number"),
        ("few", 7, "text"),
        ("instant", dt.datetime(2021, 1, 1), "a datetime with a time zone"),
        ("day", "2021-01-01", "a date"),
    ],
)
def test_python_refuses_values_of_another_kind(name, value, expected):
    predict = load_python(problem("tree", [name], 0)[0])["predict"]
    with pytest.raises(TypeError, match=f"column '{name}': expected {expected}"):
        predict({name: value})
    with pytest.raises(KeyError, match=f"no '{name}'"):
        predict({})


@pytest.mark.parametrize("categorical", [None, [1]])
def test_onnx_takes_an_array_as_one_input(categorical):
    rng = np.random.default_rng(0)
    X = rng.choice([-0.0, 0.0, 1.5, 2, 7, np.nan], (100, 3))
    model = dtrs.DecisionTreeRegressor(categorical_features=categorical, min_samples_category=1)
    check_onnx(model.fit(X, rng.random(100)), np.vstack([X, X + 0.25]))


def test_onnx_takes_an_array_of_text_as_one_input():
    X = np.array([["a", "x"], ["b", "x"], ["b", "y"], ["c", "z"]], object)
    check_onnx(dtrs.ID3Classifier().fit(X[:3], [0, 1, 2]), X)


def test_onnx_refusals():
    with pytest.raises(ValueError, match="both text and numbers"):
        dtrs.DecisionTreeClassifier().fit([[7], ["7"]], [0, 1]).to_onnx()
    with pytest.raises(ValueError, match="neither double nor int64"):
        dtrs.DecisionTreeClassifier().fit([[2**70], [2**70 + 1]], [0, 1]).to_onnx()
    with pytest.raises(ValueError, match="name of the output"):
        dtrs.DecisionTreeClassifier().fit(pa.table({"prediction": [0, 1]}), [0, 1]).to_onnx()


def test_dates_as_labels():
    days = np.array(["2024-01-01", "2024-02-01"], "M8[ns]")
    model = dtrs.DecisionTreeClassifier().fit([[0], [1]], days)
    predict = load_python(model)["predict"]
    assert_array_equal(np.array([predict([0]), predict([1])], "M8[ns]"), days)
    with pytest.raises(ValueError, match="no type for class labels"):
        model.to_onnx()


@pytest.mark.parametrize(
    "export",
    [
        lambda m: m.to_sql("t"),
        *(lambda m, n=n: getattr(m, f"to_{n}")() for n in ("python", "onnx", "sklearn")),
    ],
)
def test_no_export_leaves_out_part_of_a_model(export):
    X, y = [[0], [1], [2], [3]], [0, 1, 3, 2]
    with pytest.raises(NotFittedError):
        export(dtrs.RandomForestRegressor())
    with pytest.raises(ValueError, match="`init`"):
        export(dtrs.GradientBoostingRegressor(init=LinearRegression(), n_estimators=1).fit(X, y))
    with pytest.raises(ValueError, match="not a dtrs tree"):
        export(dtrs.AdaBoostRegressor(LinearRegression(), n_estimators=1).fit(X, y))
