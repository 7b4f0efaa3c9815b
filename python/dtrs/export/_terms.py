"""What each tree adds to a model's scores, and how the sums are scaled.

Exports add the same numbers in the same order as the core. Otherwise rounding would decide
differently between classes that are tied.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel, TreeView
from dtrs._model.comparisons import Branches

# The least exponent in the odds that costs are weighed by, as in the core.
LEAST_EXPONENT = -700.0


@dataclass
class TreeTerms:
    """A tree, and the terms that its leaves add to `width` scores, from `first_score` on."""

    tree: TreeView
    first_score: int
    width: int
    weight: float
    votes: bool  # Whether a leaf adds the whole weight to its class, in place of its fractions.

    @cached_property
    def branches(self) -> list[Branches]:
        return self.tree.core.branches()

    @cached_property
    def leaves(self) -> list[int]:
        return [node for node, branches in enumerate(self.branches) if not branches]

    @cached_property
    def leaf_classes(self) -> dict[int, list[int]]:
        """The index of each leaf's class, for each output."""
        return dict(zip(self.leaves, self.tree.class_indices(self.leaves).tolist(), strict=True))

    def of_leaf(self, leaf: int) -> NDArray[np.float64]:
        """Return a leaf's `width` terms."""
        if not self.votes:
            return self.tree.core.value_of(leaf) * self.weight
        terms = np.zeros(self.width)
        terms[self.leaf_classes[leaf]] = self.weight
        return terms

    def by_score(self) -> list[dict[int, float]]:
        """Return, for each of the `width` scores, its term by leaf. Zeros may be left out."""
        by_score: list[dict[int, float]] = [{} for _ in range(self.width)]
        if self.votes:
            for leaf, (class_index,) in self.leaf_classes.items():
                by_score[class_index][leaf] = self.weight
            return by_score
        values, leaves, scores = (array.tolist() for array in self.tree.core.leaf_values())
        for value, leaf, score in zip(values, leaves, scores, strict=True):
            by_score[score][leaf] = value * self.weight
        return by_score


def tree_terms(model: FittedModel) -> list[TreeTerms]:
    """Return the terms of each of a model's trees."""
    terms = []
    for index, (tree, weight) in enumerate(
        zip(model.tree_views(), model.tree_weights, strict=True)
    ):
        width = sum(tree.widths)
        terms.append(
            TreeTerms(
                tree,
                first_score=index * width % n_scores(model),  # Boosting's trees take turns.
                width=width,
                weight=1.0 if model.combine == "median" else weight,
                votes=model.combine == "vote",
            )
        )
    return terms


def n_scores(model: FittedModel) -> int:
    return 1 if model.link_function == "logistic" else sum(model.widths)


def starting_scores(model: FittedModel) -> list[float]:
    return model.base_scores or [0.0] * n_scores(model)


def total_weight(model: FittedModel) -> float:
    return reduce(operator.add, model.tree_weights)  # `sum` rounds differently since Python 3.12.


def deciding_costs(model: FittedModel) -> list[list[float]] | None:
    """Return, for each answer, its cost by actual class; None if no costs are added up.

    A single score is compared with `model.decision_rule.margin_cut` instead.
    """
    return None if model.costs is None or n_scores(model) == 1 else model.costs.T.tolist()


def divisor(model: FittedModel) -> float | None:
    """Return what the sums of the terms are divided by, if anything."""
    return total_weight(model) if model.combine in ("mean", "vote") else None
