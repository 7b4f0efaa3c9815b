"""A tree as nested lists of cases, of which a row takes the first that it meets.

The deepest branch of each node is "otherwise", and continues its parent's list instead of opening
a new one. A tree of any depth then nests no deeper than log2 of its leaves, which parsers allow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from dtrs._native import Condition
from dtrs.export._blending import node_blends
from dtrs.export._terms import TreeTerms


class Case(NamedTuple):
    conditions: list[Condition]  # A row takes the case if it meets any of them.
    then: Cases


class Cases(NamedTuple):
    cases: list[Case]
    otherwise: str


class CaseLayout:
    """Lays out one tree as cases. A blended row follows the heaviest branch, as in `apply`."""

    def __init__(self, terms: TreeTerms) -> None:
        self._branches = terms.branches
        self._blends = {} if terms.tree.is_binary else node_blends(terms)
        self._parents = {
            child: node for node, branches in enumerate(terms.branches) for child, _ in branches
        }

    def cases(self, results: Mapping[int, str], default: str = "") -> Cases:
        """Lay out the tests that can change the result, which is given by leaf.

        Other leaves give `default` and cost nothing, which matters with a result for each class.
        """
        constants = dict(results)  # Of the nodes whose leaves all give the same result.
        deepest_child: dict[int, int] = {}  # Of the nodes whose leaves differ.
        nesting: dict[int, int] = defaultdict(int)

        def constant(node: int) -> str | None:
            return None if node in deepest_child else constants.get(node, default)

        # Children are numbered after their parent, so this visits them before it.
        for node in sorted(self._ancestors(results), reverse=True):
            branches = self._branches[node]
            below = {constant(child) for child, _ in branches}
            if len(below) == 1 and (shared := below.pop()) is not None:
                constants[node] = shared
                continue
            # In a tie, "included" sorts last, and that branch has the longest condition to spare.
            ranked = sorted((nesting[child], test.missing, child) for child, test in branches)
            (second_nesting, _, _), (most_nesting, _, child) = ranked[-2:]
            nesting[node] = max(most_nesting, second_nesting + 1)
            deepest_child[node] = child

        return self._lay_out(0, constant, deepest_child)

    def _lay_out(
        self, node: int, constant: Callable[[int], str | None], deepest_child: Mapping[int, int]
    ) -> Cases:
        # A recursive closure would keep each class's tables until a garbage collection.
        cases = []
        while (result := constant(node)) is None:
            blend = self._blends.get(node)
            for child, condition in self._branches[node]:
                if child == deepest_child[node]:
                    continue
                conditions = [condition]
                if blend and child == blend.heaviest:
                    conditions.append(blend.condition)
                cases.append(Case(conditions, self._lay_out(child, constant, deepest_child)))
            node = deepest_child[node]
        return Cases(cases, result)

    def _ancestors(self, leaves: Iterable[int]) -> set[int]:
        ancestors: set[int] = set()
        for leaf in leaves:
            node = self._parents.get(leaf)
            while node is not None and node not in ancestors:
                ancestors.add(node)
                node = self._parents.get(node)
        return ancestors
