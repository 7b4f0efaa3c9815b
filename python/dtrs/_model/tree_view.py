"""One tree's nodes as arrays, by the numbers that users see."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config

from dtrs import _native
from dtrs._input import Schema
from dtrs._model.counts import NodeCounts
from dtrs._model.dependence import partial_dependence


def ensemble_of_one(tree: _native.Tree) -> _native.Ensemble:
    """Return the core's model whose scores are the tree's values."""
    return _native.Ensemble([tree], [1.0], "tree")


class TreeView:
    """Element `i` of each array describes node `i`. Arrays are made on first use."""

    def __init__(
        self,
        core: _native.Tree,
        schema: Schema,
        widths: list[int],
        rule: _native.DecisionRule | None = None,
        has_plain_nodes: bool = False,
    ) -> None:
        self.core = core
        self.schema = schema
        self.widths = widths  # How many numbers of a node's value belong to each output.
        self.rule = rule or _native.DecisionRule(widths)
        self._has_plain_nodes = has_plain_nodes

    @property
    def node_count(self) -> int:
        return self.core.node_count

    @property
    def n_leaves(self) -> int:
        return self.core.n_leaves

    @property
    def max_depth(self) -> int:
        return self.core.max_depth

    @property
    def n_features(self) -> int:
        return self.core.n_features

    @property
    def n_outputs(self) -> int:
        return len(self.widths)

    @cached_property
    def counts(self) -> NodeCounts:
        """The training rows as they really were. Whatever is shown to people should use these."""
        return NodeCounts(self.core, self.widths, self._has_plain_nodes)

    @cached_property
    def is_binary(self) -> bool:
        """Whether every row goes either left or right at every node."""
        return self.core.is_binary

    @cached_property
    def has_two_way_nodes(self) -> bool:
        return self.node_count == 2 * self.n_leaves - 1

    @cached_property
    def has_set_tests(self) -> bool:
        return bool((self.split_kind > 0).any())

    @cached_property
    def split_kind(self) -> NDArray[np.int8]:
        """0 for a threshold, 1 for categories, and -1 at a leaf."""
        is_set_test = np.isnan(self.arrays["threshold"])
        kinds = np.where(self.feature < 0, -1, is_set_test).astype(np.int8)
        kinds.setflags(write=False)
        return kinds

    @cached_property
    def children(self) -> list[tuple[int, ...]]:
        return [tuple(child for child, _ in branches) for branches in self.core.branches()]

    @cached_property
    def arrays(self) -> _native.NodeArrays:
        """Read-only, because editing them could not change the model."""
        arrays = self.core.node_arrays()
        array: Any
        for array in arrays.values():
            array.setflags(write=False)
        return arrays

    @property
    def feature(self) -> NDArray[np.int64]:
        return self.arrays["feature"]

    @property
    def impurity(self) -> NDArray[np.float64]:
        return self.arrays["impurity"]

    @property
    def n_node_samples(self) -> NDArray[np.int64]:
        return self.arrays["n_node_samples"]

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self.arrays["weighted_n_node_samples"]

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Shaped (nodes, outputs, classes). Many classes make it huge: see `value_of`."""
        value = self.by_output(self.core.node_values())
        value.setflags(write=False)
        return value

    def value_of(self, node: int) -> NDArray[np.float64]:
        """Return `value[node]`, without making the whole table."""
        value = self.core.value_of(node)[np.newaxis]
        return value if self.n_outputs == 1 else self.by_output(value)[0]

    def class_indices(self, nodes: ArrayLike) -> NDArray[np.int64]:
        """Return the class that each of some nodes is given, shaped (nodes, outputs)."""
        return self.core.class_indices(np.ascontiguousarray(nodes, np.int64), self.rule)

    def by_output(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give each output of some values its own row, padded with zeros to the widest."""
        used = np.arange(max(self.widths)) < np.array(self.widths)[:, np.newaxis]
        if used.all():
            return values.reshape(-1, *used.shape)
        padded = np.zeros((len(values), *used.shape))
        padded[:, used] = values
        return padded

    def decision_path(self, features: _native._Features, threads: int) -> Any:
        """Return a CSR matrix that marks the nodes each row passes through."""
        nodes, offsets = self.core.decision_path(features, threads)
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(
            (np.ones_like(nodes), nodes, offsets), shape=(len(offsets) - 1, self.node_count)
        )

    def partial_dependence(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Return each output's first number at each grid point, shaped (outputs, points)."""
        scores = partial_dependence(ensemble_of_one(self.core), self.schema, grid, target_features)
        return self.by_output(scores.T)[:, :, 0].T
