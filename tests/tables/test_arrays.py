"""NumPy arrays of every dtype and layout, and what NumPy can make an array of."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dtrs._input import read_training
from tests.tables.helpers import assert_learns, assert_predicts, fit, levels_of, numbered

GRID = np.array([[0, 5], [1, 5], [0, 7], [1, 9]])
CORE_TYPES = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "q", "Q"]

LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(3, axis=0)[::3],
    "reversed": lambda X: np.flip(np.flip(X).copy()),
    "read-only": lambda X: np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape),
    "unaligned": lambda X: np.frombuffer(b" " + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "nothing masked": np.ma.masked_array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", CORE_TYPES)
def test_numbers_are_borrowed(dtype, layout):
    X = LAYOUTS[layout](GRID.astype(dtype))
    features, schema = read_training(X, "from_dtype")
    assert np.shares_memory(features, X)
    assert np.shares_memory(schema.read(X, None), X)
    assert_predicts(assert_learns(X, numbered(4)), GRID, numbered(4))


def test_memory_map_is_borrowed(tmp_path):
    np.save(tmp_path / "X.npy", GRID.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(read_training(X, "from_dtype")[0], X)
    assert_learns(X, numbered(4))


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return GRID


CONVERTED = {
    "float16": lambda: GRID.astype(np.float16),
    "longdouble": lambda: GRID.astype(np.longdouble),
    "swapped floats": lambda: GRID.astype(np.dtype("f8").newbyteorder()),
    "swapped integers": lambda: GRID.astype(np.dtype("i2").newbyteorder()),
    "objects": lambda: GRID.astype(object),
    "decimals": lambda: [[Decimal(int(cell)) for cell in row] for row in GRID],
    "fractions": lambda: [[Fraction(int(cell)) for cell in row] for row in GRID],
    "lists": GRID.tolist,
    "tuples": lambda: tuple(map(tuple, GRID)),
    "list of arrays": lambda: list(GRID),
    "matrix": lambda: GRID.view(np.matrix),
    "array-like": ArrayLike,
}


@pytest.mark.parametrize("form", CONVERTED)
def test_converted_input_gives_the_same_tree(form):
    X = CONVERTED[form]()
    plain = fit(GRID, numbered(4))
    assert_array_equal(assert_learns(X, numbered(4)).tree_.threshold, plain.tree_.threshold)
    assert_predicts(plain, X, numbered(4))


def test_booleans_are_zero_and_one():
    model = assert_learns(np.array([[False], [True]]), numbered(2))
    assert_predicts(model, [[0.4], [0.6]], numbered(2))


def test_infinity_is_ordered_and_not_missing():
    model = assert_learns([[-np.inf], [-1.0], [1.0], [np.inf], [np.nan]], numbered(5))
    assert_predicts(model, [[None], [float("inf")]], [4, 3])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "?", "U1", "O", "M8[D]"])
@pytest.mark.parametrize("as_rows", [False, True])
def test_masked_cells_are_missing(dtype, as_rows):
    X = np.ma.masked_array(np.array([[0], [1], [1]]).astype(dtype), mask=[[0], [0], [1]])
    model = assert_learns(list(X) if as_rows else X, numbered(3))
    assert_predicts(model, [[None]], [2])


@pytest.mark.parametrize("dtype", ["U3", "S3", "O", np.dtypes.StringDType()])
@pytest.mark.parametrize("repeats", [1, 100])
def test_string_arrays_are_categories(dtype, repeats):
    X = np.array([["oak"], ["nan"], [""], ["1"], ["1.0"]] * repeats, dtype=dtype)
    model = assert_learns(X, numbered(5, repeats))
    assert levels_of(model) == ("", "1", "1.0", "nan", "oak")
    assert_predicts(model, [["1.0"], ["oak"]], [4, 0])


def test_numbers_beside_strings_in_a_list_stay_numbers():
    model = fit([[2, "a"], [10, "a"], [30, "a"], [30, "b"]], numbered(4))
    assert_predicts(model, [[3.5, "a"], [9, "a"], [100, "a"], [100, "b"]], numbered(4))


def test_structured_array_has_named_columns():
    X = np.array([(1.0, "a"), (1.0, "b"), (2.0, "b")], dtype=[("size", "f4"), ("name", "U1")])
    model = assert_learns(X, numbered(3))
    assert model.feature_names_in_.tolist() == ["size", "name"]
    assert_predicts(model, X[["name", "size"]], numbered(3))
    assert_learns(np.ma.masked_array(X[[0, 0, 0]], mask=[(0, 0), (1, 0), (0, 1)]), numbered(3))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(2), ValueError, "it is 1D. Reshape your data"),
        ({"x": [0, 1]}, TypeError, "X is a dict"),
        (3.0, ValueError, "it is a scalar"),
        (np.ones((2, 1, 1)), ValueError, "it has 3 dimensions"),
        (np.ones((0, 1)), ValueError, r"0 sample\(s\) \(shape=\(0, 1\)\)"),
        (np.ones((2, 0)), ValueError, r"0 feature\(s\) \(shape=\(2, 0\)\)"),
        ([[1], [1, 2]], ValueError, "inhomogeneous"),
        (np.ones((2, 1), complex), ValueError, "Complex data not supported"),
        (np.array([[1], [1j]], object), ValueError, "column 0 .*Complex data not supported"),
        ([[1], [{"a": 1}]], TypeError, "column 0 .*must be a string, a number or a date.*'dict'"),
        ([[1], [object()]], TypeError, "column 0 .*not 'object'"),
        ([[1], [10**400]], ValueError, "column 0 .*too large"),
    ],
)
def test_bad_input_names_the_cause(X, error, message):
    with pytest.raises(error, match=message):
        fit(X, [0, 1])
    with pytest.raises(error, match=message):
        fit([[0], [1]], [0, 1]).predict(X)


def test_wrong_number_of_features():
    message = "X has 1 features, but DecisionTreeRegressor is expecting 2 features as input"
    with pytest.raises(ValueError, match=message):
        fit(GRID, numbered(4)).predict(GRID[:, :1])
