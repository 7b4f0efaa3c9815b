"""Choosing a small tree's leaf size and shrinkage, and whether to search, by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.costs import CostMatrix
from dtrs._input.training import TrainingSet
from dtrs._utils.table import Table
from dtrs.tree._folds import Fold, only_rows
from dtrs.tree._leaf_totals import LeafTotals, target_exponent

Method: TypeAlias = Literal["greedy", "optimized"]

LEAF_SIZES = (1, 5, 20, 80)
SHRINKAGES = (0.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 10_000.0)

# A fold trains on at most this many rows, and no more folds are made once this many are tested.
_MAX_TRAINING_ROWS = 50_000
_ENOUGH_TEST_ROWS = 50_000
# Losses within this share of each other tie. Larger leaves and the greedy tree win, as the safer.
_TIE = 0.0025


class Setting(NamedTuple):
    method: Method
    min_samples_leaf: float


class Choice(NamedTuple):
    method: Method
    min_samples_leaf: float
    shrinkage: float
    improvement: float
    table: Table


class FoldRows(NamedTuple):
    training: TrainingSet  # Other rows have weight zero.
    n_training: int
    test_rows: NDArray[np.intp]
    test_weights: NDArray[np.float64]


def prepare_folds(data: TrainingSet, folds: Iterable[Fold]) -> list[FoldRows]:
    """Return as many of the folds as are needed, each with no more training rows than needed."""
    prepared, n_tested = [], 0
    heaviest = 1.0 if data.targets.weights is None else data.targets.weights.max()
    # In order of time, the last folds are the ones that train on most rows.
    for train, test in sorted(folds, key=lambda fold: -_size(fold[0])):
        (_, _, weights), n_training = only_rows(data.rows, train)
        (_, _, test_weights), _ = only_rows(data.rows, test)
        counted, test_rows = np.flatnonzero(weights), np.flatnonzero(test_weights)
        if len(counted) > _MAX_TRAINING_ROWS:
            weights, n_training = _thinned(weights, counted, data), _MAX_TRAINING_ROWS
        if len(counted) and len(test_rows):
            training = data.with_weights(weights)
            prepared.append(
                FoldRows(training, n_training, test_rows, test_weights[test_rows] / heaviest)
            )
            n_tested += len(test_rows)
        if n_tested >= _ENOUGH_TEST_ROWS:
            break
    if not prepared:
        raise ValueError("cv gave no fold with both training and test rows of positive weight.")
    return prepared


def _size(rows: NDArray[Any]) -> int:
    rows = np.asarray(rows)
    return int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)


def _thinned(
    weights: NDArray[np.float64], counted: NDArray[np.intp], data: TrainingSet
) -> NDArray[np.float64]:
    """Keep the weights of a fixed random sample of the rows."""
    kept = counted[np.random.RandomState(0).permutation(len(counted))[:_MAX_TRAINING_ROWS]]
    thinned = np.zeros(data.n_rows)
    thinned[kept] = weights[kept]
    return thinned


@dataclass
class Validation:
    """The held-out losses of trees, summed over the folds."""

    data: TrainingSet
    folds: list[FoldRows]
    shrinkages: Sequence[float]
    counts_errors: bool
    costs: CostMatrix | None
    # By setting, the mean error and the mean Brier score or squared error at each shrinkage.
    errors: dict[Setting, NDArray[np.float64]] = field(default_factory=dict)
    squares: dict[Setting, NDArray[np.float64]] = field(default_factory=dict)

    def choose(
        self,
        leaf_sizes: Sequence[float],
        fit: Callable[[FoldRows, float, bool], dict[Method, _native.Tree]],
    ) -> Choice:
        """Try each leaf size. `fit` gives a fold's greedy tree, and its searched one if asked."""
        searches = True
        for size in leaf_sizes:
            for fold in self.folds:
                for method, tree in fit(fold, size, searches).items():
                    self._add(Setting(method, size), tree, fold)
            # Once larger leaves stop helping the search, still larger ones are not worth its time.
            searches = self._best("optimized").min_samples_leaf == size
        greedy, searched = self._best("greedy"), self._best("optimized")
        greedy_loss, searched_loss = self._losses(greedy).min(), self._losses(searched).min()
        kept = searched if searched_loss <= greedy_loss * (1 - _TIE) else greedy
        shrinkage = self.shrinkages[int(self._losses(kept).argmin())]
        return Choice(*kept, shrinkage, improvement(greedy_loss, searched_loss), self._table())

    def _add(self, setting: Setting, tree: _native.Tree, fold: FoldRows) -> None:
        total_weight = sum(each.test_weights.sum() for each in self.folds)
        rows = LeafTotals(tree, self.data, fold.test_rows, fold.test_weights / total_weight)
        values = [_native.shrink_tree(tree, strength).node_values() for strength in self.shrinkages]
        stacked = np.reshape(values, (len(values), tree.node_count, -1))
        self.errors[setting] = self.errors.get(setting, 0) + rows.errors(stacked, self.costs)
        self.squares[setting] = self.squares.get(setting, 0) + rows.squares(stacked)

    def _losses(self, setting: Setting) -> NDArray[np.float64]:
        """Return the loss at each shrinkage. Errors alone would be too noisy to choose by."""
        if not self.counts_errors:
            return self.squares[setting]
        typical_cost = 1.0 if self.costs is None else np.ptp(self.costs, axis=1).mean() or 1.0
        return self.errors[setting] / typical_cost + self.squares[setting]

    def _best(self, method: Method) -> Setting:
        losses = {each: self._losses(each).min() for each in self.squares if each.method == method}
        limit = min(losses.values()) * (1 + _TIE)
        return max(setting for setting, loss in losses.items() if loss <= limit)

    def _table(self) -> Table:
        best = {setting: int(self._losses(setting).argmin()) for setting in sorted(self.squares)}
        squares = np.array([self.squares[setting][index] for setting, index in best.items()])
        table = Table(
            tree=np.array([setting.method for setting in best], dtype=object),
            min_samples_leaf=np.array([setting.min_samples_leaf for setting in best]),
            shrinkage=np.array([self.shrinkages[index] for index in best.values()]),
        )
        if self.data.targets.classes:
            table["cv_error"] = np.array([self.errors[each][index] for each, index in best.items()])
            table["cv_brier"] = squares
        else:
            with np.errstate(over="ignore"):
                table["cv_error"] = np.ldexp(squares, 2 * target_exponent(self.data))
        return table


def improvement(greedy_loss: float, searched_loss: float) -> float:
    """Return by what share of the greater loss the searched tree's is less."""
    return float((greedy_loss - searched_loss) / (max(greedy_loss, searched_loss) or 1.0))
