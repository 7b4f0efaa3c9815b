"""The conditions on the way to each leaf, merged into one per column."""

from __future__ import annotations

from collections.abc import Iterator
from math import nan
from typing import TYPE_CHECKING, Literal, NamedTuple

from dtrs._input import Column
from dtrs._model.comparisons import level_codes

if TYPE_CHECKING:
    from dtrs._native import Tree, _Condition


class Allowed(NamedTuple):
    """The values of one column that meet several conditions. By default, all of them."""

    above: float | None = None
    at_most: float | None = None
    only: frozenset[int] | None = None  # Level codes; empty if no value at all passes.
    without: frozenset[int] = frozenset()
    missing: bool = True

    def narrowed(self, condition: _Condition) -> Allowed:
        _, operator, threshold, codes, gaps = condition
        above, at_most, only, without, missing = self
        if operator == ">":
            above = threshold if above is None else max(above, threshold)
        elif operator == "<=":
            at_most = threshold if at_most is None else min(at_most, threshold)
        elif operator == "not in":
            without = without.union(codes)
        elif operator != "any":
            only = frozenset(codes) if only is None else only.intersection(codes)
        return Allowed(above, at_most, only, without, missing and gaps == "included")

    def conditions(self, feature: int, column: Column) -> list[_Condition]:
        """Return one condition that says the same, or a lower and an upper bound."""
        gaps: Literal["included", "excluded"] = "included" if self.missing else "excluded"
        bounds: list[_Condition] = []
        if self.above is not None:
            bounds.append((feature, ">", self.above, [], gaps))
        if self.at_most is not None:
            bounds.append((feature, "<=", self.at_most, [], gaps))
        if self.only is None and not self.without and (column.levels is None or not bounds):
            return bounds or [(feature, "any", nan, [], gaps)]
        if self.only is None and (self.missing or column.has_other) and not bounds:
            return [(feature, "not in", nan, sorted(self.without), gaps)]
        n_levels = column.n_codes
        if self.only is None and not self.without:  # A run of ordered levels.
            first = 0 if self.above is None else int(self.above) + 1
            run = list(range(first, n_levels if self.at_most is None else int(self.at_most) + 1))
            return [(feature, "in" if run else "nothing", nan, run, gaps)]
        codes = set(range(n_levels) if self.only is None else self.only) - self.without
        for bound in bounds:
            codes.intersection_update(level_codes(bound, n_levels, passing=True))
        return [(feature, "in" if codes else "nothing", nan, sorted(codes), gaps)]


def leaf_regions(tree: Tree) -> Iterator[tuple[int, dict[int, Allowed]]]:
    """Yield each leaf, from left to right, with what it allows of each column on its path."""
    branches = tree.branches()
    pending: list[tuple[int, dict[int, Allowed]]] = [(0, {})]
    while pending:
        node, region = pending.pop()
        if not branches[node]:
            yield node, region
        for child, condition in reversed(branches[node]):
            allowed = region.get(condition[0], Allowed()).narrowed(condition)
            pending.append((child, {**region, condition[0]: allowed}))
