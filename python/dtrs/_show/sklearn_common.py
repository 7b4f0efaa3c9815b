"""What scikit-learn's text and its diagrams have in common."""

from collections.abc import Iterable
from copy import copy

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model import Classes, TreeView
from dtrs._utils.table import printable


def renamed_features(schema: Schema, names: Iterable[str] | None) -> Schema:
    if names is None:
        return schema
    renamed = copy(schema)
    renamed.names = _names("feature_names", names, schema.n_features)
    return renamed


def class_texts(classes: Classes, names: Iterable[str] | None) -> Classes:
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


def class_shares(tree: TreeView, node: int, whole: float) -> list[NDArray[np.float64]]:
    """Divide a whole among each output's classes, as a node's rows are."""
    outputs = zip(tree.value_of(node), tree.widths, strict=True)
    return [row[:width] * whole for row, width in outputs]


def respell_operator(test: str, name: str, operator: str, other: str) -> str:
    """Respell the operator that follows the feature's name, if it is this one."""
    rest = test.removeprefix(f"{name} {operator}")
    return test if rest == test else f"{name} {other}{rest}"
