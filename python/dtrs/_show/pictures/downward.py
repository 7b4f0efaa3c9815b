"""The tree from the top down, with its leaves in a row at the bottom. It is made for a slide.

Every subtree has a vertical band to itself, and its cards and labels are wrapped to fit that band.
So the width depends on the number of leaves alone, and nothing can overlap.
"""

from dataclasses import replace
from xml.etree.ElementTree import Element

from dtrs._show.pictures import colours, layout, svg
from dtrs._show.pictures.cards import Box
from dtrs._show.pictures.outcomes import Outcomes
from dtrs._show.pictures.plot_data import PlotData
from dtrs._show.pictures.selection import DrawnNode

_SLIDE_WIDTH = 1920 - 2 * svg.MARGIN + layout.GAP
_SLIDE_HEIGHT = 780  # What 1,080 pixels leave beside a heading and some footnotes.
_EXTRA_GAPS = (14, 7, 0)  # Between levels. A deep tree is packed more tightly.
_NARROWEST_LEAF, _WIDEST_LEAF = 104, 150  # With the gap to the next one.
_SLIDE_LEAVES = _SLIDE_WIDTH // _NARROWEST_LEAF
_FULL_WIDTH = 22  # The width of a branch that holds every row.
_THINNEST = 2
_CLEARANCE = 7
_OVERLAP = 4  # How far a card that is beside its parent may rise above the parent's foot.
_CORNER = 10


def count_ends(drawn_nodes: list[DrawnNode]) -> dict[DrawnNode, int]:
    n_ends: dict[DrawnNode, int] = {}
    for drawn in reversed(drawn_nodes):
        n_ends[drawn] = sum(n_ends[child] for child in drawn.children) or 1
    return n_ends


def split_into_slides(drawn_nodes: list[DrawnNode]) -> list[list[DrawnNode]]:
    """Take subtrees off a tree until each part fits a slide. The top of the tree comes first."""
    parts: list[list[DrawnNode]] = []
    while (n_ends := count_ends(drawn_nodes))[drawn_nodes[0]] > _SLIDE_LEAVES:
        half = n_ends[drawn_nodes[0]] / 2
        fitting = [drawn for drawn in drawn_nodes if 1 < n_ends[drawn] <= _SLIDE_LEAVES]
        if not fitting:  # One node has too many branches.
            break
        root = min(fitting, key=lambda drawn: abs(n_ends[drawn] - half))
        start = drawn_nodes.index(root)
        end = start + 1
        while end < len(drawn_nodes) and drawn_nodes[end].depth > root.depth:
            end += 1
        pile = replace(root, children=[])
        siblings = (root.parent or root).children
        siblings[siblings.index(root)] = pile
        parts.insert(0, drawn_nodes[start:end])
        drawn_nodes = [*drawn_nodes[:start], pile, *drawn_nodes[end:]]
    return [drawn_nodes, *parts]


def rooms(drawn_nodes: list[DrawnNode]) -> dict[DrawnNode, float]:
    """Return the width that each node's card and label may take."""
    n_ends = count_ends(drawn_nodes)
    leaf = min(max(_SLIDE_WIDTH // n_ends[drawn_nodes[0]], _NARROWEST_LEAF), _WIDEST_LEAF)
    return {drawn: count * leaf - layout.GAP for drawn, count in n_ends.items()}


def arrange(
    data: PlotData,
    outcomes: Outcomes,
    cards: dict[DrawnNode, Box],
    labels: dict[DrawnNode, Box],
    groups: dict[DrawnNode, Element],
) -> Box:
    """Place the cards and labels, which `groups` hold in preorder, and draw the branches."""
    drawn_nodes = list(groups)
    widths = {drawn: max(cards[drawn].width, labels[drawn].width) for drawn in drawn_nodes}
    middles, width = layout.stack(drawn_nodes, widths)
    ends = [drawn for drawn in drawn_nodes if not drawn.children]
    for extra in _EXTRA_GAPS:
        tops, label_tops = _tops(drawn_nodes, cards, labels, middles, extra)
        lowest = max(tops[end] for end in ends)
        height = lowest + max(cards[end].height for end in ends)
        if height <= _SLIDE_HEIGHT:
            break
    tops |= dict.fromkeys(ends, lowest)

    body = Element("g", {"class": "tree"})
    branches = svg.add(body, "g", fill="none")
    svg.add(body, "g").extend(groups.values())
    for drawn, group in groups.items():
        svg.move(group, middles[drawn], 0)
        svg.move(cards[drawn].element, -cards[drawn].width / 2, tops[drawn])
        svg.move(labels[drawn].element, -labels[drawn].width / 2, label_tops[drawn])
        arm = tops[drawn] + cards[drawn].height / 2
        for child in drawn.children:
            x, label, end = middles[child], labels[child], tops[child] + 1
            reach = cards[drawn].width / 2 - _CORNER - _FULL_WIDTH * outcomes.share(child.node) / 2
            start = min(max(x, middles[drawn] - reach), middles[drawn] + reach)
            path = _elbow(middles[drawn], arm, x, end)
            if abs(x - start) <= min(label.width / 2 - 2, 2 * _CORNER):
                # An elbow would graze the card. This leaves its foot, and steps behind the label.
                step = label_tops[child] + label.height / 2
                path = f"M{start:.1f} {arm:.1f}V{step:.1f}H{x:.1f}V{end:.1f}"
            _draw_branch(branches, data, outcomes, child.node, path)
    svg.move(shifted := Element("g"), svg.MARGIN - layout.GAP / 2, 0)
    shifted.append(body)
    return Box(shifted, width - layout.GAP, height)


def _tops(
    drawn_nodes: list[DrawnNode],
    cards: dict[DrawnNode, Box],
    labels: dict[DrawnNode, Box],
    middles: dict[DrawnNode, float],
    extra: float,
) -> tuple[dict[DrawnNode, float], dict[DrawnNode, float]]:
    """Return the top of each card and of each label, with `extra` room above each card."""
    tops, label_tops = {drawn_nodes[0]: 0.0}, {drawn_nodes[0]: 0.0}
    ceilings = {drawn_nodes[0]: 0.0}  # A node's labels must stay below its parent's card.
    for drawn in drawn_nodes:
        card, top = cards[drawn], tops[drawn]
        for child in drawn.children:
            label, bottom = labels[child], top + card.height
            beside = abs(middles[child] - middles[drawn]) - card.width / 2 - _CLEARANCE
            # A label may sit on the corner of its branch, unless other branches pass there.
            if beside >= label.width / 2 and len(drawn.children) == 2:
                label_tops[child] = max(
                    top, ceilings[drawn], top + (card.height - label.height) / 2
                )
            else:
                label_tops[child] = bottom + _CLEARANCE + extra / 2
            ceilings[child] = bottom + _CLEARANCE
            highest = bottom - _OVERLAP if beside >= cards[child].width / 2 else bottom + _CLEARANCE
            tops[child] = max(label_tops[child] + label.height + _CLEARANCE, highest) + extra
    return tops, label_tops


def _elbow(x: float, y: float, end_x: float, end_y: float) -> str:
    """Return the SVG path that goes sideways, round a corner and down."""
    radius = min(_CORNER, abs(end_x - x))
    corner = end_x - radius if end_x > x else end_x + radius
    return (
        f"M{x:.1f} {y:.1f}H{corner:.1f}Q{end_x:.1f} {y:.1f} {end_x:.1f} {y + radius:.1f}"
        f"V{end_y:.1f}"
    )


def _draw_branch(parent: Element, data: PlotData, outcomes: Outcomes, node: int, path: str) -> None:
    colour = colours.mix(colours.PAPER, colours.BRANCH, data.branch_strength(node))
    width = max(_THINNEST, _FULL_WIDTH * outcomes.share(node))
    branch = svg.add(parent, "g", class_="branch", data_node=node)
    svg.add(branch, "path", d=path, stroke=colour, stroke_width=width)
