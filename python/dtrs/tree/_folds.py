"""The folds of cross-validation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from dtrs import _native
from dtrs._input.training import Targets, TrainingRows
from dtrs._utils.parameters import INTEGERS, RandomState

# The training rows and the test rows, as indices or as masks.
Fold: TypeAlias = tuple[NDArray[Any], NDArray[Any]]

_DEFAULT_FOLDS = 5
_DEFAULT_SEED = 0


def make_folds(
    cv: Any, X: Any, targets: Targets, groups: ArrayLike | None, random_state: RandomState
) -> Iterable[Fold]:
    """Return the folds that `cv` stands for. A number of them is shuffled, as tables are sorted."""
    cv = _DEFAULT_FOLDS if cv is None else cv
    if isinstance(cv, INTEGERS):
        if groups is None:
            return _shuffled_folds(int(cv), targets, random_state)
        from sklearn.model_selection import GroupKFold  # Slow to import, and seldom needed.

        cv = GroupKFold(cv)
    y = targets.y[:, 0] if targets.y.shape[1] == 1 else targets.y
    if targets.classes:  # Stratifying sorts the labels, and narrow ones sort much faster.
        y = y.astype(np.min_scalar_type(max(targets.n_classes)))
    folds: Iterable[Fold] = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    return folds


def _shuffled_folds(n_folds: int, targets: Targets, random_state: RandomState) -> Iterator[Fold]:
    n_rows = len(targets.y)
    has_weight = np.ones(n_rows, bool) if targets.weights is None else targets.weights != 0
    counted = np.flatnonzero(has_weight)
    if n_folds > len(counted):
        raise ValueError(
            f"cv={n_folds} needs a row for each fold, but there are n_samples={len(counted)} "
            "of positive weight."
        )
    # Rows of weight zero come last, so that the others get the folds they would get without them.
    order = np.append(shuffled_by_class(counted, targets, random_state), np.where(~has_weight))
    fold_of_row = np.empty(n_rows, np.intp)
    fold_of_row[order] = np.arange(n_rows) % n_folds
    for fold in range(n_folds):
        is_test = fold_of_row == fold
        yield ~is_test, is_test


def shuffled_by_class(
    rows: NDArray[np.intp], targets: Targets, random_state: RandomState = None
) -> NDArray[np.intp]:
    """Shuffle rows, then group them by class, so that every k-th row makes a stratified sample."""
    generator = check_random_state(_DEFAULT_SEED if random_state is None else random_state)
    order: NDArray[np.intp] = generator.permutation(rows)
    if not targets.classes:
        return order
    labels = targets.y.astype(np.min_scalar_type(max(targets.n_classes)))  # For a radix sort.
    return order[np.lexsort(labels[order].T)]


class WeightedRows(NamedTuple):
    """`TrainingRows` that are sure to have weights."""

    features: _native._Features
    y: NDArray[Any]
    weights: NDArray[np.float64]


def only_rows(rows: TrainingRows, indices: NDArray[Any]) -> tuple[WeightedRows, int]:
    """Give weight zero to all but some rows, which may repeat. Return their number too."""
    (features, y, weights), listed = rows, np.asarray(indices)
    listed = np.flatnonzero(listed) if listed.dtype == bool else listed.astype(np.intp, copy=False)
    counts = np.bincount(listed, minlength=len(y))
    if len(counts) > len(y):
        raise ValueError(f"cv names row {len(counts) - 1}, but X has only {len(y)} rows.")
    masked = counts.astype(np.float64)
    masked = masked if weights is None else masked * weights
    return WeightedRows(features, y, masked), len(listed)
