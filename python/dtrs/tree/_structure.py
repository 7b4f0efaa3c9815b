"""`tree_`: a fitted tree seen as scikit-learn's parallel arrays."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from dtrs._input import Schema, n_rows
from dtrs._input.recoding import features_with_fixed_levels, recode
from dtrs._utils.threads import thread_count
from dtrs._model.dependence import LEAF, partial_dependence

if TYPE_CHECKING:
    from dtrs import _native

_Scalar = TypeVar("_Scalar", bound=np.generic)


class TreeStructure:
    """The nodes of a fitted tree, with the attributes and methods of scikit-learn's `Tree`.

    Element `i` of each array describes node `i`, and node 0 is the root. The arrays are made
    on first use. They are read-only, because editing them could not change the model.

    Attributes
    ----------
    node_count, capacity : int
        The number of nodes.
    n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
        The tree's other dimensions.
    n_classes : ndarray of shape (n_outputs,)
        The number of classes in each output; ones for regression.
    children_left, children_right : ndarray of shape (node_count,)
        The node's children; -1 at a leaf. Raise `ValueError` if any node has more than two.
    children : list of tuples
        Each node's children, however many.
    feature : ndarray of shape (node_count,)
        The column that the node tests; -2 at a leaf.
    threshold : ndarray of shape (node_count,)
        A row goes left if its value is at most this; -2 at a leaf. Raises `ValueError` if any
        node tests a set of categories, which no threshold describes.
    split_kind : ndarray of shape (node_count,)
        0 for a threshold, 1 for categories, and -1 at a leaf.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where missing values go left. Raises `ValueError` if they are blended, as in C4.5.
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The impurity, number and total weight of the training rows that reached the node.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The node's class fractions, or its predicted target.
    """

    def __init__(self, core: _native.Tree, schema: Schema, widths: list[int]) -> None:
        self._core = core
        self._schema = schema
        self._widths = widths  # How many numbers of a value belong to each output.

    def __reduce__(self) -> tuple[type[TreeStructure], tuple[_native.Tree, Schema, list[int]]]:
        """Leave the cached arrays out of pickles and copies."""
        return type(self), (self._core, self._schema, self._widths)

    def __repr__(self) -> str:
        return f"<tree of {self.node_count} nodes, {self.n_leaves} leaves, depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return self._core.node_count

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return self._core.n_leaves

    @property
    def max_depth(self) -> int:
        return self._core.max_depth

    @property
    def n_features(self) -> int:
        return self._core.n_features

    @property
    def n_outputs(self) -> int:
        return len(self._widths)

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(self._widths, dtype=np.intp)

    @property
    def max_n_classes(self) -> int:
        return max(self._widths)

    @cached_property
    def _nodes(self) -> _native.NodeArrays:
        return self._core.node_arrays()

    @cached_property
    def split_kind(self) -> NDArray[np.int8]:
        is_set = np.isnan(self._nodes["threshold"])
        is_leaf = self._nodes["children_left"] == LEAF
        return _read_only(np.where(is_leaf, -1, is_set).astype(np.int8))

    @cached_property
    def _has_set_tests(self) -> bool:
        return bool((self.split_kind > 0).any())

    @cached_property
    def _has_two_way_nodes(self) -> bool:
        return self.node_count == 2 * self.n_leaves - 1

    @cached_property
    def _is_binary(self) -> bool:
        return self._core.is_binary

    @cached_property
    def children(self) -> list[tuple[int, ...]]:
        return [tuple(child for child, _ in branches) for branches in self._core.branches()]

    @property
    def children_left(self) -> NDArray[np.int64]:
        self._require_two_way_nodes()
        return _read_only(self._nodes["children_left"])

    @property
    def children_right(self) -> NDArray[np.int64]:
        self._require_two_way_nodes()
        return _read_only(self._nodes["children_right"])

    @property
    def feature(self) -> NDArray[np.int64]:
        return _read_only(self._nodes["feature"])

    @property
    def threshold(self) -> NDArray[np.float64]:
        self._require_two_way_nodes()
        if self._has_set_tests:
            raise ValueError(
                "This tree splits on sets of categories, which tree_.threshold cannot describe, "
                "so tools that read it, such as scikit-learn's plot_tree and export_text, would "
                "show a different model. To use them, fit on numeric columns or ordered categories."
            )
        return _read_only(self._nodes["threshold"])

    @property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        if not self._is_binary:
            raise ValueError(
                "Not every row of this tree goes either left or right, so tree_.missing_go_to_left "
                "cannot describe it. to_text() shows where missing values go."
            )
        return _read_only(self._nodes["missing_go_to_left"])

    @property
    def impurity(self) -> NDArray[np.float64]:
        return _read_only(self._nodes["impurity"])

    @property
    def n_node_samples(self) -> NDArray[np.int64]:
        return _read_only(self._nodes["n_node_samples"])

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return _read_only(self._nodes["weighted_n_node_samples"])

    @cached_property
    def value(self) -> NDArray[np.float64]:
        return _read_only(self._by_output(self._core.node_values()))

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches."""
        return self._core.apply(*self._read(X))

    def decision_path(self, X: Any) -> Any:
        """Return a sparse matrix that marks the nodes each row passes through."""
        return self._paths(*self._read(X))

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the `value` of each row's leaf, without the outputs' axis if there is one."""
        values = self._core.predict_values(*self._read(X))
        return values if self.n_outputs == 1 else self._by_output(values)

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Return each feature's weighted impurity decrease, scaled to sum to 1 if `normalize`."""
        return self._core.impurity_decreases(bool(normalize))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Return each node's depth, counting the root as 1."""
        return self._core.node_depths() + 1

    def compute_partial_dependence(
        self, X: NDArray[Any], target_features: NDArray[np.integer], out: NDArray[np.float64]
    ) -> None:
        """Add to `out` the first output's partial dependence at each grid point in `X`."""
        out += self._partial_dependence(X, target_features)[0]

    def _value_of(self, node: int) -> NDArray[np.float64]:
        """Return `value[node]` without the whole table, which many classes make huge."""
        value = self._core.value_of(node)[np.newaxis]
        return value if self.n_outputs == 1 else self._by_output(value)[0]

    def _require_two_way_nodes(self) -> None:
        if not self._has_two_way_nodes:
            raise ValueError(
                "This tree has multiway splits, which a left and a right child cannot describe. "
                "Use tree_.children or to_text()."
            )

    def _partial_dependence(
        self, grid: NDArray[Any], features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        columns = {
            int(feature): self._schema.read_column(int(feature), values)
            for feature, values in zip(features, grid.T, strict=True)
        }
        return partial_dependence(self._core, columns, self.value[:, :, 0])

    def _read(
        self, X: Any, estimator_name: str | None = None, n_jobs: int | None = 1
    ) -> tuple[_native._Features, int]:
        """Return the two arguments of the core's prediction methods."""
        features = self._schema.read(X, estimator_name, n_jobs)
        return features, thread_count(n_jobs, n_rows(features))

    def _read_extending(
        self,
        X: Any,
        estimator_name: str | None = None,
        n_jobs: int | None = 1,
        *,
        keep_declared: bool = False,
    ) -> tuple[_native._Features, TreeStructure]:
        """Read rows for an equal tree that knows their untested values too, and return both."""
        fixed = features_with_fixed_levels([self._core], self._schema)
        features, schema = self._schema.read_extending(
            X, estimator_name, n_jobs, fixed, keep_declared=keep_declared
        )
        (core,) = recode([self._core], self._schema, schema)
        return features, TreeStructure(core, schema, self._widths)

    def _paths(self, features: _native._Features, threads: int) -> Any:
        nodes, offsets = self._core.decision_path(features, threads)
        as_array = get_config()["sparse_interface"] == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(
            (np.ones_like(nodes), nodes, offsets), shape=(len(offsets) - 1, self.node_count)
        )

    def _by_output(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give each output its own row, padded with zeros to the widest."""
        used = np.arange(self.max_n_classes) < self.n_classes[:, np.newaxis]
        if used.all():
            return values.reshape(-1, *used.shape)
        padded = np.zeros((len(values), *used.shape))
        padded[:, used] = values
        return padded


def _read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    array.setflags(write=False)
    return array
