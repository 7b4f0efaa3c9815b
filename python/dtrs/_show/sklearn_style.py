"""A tree's text and the boxes of its diagram, laid out as scikit-learn's are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model import Classes, FittedModel, TreeView
from dtrs._model.wording import feature_name, is_missing, phrase, sentence
from dtrs._show.dot import BLENDS, Branches
from dtrs._show.text import predictions
from dtrs._utils.table import printable

if TYPE_CHECKING:
    from dtrs._native import _Condition


def sklearn_text(
    model: FittedModel,
    *,
    feature_names: Iterable[str] | None,
    class_names: Iterable[str] | None,
    max_depth: int | None,
    spacing: int,
    decimals: int,
    show_weights: bool,
) -> str:
    """Do the work of `export_text`."""
    tree = model.tree
    if feature_names is None and tree.schema.names is None:
        feature_names = [f"feature_{feature}" for feature in range(tree.n_features)]
    schema = _renamed(tree.schema, feature_names)
    classes = _class_names(model.classes, class_names)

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
        *_, heights = tree.core.subtrees()
        pending = [(0, 0, "")]
        while pending:
            node, depth, heading = pending.pop()
            if heading:
                yield depth - 1, heading
            branches = tree.core.branches_of(node)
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


class Boxes:
    """What a diagram in scikit-learn's style says in its nodes and on its branches."""

    def __init__(
        self,
        model: FittedModel,
        *,
        criterion: str | None,
        feature_names: Iterable[str] | None,
        class_names: Iterable[str] | bool | None,
        label: str,
        node_ids: bool,
        proportion: bool,
        precision: int | None,
        special_characters: bool = False,
    ) -> None:
        self.tree = model.tree
        given = None if isinstance(class_names, bool) else class_names
        self.classes = _class_names(model.classes, given)
        self._schema = _renamed(self.tree.schema, feature_names)
        self._names_classes = class_names is True or given is not None
        self._criterion = criterion  # None shows no impurity.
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
            return ", ".join(str(self._short(value)) for value in self.tree.value_of(node)[:, 0])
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


def _class_names(classes: Classes, names: Iterable[str] | None) -> Classes:
    """Return each output's classes as text that is safe to print."""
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


def _class_shares(tree: TreeView, node: int, whole: float) -> list[NDArray[np.float64]]:
    outputs = zip(tree.value_of(node), tree.widths, strict=True)
    return [row[:width] * whole for row, width in outputs]


def _is_yes_or_no(branches: Branches) -> bool:
    return len(branches) == 2 and branches[0][1][4] != "blended"


def _swap(test: str, name: str, operator: str, other: str) -> str:
    """Respell the operator that follows the feature's name, if it is this one."""
    rest = test.removeprefix(f"{name} {operator}")
    return test if rest == test else f"{name} {other}{rest}"
