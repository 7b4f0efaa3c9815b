"""The estimators' `score`. scikit-learn's metrics take longer than our predictions do."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import UndefinedMetricWarning

from dtrs._input.targets import check_targets
from dtrs._input.training import read_for_model
from dtrs._input.weights import Weights, check_weights, read_weights
from dtrs._utils.warnings import warn


def accuracy(
    y: Any,
    predicted: NDArray[np.int64],
    classes: list[NDArray[Any]],
    sample_weight: ArrayLike | None,
) -> float:
    """Compare labels with `predicted` indices into `classes`, shaped (rows, outputs)."""
    correct = (read_for_model(y, len(predicted), classes, len(classes)) == predicted).all(axis=1)
    return float(np.average(correct, weights=_weights(sample_weight, len(predicted))))


def r_squared(y: Any, predicted: NDArray[np.float64], sample_weight: ArrayLike | None) -> float:
    """Return the mean of the outputs' R², with scikit-learn's answers where it is undefined."""
    rows = len(predicted)
    predicted = predicted.reshape(rows, -1)
    targets = np.asarray(read_for_model(y, rows, [], predicted.shape[1]), np.float64)
    check_targets(targets)
    weights = _weights(sample_weight, rows)
    if rows < 2:
        warn("R² is not defined for a single row.", UndefinedMetricWarning)
        return np.nan
    scores = [_explained(*pair, weights) for pair in zip(targets.T, predicted.T, strict=True)]
    return sum(scores) / len(scores)


def _explained(
    target: NDArray[np.float64], prediction: NDArray[np.float64], weights: Weights
) -> float:
    # A power of two near the targets' size keeps their squares in range, and rounds nothing.
    unit = math.ldexp(0.5, math.frexp(max(target.max(), -target.min()))[1])
    target = target / unit
    error = np.average((target - prediction / unit) ** 2, weights=weights)
    variance = np.average((target - np.average(target, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance if variance else error == 0)


def _weights(sample_weight: ArrayLike | None, n_rows: int) -> Weights:
    return check_weights(read_weights(sample_weight, n_rows))
