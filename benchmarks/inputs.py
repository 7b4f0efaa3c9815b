"""Awkward tables, and one plain table in every container. Each takes a number of rows."""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import tables, workloads

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.


class Input(NamedTuple):
    X: Any
    y: Any
    weights: Any = None


def fashion_mnist(rows):
    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    rows //= 5
    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return Input(pixels[:rows].copy(), read("train-labels-idx1-ubyte.gz", 8)[:rows])


def plain(rows, **options):
    return workloads.dense(rows, 20, seed=7, **options)


def changed(change):
    def make(rows):
        X, y = plain(rows)
        return Input(change(X), y)

    return make


def sorted_rows(rows):
    X, y = plain(rows)
    order = X[:, 1].argsort()
    X = X[order]
    X[:, 12:] = np.sort(X[:, 12:], axis=0)
    return Input(X, y[order])


def rare_class(rows):
    X, score = plain(rows, target="regression")
    return Input(X, (score > np.quantile(score, 0.995)).astype(int))


def weighted(rows):
    return Input(*plain(rows), np.random.default_rng(0).lognormal(size=rows))


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.float32("nan"), X)


def one_hot(rows):
    """Ten columns of fifty levels each, of which the first are common."""
    rng, rows = np.random.default_rng(0), rows // 5
    codes = (50 * rng.random((rows, 10)) ** 2).astype(int) + 50 * np.arange(10)
    X = np.zeros((rows, 500), np.float32)
    np.put_along_axis(X, codes, 1, axis=1)
    return Input(X, (np.sin(codes).sum(axis=1) + rng.normal(size=rows) > 0).astype(int))


def many_categories(rows):
    rng, (X, score) = np.random.default_rng(0), plain(4 * rows, target="regression")
    levels = 2 * rows
    codes = rng.integers(0, levels, len(X))
    frame = pd.DataFrame(X[:, :8]).add_prefix("x").assign(id=pd.Categorical(codes))
    return Input(frame, (score + rng.normal(size=levels)[codes] > 0).astype(int))


def real(name):
    def make(rows):
        table, y, _ = tables.load(name, rows)
        return Input(np.nan_to_num(tables.as_numbers(table), nan=-1), y)

    return make


NAMES = [f"x{index}" for index in range(20)]

CONTAINERS = {
    "float32": changed(np.asarray),
    "float64": changed(lambda X: X * np.float64(1.1)),
    "fortran": changed(np.asfortranarray),
    "int64": changed(lambda X: (1000 * X).astype(np.int64)),
    "int16": changed(lambda X: (100 * X).astype(np.int16)),
    "bool": changed(lambda X: X > 0.5),
    "pandas": changed(lambda X: pd.DataFrame(X * np.float64(1.1), columns=NAMES)),
    "polars": changed(lambda X: pl.DataFrame(X, NAMES, orient="row")),
    "sparse": lambda rows: Input(*workloads.sparse(rows // 5, 2000, 30, seed=7)),
}
SHAPES = {
    "fashion-mnist": fashion_mnist,
    "sorted": sorted_rows,
    "duplicates": changed(lambda X: np.round(X) * (np.abs(X) > 1)),
    "rare-class": rare_class,
    "weights": weighted,
    "30%-nan": changed(with_gaps),
    "100-classes": lambda rows: Input(*plain(rows // 5, target=100)),
    "100k-categories": many_categories,
    "one-hot": one_hot,
    "regression": lambda rows: Input(*plain(rows, target="regression")),
}
TABLES = {name: real(name) for name in tables.SMALL + tables.LARGE}
