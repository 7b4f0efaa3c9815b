"""A tree as indented if/else text."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from dtrs._model import FittedModel, TreeView
from dtrs._model.wording import is_missing, literal, sentence
from dtrs._show.pictures.lettering import percent

_INDENT = "    "


def to_text(model: FittedModel, max_depth: int | None) -> str:
    lines = _lines(model.tree, model.classes, max_depth)
    return "\n".join(_INDENT * depth + line for depth, line in lines)


def _lines(
    tree: TreeView, classes: list[NDArray[Any]], max_depth: int | None
) -> Iterator[tuple[int, str]]:
    schema = tree.schema
    # Each node waits with its depth and the line that leads to it.
    pending = [(0, 0, "")]
    while pending:
        node, depth, heading = pending.pop()
        if heading:
            yield depth - 1, heading
        branches = tree.core.branches_of(node)
        if not branches:
            answer = ", ".join(map(literal, predictions(tree, node, classes)))
            yield depth, f"predict {answer}  # {support(tree, node, classes)}"
            continue
        if depth == max_depth:
            yield depth, f"...  # more tests, on {support(tree, node, [])}"
            continue
        children, conditions = zip(*branches, strict=True)
        *tests, last = (sentence(schema, condition) for condition in conditions)
        headings = [*(f"elif {test}:" for test in tests), f"else:  # {last}"]
        feature, *_, gaps = conditions[0]
        if gaps == "blended":
            yield depth, f"if {is_missing(schema, feature)}:"
            yield depth + 1, "blend the branches below by their rows"
        else:
            headings[0] = f"if {tests[0]}:"
        below = zip(children, headings, strict=True)
        pending.extend(reversed([(child, depth + 1, heading) for child, heading in below]))


def predictions(tree: TreeView, node: int, classes: list[NDArray[Any]]) -> list[Any]:
    """Return what a node predicts for each output."""
    value = tree.value_of(node)
    if not classes:
        return list(value[:, 0])
    return [labels[row.argmax()] for labels, row in zip(classes, value, strict=True)]


def support(tree: TreeView, node: int, classes: list[NDArray[Any]]) -> str:
    """Word a node's training rows, as in `93% of 8,047 rows`."""
    weight = tree.weighted_n_node_samples[node]
    if not weight:
        return "no training rows"
    size = f"{weight:,.0f}" if 999.5 <= weight < 1e15 else f"{weight:.4g}"
    rows = f"{size} row{'' if weight == 1 else 's'}"
    if not classes:
        return rows
    shares = ", ".join(percent(row.max()) for row in tree.value_of(node))
    return f"{shares} of {rows}"
