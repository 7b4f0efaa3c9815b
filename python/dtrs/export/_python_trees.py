"""Trees as Python functions of `x`, a dict of a row's values that has None for a missing one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Column
from dtrs._input.ticks import ATTOSECONDS
from dtrs._model import FittedModel
from dtrs._model.comparisons import Comparison, column_names, comparison
from dtrs._model.wording import sentence
from dtrs._native import Condition
from dtrs.export._blending import node_blends
from dtrs.export._cases import CaseLayout, Cases
from dtrs.export._python_literals import literal
from dtrs.export._ranks import rank_cuts
from dtrs.export._terms import TreeTerms

# With more classes than this, a leaf lists only those that it has.
_MOST_LISTED_CLASSES = 16


def function(signature: str, lines: list[str]) -> str:
    return "\n    ".join([f"def {signature}:", *lines])


class TreeWriter:
    """Writes a model's trees, and then the constants that read the columns that they test."""

    def __init__(self, model: FittedModel, trees: list[TreeTerms]) -> None:
        self._schema, self._classes = model.schema, model.classes
        self._names = column_names(model.schema)
        self._ranked = rank_cuts(model.schema, trees).keys()
        self._tested: set[int] = set()

    def tree(self, name: str, tree: TreeTerms) -> str:
        """Write a function that returns the terms of a row's leaf."""
        results = {leaf: self._terms(tree.of_leaf(leaf)) for leaf in tree.leaves}
        return function(f"{name}(x)", list(self._lines(CaseLayout(tree).cases(results))))

    def labelled_tree(self, name: str, tree: TreeTerms) -> str:
        """Write a function that returns the prediction and the probabilities of a row's leaf."""
        results = {}
        for leaf, indices in tree.leaf_classes.items():
            labels = [classes[index] for classes, index in zip(self._classes, indices, strict=True)]
            prediction = literal(labels[0] if len(labels) == 1 else labels)
            results[leaf] = f"{prediction}, {self._terms(tree.of_leaf(leaf))}"
        return function(f"{name}(x)", list(self._lines(CaseLayout(tree).cases(results))))

    def blended_nodes(self, tree: TreeTerms) -> Iterator[str]:
        """Write a function per node, which returns the children that a row goes to, with shares."""
        blends = node_blends(tree)

        def share_of(child: int, share: float) -> str:
            if tree.branches[child]:
                return f"({share!r}, _node_{child})"
            return f"({share!r}, {self._terms(tree.of_leaf(child))})"

        for node, branches in enumerate(tree.branches):
            if not branches:
                continue
            lines = []
            for child, condition in branches:
                lines += [self._if(condition), f"    return [{share_of(child, 1.0)}]"]
            if blend := blends.get(node):
                shares = [share_of(child, share) for child, share in blend.shares.items()]
                if blend.leaves is not None:
                    shares.append(f"(1.0, {self._terms(blend.leaves)})")
                lines += ["return [", *(f"    {share}," for share in shares), "]"]
            yield function(f"_node_{node}(x)", lines)

    def readers(self) -> str:
        """Write `_COLUMNS`: by name, each tested column's position and the reader of its values."""
        lines = ["_COLUMNS = {"]
        for feature in sorted(self._tested):
            reader = _reader(self._schema.columns[feature])
            if feature in self._ranked:
                reader = f"_rank_reader({reader}, _LEVELS_{feature})"
            lines.append(f"    {self._names[feature]!r}: ({feature}, {reader}),")
        return "\n".join([*lines, "}"])

    def ranked_levels(self) -> Iterator[str]:
        """Write the levels, in order, of each tested column that is read as a rank."""
        for feature in sorted(self._tested.intersection(self._ranked)):
            column = self._schema.columns[feature]
            levels = [_operand(column, column.value(code)) for code in range(column.n_codes)]
            yield f"_LEVELS_{feature} = [{', '.join(levels)}]"

    def _terms(self, terms: NDArray[np.float64]) -> str:
        if not self._classes or len(terms) <= _MOST_LISTED_CLASSES:
            return literal(terms)
        entries = ", ".join(f"{index}: {literal(terms[index])}" for index in terms.nonzero()[0])
        return f"_dense({{{entries}}}, {len(terms)})"

    def _lines(self, cases: Cases) -> Iterator[str]:
        for (condition,), then in cases.cases:
            yield self._if(condition)
            yield from (f"    {line}" for line in self._lines(then))
        yield f"return {cases.otherwise}"

    def _if(self, condition: Condition) -> str:
        feature = condition.feature
        self._tested.add(feature)
        column, is_ranked = self._schema.columns[feature], feature in self._ranked
        if is_ranked:
            ranks = [int(condition.threshold)] if condition.operator in ("<=", ">") else []
            test = Comparison(condition.operator, ranks, condition.missing == "included")
            operands = list(map(str, ranks))
        else:
            test = comparison(column, condition)
            operands = [_operand(column, value) for value in test.values]
        line = f"if {_test(f'x[{self._names[feature]!r}]', test, operands)}:"
        if is_ranked or column.unit:  # Ranks and counts of time units mean nothing to a reader.
            line += f"  # {sentence(self._schema, condition)}"
        return line


def _test(value: str, test: Comparison, operands: list[str]) -> str:
    if test.operator == "any":
        return "True" if test.missing_passes else f"{value} is not None"
    if test.operator == "nothing":
        return f"{value} is None" if test.missing_passes else "False"
    if test.operator in ("in", "not in"):
        goes_with_listed = test.missing_passes == (test.operator == "in")
        listed = [*operands, "None"] if goes_with_listed else operands
        return f"{value} {test.operator} {{{', '.join(listed)}}}"
    guard = "is None or" if test.missing_passes else "is not None and"
    return f"{value} {guard} {value} {test.operator} {operands[0]}"


def _operand(column: Column, value: Any) -> str:
    """Write a value in the form that the column's reader gives."""
    return literal(int(value.view(np.int64)) if column.unit else value)


def _reader(column: Column) -> str:
    if column.unit:
        arguments = f"{column.kind!r}, {column.zone is not None}, {ATTOSECONDS[column.unit]:_}"
        return f"lambda value: _ticks(value, {arguments})"
    if column.kind == "text":
        return "_text"
    if column.kind == "mixed":
        return "_text_or_number"
    is_exact = column.kind == "integer" or column.breaks or column.levels is not None
    return "_exact_number" if is_exact else "_number"
