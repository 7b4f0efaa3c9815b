"""`NodeCounts`: the training rows of each node of a tree, as they really were."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dtrs import _native

# Parts of rows add up to whole ones only to about this share.
_ROUNDING = 1e-9


class NodeCounts:
    """Element `i` of each array describes node `i`. Arrays are made on first use.

    Weights are sample weights, and are 1 for each row if none were given. Class weights, costs,
    constraints and shrinkage enter nothing here, as long as `is_real` holds.

    It does not hold for a tree of an ensemble, or for one that a format 1 file has only in its
    weighted form. `rows` is still real then. The weights and rates are those that the tree was
    grown with, `means` has its predictions, and `sds` is NaN.
    """

    def __init__(self, core: _native.Tree, widths: list[int], has_plain_nodes: bool) -> None:
        self._core, self._counts = core, _native.Counts(core)
        self._starts = np.cumsum([0, *widths])  # Of each output's classes among all.
        self.is_real = has_plain_nodes or self._counts.are_stored

    @cached_property
    def rows(self) -> NDArray[Any]:
        """Integers, unless C4.5 has given parts of some rows to several leaves."""
        rows = self._counts.subtree_sums(self._leaves["rows"])
        if not (self._counts.are_stored or self._core.is_binary):
            whole = self._core.node_arrays()["n_node_samples"][0]
            if rows[0] != whole:  # The tree counts a part of a row as a row, but weighs it rightly.
                rows = self.weights * (whole / self.weights[0])
        rounded = np.rint(rows)
        is_whole = np.abs(rows - rounded) <= _ROUNDING * rows
        return rounded.astype(np.int64) if is_whole.all() else np.where(is_whole, rounded, rows)

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return self._counts.subtree_sums(self._leaves["weights"])

    @cached_property
    def is_weighted(self) -> bool:
        """Whether `weights` say anything that `rows` do not."""
        return not np.allclose(self.weights, self.rows, rtol=_ROUNDING, atol=0)

    # Classifiers.

    def class_weights(self, class_index: int, output: int = 0) -> NDArray[np.float64]:
        """Return one class's weight in every node: its number of rows, unless `is_weighted`."""
        position = self._starts[output] + class_index
        return self._counts.subtree_sums(self.leaf_class_weights[:, [position]].toarray().ravel())

    def rates(self, class_index: int, output: int = 0) -> NDArray[np.float64]:
        """Return one class's share of the weight in every node; NaN in a node without rows."""
        with np.errstate(invalid="ignore"):
            return self.class_weights(class_index, output) / self.weights

    def class_weights_of(self, node: int) -> list[NDArray[np.float64]]:
        """Return, for each output, every class's weight in one node."""
        return np.split(self._counts.figures_of(node), self._starts[1:-1])

    def rates_of(self, node: int) -> list[NDArray[np.float64]]:
        """Return, for each output, every class's share of one node; zeros if it has no rows."""
        return [weights / (weights.sum() or 1.0) for weights in self.class_weights_of(node)]

    @cached_property
    def leaf_class_weights(self) -> Any:
        """A sparse table of nodes by all outputs' classes, which is empty at inner nodes."""
        leaves = self._leaves
        shape = (self._core.node_count, self._starts[-1])
        return csr_array((leaves["figures"], (leaves["nodes"], leaves["positions"])), shape)

    # Regressors. Both are shaped (nodes, outputs), and are NaN in a node without rows.

    @cached_property
    def means(self) -> NDArray[np.float64]:
        return np.hsplit(self._moments, 2)[0] if self.is_real else self._core.node_values()

    @cached_property
    def sds(self) -> NDArray[np.float64]:
        """The root of the weighted mean of the squared deviations, with no correction for size."""
        sds = np.hsplit(self._moments, 2)[1]
        return sds if self.is_real else np.full_like(sds, np.nan)

    @cached_property
    def _moments(self) -> NDArray[np.float64]:
        return np.where(self.weights[:, np.newaxis] > 0, self._counts.figures(), np.nan)

    @cached_property
    def _leaves(self) -> _native.LeafCounts:
        return self._counts.of_leaves()
