"""AdaBoost's rounds for estimators that the core cannot grow: SAMME, and AdaBoost.R2."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Loss: TypeAlias = Literal["linear", "square", "exponential"]
_Vector: TypeAlias = NDArray[np.float64]

_LOSSES: dict[Loss, Callable[[_Vector], _Vector]] = {
    "linear": lambda error: error,
    "square": np.square,
    "exponential": lambda error: -np.expm1(-error),
}


class Round(NamedTuple):
    estimator: Any
    weight: float
    error: float


def reweigh(
    fit: Callable[[int, _Vector], tuple[Any, _Vector]],
    states: Iterable[int],
    weights: _Vector,
    learning_rate: float,
    n_classes: int | None,
) -> Iterator[Round]:
    """Yield a round per state at most.

    `fit` takes a state and row weights that sum to 1. It returns an estimator, and its loss on
    each row, from 0 to 1. `n_classes` is None for regression.
    """
    present = weights > 0
    odds_of_chance = 1 if n_classes is None else n_classes - 1
    weights = weights / weights.max()
    for index, state in enumerate(states):
        weights = np.maximum(weights / weights.sum(), np.finfo(np.float64).eps) * present
        estimator, losses = fit(state, weights)
        error = float(np.average(losses, weights=weights))
        if error <= 0:
            yield Round(estimator, 1.0, 0.0)
            return
        if error >= odds_of_chance / (odds_of_chance + 1):
            if index == 0 and n_classes is None:  # A regressor has no chance level to beat.
                yield Round(estimator, 1.0, error)
            return
        weight = learning_rate * float(np.log((1 - error) / error * odds_of_chance))
        yield Round(estimator, weight, error)
        # Lowering the other rows, rather than raising the worst, cannot overflow.
        weights = weights * np.exp(weight * np.minimum(losses - losses[present].max(), 0))


def regression_losses(residuals: _Vector, weights: _Vector, loss: Loss) -> _Vector:
    """Scale the residuals by the largest that has weight, and apply the loss."""
    errors = np.where(weights > 0, np.abs(residuals), 0.0)
    return _LOSSES[loss](errors / (errors.max() or 1.0))
