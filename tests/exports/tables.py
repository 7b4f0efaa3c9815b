"""Awkward tables, and rows that probe a model's every threshold."""

import datetime as dt
import math

import numpy as np
import pyarrow as pa

import dtrs

TEXTS = ["O'Hara", 'say "hi"', "back\\slash", "", " ", "a", "A", "a ", "naïve 木🌳", "two\nlines"]
TEXTS += ["NULL", "nan", "100%", "?", "${x}", "'); --", "007", "7", "`", "{}"]
START = dt.datetime(2021, 10, 30, 22)  # Clocks in Paris go back three hours later.

# Each column's type, and its value at a step. Training has only the even steps from 0 to 38, so
# the others fall on thresholds, beyond the range, or are unseen.
COLUMNS = {
    "short": (pa.float64(), lambda at: round(at * 0.05 - 1, 2)),
    'it\'s "long"': (pa.float64(), lambda at: math.sinh(at - 19.3) / 7),
    "single": (pa.float32(), lambda at: at * 0.1),
    "wild": (
        pa.float64(),
        lambda at: (
            math.copysign(10.0 ** (17 * abs(at - 19) - 310), at - 19)
            if 2 < at < 34
            else (at - 19) * math.inf
        ),
    ),
    "select": (pa.int64(), lambda at: at - 7),
    "large": (pa.int64(), lambda at: 2**60 + at),
    "sparse large": (pa.int64(), lambda at: -(2**62) + at * 10**6),
    "flag": (pa.bool_(), lambda at: at > 20),
    "text`\\": (pa.string(), lambda at: TEXTS[at // 2 % 20] + "!" * (at % 2)),
    "few": (pa.string(), lambda at: "pqr"[at // 2 % 3] * (1 + at % 2)),
    "rank": (pa.string(), lambda at: "zyxwvu?"[at // 2 % 6 if at % 2 == 0 else 6]),
    "code": (pa.int64(), lambda at: at % 10),
    "day": (pa.date32(), lambda at: dt.date(1969, 12, 12) + dt.timedelta(at)),
    "moment": (pa.timestamp("us"), lambda at: START + at * dt.timedelta(seconds=0.25)),
    "instant": (
        pa.timestamp("us", "Europe/Paris"),
        lambda at: START.replace(tzinfo=dt.UTC) + at * dt.timedelta(minutes=10, microseconds=5),
    ),
    "clock": (pa.time64("us"), lambda at: dt.time(12, 0, at + 2, 500 * (at + 2))),
    "wait": (pa.duration("us"), lambda at: (at - 19) * dt.timedelta(hours=7, microseconds=3)),
    "nanos": (pa.timestamp("ns"), lambda at: 1_700_000_000_000_000_981 + at),
}
FLOATS = [name for name, (kind, _) in COLUMNS.items() if kind == pa.float64()]


def table(steps, gaps):
    return pa.table(
        {
            name: pa.array(
                [
                    None if gap else COLUMNS[name][1](at)
                    for at, gap in zip(positions.tolist(), gaps[name], strict=True)
                ],
                COLUMNS[name][0],
            )
            for name, positions in steps.items()
        }
    )


def training(names, rng, rows=150):
    """Return a table, and its first column's steps."""
    steps = {name: 2 * rng.integers(20, size=rows) for name in names}
    X = table(steps, {name: rng.random(rows) < rng.choice([0, 0.15]) for name in names})
    if "rank" in names:
        levels = list("zyxwvu")
        codes = [None if rank is None else levels.index(rank) for rank in X["rank"].to_pylist()]
        ranked = pa.DictionaryArray.from_arrays(pa.array(codes), levels, ordered=True)
        X = X.set_column(names.index("rank"), "rank", ranked)
    return X, steps[names[0]]


def probes(model, names, rng, rows=250):
    steps = {name: rng.integers(-2, 42, size=rows) for name in names}
    X = table(steps, {name: rng.random(rows) < np.linspace(0, 0.9, rows) ** 2 for name in names})
    trees = model._model.trees
    tests = [test for tree in trees for node in tree.branches() for _, test in node]
    for name in set(names).intersection(FLOATS):
        feature = names.index(name)
        on = np.array([test[2] for test in tests if test[:2] == (feature, "<=")] or [0.0])
        near = [on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)]
        values = X[name].to_pylist()
        values[::2] = rng.choice(np.concatenate(near), len(values[::2])).tolist()
        values[1:32:2] = [math.nan, math.inf, -math.inf, -0.0] * 4
        X = X.set_column(feature, name, pa.array(values, pa.float64()))
    return X


SMALL = {"max_leaf_nodes": 12, "random_state": 0}
FOREST = {"n_estimators": 6, **SMALL}
HISTOGRAMS = {"max_iter": 4, "min_samples_leaf": 2, **SMALL}
COSTS_2, COSTS_3 = {(1, 0): 1.25}, [[0, 1, 1.5], [1.5, 0.1, 1], [1, 2, 0]]

# A way to make each kind of model, and its targets' number of classes per output (0: numbers).
MODELS = {
    "tree": (lambda: dtrs.DecisionTreeClassifier(min_samples_leaf=2), [3]),
    "tree of two outputs": (lambda: dtrs.DecisionTreeClassifier(**SMALL), [2, 3]),
    "regression tree": (dtrs.DecisionTreeRegressor, [0]),
    "random tree": (lambda: dtrs.ExtraTreeRegressor(**SMALL), [0, 0]),
    "leaf": (lambda: dtrs.DecisionTreeClassifier(ccp_alpha=9.0), [2]),
    "id3": (dtrs.ID3Classifier, [3]),
    "c45": (lambda: dtrs.C45Classifier(prune=False), [2]),
    "c45 of three classes": (lambda: dtrs.C45Classifier(prune=False, min_samples_leaf=1), [3]),
    "forest": (lambda: dtrs.RandomForestClassifier(4, random_state=0), [3]),
    "forest of two outputs": (lambda: dtrs.ExtraTreesClassifier(**FOREST), [3, 2]),
    "regression forest": (lambda: dtrs.RandomForestRegressor(**FOREST), [0, 0]),
    "extra trees": (lambda: dtrs.ExtraTreesRegressor(**FOREST), [0]),
    "adaboost": (lambda: dtrs.AdaBoostClassifier(n_estimators=8, random_state=0), [3]),
    "binary adaboost": (lambda: dtrs.AdaBoostClassifier(n_estimators=8, random_state=0), [2]),
    "median": (lambda: dtrs.AdaBoostRegressor(n_estimators=6, random_state=0), [0]),
    "boosting": (lambda: dtrs.GradientBoostingRegressor(**FOREST), [0]),
    "exponential": (lambda: dtrs.GradientBoostingClassifier(loss="exponential", **FOREST), [2]),
    "softmax": (lambda: dtrs.GradientBoostingClassifier(n_estimators=3, random_state=0), [4]),
    "logistic": (lambda: dtrs.HistGradientBoostingClassifier(**HISTOGRAMS), [2]),
    "histogram softmax": (lambda: dtrs.HistGradientBoostingClassifier(**HISTOGRAMS), [3]),
    "tree with costs": (lambda: dtrs.DecisionTreeClassifier(costs=COSTS_3, **SMALL), [3]),
    "c45 with costs": (lambda: dtrs.C45Classifier(prune=False, costs=COSTS_2), [2]),
    "forest with costs": (
        lambda: dtrs.RandomForestClassifier(5, random_state=0, costs=COSTS_3),
        [3],
    ),
    "exponential with costs": (
        lambda: dtrs.GradientBoostingClassifier(loss="exponential", costs=COSTS_2, **FOREST),
        [2],
    ),
    "softmax with costs": (
        lambda: dtrs.HistGradientBoostingClassifier(costs=COSTS_3, **HISTOGRAMS),
        [3],
    ),
    "poisson": (lambda: dtrs.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAMS), [0]),
}


def targets(classes, rng, rows):
    """Noise makes trees use every column, and equal counts make classes tie."""
    labels = np.array(["it's", 'a "b"', "c\\", "d"])
    columns = [rng.permutation(rows) % count if count else rng.random(rows) for count in classes]
    if len(columns) > 1:
        return np.column_stack(columns)
    return labels[columns[0]] if classes[0] > 2 else columns[0]


def problem(kind, names, seed):
    """Return a fitted model, and rows to try it on."""
    rng = np.random.default_rng(seed)
    make, classes = MODELS[kind]
    model, (X, steps) = make(), training(names, rng)
    y = targets(classes, rng, len(X))
    if kind.startswith("c45"):  # It does not split on noise.
        periods = {"few": 6, "rank": 12, "code": 10}
        signal = (
            steps % periods[names[0]] // 2 if names[0] in periods else np.digitize(steps, [21, 35])
        )
        y = np.where(rng.random(len(y)) < 0.2, y, np.unique(y)[signal % classes[0]])
    if "code" in names:
        model.set_params(categorical_features=["code"])
    model.fit(X, y)
    return model, probes(model, names, rng)
