"""Writing a tree in Graphviz's language, with users' text kept as text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from html import escape
from textwrap import wrap
from typing import NamedTuple

from dtrs._model import FittedModel
from dtrs._model.comparisons import Branches
from dtrs._show.tints import node_tints

_LINE_WIDTH = 60
# Graphviz refuses a quoted string of 16,384 bytes, but joins shorter ones with a plus sign.
_LINES_PER_STRING = 40
_CUT_COLOUR = "c0c0c0"


class Style(NamedTuple):
    filled: bool = True
    rounded: bool = True
    rotate: bool = False
    leaves_parallel: bool = False
    markup: bool = False  # Whether labels are in Graphviz's HTML-like form.
    fontname: str = "helvetica"


def digraph(
    model: FittedModel,
    label: Callable[[int, Branches], list[str]],
    edges: Callable[[int, Branches], list[str]],
    max_depth: int | None,
    style: Style,
) -> str:
    """Write a graph, given the lines of each node's label and the text on each of its branches."""
    core = model.tree.core
    depths = core.node_depths()
    tints = node_tints(model) if style.filled else None
    lines = list(_header(style))
    ends, pending = [], [0]
    while pending:
        node = pending.pop()
        is_cut = max_depth is not None and depths[node] > max_depth
        branches = [] if is_cut else core.branches_of(node)
        attributes = f"label={_label(['(...)'] if is_cut else label(node, branches), style)}"
        if tints is not None:
            attributes += f', fillcolor="#{_CUT_COLOUR if is_cut else bytes(tints(node)).hex()}"'
        lines.append(f"{node} [{attributes}] ;")
        if not branches:
            ends.append(str(node))
            continue
        for (child, _), text in zip(branches, edges(node, branches), strict=True):
            edge_label = f" [label={_label([text], style)}]" if text else ""
            lines.append(f"{node} -> {child}{edge_label} ;")
        pending.extend(child for child, _ in reversed(branches))
    if style.leaves_parallel:
        lines.append(f"{{rank=same ; {'; '.join(ends)}}} ;")
    return "\n".join([*lines, "}"])


def _header(style: Style) -> Iterator[str]:
    switches = {"filled": style.filled, "rounded": style.rounded}
    looks = ", ".join(name for name, is_on in switches.items() if is_on)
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
