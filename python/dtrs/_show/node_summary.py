"""What one node predicts, and the training rows that stand behind that."""

from typing import Any

from dtrs._model import Classes, TreeView
from dtrs._show.numbers import percent


def predictions(tree: TreeView, node: int, classes: Classes) -> list[Any]:
    """Return what a node predicts for each output."""
    if not classes:
        return list(tree.value_of(node)[:, 0])
    (indices,) = tree.class_indices([node])
    return [labels[index] for labels, index in zip(classes, indices, strict=True)]


def confidences(tree: TreeView, node: int) -> list[float]:
    """Return, for each output, the share of a node's rows that have the class it predicts."""
    (indices,) = tree.class_indices([node])
    outputs = zip(tree.value_of(node), indices, strict=True)
    return [float(shares[index]) for shares, index in outputs]


def size(tree: TreeView, node: int) -> str:
    """Word a node's training rows, as in `8,047 rows`."""
    weight = tree.weighted_n_node_samples[node]
    if not weight:
        return "no training rows"
    count = f"{weight:,.0f}" if 999.5 <= weight < 1e15 else f"{weight:.4g}"
    return f"{count} row" if weight == 1 else f"{count} rows"


def support(tree: TreeView, node: int, classes: Classes) -> str:
    """Word a node's training rows with a classifier's confidence, as in `93% of 8,047 rows`."""
    if not classes or not tree.weighted_n_node_samples[node]:
        return size(tree, node)
    return f"{', '.join(map(percent, confidences(tree, node)))} of {size(tree, node)}"
