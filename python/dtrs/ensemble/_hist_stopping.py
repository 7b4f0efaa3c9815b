"""Histogram boosting's early stopping: whether it applies, and the scores that it watches."""

from collections.abc import Callable
from copy import copy
from functools import partial
from math import nan
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import check_scoring

from dtrs._model import Predictor
from dtrs.ensemble._booster import Booster, Losses
from dtrs.ensemble._boosting import BaseBoosting, without_last
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._predictors import KnownScores
from dtrs.ensemble._stopping import (
    EarlyStopping,
    Positions,
    Rows,
    check_unstoppable,
    no_recent_best,
    stratified_sample,
)

_AUTO_STOPPING_ROWS = 10_000
_SCORED_TRAINING_ROWS = 10_000


class EarlyStoppingBoosting(BaseBoosting):
    """Boosting that scores rows after each round, and stops when they no longer improve."""

    # Set on the copy that a scorer is given, which then need not predict the watched rows anew.
    _known_scores: KnownScores | None = None

    max_iter: int
    early_stopping: bool | Literal["auto"]
    scoring: str | Callable[..., float] | None
    n_iter_no_change: int
    tol: float

    do_early_stopping_: bool
    train_score_: NDArray[np.float64]
    validation_score_: NDArray[np.float64]

    def _stops(self, rows: int, has_validation: bool) -> bool:
        stops = bool(self.early_stopping)
        if isinstance(self.early_stopping, str):
            stops = has_validation or rows > _AUTO_STOPPING_ROWS
        if not stops:
            check_unstoppable("max_iter", self.max_iter)
        return stops

    def _keep_boosting(self, booster: Booster, stopping: EarlyStopping | None) -> None:
        self.do_early_stopping_ = stopping is not None and stopping.has_stalled is not None
        self.train_score_ = np.array(stopping.training_scores if stopping else [])
        self.validation_score_ = np.array(stopping.validation_scores if stopping else [])
        self._keep_rounds(booster)

    def _validation_scores(self) -> list[float]:
        return list(self.validation_score_)

    def _forget_last_rounds(self, count: int) -> None:
        self.train_score_ = without_last(self.train_score_, count).copy()
        self.validation_score_ = without_last(self.validation_score_, count).copy()

    def _stopping(
        self,
        booster: Booster,
        stops: bool,
        first_loss: Callable[[], float],
        training: Callable[[], float] | None = None,
        validation: Callable[[], float] | None = None,
    ) -> EarlyStopping:
        """Return what records each round's scores, having recorded the first ones.

        `training` and `validation` score those rows. Without the first, their loss does.
        """
        stopping = EarlyStopping(
            None,
            lambda losses: training() if training else -losses.training,
            validation,
            list(self.train_score_) if booster.rounds else [],
            list(self.validation_score_) if booster.rounds and validation else [],
        )
        if not (stopping.validation_scores if validation else stopping.training_scores):
            stopping.training_scores.clear()
            stopping(Losses(nan if training else first_loss(), nan, nan))
        tol = self.tol
        if not training and self.early_stopping == "auto" and booster.init.classes is None:
            # Or a target in small units would end boosting.
            tol *= min(1.0, -stopping.training_scores[0])
        if stops:
            stopping.has_stalled = partial(no_recent_best, patience=self.n_iter_no_change, tol=tol)
        return stopping

    def _training_scorer(self, booster: Booster, training: Rows) -> Callable[[], float] | None:
        if self.scoring == "loss":
            return None
        scored = training.weighted()
        if len(scored) > _SCORED_TRAINING_ROWS + len(booster.init.base) + 1:
            scored = sample_rows(training, _SCORED_TRAINING_ROWS, booster.init)
        return self._scorer(booster, training.take(scored))

    def _scorer(self, booster: Booster, rows: Rows) -> Callable[[], float]:
        """Return a function that scores the rows after the latest round: higher is better."""
        if self.scoring == "loss":
            loss = booster.track_loss(rows)
            return lambda: -loss()
        scorer, scores = check_scoring(self, self.scoring), booster.track_scores(rows)
        classes = booster.init.classes
        y = rows.y if classes is None else classes.take(rows.y.astype(np.intp))
        is_weighted = rows.weights is not None and np.ptp(rows.weights) > 0
        weights = {"sample_weight": rows.weights} if is_weighted else {}

        def score() -> float:
            so_far = copy(self)
            so_far._keep_rounds(booster)
            model = so_far._model
            so_far._known_scores = KnownScores(copy(so_far), model.classes, model, rows.X, scores)
            return float(scorer(so_far, rows.X, y, **weights))

        return score

    def _predictor(self) -> Predictor:
        return self._known_scores or super()._predictor()


def sample_rows(rows: Rows, size: float, init: BoostingInit) -> Positions:
    return stratified_sample(rows, size, init.split_seed, by_class=init.classes is not None)
