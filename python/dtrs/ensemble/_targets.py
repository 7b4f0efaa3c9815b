"""What ensembles need of `y`, beyond what a single tree does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input.labels import EncodedLabels, encode_labels, recode_labels
from dtrs._input.targets import check_targets, read_targets, warn_if_column
from dtrs._input.training import check_outputs


def read_labels(y: Any, n_rows: int, known: list[NDArray[Any]] | None = None) -> EncodedLabels:
    """Encode class labels, by the classes of an earlier fit if they are `known`."""
    labels = encode_labels(y, n_rows)
    if known is None:
        return labels
    check_outputs(len(labels.classes), len(known))
    for classes, given in zip(known, labels.classes, strict=True):
        if unseen := set(given.tolist()).difference(classes.tolist()):
            raise ValueError(f"y has labels that the model was not fitted on: {sorted(unseen)}.")
    return EncodedLabels(known, recode_labels(labels, known))


def read_one_label(y: Any, n_rows: int, known: list[NDArray[Any]] | None = None) -> EncodedLabels:
    labels = read_labels(y, n_rows, known)
    _check_one_output(y, labels.codes)
    return labels


def read_one_target(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Return finite targets, shaped (rows,)."""
    targets = read_targets(y, n_rows)
    _check_one_output(y, targets)
    check_targets(targets)
    return targets[:, 0]


def _check_one_output(y: Any, matrix: NDArray[Any]) -> None:
    if matrix.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, but it has {matrix.shape[1]} columns. "
            "Boosting fits one output; forests and single trees fit several."
        )
    warn_if_column(y)
