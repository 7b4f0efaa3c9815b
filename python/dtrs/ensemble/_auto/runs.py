"""Runs of histogram boosting on one set of training rows."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from dtrs import _native
from dtrs._input import Schema
from dtrs._model import Scores
from dtrs._utils.threads import thread_count
from dtrs.ensemble._auto.encodings import LevelEncoding, encode_levels
from dtrs.ensemble._auto.folds import Groups
from dtrs.ensemble._auto.settings import Setting
from dtrs.ensemble._booster import Booster, BoosterSettings
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._stopping import EarlyStopping, Rows, best_round, no_recent_best
from dtrs.tree import DecisionTreeRegressor

# A run ends when its best round is this far back: a sum of rates, plus a share of its rounds.
_PATIENT_STEPS = 2.0
_PATIENT_SHARE = 0.15
# A gain of less than this share of the first loss is none.
_TOLERANCE = 1e-6
# The model whose residuals are encoded. It is too small to fit the rows' own noise.
_ROUGH = Setting("rough", 6, None, 20, 1.0, 1.0, 20.0)
_ROUGH_RATE = 0.35
_ROUGH_ROUNDS = 12


class Task(NamedTuple):
    """What all the runs of one fit have in common."""

    schema: Schema
    init: BoostingInit
    monotonic: list[int]  # A sign for each feature, or empty.
    interactions: list[list[int]]
    n_jobs: int | None

    def template(self, setting: Setting, n_features: int) -> DecisionTreeRegressor:
        """Return the parameters of a tree. Features beyond the schema's are encodings."""
        signs = self.monotonic + [0] * (n_features - len(self.monotonic))
        return DecisionTreeRegressor(
            max_leaf_nodes=setting.max_leaf_nodes,
            max_depth=setting.max_depth,
            min_samples_leaf=setting.min_samples_leaf,
            max_features=ceil(setting.max_features * n_features),
            max_bins=255,
            monotonic_cst=signs if self.monotonic else None,
        )


@dataclass
class Run:
    setting: Setting
    learning_rate: float
    booster: Booster
    validation_scores: list[float]  # At the start and after each round, if rows were watched.

    @property
    def best_rounds(self) -> int:
        return best_round(self.validation_scores, self.booster.rounds)

    def trees(self, rounds: int) -> list[_native.Tree]:
        return self.booster.trees[: rounds * self.booster.n_scores]


class Runner:
    """Training rows and any validation rows, encoded by the training rows alone."""

    def __init__(
        self, task: Task, training: Rows, validation: Rows | None, groups: Groups, seed: int
    ) -> None:
        objective = task.init.objective
        self.task, self._seed = task, seed
        self.init = task.init._replace(base=objective.loss().baseline(training.y, training.weights))
        weights = training.weights
        self._mean_weight = 1.0 if weights is None else float(weights[weights > 0].mean())
        self.encoded = encode_levels(
            training, task.schema, objective, groups, seed, self._predict_roughly
        )
        self.validation = self.encoded.encode(validation) if validation else None

    def run(self, setting: Setting, rate: float, max_rounds: int, verbose: int = 0) -> Run:
        """Boost for `max_rounds`, or until the validation rows no longer gain."""
        task, schema = self.task, self.encoded.schema
        booster = self._booster(rate, schema, verbose)
        stopping = None
        if self.validation:
            loss = booster.track_loss(self.validation)
            tolerance = _TOLERANCE * loss()

            def has_stalled(scores: list[float]) -> bool:
                patience = ceil(_PATIENT_STEPS / rate + _PATIENT_SHARE * len(scores))
                return no_recent_best(scores, patience, tolerance)

            stopping = EarlyStopping(has_stalled, None, lambda: -loss(), [], [-loss()])
        booster.run(
            self.encoded.rows,
            task.template(setting, schema.n_features),
            max_rounds,
            stopping,
            newton=self._newton(setting, self.encoded.encodings),
            measure_losses=False,
        )
        return Run(setting, rate, booster, stopping.validation_scores if stopping else [])

    def validation_scores(self, run: Run, rounds: int) -> Scores:
        """Return the validation rows' scores after so many rounds, or all that the run has."""
        assert self.validation
        trees = run.trees(rounds)
        model = _native.Ensemble(trees, [run.learning_rate] * len(trees), "sum", self.init.base)
        threads = thread_count(self.task.n_jobs, len(self.validation.y) * len(trees))
        return model.scores(self.validation.features, threads)

    def _predict_roughly(self, rows: Rows, schema: Schema) -> Scores:
        booster = self._booster(_ROUGH_RATE, schema, 0)
        template = self.task.template(_ROUGH, schema.n_features)
        booster.run(rows, template, _ROUGH_ROUNDS, None, newton=self._newton(_ROUGH, []))
        return booster.model().core.link(booster.scores(rows))

    def _booster(self, rate: float, schema: Schema, verbose: int) -> Booster:
        self._seed += 1
        n_jobs = self.task.n_jobs
        settings = BoosterSettings(rate, self._seed, n_jobs, verbose, "rows", seeds_of=list)
        return Booster(settings, self.init, schema)

    def _newton(self, setting: Setting, encodings: list[LevelEncoding]) -> _native.Newton:
        numbered = list(enumerate(encodings, self.task.schema.n_features))
        # Only the hessians of classes have a scale that does not depend on the targets.
        l2 = 0.0 if self.init.classes is None else setting.l2_regularization * self._mean_weight
        return {
            "l2_regularization": l2,
            "interactions": [
                group + [index for index, encoding in numbered if encoding.feature in group]
                for group in self.task.interactions
            ],
            "random_splits": setting.random_splits,
            "smoothing_rows": setting.smoothing_rows,
        }
