"""What any model computes, as trees and the arithmetic that follows them.

Exports add the same numbers in the same order as the core. Otherwise rounding would decide
differently between classes that are tied.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from dtrs._input import Schema

if TYPE_CHECKING:
    from dtrs import _native

    Branches = list[list[tuple[int, _native._Condition]]]


class Member(NamedTuple):
    tree: _native.Tree
    branches: Branches
    values: NDArray[np.float64]  # By node, what the tree adds to the scores from `first` on.
    first: int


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

    def output_names(self, stem: str) -> list[str]:
        count = len(self.widths)
        return [stem] if count == 1 else [f"{stem}_{output}" for output in range(count)]

    def _member(self, index: int) -> Member:
        tree = self.trees[index]
        values = tree.node_values()
        width = values.shape[1]
        if self.combine == "vote":
            values = (values.argmax(axis=1, keepdims=True) == np.arange(width)).astype(np.float64)
        if self.combine != "median":
            values = values * self.weights[index]
        return Member(tree, tree.branches(), values, index * width % self.n_scores)


def plan_of(model: Any) -> Plan:
    name = type(model).__name__
    if hasattr(model, "_foreign"):
        raise ValueError(f"Cannot export this {name}: its `estimator` is not a dtrs tree.")
    check_is_fitted(model)
    if getattr(getattr(model, "_origin", None), "init", None) is not None:
        raise ValueError(f"Cannot export this {name}: its scores start from the estimator `init`.")
    classes = model._classes() if is_classifier(model) else []
    if hasattr(model, "tree_"):
        tree = model.tree_
        return Plan(name, tree._schema, classes, tree._widths, [tree._core], [1.0], "tree")
    fitted = model._model
    widths = [len(labels) for labels in classes] or fitted.widths
    return Plan(name, fitted.schema, classes, widths, *fitted.core.__getnewargs__())
