"""Comparing the subtrees of a pruning sequence row by row, on the rows that the folds held out.

The standard error of a loss is ruled by the rows that every subtree misses alike, such as a few
large targets or a rare class. They cancel in the difference between two subtrees' losses.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._input.training import TrainingRows
from dtrs.tree._folds import only_rows

if TYPE_CHECKING:
    from dtrs import _native

# A difference of so many standard errors is clear. Many subtrees are compared, so two is too few.
_CLEAR = 3.0
# Standard errors are roots of running sums, and so are known to about this share of the greatest.
_ROUNDING = 1e-7


class FoldTree(NamedTuple):
    tree: _native.Tree
    train: NDArray[Any]
    test: NDArray[Any]


@dataclass
class PairedComparison:
    """Subtrees are numbered by their step in the sequence, from the largest to the smallest."""

    folds: list[FoldTree]
    rows: TrainingRows
    alphas: NDArray[np.float64]  # For each step, where the folds' trees are pruned.
    threads: int
    pricing: _native.DecisionRule | None = None  # With it, a row's loss is its cost.

    def from_step(self, first: int) -> PairedComparison:
        """Leave out the larger subtrees, which would take most of the time."""
        folds = [fold._replace(tree=fold.tree.pruned(self.alphas[first])) for fold in self.folds]
        return replace(self, folds=folds, alphas=np.maximum(self.alphas, self.alphas[first]))

    def winsorised(self, tail: float) -> PairedComparison:
        """Compare the same splits on targets of which this share at each end is pulled in.

        The nodes' means are taken afresh. Otherwise a split would seem to gain merely by taking
        an outlier out of the other rows' mean.
        """
        features, y, weights = self.rows
        counted = y if weights is None else y[weights > 0]
        low = np.quantile(counted, tail, axis=0, method="higher")
        high = np.quantile(counted, 1 - tail, axis=0, method="lower")
        rows = TrainingRows(
            features, np.ascontiguousarray(np.clip(y, low, high), np.float64), weights
        )
        folds = []
        for tree, train, test in self.folds:
            refitted = tree.with_means_of(only_rows(rows, train)[0], self.threads)
            folds.append(FoldTree(refitted, train, test))
        return replace(self, folds=folds, rows=rows)

    def resequenced(self, alphas: NDArray[np.float64]) -> PairedComparison:
        """Prune the folds' trees by their errors on the targets at hand, at these alphas."""
        folds = []
        for tree, train, test in self.folds:
            measured = tree.with_errors_on(only_rows(self.rows, train)[0], self.threads)
            folds.append(FoldTree(measured, train, test))
        return replace(self, folds=folds, alphas=alphas)

    def improve(self, step: int) -> int:
        """Move from a subtree to larger ones for as long as some are clearly better."""
        while step > 0:
            differences, margins = self._differences(step)
            better = np.flatnonzero((differences < -margins)[:step])
            if len(better) == 0:
                break
            best = better[differences[better].argmin()]
            differences, margins = self._differences(best)
            as_good = better[differences[better] <= margins[better]]
            step = int(as_good.max(initial=best))
        return step

    def _differences(self, reference: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each subtree's total loss less the reference's, and what would be a clear one."""
        _, y, weights = self.rows
        heaviest = 1.0 if weights is None else weights.max()
        differences, errors = np.zeros((2, len(self.alphas)))
        times_tested = np.zeros(len(y))
        for fold in self.folds:
            rows, _ = only_rows(self.rows, fold.test)
            if share := (rows[2] / heaviest).sum():
                mean, error = fold.tree.path_differences(
                    rows, self.alphas, self.alphas[reference], self.threads, self.pricing
                )
                differences += share / len(y) * mean
                errors = np.hypot(errors, share / len(y) * error)
                times_tested += rows[2] > 0
        # A row that is tested again and again is still one row of evidence.
        errors *= np.sqrt(np.square(times_tested).sum() / times_tested.sum())
        return differences, _CLEAR * np.maximum(errors, _ROUNDING * errors.max())
