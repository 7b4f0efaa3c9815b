"""Labels of any type come back as they went in, and class weights are keyed by them."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.class_weight import compute_sample_weight

from tests.support import ROWS, STEP, assert_close, assert_same_tree, classifier, column, every_kind

WORDS = ["pear", "", "äpple", "nan"]
LABELS = {
    "bool": np.array([True, False]),
    "consecutive": np.array([0, -1, 1, -2], np.int8),
    "int8_ends": np.array([127, -128, 0], np.int8),
    "gaps": np.array([7, -3, 2**40, 2**40 + 2**32]),
    "gap_of_one": np.array([3, 0, 1]),
    "across_uint32": np.array([2**32, 2**32 - 1, 2**32 + 1]),
    "huge": np.array([2**64 - 1, 2**64 - 2], np.uint64),
    "byteswapped": np.array([2, 1, 0], np.dtype(int).newbyteorder()),
    "whole_floats": np.array([2.0, -1.0, 1e30], np.float32),
    "unicode": np.array(WORDS),
    "bytes": np.array([b"b", b"a", b"ab"]),
    "string_dtype": np.array([*WORDS, "long" * 20], np.dtypes.StringDType()),
    "objects": np.array(WORDS, object),
    "object_integers": np.array([10**30 + 1, 10**30, -1], object),
    "decimals": np.array([Decimal("2"), Decimal("1.5")]),
    "datetime64": np.array(["2024-03-01", "1999-12-31"], "M8[ns]"),
    "dates": np.array([dt.date(2024, 3, 1), dt.date(1999, 12, 31)]),
}
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "pandas": pd.Series,
    "pandas_object": lambda y: pd.Series(y, dtype=object),
    "pandas_array": pd.array,
    "pandas_category": lambda y: pd.Series(y, dtype="category"),
    "pandas_ranked": lambda y: pd.Series(pd.Categorical(y, [*dict.fromkeys(y), y[0] * 2], True)),
    "pandas_frame": lambda y: pd.DataFrame({"y": y}),
    "polars": pl.Series,
    "polars_frame": lambda y: pl.DataFrame({"y": y}),
    "arrow": pa.array,
    "arrow_chunks": lambda y: pa.chunked_array([y[:3], y[3:]]),
    "arrow_dictionary": lambda y: pa.chunked_array([pa.array(y).dictionary_encode()]),
}


def assert_round_trip(y, expected):
    X = column(np.arange(len(expected)))
    model = classifier().fit(X, y)
    assert model.classes_.tolist() == sorted(set(expected))
    assert model.predict(X).tolist() == expected
    assert model.score(X, y) == 1
    return model


@every_kind
@pytest.mark.parametrize("labels", [("yes", "no"), (7, -3), (2**60, 2**60 + 1)])
def test_class_labels_round_trip(kind, labels):
    X, y = column(ROWS, float), np.where(STEP == 1, *labels)
    assert classifier(kind).fit(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("name", LABELS)
def test_label_types(name):
    labels = LABELS[name]
    y = labels[np.arange(len(labels)).repeat(100)]  # Older NumPy cannot repeat a StringDType.
    model = assert_round_trip(y, y.tolist())
    if name != "string_dtype":
        assert model.predict([[0]]).dtype == y.dtype


@pytest.mark.parametrize("repeats", [2, 100])
@pytest.mark.parametrize("labels", [WORDS, [5, 2**60 + 1, 2**60]], ids=["str", "int"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(container, labels, repeats):
    assert_round_trip(CONTAINERS[container](labels * repeats), labels * repeats)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["unused", *WORDS])])
def test_polars_categories(dtype):
    assert_round_trip(pl.Series(WORDS * 100, dtype=dtype), WORDS * 100)


def test_a_list_keeps_integers_that_share_no_dtype():
    y = [-1, 2**63 + 1, 2**63 + 2]
    assert_round_trip(y, y)


def test_equal_labels_with_different_bytes_are_one_class():
    assert_round_trip(np.array([0.0, -0.0, 1.0]), [0, 0, 1])
    copies = [f"class {row % 3}" for row in range(90)]
    assert_round_trip(np.array(copies, object), copies)


def test_a_class_with_one_row_among_many():
    y = np.arange(50_000) // 25_000 * 2
    y[1] = 1
    assert_round_trip(y, y.tolist())


def test_outputs_of_different_types():
    y = pd.DataFrame({"size": np.where(STEP == 1, "large", "s"), "count": ROWS // 10})
    model = classifier().fit(column(ROWS), y)
    assert model.predict(column(ROWS)).tolist() == y.to_numpy().tolist()
    assert [part.shape for part in model.predict_proba(column(ROWS))] == [(40, 2), (40, 4)]


@pytest.mark.parametrize("labels", [WORDS, [1, 2]], ids=["str", "int"])
@pytest.mark.parametrize("container", sorted(CONTAINERS.keys() - {"pandas_ranked"}))
@pytest.mark.parametrize("repeats", [2, 200])
def test_a_missing_label_is_refused(container, labels, repeats):
    y = [*labels * repeats, None]
    with pytest.raises(ValueError, match="missing labels"):
        classifier().fit(column(range(len(y))), CONTAINERS[container](y))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", np.nan], "missing labels"),
        (np.array(["a", pd.NA], object), "missing labels"),
        (np.array(["2024", "NaT"], "M8[D]"), "missing labels"),
        (np.ma.masked_equal([0, 1], 1), "masked"),
        ([0, np.inf], "infinity"),
        ([0, 0.5], "continuous.*0.5"),
        (np.array([0, 0.5]), "continuous.*0.5"),
        ([1, "1"], "can be sorted"),
        ([[1, 2], [3]], "single values"),
        ([1j, 2j], "Unknown label type"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit([[0], [1]], y)


@pytest.mark.filterwarnings("error")
def test_labels_that_look_like_quantities_get_a_warning():
    with pytest.warns(UserWarning, match="unique classes") as caught:
        classifier().fit(column(ROWS), ROWS)
    assert caught[0].filename == __file__
    classifier().fit(column(ROWS), ROWS, check_input=False)


@pytest.mark.parametrize(
    ("class_weight", "y"),
    [
        ("balanced", STEP),
        ({1: 2.5}, STEP),
        ({0: 0, 1: 2, 7: 9}, STEP),
        ("balanced", np.c_[STEP, ROWS % 3]),
        ([{0: 2}, {1: 3, 2: 0.5}], np.c_[STEP, ROWS % 3]),
    ],
)
def test_class_weights_multiply_sample_weights(class_weight, y):
    X, weights = column(ROWS % 7), 1.0 + ROWS % 2
    by_class = classifier(class_weight=class_weight).fit(X, y, sample_weight=weights)
    combined = weights * compute_sample_weight(class_weight, y)
    assert_same_tree(by_class, classifier().fit(X, y, sample_weight=combined))
    assert_array_equal(weights, 1.0 + ROWS % 2)


def test_balanced_classes_weigh_the_same():
    model = classifier(class_weight="balanced").fit(np.zeros((4, 1)), ["a", "b", "b", "b"])
    assert_close(model.predict_proba([[0]]), [[0.5, 0.5]])


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ({"0": 1, "1": 2}, r"no weight for \[0.0, 1.0\], and its keys.*'0', '1'"),
        ({0: -1}, "not negative"),
        ({0: np.nan}, "finite"),
        ({0: "heavy"}, "'heavy'"),
        ([1, 2], "one dict per output"),
    ],
)
def test_bad_class_weights(class_weight, message):
    with pytest.raises(ValueError, match=message):
        classifier(class_weight=class_weight).fit(column(ROWS), STEP)
