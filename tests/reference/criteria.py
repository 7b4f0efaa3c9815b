"""What a group of rows costs (its weight times its impurity), and what it predicts.

A cost function takes one output `y` and a matrix `W` with a line of row weights per group, zero
for the rows outside it, and returns a cost per group. The formulas sum over pairs of rows and
never subtract large totals, so they stay accurate when weights differ by any factor.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval


def pairwise(distances, W):
    return (W @ distances * W).sum(axis=1) / W.sum(axis=1)


def gini(y, W):
    """Gini impurity is the chance that two rows drawn by weight differ in class."""
    return pairwise(y[:, None] != y, W)


def squared_error(y, W):
    """Variance is half the mean squared distance between two rows."""
    return pairwise((y[:, None] - y) ** 2 / 2, W)


def entropy(y, W):
    """A row costs log2(1 / its class's share), and 1 / share = 1 + others / same."""
    same, others = W @ (y[:, None] == y), W @ (y[:, None] != y)
    return (W * np.log1p(others / np.where(W > 0, same, 1))).sum(axis=1) / np.log(2)


def absolute_error(y, W):
    """The total distance to a median is the least total distance to any target."""
    return (W @ np.abs(y[:, None] - y)).min(axis=1)


def poisson(y, W):
    """A row costs mean - y - y log(mean / y). A group whose mean is zero is not allowed."""
    shares = W / W.sum(axis=1, keepdims=True)
    mean, excess = shares @ y[:, None], shares @ (y[:, None] - y)
    with np.errstate(all="ignore"):
        far = excess - np.where(y > 0, y * np.log(mean / y), 0)
        # Near the mean those two terms cancel, so use the series of e - log(1 + e).
        near = y * polyval(-excess / y, [0, 0, *1 / np.arange(2, 28)])
        costs = (W * np.where(np.abs(excess) < y / 4, near, far)).sum(axis=1)
    return np.where(mean[:, 0] > 0, costs, np.inf)


COSTS = {f.__name__: f for f in (gini, entropy, squared_error, absolute_error, poisson)}
CLASSIFICATION = ("gini", "entropy")


def cost(criterion, Y, W):
    """Return each group's cost, averaged over the outputs in the columns of `Y`."""
    return np.mean([COSTS[criterion](y, W) for y in Y.T], axis=0)


def centre(criterion, y, W):
    """Return each group's median for absolute error, and otherwise its mean."""
    if criterion != "absolute_error":
        return W @ y / W.sum(axis=1)
    order = np.argsort(y)
    reached = W[:, order].cumsum(axis=1)
    half = reached[:, -1:] / 2
    lowest, highest = (reached >= half).argmax(axis=1), (reached > half).argmax(axis=1)
    return (y[order][lowest] + y[order][highest]) / 2
