"""From the rows to the final runs: which rows are held out, and what rate and rounds follow."""

from __future__ import annotations

from dataclasses import replace
from math import ceil, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs.ensemble._auto.folds import Groups, deal_folds
from dtrs.ensemble._auto.runs import Run, Runner, Task
from dtrs.ensemble._auto.search import best_blend, try_settings
from dtrs.ensemble._auto.settings import round_budget, settings_for
from dtrs.ensemble._members import Member
from dtrs.ensemble._stopping import Rows, stratified_sample

_FOLDS = 5
_SEEDS_PER_FOLD = 10  # Each of its runs takes the next seed.
# Folds are tried until they hold this many rows.
_VALIDATED_ROWS = 2000
# A larger table has its trials on a sample. Its final runs then find their own length, on one row
# in so many, or on the most that are worth holding out.
_MAX_TRIED_ROWS = 100_000
_SAMPLED_ROWS = 50_000
_LARGE_TABLE_FOLDS = 20
_MAX_HELD_OUT_ROWS = 200_000
# A run's best length grows about as this power of the number of rows.
_LENGTH_POWER = 0.3
# With this many rows times classes, the shallow setting is not worth its trial.
_MANY_SCORES = 80_000

_MIN_RATE = 0.06
_MAX_RATE = 0.4
# For a table that is too small to hold any row out.
_UNTRIED_LENGTH = 5.0


class Plan(NamedTuple):
    """The final runs."""

    lengths: dict[str, float]  # By the name of a setting.
    validation_loss: float


class BlendedRuns(NamedTuple):
    """The final runs as one sum of trees, for the table as the user gave it."""

    runs: list[Run]
    base: list[float]
    trees: list[_native.Tree]
    weights: list[float]
    members: list[Member]
    validation_loss: float


class _Round(NamedTuple):
    progress: float  # How far through its run it is.
    trees: list[_native.Tree]
    weight: float
    member: Member


def fit_runs(
    task: Task, rows: Rows, validation: Rows | None, groups: Groups, effort: float, verbose: int
) -> BlendedRuns:
    n_rows, objective = len(rows.weighted()), task.init.objective
    budget = round_budget(objective.n_scores, task.schema, effort)
    is_large = n_rows > _MAX_TRIED_ROWS
    if is_large and validation is None:
        n_folds = max(_LARGE_TABLE_FOLDS, n_rows // _MAX_HELD_OUT_ROWS)
        held_out = np.flatnonzero(_folds(task, rows, groups, n_folds) == 0)
        if 0 < len(held_out) < n_rows:
            rows, validation = rows.hold_out(held_out)
    runner = Runner(task, rows, validation, groups, task.init.split_seed)

    if is_large:
        folds = _cross_validation(task, *_sample(task, rows, groups), effort)
    else:
        folds = [runner] if validation else _cross_validation(task, rows, groups, effort)
    plan = _plan(task, folds, n_rows, budget, verbose)

    total_length = sum(plan.lengths.values())
    rate = min(max(total_length / budget, _MIN_RATE / effort), _MAX_RATE)
    runs = []
    for setting in settings_for(n_rows, task.schema.n_features, objective):
        if length := plan.lengths.get(setting.name):
            affordable = budget * length / total_length
            # A run that is watched stops by itself.
            rounds = affordable if validation else min(length / rate, affordable)
            runs.append(runner.run(setting, rate, ceil(rounds), verbose))
    return _blended(runner, runs, plan.validation_loss)


def _folds(task: Task, rows: Rows, groups: Groups, n_folds: int) -> NDArray[np.int16]:
    by_class = task.init.classes is not None
    if task.init.objective.link == "exp":  # Training needs a positive target, as it does a class.
        rows, by_class = replace(rows, y=np.sign(rows.y)), True
    return deal_folds(rows, groups, n_folds, task.init.split_seed, by_class=by_class)


def _sample(task: Task, rows: Rows, groups: Groups) -> tuple[Rows, Groups]:
    seed, by_class = task.init.split_seed, task.init.classes is not None
    sampled = stratified_sample(rows, _SAMPLED_ROWS, seed, by_class=by_class, may_take_fewer=True)
    return rows.take(sampled), None if groups is None else groups[sampled]


def _cross_validation(task: Task, rows: Rows, groups: Groups, effort: float) -> list[Runner]:
    if task.init.objective.link == "exp" and not rows.y.any():  # A sample missed every positive.
        return []
    folds, n_rows = _folds(task, rows, groups, _FOLDS), len(rows.weighted())
    runners: list[Runner] = []
    n_validated = 0
    for fold in range(_FOLDS):
        held_out = np.flatnonzero(folds == fold)
        if 0 < len(held_out) < n_rows and n_validated < _VALIDATED_ROWS * effort:
            seed = task.init.split_seed + _SEEDS_PER_FOLD * (fold + 1)
            runners.append(Runner(task, *rows.hold_out(held_out), groups, seed))
            n_validated += len(held_out)
    return runners


def _plan(task: Task, folds: list[Runner], n_rows: int, budget: int, verbose: int) -> Plan:
    if not folds:
        return Plan({"deep": _UNTRIED_LENGTH}, nan)
    objective = task.init.objective
    n_tried = n_rows if n_rows <= _MAX_TRIED_ROWS else _SAMPLED_ROWS
    settings = settings_for(n_tried, task.schema.n_features, objective)
    if objective.n_scores > 1 and n_tried * objective.n_scores > _MANY_SCORES:
        settings = [setting for setting in settings if setting.name != "shallow"]
    # Rounded, since a power's last bit may differ between machines.
    growth = round((n_rows / n_tried) ** _LENGTH_POWER, 2)
    trials = try_settings(folds, settings, budget, verbose)
    trials = [trial._replace(length=growth * trial.length) for trial in trials]
    blend = best_blend(folds, trials, budget)
    return Plan({trial.setting.name: trial.length for trial in blend.trials}, blend.loss)


def _blended(runner: Runner, runs: list[Run], validation_loss: float) -> BlendedRuns:
    """Average the runs. Their rounds alternate, so that any first rounds are a blend too."""
    task, n_scores = runner.task, len(runner.init.base)
    rounds = []
    for run in runs:
        n_rounds, weight = run.best_rounds, run.learning_rate / len(runs)
        trees = runner.encoded.decode(run.trees(n_rounds))
        template = task.template(run.setting, task.schema.n_features)
        for index in range(n_rounds):
            first = index * n_scores
            member = run.booster.members[first]._replace(template=template)
            rounds.append(_Round(index / n_rounds, trees[first : first + n_scores], weight, member))
    rounds.sort(key=lambda one: one.progress)
    return BlendedRuns(
        runs,
        runner.init.base,
        [tree for one in rounds for tree in one.trees],
        [one.weight for one in rounds for _ in one.trees],
        [one.member for one in rounds for _ in one.trees],
        validation_loss,
    )
