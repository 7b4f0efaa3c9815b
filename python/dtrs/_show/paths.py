"""The conditions that a row meets, and the leaves that rows reach without being blended."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model.wording import is_missing, sentence

if TYPE_CHECKING:
    from dtrs._native import Tree, _Features

BLENDED = -1


def path_of(tree: Tree, schema: Schema, row: _Features) -> list[str]:
    """Word the conditions that one row meets, down to its leaf or to the node that blends it."""
    (end,) = tree.end_nodes(row, 1).tolist()
    steps: list[str] = []
    for node, child in pairwise(tree.decision_path(row, 1)[0].tolist()):
        condition = dict(tree.branches_of(node))[child]
        if node == end:
            missing = is_missing(schema, condition.feature)
            return [*steps, f"{missing}: the branches below are blended"]
        steps.append(sentence(schema, condition))
    return steps


def leaves_of(tree: Tree, rows: _Features, threads: int) -> NDArray[np.int64]:
    """Return each row's leaf, or BLENDED if it is shared among several."""
    ends = tree.end_nodes(rows, threads)
    if tree.is_binary:
        return ends
    return np.where(ends == tree.apply(rows, threads), ends, BLENDED)
