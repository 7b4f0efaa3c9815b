"""Early stopping: the rows that are held out, the scores that are watched, and the rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from dtrs._input.subsets import take_features, take_rows
from dtrs._input.weights import Weights
from dtrs._utils.parameters import INTEGERS
from dtrs.ensemble._members import MAX_MEMBERS

if TYPE_CHECKING:
    from dtrs import _native
    from dtrs.ensemble._booster import Losses

Positions = NDArray[np.intp]

# The squares of errors within this range are doubles with all their digits.
_LEAST_SPREAD, _GREATEST_SPREAD = 1e-150, 1e150


@dataclass
class Rows:
    """Rows to fit or to score."""

    source: Any  # The user's table.
    features: _native._Features
    y: NDArray[np.float64]  # Targets or class indices.
    weights: Weights
    positions: Positions | None = None  # Where the rows are in `source`, if they are not all of it.

    @cached_property
    def X(self) -> Any:
        """The rows as the user gave them, for the user's own estimators and scorers."""
        return self.source if self.positions is None else take_rows(self.source, self.positions)

    def weighted(self) -> Positions:
        return np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)

    def take(self, positions: Positions) -> Rows:
        weights = None if self.weights is None else self.weights[positions]
        features = take_features(self.features, positions)
        return Rows(self.source, features, self.y[positions], weights, positions)

    def hold_out(self, positions: Positions) -> tuple[Rows, Rows]:
        """Return the training rows, in which those held out have no weight, and the others."""
        return self.without(positions), self.take(positions)

    def without(self, positions: Positions) -> Rows:
        """Take the weight from some rows, which spares copying the others."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights.copy()
        weights[positions] = 0
        return replace(self, weights=weights)


def stratified_sample(
    rows: Rows, size: float, seed: int, *, by_class: bool, may_take_fewer: bool = False
) -> Positions:
    """Draw a count or a fraction of the rows that have weight, leaving one of each class.

    The rows are shuffled and sorted by class, and then taken at equal steps.
    """
    order = np.random.default_rng(seed).permutation(rows.weighted())
    count = int(size) if isinstance(size, INTEGERS) else ceil(size * len(order))
    reserved = np.zeros(min(1, len(order)), np.intp)
    if by_class:
        codes = rows.y.astype(np.min_scalar_type(int(rows.y.max())))[order]
        order = order[codes.argsort(kind="stable")]  # A radix sort, for small integers.
        class_sizes = np.bincount(codes)
        reserved = (class_sizes.cumsum() - class_sizes)[class_sizes > 0]
    available = np.delete(order, reserved)
    if count > len(available) and not may_take_fewer:
        raise ValueError(
            f"validation_fraction={size} would hold out {count} of n_samples={len(order)}, and "
            "leave too few to train on."
        )
    count = min(count, len(available))
    return np.sort(available[(2 * np.arange(count) + 1) * len(available) // (2 * count)])


def split_sample(rows: Rows, size: float, seed: int, *, by_class: bool) -> Positions:
    """Draw rows that have weight as scikit-learn's classic boosting does."""
    candidates = rows.weighted()
    classes = rows.y[candidates] if by_class else None
    kept, held_out = train_test_split(
        candidates, test_size=size, random_state=seed, stratify=classes
    )
    if classes is not None and len(np.unique(rows.y[kept])) < len(np.unique(classes)):
        raise ValueError(
            "The training data after the early stopping split lacks a class. "
            "Lower validation_fraction."
        )
    return np.sort(held_out)


def check_unstoppable(name: str, rounds: int) -> None:
    """Check the number of rounds of a fit that nothing can end early."""
    if rounds > MAX_MEMBERS:
        raise ValueError(f"{name}={rounds} needs early stopping: the limit is {MAX_MEMBERS}.")


def check_spread(rows: Rows, loss: str, *, may_overflow: bool) -> None:
    """Refuse targets whose squared errors could not tell better rounds from worse ones."""
    if loss not in ("squared_error", "huber"):
        return
    spread = float(rows.y.max()) - float(rows.y.min())
    if 0 < spread < _LEAST_SPREAD or (spread > _GREATEST_SPREAD and not may_overflow):
        raise ValueError(
            f"The values of y span {spread:.3g}, so the squared errors that choose the number of "
            "rounds do not fit a double. Give y another unit."
        )


@dataclass
class EarlyStopping:
    """Called after each round of any boosting, it records the scores and says whether to stop.

    Higher scores are better. `has_stalled` sees those of validation, if there are any.
    """

    has_stalled: Callable[[list[float]], bool] | None  # None never stops.
    score_training: Callable[[Losses], float] | None
    score_validation: Callable[[], float] | None
    training_scores: list[float]
    validation_scores: list[float]

    def __call__(self, losses: Losses) -> bool:
        if self.score_training:
            self.training_scores.append(self.score_training(losses))
        if self.score_validation:
            self.validation_scores.append(self.score_validation())
        watched = self.validation_scores if self.score_validation else self.training_scores
        return self.has_stalled is not None and self.has_stalled(watched)


def best_round(scores: list[float], rounds: int) -> int:
    """Return how many rounds scored best, and at least one. The last score is that of `rounds`."""
    scores = scores[-rounds:]
    if not scores:
        return rounds
    return rounds - len(scores) + 1 + int(np.nan_to_num(scores, nan=-inf).argmax())


def no_recent_best(scores: list[float], patience: int, tol: float) -> bool:
    """Whether none of the last `patience` scores beats the one before them."""
    return (
        _can_compare(scores, patience) and not max(scores[-patience:]) > scores[-patience - 1] + tol
    )


def latest_is_worst(scores: list[float], patience: int, tol: float) -> bool:
    """Whether the last score beats none of the `patience` scores before it."""
    return _can_compare(scores, patience) and not scores[-1] > min(scores[-patience - 1 : -1]) + tol


def _can_compare(scores: list[float], patience: int) -> bool:
    """Whether there is a score from `patience` rounds ago, and its loss did not overflow."""
    return len(scores) > patience and scores[-patience - 1] != -inf
