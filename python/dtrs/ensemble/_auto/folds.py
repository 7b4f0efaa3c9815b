"""Dealing rows into folds, stratified by class and with each group's rows together."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from dtrs.ensemble._stopping import Rows

Groups: TypeAlias = NDArray[np.intp] | None  # Each row's group, numbered from zero.

# The fold of a row that is never held out.
NO_FOLD = -1


def read_groups(groups: ArrayLike | None, rows: Rows) -> Groups:
    if groups is None:
        return None
    labels = check_array(groups, input_name="groups", ensure_2d=False, dtype=None)
    if labels.shape != rows.y.shape:
        raise ValueError(
            f"groups must hold one label per row: its shape is {labels.shape}, and X has "
            f"{len(rows.y)} rows."
        )
    try:
        codes = np.unique(labels, return_inverse=True)[1]
    except TypeError:
        raise ValueError("groups must be labels of one type, and none may be missing.") from None
    if np.ptp(codes[rows.weighted()]) == 0:
        raise ValueError("groups has only one group, so no rows can be held out.")
    return codes


def deal_folds(
    rows: Rows, groups: Groups, n_folds: int, seed: int, *, by_class: bool
) -> NDArray[np.int16]:
    """Return each row's fold. Rows without weight have `NO_FOLD`, as has a class's only group.

    A row without a group is one by itself. A group counts as being of its rarest class.
    """
    weighted = rows.weighted()
    group_of_row = np.arange(len(weighted))
    if groups is not None:
        group_of_row = np.unique(groups[weighted], return_inverse=True)[1]
    n_groups = int(group_of_row.max()) + 1
    order = np.random.default_rng(seed).permutation(n_groups)
    if groups is not None:  # Groups of like size go to different folds, which evens the folds out.
        order = order[np.bincount(group_of_row)[order].argsort(kind="stable")]
    is_kept = np.zeros(n_groups, bool)
    if by_class:
        classes = rows.y[weighted].astype(np.intp)
        rarity = np.bincount(classes).argsort(kind="stable").argsort(kind="stable")
        rarity = rarity.astype(np.min_scalar_type(len(rarity)))  # Small integers sort faster.
        rarest = np.full(n_groups, rarity.max())
        np.minimum.at(rarest, group_of_row, rarity[classes])
        order = order[rarest[order].argsort(kind="stable")]
        is_kept[_only_groups(classes, group_of_row)] = True
    order = order[~is_kept[order]]
    fold_of_group = np.full(n_groups, NO_FOLD, np.int16)
    fold_of_group[order] = np.arange(len(order)) % n_folds
    folds = np.full(len(rows.y), NO_FOLD, np.int16)
    folds[weighted] = fold_of_group[group_of_row]
    return folds


def _only_groups(classes: NDArray[np.intp], groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the groups that hold all the rows of some class."""
    some_group = np.zeros(classes.max() + 1, np.intp)
    some_group[classes] = groups
    rows_elsewhere = np.bincount(classes, groups != some_group[classes])
    return some_group.compress((rows_elsewhere == 0) & (np.bincount(classes) > 0))
