"""How well a fit would use more cores than this machine has.

A fit is cut up as for `CORES` threads and run on one. The core times its tasks, and places each as
early as it could start. That gives the parallelism profile: how many tasks are ready at each time.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import libraries, workloads
from benchmarks.report import Row, at_most, duration
from benchmarks.run import Group
from benchmarks.scaling import ensemble
from benchmarks.trees import scaled
from dtrs._native import record_strands

CORES = 16


class Profile(NamedTuple):
    """Consecutive stretches of time, and the number of tasks that are ready in each."""

    seconds: np.ndarray
    tasks: np.ndarray

    def time_on(self, cores):
        """Ready tasks share the cores evenly, as in Eager, Zahorjan and Lazowska (1989)."""
        return float(self.seconds @ np.maximum(self.tasks / cores, 1))

    def serial_time(self):
        return float(self.seconds[self.tasks == 1].sum())


def profile_of(call):
    times = np.array(record_strands(call)).ravel()
    order = np.argsort(times)
    steps = np.where(order % 2, -1, 1)  # A start adds a task, and an end takes one away.
    return Profile(np.diff(times[order]) / 1e9, np.cumsum(steps)[:-1])


def parallelism(build, repeats, serial_share, run):
    fit = partial(build(n_jobs=CORES).fit, *workloads.dense(scaled(1_000_000, run.scale)))
    profile = min((profile_of(fit) for _ in range(repeats)), key=lambda found: found.time_on(CORES))
    work, span, serial = profile.time_on(1), profile.time_on(np.inf), profile.serial_time()
    against = "all work, in %", duration(work)
    yield Row(duration(serial), *against, 100 * serial / work, at_most(serial_share))
    rest, path = work - serial, span - serial
    yield Row(duration(rest), "its longest path", duration(path), rest / path if path else None)
    estimate = profile.time_on(CORES)
    yield Row(duration(work), f"{CORES} cores, estimated", duration(estimate), work / estimate)


tree = partial(libraries.dtrs, "Classifier")

GROUPS = {
    "parallelism": Group(
        "Fits of a million rows, three results each: the share that only one thread can do; the"
        f" mean number of tasks that the rest offers; and the implied speed-up on {CORES} cores.",
        {
            "parallel-depth10": partial(parallelism, partial(tree, max_depth=10), 5, 3),
            "parallel-full": partial(parallelism, tree, 3, 3),
            "parallel-forest": partial(
                parallelism, ensemble("RandomForest", n_estimators=16), 1, 1
            ),
            "parallel-hist": partial(parallelism, ensemble("HistGradientBoosting"), 2, 5),
        },
    )
}
