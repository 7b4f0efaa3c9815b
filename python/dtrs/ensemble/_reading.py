"""What ensembles need of `y` and of rows, beyond what a single tree does."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import _safe_indexing

from dtrs._input.from_sparse import csr_parts
from dtrs._labels import Labels, encode_labels, recode_labels
from dtrs._scores import check_outputs
from dtrs._targets import read_targets

if TYPE_CHECKING:
    from dtrs import _native


def read_labels(y: Any, n_rows: int, known: list[NDArray[Any]] | None = None) -> Labels:
    """Encode class labels, by the classes of an earlier fit if they are `known`."""
    labels = encode_labels(y, n_rows)
    if known is None:
        return labels
    check_outputs(len(labels.classes), len(known))
    for classes, given in zip(known, labels.classes, strict=True):
        if unseen := set(given.tolist()).difference(classes.tolist()):
            raise ValueError(f"y has labels that the model was not fitted on: {sorted(unseen)}.")
    return Labels(known, recode_labels(labels, known))


def read_one_label(y: Any, n_rows: int, known: list[NDArray[Any]] | None = None) -> Labels:
    labels = read_labels(y, n_rows, known)
    _check_one_output(y, labels.codes)
    return labels


def read_one_target(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Return finite targets, shaped (rows,)."""
    targets = read_targets(y, n_rows)
    _check_one_output(y, targets)
    if not np.isfinite(targets).all():
        raise ValueError("Input y contains NaN or infinity.")
    return targets[:, 0]


def _check_one_output(y: Any, matrix: NDArray[Any]) -> None:
    if matrix.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, got an array of shape {matrix.shape} instead. "
            "Boosting fits one output; forests and single trees fit several."
        )
    if len((y if hasattr(y, "shape") else np.asarray(y)).shape) == 2:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Please change the shape "
            "of y to (n_samples, ), for example using ravel().",
            DataConversionWarning,
            stacklevel=2,
        )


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
    *parts, n_columns = features
    matrix = sparse.csr_array(tuple(parts), shape=(len(features[2]) - 1, n_columns))
    return csr_parts(matrix[rows])
