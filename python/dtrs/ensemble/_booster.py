"""The loop of gradient boosting, for both kinds of it, in memory or on a cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.training import Targets, TrainingRows
from dtrs._model import FittedModel, Scores
from dtrs._model.stages import rounds_of_sum, sum_of_rounds
from dtrs._storage import register_named_tuple
from dtrs._utils.parameters import RandomState
from dtrs._utils.progress import progress
from dtrs._utils.threads import thread_count
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._members import Member, core_seeds, draw_states
from dtrs.ensemble._stopping import Rows
from dtrs.tree import DecisionTreeRegressor

# The most rounds in one call to the core, which takes their seeds in advance. Without batches, a
# huge `max_iter` would cost time and memory even if early stopping came long before it.
_ROUNDS_PER_CALL = 10_000
# Threads trade histograms at every split, so they need this many times the usual work to pay.
_HISTOGRAM_WORK_FACTOR = 3


class BoosterSettings(NamedTuple):
    """The estimator's parameters that the loop needs."""

    learning_rate: float
    random_state: RandomState
    n_jobs: int | None
    verbose: int
    cover: Literal["weight", "rows"]
    seeds_of: Callable[[list[int]], list[int]] = core_seeds  # Given the rounds' random states.


class _TrackedRows(NamedTuple):
    features: _native._Features
    scores: Scores
    threads: int


@register_named_tuple("losses")
class Losses(NamedTuple):
    """A round's mean losses: on its own rows, and on those that it left out, before and after."""

    training: float
    left_out_before: float
    left_out_after: float


class Booster:
    """A model in the making, and the rows whose scores are kept up to date with it."""

    def __init__(self, settings: BoosterSettings, init: BoostingInit, schema: Schema) -> None:
        self.settings, self.init, self.schema = settings, init, schema
        self.trees: list[_native.Tree] = []
        self.weights: list[float] = []
        self.members: list[Member] = []
        self._tracked: list[_TrackedRows] = []

    def resume(self, model: FittedModel, members: list[Member]) -> None:
        """Go on from the rounds of an earlier fit."""
        self.trees = model.recoded(self.schema).trees
        self.weights = model.tree_weights
        self.members = list(members)

    @property
    def n_scores(self) -> int:
        return len(self.init.base)

    @property
    def rounds(self) -> int:
        return len(self.trees) // self.n_scores

    def model(self) -> FittedModel:
        objective = self.init.objective
        core = _native.Ensemble(
            self.trees, self.weights, "sum", self.init.base, objective.link, objective.link_scale
        )
        classes = [] if self.init.classes is None else [self.init.classes]
        return FittedModel(core, self.schema, classes, cover=self.settings.cover)

    def scores(self, rows: Rows) -> Scores:
        """Return the scores so far, summed in the order in which boosting sums them."""
        threads = thread_count(self.settings.n_jobs, len(rows.y) * len(self.trees))
        if self.trees and self.init.estimator is None:
            so_far = _native.Ensemble(self.trees, self.weights, "sum", self.init.base)
            return so_far.scores(rows.features, threads)
        scores = self.init.scores(lambda: rows.X, len(rows.y))
        for step in rounds_of_sum(self.trees, self.weights, self.n_scores):
            scores += step.scores(rows.features, threads)
        return scores

    def track_scores(self, rows: Rows) -> Scores:
        """Return the rows' scores, in an array that each round updates."""
        scores = self.scores(rows)
        threads = thread_count(self.settings.n_jobs, len(rows.y))
        self._tracked.append(_TrackedRows(rows.features, scores, threads))
        return scores

    def track_loss(self, rows: Rows) -> Callable[[], float]:
        """Return a function that gives the rows' mean loss after the latest round."""
        loss, scores = self.init.objective.loss(), self.track_scores(rows)
        return lambda: loss.mean(rows.y, scores, rows.weights)

    def run(
        self,
        training: Rows,
        template: DecisionTreeRegressor,
        total_rounds: int,
        should_stop: Callable[[Losses], bool] | None,
        subsample: float = 1.0,
        newton: _native.Newton | None = None,
        measure_losses: bool = True,
    ) -> None:
        """Boost on rows in memory. Without `measure_losses`, `should_stop` is given NaN."""
        settings, n_rows = self.settings, len(training.y)
        # A round's trees are grown side by side.
        cells = n_rows * self.schema.n_features * self.n_scores
        if newton is not None:
            cells //= _HISTOGRAM_WORK_FACTOR
        start = self.init.base[0] if self.init.estimator is None else None
        objective = self.init.objective

        def fit(
            params: _native.TreeParams, seeds: list[int], on_round: Callable[..., bool]
        ) -> None:
            is_constant = not self.trees and self.init.estimator is None
            _native.fit_boosting(
                TrainingRows(training.features, training.y[:, np.newaxis], training.weights),
                params,
                thread_count(settings.n_jobs, cells),
                seeds=seeds,
                ccp_alpha=float(template.ccp_alpha),
                loss=objective.training_loss(training.y, training.weights, start, self.rounds),
                initial_scores=np.array([self.init.base]) if is_constant else self.scores(training),
                learning_rate=float(settings.learning_rate),
                subsample=float(subsample),
                newton=newton,
                measure_losses=measure_losses and should_stop is not None,
                on_round=on_round,
            )

        self.run_with(fit, n_rows, template, total_rounds, should_stop, _ROUNDS_PER_CALL)

    def run_with(
        self,
        fit: Callable[[_native.TreeParams, list[int], Callable[..., bool]], None],
        n_rows: int,
        template: DecisionTreeRegressor,
        total_rounds: int,
        should_stop: Callable[[Losses], bool] | None,
        batch: int,
    ) -> None:
        """Have `fit` boost until there are `total_rounds`, or `should_stop` says so after one.

        `fit` gets `batch` rounds at a time, and goes on from the trees so far as a warm start does.
        """
        settings = self.settings
        if self.rounds >= total_rounds:
            return
        learning_rate, stopped = float(settings.learning_rate), False
        states: deque[int] = deque()

        def on_round(trees: list[_native.Tree], **losses: float) -> bool:
            nonlocal stopped
            weights = [learning_rate] * len(trees)
            self.trees += trees
            self.weights += weights
            self.members += [Member(template, states.popleft())] * len(trees)
            for features, scores, threads in self._tracked:
                scores += sum_of_rounds(trees, weights, self.n_scores).scores(features, threads)
            if advance:
                advance()
            stopped = should_stop is not None and bool(should_stop(Losses(**losses)))
            return stopped

        params = template._params(n_rows, self.schema, Targets.without_rows([]))
        with progress(settings.verbose, "Boosting", total_rounds - self.rounds) as advance:
            while not stopped and (left := total_rounds - self.rounds):
                # Skip the states of earlier rounds, and the first, which seeds the held-out rows.
                drawn = draw_states(settings.random_state, min(left, batch), 1 + self.rounds)
                states.extend(drawn)
                fit(params, settings.seeds_of(drawn), on_round)
