"""A model as the source of a Python module that needs only the standard library."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from typing import NamedTuple

from dtrs._input.row import are_names
from dtrs._model import FittedModel
from dtrs.export import _runtime
from dtrs.export._blending import is_blended_tree
from dtrs.export._python_literals import literal
from dtrs.export._python_trees import TreeWriter, function
from dtrs.export._terms import (
    deciding_costs,
    divisor,
    n_scores,
    starting_scores,
    total_weight,
    tree_terms,
)

_HEADER = '''"""A fitted {name}, exported by dtrs."""

from __future__ import annotations

import datetime
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any'''


class _OutputSubscripts(NamedTuple):
    """The subscripts, as source, that pick one output out of those of a model."""

    classes: str  # For `CLASSES`.
    scores: str  # For the scores and the probabilities.


def to_python(model: FittedModel, name: str) -> str:
    trees = tree_terms(model)
    writer = TreeWriter(model, trees)
    if is_blended_tree(model, trees):
        tree_functions = list(writer.blended_nodes(trees[0]))
        entry_points = _scoring_functions(model, f"_blend(_node_0, x, {n_scores(model)})")
    elif model.combine == "tree" and model.classes:
        tree_functions = [writer.labelled_tree("_tree_0", trees[0])]
        entry_points = _lookup_functions(model)
    else:
        tree_functions = [writer.tree(f"_tree_{index}", tree) for index, tree in enumerate(trees)]
        entry_points = _scoring_functions(model, _combined_scores(model))
    helpers = _runtime_functions("\n".join([*entry_points, *tree_functions, writer.readers()]))
    constants = "\n".join(_constants(model, writer))
    parts = [_HEADER.format(name=name), *entry_points, *tree_functions, *helpers, constants]
    return "\n\n\n".join(parts) + "\n"


def _lookup_functions(model: FittedModel) -> list[str]:
    """Write the entry points of a classification tree, whose leaves hold both answers."""
    call = f"_tree_0({_read_row(model)})"
    return [
        _predict([f"prediction, _ = {call}", "return prediction"]),
        _predict_proba(model, f"_, scores = {call}"),
    ]


def _scoring_functions(model: FittedModel, scores: str) -> list[str]:
    """Write the entry points of a model whose scores are given by an expression in `x`."""
    compute = f"scores = _scores({_read_row(model)})"
    if model.classes:
        predictions = [_decide(model, output) for output in _outputs(model)]
    else:
        predictions = [f"{_link(model)}[{output}]" for output in range(len(model.widths))]
    functions = [_predict([compute, _return_per_output(predictions)])]
    if model.classes:
        functions.append(_predict_proba(model, compute))
    return [*functions, function("_scores(x)", [f"return {scores}"])]


def _predict(body: list[str]) -> str:
    summary = '"""Predict from a dict of raw values by column name."""'
    return function("predict(row: dict)", [summary, *body])


def _predict_proba(model: FittedModel, compute_scores: str) -> str:
    summary = '"""Return each class\'s probability."""'
    results = [
        f"dict(zip(CLASSES{output.classes}, {_link(model)}{output.scores}))"
        for output in _outputs(model)
    ]
    body = [summary, compute_scores, _return_per_output(results)]
    return function("predict_proba(row: dict)", body)


def _read_row(model: FittedModel) -> str:
    labels = model.schema.labels
    return f"_read(row, _COLUMNS, has_names={are_names(labels.texts if labels else None)})"


def _outputs(model: FittedModel) -> list[_OutputSubscripts]:
    if len(model.widths) == 1:
        return [_OutputSubscripts("", "")]
    return [
        _OutputSubscripts(f"[{index}]", f"[{part.start}:{part.stop}]")
        for index, part in enumerate(model.output_slices)
    ]


def _return_per_output(results: list[str]) -> str:
    return f"return {results[0]}" if len(results) == 1 else f"return [{', '.join(results)}]"


def _combined_scores(model: FittedModel) -> str:
    if model.combine == "tree":
        return "_tree_0(x)"
    if model.combine == "median":
        return f"_median(_TREES, x, _WEIGHTS, {total_weight(model) / 2!r})"
    sums = f"_add_up(_TREES, x, {literal(starting_scores(model))})"
    total = divisor(model)
    return f"[score / {total!r} for score in {sums}]" if total else sums


def _scaled_scores(model: FittedModel) -> str:
    scale = model.link_scale
    return "scores" if scale == 1 else f"[score * {scale!r} for score in scores]"


def _link(model: FittedModel) -> str:
    scaled = _scaled_scores(model)
    return scaled if model.link_function == "identity" else f"_{model.link_function}({scaled})"


def _decide(model: FittedModel, output: _OutputSubscripts) -> str:
    """Write `model.decide`: an output's label, by a cut, the least cost or the highest score."""
    if model.link_function == "logistic":
        sign, threshold = model.decision_rule.margin_cut
        return f"CLASSES[{'-' if sign < 0 else ''}scores[0] > {literal(threshold or 0)}]"
    if deciding_costs(model):
        odds = "scores" if model.link_function == "identity" else f"_odds({_scaled_scores(model)})"
        return f"_cheapest(CLASSES, {odds}, _COSTS_BY_ANSWER)"
    return f"_likeliest(CLASSES{output.classes}, scores{output.scores})"


def _constants(model: FittedModel, writer: TreeWriter) -> Iterator[str]:
    if classes := [list(labels) for labels in model.classes]:
        yield f"CLASSES = {literal(classes[0] if len(classes) == 1 else classes)}"
    if costs := deciding_costs(model):
        yield f"_COSTS_BY_ANSWER = {literal(costs)}"
    yield from writer.ranked_levels()
    yield writer.readers()
    if model.combine != "tree":
        yield "_TREES = ["
        yield from (f"    _tree_{index}," for index in range(model.n_trees))
        yield "]"
    if model.combine == "median":
        yield f"_WEIGHTS = {literal(model.tree_weights)}"


def _runtime_functions(source: str) -> list[str]:
    """Return the source of the functions in `_runtime` that `source` needs, directly or not."""
    available = {
        name: re.sub(r"  # noqa: .*", "", inspect.getsource(member).rstrip())
        for name, member in vars(_runtime).items()
        if inspect.isfunction(member)
    }
    needed: set[str] = set()
    pending = [source]
    while pending:
        mentioned = set(re.findall(r"\b_\w+", pending.pop()))
        for name in mentioned.intersection(available) - needed:
            needed.add(name)
            pending.append(available[name])
    return [text for name, text in available.items() if name in needed]
