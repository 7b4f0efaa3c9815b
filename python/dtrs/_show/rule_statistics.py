"""The figures beside each rule, from the training rows or from others."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dtrs._model import FittedModel, TreeView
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
    n: NDArray[Any] = tree.n_node_samples[leaves]
    support = tree.weighted_n_node_samples[leaves] / tree.weighted_n_node_samples[0]
    if n.sum() != tree.n_node_samples[0]:  # C4.5 gave parts of some rows to several leaves.
        n = support * tree.n_node_samples[0]
    if not model.classes:
        return LeafStatistics(n, support, [], [])
    fractions, root_fractions = _leaf_fractions(tree), tree.core.value_of(0)
    means, priors = [], []
    for part, class_indices in zip(model.output_slices, tree.class_indices(leaves).T, strict=True):
        positions = part.start + class_indices
        means.append(np.where(n > 0, fractions[leaves, positions], np.nan))
        priors.append(root_fractions[positions])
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


def _leaf_fractions(tree: TreeView) -> Any:
    """Return a sparse table of nodes by classes, which is empty at inner nodes."""
    fractions, leaves, positions = tree.core.leaf_values()
    return csr_array((fractions, (leaves, positions)), (tree.node_count, sum(tree.widths)))
