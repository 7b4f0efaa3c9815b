"""The cases on Dask: beside xgboost.dask and lightgbm.dask, beyond memory, and what is sent.

The peers open ports of their own on every interface. On Linux, this keeps them to the loopback:
unshare -rn sh -c "ip link set lo up && python -m benchmarks dask"
"""

import logging
import os
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait

from benchmarks import workloads
from benchmarks.libraries import estimator
from benchmarks.report import Row, duration
from benchmarks.run import Group, Timed
from benchmarks.trees import scaled

PARTITION_ROWS = 1_000_000

LEAF_WISE = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0, "learning_rate": 0.1}
ONE_ROUND = {"n_estimators": 1, "learning_rate": 1.0, "max_depth": 10}
lightgbm = partial(estimator, "lightgbm.dask", "DaskLGBMClassifier", verbose=-1)
xgboost = partial(estimator, "xgboost.dask", "DaskXGBClassifier")
ours = partial(estimator, "dtrs.dask")

TREE = {
    "dtrs": partial(ours, "DecisionTreeClassifier", max_depth=10),
    "LightGBM": partial(lightgbm, num_leaves=1024, min_child_samples=1, **ONE_ROUND),
    "XGBoost": partial(xgboost, reg_lambda=0, min_child_weight=0, **ONE_ROUND),
}
# With quantised gradients, lightgbm.dask 4.7 fails a check of its own.
BOOSTING = {
    "dtrs": partial(ours, "HistGradientBoostingClassifier", early_stopping=False),
    "LightGBM": lightgbm,
    "XGBoost": partial(xgboost, **LEAF_WISE),
}


@contextmanager
def two_workers(memory_limit):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    # Dask leaves OMP_NUM_THREADS=1 and more in this process, which would slow the later cases.
    with (
        patch.dict(os.environ),
        LocalCluster(2, threads_per_worker=1, memory_limit=memory_limit, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def partition_sizes(rows):
    return np.diff(np.linspace(0, rows, max(2, round(rows / PARTITION_ROWS)) + 1, dtype=int))


def in_memory(rows):
    """Return `dense` as arrays that the workers hold."""
    sizes = partition_sizes(rows).tolist()
    parts = [dask.delayed(workloads.dense)(size, seed=seed) for seed, size in enumerate(sizes)]
    pairs = list(zip(parts, sizes, strict=True))
    X = da.concatenate([da.from_delayed(part[0], (size, 28), np.float32) for part, size in pairs])
    y = da.concatenate([da.from_delayed(part[1], (size,), np.int64) for part, size in pairs])
    wait(persisted := dask.persist(X, y))
    return persisted


def timed_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    X_test, y_test = workloads.dense(100_000, seed=999)
    if isinstance(X, dd.DataFrame):
        X_test = pd.DataFrame(X_test, columns=X.columns)
    else:
        X_test = da.from_array(X_test)
    return Timed(seconds, np.mean(np.asarray(model.predict(X_test)) == y_test), None)


def racing(builders, rows):
    def case(run):
        with two_workers("8GB"):
            X, y = in_memory(scaled(rows, run.scale))
            few = in_memory(2000)

            def measure(library):
                builders[library]().fit(*few)  # The workers import the library.
                return timed_fit(builders[library](), X, y)

            yield from run.race(measure, list(builders)[1:], {"fastest": 2})

    return case


class Traffic(logging.Handler):
    """Adds up the bytes that a fit logs, by level."""

    def __init__(self):
        super().__init__()
        self.bytes, self.trips = Counter(), 0

    def emit(self, record):
        level, sent, _ = record.args
        self.bytes[level] += sent
        self.trips += 1


@contextmanager
def counted():
    logger, traffic = logging.getLogger("dtrs.dask"), Traffic()
    logger.addHandler(traffic)
    logger.setLevel(logging.DEBUG)
    try:
        yield traffic
    finally:
        logger.removeHandler(traffic)
        logger.setLevel(logging.NOTSET)


def traffic_rows(traffic, rows):
    levels = " ".join(f"{traffic.bytes[level] / 1e6:.1f}" for level in range(11))
    yield Row(f"{traffic.trips} trips", f"MB by level, {rows:,} rows", levels)
    others = f"{traffic.bytes[None] / 1e6:.1f} {traffic.bytes['subtrees'] / 1e6:.1f}"
    yield Row(f"{traffic.bytes.total() / rows:.1f} B/row", "MB besides; moved", others)


def traffic(build, rows):
    def case(run):
        with two_workers("8GB"), counted() as sent:
            build().fit(*in_memory(size := scaled(rows, run.scale)))
        yield from traffic_rows(sent, size)

    return case


def write_partition(path, rows, seed):
    X, y = workloads.dense(rows, seed=seed)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(path, use_dictionary=False)


def beyond_memory(run):
    """The workers may take 80% of the table's size between them."""
    rows = scaled(50_000_000, run.scale)
    limit = max(int(0.4 * rows * (28 * 4 + 8)), 10**9)
    with tempfile.TemporaryDirectory() as folder, two_workers(limit) as client:
        sizes = partition_sizes(rows).tolist()
        paths = [Path(folder, f"{index:04}.parquet") for index in range(len(sizes))]
        client.gather(client.map(write_partition, paths, sizes, range(len(sizes))))
        files = f"{sum(path.stat().st_size for path in paths) / 1e9:.1f} GB"
        table = dd.read_parquet(folder)
        with counted() as sent:
            timed = timed_fit(TREE["dtrs"](), table.drop(columns="y"), table["y"])
        memory = f"files; {2 * limit / 1e9:.1f} GB of memory"
        yield Row(duration(timed.seconds), memory, files, scores=(timed.score,))
        yield from traffic_rows(sent, rows)


GROUPS = {
    "dask": Group(
        "Two worker processes of one thread each hold the rows, in partitions of a million. A tree"
        " of depth 10; 100 rounds of 31 leaves. The result is the peer's time over dtrs's.",
        {
            "dask-tree-1m": racing(TREE, 1_000_000),
            "dask-tree-10m": racing(TREE, 10_000_000),
            "dask-hist-1m": racing(BOOSTING, 1_000_000),
            "dask-hist-10m": racing(BOOSTING, 10_000_000),
        },
    ),
    "dask-traffic": Group(
        "The bytes of all messages, for a tree of depth 10 and for ten rounds of boosting.",
        {
            "traffic-tree-2m": traffic(TREE["dtrs"], 2_000_000),
            "traffic-tree-10m": traffic(TREE["dtrs"], 10_000_000),
            "traffic-hist-10m": traffic(partial(BOOSTING["dtrs"], max_iter=10), 10_000_000),
        },
    ),
    "dask-parquet": Group(
        "A tree of depth 10 on 50 million rows of Parquet, which the workers cannot hold.",
        {"parquet-50m": beyond_memory},
    ),
}
