"""Which rows each tree of a forest sees."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.weights import Weights
from dtrs._storage import register_named_tuple
from dtrs._utils.parameters import INTEGERS
from dtrs._utils.warnings import warn

_MAX_DRAWS = 2**31 - 1


@register_named_tuple("sampling", is_shared=True)
class Sampling(NamedTuple):
    rows: int
    draws: int | None = None  # None gives every tree every row.
    weights: Weights = None  # What the draws are in proportion to.

    def bootstrap(self) -> _native.Bootstrap | None:
        return _native.Bootstrap(self.rows, self.draws, self.weights) if self.draws else None

    def sample(self, seed: int) -> NDArray[np.int32]:
        bootstrap = self.bootstrap()
        return (bootstrap.sample(seed) if bootstrap else np.arange(self.rows)).astype(np.int32)

    def equals(self, other: Sampling) -> bool:
        same_weights = np.array_equal(np.asarray(self.weights), np.asarray(other.weights))
        return (self.rows, self.draws) == (other.rows, other.draws) and same_weights


# Of trees that were grown on a cluster.
UNKNOWN = Sampling(0)


def draw_count(rows: int, max_samples: float | None, total: float) -> float:
    """Turn `max_samples` into a number of draws. A float is a share of the total weight."""
    if max_samples is None or isinstance(max_samples, INTEGERS):
        return float(max_samples or rows)
    draws = max(1.0, max_samples * total)
    if draws < max(10, rows ** (1 / 3)):
        warn(
            f"max_samples={max_samples} of a total weight of {total:g} gives each tree a low "
            f"number ({int(draws)}) of rows. An int gives the number itself."
        )
    return draws


def bootstrap_sampling(rows: int, max_samples: float | None, weights: Weights) -> Sampling:
    draws = draw_count(rows, max_samples, rows if weights is None else float(weights.sum()))
    if draws > _MAX_DRAWS:
        raise ValueError(
            f"max_samples={max_samples} asks for {draws:.3g} draws per tree, more than the limit "
            "of 2**31 - 1. A float is a share of the total weight; an int is the number itself."
        )
    return Sampling(rows, int(draws), None if weights is None else weights.copy())
