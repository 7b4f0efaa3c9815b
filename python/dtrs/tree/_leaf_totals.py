"""Rows summed by leaf, from which the loss of any values in the leaves follows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dtrs._input.costs import CostMatrix
from dtrs._input.training import TrainingSet

if TYPE_CHECKING:
    from dtrs import _native

Floats = NDArray[np.float64]


def target_exponent(data: TrainingSet) -> int:
    """Return the power of two that targets are divided by, so that their squares stay in range."""
    return 0 if data.targets.classes else int(np.frexp(np.abs(data.targets.y).max())[1])


class LeafTotals:
    """Some rows' weights and targets, by node of a tree.

    The methods take several choices of the nodes' values, shaped (choices, nodes, value width), and
    return each one's weighted sum of losses, averaged over outputs. None multiplies matrices, as
    that would round differently from one processor to another.
    """

    def __init__(
        self, tree: _native.Tree, data: TrainingSet, rows: NDArray[np.intp], weights: Floats
    ) -> None:
        leaves, y = tree.apply(data.features, data.threads)[rows], data.targets.y[rows]
        self.exponent, self.n_outputs = target_exponent(data), data.targets.n_outputs
        self.class_ends = np.cumsum(data.targets.n_classes, dtype=np.intp)
        self.weights = np.bincount(leaves, weights, tree.node_count)
        divisors = np.where(self.weights > 0, self.weights, 1.0)
        # By node, the mean of each target or of each class's indicator; and the squares about them.
        means, self.spread = [], 0.0
        for column, n_classes in zip(y.T, data.targets.n_classes or [0] * y.shape[1], strict=True):
            if n_classes:
                sums = np.bincount(leaves * n_classes + column, weights, len(divisors) * n_classes)
                rates = sums.reshape(-1, n_classes) / divisors[:, np.newaxis]
                self.spread += (sums * (1 - rates.ravel())).sum()
                means.append(rates)
            else:
                scaled = np.ldexp(column, -self.exponent)
                mean = np.bincount(leaves, weights * scaled, len(divisors)) / divisors
                self.spread += (weights * (scaled - mean[leaves]) ** 2).sum()
                means.append(mean)
        self.means = np.column_stack(means)

    def squares(self, values: Floats) -> Floats:
        """Return the Brier scores, or the squared errors of the divided targets."""
        distances = ((np.ldexp(values, -self.exponent) - self.means) ** 2).sum(axis=2)
        totals: Floats = self.spread + (distances * self.weights).sum(axis=1)
        return totals / self.n_outputs

    def errors(self, values: Floats, costs: CostMatrix | None) -> Floats:
        """Return the weights of the misclassified rows, or their costs. Zeros for numbers."""
        totals, nodes = np.zeros(len(values)), np.arange(len(self.weights))
        for start, end in zip([0, *self.class_ends], self.class_ends, strict=False):
            rates, predicted = self.means[:, start:end], values[:, :, start:end]
            if costs is None:
                losses = 1 - rates[nodes, predicted.argmax(axis=2)]
            else:
                answers = _expected_costs(predicted, costs).argmin(axis=2)
                losses = _expected_costs(rates, costs)[nodes, answers]
            totals += (losses * self.weights).sum(axis=1)
        return totals / self.n_outputs


def _expected_costs(rates: Floats, costs: CostMatrix) -> Floats:
    expected = np.zeros_like(rates)
    for actual, row in enumerate(costs):
        expected += rates[..., actual, np.newaxis] * row
    return expected
