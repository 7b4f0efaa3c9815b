"""The figures beside each rule, from the training rows or from others."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._show.paths import BLENDED, leaves_of

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet


class LeafStatistics(NamedTuple):
    """What some rows say of each leaf."""

    n: NDArray[Any]
    support: NDArray[np.float64]
    # Per output: the share of the leaf's rows that have its class, or their mean target.
    means: list[NDArray[np.float64]]
    priors: list[NDArray[np.float64]]  # Per output: the share of all rows that have that class.


def training_statistics(model: FittedModel, leaves: NDArray[np.int64]) -> LeafStatistics:
    tree = model.tree
    counts = tree.counts
    n, weights = counts.rows[leaves], counts.weights[leaves]
    support = weights / counts.weights[0]
    if not model.classes:
        return LeafStatistics(n, support, [], [])
    means, priors = [], []
    outputs = zip(
        model.output_slices, tree.class_indices(leaves).T, counts.rates_of(0), strict=True
    )
    for part, class_indices, root_rates in outputs:
        with np.errstate(invalid="ignore"):
            means.append(counts.leaf_class_weights[leaves, part.start + class_indices] / weights)
        priors.append(root_rates[class_indices])
    return LeafStatistics(n, support, means, priors)


def held_out_statistics(
    model: FittedModel, leaves: NDArray[np.int64], held_out: TrainingSet
) -> LeafStatistics:
    """The labels of `held_out` are numbered as the model's classes."""
    tree, targets = model.tree, held_out.targets
    leaf_of_row = leaves_of(tree.core, held_out.features, held_out.threads)
    weights = np.ones(len(leaf_of_row)) if targets.weights is None else targets.weights
    rule_of_leaf = np.zeros(tree.node_count, np.intp)
    rule_of_leaf[leaves] = np.arange(len(leaves))
    has_rule = leaf_of_row != BLENDED
    rule_of_row = rule_of_leaf[leaf_of_row[has_rule]]

    def sum_by_rule(terms: NDArray[Any]) -> NDArray[Any]:
        """Add up weighted terms, one for each row that has a rule."""
        return np.bincount(rule_of_row, terms * weights[has_rule], len(leaves))

    total_weight, rule_weights = weights.sum(), sum_by_rule(np.ones(len(rule_of_row)))
    means, priors = [], []
    for output, y in enumerate(targets.y.T):
        outcomes = y[has_rule]
        if model.classes:
            class_indices = tree.class_indices(leaves)[:, output]
            priors.append(np.bincount(y, weights, max(tree.widths))[class_indices] / total_weight)
            outcomes = outcomes == class_indices[rule_of_row]
        with np.errstate(invalid="ignore"):
            means.append(sum_by_rule(outcomes) / rule_weights)
    n = np.bincount(rule_of_row, minlength=len(leaves))
    return LeafStatistics(n, rule_weights / total_weight, means, priors)
