"""Where boosting starts from, and the rows that it watches to know when to stop."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import Future

from dtrs import _native
from dtrs._input.subsets import take_features
from dtrs._model import Scores
from dtrs._model.stages import sum_of_rounds
from dtrs.dask._rows import Outcomes, SpreadRows
from dtrs.dask._team import Team, aligned, task_threads
from dtrs.ensemble._booster import Booster
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._stopping import Positions, Rows, spread_sample

if TYPE_CHECKING:
    from dtrs._native import _Features

# The first quantile is that of a sample of about this many rows.
_QUANTILE_ROWS = 2**18


def stand_ins(rows: SpreadRows, objective: Objective) -> Outcomes:
    """Return a few weighted targets that have the best constant scores of all the rows."""
    same = {"objective": objective, "stride": ceil(rows.n_rows / _QUANTILE_ROWS)}
    y, weights = zip(
        *rows.team.gather(rows.team.map(_stand_ins, rows.outcomes, **same)), strict=True
    )
    return np.concatenate(y), np.concatenate(weights)


def _stand_ins(outcomes: Outcomes, objective: Objective, stride: int) -> Outcomes:
    y, weights = outcomes
    objective.check(y)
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


def first_scores(team: Team, features: list[Future[Any]], booster: Booster) -> list[Any]:
    """Return each block's scores before the rounds to come."""
    if not booster.trees:
        return [np.array([booster.init.base])] * len(features)
    return team.map(_scores, features, model=team.share(booster.model().core), n_jobs=team.n_jobs)


def _scores(X: _Features, model: _native.Ensemble, n_jobs: int | None) -> Scores:
    return model.scores(X, task_threads(n_jobs))


def hold_out(
    rows: SpreadRows, share: float, seed: int
) -> tuple[list[Future[Any]], list[Future[Any]]]:
    """Take the weight from a share of each block's rows. Return their features and outcomes."""
    team, seeds = rows.team, range(seed, seed + len(rows.blocks))
    held = team.map(_held_out, rows.outcomes, seeds, share=share, by_class=rows.classes is not None)
    validation = team.map(take_features, rows.features, held), team.map(_taken, rows.outcomes, held)
    rows.outcomes = team.map(_without, rows.outcomes, held)
    return validation


def _held_out(outcomes: Outcomes, seed: int, share: float, by_class: bool) -> Positions:
    rows = Rows(None, [], *outcomes)
    counted = rows.weighted()
    spare = len(counted) - (
        np.count_nonzero(np.bincount(rows.y[counted].astype(np.intp))) if by_class else 1
    )
    count = min(ceil(share * len(counted)), int(spare))
    return spread_sample(rows, count, seed, by_class=by_class) if count > 0 else counted[:0]


def _taken(outcomes: Outcomes, positions: Positions) -> Outcomes:
    y, weights = outcomes
    return y[positions], None if weights is None else weights[positions]


def _without(outcomes: Outcomes, positions: Positions) -> Outcomes:
    y, given = outcomes
    weights = np.ones(len(y)) if given is None else given.copy()
    weights[positions] = 0
    return y, weights


class Watch:
    """Blocks of rows whose scores follow a booster from round to round."""

    def __init__(
        self, team: Team, features: list[Future[Any]], outcomes: list[Future[Any]], booster: Booster
    ) -> None:
        self._team, self._booster = team, booster
        self._features, self._outcomes = features, outcomes
        self._states = team.map(_begin, outcomes, first_scores(team, features, booster))
        self._seen = len(booster.trees)

    def loss(self) -> float:
        """Return the mean loss after the latest round."""
        team, booster = self._team, self._booster
        if trees := booster.trees[self._seen :]:
            stage = sum_of_rounds(trees, booster.weights[self._seen :], booster.n_scores)
            self._states = team.map(
                _advance, self._states, self._features, stage=stage, n_jobs=team.n_jobs
            )
            self._seen += len(trees)
        parts = team.map(_loss, self._outcomes, self._states, objective=booster.init.objective)
        losses, weights = np.array(team.gather(parts)).T
        if not weights.any():
            raise ValueError(
                "Early stopping has no rows to watch: none that has weight is held out."
            )
        return float(np.average(losses, weights=weights))


def _begin(outcomes: Outcomes, start: Scores) -> Scores:
    return np.ascontiguousarray(np.broadcast_to(start, (len(outcomes[0]), start.shape[1])))


def _advance(scores: Scores, X: _Features, stage: _native.Ensemble, n_jobs: int | None) -> Scores:
    return scores + _scores(X, stage, n_jobs) if len(scores) else scores


def _loss(outcomes: Outcomes, scores: Scores, objective: Objective) -> tuple[float, float]:
    y, weights = outcomes
    weight = len(y) if weights is None else weights.sum()
    return (objective.loss().mean(*map(aligned, (y, scores, weights))) if weight else 0.0), weight
