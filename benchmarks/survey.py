"""Three learners on inputs that nothing was tuned to, each against its fastest peer."""

from functools import partial

import numpy as np

from benchmarks import inputs, libraries
from benchmarks.ensemble_libraries import BUILDERS
from benchmarks.libraries import QUANTISED
from benchmarks.measure import best_time
from benchmarks.report import Row, at_least, duration
from benchmarks.run import Group
from benchmarks.trees import SKLEARN, scaled

ROWS = 50_000
BUDGET = 0.15

# Each learner's builders, its peers and their common parameters.
LEARNERS = {
    "tree": (libraries.TREES, [SKLEARN, "oneDAL"], {"max_depth": None}),
    "forest": (BUILDERS["RandomForest"], ["oneDAL"], {"n_estimators": 16}),
    "hist": (BUILDERS["HistGradientBoosting"], ["LightGBM", QUANTISED, "XGBoost"], {}),
}
# Boosters run a quarter of their rounds, and fewer where each has a tree per class.
ROUNDS = 25


def build(learner, library, y):
    builders, _, params = LEARNERS[learner]
    model = builders[library]("Regressor" if y.dtype.kind == "f" else "Classifier", **params)
    if learner == "hist":
        rounds = ROUNDS if y.dtype.kind == "f" or y.max() < 9 else ROUNDS // 5
        model.set_params(**{"max_iter" if library == "dtrs" else "n_estimators": rounds})
    return model.set_params(enable_categorical=True) if library == "XGBoost" else model


def case(learner, make, run):
    X, y, weights = make(scaled(ROWS, run.scale))
    y = y if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]
    times = {}
    for library in ["dtrs", *(peer for peer in LEARNERS[learner][1] if peer in run.peers)]:
        model = build(learner, library, y)
        fit = best_time(partial(model.fit, X, y, sample_weight=weights), BUDGET)
        times[library] = fit, best_time(partial(model.predict, X), BUDGET / 3)
    ours = times.pop("dtrs")
    for step, name in enumerate(["fit", "predict"]):
        peer = min(times, key=lambda peer: times[peer][step], default=None)
        if peer is None:
            yield Row(duration(ours[step]), name)
            continue
        theirs = times[peer][step]
        against = f"{name}: {peer}"
        yield Row(duration(ours[step]), against, duration(theirs), theirs / ours[step], at_least(1))


def cases(makers):
    return {
        f"{learner}/{name}": partial(case, learner, make)
        for name, make in makers.items()
        for learner in LEARNERS
    }


METHOD = "A full tree, 16 trees and 25 rounds, on 50,000 rows (a fifth of them if wide), {}."
GROUPS = {
    "containers": Group(METHOD.format("in each container"), cases(inputs.CONTAINERS)),
    "shapes": Group(METHOD.format("of awkward tables"), cases(inputs.SHAPES)),
    "tables": Group(METHOD.format("at most, of the real tables"), cases(inputs.TABLES)),
}
