"""Sparse input means what its dense form means, and stays sparse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from dtrs._input import read_training
from tests.tables.helpers import assert_learns, assert_predicts, fit, numbered

DENSE = np.array([[0, 0, 3], [2, 0, 0], [0, 0, 0], [5, 1, 0], [5, 0, 0]])
Y = numbered(5)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("container", ["array", "matrix"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1", "g"])
def test_every_format_gives_the_dense_tree(form, container, dtype):
    X = getattr(sparse, f"{form}_{container}")(DENSE.astype(dtype))
    dense = fit(DENSE, Y)
    assert_array_equal(assert_learns(X, Y).tree_.threshold, dense.tree_.threshold)
    assert_predicts(dense, X, Y)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
def test_unsorted_repeated_and_zero_entries_are_left_as_they_were(container):
    parts = [3.0, 0.0, 2.0, 1.0, 4.0, 1.0, 5.0], [2, 0, 0, 1, 0, 0, 0], [0, 2, 3, 3, 6, 7]
    X = container(parts, shape=DENSE.shape)
    assert_predicts(assert_learns(X, Y), DENSE, Y)
    assert (X.data.tolist(), X.indices.tolist(), X.indptr.tolist()) == parts


def test_a_matrix_too_large_to_be_dense():
    size = 200_000
    X = sparse.coo_array(([1.0, 2.0], ([0, 1], [size - 1, size - 1])), shape=(size, size))
    assert_learns(X, np.pad([1.0, 2.0], (0, size - 2)))


def test_stored_nan_is_missing_and_not_zero():
    assert_learns(sparse.csr_array([[0.0], [np.nan], [1.0]]), numbered(3))


def test_large_integers():
    assert_learns(sparse.csr_array([[0, 1], [2**60, 0], [2**60 + 1, 0]]), numbered(3))


@pytest.mark.parametrize("codes", [[0, 1, 2, 3], [-4, 0, 2, 3], [1, 2, 3, 4]])
def test_categorical_column(codes):
    dense, y = np.column_stack([np.zeros(4), codes]), [0, 1, 0, 1]
    model = assert_learns(sparse.csr_array(dense), y, max_depth=1, categorical_features=[1])
    assert_predicts(model, dense, y)
    probes = np.array([[0, 0], [0, 99], [0, 3]])
    assert_predicts(model, sparse.csr_array(probes), model.predict(probes))


def test_pandas_frame_of_sparse_columns_stays_sparse():
    dtypes = {name: pd.SparseDtype(dtype, 0) for name, dtype in zip("abc", "fil", strict=True)}
    X = pd.DataFrame(DENSE, columns=list("abc")).astype(dtypes)
    data, *_ = read_training(X, "from_dtype")[0]
    assert data.tolist() == [3, 2, 5, 1, 5]
    assert_predicts(assert_learns(X, Y), X.iloc[:, ::-1], Y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array(DENSE * 1j), "Complex data not supported"),
        (sparse.coo_array(Y), "it is 1D"),
        (sparse.csr_array((5, 2**31)), f"limit is {2**30}"),
    ],
)
def test_bad_input(X, message):
    with pytest.raises(ValueError, match=message):
        fit(X, Y)
