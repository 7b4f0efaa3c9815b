"""`plot_tree`: a tree on matplotlib's axes, with the arguments and boxes of scikit-learn's."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import wrap
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dtrs._show.dot import colours_of
from dtrs._show.pictures.layout import stack
from dtrs._show.pictures.outline import Outline, Spot
from dtrs._show.sklearn_style import Boxes
from dtrs._utils.optional import require
from dtrs._utils.parameters import (
    BOOLEAN,
    NONE,
    Rules,
    check_values,
    instance_of,
    integer,
    number,
    one_of,
)
from dtrs.tree._base import BaseTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_RULES: Rules = {
    "decision_tree": (instance_of(BaseTree),),
    "max_depth": (integer(0), NONE),
    "label": (one_of("all", "root", "none"),),
    "precision": (integer(0), NONE),
    "fontsize": (number(0.0), NONE),
    **dict.fromkeys(["filled", "impurity", "node_ids", "proportion", "rounded"], (BOOLEAN,)),
}

# Text is measured at this size, in points, and then scaled to fill the axes.
_SIZE = 10
_LARGEST = 20
_PADDING = 10
_ARROW = 24
_LINE_WIDTH = 40
_LINES = 6


def plot_tree(
    decision_tree: BaseTree,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[str] | None = None,
    class_names: Iterable[str] | bool | None = None,
    label: Literal["all", "root", "none"] = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: Axes | None = None,
    fontsize: float | None = None,
) -> list[Annotation]:
    """Draw a tree with matplotlib, top down. The estimator's `plot` makes a richer picture.

    Parameters
    ----------
    decision_tree : estimator
        A fitted dtrs tree.
    max_depth : int, default=None
        Deeper nodes are shown as "(...)".
    feature_names : sequence of str, default=None
        Replaces the names seen in `fit`.
    class_names : sequence of str or bool, default=None
        Names each node's class: these names in the order of `classes_`, or with True the labels.
    label : {"all", "root", "none"}, default="all"
        Which nodes say what their figures are.
    filled : bool, default=False
        Whether to colour nodes by class, by value or, with several outputs, by purity.
    impurity : bool, default=True
        Whether to show each node's impurity.
    node_ids : bool, default=False
        Whether to show each node's number.
    proportion : bool, default=False
        Whether to show shares of rows and of classes in place of counts.
    rounded : bool, default=False
        Whether boxes have round corners.
    precision : int or None, default=3
        The decimals of thresholds, impurities and values. None rounds nothing.
    ax : matplotlib Axes, default=None
        Where to draw, after clearing it. None takes the current axes.
    fontsize : float, default=None
        In points. None takes the largest size at which no boxes overlap.

    Returns
    -------
    annotations : list of Annotation
        The boxes in preorder, each followed by the label of its branch if that has one.
    """
    check_values("plot_tree", _RULES, locals().get)
    boxes = Boxes(
        decision_tree._fitted_model(),
        criterion=decision_tree._criterion_name() if impurity else None,
        feature_names=feature_names,
        class_names=class_names,
        label=label,
        node_ids=node_ids,
        proportion=proportion,
        precision=precision,
    )
    axes = require("matplotlib.pyplot", "plot_tree").gca() if ax is None else ax
    axes.clear()
    axes.set_axis_off()
    outline = Outline(boxes.tree)
    deepest = boxes.tree.max_depth if max_depth is None else max_depth
    spots = outline.spots(outline.down_to(deepest + 1))
    fills = colours_of(boxes.tree, bool(boxes.classes)) if filled else None

    def write(lines: list[str], **style: Any) -> Annotation:
        short = (wrap(line, _LINE_WIDTH, max_lines=_LINES, placeholder=" ...") for line in lines)
        return axes.annotate(
            "\n".join(part for parts in short for part in parts),
            (0, 0),
            xycoords="axes fraction",
            ha="center",
            fontsize=_SIZE,
            parse_math=False,  # A dollar sign in a name is a dollar sign.
            usetex=False,
            **style,
        )

    drawn: dict[Spot, list[Annotation]] = {}
    edges: dict[Spot, str] = {}
    shape = "round" if rounded else "square"
    for spot in spots:
        branches, is_cut = outline.branches_of(spot.node), spot.depth > deepest
        fill: Any = axes.get_facecolor()
        if fills is not None:
            fill = "silver" if is_cut else fills(spot.node) / 255
        lines = ["(...)"] if is_cut else boxes.lines(spot.node, branches)
        drawn[spot] = [write(lines, va="top", bbox={"boxstyle": shape, "facecolor": fill})]
        if edges.get(spot):
            paper = {"boxstyle": "square,pad=0.1", "facecolor": axes.get_facecolor(), "lw": 0}
            drawn[spot].append(write([edges[spot]], va="bottom", bbox=paper))
        if spot.children:
            edges.update(zip(spot.children, boxes.edges(spot.node, branches), strict=True))
    _arrange(axes, drawn, fontsize)
    return [text for texts in drawn.values() for text in texts]


def _arrange(axes: Axes, drawn: dict[Spot, list[Annotation]], fontsize: float | None) -> None:
    """Place each box with its label above it, join them up, and fit the text to the axes."""
    points = 72 / axes.figure.dpi
    widths: dict[Spot, float] = {}
    heights = np.zeros((max(spot.depth for spot in drawn) + 1, 2))  # Of boxes and of labels.
    box_heights = {}
    for spot, texts in drawn.items():
        sizes = np.array([text.get_window_extent().size for text in texts]) * points
        widths[spot], box_heights[spot] = sizes[:, 0].max() + _PADDING, sizes[0, 1]
        level = heights[spot.depth, : len(sizes)]
        np.maximum(level, sizes[:, 1] + _PADDING / 2, out=level)
    middles, width = stack(list(drawn), widths)
    ends = np.cumsum(heights.sum(axis=1) + _ARROW) - _ARROW + _PADDING / 2
    tops, height = ends - heights[:, 0], ends[-1]
    room = np.array(axes.get_window_extent().size) * points
    if fontsize is None:
        fontsize = min(_LARGEST, _SIZE * room[0] / width, _SIZE * room[1] / height)
    scale = fontsize / _SIZE * height / room[1]  # Text does not stretch as the gaps do.

    def place(spot: Spot, below_top: float) -> tuple[float, float]:
        return middles[spot] / width, 1 - (tops[spot.depth] + below_top * scale) / height

    for spot, (box, *labels) in drawn.items():
        box.set(position=place(spot, 0), fontsize=fontsize)
        for label in labels:
            label.set(position=place(spot, -0.7 * _PADDING), fontsize=fontsize)
        if spot.parent:
            start = place(spot.parent, box_heights[spot.parent])
            bend = place(spot, -heights[spot.depth, 1] - _PADDING / 2)
            xs, ys = zip(start, bend, place(spot, 0), strict=True)
            axes.plot(xs, ys, color="grey", linewidth=0.8, transform=axes.transAxes)
