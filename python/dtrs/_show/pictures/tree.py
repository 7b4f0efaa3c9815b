"""The picture of a tree."""

from collections import defaultdict
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dtrs._show.numbers import counted, percent
from dtrs._show.pictures import colours, layout, svg
from dtrs._show.pictures.cards import Box, CardDrawer, draw_label
from dtrs._show.pictures.labels import Labeller
from dtrs._show.pictures.outcomes import ClassOutcomes, NumericOutcomes, Outcomes
from dtrs._show.pictures.picture import Picture
from dtrs._show.pictures.plot_data import PlotData, Rows
from dtrs._show.pictures.selection import DrawnNode, NodeSelector

_FULL_WIDTH = 50  # The width of a branch that holds every row.
_THINNEST = 1.3
_NARROWEST_BEND, _WIDEST_BEND = 48, 130
_LABEL_GAP = 10
_MIN_WIDTH = 460
_OPEN_DEPTH = 3  # The levels of a large tree that a page shows at first.


class LevelPositions(NamedTuple):
    """The horizontal positions of one level."""

    bend: float  # Where the branches that lead to it start to bend.
    straight: float  # Where they are horizontal again, under their labels.
    cards: float  # Where they meet their cards.


def picture_of_tree(data: PlotData, max_depth: int | None) -> Picture:
    selector = NodeSelector(data.tree)
    shown = selector.readable(data.path) if max_depth is None else selector.down_to(max_depth)
    drawn_nodes = selector.link(shown)
    outcomes: Outcomes
    if data.class_names:
        ends = [drawn.node for drawn in drawn_nodes if not drawn.children]
        outcomes = ClassOutcomes(data.tree, data.class_names, ends)
    else:
        outcomes = NumericOutcomes(data.tree, list(shown))

    def explorable() -> Element:
        held = selector.explorable(shown) if max_depth is None else shown
        opened = shown
        if len(held) > len(shown):  # The first view must be legible in a window.
            opened = {drawn.node for drawn in drawn_nodes if drawn.depth <= _OPEN_DEPTH}
            opened |= shown & data.path
        return _draw(data, selector, outcomes, selector.link(held), opened)

    return Picture(_draw(data, selector, outcomes, drawn_nodes, None), explorable)


def _draw(
    data: PlotData,
    selector: NodeSelector,
    outcomes: Outcomes,
    drawn_nodes: list[DrawnNode],
    opened: set[int] | None,
) -> Element:
    """Draw the nodes. For a page, `opened` holds the nodes that are in view at first."""
    card_drawer, labeller = (
        CardDrawer(data, selector, outcomes),
        Labeller(data.tree.schema, drawn_nodes),
    )
    rows = selector.rows_by_node(drawn_nodes, data.rows.leaves) if data.rows else {}
    cards = {drawn: card_drawer.draw(drawn, rows.get(drawn)) for drawn in drawn_nodes}
    labels = {
        drawn: draw_label(labeller.label(drawn), drawn.node, data.path) for drawn in drawn_nodes
    }
    heights = {drawn: max(cards[drawn].height, labels[drawn].height) for drawn in drawn_nodes}
    middles, height = layout.stack(drawn_nodes, heights)
    positions, right = _level_positions(drawn_nodes, cards, labels, middles)

    body = Element("g", {"class": "tree", "data-gap": str(layout.GAP)})
    branches, nodes = svg.add(body, "g"), svg.add(body, "g")
    for drawn in drawn_nodes:
        card, label, level = cards[drawn], labels[drawn], positions[drawn.depth]
        node = svg.add(nodes, "g", class_="node", data_node=drawn.node, data_height=heights[drawn])
        svg.hint(node, card_drawer.hint(drawn))
        svg.move(node, 0, middles[drawn])
        svg.move(card.element, level.cards, -card.height / 2)
        centre = (level.straight + level.cards - _LABEL_GAP) / 2
        svg.move(label.element, centre - label.width / 2, -label.height / 2)
        node.extend([label.element, card.element])
        if drawn.parent:
            node.set("data-parent", str(drawn.parent.node))
        if opened and opened.isdisjoint(child.node for child in drawn.children):
            node.set("data-collapsed", "")
        if data.path and drawn.node not in data.path:
            card.element.set("opacity", "0.55")
        if drawn.children:
            xs = [level.cards + card.width, *positions[drawn.depth + 1]]
            _draw_branches(branches, data, outcomes, drawn, xs, middles)

    width, top = max(right - svg.MARGIN, _MIN_WIDTH), Element("g", {"class": "heading"})
    notes = _notes(data, selector, outcomes, drawn_nodes, is_page=opened is not None)
    y = svg.heading(top, data.title, notes, width)
    y = outcomes.draw_legend(top, y + 23, width) + 14
    svg.move(body, 0, y)
    return svg.document(
        [top, body], width + 2 * svg.MARGIN, y + height + svg.MARGIN - layout.GAP, data.title
    )


def _level_positions(
    drawn_nodes: list[DrawnNode],
    cards: dict[DrawnNode, Box],
    labels: dict[DrawnNode, Box],
    middles: dict[DrawnNode, float],
) -> tuple[list[LevelPositions], float]:
    """Return each level's positions, and where the last one ends."""
    levels = defaultdict(list)
    for drawn in drawn_nodes:
        levels[drawn.depth].append(drawn)
    x = float(svg.MARGIN)
    positions = [LevelPositions(x, x, x)]
    for depth in range(1, len(levels)):
        bend = x + max(cards[drawn].width for drawn in levels[depth - 1])
        drop = max(abs(middles[drawn] - middles[drawn.parent or drawn]) for drawn in levels[depth])
        straight = bend + min(max(drop * 0.55, _NARROWEST_BEND), _WIDEST_BEND)
        x = straight + max(labels[drawn].width for drawn in levels[depth]) + _LABEL_GAP
        positions.append(LevelPositions(bend, straight, x))
    return positions, x + max(cards[drawn].width for drawn in levels[len(levels) - 1])


def _draw_branches(
    parent: Element,
    data: PlotData,
    outcomes: Outcomes,
    drawn: DrawnNode,
    xs: list[float],
    middles: dict[DrawnNode, float],
) -> None:
    """Draw the branches that leave a card side by side, each striped by its classes."""
    weights = data.tree.weighted_n_node_samples
    shares = [weights[child.node] / weights[0] for child in drawn.children]
    edge = -_FULL_WIDTH * sum(shares) / 2
    for child, share in zip(drawn.children, shares, strict=True):
        offset, edge = edge + _FULL_WIDTH * share / 2, edge + _FULL_WIDTH * share
        branch = svg.add(parent, "g", class_="branch", data_node=child.node, data_offset=offset)
        branch.set("data-xs", " ".join(map(svg.short, xs)))
        strength = 0.62
        if data.path:
            strength = 0.9 if child.node in data.path else 0.25
        width = max(_THINNEST, _FULL_WIDTH * share)
        upper = -width / 2
        stripes = outcomes.stripes(child.node) if share else [(colours.OTHER, 1.0)]
        for colour, part in stripes:
            lower = upper + part * width
            svg.add(
                branch,
                "path",
                d=layout.ribbon(xs, middles[drawn] + offset, middles[child], upper, lower),
                fill=colours.mix(colours.PAPER, colour, strength),
                data_upper=upper,
                data_lower=lower,
            )
            upper = lower


def _notes(
    data: PlotData,
    selector: NodeSelector,
    outcomes: Outcomes,
    drawn_nodes: list[DrawnNode],
    is_page: bool,
) -> list[str]:
    tree = data.tree
    total, rows = selector.weights[0], tree.n_node_samples[0]
    facts = [counted(rows, "row"), counted(tree.n_leaves, "leaf", "leaves")]
    facts.append(f"depth {tree.max_depth:,}")
    if total != rows or (tree.is_binary and (selector.weights != tree.n_node_samples).any()):
        facts.append("counts and shares are weighted")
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
    if any(drawn.condition and drawn.condition.missing == "blended" for drawn in drawn_nodes):
        notes.append("A row with a missing value takes every branch, in proportion to its width.")
    if data.highlight:
        notes.append(_highlight_note(data, data.highlight, outcomes))
    return notes


def _highlight_note(data: PlotData, row: Rows, outcomes: Outcomes) -> str:
    tree, end = data.tree, max(data.path)
    if not tree.core.branches_of(end):
        prediction = f"{', '.join(outcomes.predictions(end))} ({outcomes.support(end)})"
        return f"The highlighted row leads to {prediction}."
    scores = tree.core.predict_values(row.features, 1)
    index = data.model.decide(scores)[0, 0]
    prediction = f"{data.class_names[0][index]} ({percent(scores[0, index])})"
    name = data.feature_names[tree.feature[end]]
    return f"The highlighted row is blended at {name}, which gives {prediction}."
