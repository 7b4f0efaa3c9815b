"""C4.5's rows that take every branch of a node, in the order in which the core adds them up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._model.comparisons import is_blended
from dtrs._native import Condition
from dtrs.export._terms import TreeTerms


class Blend(NamedTuple):
    """What becomes of a row that meets the condition of none of a node's branches."""

    condition: Condition  # What such a row meets.
    shares: dict[int, float]  # By child.
    leaves: NDArray[np.float64] | None  # The blend of the leaves that `shares` leaves out.
    heaviest: int  # The child that `apply` follows.


class Step(NamedTuple):
    """A way down from a node. A row's weight on it is that on `parent` times a factor.

    The factor is 1 if the row meets `taken`, `share` if it meets `blended`, and else 0.
    """

    node: int
    parent: int  # A position among the steps; -1 at the root, where the weight is 1.
    depth: int
    taken: Condition | None
    blended: Condition | None
    share: float
    value: NDArray[np.float64] | None  # None unless the way ends here.


def is_blended_tree(model: FittedModel, trees: list[TreeTerms]) -> bool:
    """Return whether a model is a single tree that sends some rows down several branches."""
    return model.combine == "tree" and any(map(is_blended, trees[0].branches))


def node_blends(terms: TreeTerms) -> dict[int, Blend]:
    """Return the blend of each node that has one."""
    blends = {}
    for node, branches in enumerate(terms.branches):
        if is_blended(branches):
            condition = _none_of([condition for _, condition in branches])
            blends[node] = Blend(condition, **terms.tree.core.blend_of(node))
    return blends


def blend_steps(terms: TreeTerms) -> list[Step]:
    """List every step. A row's value is the sum, in this order, of weight times value."""
    blends = node_blends(terms)

    def steps_from(node: int, parent: int, depth: int) -> list[Step]:
        blend, steps = blends.get(node), []
        for child, taken in terms.branches[node]:
            share = blend.shares.get(child, 0.0) if blend else 0.0
            blended = blend.condition if blend and share else None
            value = None if terms.branches[child] else terms.of_leaf(child)
            steps.append(Step(child, parent, depth, taken, blended, share, value))
        if blend and blend.leaves is not None:
            steps.append(Step(node, parent, depth, None, blend.condition, 1.0, blend.leaves))
        return steps

    ordered: list[Step] = []
    pending = steps_from(0, -1, 1)
    while pending:
        step = pending.pop()
        ordered.append(step)
        if step.value is None:
            pending += steps_from(step.node, len(ordered) - 1, step.depth + 1)
    return ordered


def _none_of(conditions: list[Condition]) -> Condition:
    """Return the condition of the rows that meet none of a node's."""
    feature = conditions[0].feature
    if any(condition.operator != "in" for condition in conditions):
        return Condition(feature, "nothing", np.nan, [], "included")
    listed = sorted(code for condition in conditions for code in condition.codes)
    return Condition(feature, "not in", np.nan, listed, "included")
