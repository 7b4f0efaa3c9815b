"""Which conditions rows meet. The core's `apply` alone does not say where a row was blended."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dtrs._input import Schema
from dtrs._model.wording import is_missing, sentence

if TYPE_CHECKING:
    from dtrs._native import Tree, _Condition, _Features

BLENDED = -1


def path_of(tree: Tree, schema: Schema, row: _Features) -> list[str]:
    """Word the conditions that one row meets, down to its leaf or to the node that blends it."""
    steps: list[str] = []
    for node, child in pairwise(tree.decision_path(row, 1)[0].tolist()):
        condition = dict(tree.branches_of(node))[child]
        if _is_blended(condition, row, np.arange(1))[0]:
            return [*steps, f"{is_missing(schema, condition[0])}: the branches below are blended"]
        steps.append(sentence(schema, condition))
    return steps


def leaves_of(tree: Tree, rows: _Features, threads: int) -> NDArray[np.int64]:
    """Return each row's leaf, or BLENDED if it is shared among several."""
    leaves = tree.apply(rows, threads)
    if tree.is_binary:
        return leaves
    nodes, offsets = tree.decision_path(rows, threads)
    shape = len(leaves), tree.node_count
    visits = csr_array((np.ones(len(nodes), bool), nodes, offsets), shape).tocsc()
    for branches in tree.branches():
        for child, condition in branches:
            visitors = visits.indices[visits.indptr[child] : visits.indptr[child + 1]]
            leaves[visitors[_is_blended(condition, rows, visitors)]] = BLENDED
    return leaves


def _is_blended(condition: _Condition, rows: _Features, chosen: NDArray[Any]) -> NDArray[np.bool]:
    """Tell which of the rows that `apply` sent down a branch do not meet its condition."""
    feature, operator, _, codes, gaps = condition
    if gaps != "blended" or not len(chosen):
        return np.zeros(len(chosen), bool)
    if isinstance(rows, tuple):
        data, columns, offsets, width = rows
        matrix = csr_array((data, columns, offsets), (len(offsets) - 1, width))
        values = matrix[chosen][:, [feature]].toarray().ravel()
    else:
        values = rows[feature][chosen] if isinstance(rows, list) else rows[chosen, feature]
    return np.asarray(~np.isin(values, codes) if operator == "in" else np.isnan(values))
