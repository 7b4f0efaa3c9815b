"""A tree's scores on its training rows and on held-out ones."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._show.numbers import rate, rounded
from dtrs._show.ranking import TOP_SHARE, Ranking
from dtrs._utils.table import Table

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet


class Score(NamedTuple):
    name: str
    meaning: str
    figure: str  # Empty if it is not defined for these rows.


class MeanCosts(NamedTuple):
    of_tree: float
    of_cheapest_class: float


class Decisions(NamedTuple):
    """Rows, or groups of like rows, with what a classifier makes of them."""

    actual: NDArray[Any]  # Class indices. A class that the model lacks comes after the others.
    predicted: NDArray[Any]
    chances: NDArray[np.float64]  # The event's probability.
    weights: NDArray[np.float64]

    @classmethod
    def in_training(cls, model: FittedModel, event: int) -> Decisions:
        """Return a group for each class in each leaf."""
        cells = model.tree.counts.leaf_class_weights.tocoo()
        predicted = model.tree.class_indices(cells.row)[:, 0]
        return cls(cells.col, predicted, _leaf_chances(model, event)[cells.row], cells.data)

    @classmethod
    def on(cls, model: FittedModel, held_out: TrainingSet, event: int) -> Decisions:
        features, threads = held_out.features, held_out.threads
        if model.tree.is_binary:  # This spares a table of rows by classes.
            chances = _leaf_chances(model, event)[model.tree.core.apply(features, threads)]
        else:
            chances = model.core.predict(features, threads)[:, event]
        predicted = model.core.predict_classes(features, threads, model.decision_rule)
        actual = np.minimum(held_out.targets.y[:, 0], len(model.classes[0]))
        return cls(actual, predicted[:, 0], chances, _weights(held_out))

    def ranking(self, event: int) -> Ranking:
        return Ranking.by_score(self.chances, self.weights, self.weights * (self.actual == event))

    def confusion(self, n_classes: int) -> NDArray[Any]:
        """Return weights by actual and predicted class. The last row is for unknown classes."""
        cells = self.actual.astype(np.intp) * n_classes + self.predicted
        return np.bincount(cells, self.weights, (n_classes + 1) * n_classes).reshape(-1, n_classes)

    def class_shares(self) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.actual, self.weights) / self.weights.sum())

    def costs(self, matrix: NDArray[np.float64]) -> MeanCosts:
        """`matrix` has a row for each actual class. Any answer to an unknown class costs 1."""
        matrix, shares = np.vstack([matrix, np.ones(len(matrix))]), self.class_shares()
        cost = np.average(matrix[self.actual, self.predicted], weights=self.weights)
        return MeanCosts(float(cost), float((shares @ matrix[: len(shares)]).min()))

    def share(self, among: NDArray[np.bool], hits: NDArray[np.bool]) -> float:
        total = self.weights[among].sum()
        return float(self.weights[among & hits].sum() / total) if total else math.nan


def class_scores(
    decisions: Decisions, event: int, name: str, costs: NDArray[np.float64] | None
) -> list[Score]:
    """`name` is the event's. `costs` has a row for each actual class."""
    is_event, is_flagged = decisions.actual == event, decisions.predicted == event
    every, ranking = np.ones_like(is_event), decisions.ranking(event)
    commonest = decisions.class_shares().max()
    accuracy = decisions.share(every, decisions.actual == decisions.predicted)
    scores = [
        Score(f"Rate of {name}", "Among all the rows", _rate(decisions.share(every, is_event))),
        Score(
            "AUC",
            f"The chance that a row of {name} ranks above another row. Guessing gives 0.5",
            _fixed(ranking.auc(), 3),
        ),
        Score(
            f"Lift in the top {TOP_SHARE:.0%}",
            "The rate in the highest-ranked rows, over that in all",
            _fixed(ranking.lift(), 2),
        ),
        Score(
            "Recall",
            f"The share of {name} that is predicted as such",
            _rate(decisions.share(is_event, is_flagged)),
        ),
        Score(
            "Precision",
            f"The rate of {name} where it is predicted",
            _rate(decisions.share(is_flagged, is_event)),
        ),
        Score("Accuracy", "The share of predictions that are right", _rate(accuracy)),
        Score("Accuracy without the tree", "Always the commonest class", _rate(commonest)),
    ]
    if costs is not None:
        cost, least = decisions.costs(costs)
        scores += [
            Score("Expected cost", "Per row, at the costs below", _significant(cost)),
            Score("Cost without the tree", "Always the cheapest class", _significant(least)),
        ]
    return scores


class Errors(NamedTuple):
    """A regressor's errors on some rows."""

    mean: float  # Of the target.
    deviation: float  # Of the target.
    root_mean_square: float
    mean_absolute: float = math.nan

    @classmethod
    def in_training(cls, model: FittedModel, segments: Table) -> Errors:
        """Add up the leaves' moments. A tree keeps nothing to find its absolute errors from."""
        has_rows = segments["share"] > 0
        shares, means, within = (segments[name][has_rows] for name in ("share", "mean", "sd"))
        predictions, mean = model.tree.value[segments["node"][has_rows], 0, 0], shares @ means
        deviation = _root_mean_square(np.hypot(within, means - mean), shares)
        error = _root_mean_square(np.hypot(within, means - predictions), shares)
        return cls(float(mean), deviation, error)

    @classmethod
    def on(cls, model: FittedModel, held_out: TrainingSet) -> Errors:
        y, weights = held_out.targets.y[:, 0], _weights(held_out)
        shares = weights / weights.sum()
        errors = y - model.core.predict(held_out.features, held_out.threads)[:, 0]
        mean = float(shares @ y)
        deviation, error = _root_mean_square(y - mean, shares), _root_mean_square(errors, shares)
        return cls(mean, deviation, error, float(shares @ np.abs(errors)))

    @property
    def r_squared(self) -> float:
        return 1 - (self.root_mean_square / self.deviation) ** 2 if self.deviation else math.nan


def number_scores(errors: Errors) -> list[Score]:
    return [
        Score("Mean", "Of the target, over all the rows", _significant(errors.mean)),
        Score(
            "R²",
            "The share of the target's variance that the tree explains",
            _fixed(errors.r_squared, 3),
        ),
        Score("RMSE", "The root mean squared error", _significant(errors.root_mean_square)),
        Score("RMSE without the tree", "Always the mean", _significant(errors.deviation)),
        Score("MAE", "The mean absolute error", _significant(errors.mean_absolute)),
    ]


def _leaf_chances(model: FittedModel, event: int) -> NDArray[np.float64]:
    """Return the probability that each leaf gives the event, by node."""
    values, nodes, positions = model.tree.core.leaf_values()
    chances = np.zeros(model.tree.node_count)
    chances[nodes[positions == event]] = values[positions == event]
    return chances


def _weights(rows: TrainingSet) -> NDArray[np.float64]:
    return np.ones(rows.n_rows) if rows.targets.weights is None else rows.targets.weights


def _root_mean_square(values: NDArray[Any], shares: NDArray[np.float64]) -> float:
    unit = float(np.abs(values).max()) or 1.0  # Large targets' squares would overflow.
    return unit * math.sqrt(shares @ (values / unit) ** 2)


def _rate(share: float) -> str:
    if math.isnan(share):
        return ""
    return f"{share:.1%}" if 0.01 <= share < 0.9995 else rate(share)


def _fixed(number: float, decimals: int) -> str:
    return "" if math.isnan(number) else f"{number:z.{decimals}f}"


def _significant(number: Any) -> str:
    if 1e-3 <= abs(number) < 999:
        return f"{number:#.4g}"  # With its zeros, so that a column lines up.
    return "" if math.isnan(number) else rounded(float(number))
