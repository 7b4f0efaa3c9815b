"""X, y and the weights as futures, and their consecutive partitions as blocks."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from numbers import Real
from typing import Any, NamedTuple

import dask.array as da
import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.dataframe.dispatch import concat
from distributed import Future
from scipy.sparse import issparse

from dtrs._input.outcomes import decode_arrow
from dtrs._input.targets import NO_TARGET
from dtrs.dask._workers import Workers

# A block that is a little too large for its worker's share of the rows is not worth moving.
_SHARE_THAT_MUST_FIT = 0.75


class Block(NamedTuple):
    """Consecutive partitions of X, with the rows of y and of the weights that go with them."""

    first_row: int
    rows: int
    parts: list[Future[Any]]
    y: Future[Any]
    weights: Future[Any] | Real | None
    worker: str


class Partitions:
    """Starts computing the collections, together so that they share what they have in common."""

    def __init__(self, workers: Workers, X: Any, y: Any, weights: Any) -> None:
        if y is None:
            raise ValueError(NO_TARGET)
        self._workers = workers
        self._constant_weight = weights if isinstance(weights, Real) else None
        collections = {"X": as_collection(X), "y": as_collection(decode_arrow(y))}
        if weights is not None and self._constant_weight is None:
            collections["sample_weight"] = as_collection(decode_arrow(weights))
        check_table(collections["X"])
        self._parts = workers.persist(collections)
        self._pending_lengths = {
            name: workers.map(_length, parts, priority=1) for name, parts in self._parts.items()
        }
        self.X = self._parts["X"]

    def count(self) -> int:
        """Wait for the partitions, leave out the empty ones, and return the number of rows."""
        self._lengths: dict[str, list[int]] = {
            name: self._workers.gather(lengths) for name, lengths in self._pending_lengths.items()
        }
        self._workers.refresh()  # An adaptive cluster has grown to compute the partitions.
        lengths = self._lengths["X"]
        self.X = [part for part, length in zip(self.X, lengths, strict=True) if length]
        self._starts: list[int] = list(accumulate(filter(None, lengths), initial=0))
        rows = self._starts[-1]
        if not rows:
            raise ValueError("X has 0 samples, so there is nothing to learn from or to score.")
        for name, lengths in self._lengths.items():
            if sum(lengths) != rows:
                raise ValueError(f"{name} has {sum(lengths)} rows, and X has {rows}.")
        return rows

    def blocks(self, count: int) -> list[Block]:
        """Join neighbouring partitions into `count` blocks at most, of about equal size."""
        starts, rows = self._starts, self._starts[-1]
        # A partition goes to the block that its middle row falls in.
        block_of_part = [(low + high) * count // (2 * rows) for low, high in pairwise(starts)]
        if count >= len(self.X):
            block_of_part = list(range(len(self.X)))
        groups = [
            list(group) for _, group in groupby(range(len(self.X)), block_of_part.__getitem__)
        ]
        blocks = []
        for group, worker in zip(groups, self._choose_workers(groups), strict=True):
            start, stop = starts[group[0]], starts[group[-1] + 1]
            y = self._rows("y", start, stop, worker)
            weights: Future[Any] | Real | None = self._constant_weight
            if "sample_weight" in self._parts:
                weights = self._rows("sample_weight", start, stop, worker)
            parts = [self.X[index] for index in group]
            blocks.append(Block(start, stop - start, parts, y, weights, worker))
        return blocks

    def _choose_workers(self, groups: list[list[int]]) -> list[str]:
        """Keep each block where most of its partitions are, unless that worker has its share.

        Every step waits for the worker with the most rows, so the largest blocks are placed first.
        """
        threads, holders = self._workers.threads, self._workers.client.who_has(self.X)
        sizes = [self._starts[group[-1] + 1] - self._starts[group[0]] for group in groups]
        rows_per_thread = self._starts[-1] / self._workers.n_threads
        room = {name: rows_per_thread * count for name, count in threads.items()}
        addresses = [""] * len(groups)
        for block in sorted(range(len(groups)), key=sizes.__getitem__, reverse=True):
            keys = (self.X[index].key for index in groups[block])
            held = Counter(name for key in keys for name in holders.get(key, ()))
            needed = min(_SHARE_THAT_MUST_FIT * sizes[block], max(room.values()))
            with_room = [address for address, free in room.items() if free >= needed]
            addresses[block] = max(with_room, key=lambda name: (held[name], room[name]))
            room[addresses[block]] -= sizes[block]
        return addresses

    def _rows(self, name: str, start: int, stop: int, worker: str) -> Future[Any]:
        """Bring a range of the rows of y or of the weights to a worker."""
        parts, slices = [], []
        bounds = pairwise(accumulate(self._lengths[name], initial=0))
        for part, (part_start, part_stop) in zip(self._parts[name], bounds, strict=True):
            first, end = max(start, part_start), min(stop, part_stop)
            if first < end:
                parts.append(part)
                slices.append(slice(first - part_start, end - part_start))
        return self._workers.submit(_join_slices, parts, slices, **prefer_worker(worker))


def check_table(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and features. It has {X.ndim}.")


def prefer_worker(worker: str) -> dict[str, Any]:
    """Return the options that run a task on a worker for as long as it lives."""
    return {"workers": [worker], "allow_other_workers": True}


def join(parts: Sequence[Any]) -> Any:
    """Put partitions end to end, as computing their collection would."""
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], np.ndarray):
        return concat(list(parts))
    library: Any = np.ma if any(map(np.ma.isMaskedArray, parts)) else np
    return library.concatenate(parts)


def rows_of_partition(part: Any, rows: Any) -> Any:
    return getattr(part, "iloc", part)[rows]


def _join_slices(parts: list[Any], slices: list[slice]) -> Any:
    return join([rows_of_partition(part, rows) for part, rows in zip(parts, slices, strict=True)])


def _length(part: Any) -> int:
    if issparse(part):
        raise TypeError("dtrs.dask takes dense arrays and frames, and this array is sparse.")
    return len(part)


def as_collection(data: Any) -> Any:
    if isinstance(data, da.Array):
        return data.rechunk({1: -1}) if data.ndim > 1 and data.numblocks[1] > 1 else data
    if isinstance(data, dd.DataFrame | dd.Series):
        return data
    if is_dask_collection(data):
        raise TypeError(f"dtrs.dask takes Dask arrays and frames, not a {type(data).__name__}.")
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame | pd.Series):
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_pandas(data.reset_index(drop=True), npartitions=1)
    array = np.asanyarray(data)
    if isinstance(data, list | tuple) and array.tolist() != list(data):
        array = np.array(data, object)  # NumPy has turned a NaN among strings into "nan", say.
    if not array.ndim:
        raise ValueError(f"y and sample_weight need a value for each row. Got {data!r}.")
    return da.from_array(array, chunks=-1, name=False, asarray=False)
