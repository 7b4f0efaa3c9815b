"""The picture of a tree."""

import math
from xml.etree.ElementTree import Element

from dtrs._show.numbers import counted, percent
from dtrs._show.pictures import colours, downward, rightward, svg
from dtrs._show.pictures.cards import LABEL_PAD, CardDrawer, draw_label
from dtrs._show.pictures.event_outcomes import EventOutcomes
from dtrs._show.pictures.labels import Labeller
from dtrs._show.pictures.lettering import wrap
from dtrs._show.pictures.outcomes import ClassOutcomes, NumericOutcomes, Outcomes
from dtrs._show.pictures.picture import Picture
from dtrs._show.pictures.plot_data import PlotData, Rows
from dtrs._show.pictures.selection import DrawnNode, NodeSelector
from dtrs._show.pictures.style import STYLES, Layout

_MIN_WIDTH = 40  # In sizes of the legend's type.
_FOOTNOTE_WIDTH = 125
_OPEN_DEPTH = 3  # The levels of a large tree that a page shows at first.


def picture_of_tree(
    data: PlotData, max_depth: int | None, layout: Layout, event: int | None
) -> Picture:
    """Draw a tree. `event` is the index of the class whose rate shades the nodes."""
    selector = NodeSelector(data.tree)
    shown = selector.readable(data.path) if max_depth is None else selector.down_to(max_depth)
    drawn_nodes = selector.link(shown)
    outcomes = _outcomes(data, drawn_nodes, event)

    def explorable() -> Element:
        held = selector.explorable(shown) if max_depth is None else shown
        opened = shown
        if len(held) > len(shown):  # The first view must be legible in a window.
            opened = {drawn.node for drawn in drawn_nodes if drawn.depth <= _OPEN_DEPTH}
            opened |= shown & data.path
        linked = selector.link(held)
        notes = _notes(data, outcomes, linked, is_page=True)
        return _draw(data, selector, outcomes, linked, layout, notes, opened)

    notes = _notes(data, outcomes, drawn_nodes, is_page=False)
    drawing = _draw(data, selector, outcomes, drawn_nodes, layout, notes)
    return Picture(drawing, explorable if layout == "right" else None)


def pictures_for_paper(data: PlotData, event: int | None) -> list[Picture]:
    """Draw a tree downwards, in as many parts as keep its type legible on a page."""
    selector = NodeSelector(data.tree)
    drawn_nodes = selector.link(selector.readable(data.path))
    outcomes = _outcomes(data, drawn_nodes, event)
    notes = _notes(data, outcomes, drawn_nodes, is_page=False)
    top, *others = downward.split_into_slides(drawn_nodes)
    if others:
        notes.append(f"Continued below: {', '.join(f'#{part[0].node}' for part in others)}")
    parts = [(top, notes), *((part, [f"Continued from #{part[0].node}"]) for part in others)]
    return [Picture(_draw(data, selector, outcomes, part, "down", said)) for part, said in parts]


def _outcomes(data: PlotData, drawn_nodes: list[DrawnNode], event: int | None) -> Outcomes:
    shown = [drawn.node for drawn in drawn_nodes]
    if event is not None:
        return EventOutcomes(data.tree, data.class_names, shown, event)
    if not data.class_names:
        return NumericOutcomes(data.tree, shown)
    ends = [drawn.node for drawn in drawn_nodes if not drawn.children]
    return ClassOutcomes(data.tree, data.class_names, ends)


def _draw(
    data: PlotData,
    selector: NodeSelector,
    outcomes: Outcomes,
    drawn_nodes: list[DrawnNode],
    layout: Layout,
    notes: list[str],
    opened: set[int] | None = None,
) -> Element:
    """Draw the nodes. For a page, `opened` holds the nodes that are in view at first."""
    style = STYLES[layout]
    card_drawer = CardDrawer(data, selector, outcomes, style)
    # A page has no footnotes: its tree changes size, and hovering gives the whole of a set.
    labeller = Labeller(data, drawn_nodes[1:], style, has_footnotes=opened is None)
    rows = selector.rows_by_node(drawn_nodes, data.rows.leaves) if data.rows else {}
    rooms = downward.rooms(drawn_nodes) if layout == "down" else {}
    cards, labels, groups = {}, {}, {}
    for drawn in drawn_nodes:
        room = rooms.get(drawn, math.inf)
        cards[drawn] = card = card_drawer.draw(drawn, rows.get(drawn), room)
        label = labeller.label(drawn, min(style.label_width, room - 2 * LABEL_PAD))
        labels[drawn] = draw_label(label, drawn.node, data.path, style)
        groups[drawn] = group = Element("g", {"class": "node", "data-node": str(drawn.node)})
        svg.hint(group, card_drawer.hint(drawn))
        group.extend([labels[drawn].element, card.element])
        if drawn.parent:
            group.set("data-parent", str(drawn.parent.node))
        if opened and opened.isdisjoint(child.node for child in drawn.children):
            group.set("data-collapsed", "")
        if data.path and drawn.node not in data.path:
            card.element.set("opacity", "0.55")
    arrange = downward.arrange if layout == "down" else rightward.arrange
    body = arrange(data, outcomes, cards, labels, groups)

    width, top = max(body.width, _MIN_WIDTH * style.text), Element("g", {"class": "heading"})
    y = svg.heading(top, data.title, notes, width, style.text)
    y = outcomes.draw_legend(top, y + style.text + 11, width, style.text) + 14
    svg.move(placed := Element("g"), 0, y)
    placed.append(body.element)
    bottom = Element("g", {"class": "footnotes"})
    y = _write_footnotes(bottom, labeller.footnotes(), y + body.height, width, style.text)
    return svg.document([top, placed, bottom], width + 2 * svg.MARGIN, y + svg.MARGIN, data.title)


def _write_footnotes(
    parent: Element, footnotes: list[str], y: float, width: float, size: float
) -> float:
    """Write below `y`, and return the last baseline."""
    y += 8 if footnotes else 0
    for footnote in footnotes:
        for words in wrap(footnote, min(width, _FOOTNOTE_WIDTH * size), size, lines=len(footnote)):
            y += size + 5
            svg.text(parent, svg.MARGIN, y, words, size, colours.SOFT_INK)
    return y


def _notes(
    data: PlotData,
    outcomes: Outcomes,
    drawn_nodes: list[DrawnNode],
    is_page: bool,
) -> list[str]:
    tree = data.tree
    n_rows = tree.counts.rows[0]  # An imported tree may have only weights.
    facts = [counted(n_rows, "row")] if n_rows else []
    facts.append(counted(tree.n_leaves, "leaf", "leaves"))
    facts.append(f"depth {tree.max_depth:,}")
    if tree.counts.is_weighted:
        facts.append(f"shares are weighted{'' if tree.counts.is_real else ' as in training'}")
    if tree.n_outputs > 1:
        facts.append("colours show the first output")
    notes = [" · ".join(facts)]
    if len(drawn_nodes) < tree.node_count:
        depth = max(drawn.depth for drawn in drawn_nodes)
        opening = "This page holds" if is_page else f"Cut at depth {depth:,}: showing"
        notes.append(
            f"{opening} {len(drawn_nodes):,} of {tree.node_count:,} nodes. "
            "A pile of cards sums up the leaves behind it."
        )
    if is_page:
        notes.append("Click a card to open or close it. Scroll to zoom, and drag to move.")
    conditions = (drawn.condition for drawn in drawn_nodes if drawn.condition)
    blended = {condition.feature for condition in conditions if condition.missing == "blended"}
    if blended - data.model.traits.without_gaps:
        notes.append("A row with a missing value takes every branch, in proportion to its width.")
    if data.highlight:
        notes.append(_highlight_note(data, data.highlight, outcomes))
    return notes


def _highlight_note(data: PlotData, row: Rows, outcomes: Outcomes) -> str:
    tree, end = data.tree, max(data.path)
    if not tree.core.branches_of(end):
        return f"The highlighted row leads to {outcomes.conclusion(end)}."
    scores = tree.core.predict_values(row.features, 1)
    index = data.model.decide(scores)[0, 0]
    prediction = f"{data.class_names[0][index]} ({percent(scores[0, index])})"
    name = data.feature_names[tree.feature[end]]
    return f"The highlighted row is blended at {name}, which gives {prediction}."
