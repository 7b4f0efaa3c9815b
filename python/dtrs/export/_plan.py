"""What any model computes, as trees and the arithmetic that follows them.

Exports add the same numbers in the same order as the core. Otherwise rounding would decide
differently between classes that are tied.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model import FittedModel
from dtrs._model.leaf_values import leaf_columns, likeliest_classes

if TYPE_CHECKING:
    from dtrs import _native

    Branches = list[list[tuple[int, _native._Condition]]]

_MOST_LISTED_LEVELS = 32


@dataclass
class Member:
    """A tree, and what it adds to the scores from `first` on."""

    tree: _native.Tree
    first: int
    width: int
    weight: float
    votes: bool  # Whether it adds its whole weight to its likeliest class.

    @cached_property
    def branches(self) -> Branches:
        return self.tree.branches()

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """What each node adds. With many classes this is huge, unlike `columns` and `value_of`."""
        return self._scaled(self.tree.node_values())

    def value_of(self, node: int) -> NDArray[np.float64]:
        return self._scaled(self.tree.value_of(node))

    def columns(self) -> Iterator[NDArray[np.float64]]:
        """Yield, for one score at a time, what each leaf adds to it, by node."""
        if not self.votes:
            return (column * self.weight for column in leaf_columns(self.tree, self.width))
        (codes,) = likeliest_classes(self.tree, [self.width]).codes
        return ((codes == code) * self.weight for code in range(self.width))

    def _scaled(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.votes:
            values = (values.argmax(axis=-1, keepdims=True) == np.arange(self.width)) * 1.0
        return values * self.weight


@dataclass
class Plan:
    """The fields after `widths` are those of `_native.Ensemble`; a single tree is a "tree"."""

    name: str
    schema: Schema
    classes: list[NDArray[Any]]  # Per output; empty for regression.
    widths: list[int]  # How many of the predictions belong to each output.
    trees: list[_native.Tree]
    weights: list[float]
    combine: Literal["tree", "sum", "mean", "vote", "median"]
    base: list[float] = field(default_factory=list)
    link: Literal["identity", "exp", "logistic", "softmax"] = "identity"
    link_scale: float = 1.0

    @property
    def n_scores(self) -> int:
        return 1 if self.link == "logistic" else sum(self.widths)

    @property
    def total_weight(self) -> float:
        return reduce(operator.add, self.weights)  # `sum` rounds differently since Python 3.12.

    @property
    def divisor(self) -> float | None:
        return self.total_weight if self.combine in ("mean", "vote") else None

    @property
    def outputs(self) -> list[slice]:
        """Each output's part of the predictions."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.widths]).tolist())]

    @cached_property
    def members(self) -> list[Member]:
        return [self._member(index) for index in range(len(self.trees))]

    @cached_property
    def blends(self) -> bool:
        """Whether this is a tree that sends some rows down several branches."""
        nodes = self.members[0].branches if self.combine == "tree" else []
        return any(branches[0][1][-1] == "blended" for branches in nodes if branches)

    @cached_property
    def rank_cuts(self) -> dict[int, list[int]]:
        """The ordered categories to compare by rank, each with the last ranks before its cuts.

        Listing the levels at each of their many tests would cost nodes times levels.
        """
        tests: dict[int, list[_native._Condition]] = {
            feature: []
            for feature, column in enumerate(self.schema.columns)
            if column.ordered and len(column.levels or ()) > _MOST_LISTED_LEVELS
        }
        for member in self.members if tests else []:
            for branches in filter(None, member.branches):
                _, condition = branches[0]
                if condition[0] in tests:
                    tests[condition[0]].append(condition)
        return {
            feature: sorted({int(cut) for _, kind, cut, *_ in own if kind == "<="})
            for feature, own in tests.items()
            if len(own) > 1 and not any(codes for *_, codes, _ in own)
        }

    def output_names(self, stem: str) -> list[str]:
        count = len(self.widths)
        return [stem] if count == 1 else [f"{stem}_{output}" for output in range(count)]

    def _member(self, index: int) -> Member:
        tree = self.trees[index]
        width = 1 if self.combine == "sum" else sum(self.widths)
        weight = 1.0 if self.combine == "median" else self.weights[index]
        return Member(tree, index * width % self.n_scores, width, weight, self.combine == "vote")


def plan_of(model: FittedModel, name: str = "this model") -> Plan:
    return Plan(
        name,
        model.schema,
        model.classes,
        model.widths,
        model.trees,
        model.tree_weights,
        model.combine,
        model.base_scores,
        model.link_function,
        model.link_scale,
    )
