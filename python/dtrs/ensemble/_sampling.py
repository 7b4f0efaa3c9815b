"""Which rows each tree of a forest sees."""

from __future__ import annotations

from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.weights import Weights
from dtrs._storage import Record, register
from dtrs._utils.parameters import INTEGERS
from dtrs._utils.warnings import warn

_MAX_DRAWS = 2**31 - 1


class Sampling(NamedTuple):
    rows: int
    draws: int | None = None  # None gives every tree every row.
    weights: Weights = None  # What the draws are in proportion to.
    weights_digest: str | None = None  # What a model file holds in place of the weights.

    def bootstrap(self) -> _native.Bootstrap | None:
        return _native.Bootstrap(self.rows, self.draws, self.weights) if self.draws else None

    def sample(self, seed: int) -> NDArray[np.int32]:
        bootstrap = self.bootstrap()
        return (bootstrap.sample(seed) if bootstrap else np.arange(self.rows)).astype(np.int32)

    def equals(self, other: Sampling) -> bool:
        return self.without_weights() == other.without_weights()

    def without_weights(self) -> Sampling:
        """Drop the weights, which may be private and tell each row's class."""
        if self.weights is None:
            return self
        digest = sha256(self.weights.astype("<f8").tobytes()).hexdigest()
        return self._replace(weights=None, weights_digest=digest)


register(
    Sampling,
    Record("sampling", tuple, Sampling, is_shared=True, file_parts=Sampling.without_weights),
)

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
