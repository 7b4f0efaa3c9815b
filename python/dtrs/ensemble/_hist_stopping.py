"""Histogram boosting's early stopping: whether it applies, and the scores that it watches."""

from collections.abc import Callable
from copy import copy
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import check_scoring

from dtrs._model import Predictor
from dtrs.ensemble._booster import Booster, Losses
from dtrs.ensemble._boosting import BaseBoosting
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._predictors import KnownScores
from dtrs.ensemble._stopping import (
    Positions,
    Rows,
    check_unstoppable,
    no_recent_best,
    stratified_sample,
)

# The scores of the training rows and of those held out, at the start and after each round.
History: TypeAlias = tuple[list[float], list[float]]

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

    def _has_validation(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> bool:
        if X is None and y is None and sample_weight is None:
            return False
        if X is None or y is None:
            absent = "X_val" if X is None else "y_val"
            raise ValueError(
                f"Validation rows need X_val and y_val, but {absent} was not provided."
            )
        if not self.early_stopping:
            raise ValueError("X_val and y_val are for early stopping, but early_stopping is False.")
        return True

    def _stops(self, rows: int, has_validation: bool) -> bool:
        stops = bool(self.early_stopping)
        if isinstance(self.early_stopping, str):
            stops = has_validation or rows > _AUTO_STOPPING_ROWS
        if not stops:
            check_unstoppable("max_iter", self.max_iter)
        return stops

    def _history(self, booster: Booster, stops: bool) -> History:
        goes_on = booster.rounds and stops and self.do_early_stopping_
        return (list(self.train_score_), list(self.validation_score_)) if goes_on else ([], [])

    def _keep_boosting(self, booster: Booster, stops: bool, history: History) -> None:
        self.do_early_stopping_ = stops
        self.train_score_ = np.array(history[0])
        self.validation_score_ = np.array(history[1])
        self._keep_rounds(booster)

    def _stopping(
        self,
        booster: Booster,
        history: History,
        first_loss: Callable[[], float],
        training: Callable[[], float] | None = None,
        validation: Callable[[], float] | None = None,
    ) -> Callable[[Losses], bool]:
        """Return the function that records a round's scores, having recorded the first ones.

        `training` and `validation` score those rows. Without the first, their loss does.
        """
        train_scores, validation_scores = history
        watched = validation_scores if validation else train_scores

        def record(training_loss: Callable[[], float]) -> None:
            train_scores.append(training() if training else -training_loss())
            if validation:
                validation_scores.append(validation())

        if not watched:
            record(first_loss)
        tol = self.tol
        if not training and self.early_stopping == "auto" and booster.init.classes is None:
            tol *= min(1.0, -train_scores[0])  # Or a target in small units would end boosting.

        def should_stop(losses: Losses) -> bool:
            record(lambda: losses.training)
            return no_recent_best(watched, self.n_iter_no_change, tol)

        return should_stop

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
