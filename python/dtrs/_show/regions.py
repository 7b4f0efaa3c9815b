"""The conditions on the way to each leaf, merged into one per column."""

from __future__ import annotations

from collections.abc import Iterator
from math import nan
from typing import NamedTuple

from dtrs._input import Column
from dtrs._native import Condition, Tree


class AllowedValues(NamedTuple):
    """The values of one column that meet several conditions. By default, all of them."""

    above: float | None = None
    at_most: float | None = None
    only: frozenset[int] | None = None  # Level codes; empty if no value at all passes.
    without: frozenset[int] = frozenset()
    missing: bool = True

    def narrowed(self, condition: Condition) -> AllowedValues:
        """Return those of the values that meet one more condition."""
        operator, threshold = condition.operator, condition.threshold
        above, at_most, only, without = self.above, self.at_most, self.only, self.without
        if operator == ">":
            above = threshold if above is None else max(above, threshold)
        elif operator == "<=":
            at_most = threshold if at_most is None else min(at_most, threshold)
        elif operator == "not in":
            without = without.union(condition.codes)
        elif operator in ("in", "nothing"):
            only = (
                frozenset(condition.codes) if only is None else only.intersection(condition.codes)
            )
        missing = self.missing and condition.missing == "included"
        return AllowedValues(above, at_most, only, without, missing)

    def conditions(self, feature: int, column: Column) -> list[Condition]:
        """Return one condition that says the same, or a lower and an upper bound."""
        anything = Condition(feature, "any", nan, [], "included" if self.missing else "excluded")
        bounds = []
        if self.above is not None:
            bounds.append(anything._replace(operator=">", threshold=self.above))
        if self.at_most is not None:
            bounds.append(anything._replace(operator="<=", threshold=self.at_most))
        if self.only is None and not bounds:
            if not self.without:
                return [anything]
            if self.missing or column.has_other:  # Levels without a name pass, so no list will do.
                return [anything._replace(operator="not in", codes=sorted(self.without))]
        if column.levels is None and self.only is None and not self.without:
            return bounds
        codes = self.codes(column.n_codes)
        return [anything._replace(operator="in" if codes else "nothing", codes=codes)]

    def codes(self, n_codes: int) -> list[int]:
        """Return the codes of the levels that pass, in order."""
        first = 0 if self.above is None else int(self.above) + 1
        end = n_codes if self.at_most is None else int(self.at_most) + 1
        candidates = range(first, end) if self.only is None else sorted(self.only)
        return [code for code in candidates if first <= code < end and code not in self.without]


def leaf_regions(tree: Tree) -> Iterator[tuple[int, dict[int, AllowedValues]]]:
    """Yield each leaf, from left to right, with what it allows of each column on its path."""
    branches = tree.branches()
    pending: list[tuple[int, dict[int, AllowedValues]]] = [(0, {})]
    while pending:
        node, region = pending.pop()
        if not branches[node]:
            yield node, region
        for child, condition in reversed(branches[node]):
            allowed = region.get(condition.feature, AllowedValues()).narrowed(condition)
            pending.append((child, {**region, condition.feature: allowed}))
