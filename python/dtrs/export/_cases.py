"""A tree as nested lists of cases, of which a row takes the first that it meets.

The deepest branch of each node is "otherwise", and continues its parent's list instead of opening
a new one. A tree of any depth then nests no deeper than log2 of its leaves, which parsers allow.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from dtrs.export._blending import node_blends
from dtrs.export._plan import Member

if TYPE_CHECKING:
    from dtrs._native import _Condition


class Cases(NamedTuple):
    cases: list[
        tuple[list[_Condition], Cases]
    ]  # Each for the rows that meet any of its conditions.
    otherwise: str


def as_cases(member: Member, result: Callable[[int], str]) -> Cases:
    """Lay out a tree whose leaves give `result(leaf)`, without the tests that cannot change it.

    A row that is blended follows the heaviest branch, as in `apply`.
    """
    branches = member.branches
    blends = {} if member.tree.is_binary else node_blends(member)
    constants: dict[int, str] = {}
    nesting = [0] * len(branches)
    last: dict[int, int] = {}
    for node in reversed(range(len(branches))):  # Children are numbered after their parent.
        results = {constants.get(child) for child, _ in branches[node]} or {result(node)}
        if len(results) == 1 and (constant := results.pop()) is not None:
            constants[node] = constant
            continue
        # Of equals, the branch with the missing values has the longest condition to spare.
        ranked = sorted((nesting[child], test[-1], child) for child, test in branches[node])
        nesting[node] = max(ranked[-1][0], ranked[-2][0] + 1)
        last[node] = ranked[-1][-1]

    def lay_out(node: int) -> Cases:
        cases = []
        while node not in constants:
            blend = blends.get(node)
            for child, test in branches[node]:
                if child != last[node]:
                    also = [blend.condition] if blend and child == blend.heaviest else []
                    cases.append(([test, *also], lay_out(child)))
            node = last[node]
        return Cases(cases, constants[node])

    return lay_out(0)
