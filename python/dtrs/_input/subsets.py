"""Taking some rows or columns of a table, as the user gave it or as the core reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing

from dtrs._input.from_sparse import csr_parts

if TYPE_CHECKING:
    from dtrs import _native


def with_rows(X: Any) -> Any:
    """Return `X` in a form that has a shape and allows taking rows: as it is, if it does."""
    if sparse.issparse(X):
        return X if X.format in ("csr", "csc") else X.tocsr()
    if hasattr(X, "shape"):
        return X
    array = np.asarray(X)
    return np.array(X, object) if array.dtype.kind == "U" else array  # Numbers stay numbers.


def take_rows(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return some rows of a user's table, in the same kind of container."""
    return _safe_indexing(with_rows(X), rows)


def take_features(features: _native._Features, rows: NDArray[np.intp]) -> _native._Features:
    if isinstance(features, np.ndarray):
        return features[rows]
    if isinstance(features, list):
        return [column[rows] for column in features]
    values, indices, row_offsets, n_columns = features
    shape = len(row_offsets) - 1, n_columns
    matrix = sparse.csr_array((values, indices, row_offsets), shape=shape)
    return csr_parts(matrix[rows])


def blank_columns_but(features: _native._Features, kept: set[int]) -> _native._Features:
    """Return dense features with zeros in all other columns, and sparse ones as they are."""
    if not isinstance(features, np.ndarray | list):
        return features
    columns = features.T if isinstance(features, np.ndarray) else features
    blank = np.zeros(len(columns[0]))
    return [column if index in kept else blank for index, column in enumerate(columns)]
