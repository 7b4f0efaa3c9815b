"""Thresholds for doubles that route as a library does after it rounds its input to float32."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Rounding treats infinity as the float32 after the greatest.
_PAST_GREATEST = 2.0**128


def at_most_in_float32(limits: ArrayLike) -> NDArray[np.float64]:
    """Return each greatest double `x` for which `float32(x) <= limit`."""
    limits = np.asarray(limits, np.float64)
    with np.errstate(over="ignore"):
        nearest = limits.astype(np.float32)
        last = np.where(nearest > limits, np.nextafter(nearest, -np.inf), nearest)
        ends = np.array([last, np.nextafter(last, np.inf)], np.float64)
        middle = ends.clip(-_PAST_GREATEST, _PAST_GREATEST).mean(axis=0)
        # A tie rounds to whichever neighbour is even.
        greatest = np.where(middle.astype(np.float32) > last, np.nextafter(middle, -np.inf), middle)
    return np.where(limits == np.inf, np.inf, greatest)


def below_in_float32(limits: ArrayLike) -> NDArray[np.float64]:
    """Return each greatest double `x` for which `float32(x) < float32(limit)`."""
    with np.errstate(over="ignore"):
        return at_most_in_float32(np.nextafter(np.asarray(limits, np.float32), -np.inf))
