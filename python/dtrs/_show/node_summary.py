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
    outputs = zip(tree.counts.rates_of(node), indices, strict=True)
    return [float(shares[index]) for shares, index in outputs]


def size(tree: TreeView, node: int) -> str:
    """Word a node's training rows, as in `8,047 rows` or `weight 9.5 in 12 rows`."""
    counts = tree.counts
    if not counts.rows[0]:  # An imported tree may have only weights.
        return f"weight {_figure(counts.weights[node])}"
    if not counts.rows[node]:
        return "no training rows"
    rows = "1 row" if counts.rows[node] == 1 else f"{_figure(counts.rows[node])} rows"
    has_sample_weights = counts.is_real and counts.is_weighted
    return f"weight {_figure(counts.weights[node])} in {rows}" if has_sample_weights else rows


def support(tree: TreeView, node: int, classes: Classes) -> str:
    """Word a node's training rows with a classifier's confidence, as in `93% of 8,047 rows`."""
    counts, whole = tree.counts, size(tree, node)
    if not classes or not counts.rows[node]:
        return whole
    if counts.is_weighted and not counts.is_real:
        whole = f"the training weight in {whole}"
    return f"{', '.join(map(percent, confidences(tree, node)))} of {whole}"


def _figure(amount: float) -> str:
    return f"{amount:,.0f}" if 999.5 <= amount < 1e15 else f"{amount:.4g}"
