"""The share of a set split's gain that a lone tree puts down to chance."""

import numpy as np

from tests.reference import criteria

FEW_LEVELS = 10
FACTOR = 2
PRIOR_ROWS = 10


def null_gain(criterion, y, w):
    """Return the mean gain of a cut that is chosen without regard to the target."""
    if (y == y[0]).all():
        return 0.0

    def noise(values):
        return ((w * (values - np.average(values, weights=w))) ** 2).sum() / w.sum()

    if criterion == "gini":
        return sum(noise(y == label) for label in np.unique(y))
    if criterion == "entropy":
        shares = {label: np.average(y == label, weights=w) for label in np.unique(y)}
        return sum(noise(y == label) / share for label, share in shares.items()) / np.log(4)
    if criterion == "squared_error":
        return noise(y)
    if criterion == "poisson":
        return noise(y) / (2 * np.average(y, weights=w))
    return np.pi / 4 * criteria.absolute_error(y, w[None])[0] * (w**2).sum() / w.sum() ** 2


def share(criterion, Y, w, groups):
    """`groups` numbers each row's group of levels."""
    W = w * (groups == np.unique(groups)[:, None])
    # Poisson's cost is infinite for targets that are all zero, which leave nothing unexplained.
    within, whole = (
        np.mean([np.nan_to_num(criteria.COSTS[criterion](y, weights), posinf=0).sum() for y in Y.T])
        for weights in (W, w[None])
    )
    if whole - within <= 1e-12 * whole:
        return 0.0
    null = np.mean([null_gain(criterion, y, w) for y in Y.T])
    within_on_noise = max(whole - (len(W) - 1) * null, 0)
    noise = null * min(1, (within + PRIOR_ROWS * null) / (within_on_noise + PRIOR_ROWS * null))
    return FACTOR * (len(W) - 2) * noise / (whole - within)
