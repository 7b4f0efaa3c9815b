"""Trying the settings at a high learning rate, and choosing a blend of them.

A run's *length* is its rounds times its rate. The best length hardly depends on the rate, so a
quick trial finds it for a slow run.
"""

from __future__ import annotations

from itertools import combinations
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import Scores
from dtrs._utils.progress import progress
from dtrs.ensemble._auto.runs import Runner
from dtrs.ensemble._auto.settings import Setting

_TRIAL_RATE = 0.25
# A trial may take this share of the model's rounds.
_TRIAL_SHARE = 0.3
# A trial counts as ending at the first round whose loss is within this share of its best.
_FLAT_SHARE = 0.001
# It must also be within this share of the whole gain, since noise or outliers may be nearly all of
# the loss.
_FLAT_SHARE_OF_GAIN = 0.02
# A lower rate, more rows and blending each let a run go on for longer before it overfits.
_STRETCH = 1.3
# A trial whose best round is this late among those allowed would have gone on.
_LATE_SHARE = 0.95
_STRETCH_IF_UNFINISHED = 2.0
# A blend is too long for its budget if it would need a higher rate than this. With few rows, it is
# their noise and not the rate that limits the model.
_MAX_BLEND_RATE = 0.15
_MAX_BLEND_RATE_IF_FEW_ROWS = 0.3
_FEW_ROWS = 1500
# Blends usually win, and few validation rows cannot show that one does not. So each further run is
# forgiven a share of the loss: the mean loss of this many rows, up to a limit.
_FORGIVEN_ROWS = 16
_MAX_FORGIVEN_SHARE = 0.1


class Trial(NamedTuple):
    """How a setting did."""

    setting: Setting
    length: float  # The best for a final run.
    scores: Scores  # Of the validation rows of all folds.


class Blend(NamedTuple):
    """Trials whose scores are averaged."""

    trials: tuple[Trial, ...]
    loss: float


def try_settings(
    folds: list[Runner], settings: list[Setting], budget: int, verbose: int
) -> list[Trial]:
    max_rounds = ceil(_TRIAL_SHARE * budget)
    sizes = [len(fold.validation.y) for fold in folds if fold.validation]
    trials = []
    with progress(verbose, "Trying settings", len(settings) * len(folds)) as advance:
        for setting in settings:
            runs = []
            for fold in folds:
                runs.append(fold.run(setting, _TRIAL_RATE, max_rounds))
                if advance:
                    advance()
            # A fold that has stopped counts as keeping its last score.
            longest = max(run.booster.rounds for run in runs)
            curves = [
                np.pad(run.validation_scores, (0, longest - run.booster.rounds), "edge")
                for run in runs
            ]
            rounds = _enough_rounds(np.average(curves, axis=0, weights=sizes))
            scores = [
                fold.validation_scores(run, rounds) for fold, run in zip(folds, runs, strict=True)
            ]
            stretch = _STRETCH if rounds < _LATE_SHARE * max_rounds else _STRETCH_IF_UNFINISHED
            trials.append(Trial(setting, stretch * _TRIAL_RATE * rounds, np.vstack(scores)))
    return trials


def _enough_rounds(curve: NDArray[np.float64]) -> int:
    """Return where the scores level off. They are negated losses, from before the first round."""
    best = curve[1:].max()
    slack = min(_FLAT_SHARE * -best, _FLAT_SHARE_OF_GAIN * max(best - curve[0], 0.0))
    return 1 + int(np.argmax(curve[1:] >= best - slack))


def best_blend(folds: list[Runner], trials: list[Trial], budget: int) -> Blend:
    """Return the trials whose mean scores best, among those that `budget` rounds can afford."""
    held_out = [fold.validation for fold in folds if fold.validation]
    y = np.concatenate([rows.y for rows in held_out])
    given = [rows.weights for rows in held_out if rows.weights is not None]
    weights = np.concatenate(given) if given else None
    loss = folds[0].init.objective.loss()
    max_rate = _MAX_BLEND_RATE if len(y) > _FEW_ROWS else _MAX_BLEND_RATE_IF_FEW_ROWS
    blends = [
        Blend(chosen, loss.mean(y, np.mean([trial.scores for trial in chosen], axis=0), weights))
        for size in range(1, len(trials) + 1)
        for chosen in combinations(trials, size)
        if size == 1 or sum(trial.length for trial in chosen) <= max_rate * budget
    ]
    bonus = min(_FORGIVEN_ROWS / len(y), _MAX_FORGIVEN_SHARE)
    return min(blends, key=lambda blend: blend.loss * (1 - bonus * len(blend.trials)))
