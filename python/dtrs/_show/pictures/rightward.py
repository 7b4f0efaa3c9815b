"""The tree from left to right, with branches striped by class. A page can collapse its nodes."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from dtrs._show.pictures import colours, layout, svg
from dtrs._show.pictures.cards import Box
from dtrs._show.pictures.outcomes import Outcomes
from dtrs._show.pictures.plot_data import PlotData
from dtrs._show.pictures.selection import DrawnNode

_FULL_WIDTH = 50  # The width of a branch that holds every row.
_THINNEST = 1.3
_NARROWEST_BEND, _WIDEST_BEND = 36, 90
_LABEL_GAP = 8


class BranchPositions(NamedTuple):
    """The horizontal positions of the branches that leave one card."""

    start: float
    straight: float  # Where they are horizontal again, under their labels.
    end: float  # Where they meet their cards.


def arrange(
    data: PlotData,
    outcomes: Outcomes,
    cards: dict[DrawnNode, Box],
    labels: dict[DrawnNode, Box],
    groups: dict[DrawnNode, Element],
) -> Box:
    """Place the cards and labels, which `groups` hold in preorder, and draw the branches."""
    drawn_nodes = list(groups)
    heights = {drawn: max(cards[drawn].height, labels[drawn].height) for drawn in drawn_nodes}
    middles, height = layout.stack(drawn_nodes, heights)

    body = Element("g", {"class": "tree", "data-gap": str(layout.GAP)})
    branches = svg.add(body, "g")
    svg.add(body, "g").extend(groups.values())
    lefts = {drawn_nodes[0]: float(svg.MARGIN)}
    for drawn, group in groups.items():
        group.set("data-height", svg.short(heights[drawn]))
        svg.move(group, 0, middles[drawn])
        svg.move(cards[drawn].element, lefts[drawn], -cards[drawn].height / 2)
        if not drawn.children:
            continue
        start = lefts[drawn] + cards[drawn].width
        drop = max(abs(middles[child] - middles[drawn]) for child in drawn.children)
        straight = start + min(max(drop * 0.4, _NARROWEST_BEND), _WIDEST_BEND)
        label_width = max(labels[child].width for child in drawn.children)
        xs = BranchPositions(start, straight, straight + label_width + _LABEL_GAP)
        for child in drawn.children:
            label, lefts[child] = labels[child], xs.end
            svg.move(label.element, straight + (label_width - label.width) / 2, -label.height / 2)
        _draw_branches(branches, data, outcomes, drawn, xs, middles)
    right = max(lefts[drawn] + cards[drawn].width for drawn in drawn_nodes)
    return Box(body, right - svg.MARGIN, height - layout.GAP)


def _draw_branches(
    parent: Element,
    data: PlotData,
    outcomes: Outcomes,
    drawn: DrawnNode,
    xs: BranchPositions,
    middles: dict[DrawnNode, float],
) -> None:
    """Draw the branches that leave a card side by side, each striped by its classes."""
    shares = [outcomes.share(child.node) for child in drawn.children]
    edge = -_FULL_WIDTH * sum(shares) / 2
    for child, share in zip(drawn.children, shares, strict=True):
        offset, edge = edge + _FULL_WIDTH * share / 2, edge + _FULL_WIDTH * share
        branch = svg.add(parent, "g", class_="branch", data_node=child.node, data_offset=offset)
        branch.set("data-xs", " ".join(map(svg.short, xs)))
        width = max(_THINNEST, _FULL_WIDTH * share)
        upper = -width / 2
        stripes = outcomes.stripes(child.node) if share else [(colours.OTHER, 1.0)]
        for colour, part in stripes:
            lower = upper + part * width
            svg.add(
                branch,
                "path",
                d=layout.ribbon(xs, middles[drawn] + offset, middles[child], upper, lower),
                fill=colours.mix(colours.PAPER, colour, data.branch_strength(child.node)),
                data_upper=upper,
                data_lower=lower,
            )
            upper = lower
