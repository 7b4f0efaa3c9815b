"""Narrower instruction sets, ten times the usual sizes, and a table that stays on disk."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import libraries, workloads
from benchmarks.ensemble_libraries import BUILDERS
from benchmarks.measure import best_time, extra_peak_bytes, in_a_new_process
from benchmarks.report import Row, at_least, at_most, duration
from benchmarks.run import Group
from benchmarks.trees import SKLEARN, scaled
from dtrs._utils.tuning import tuned


def ensemble(family, **params):
    return partial(BUILDERS[family]["dtrs"], "Classifier", **params)


# Each model's builder and its usual number of rows.
MODELS = {
    "depth10": (partial(libraries.dtrs, "Classifier", max_depth=10), 1_000_000),
    "full": (partial(libraries.dtrs, "Classifier"), 1_000_000),
    "forest": (ensemble("RandomForest", n_estimators=4), 200_000),
    "hist": (ensemble("HistGradientBoosting", max_iter=20), 1_000_000),
}


def instruction_sets(build, rows, run):
    X, y = workloads.dense(scaled(rows, run.scale))
    times = {}
    for cpu in ["avx512", "avx2", "portable"]:
        with tuned(cpu=cpu):
            times[cpu] = best_time(partial(build().fit, X, y))
    widest = times.pop("avx512")
    for cpu, seconds in times.items():
        yield Row(duration(seconds), f"{cpu} over avx512", duration(widest), seconds / widest)


def bytes_and_time(build, rows):
    X, y = workloads.dense(rows)
    fit = partial(build().fit, X, y)
    return extra_peak_bytes(fit), best_time(fit)


def tenfold(build, rows, run):
    (small_bytes, small_time), (large_bytes, large_time) = (
        in_a_new_process(bytes_and_time, build, scaled(size, run.scale))
        for size in (rows, 10 * rows)
    )
    large_size, small_size = (f"{size / 1e6:.0f} MB" for size in (large_bytes, small_bytes))
    yield Row(
        duration(large_time), "a tenth of the rows", duration(small_time), large_time / small_time
    )
    yield Row(large_size, "a tenth of the rows", small_size, large_bytes / small_bytes)


def fit_mapped(folder, rows):
    """Fit a file's first rows. Return the time, the extra memory besides X, and the score."""
    X = np.memmap(folder / "X.bin", np.float32, "r", shape=(rows, 28))
    y, model = np.fromfile(folder / "y.bin", np.int8, rows), MODELS["depth10"][0]()
    start = time.perf_counter()
    extra = extra_peak_bytes(lambda: model.fit(X, y)) - X.nbytes
    return time.perf_counter() - start, extra, model.score(*workloads.dense(100_000, seed=1))


def memory_mapped(run):
    rows, chunk = scaled(100_000_000, run.scale), 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "X.bin").open("wb") as features, (folder / "y.bin").open("wb") as labels:
            for start in range(0, rows, chunk):
                X, y = workloads.dense(min(chunk, rows - start), seed=start + 2)
                X.tofile(features)
                y.astype(np.int8).tofile(labels)
            os.fsync(features)  # Otherwise the fit would share the cores with writing the file.
        tenth, _, _ = in_a_new_process(fit_mapped, folder, rows // 10)
        seconds, extra, score = in_a_new_process(fit_mapped, folder, rows)
    yield Row(duration(seconds), "memory besides X", f"{extra / 1e9:.1f} GB", scores=(score,))
    yield Row(
        duration(seconds), "a tenth of the rows", duration(tenth), seconds / tenth, at_most(13)
    )


PEER_SCRIPT = """
import sys, pandas, pickle, sklearn.tree
X = pandas.read_csv(sys.argv[1])
y = X.pop("y")
model = sklearn.tree.DecisionTreeClassifier(max_depth=10).fit(X, y)
open(sys.argv[2], "wb").write(pickle.dumps(model))
"""


def command_line(rows, run):
    X, y = workloads.dense(scaled(rows, run.scale))
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "table.csv"), Path(folder, "model")
        header = ",".join([*(f"x{index}" for index in range(28)), "y"])
        np.savetxt(table, np.column_stack([X, y]), "%.6g", ",", header=header, comments="")
        options = ["--target=y", "--holdout=0", "-smax_depth=10", "-sccp_alpha=0", "-o"]
        commands = [
            ["-m", "dtrs", "fit", table, *options, model],
            ["-c", PEER_SCRIPT, table, model],
        ]
        ours, theirs = (
            best_time(
                partial(subprocess.run, [sys.executable, *command], check=True, capture_output=True)
            )
            for command in commands
        )
    yield Row(duration(ours), f"pandas, {SKLEARN}", duration(theirs), theirs / ours, at_least(1))


GROUPS = {
    "cpu": Group(
        "The usual fits, with 4 trees and 20 rounds, on narrower instructions.",
        {f"cpu-{name}": partial(instruction_sets, *model) for name, model in MODELS.items()},
    ),
    "tenfold": Group(
        "The same fits on ten times the rows: their time, and the extra peak memory of the first.",
        {f"tenfold-{name}": partial(tenfold, *model) for name, model in MODELS.items()},
    ),
    "memmap": Group(
        "A tree of depth 10 on 100 million rows, 11 GB, in a memory-mapped file, and on a tenth"
        " of that file. Each is the first fit of a new process.",
        {"memmap-100m": memory_mapped},
    ),
    "command-line": Group(
        "From a CSV file to a saved tree of depth 10, against a script. Each is a new process.",
        {f"cli-{rows}": partial(command_line, rows) for rows in (1000, 200_000)},
    ),
}
