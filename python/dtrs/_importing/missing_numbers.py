"""Trees in which some numbers count as missing: LightGBM's `zero_as_missing`, XGBoost's `missing`.

Where a threshold would send those numbers the wrong way, its node becomes three, which cut the
line into four ranges. These lead in turn to copies of the left and the right subtree. Each copy has
half the weight, which leaves SHAP values as they were.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dtrs._importing.source import SourceTree, UnequalError

MAX_COPIED_NODES = 4_000_000


@dataclass
class MissingNumbers:
    """The numbers above `above`, up to and including `at_most`, for all the trees of one model."""

    above: float
    at_most: float
    parameter: str  # The setting that makes them missing.
    n_copied: int = 0

    def rerouted(self, tree: SourceTree, applies: NDArray[np.bool]) -> SourceTree:
        """Return a tree in which the nodes that this `applies` to route the numbers as NaN."""
        applies = applies & tree.has_threshold()
        # A threshold that touches the range only has to move to the right end of it.
        touches = applies & (self.above <= tree.threshold) & (tree.threshold <= self.at_most)
        ends = np.where(tree.missing_left, self.at_most, self.above)
        tree = replace(tree, threshold=np.where(touches, ends, tree.threshold))
        is_wrong = applies & ((tree.threshold >= self.at_most) != tree.missing_left)
        return self._with_copies(tree, np.flatnonzero(is_wrong)) if is_wrong.any() else tree

    def _with_copies(self, tree: SourceTree, wrong: NDArray[np.intp]) -> SourceTree:
        # First a graph, in which the two new children of a wrong node share its old children.
        n_nodes = len(tree.left)
        originals = np.concatenate([np.arange(n_nodes), wrong, wrong])
        left, right, threshold = (a[originals] for a in (tree.left, tree.right, tree.threshold))
        left[wrong], right[wrong] = np.arange(n_nodes, len(originals)).reshape(2, -1)
        cuts = np.sort(np.broadcast_arrays(threshold[wrong], self.above, self.at_most), axis=0)
        threshold[left[wrong]], threshold[wrong], threshold[right[wrong]] = cuts

        # Then the tree of that graph's paths, a depth at a time.
        layers, shares = [np.zeros(1, np.int64)], [np.ones(1)]
        self.n_copied -= n_nodes
        while len(layer := layers[-1]):
            self._count(len(layer))
            is_inner = left[layer] >= 0
            children = np.column_stack([left[layer], right[layer]])[is_inner].ravel()
            layers.append(children)
            shares.append(shares[-1][is_inner].repeat(2) * np.where(children < n_nodes, 1, 0.5))
        nodes, share = np.concatenate(layers), np.concatenate(shares)
        is_inner, source = left[nodes] >= 0, originals[nodes]
        first_child = np.where(is_inner, 2 * np.cumsum(is_inner) - 1, -1)
        has_set = np.flatnonzero(np.isin(source, list(tree.level_sets)))
        return SourceTree(
            left=first_child,
            right=first_child + 1,
            feature=tree.feature[source],
            threshold=threshold[nodes],
            missing_left=tree.missing_left[source],
            rows=np.zeros(len(nodes), np.uint32),  # Nothing tells how many rows each copy had.
            weight=tree.weight[source] * share,
            impurity=tree.impurity[source],
            value=tree.value[source],
            level_sets={node: tree.level_sets[source[node]] for node in has_set.tolist()},
        )

    def _count(self, n_nodes: int) -> None:
        self.n_copied += n_nodes
        if self.n_copied > MAX_COPIED_NODES:
            raise UnequalError(
                f"with {self.parameter}, equal trees would need over {MAX_COPIED_NODES:,} more "
                "nodes. Train it with NaN in the place of those values"
            )
