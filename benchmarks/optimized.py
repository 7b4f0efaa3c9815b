"""Searched trees beside ConTree's optimum, LicketySPLIT and a tuned greedy tree."""

from functools import cache, partial
from statistics import mean, median

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit

import dtrs
from benchmarks import libraries, tables, workloads
from benchmarks.measure import best_time
from benchmarks.report import Row, at_least, at_most, duration
from benchmarks.run import Data, Group, Timed
from benchmarks.trees import SKLEARN, scaled

CONTREE, LICKETYSPLIT = "ConTree", "LicketySPLIT"
MAX_TRAINING_ROWS = 10_000
MAX_TEST_ROWS = 20_000
REGRESSIONS = ["abalone", "california_housing", "diamonds", "flights_3m"]
ALL_TABLES = tables.SMALL + tables.LARGE
CLASSIFICATIONS = [name for name in ALL_TABLES if name not in REGRESSIONS]
# The tables that ConTree solves within a minute.
SOLVABLE = [
    *("car", "house_votes_84", "soybean", "mushroom", "titanic", "credit_g", "hypothyroid"),
    *("skin", "adult", "letter", "bank_marketing"),
]
SLOW_SECONDS = 5
CURVE_TABLES = ["adult", "covertype_93k", "skin", "letter", "diamonds", "bank_marketing"]
CURVE_LEAVES = [4, 8, 16, 32]
SMALL_TABLE_SPLITS = 3


@cache
def splits_of(name, scale):
    """Return random splits of a table into two thirds for training and the rest, within limits."""
    X, y, kind = tables.load(name, scaled(MAX_TRAINING_ROWS + MAX_TEST_ROWS, scale))
    n_train = min(scaled(MAX_TRAINING_ROWS, scale), 2 * len(y) // 3)
    # One split of a small table says little.
    n_splits = SMALL_TABLE_SPLITS if len(y) < MAX_TRAINING_ROWS else 1
    splitter = ShuffleSplit(n_splits, train_size=n_train, random_state=0)
    return [
        Data(X.iloc[train], y[train], X.iloc[test], y[test], kind)
        for train, test in splitter.split(X)
    ]


def training_numbers(name, scale):
    """Return rows that the solvers take: no gaps, and classes numbered without holes."""
    data = splits_of(name, scale)[0]
    X = np.nan_to_num(tables.as_numbers(data.X, np.float64), nan=-1)
    return X, np.unique(data.y, return_inverse=True)[1]


def binarised(X, bins=32):
    """Return a flag for each edge between each column's quantile bins."""
    flags = [
        column <= edge
        for column in X.T
        for edge in np.unique(np.quantile(column, np.arange(1, bins) / bins, method="lower"))
        if edge < column.max()
    ]
    return np.column_stack(flags).astype(np.uint8)


def on_training_rows(name, depth, scale, library):
    X, y = training_numbers(name, scale)
    if library == CONTREE:
        model = libraries.estimator("pycontree", "ConTree", max_depth=depth)
    elif library == LICKETYSPLIT:
        params = {"lambda_leaf": 0.0, "depth_budget": depth}
        model = libraries.estimator("licketysplit", "LicketySPLITClassifier", **params)
        X = binarised(X)
    else:
        model = dtrs.OptimizedTreeClassifier(max_depth=depth, cv=None, n_jobs=1)
    seconds = best_time(lambda: model.fit(X, y), budget=0.2)
    return Timed(seconds, float(np.mean(model.predict(X) == y)), model)


def races(run, names, depth, peer):
    """Yield each table's name, its report row, and the peer's time in seconds."""
    for name in names:
        measure = cache(partial(on_training_rows, name, depth, run.scale))
        for row in run.race(measure, [peer], {}):
            seconds = measure(peer).seconds if row.result else None
            yield Row(row.ours, name, row.theirs, row.result, scores=row.scores), seconds


def points_ahead(rows):
    return [100 * (row.scores[0] - row.scores[1]) for row in rows]


def against_contree(run):
    rows, ratios = [], []
    for row, seconds in races(run, SOLVABLE, 3, CONTREE):
        yield row
        rows += [row] if seconds else []
        ratios += [row.result] if seconds and seconds > SLOW_SECONDS else []
    if rows:
        gaps = [-points for points in points_ahead(rows)]
        yield Row("worst", "points behind", result=max(gaps), target=at_most(0.15))
        yield Row("mean", "points behind", result=mean(gaps), target=at_most(0.03))
    if ratios:
        yield Row("worst", f"over {SLOW_SECONDS} s", result=min(ratios), target=at_least(50))
        yield Row("median", f"over {SLOW_SECONDS} s", result=median(ratios), target=at_least(200))


def against_licketysplit(run):
    rows = []
    for row, seconds in races(run, CLASSIFICATIONS, 4, LICKETYSPLIT):
        yield row
        rows += [row] if seconds else []
    if rows:
        yield Row("worst", "points ahead", result=min(points_ahead(rows)), target=at_least(0))
        yield Row("mean", "points ahead", result=mean(points_ahead(rows)))
        yield Row("median", result=median(row.result for row in rows), target=at_least(3))


def tuned_greedy(kind, **budget):
    grid = {"min_samples_leaf": [1, 5, 20, 50]}
    if kind == "Classifier":
        grid["criterion"] = ["gini", "entropy"]
    folds = KFold(5, shuffle=True, random_state=0)
    return GridSearchCV(libraries.dtrs(kind, n_jobs=1, **budget), grid, cv=folds)


def held_out(name, scale, **budget):
    """Compare the searched tree's held-out score with the tuned greedy tree's, in points."""
    seconds, scores = [], []
    for data in splits_of(name, scale):
        searched = getattr(dtrs, f"OptimizedTree{data.kind}")(n_jobs=1, **budget)
        seconds.append(best_time(partial(searched.fit, data.X, data.y), budget=0))
        greedy = tuned_greedy(data.kind, **budget).fit(data.X, data.y)
        scores.append([model.score(data.X_test, data.y_test) for model in (searched, greedy)])
    ours, theirs = np.mean(scores, axis=0)
    return Row(duration(mean(seconds)), name, result=100 * (ours - theirs), scores=(ours, theirs))


def against_greedy(mean_gain, run, **budget):
    gains = []
    for name in ALL_TABLES:
        row = held_out(name, run.scale, **budget)
        gains.append(row.result)
        yield row
    yield Row("mean", result=mean(gains), target=at_least(mean_gain))
    yield Row("worst", result=min(gains), target=at_least(-0.5))


def by_leaves(run):
    for name in CURVE_TABLES:
        for leaves in CURVE_LEAVES:
            row = held_out(name, run.scale, max_leaf_nodes=leaves)
            yield Row(row.ours, name, f"{leaves} leaves", row.result, scores=row.scores)


def million_rows(run):
    X, y = workloads.dense(scaled(1_000_000, run.scale))
    X_test, y_test = workloads.dense(100_000, seed=1)

    def measure(library):
        model = dtrs.OptimizedTreeClassifier()
        if library == SKLEARN:
            model = libraries.scikit_learn("Classifier", max_leaf_nodes=16)
        return Timed(best_time(lambda: model.fit(X, y)), model.score(X_test, y_test), model)

    return run.race(measure, [SKLEARN], {SKLEARN: 3})


GROUPS = {
    "solvers": Group(
        f"OptimizedTreeClassifier with cv=None, on one thread and at most {MAX_TRAINING_ROWS:,}"
        " rows. The result is the peer's time over dtrs's, and the scores are training accuracies."
        " LicketySPLIT gets 32 bins, ready made.",
        {"contree-depth3": against_contree, "licketysplit-depth4": against_licketysplit},
    ),
    "optimized": Group(
        "OptimizedTree with its defaults. On real tables it has one thread, and the result is its"
        " held-out accuracy or R² less that of a greedy tree whose criterion and min_samples_leaf"
        " are cross-validated, in points. On a million rows it is scikit-learn's time over dtrs's.",
        {
            "optimized-16-leaves": partial(against_greedy, 0.8, max_leaf_nodes=16),
            "optimized-depth4": partial(against_greedy, 1.3, max_depth=4),
            "optimized-by-leaves": by_leaves,
            "optimized-1m": million_rows,
        },
    ),
}
