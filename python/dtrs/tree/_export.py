"""`export_text` and `export_graphviz`, with the arguments and layout of scikit-learn's."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import IO, Literal

from dtrs._show.graphviz import Style, digraph
from dtrs._show.sklearn_boxes import Boxes
from dtrs._show.sklearn_text import sklearn_text
from dtrs._utils.files import replacing
from dtrs._utils.parameters import BOOLEAN, NONE, Rules, check_values, instance_of, integer, one_of
from dtrs.tree._base import BaseTree

_TEXT_RULES: Rules = {
    "decision_tree": (instance_of(BaseTree),),
    "max_depth": (integer(0), NONE),
    "spacing": (integer(1),),
    "decimals": (integer(0),),
    "show_weights": (BOOLEAN,),
}
_SWITCHES = "filled leaves_parallel impurity node_ids proportion rotate rounded special_characters"
_GRAPH_RULES: Rules = {
    "decision_tree": (instance_of(BaseTree),),
    "max_depth": (integer(0), NONE),
    "label": (one_of("all", "root", "none"),),
    "precision": (integer(0), NONE),
    "fontname": (instance_of(str),),
    **dict.fromkeys(_SWITCHES.split(), (BOOLEAN,)),
}


def export_text(
    decision_tree: BaseTree,
    *,
    feature_names: Iterable[str] | None = None,
    class_names: Iterable[str] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write a tree as text, in scikit-learn's layout.

    Parameters
    ----------
    decision_tree : estimator
        A fitted dtrs tree.
    feature_names : sequence of str, default=None
        Replaces the names seen in `fit`, or "feature_0", "feature_1" and so on.
    class_names : sequence of str, default=None
        Replaces `classes_`, in their order.
    max_depth : int or None, default=10
        Tests deeper than this are left out, with a line that says so.
    spacing : int, default=3
        The width of each level of indentation.
    decimals : int, default=2
        The decimals of values and weights. A threshold gets more if it needs them to be exact.
    show_weights : bool, default=False
        Whether a classifier's leaves show the weight of each class.

    Returns
    -------
    report : str
        A line per branch and leaf.
    """
    check_values("export_text", _TEXT_RULES, locals().get)
    return sklearn_text(
        decision_tree._fitted_model(),
        feature_names=feature_names,
        class_names=class_names,
        max_depth=max_depth,
        spacing=spacing,
        decimals=decimals,
        show_weights=show_weights,
    )


def export_graphviz(
    decision_tree: BaseTree,
    out_file: str | os.PathLike[str] | IO[str] | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[str] | None = None,
    class_names: Iterable[str] | bool | None = None,
    label: Literal["all", "root", "none"] = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Write a tree in Graphviz's DOT language, with the boxes of scikit-learn's.

    Parameters
    ----------
    decision_tree : estimator
        A fitted dtrs tree.
    out_file : path or text file, default=None
        Where to write. None returns the text.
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
    leaves_parallel : bool, default=False
        Whether all leaves are drawn on one level.
    impurity : bool, default=True
        Whether to show each node's impurity.
    node_ids : bool, default=False
        Whether to show each node's number.
    proportion : bool, default=False
        Whether to show shares of rows and of classes in place of counts.
    rotate : bool, default=False
        Whether the tree grows from left to right.
    rounded : bool, default=False
        Whether boxes have round corners.
    special_characters : bool, default=False
        Whether to write "≤" for "<=", in HTML-like labels.
    precision : int or None, default=3
        The decimals of thresholds, impurities and values. None rounds nothing.
    fontname : str, default="helvetica"
        The font of all text.

    Returns
    -------
    dot : str or None
        The text, if there is no `out_file`.
    """
    check_values("export_graphviz", _GRAPH_RULES, locals().get)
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
        special_characters=special_characters,
    )
    style = Style(filled, rounded, rotate, leaves_parallel, special_characters, fontname)
    dot = digraph(model, boxes.lines, boxes.edges, max_depth, style)
    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        with replacing(out_file) as draft:
            draft.write_text(dot, encoding="utf-8")
    else:
        out_file.write(dot)
    return None
