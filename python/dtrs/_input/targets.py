"""Read `y`: its shape for any task, and its numbers for regression."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from dtrs import _native
from dtrs._input.doubles import MAX_EXACT_INTEGER
from dtrs._input.outcomes import decode_arrow
from dtrs._utils.warnings import warn

NO_TARGET = "Supervised learning requires y to be passed, but the target y is None."


def as_array(y: Any) -> NDArray[Any]:
    """Convert `y`, refusing the containers whose meaning NumPy would lose."""
    if type(y) is np.ndarray:
        return y
    if y is None:
        raise ValueError(NO_TARGET)
    if issparse(y):
        raise TypeError("y must be dense, not sparse. Convert it with y.toarray().")
    if isinstance(y, np.ma.MaskedArray) and y.mask.any():
        raise ValueError("Input y contains masked values. Drop the rows that have no target.")
    return np.asarray(decode_arrow(y))


def as_matrix(y: NDArray[Any], n_rows: int) -> NDArray[Any]:
    """Return `y` shaped (rows, outputs), having checked that it has a value for each row."""
    if y.ndim > 2 or (y.ndim == 2 and y.shape[1] == 0):
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), not {y.shape}.")
    matrix = y if y.ndim == 2 else y.reshape(-1, 1)
    if len(matrix) != n_rows:
        raise ValueError(
            f"y needs one value for each row of X, but it has {len(matrix)} for {n_rows} rows."
        )
    return matrix


def warn_if_column(y: Any) -> None:
    """Warn as scikit-learn's estimators of one output do, if that output comes as a matrix."""
    is_list = isinstance(y, list | tuple)  # Converting all of a long one would be slow.
    if len((y if hasattr(y, "shape") else as_array(y[:1] if is_list else y)).shape) == 2:
        warn(  # scikit-learn's tests match all of this.
            "A column-vector y was passed when a 1d array was expected. Please change the shape "
            "of y to (n_samples, ), for example using ravel().",
            DataConversionWarning,
        )


def read_targets(y: Any, n_rows: int, *, poisson: bool = False) -> NDArray[np.float64]:
    """Return regression targets as the core borrows them. The core checks that they are finite."""
    targets = _as_doubles(as_array(y))
    if poisson and targets.size:  # As in scikit-learn, these faults come before a wrong length.
        check_targets(targets, are_counts=True)
    return as_matrix(targets, n_rows)


def check_targets(targets: NDArray[Any], *, are_counts: bool = False) -> None:
    """Check the values of targets that are used before, or without, reaching the core."""
    values = np.require(targets, np.float64, ["C", "ALIGNED"]).ravel()
    _native.check_targets(values, are_counts=are_counts)


def _as_doubles(given: NDArray[Any]) -> NDArray[np.float64]:
    if given.dtype.kind == "c":
        raise ValueError("Complex data not supported, and y is complex.")
    if given.dtype.kind in "mM":
        raise ValueError(
            f"y must be numbers for regression, not {given.dtype}. Convert it to a unit of your "
            "choice, such as days."
        )
    try:
        targets = np.require(given, np.float64, ["C", "ALIGNED"])
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"y must be numbers for regression, none missing: {error}") from None
    if given.dtype.kind in "iuO" and _merges_integers(given, targets):
        raise ValueError(
            "y holds distinct integers beyond 2**53 that are equal as 64-bit floats. "
            "Subtract an offset from y, or convert it to floats yourself."
        )
    return targets


def _merges_integers(given: NDArray[Any], targets: NDArray[np.float64]) -> bool:
    if not MAX_EXACT_INTEGER <= max(targets.max(initial=0), -targets.min(initial=0)) < np.inf:
        return False
    return len(np.unique(targets)) < len(np.unique(given))
