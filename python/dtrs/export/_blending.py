"""C4.5's rows that take every branch of a node, in the order in which the core adds them up."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs.export._plan import Member

if TYPE_CHECKING:
    from dtrs._native import _Condition

# The core blends the leaves of a node with more children than this in advance (predict/blend.rs).
_FEW_CHILDREN = 16


class Blend(NamedTuple):
    """What becomes of a row that meets the condition of none of a node's branches."""

    condition: _Condition  # That row's own.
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
    taken: _Condition | None
    blended: _Condition | None
    share: float
    value: NDArray[np.float64] | None  # None unless the way ends here.


def node_blends(member: Member) -> dict[int, Blend]:
    weights = member.tree.node_arrays()["weighted_n_node_samples"].tolist()
    blends = {}
    for node, branches in enumerate(member.branches):
        if not branches or branches[0][1][-1] != "blended":
            continue
        children = [child for child, _ in branches]
        shares = {child: weights[child] / weights[node] for child in children if weights[child]}
        leaves = None
        if len(children) > _FEW_CHILDREN:
            leaves = np.zeros(member.width)
            for child in [child for child in shares if not member.branches[child]]:
                leaves += shares.pop(child) * member.value_of(child)
        heaviest = max(children, key=weights.__getitem__)
        blends[node] = Blend(_none_of([test for _, test in branches]), shares, leaves, heaviest)
    return blends


def blend_steps(member: Member) -> list[Step]:
    """List every step. A row's value is the sum, in this order, of weight times value."""
    blends = node_blends(member)

    def steps_from(node: int, parent: int, depth: int) -> list[Step]:
        blend, steps = blends.get(node), []
        for child, taken in member.branches[node]:
            share = blend.shares.get(child, 0.0) if blend else 0.0
            blended = blend.condition if blend and share else None
            value = None if member.branches[child] else member.value_of(child)
            steps.append(Step(child, parent, depth, taken, blended, share, value))
        if blend and blend.leaves is not None:
            steps.append(Step(node, parent, depth, None, blend.condition, 1.0, blend.leaves))
        return steps

    ordered: list[Step] = []
    pending = steps_from(0, -1, 1)
    while pending:
        ordered.append(step := pending.pop())
        if step.value is None:
            pending += steps_from(step.node, len(ordered) - 1, step.depth + 1)
    return ordered


def _none_of(conditions: list[_Condition]) -> _Condition:
    feature = conditions[0][0]
    if any(operator != "in" for _, operator, *_ in conditions):
        return feature, "nothing", np.nan, [], "included"
    listed = sorted(code for *_, codes, _ in conditions for code in codes)
    return feature, "not in", np.nan, listed, "included"
