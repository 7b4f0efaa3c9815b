"""The speed and memory cases of one tree."""

from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import cross_val_score, train_test_split

from benchmarks import libraries, tables, workloads
from benchmarks.measure import best_time, extra_peak_bytes, in_a_new_process
from benchmarks.report import Row, at_least, at_most, duration
from benchmarks.run import Data, Fit, Group

SKLEARN = "scikit-learn"


def scaled(rows, scale):
    return max(500, int(rows * scale))


def generated(generate, rows, **options):
    def workload(scale):
        X, y = generate(scaled(rows, scale), **options)
        held_out = generate(scaled(min(rows, 100_000), scale), seed=1, **options)
        return Data(X, y, *held_out, "Regressor" if y.dtype.kind == "f" else "Classifier")

    return workload


def real(name):
    def workload(scale):
        table, y, kind = tables.load(name, None if scale >= 1 else scaled(100_000, scale))
        X, X_test, y, y_test = train_test_split(
            tables.as_numbers(table), y, test_size=0.1, random_state=0
        )
        return Data(X, y, X_test, y_test, kind)

    return workload


def tree(workload, max_depth=None, **params):
    return Fit(workload, libraries.TREES, {"max_depth": max_depth, **params})


def fitting(fit, sklearn=None, fastest=None, binned=False):
    """Race the fit against scikit-learn if it has a target, and the binned peers likewise."""
    peers = [SKLEARN] if sklearn else []
    if fastest or binned:
        peers += libraries.binned_peers(fit.params["max_depth"])
    targets = {SKLEARN: sklearn, "fastest": fastest}
    return lambda run: run.race(partial(run.fitted, fit), peers, targets)


def bundled(load, target):
    """Race on all the rows of one of scikit-learn's own tables, scored by cross-validation."""

    def case(run):
        X, y = load(return_X_y=True)
        fit = tree(lambda _: Data(X, y, X, y, "Classifier"))

        def measure(library):
            timed = run.fitted(fit, library)
            return timed._replace(score=cross_val_score(timed.model, X, y).mean())

        return run.race(measure, [SKLEARN], {SKLEARN: target})

    return case


def predicting(fit, peers, targets, rows=None):
    def case(run):
        def measure(library):
            timed, X = run.fitted(fit, library), run.data(fit).X[:rows]
            return timed._replace(seconds=best_time(lambda: timed.model.predict(X)))

        return run.race(measure, peers, targets)

    return case


def predicting_batch(fit):
    return predicting(
        fit, [SKLEARN, *libraries.binned_peers(fit.params["max_depth"])], {"fastest": 2}
    )


def relative(seconds, against, base, target):
    return Row(duration(seconds), against, duration(base), seconds / base, target)


def ten_times_the_rows(run):
    def warm(fit):
        # A single run of the larger fit would also time the system's first handing out of memory.
        model, data = run.fitted(fit, "dtrs").model, run.data(fit)
        return best_time(lambda: model.fit(data.X, data.y), budget=5)

    small, large = warm(MILLION_10), warm(TEN_MILLION)
    yield relative(large, "a tenth of the rows", small, at_most(12))


def two_threads(fit_with, target=1.7):
    def case(run):
        one, two = (run.fitted(fit_with(n_jobs=n), "dtrs").seconds for n in (1, 2))
        yield relative(one, "two threads", two, at_least(target))

    return case


def frame_against_array(load):
    def case(run):
        table, y, kind = load(run.scale)
        model, array = libraries.dtrs(kind, max_depth=10), tables.as_numbers(table)
        as_frame, as_array = (best_time(partial(model.fit, X, y)) for X in (table, array))
        yield relative(as_frame, "a ready array", as_array, at_most(2))

    return case


def generated_frame(scale):
    return *workloads.frame(scaled(1_000_000, scale)), "Classifier"


def real_frame(name):
    return lambda scale: tables.load(name, scaled(3_000_000, scale))


def pruning_path(run):
    # The public call grows the tree too, so the path's own time is the difference.
    X, y = workloads.dense(scaled(125_000, run.scale), target="regression")
    model = libraries.dtrs("Regressor")
    fit = best_time(lambda: model.fit(X, y), budget=3)
    both = best_time(lambda: model.cost_complexity_pruning_path(X, y), budget=3)
    yield relative(max(both - fit, 0), f"fit, {model.tree_.node_count:,} nodes", fit, at_most(0.2))


def bytes_to_fit(rows, order, target):
    X, y = workloads.dense(rows, target=target)
    X, model = np.asarray(X, order=order), libraries.dtrs("Classifier", max_depth=10)
    return extra_peak_bytes(lambda: model.fit(X, y)), X.nbytes


def memory(order, target="binary"):
    def case(run):
        extra, size = in_a_new_process(bytes_to_fit, scaled(10_000_000, run.scale), order, target)
        yield Row(f"{extra / 1e6:.0f} MB", "X", f"{size / 1e6:.0f} MB", extra / size, at_most(0.5))

    return case


dense = partial(generated, workloads.dense)

MILLION, REGRESSION = dense(1_000_000), dense(300_000, target="regression")
MILLION_10, MILLION_FULL = tree(MILLION, 10), tree(MILLION)
TEN_MILLION = tree(dense(10_000_000), 10)

GROUPS = {
    "fit": Group(
        "Generated tables, at full depth unless named. The result is the peer's time over dtrs's.",
        {
            "1m-depth10": fitting(MILLION_10, sklearn=250, fastest=8),
            "1m-full": fitting(MILLION_FULL, sklearn=100, fastest=6),
            "regression-300k-depth10": fitting(tree(REGRESSION, 10), sklearn=60, fastest=4),
            "regression-300k-full": fitting(tree(REGRESSION), sklearn=25, fastest=3),
            "entropy-7-classes-300k": fitting(
                tree(dense(300_000, target=7), criterion="entropy"), sklearn=30
            ),
            "noise-200k-depth10": fitting(tree(dense(200_000, target="noise"), 10), sklearn=15),
            "noise-30k-full": fitting(tree(dense(30_000, target="noise")), sklearn=1),
            "wide-5k-by-2k": fitting(tree(dense(5_000, columns=2_000)), sklearn=20),
            "10k": fitting(tree(dense(10_000)), sklearn=20),
            "breast-cancer": bundled(load_breast_cancer, 5),
            "iris": bundled(load_iris, 2),
        },
    ),
    "predict": Group(
        "Prediction of a million rows, and of one. The result is the peer's time over dtrs's.",
        {
            "predict-depth10": predicting_batch(MILLION_10),
            "predict-full": predicting_batch(MILLION_FULL),
            "predict-one-row": predicting(MILLION_10, [SKLEARN], {SKLEARN: 8}, rows=1),
        },
    ),
    "real-millions": Group(
        "Nine tenths of each table as float32, at full depth. The result is as for the fits.",
        {name: fitting(tree(real(name)), sklearn=15) for name in ("babynames", "flights_3m")},
    ),
    "variants": Group(
        "Other inputs and criteria, at full depth. The result is the peer's time over dtrs's.",
        {
            "sparse-30k-by-5k": fitting(tree(generated(workloads.sparse, 30_000)), sklearn=3),
            "absolute-error-50k": fitting(
                tree(dense(50_000, target="regression"), criterion="absolute_error"), sklearn=15
            ),
            "poisson-100k": fitting(
                tree(dense(100_000, target="counts"), criterion="poisson"), sklearn=25
            ),
            "multi-output-100k": fitting(tree(dense(100_000, target="outputs")), sklearn=20),
            "multi-label-100k": fitting(tree(dense(100_000, target="labels")), sklearn=20),
            "100-classes-50k": fitting(tree(dense(50_000, target=100)), sklearn=3),
        },
    ),
    "overheads": Group(
        "dtrs against itself; frames at depth 10. The result is the first time over the second.",
        {
            "one-thread-depth10": two_threads(partial(tree, MILLION, 10)),
            "one-thread-full": two_threads(partial(tree, MILLION, None)),
            "frame-1m": frame_against_array(generated_frame),
            "frame-census_income": frame_against_array(real_frame("census_income")),
            "frame-flights_3m": frame_against_array(real_frame("flights_3m")),
            "pruning-path": pruning_path,
        },
    ),
    "large": Group(
        "Ten million rows at depth 10: the binned peers' times over dtrs's, dtrs's time over its"
        " time on a million rows, and its extra peak memory over the size of X.",
        {
            "10m-depth10": fitting(TEN_MILLION, binned=True),
            "ten-times-the-rows": ten_times_the_rows,
            "memory-c-order": memory("C"),
            "memory-fortran-order": memory("F"),
            "memory-diagonal": memory("C", "diagonal"),
        },
    ),
}
