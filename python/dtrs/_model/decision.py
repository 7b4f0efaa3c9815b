"""AdaBoost's decision function. Classes themselves are chosen by `_native.DecisionRule`."""

import numpy as np
from numpy.typing import NDArray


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
