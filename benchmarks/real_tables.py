"""A tree, a forest and boosting on real tables, whose columns mostly have few distinct values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from statistics import median

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks import libraries, tables
from benchmarks.ensemble_libraries import BUILDERS
from benchmarks.report import Row, at_least
from benchmarks.run import Data, Fit, Group
from benchmarks.trees import SKLEARN, scaled

MAX_ROWS = 120_000
TABLES = [
    *("hypothyroid", "abalone", "higgs_7500", "mushroom", "letter", "california_housing"),
    *tables.LARGE,
]


@dataclass(frozen=True, eq=False)
class Work:
    """A model, its peers, and the ratios to reach against the fastest of them."""

    builders: dict
    params: dict
    peers: list[str]
    worst: float | None = None
    median: float | None = None
    worst_from_frame: float | None = None
    # oneDAL hands a table that has gaps to scikit-learn.
    fills_gaps: bool = False
    # Makes the targets of a regression from its features and its one target.
    targets: Callable = lambda X, y: y


WORKS = {
    "tree": Work(libraries.TREES, {}, [SKLEARN], 15, 27, 8),
    "forest": Work(BUILDERS["RandomForest"], {"n_estimators": 20}, ["oneDAL"], 2.5, 4, 2, True),
    "hist": Work(BUILDERS["HistGradientBoosting"], {}, ["LightGBM", "XGBoost"], 2, 3, 1.5),
}


REGRESSIONS = ["abalone", "california_housing", "diamonds", "flights_3m"]


def other_criterion(criterion, **options):
    return Work(libraries.TREES, {"criterion": criterion}, [SKLEARN], fills_gaps=True, **options)


OTHER_CRITERIA = {
    "entropy": other_criterion("entropy"),
    "poisson": other_criterion("poisson", targets=lambda X, y: y - min(y.min(), 0)),
    "absolute": other_criterion("absolute_error"),
    "outputs": other_criterion("squared_error", targets=lambda X, y: np.c_[y, X[:, :2]]),
}


@cache
def fit_of(work, name, as_frame):
    def workload(scale):
        X, y, kind = tables.load(name, scaled(MAX_ROWS, scale))
        if not as_frame:
            X = tables.as_numbers(X)
            X = np.nan_to_num(X, nan=-1) if work.fills_gaps else X
        X, X_test, y, y_test = train_test_split(
            X, work.targets(X, y), test_size=0.1, random_state=0
        )
        return Data(X, y, X_test, y_test, kind)

    return Fit(workload, work.builders, work.params)


def race(work, name, as_frame, run):
    """The peers always get ready numbers. Only the fastest of them is reported."""

    def measure(library):
        return run.fitted(fit_of(work, name, as_frame and library == "dtrs"), library)

    target = work.worst_from_frame if as_frame else work.worst
    rows = run.race(measure, work.peers, {"fastest": target})
    return min(rows, key=lambda row: row.result or 0)


def one_table(work, name, as_frame, run):
    yield race(work, name, as_frame, run)


def all_tables(work, as_frame, run):
    rows = {name: race(work, name, as_frame, run) for name in TABLES}
    ratios = {name: row.result for name, row in rows.items() if row.result}
    if ratios:
        worst = min(ratios, key=ratios.get)
        target = None if as_frame else at_least(work.median)
        yield Row("median", result=median(ratios.values()), target=target)
        yield Row("worst", worst, result=ratios[worst], target=rows[worst].target)


def cases():
    for short, work in WORKS.items():
        for suffix, as_frame in (("", False), ("-frame", True)):
            for name in TABLES:
                yield f"real-{short}-{name}{suffix}", partial(one_table, work, name, as_frame)
            yield f"real-{short}-all{suffix}", partial(all_tables, work, as_frame)


def criterion_cases():
    for short, work in OTHER_CRITERIA.items():
        for name in TABLES:
            if (name in REGRESSIONS) != (short == "entropy"):
                yield f"real-{short}-{name}", partial(one_table, work, name, False)


GROUPS = {
    "real": Group(
        "A full tree, a forest of 20 and 100 rounds of boosting, on nine tenths of at most"
        f" {MAX_ROWS:,} rows of each table. The peers get float32 numbers; dtrs gets those, and"
        " then the raw frame. The result is the fastest peer's time over dtrs's.",
        dict(cases()),
    ),
    "real-criteria": Group(
        "A full tree on the same tables under the other criteria, with gaps filled. Three outputs"
        " are a table's target and its first two columns.",
        dict(criterion_cases()),
    ),
}
