"""The picture of a tree."""

from collections import defaultdict
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dtrs._show.pictures import colours, layout, svg
from dtrs._show.pictures.cards import Box, Cards, draw_label
from dtrs._show.pictures.labels import Labeller
from dtrs._show.pictures.lettering import counted, percent
from dtrs._show.pictures.outcomes import Classes, Outcomes, Quantities
from dtrs._show.pictures.outline import Outline, Spot
from dtrs._show.pictures.picture import Picture
from dtrs._show.pictures.subject import Subject

_TRUNK = 50  # The width of a branch that holds every row.
_THINNEST = 1.3
_BEND = (48, 130)  # The least and most room for it.
_LABEL_GAP = 10
_MIN_WIDTH = 460
_OPEN_DEPTH = 3


class Column(NamedTuple):
    """The horizontal positions of one level."""

    bend: float  # Where its branches start to bend,
    straight: float  # where they run level again, under their labels,
    cards: float  # and where they meet their cards.


def picture_of_tree(subject: Subject, max_depth: int | None) -> Picture:
    outline = Outline(subject.tree)
    shown = outline.readable(subject.path) if max_depth is None else outline.down_to(max_depth)
    spots = outline.spots(shown)
    outcomes: Outcomes
    if subject.class_names:
        ends = [spot.node for spot in spots if not spot.children]
        outcomes = Classes(subject.tree, subject.class_names, ends)
    else:
        outcomes = Quantities(subject.tree, list(shown))

    def explorable() -> Element:
        held = outline.explorable(shown) if max_depth is None else shown
        opened = shown
        if len(held) > len(shown):  # The first view must be legible in a window.
            opened = {spot.node for spot in spots if spot.depth <= _OPEN_DEPTH}
            opened |= shown & subject.path
        return _draw(subject, outline, outcomes, outline.spots(held), opened)

    return Picture(_draw(subject, outline, outcomes, spots, None), explorable)


def _draw(
    subject: Subject,
    outline: Outline,
    outcomes: Outcomes,
    spots: list[Spot],
    opened: set[int] | None,
) -> Element:
    """Draw the spots. For a page, `opened` holds the nodes that are in view at first."""
    dealer, labeller = Cards(subject, outline, outcomes), Labeller(subject.tree.schema, spots)
    rows = outline.rows(spots, subject.rows.leaves) if subject.rows else {}
    cards = {spot: dealer.draw(spot, rows.get(spot)) for spot in spots}
    labels = {spot: draw_label(labeller.label(spot), spot.node, subject.path) for spot in spots}
    heights = {spot: max(cards[spot].height, labels[spot].height) for spot in spots}
    middles, height = layout.stack(spots, heights)
    columns, right = _columns(spots, cards, labels, middles)

    body = Element("g", {"class": "tree", "data-gap": str(layout.GAP)})
    branches, nodes = svg.add(body, "g"), svg.add(body, "g")
    for spot in spots:
        card, label, column = cards[spot], labels[spot], columns[spot.depth]
        node = svg.add(nodes, "g", class_="node", data_node=spot.node, data_height=heights[spot])
        svg.hint(node, dealer.hint(spot))
        svg.move(node, 0, middles[spot])
        svg.move(card.element, column.cards, -card.height / 2)
        centre = (column.straight + column.cards - _LABEL_GAP) / 2
        svg.move(label.element, centre - label.width / 2, -label.height / 2)
        node.extend([label.element, card.element])
        if spot.parent:
            node.set("data-parent", str(spot.parent.node))
        if opened and opened.isdisjoint(child.node for child in spot.children):
            node.set("data-collapsed", "")
        if subject.path and spot.node not in subject.path:
            card.element.set("opacity", "0.55")
        if spot.children:
            xs = [column.cards + card.width, *columns[spot.depth + 1]]
            _draw_branches(branches, subject, outcomes, spot, xs, middles)

    width, top = max(right - svg.MARGIN, _MIN_WIDTH), Element("g", {"class": "heading"})
    notes = _notes(subject, outline, outcomes, spots, is_page=opened is not None)
    y = svg.heading(top, subject.title, notes, width)
    y = outcomes.draw_legend(top, y + 23, width) + 14
    svg.move(body, 0, y)
    return svg.document(
        [top, body], width + 2 * svg.MARGIN, y + height + svg.MARGIN - layout.GAP, subject.title
    )


def _columns(
    spots: list[Spot], cards: dict[Spot, Box], labels: dict[Spot, Box], middles: dict[Spot, float]
) -> tuple[list[Column], float]:
    """Return each level's column, and where the last one ends."""
    levels = defaultdict(list)
    for spot in spots:
        levels[spot.depth].append(spot)
    x = float(svg.MARGIN)
    columns = [Column(x, x, x)]
    for depth in range(1, len(levels)):
        bend = x + max(cards[spot].width for spot in levels[depth - 1])
        drop = max(abs(middles[spot] - middles[spot.parent or spot]) for spot in levels[depth])
        straight = bend + min(max(drop * 0.55, _BEND[0]), _BEND[1])
        x = straight + max(labels[spot].width for spot in levels[depth]) + _LABEL_GAP
        columns.append(Column(bend, straight, x))
    return columns, x + max(cards[spot].width for spot in levels[len(levels) - 1])


def _draw_branches(
    parent: Element,
    subject: Subject,
    outcomes: Outcomes,
    spot: Spot,
    xs: list[float],
    middles: dict[Spot, float],
) -> None:
    """Draw the branches that leave a card side by side, each striped by its classes."""
    weights = subject.tree.weighted_n_node_samples
    shares = [weights[child.node] / weights[0] for child in spot.children]
    edge = -_TRUNK * sum(shares) / 2
    for child, share in zip(spot.children, shares, strict=True):
        offset, edge = edge + _TRUNK * share / 2, edge + _TRUNK * share
        branch = svg.add(parent, "g", class_="branch", data_node=child.node, data_offset=offset)
        branch.set("data-xs", " ".join(map(svg.short, xs)))
        strength = 0.62 if not subject.path else 0.9 if child.node in subject.path else 0.25
        width = max(_THINNEST, _TRUNK * share)
        upper = -width / 2
        for colour, part in outcomes.stripes(child.node) if share else [(colours.OTHER, 1.0)]:
            lower = upper + part * width
            svg.add(
                branch,
                "path",
                d=layout.ribbon(xs, middles[spot] + offset, middles[child], upper, lower),
                fill=colours.mix(colours.PAPER, colour, strength),
                data_upper=upper,
                data_lower=lower,
            )
            upper = lower


def _notes(
    subject: Subject, outline: Outline, outcomes: Outcomes, spots: list[Spot], is_page: bool
) -> list[str]:
    tree = subject.tree
    total, rows = outline.weights[0], tree.n_node_samples[0]
    facts = [counted(rows, "row"), counted(tree.n_leaves, "leaf", "leaves")]
    facts.append(f"depth {tree.max_depth:,}")
    if total != rows or (tree.is_binary and (outline.weights != tree.n_node_samples).any()):
        facts.append("counts and shares are weighted")
    if tree.n_outputs > 1:
        facts.append("colours show the first output")
    notes = [" · ".join(facts)]
    if len(spots) < tree.node_count:
        depth = max(spot.depth for spot in spots)
        opening = "This page holds" if is_page else f"Cut at depth {depth:,}: showing"
        notes.append(
            f"{opening} {len(spots):,} of {tree.node_count:,} nodes. "
            "A pile of cards sums up the leaves behind it."
        )
    if is_page:
        notes.append("Click a card to open or close it. Scroll to zoom, and drag to move.")
    if any(spot.condition and spot.condition[-1] == "blended" for spot in spots):
        notes.append("A row with a missing value takes every branch, in proportion to its width.")
    if subject.highlight:
        end = max(subject.path)
        if outline.branches_of(end):
            shares = tree.core.predict_values(subject.highlight.features, 1)[0]
            likeliest = f"{subject.class_names[0][shares.argmax()]} ({percent(shares.max())})"
            name = subject.feature_names[tree.feature[end]]
            notes.append(f"The highlighted row is blended at {name}, which gives {likeliest}.")
        else:
            prediction = f"{', '.join(outcomes.predictions(end))} ({outcomes.support(end)})"
            notes.append(f"The highlighted row leads to {prediction}.")
    return notes
