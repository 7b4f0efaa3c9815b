"""Boosting's initial scores, and the validation rows and losses of its early stopping."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from distributed import Future

from dtrs import _native
from dtrs._input.subsets import take_features
from dtrs._model import Scores
from dtrs._model.stages import sum_of_rounds
from dtrs.dask._rows import DistributedRows, Outcomes
from dtrs.dask._workers import Workers, aligned, task_threads
from dtrs.ensemble._booster import Booster
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._stopping import Positions, Rows, stratified_sample

if TYPE_CHECKING:
    from dtrs._native import _Features

# The first quantile is that of a sample of about this many rows.
_QUANTILE_ROWS = 2**18


def summary_targets(rows: DistributedRows, objective: Objective) -> Outcomes:
    """Return a few weighted targets that have the best constant scores of all the rows."""
    keywords = {"objective": objective, "stride": ceil(rows.n_rows / _QUANTILE_ROWS)}
    y, weights = zip(
        *rows.workers.gather(rows.workers.map(_block_summary_targets, rows.outcomes, **keywords)),
        strict=True,
    )
    return np.concatenate(y), np.concatenate(weights)


def _block_summary_targets(outcomes: Outcomes, objective: Objective, stride: int) -> Outcomes:
    y, weights = outcomes
    objective.loss().check(aligned(y))
    if weights is not None and not weights.any():
        return y[:0], weights[:0]
    if objective.name == "log_loss":
        totals = np.bincount(y.astype(np.intp), weights).astype(np.float64)
        return np.arange(len(totals), dtype=np.float64), totals
    weights = np.ones(len(y)) if weights is None else weights
    if objective.is_quantile:
        # Shuffled, since stored rows may repeat a pattern.
        kept = np.sort(np.random.RandomState(0).permutation(np.flatnonzero(weights))[::stride])
        return y[kept], weights[kept]
    mean = Objective("squared_error").loss().baseline(aligned(y), aligned(weights))
    return np.array(mean), weights.sum(keepdims=True)


def initial_scores(workers: Workers, features: list[Future[Any]], booster: Booster) -> list[Any]:
    """Return each block's scores before the rounds to come."""
    if not booster.trees:
        return [np.array([booster.init.base])] * len(features)
    return workers.map(
        _scores, features, model=workers.share(booster.model().core), n_jobs=workers.n_jobs
    )


def _scores(X: _Features, model: _native.Ensemble, n_jobs: int | None) -> Scores:
    return model.scores(X, task_threads(n_jobs))


class Blocks(NamedTuple):
    """A future for each block of rows."""

    features: list[Future[Any]]
    outcomes: list[Future[Any]]


def hold_out(rows: DistributedRows, share: float, seed: int) -> Blocks:
    """Take the weight from a share of each block's rows, and return those rows."""
    workers, seeds = rows.workers, range(seed, seed + len(rows.blocks))
    by_class = rows.classes is not None
    held_out = workers.map(_draw_held_out, rows.outcomes, seeds, share=share, by_class=by_class)
    validation = Blocks(
        workers.map(take_features, rows.features, held_out),
        workers.map(_take_outcomes, rows.outcomes, held_out),
    )
    rows.outcomes = workers.map(_zero_weights, rows.outcomes, held_out)
    return validation


def _draw_held_out(outcomes: Outcomes, seed: int, share: float, by_class: bool) -> Positions:
    rows = Rows(None, [], *outcomes)
    return stratified_sample(rows, float(share), seed, by_class=by_class, may_take_fewer=True)


def _take_outcomes(outcomes: Outcomes, positions: Positions) -> Outcomes:
    y, weights = outcomes
    return y[positions], None if weights is None else weights[positions]


def _zero_weights(outcomes: Outcomes, positions: Positions) -> Outcomes:
    rows = Rows(None, [], *outcomes).without(positions)
    return rows.y, rows.weights


class LossMonitor:
    """The loss of some blocks of rows, whose scores follow a booster from round to round."""

    def __init__(self, workers: Workers, blocks: Blocks, booster: Booster) -> None:
        self._workers, self._booster = workers, booster
        self._features, self._outcomes = blocks
        self._block_scores = workers.map(
            _broadcast_scores, blocks.outcomes, initial_scores(workers, blocks.features, booster)
        )
        self._n_scored_trees = len(booster.trees)

    def loss(self) -> float:
        """Return the mean loss after the latest round."""
        workers, booster = self._workers, self._booster
        if trees := booster.trees[self._n_scored_trees :]:
            new_rounds = sum_of_rounds(
                trees, booster.weights[self._n_scored_trees :], booster.n_scores
            )
            self._block_scores = workers.map(
                _add_scores,
                self._block_scores,
                self._features,
                new_rounds=new_rounds,
                n_jobs=workers.n_jobs,
            )
            self._n_scored_trees += len(trees)
        parts = workers.map(
            _loss, self._outcomes, self._block_scores, objective=booster.init.objective
        )
        losses, weights = np.array(workers.gather(parts)).T
        if not weights.any():
            raise ValueError(
                "Early stopping has no rows to watch: none that has weight is held out."
            )
        return float(np.average(losses, weights=weights))


def _broadcast_scores(outcomes: Outcomes, start: Scores) -> Scores:
    return np.ascontiguousarray(np.broadcast_to(start, (len(outcomes[0]), start.shape[1])))


def _add_scores(
    scores: Scores, X: _Features, new_rounds: _native.Ensemble, n_jobs: int | None
) -> Scores:
    return scores + _scores(X, new_rounds, n_jobs) if len(scores) else scores


def _loss(outcomes: Outcomes, scores: Scores, objective: Objective) -> tuple[float, float]:
    y, weights = outcomes
    weight = len(y) if weights is None else weights.sum()
    return (objective.loss().mean(*map(aligned, (y, scores, weights))) if weight else 0.0), weight
