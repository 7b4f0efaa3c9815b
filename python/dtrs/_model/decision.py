"""From a classifier's scores to the class that each row is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def decide(scores: NDArray[np.float64], classes: list[NDArray[Any]]) -> NDArray[np.int64]:
    """Return each row's class indices, shaped (rows, outputs). The first class wins a tie.

    The scores are one per class, with the outputs end to end, or a single score that favours the
    second of two classes where it is positive.
    """
    if len(classes) > 1:
        ends = np.cumsum([len(labels) for labels in classes])
        by_output = zip(np.hsplit(scores, ends[:-1]), classes, strict=True)
        return np.hstack([decide(part, [labels]) for part, labels in by_output])
    if scores.shape[1] == 1 and len(classes[0]) == 2:
        return (scores > 0).astype(np.int64)
    if scores.shape[1] == 2:  # `argmax` pays for a call per row.
        return (scores[:, 1:] > scores[:, :1]).astype(np.int64)
    return np.asarray(scores.argmax(axis=1, keepdims=True), np.int64)


def vote_margins(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn classes' shares of a vote into AdaBoost's decision function.

    A vote counts as 1 for its class, and as an equal part of -1 for each other class. Two classes
    have a single margin, which favours the second.
    """
    n_classes = shares.shape[1]
    if n_classes == 1:
        return np.zeros_like(shares)
    if n_classes == 2:
        return 2 * (shares[:, 1:] - shares[:, :1])
    return np.asarray(shares - (1 - shares) / (n_classes - 1))
