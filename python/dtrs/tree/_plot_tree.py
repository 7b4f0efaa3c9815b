"""`plot_tree`: a tree on matplotlib's axes, with the arguments and boxes of scikit-learn's."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import wrap
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dtrs._show.pictures.layout import stack
from dtrs._show.pictures.selection import DrawnNode, NodeSelector
from dtrs._show.sklearn_boxes import Boxes
from dtrs._show.tints import node_tints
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
_LARGEST_SIZE = 20
_PADDING = 10
_ARROW = 24
_LINE_WIDTH = 40
_MOST_LINES = 6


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
    model = decision_tree._fitted_model()
    boxes = Boxes(
        model,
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
    selector = NodeSelector(model.tree)
    deepest = model.tree.max_depth if max_depth is None else max_depth
    drawn_nodes = selector.link(selector.down_to(deepest + 1))
    fills = node_tints(model) if filled else None

    def write(lines: list[str], **style: Any) -> Annotation:
        short = (
            wrap(line, _LINE_WIDTH, max_lines=_MOST_LINES, placeholder=" ...") for line in lines
        )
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

    texts_by_node: dict[DrawnNode, list[Annotation]] = {}
    edges: dict[DrawnNode, str] = {}
    shape = "round" if rounded else "square"
    for drawn in drawn_nodes:
        branches, is_cut = selector.branches_of(drawn.node), drawn.depth > deepest
        fill: Any = axes.get_facecolor()
        if fills is not None:
            fill = "silver" if is_cut else fills(drawn.node) / 255
        lines = ["(...)"] if is_cut else boxes.lines(drawn.node, branches)
        texts_by_node[drawn] = [write(lines, va="top", bbox={"boxstyle": shape, "facecolor": fill})]
        if edges.get(drawn):
            paper = {"boxstyle": "square,pad=0.1", "facecolor": axes.get_facecolor(), "lw": 0}
            texts_by_node[drawn].append(write([edges[drawn]], va="bottom", bbox=paper))
        if drawn.children:
            edges.update(zip(drawn.children, boxes.edges(drawn.node, branches), strict=True))
    _arrange(axes, texts_by_node, fontsize)
    return [text for texts in texts_by_node.values() for text in texts]


def _arrange(
    axes: Axes, texts_by_node: dict[DrawnNode, list[Annotation]], fontsize: float | None
) -> None:
    """Place each box with its label above it, join them up, and fit the text to the axes."""
    points = 72 / axes.figure.dpi
    widths: dict[DrawnNode, float] = {}
    box_heights: dict[DrawnNode, float] = {}
    n_levels = max(drawn.depth for drawn in texts_by_node) + 1
    box_room, label_room = np.zeros(n_levels), np.zeros(n_levels)  # The heights, by level.
    for drawn, texts in texts_by_node.items():
        sizes = np.array([text.get_window_extent().size for text in texts]) * points
        widths[drawn], box_heights[drawn] = sizes[:, 0].max() + _PADDING, sizes[0, 1]
        for level_room, text_height in zip((box_room, label_room), sizes[:, 1], strict=False):
            level_room[drawn.depth] = max(level_room[drawn.depth], text_height + _PADDING / 2)
    middles, width = stack(list(texts_by_node), widths)
    bottoms = np.cumsum(box_room + label_room + _ARROW) - _ARROW + _PADDING / 2
    tops, height = bottoms - box_room, bottoms[-1]
    room = np.array(axes.get_window_extent().size) * points
    if fontsize is None:
        fontsize = min(_LARGEST_SIZE, _SIZE * room[0] / width, _SIZE * room[1] / height)
    scale = fontsize / _SIZE * height / room[1]  # Text does not stretch as the gaps do.

    def place(drawn: DrawnNode, below_top: float) -> tuple[float, float]:
        return middles[drawn] / width, 1 - (tops[drawn.depth] + below_top * scale) / height

    for drawn, (box, *labels) in texts_by_node.items():
        box.set(position=place(drawn, 0), fontsize=fontsize)
        for label in labels:
            label.set(position=place(drawn, -0.7 * _PADDING), fontsize=fontsize)
        if drawn.parent:
            start = place(drawn.parent, box_heights[drawn.parent])
            bend = place(drawn, -label_room[drawn.depth] - _PADDING / 2)
            xs, ys = zip(start, bend, place(drawn, 0), strict=True)
            axes.plot(xs, ys, color="grey", linewidth=0.8, transform=axes.transAxes)
