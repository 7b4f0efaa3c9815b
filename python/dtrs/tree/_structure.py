"""`tree_`: a fitted tree seen as scikit-learn's parallel arrays."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model import TreeView
from dtrs._storage import Record, register

if TYPE_CHECKING:
    from dtrs import _native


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
        self._view = TreeView(core, schema, widths)

    def __reduce__(self) -> tuple[type[TreeStructure], tuple[_native.Tree, Schema, list[int]]]:
        """Leave the cached arrays out of pickles and copies."""
        return type(self), (self._view.core, self._view.schema, self._view.widths)

    def __repr__(self) -> str:
        return f"<tree of {self.node_count} nodes, {self.n_leaves} leaves, depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return self._view.node_count

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return self._view.n_leaves

    @property
    def max_depth(self) -> int:
        return self._view.max_depth

    @property
    def n_features(self) -> int:
        return self._view.n_features

    @property
    def n_outputs(self) -> int:
        return self._view.n_outputs

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(self._view.widths, dtype=np.intp)

    @property
    def max_n_classes(self) -> int:
        return max(self._view.widths)

    @property
    def split_kind(self) -> NDArray[np.int8]:
        return self._view.split_kind

    @property
    def children(self) -> list[tuple[int, ...]]:
        return self._view.children

    @property
    def children_left(self) -> NDArray[np.int64]:
        self._require_two_way_nodes()
        return self._view.arrays["children_left"]

    @property
    def children_right(self) -> NDArray[np.int64]:
        self._require_two_way_nodes()
        return self._view.arrays["children_right"]

    @property
    def feature(self) -> NDArray[np.int64]:
        return self._view.feature

    @property
    def threshold(self) -> NDArray[np.float64]:
        self._require_two_way_nodes()
        if self._view.has_set_tests:
            raise ValueError(
                "This tree splits on sets of categories, which tree_.threshold cannot describe, "
                "so tools that read it, such as scikit-learn's plot_tree and export_text, would "
                "show a different model. To use them, fit on numeric columns or ordered categories."
            )
        return self._view.arrays["threshold"]

    @property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        if not self._view.is_binary:
            raise ValueError(
                "Not every row of this tree goes either left or right, so tree_.missing_go_to_left "
                "cannot describe it. to_text() shows where missing values go."
            )
        return self._view.arrays["missing_go_to_left"]

    @property
    def impurity(self) -> NDArray[np.float64]:
        return self._view.impurity

    @property
    def n_node_samples(self) -> NDArray[np.int64]:
        return self._view.n_node_samples

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self._view.weighted_n_node_samples

    @property
    def value(self) -> NDArray[np.float64]:
        return self._view.value

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches."""
        return self._view.core.apply(self._read(X), threads=1)

    def decision_path(self, X: Any) -> Any:
        """Return a sparse matrix that marks the nodes each row passes through."""
        return self._view.decision_path(self._read(X), threads=1)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the `value` of each row's leaf, without the outputs' axis if there is one."""
        values = self._view.core.predict_values(self._read(X), threads=1)
        return values if self.n_outputs == 1 else self._view.by_output(values)

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Return each feature's weighted impurity decrease, scaled to sum to 1 if `normalize`."""
        return self._view.core.impurity_decreases(bool(normalize))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Return each node's depth, counting the root as 1."""
        return self._view.core.node_depths() + 1

    def compute_partial_dependence(
        self, X: NDArray[Any], target_features: NDArray[np.integer], out: NDArray[np.float64]
    ) -> None:
        """Add to `out` the first output's partial dependence at each grid point in `X`."""
        out += self._view.partial_dependence(X, target_features)[0]

    def _read(self, X: Any) -> _native._Features:
        return self._view.schema.read(X, None)

    def _require_two_way_nodes(self) -> None:
        if not self._view.has_two_way_nodes:
            raise ValueError(
                "This tree has multiway splits, which a left and a right child cannot describe. "
                "Use tree_.children or to_text()."
            )


register(
    TreeStructure,
    Record("structure", attrgetter("_view.core", "_view.schema", "_view.widths"), TreeStructure),
)
