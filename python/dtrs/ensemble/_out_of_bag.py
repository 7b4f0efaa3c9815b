"""Out-of-bag predictions for rows so heavy that nearly every tree draws them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.subsets import take_features
from dtrs.ensemble._sampling import Sampling
from dtrs.tree._folds import shuffled_by_class

if TYPE_CHECKING:
    from dtrs._input.training import Targets

# A row that a tree draws more often than this, on average, is out of bag for under 5% of the trees.
_MAX_MEAN_DRAWS = 3.0
_FOLDS = 5


def mean_of(trees: list[_native.Tree]) -> _native.Ensemble:
    return _native.Ensemble(trees, [1.0] * len(trees), "mean")


def cross_validate_heavy_rows(
    values: NDArray[np.float64],
    features: _native._Features,
    targets: Targets,
    sampling: Sampling,
    seeds: list[int],
    grow: Callable[[Sampling, list[int]], list[_native.Tree]],
    threads: int,
) -> None:
    """Overwrite the out-of-bag `values` of heavy rows, such as a rare class with balanced weights.

    They are put into folds. Each fold is predicted by its share of a second forest, grown without
    it and then dropped, so asking for the score does not change the model.
    """
    if sampling.weights is None or sampling.draws is None:
        return
    weights = sampling.weights / sampling.weights.max()
    is_heavy = weights * sampling.draws > _MAX_MEAN_DRAWS * weights.sum()
    heavy = shuffled_by_class(np.flatnonzero(is_heavy), targets)
    for fold in range(min(_FOLDS, len(heavy))):
        held_out = heavy[fold::_FOLDS]
        remaining = weights.copy()
        remaining[held_out] = 0
        if not remaining.any():
            continue
        # The other heavy rows take over the weight, which keeps the classes as balanced as before.
        if heavy_weight := remaining[heavy].sum():
            remaining[heavy] *= weights[heavy].sum() / heavy_weight
        trees = grow(sampling._replace(weights=remaining), seeds[fold % len(seeds) :: _FOLDS])
        values[held_out] = mean_of(trees).predict(take_features(features, held_out), threads)
