"""The speed, memory and accuracy cases of the ensembles."""

import pickle
from functools import partial

import numpy as np
from sklearn.model_selection import KFold

from benchmarks import tables, workloads
from benchmarks.accuracy import difference, fold_scores, native_against_ordinal
from benchmarks.ensemble_libraries import BUILDERS, namesakes
from benchmarks.libraries import QUANTISED
from benchmarks.measure import extra_peak_bytes, in_a_new_process
from benchmarks.report import Row, at_least, at_most
from benchmarks.run import Fit, Group
from benchmarks.trees import SKLEARN, dense, predicting, real, scaled, two_threads

BOOSTERS = ["LightGBM", QUANTISED, "XGBoost"]

# Each family's short name, parameters, peers, and the ratios that its fit has to reach.
FAMILIES = {
    "RandomForest": ("forest", {"n_estimators": 50}, [SKLEARN, "oneDAL"], {"oneDAL": 2.5}),
    "ExtraTrees": ("extra", {"n_estimators": 50}, ["oneDAL"], {"oneDAL": 2.5}),
    "HistGradientBoosting": ("hist", {}, [SKLEARN, *BOOSTERS], {"fastest": 2}),
    "GradientBoosting": ("gradient", {}, [SKLEARN], {SKLEARN: 40}),
    "AdaBoost": ("ada", {}, [SKLEARN], {SKLEARN: 40}),
}
ROWS = {"forest": 200_000, "extra": 200_000, "hist": 1_000_000, "gradient": 50_000, "ada": 50_000}


def ensemble(family, workload):
    return Fit(workload, BUILDERS[family], FAMILIES[family][1])


def fitting(family, fit):
    *_, peers, targets = FAMILIES[family]
    return lambda run: run.race(partial(run.fitted, fit), peers, targets)


def without_gaps(workload):
    """Fill the gaps: scikit-learn's boosters refuse them, and oneDAL hands them to scikit-learn."""

    def filled(scale):
        data = workload(scale)
        return data._replace(
            X=np.nan_to_num(data.X, nan=-1), X_test=np.nan_to_num(data.X_test, nan=-1)
        )

    return filled


def by_family(case):
    return {short: partial(case, family) for family, (short, *_) in FAMILIES.items()}


def generated_fits(suffix, share=1.0, **options):
    return {
        f"{short}{suffix}": (family, ensemble(family, dense(int(ROWS[short] * share), **options)))
        for family, (short, *_) in FAMILIES.items()
    }


BINARY = generated_fits("")
VARIANTS = generated_fits("-regression", 0.5, target="regression") | generated_fits(
    "-7-classes", 0.3, target=7
)
REAL = {
    f"{short}-{name}": (family, ensemble(family, workload))
    for name, workload in ((name, without_gaps(real(name))) for name in tables.LARGE)
    for family, (short, *_) in FAMILIES.items()
    # On these two, the peers' forests need many gigabytes and their exact boosters many minutes.
    if short == "hist" or name not in ("babynames", "flights_3m")
}


def fits(cases):
    return {name: fitting(*case) for name, case in cases.items()}


def predictions(cases):
    return {
        f"{name}-predict": predicting(fit, FAMILIES[family][2], {"fastest": 2}, rows=500_000)
        for name, (family, fit) in cases.items()
    }


def boosting(rows, **params):
    return Fit(dense(rows), BUILDERS["HistGradientBoosting"], params)


# Memory


def model_size(family, kind):
    def case(run):
        target = "binary" if kind == "Classifier" else "regression"
        X, y = workloads.dense(scaled(20_000, run.scale), target=target)
        forests = [build(kind, n_estimators=10).fit(X, y) for build in namesakes(family).values()]
        ours, theirs = (
            len(pickle.dumps(forest)) / sum(tree.tree_.node_count for tree in forest)
            for forest in forests
        )
        yield Row(f"{ours:.1f} B", SKLEARN, f"{theirs:.1f} B", ours / theirs, at_most(1 / 3))

    return case


def bytes_beyond_the_model(family, rows, params):
    X, y = workloads.dense(rows)
    model = BUILDERS[family]["dtrs"]("Classifier", **params)
    return extra_peak_bytes(lambda: model.fit(X, y)) - len(pickle.dumps(model))


def training_memory(family, size, **params):
    def case(run):
        peaks = []
        for trees in (200, 20):
            arguments = family, scaled(200_000, run.scale), {size: trees, **params}
            peaks.append(in_a_new_process(bytes_beyond_the_model, *arguments))
        many, few = (f"{peak / 1e6:.0f} MB" for peak in peaks)
        yield Row(many, "a tenth of the trees", few, peaks[0] / peaks[1], at_most(1.2))

    return case


# Accuracy


def cross_validated(family, library, kind, X, y):
    # Without early stopping, whose different draws of held-out rows would only add noise.
    model = BUILDERS[family][library](kind)
    return fold_scores(model, X, y, KFold(5, shuffle=True, random_state=0))


def accuracy_tables(run):
    for name in tables.SMALL + tables.LARGE:
        table, y, kind = tables.load(name, scaled(20_000, run.scale))
        # scikit-learn's HistGradientBoosting fails on a column that has no values.
        yield name, table.dropna(axis="columns", how="all"), y, kind


def against_scikit_learn(family, run):
    scores = []
    for name, table, y, kind in accuracy_tables(run):
        X = tables.as_numbers(table)
        if family in ("AdaBoost", "GradientBoosting"):  # scikit-learn's refuse gaps.
            X = np.nan_to_num(X, nan=-1)
        scores.append([cross_validated(family, lib, kind, X, y).score for lib in ("dtrs", SKLEARN)])
        yield difference(name, *scores[-1], at_least(-0.01))
    yield difference("mean", *np.mean(scores, axis=0), at_least(-0.002))


def against_ordinal_codes(family, run):
    def results():
        for name, table, y, kind in accuracy_tables(run):
            if tables.string_columns(table):
                inputs = table, tables.as_numbers(table, np.float64)
                yield name, *(cross_validated(family, "dtrs", kind, X, y) for X in inputs)

    return native_against_ordinal(results(), at_least(0), at_most(0))


GROUPS = {
    "ensembles": Group(
        "Two classes. Forests of 50 trees on 200,000 rows; 100 rounds of 31 leaves on a million;"
        " GradientBoosting and AdaBoost with their defaults on 50,000. Prediction is of the"
        " training rows, 500,000 at most. The result is the peer's time over dtrs's.",
        fits(BINARY) | predictions(BINARY),
    ),
    "ensemble-variants": Group(
        "The same, for regression on half of the rows and seven classes on 30% of them.",
        fits(VARIANTS) | predictions(VARIANTS),
    ),
    "ensemble-real": Group(
        "The same, on nine tenths of each table as float32, with gaps filled.", fits(REAL)
    ),
    "ensemble-threads": Group(
        "Histogram boosting on small tables. The result is one thread's time over two threads'.",
        {
            "one-thread-hist-6k": two_threads(partial(boosting, 6_000), 1.4),
            "one-thread-hist-46k": two_threads(partial(boosting, 46_000), 1.7),
        },
    ),
    "ensemble-memory": Group(
        "Pickled bytes per node, over scikit-learn's; and the extra peak memory of a fit of 200"
        " trees on 200,000 rows, less the model's pickle, over that of 20 trees.",
        {
            "forest-size": model_size("RandomForest", "Classifier"),
            "forest-regression-size": model_size("RandomForest", "Regressor"),
            "extra-size": model_size("ExtraTrees", "Classifier"),
            "forest-peak": training_memory("RandomForest", "n_estimators", max_depth=8),
            "hist-peak": training_memory("HistGradientBoosting", "max_iter"),
            "gradient-peak": training_memory("GradientBoosting", "n_estimators"),
            "ada-peak": training_memory("AdaBoost", "n_estimators"),
        },
    ),
    "ensemble-accuracy": Group(
        "Five-fold accuracy or R2 with default settings, on at most 20,000 rows of each table:"
        " against scikit-learn on the same numbers, and native categories against ordinal codes,"
        " there by Brier score too, where lower is better. The result is the difference.",
        {f"{short}-accuracy": case for short, case in by_family(against_scikit_learn).items()}
        | {f"{short}-categories": case for short, case in by_family(against_ordinal_codes).items()},
    ),
}
