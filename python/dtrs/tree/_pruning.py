"""Choosing a subtree from the cost-complexity sequence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs._parameters import NONE, Option, Rules, integer, number, one_of
from dtrs._table import Table

if TYPE_CHECKING:
    from dtrs import _native

CcpAlpha: TypeAlias = float | Literal["cv", "cv-1se"]
Fold: TypeAlias = tuple[NDArray[Any], NDArray[Any]]

PRUNING_RULES: Rules = {
    "ccp_alpha": (number(0.0), one_of("cv", "cv-1se")),
    "cv": (
        integer(2),
        Option(
            "a splitter or an iterable of (train, test) indices",
            lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)),
        ),
        NONE,
    ),
}

# Errors that differ by less than this share are equal, and the smaller tree is taken.
_ROUNDING = 1e-12


def cross_validate(
    tree: _native.Tree,
    rows: _native._Rows,
    folds: Iterable[Fold],
    grow: Callable[[_native._Rows, int], _native.Tree],
    threads: int,
) -> Table:
    """Estimate the error of every subtree in a tree's pruning sequence.

    `grow` is given a fold's rows and their number. Rows outside a fold get weight zero, so that
    the table is never copied.
    """
    features, y, weights = rows
    alphas, _ = tree.pruning_path()
    train_error, root_mean_square = tree.path_errors(rows, alphas, threads)
    # A subtree is the best from its own alpha to the next, so folds are pruned in between.
    typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    if len(alphas) == 1:
        typical[0] = np.inf if tree.n_leaves == 1 else 0.0

    def only(indices: NDArray[Any]) -> tuple[NDArray[np.float64], int]:
        counts = np.zeros(len(y))
        np.add.at(counts, np.arange(len(y))[indices] if _is_mask(indices) else indices, 1.0)
        return counts if weights is None else counts * weights, int(counts.sum())

    # Sums are kept in units that leave room to square them.
    unit, heaviest = root_mean_square[-1] or 1.0, 1.0 if weights is None else weights.max()
    sums, tested = np.zeros((2, len(alphas))), np.zeros(len(y))
    for train, test in folds:
        (train_weights, size), (test_weights, _) = only(train), only(test)
        if share := test_weights.sum() / heaviest:
            grown = grow((features, y, train_weights), size)
            mean, root = grown.path_errors((features, y, test_weights), typical, threads)
            sums += share * np.array([mean / unit, (root / unit) ** 2])
            tested += test_weights
    tested /= heaviest
    if not tested.any():
        raise ValueError("cv gave no test rows of positive weight, so nothing can be scored.")

    mean, mean_square = sums / tested.sum()
    # A row that is tested again and again is still one row of evidence.
    evidence = tested.sum() ** 2 / np.square(tested).sum()
    return Table(
        alpha=alphas,
        leaves=tree.path_leaves(alphas),
        train_error=train_error,
        cv_error=mean * unit,
        cv_se=np.sqrt(np.maximum(mean_square - mean**2, 0) / evidence) * unit,
    )


def _is_mask(indices: NDArray[Any]) -> bool:
    return bool(np.asarray(indices).dtype == bool)


def choose_alpha(table: Table, rule: str) -> float:
    """Return the alpha of the smallest tree that errs least, or within a standard error of that."""
    errors = table["cv_error"]
    if not np.isfinite(errors).all():
        raise ValueError("The squared errors of y overflow. Rescale y to cross-validate.")
    best = np.flatnonzero(errors <= errors.min() * (1 + _ROUNDING))[-1]
    if rule == "cv-1se":
        best = np.flatnonzero(errors <= errors[best] + table["cv_se"][best])[-1]
    return float(table["alpha"][best])


def alpha_for_leaves(tree: _native.Tree, max_leaves: int) -> float:
    """Return the least alpha that leaves no more than so many leaves."""
    # Zero prunes nothing, and anything above it prunes the splits that gain nothing.
    alphas = np.insert(tree.pruning_path()[0], 1, np.nextafter(0, 1))
    return float(alphas[np.argmax(tree.path_leaves(alphas) <= min(max_leaves, tree.n_leaves))])
