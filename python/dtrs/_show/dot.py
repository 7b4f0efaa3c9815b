"""Writing a tree in Graphviz's language, with users' text kept as text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from html import escape
from textwrap import wrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel, TreeView
from dtrs._model.wording import feature_name, literal, phrase
from dtrs._show.pictures.colours import CLASSES
from dtrs._show.text import predictions, support
from dtrs._utils.table import printable

if TYPE_CHECKING:
    from dtrs._native import _Condition

Branches = list[tuple[int, "_Condition"]]

_LINE_WIDTH = 60
# Graphviz refuses a quoted string of 16,384 bytes, but joins shorter ones with a plus sign.
_LINES_PER_STRING = 40
BLENDS = "missing: blend the branches"

_DEEPEST_TINT = 0.6  # Black text stays legible on it.


class Style(NamedTuple):
    filled: bool = True
    rounded: bool = True
    rotate: bool = False
    leaves_parallel: bool = False
    markup: bool = False  # Whether labels are in Graphviz's HTML-like form.
    fontname: str = "helvetica"


def to_dot(model: FittedModel, max_depth: int | None) -> str:
    """Draw features in the nodes, exact conditions on the branches, and answers in the leaves."""
    tree, schema, classes = model.tree, model.schema, model.classes

    def label(node: int, branches: Branches) -> list[str]:
        if not branches:
            answer = ", ".join(map(literal, predictions(tree, node, classes)))
            return [answer, support(tree, node, classes)]
        feature, *_, gaps = branches[0][1]
        name = printable(feature_name(schema, feature))
        return [name, support(tree, node, []), *[BLENDS] * (gaps == "blended")]

    def edges(node: int, branches: Branches) -> list[str]:
        return [phrase(schema, condition) for _, condition in branches]

    return digraph(tree, bool(classes), label, edges, max_depth, Style())


def digraph(
    tree: TreeView,
    is_classifier: bool,
    label: Callable[[int, Branches], list[str]],
    edges: Callable[[int, Branches], list[str]],
    max_depth: int | None,
    style: Style,
) -> str:
    """Write a graph, given the lines of each node's label and the text on each of its branches."""
    depths = tree.core.node_depths()
    colours = colours_of(tree, is_classifier) if style.filled else None
    lines, ends, pending = list(_header(style)), [], [0]
    while pending:
        node = pending.pop()
        is_cut = max_depth is not None and depths[node] > max_depth
        below = [] if is_cut else tree.core.branches_of(node)
        text = _label(["(...)"] if is_cut else label(node, below), style)
        colour = "c0c0c0" if is_cut or colours is None else bytes(colours(node)).hex()
        fill = f', fillcolor="#{colour}"' if style.filled else ""
        lines.append(f"{node} [label={text}{fill}] ;")
        if not below:
            ends.append(str(node))
            continue
        for (child, _), text in zip(below, edges(node, below), strict=True):
            lines.append(f"{node} -> {child}{text and f' [label={_label([text], style)}]'} ;")
        pending.extend(child for child, _ in reversed(below))
    if style.leaves_parallel:
        lines.append(f"{{rank=same ; {'; '.join(ends)}}} ;")
    return "\n".join([*lines, "}"])


def _header(style: Style) -> Iterator[str]:
    looks = ", ".join(["filled"] * style.filled + ["rounded"] * style.rounded)
    font = f'fontname="{_escaped(style.fontname)}"'
    yield "digraph Tree {"
    yield "graph [ordering=out] ;"
    yield f'node [shape=box, style="{looks}", {font}] ;' if looks else f"node [shape=box, {font}] ;"
    yield f"edge [{font}] ;"
    if style.rotate:
        yield "rankdir=LR ;"


def _label(texts: list[str], style: Style) -> str:
    lines = [
        line
        for text in texts
        for line in wrap(text, _LINE_WIDTH, drop_whitespace=False, break_on_hyphens=False)
    ]
    if style.markup:
        # Graphviz expands backslash sequences in this form too.
        marked = (escape(line, False).replace("\\", "\\\\").replace("≤", "&le;") for line in lines)
        return f"<{'<br/>'.join(marked) or ' '}>"
    starts = range(0, len(lines), _LINES_PER_STRING)
    strings = ("\\n".join(map(_escaped, lines[at : at + _LINES_PER_STRING])) for at in starts)
    return '"' + '\\n" + "'.join(strings) + '"'


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def colours_of(tree: TreeView, is_classifier: bool) -> Callable[[int], NDArray[np.uint8]]:
    """Tint a node by its class and that class's lead, its value, or else its purity."""

    def by_class(node: int) -> NDArray[np.uint8]:
        shares = tree.value_of(node)[0]
        second, first = np.partition(np.append(shares, 0), -2)[-2:]
        return _tint(int(shares.argmax()), (first - second) / (1 - second))

    if is_classifier and tree.n_outputs == 1:
        return by_class
    level = tree.value[:, 0, 0] if tree.n_outputs == 1 else -tree.impurity
    strengths = np.nan_to_num(np.interp(level, [level.min(), level.max()], [0, 1]))
    return lambda node: _tint(0, strengths[node])


def _tint(hue: int, strength: float) -> NDArray[np.uint8]:
    colour = np.array(list(bytes.fromhex(CLASSES[hue % len(CLASSES)][1:])))
    return np.asarray(np.round(255 - (255 - colour) * (_DEEPEST_TINT * strength)), np.uint8)
