"""`export_text` and `export_graphviz`, with the arguments and layout of scikit-learn's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from copy import copy
from typing import IO, TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from dtrs._utils.files import replacing
from dtrs._input import Schema
from dtrs._utils.parameters import BOOLEAN, NONE, Rules, check_values, instance_of, integer, one_of
from dtrs._show.pictures.naming import criterion_of
from dtrs._utils.table import printable
from dtrs.tree._base import BaseTree
from dtrs._show.dot import BLENDS, Branches, Style, digraph
from dtrs.tree._structure import TreeStructure
from dtrs._show.text import predictions
from dtrs._model.wording import feature_name, is_missing, phrase, sentence

if TYPE_CHECKING:
    from dtrs._native import _Condition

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
    tree = decision_tree._fitted_tree()
    if feature_names is None and tree._schema.names is None:
        feature_names = [f"feature_{feature}" for feature in range(tree.n_features)]
    schema = _renamed(tree._schema, feature_names)
    classes = _class_names(decision_tree, class_names)

    def numbers(values: Iterable[float]) -> str:
        return f"[{', '.join(f'{value:.{decimals}f}' for value in values)}]"

    def leaf(node: int) -> str:
        answers = predictions(tree, node, classes)
        if not classes:
            return f"value: {numbers(answers)}"
        weights = ", ".join(
            map(numbers, _class_shares(tree, node, tree.weighted_n_node_samples[node]))
        )
        return f"weights: {weights} " * show_weights + f"class: {', '.join(answers)}"

    def lines() -> Iterator[tuple[int, str]]:
        *_, heights = tree._core.subtrees()
        pending = [(0, 0, "")]
        while pending:
            node, depth, heading = pending.pop()
            if heading:
                yield depth - 1, heading
            branches = tree._core.branches_of(node)
            if not branches:
                yield depth, leaf(node)
            elif max_depth is not None and depth > max_depth:
                yield depth, f"truncated branch of depth {heights[node]}"
            else:
                feature, *_, gaps = branches[0][1]
                if gaps == "blended":
                    yield depth, is_missing(schema, feature)
                    yield depth + 1, "blend the branches below by their rows"
                name = printable(feature_name(schema, feature))
                for child, condition in reversed(branches):
                    test = sentence(schema, condition, decimals)
                    pending.append((child, depth + 1, _swap(test, name, "> ", ">  ")))

    indent, twig = "|" + " " * spacing, "|" + "-" * spacing
    return "".join(f"{indent * depth}{twig} {line}\n" for depth, line in lines())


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
    boxes = Boxes(
        decision_tree,
        feature_names=feature_names,
        class_names=class_names,
        label=label,
        impurity=impurity,
        node_ids=node_ids,
        proportion=proportion,
        precision=precision,
        special_characters=special_characters,
    )
    style = Style(filled, rounded, rotate, leaves_parallel, special_characters, fontname)
    dot = digraph(boxes.tree, bool(boxes.classes), boxes.lines, boxes.edges, max_depth, style)
    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        with replacing(out_file) as draft:
            draft.write_text(dot, encoding="utf-8")
    else:
        out_file.write(dot)
    return None


class Boxes:
    """What a diagram in scikit-learn's style says in its nodes and on its branches."""

    def __init__(
        self,
        estimator: BaseTree,
        *,
        feature_names: Iterable[str] | None,
        class_names: Iterable[str] | bool | None,
        label: str,
        impurity: bool,
        node_ids: bool,
        proportion: bool,
        precision: int | None,
        special_characters: bool = False,
    ) -> None:
        self.tree = estimator._fitted_tree()
        given = None if isinstance(class_names, bool) else class_names
        self.classes = _class_names(estimator, given)
        self._schema = _renamed(self.tree._schema, feature_names)
        self._names_classes = class_names is True or given is not None
        self._criterion = criterion_of(estimator) if impurity else None
        self._label, self._node_ids, self._proportion = label, node_ids, proportion
        self._precision, self._at_most = precision, "≤ " if special_characters else "<= "

    def lines(self, node: int, branches: Branches) -> list[str]:
        tree, rows = self.tree, self.tree.n_node_samples[node]
        texts = {
            **({self._criterion: str(self._short(tree.impurity[node]))} if self._criterion else {}),
            "samples": f"{rows / tree.n_node_samples[0]:.1%}" if self._proportion else str(rows),
            "value": self._value(node),
        }
        if self.classes and self._names_classes:
            texts["class"] = ", ".join(predictions(tree, node, self.classes))
        is_labelled = self._label == "all" or (self._label == "root" and node == 0)
        return [
            *[f"{'node ' * is_labelled}#{node}"] * self._node_ids,
            *(self._question(branches) if branches else []),
            *(f"{name} = " * is_labelled + text for name, text in texts.items()),
        ]

    def edges(self, node: int, branches: Branches) -> list[str]:
        if _is_yes_or_no(branches):
            return ["True", "False"] if node == 0 else ["", ""]
        return [phrase(self._schema, self._shortened(condition)) for _, condition in branches]

    def _question(self, branches: Branches) -> list[str]:
        feature, *_, gaps = first = branches[0][1]
        name = printable(feature_name(self._schema, feature))
        if not _is_yes_or_no(branches):
            return [name, *[BLENDS] * (gaps == "blended")]
        return [_swap(sentence(self._schema, self._shortened(first)), name, "<= ", self._at_most)]

    def _value(self, node: int) -> str:
        if not self.classes:
            return ", ".join(str(self._short(value)) for value in self.tree._value_of(node)[:, 0])
        whole = 1.0 if self._proportion else self.tree.weighted_n_node_samples[node]
        # Weights are recovered from fractions, which leaves an error in the last digit.
        outputs = (
            ", ".join(f"{self._short(share):.15g}" for share in shares)
            for shares in _class_shares(self.tree, node, whole)
        )
        return ", ".join(f"[{output}]" for output in outputs)

    def _shortened(self, condition: _Condition) -> _Condition:
        feature, operator, threshold, codes, gaps = condition
        column = self._schema.columns[feature]
        is_number = column.is_plain and column.kind != "boolean"
        return feature, operator, self._short(threshold) if is_number else threshold, codes, gaps

    def _short(self, value: float) -> float:
        """Round a number, but never to zero."""
        if self._precision is None:
            return float(value)
        digits = max(self._precision, 1)
        return round(float(value), self._precision) or float(f"{value:.{digits}g}")


def _renamed(schema: Schema, names: Iterable[str] | None) -> Schema:
    if names is None:
        return schema
    renamed = copy(schema)
    renamed.names = _names("feature_names", names, schema.n_features)
    return renamed


def _class_names(estimator: BaseTree, names: Iterable[str] | None) -> list[NDArray[Any]]:
    """Return each output's classes as text that is safe to print."""
    classes = estimator._classes()
    if names is not None and len(classes) > 1:
        raise ValueError("class_names cannot name the classes of a tree with several outputs.")
    if names is not None and classes:
        classes = [_names("class_names", names, len(classes[0]))]
    return [np.array([printable(str(label)) for label in labels], object) for labels in classes]


def _names(parameter: str, names: Iterable[str], count: int) -> NDArray[np.object_]:
    texts = [names] if isinstance(names, str) else list(map(str, names))
    if len(texts) != count:
        raise ValueError(f"{parameter} must contain {count} elements, got {len(texts)}.")
    return np.array(texts, object)


def _class_shares(tree: TreeStructure, node: int, whole: float) -> list[NDArray[np.float64]]:
    outputs = zip(tree._value_of(node), tree._widths, strict=True)
    return [row[:width] * whole for row, width in outputs]


def _is_yes_or_no(branches: Branches) -> bool:
    return len(branches) == 2 and branches[0][1][4] != "blended"


def _swap(test: str, name: str, operator: str, other: str) -> str:
    """Respell the operator that follows the feature's name, if it is this one."""
    rest = test.removeprefix(f"{name} {operator}")
    return test if rest == test else f"{name} {other}{rest}"
