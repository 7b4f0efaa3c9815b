"""One search for a small tree, from the greedy tree that it must beat."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from dtrs import _native
from dtrs._input.costs import CostMatrix
from dtrs._input.training import TrainingSet

Loss: TypeAlias = Literal["error", "brier", "squared_error"]

MAX_LEAVES = 256
MAX_FEATURES = 1024
SEARCH_STEPS = 10  # How often a search reports its progress.

# Against overfitting, this multiple of the Brier score is added to the errors.
_BRIER_SHARE = 0.2
# A split must then also gain so many times what it would on noise: with leaves of one row, and
# with larger ones. A set of many levels must gain more, in proportion to its gain on noise.
_LOW_SPLIT_PRICE = 3.0
_HIGH_SPLIT_PRICE = 10.0
_CHANCE_FACTOR = 1.5


@dataclass(frozen=True)
class Search:
    """What is minimised, and how hard."""

    loss: Loss
    costs: CostMatrix | None  # Per unit of the weights that the tree is grown on.
    effort: float
    is_regularised: bool

    def improve(
        self,
        greedy: _native.Tree,
        data: TrainingSet,
        limits: _native.TreeParams,
        on_step: Callable[[], None] | None = None,
    ) -> _native.Tree | None:
        """Return a tree within the same limits that is better than `greedy`, if one is found."""
        params: _native.SearchParams = {
            "counts_errors": self.loss == "error",
            "costs": [] if self.costs is None else self.costs.ravel().tolist(),
            "brier_share": 0.0,
            "split_price": 0.0,
            "chance_factor": 0.0,
            "effort": self.effort,
            "features": _searched_features(data, limits),
        }
        if self.is_regularised:
            has_small_leaves = limits["min_samples_leaf"] == 1
            params["brier_share"] = _BRIER_SHARE
            params["split_price"] = _LOW_SPLIT_PRICE if has_small_leaves else _HIGH_SPLIT_PRICE
            params["chance_factor"] = 0.0 if limits["min_samples_category"] == 1 else _CHANCE_FACTOR
        return _native.optimize_tree(greedy, data.rows, limits, params, data.threads, on_step)


def check_budget(owner: str, max_leaf_nodes: int | None, max_depth: int | None) -> None:
    """Refuse a tree that has no limit on its size, or is too large to search."""
    if max_leaf_nodes is None and max_depth is None:
        raise ValueError(f"{owner} needs a budget: max_leaf_nodes, max_depth or both.")
    deepest = MAX_LEAVES.bit_length() - 1
    has_few_leaves = max_leaf_nodes is not None and max_leaf_nodes <= MAX_LEAVES
    if not has_few_leaves and (max_depth is None or max_depth > deepest):
        raise ValueError(
            f"max_leaf_nodes={max_leaf_nodes} with max_depth={max_depth} is too large to search. "
            f"The limit is {MAX_LEAVES} leaves: give max_leaf_nodes of at most {MAX_LEAVES}, or "
            f"max_depth of at most {deepest}. For a larger tree, use a greedy one."
        )


def _searched_features(data: TrainingSet, limits: _native.TreeParams) -> list[int]:
    """Return all features or, of a very wide table, those that a large greedy tree tests."""
    if data.schema.n_features <= MAX_FEATURES:
        return list(range(data.schema.n_features))
    params = limits.copy()
    params["max_depth"], params["max_leaf_nodes"] = None, MAX_FEATURES
    tested = _native.fit_tree(data.rows, params, data.threads).node_arrays()["feature"]
    features: list[int] = np.unique(tested[tested >= 0]).tolist()
    return features or [0]
