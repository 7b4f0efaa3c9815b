"""A tree as indented if/else text."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from dtrs.tree._structure import TreeStructure
from dtrs.tree._wording import is_missing, literal, sentence

_INDENT = "    "


def to_text(tree: TreeStructure, classes: list[NDArray[Any]]) -> str:
    """Write a tree out. `classes` holds each output's labels, and is empty for regression."""
    return "\n".join(_INDENT * depth + line for depth, line in _lines(tree, classes))


def _lines(tree: TreeStructure, classes: list[NDArray[Any]]) -> Iterator[tuple[int, str]]:
    schema, branches = tree._schema, tree._core.branches()
    # Each node waits with its depth and the line that leads to it.
    pending = [(0, 0, "")]
    while pending:
        node, depth, heading = pending.pop()
        if heading:
            yield depth - 1, heading
        if not branches[node]:
            yield depth, _leaf(tree, node, classes)
            continue
        children, conditions = zip(*branches[node], strict=True)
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


def _leaf(tree: TreeStructure, node: int, classes: list[NDArray[Any]]) -> str:
    value, weight = tree.value[node], tree.weighted_n_node_samples[node]
    size = f"{weight:,.0f}" if weight.is_integer() and weight < 1e15 else f"{weight:.4g}"
    support = f"{size} row{'' if weight == 1 else 's'}" if weight else "no training rows"
    if not classes:
        predictions = list(value[:, 0])
    else:
        predictions = [labels[row.argmax()] for labels, row in zip(classes, value, strict=True)]
        if weight:
            support = f"{', '.join(f'{row.max():.0%}' for row in value)} of {support}"
    return f"predict {', '.join(map(literal, predictions))}  # {support}"
