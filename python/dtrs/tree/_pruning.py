"""Choosing a subtree from the cost-complexity sequence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.training import TrainingRows
from dtrs._input.weights import Weights
from dtrs._utils.parameters import NONE, VERBOSE, Option, Rules, integer, number, one_of
from dtrs._utils.table import Table
from dtrs.tree._folds import Fold, only_rows
from dtrs.tree._paired import FoldTree, PairedComparison

CcpAlpha: TypeAlias = float | Literal["cv", "cv-1se"]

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
    "verbose": VERBOSE,
}

# Errors that differ by less than this share are equal, and the smaller tree is taken.
_ROUNDING = 1e-12
# A few targets rule a mean loss if its standard error is over the first of these shares of it, and
# the rows' standard deviation over the second. Normal residuals give 1.4 for the second.
_UNCERTAIN = 0.05
_HEAVY_TAILED = 4.0
# How many targets at each end are then clipped: first a number, then a share.
_FEW_TARGETS = 5
_TAIL = 0.05


class Choice(NamedTuple):
    tree: _native.Tree
    alpha: float
    table: Table


def cross_validate(
    tree: _native.Tree,
    rows: TrainingRows,
    folds: Iterable[Fold],
    grow: Callable[[Weights, int], _native.Tree],
    rule: Literal["cv", "cv-1se"],
    threads: int,
    pricing: _native.DecisionRule | None = None,
) -> Choice:
    """Estimate the error of every subtree in a tree's pruning sequence, and choose one.

    `grow` is given the rows' weights in a fold, and the fold's number of rows. Rows outside a fold
    get weight zero, so that the table is never copied. With `pricing`, a row's loss is its cost.
    """
    scores, fold_trees = _Scores(tree, rows, threads, pricing), []
    # Much of scoring is serial, so it goes on beside the growth of the next fold's tree.
    with ThreadPoolExecutor(1) as helper:
        scoring = helper.submit(scores.start)
        for train, test in folds:
            if threads == 1:
                scoring.result()
            (_, _, weights), n_rows = only_rows(rows, train)
            grown = grow(weights, n_rows)
            scoring.result()
            scoring = helper.submit(scores.add, grown, test)
            if rule == "cv-1se":
                fold_trees.append(FoldTree(grown, train, test))
        scoring.result()
    table = scores.table()
    step = _least_error(table)
    if rule == "cv-1se":
        comparison = PairedComparison(fold_trees, rows, scores.typical, threads, pricing)
        has_outliers = _outliers_rule(table, step, rows)
        step = _one_standard_error(table, step, comparison, has_outliers=has_outliers)
        is_one_leaf = table["leaves"][step] == 1
        if has_outliers and is_one_leaf and (choice := _from_clipped_sequence(tree, comparison)):
            return choice
    alpha = float(table["alpha"][step])
    return Choice(tree.pruned(alpha) if alpha > 0 else tree, alpha, table)


def _least_error(table: Table) -> int:
    """Return the step of the smallest subtree that errs least."""
    errors = table["cv_error"]
    if not np.isfinite(errors).all():
        raise ValueError("The squared errors of y overflow. Rescale y to cross-validate.")
    return int(np.flatnonzero(errors <= errors.min() * (1 + _ROUNDING))[-1])


def _counted_rows(rows: TrainingRows) -> int:
    _, y, weights = rows
    return len(y) if weights is None else int(np.count_nonzero(weights))


def _outliers_rule(table: Table, best: int, rows: TrainingRows) -> bool:
    """Return whether a few targets make up much of a regressor's least error."""
    limit = max(_UNCERTAIN, _HEAVY_TAILED / np.sqrt(_counted_rows(rows)))
    is_regression = rows[1].dtype.kind == "f"
    return bool(is_regression and table["cv_se"][best] > limit * table["cv_error"][best])


def _one_standard_error(
    table: Table, best: int, comparison: PairedComparison, *, has_outliers: bool
) -> int:
    """Return the smallest subtree within a standard error of the best, or one clearly better."""
    limit = table["cv_error"][best] + table["cv_se"][best]
    step = int(np.flatnonzero(table["cv_error"] <= limit)[-1])
    if has_outliers:
        n_rows = _counted_rows(comparison.rows)
        # An outlier gets a leaf, and whether a held-out row falls into it would decide everything.
        # Clipping only a few targets comes first, since a real group may lie within the tail.
        for tail in sorted({min(_FEW_TARGETS / n_rows, _TAIL), _TAIL}):
            step = comparison.winsorised(tail).improve(step)
        return step
    return comparison.from_step(best).improve(step) if step > best else step


def _from_clipped_sequence(tree: _native.Tree, comparison: PairedComparison) -> Choice | None:
    """Look for a subtree that clearly beats the root in the pruning sequence of clipped targets.

    Splits that isolate outliers can be as strong as a real one above them. The tree's own sequence
    then has no subtree with the one and without the others.
    """
    _, y, weights = comparison.rows
    counted = y if weights is None else y[weights > 0]
    # Where nearly all targets are equal, as claims are zero, the others must not all be clipped.
    share_unusual = float(np.mean(counted != np.median(counted, axis=0)))
    clipped = comparison.winsorised(min(_TAIL, share_unusual / 2))
    rows, threads = clipped.rows, clipped.threads
    measured = tree.with_means_of(rows, threads).with_errors_on(rows, threads)
    scores = _Scores(measured, rows, threads)
    scores.start()
    clipped = clipped.resequenced(scores.typical)
    root = len(scores.typical) - 1
    if (step := clipped.improve(root)) == root:
        return None
    for fold in clipped.folds:
        scores.add(fold.tree, fold.test)
    table = scores.table()
    alpha = float(table["alpha"][step])
    return Choice(tree.pruned_like(measured, alpha), alpha, table)


class _Scores:
    """Running sums of the folds' losses, for each subtree of the whole table's tree."""

    def __init__(
        self,
        tree: _native.Tree,
        rows: TrainingRows,
        threads: int,
        pricing: _native.DecisionRule | None = None,
    ) -> None:
        self.tree, self.rows, self.threads, self.pricing = tree, rows, threads, pricing

    def start(self) -> None:
        _, y, weights = self.rows
        alphas, _ = self.tree.pruning_path()
        if self.pricing:  # Many splits change no answer, and an alpha of zero would keep them.
            alphas[0] = alphas[1] / 1000 if len(alphas) > 1 else np.finfo(np.float64).tiny
        train_error, root_mean_square = self.tree.path_errors(
            self.rows, alphas, self.threads, self.pricing
        )
        self.known = Table(
            alpha=alphas, leaves=self.tree.path_leaves(alphas), train_error=train_error
        )
        # A subtree is the best from its own alpha to the next, so folds are pruned in between.
        self.typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
        if self.known["leaves"][-1] > 1:  # No split gains anything, and zero prunes nothing.
            self.typical[-1] = 0
        # Sums are kept in units that leave room to square them.
        self.unit = root_mean_square[-1] or 1.0
        self.heaviest = 1.0 if weights is None else weights.max()
        self.sums, self.tested = np.zeros((2, len(alphas))), np.zeros(len(y))

    def add(self, grown: _native.Tree, test: NDArray[Any]) -> None:
        rows, _ = only_rows(self.rows, test)
        weights = rows[2] / self.heaviest
        if share := weights.sum():
            mean, root = grown.path_errors(rows, self.typical, self.threads, self.pricing)
            self.sums += share * np.array([mean / self.unit, (root / self.unit) ** 2])
            self.tested += weights

    def table(self) -> Table:
        if not (total := self.tested.sum()):
            raise ValueError("cv gave no test rows of positive weight, so nothing can be scored.")
        mean, mean_square = self.sums / total
        # A row that is tested again and again is still one row of evidence.
        evidence = total**2 / np.square(self.tested).sum()
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0) / evidence)
        return Table(**self.known, cv_error=mean * self.unit, cv_se=spread * self.unit)


def alpha_for_leaves(tree: _native.Tree, max_leaves: int) -> float:
    """Return the least alpha that leaves no more than so many leaves."""
    # Zero prunes nothing, and anything above it prunes the splits that gain nothing.
    alphas = np.insert(tree.pruning_path()[0], 1, np.nextafter(0, 1))
    leaves = tree.path_leaves(alphas)
    if (fewest := leaves.min()) > max_leaves:
        raise ValueError(
            f"The tree's forced splits need {fewest} leaves, and max_leaves is {max_leaves}. "
            "To remove one, give its node in nodes."
        )
    return float(alphas[np.argmax(leaves <= min(max_leaves, tree.n_leaves))])
