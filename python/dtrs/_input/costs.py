"""The costs of a classifier's answers, and the class weights that stand for them in growth."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dtrs._utils.parameters import NONE, Option

Costs: TypeAlias = Mapping[tuple[Any, Any], float] | ArrayLike | None
CostMatrix: TypeAlias = NDArray[np.float64]  # A row per actual class, a column per predicted one.

# A data frame is not among these, since an array is read by position and its labels would be lost.
COSTS_RULE = (
    Option("a dict by (actual, predicted)", lambda value: isinstance(value, Mapping)),
    Option("a square array", lambda value: isinstance(value, list | tuple | np.ndarray)),
    NONE,
)

# A class whose errors are free keeps this share of the greatest factor, so that its rows stay in
# the tree and its true rates can be had back.
_FREE_CLASS_FACTOR = 2.0**-20
_LEAST_FACTOR = 2.0**-200
_CLASSES_NAMED = 20


def read_costs(costs: Costs, classes: list[NDArray[Any]]) -> CostMatrix | None:
    """Return the parameter `costs` as a new matrix in the order of the one output's `classes`."""
    if costs is None:
        return None
    if len(classes) != 1:
        raise ValueError(f"costs needs a single output, but y has {len(classes)}.")
    (labels,) = classes
    matrix = (
        _from_pairs(costs, labels) if isinstance(costs, Mapping) else _from_array(costs, labels)
    )
    for actual, predicted in np.argwhere(~np.isfinite(matrix) | (matrix < 0)):
        raise _bad_cost(tuple(_plain(labels[[actual, predicted]])), matrix.item(actual, predicted))
    if len(labels) > 1 and not np.ptp(matrix, axis=1).any():
        raise ValueError("costs gives every answer the same cost, so there is nothing to choose.")
    return matrix


def costs_of(estimator: object, classes: list[NDArray[Any]]) -> CostMatrix | None:
    """Read an estimator's `costs`. One without that parameter has none."""
    return read_costs(getattr(estimator, "costs", None), classes)


def altered_priors(costs: CostMatrix) -> NDArray[np.float64]:
    """Return, by class, the factor for its rows' weights that grows a tree for these costs.

    It is in proportion to the sum of what the class's errors cost, as in Breiman et al. (1984,
    section 4.4) and rpart. What even its cheapest answer costs cannot be saved, and is left out.
    """
    regrets = costs - costs.min(axis=1, keepdims=True)
    if not regrets.any():
        return np.ones(len(costs))
    # A power of two brings the factors near 1, and rounds none of them.
    factors = np.ldexp(regrets, -np.frexp(regrets.max())[1]).sum(axis=1)
    return np.where(factors > 0, np.maximum(factors, _LEAST_FACTOR), _FREE_CLASS_FACTOR)


def _from_pairs(costs: Mapping[Any, Any], labels: NDArray[Any]) -> CostMatrix:
    index_of = {label: index for index, label in enumerate(labels)}
    index_of.update((label, index) for index, label in enumerate(_plain(labels)))
    matrix = 1.0 - np.eye(len(labels))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"The keys of costs are (actual, predicted) pairs, not {pair!r}.")
        for label in pair:
            if label not in index_of:
                more = ", ..." if len(labels) > _CLASSES_NAMED else ""
                known = ", ".join(map(repr, _plain(labels[:_CLASSES_NAMED])))
                raise ValueError(
                    f"costs names the class {label!r}, which y does not have. It has {known}{more}."
                )
        if not isinstance(cost, Real | Decimal):
            raise _bad_cost(pair, cost)
        matrix[index_of[pair[0]], index_of[pair[1]]] = float(cost)
    return matrix


def _from_array(costs: Any, labels: NDArray[Any]) -> CostMatrix:
    try:
        matrix = np.array(costs, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be a dict, or a square array of numbers: {error}") from None
    if matrix.shape != (len(labels), len(labels)):
        raise ValueError(
            f"costs has shape {matrix.shape}, but needs a row and a column for each of the "
            f"{len(labels)} classes of y."
        )
    return matrix


def _plain(labels: NDArray[Any]) -> list[Any]:
    # `tolist` would turn a time in nanoseconds into a bare integer.
    return list(labels if labels.dtype.kind in "mM" else labels.tolist())


def _bad_cost(pair: tuple[Any, ...], cost: Any) -> ValueError:
    return ValueError(f"costs must be finite numbers and not negative, but {pair!r} has {cost!r}.")
