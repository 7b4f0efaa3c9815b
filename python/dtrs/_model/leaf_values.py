"""The values of all leaves, without a table of nodes by classes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from dtrs._native import Tree


class Likeliest(NamedTuple):
    """Both are shaped (outputs, nodes), and mean nothing at inner nodes."""

    codes: NDArray[np.intp]
    shares: NDArray[np.float64]


def likeliest_classes(tree: Tree, widths: list[int]) -> Likeliest:
    """Return each leaf's heaviest class, or the first of several, and that class's share."""
    fractions, nodes, positions = tree.leaf_values()
    starts = np.cumsum([0, *widths])
    outputs = np.searchsorted(starts, positions, "right") - 1
    order = np.lexsort((positions, -fractions))
    _, firsts = np.unique((outputs * tree.node_count + nodes)[order], return_index=True)
    best, shape = order[firsts], (len(widths), tree.node_count)
    likeliest = Likeliest(np.zeros(shape, np.intp), np.zeros(shape))
    likeliest.codes[outputs[best], nodes[best]] = positions[best] - starts[outputs[best]]
    likeliest.shares[outputs[best], nodes[best]] = fractions[best]
    return likeliest


def leaf_columns(tree: Tree, width: int) -> Iterator[NDArray[np.float64]]:
    """Yield, for one class or output at a time, its value by node. Inner nodes have zero."""
    values, nodes, positions = tree.leaf_values()
    order = np.argsort(positions, kind="stable")
    for start, end in pairwise(np.searchsorted(positions[order], np.arange(width + 1))):
        column = np.zeros(tree.node_count)
        column[nodes[order[start:end]]] = values[order[start:end]]
        yield column
