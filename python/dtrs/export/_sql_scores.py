"""The scores of an ensemble, or of a tree that blends, as a query's working columns."""

from __future__ import annotations

import math

from dtrs._model import FittedModel
from dtrs.export._blending import Step, blend_steps
from dtrs.export._predicates import chained
from dtrs.export._query import BREAK, Query, case
from dtrs.export._sql_trees import TreeWriter
from dtrs.export._terms import TreeTerms, divisor, n_scores, starting_scores, total_weight

# A weighted median compares every tree with every other.
_MOST_MEDIAN_TREES = 500

# The weights of a blended tree's largest nodes are kept in columns, in a limited number of steps.
_MOST_KEPT_WEIGHTS = 600
_MOST_WEIGHT_STEPS = 24
_MOST_BLENDED_DEPTH = 500


def add_scores(
    query: Query, model: FittedModel, trees: list[TreeTerms], writer: TreeWriter
) -> list[str]:
    """Add the steps that compute the scores, and return the names of their columns."""
    if model.combine == "median":
        return _add_median(query, model, trees, writer)
    query.check_room(n_scores(model))
    if model.combine == "tree":
        return _add_blended(query, trees[0], writer)
    dialect = writer.dialect
    zero = dialect.as_double.format(dialect.double(0.0))
    terms = [[dialect.double(start)] for start in starting_scores(model)]
    for tree in trees:
        for score, term in enumerate(writer.terms(tree), tree.first_score):
            if term != zero:
                terms[score].append(term)
    total = divisor(model)
    return query.add_sums(terms, dialect.double(total) if total else None)


def _add_median(
    query: Query, model: FittedModel, trees: list[TreeTerms], writer: TreeWriter
) -> list[str]:
    if len(trees) > _MOST_MEDIAN_TREES:
        raise ValueError(
            f"In SQL, the weighted median of more than {_MOST_MEDIAN_TREES} trees is too large "
            "to run. Export a smaller model, or use to_onnx."
        )
    dialect = writer.dialect
    values = query.add({f"tree_{index}": writer.terms(tree)[0] for index, tree in enumerate(trees)})
    weights = list(map(dialect.double, model.tree_weights))
    half = dialect.double(total_weight(model) / 2)

    def weight_of_trees(operator: str, limit: str) -> str:
        terms = [
            f"CASE WHEN {value} {operator} {limit} THEN {weight} ELSE 0 END"
            for value, weight in zip(values, weights, strict=True)
        ]
        return chained(f"{BREAK}  + ", list(map(dialect.as_double.format, terms)))

    whens = []
    for value in values[:-1]:
        below, up_to = weight_of_trees("<", value), weight_of_trees("<=", value)
        whens.append((f"{below} < {half}{BREAK}AND {up_to} >= {half}", value))
    return query.add({"score_0": case(whens, values[-1])})


def _add_blended(query: Query, tree: TreeTerms, writer: TreeWriter) -> list[str]:
    if tree.tree.max_depth > _MOST_BLENDED_DEPTH:
        raise ValueError(
            f"A tree that blends missing values over more than {_MOST_BLENDED_DEPTH} levels is "
            "too deep for SQL. Limit max_depth, or use to_python or to_onnx."
        )
    double, steps = writer.dialect.double, blend_steps(tree)
    factors = [_factor(step, writer) for step in steps]
    weight_columns: dict[int, str] = {}  # By step.

    def weight(index: int) -> str:
        """Multiply the factors down to a step, from the nearest weight that has a column."""
        upwards = []
        while index >= 0 and index not in weight_columns:
            upwards.append(factors[index])
            index = steps[index].parent
        if index >= 0:
            upwards.append(weight_columns[index])
        return " * ".join(reversed(upwards))

    for level in _levels_to_keep(steps):
        names = query.add({f"weight_{steps[index].node}": weight(index) for index in level})
        weight_columns.update(zip(level, names, strict=True))
    terms = [[double(0.0)] for _ in range(tree.width)]
    for index, step in enumerate(steps):
        if step.value is None:
            continue
        for score in step.value.nonzero()[0]:
            value = float(step.value[score])
            term = weight(index) if value == 1 else f"{weight(index)} * {double(value)}"
            terms[score].append(term)
    return query.add_sums(terms)


def _factor(step: Step, writer: TreeWriter) -> str:
    whens = "".join(
        f"WHEN {writer.predicate(condition)} THEN {writer.dialect.double(factor)} "
        for condition, factor in [(step.taken, 1.0), (step.blended, step.share)]
        if condition is not None
    )
    return writer.dialect.as_double.format(f"CASE {whens}ELSE 0 END")


def _levels_to_keep(steps: list[Step]) -> list[list[int]]:
    """Choose the steps whose weights the most others need, level by level."""
    n_below = [0] * len(steps)
    for index in reversed(range(len(steps))):
        if steps[index].parent >= 0:
            n_below[steps[index].parent] += n_below[index] + 1
    stride = math.ceil(max(step.depth for step in steps) / _MOST_WEIGHT_STEPS)
    candidates = [
        index for index, step in enumerate(steps) if n_below[index] and step.depth % stride == 0
    ]
    most_needed = sorted(candidates, key=lambda index: n_below[index])[-_MOST_KEPT_WEIGHTS:]
    levels: dict[int, list[int]] = {}
    for index in sorted(most_needed):
        levels.setdefault(steps[index].depth, []).append(index)
    return [levels[depth] for depth in sorted(levels)]
