"""The inputs that the generated Python and the ONNX graph take, and what they refuse."""

import datetime as dt
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import dtrs
from tests.exports.engines import check_onnx, check_python, load_python
from tests.exports.tables import COLUMNS, MODELS, problem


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


def tree_attributes(model):
    (node,) = [node for node in model.to_onnx().graph.node if node.op_type == "TreeEnsemble"]
    return {part.name: onnx.helper.get_attribute_value(part) for part in node.attribute}


def test_onnx_has_no_root_that_old_runtimes_take_for_a_leaf():
    X = np.arange(6.0)[:, None]
    small = dtrs.DecisionTreeRegressor().fit(X, [0, 0, 1, 1, 9, 9])
    check_onnx(small, X)
    for model in [small, *(problem(kind, ["short", "few"], 0)[0] for kind in MODELS)]:
        trees = tree_attributes(model)
        for root in trees["tree_roots"]:
            assert trees["nodes_truenodeids"][root] != trees["nodes_falsenodeids"][root]


@pytest.mark.parametrize("kind", ["regression tree", "id3", "c45", "forest"])
def test_onnx_does_not_test_sets_alone_which_old_runtimes_misread(kind):
    modes = tree_attributes(problem(kind, ["few"], 0)[0])["nodes_modes"]
    assert set(onnx.numpy_helper.to_array(modes).tolist()) == {0, 6}


def test_onnx_is_given_no_booleans_for_integers(monkeypatch):
    make_node, types = onnx.helper.make_node, set()

    def record(*arguments, **attributes):
        for value in attributes.values():
            types.update(map(type, value if isinstance(value, list | tuple) else [value]))
        return make_node(*arguments, **attributes)

    monkeypatch.setattr(onnx.helper, "make_node", record)
    problem("c45", ["short", "few"], 0)[0].to_onnx()
    assert int in types
    assert bool not in types


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_onnx_refuses_two_gigabytes_before_it_builds_any():
    x = np.arange(18_000)
    model = dtrs.ExtraTreeClassifier(random_state=0).fit(x[:, None], x)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"2\.4 GB or more in ONNX"):
            model.to_onnx()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_onnx_counts_categories_towards_its_limit(monkeypatch):
    X = pa.table({"x": [letter * 500_000 for letter in "ab"]})
    model = dtrs.ID3Classifier().fit(X, [0, 1])
    monkeypatch.setattr("dtrs.export._graph._MOST_BYTES", model.to_onnx().ByteSize() - 1)
    with pytest.raises(ValueError, match="limit is 2 GB"):
        model.to_onnx()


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
