"""The cluster that a fit runs on: its threads, its limits, and the submitting of plain tasks."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self
from weakref import WeakSet

import dask.config
import numpy as np
from dask.sizeof import sizeof
from dask.utils import parse_bytes
from distributed import Future, futures_of, get_client

from dtrs._utils.threads import thread_count
from dtrs.dask._direct import call_on_results
from dtrs.dask._pairing import in_one_graph
from dtrs.dask._versions import VersionChecked, check_workers

FAN_IN = 16
_SHARED_BYTES = 50_000
# A task may hold a few copies of its rows, beside all that its worker keeps.
_BLOCKS_PER_MEMORY = 16
_MESSAGES_PER_BLOCK = 16


class Workers:
    def __init__(self, n_jobs: int | None) -> None:
        try:
            self.client: Any = get_client()
        except ValueError:
            raise ValueError(
                "Dask collections are fitted and scored on a cluster, and there is none. Start one "
                "first, for example with `client = distributed.Client()`."
            ) from None
        self.message_bytes = parse_bytes(dask.config.get("dtrs.message-size", "32 MiB"))
        if self.message_bytes < 1:
            raise ValueError(f"dtrs.message-size must be positive. It is {self.message_bytes}.")
        self.n_jobs = n_jobs
        self.threads: dict[str, int] = {}  # By worker's address.
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self.refresh()

    def refresh(self) -> None:
        """Read the workers' threads and memory limits, and check the versions of new workers."""
        while not (workers := self.client.scheduler_info(n_workers=-1)["workers"]):
            # An adaptive cluster starts a worker only when a task is waiting for one.
            first_task = self.client.submit(int, pure=False)
            first_task.result()
        if new := [address for address in workers if address not in self.threads]:
            check_workers(self.client, new)
        self.threads = {address: worker["nthreads"] for address, worker in workers.items()}
        memory_per_thread = [
            worker["memory_limit"] // worker["nthreads"]
            for worker in workers.values()
            if worker["memory_limit"]
        ]
        self.block_bytes: int = min(
            [_MESSAGES_PER_BLOCK * self.message_bytes]
            + [memory // _BLOCKS_PER_MEMORY for memory in memory_per_thread]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Release all results, which a traceback kept by a notebook would hold on the cluster."""
        for future in list(self._futures):
            future.release()

    @property
    def n_threads(self) -> int:
        return sum(self.threads.values())

    @property
    def tree_block_bytes(self) -> int:
        return min(self.message_bytes, self.block_bytes)

    def persist(self, collections: dict[str, Any]) -> dict[str, list[Future[Any]]]:
        """Start computing collections as one, and return each one's partitions in order."""
        persisted = self.client.persist(in_one_graph(collections))
        return {
            name: self._track(sorted(futures_of(collection), key=_position))
            for name, collection in zip(collections, persisted, strict=True)
        }

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future[Any]:
        future = self.client.submit(VersionChecked(function), *arguments, pure=False, **options)
        return self._track([future])[0]

    def map(
        self, function: Callable[..., Any], *lists: Sequence[Any], **keywords: Any
    ) -> list[Future[Any]]:
        """Every task is given the same `keywords`. A large one is sent once for each worker."""
        keywords = {
            name: self.share(value) if sizeof(value) > _SHARED_BYTES else value
            for name, value in keywords.items()
        }
        return self._track(
            self.client.map(VersionChecked(function), *lists, pure=False, **keywords)
        )

    def share(self, value: Any) -> Future[Any]:
        """Unlike a scattered value, the result of a task comes back if its worker is lost."""
        return self.submit(copy, value)

    def gather(self, futures: Sequence[Future[Any]]) -> list[Any]:
        _wait(futures)
        return list(self.client.gather(futures))

    def call_directly(
        self, function: Callable[..., Any], futures: Sequence[Future[Any]], **keywords: Any
    ) -> list[Any] | None:
        """Do as `gather` of `map`, without tasks. Return None if only tasks can do it."""
        _wait(futures)
        return call_on_results(self.client, partial(VersionChecked(function), **keywords), futures)

    def merge(
        self, merge: Callable[..., Any], futures: list[Future[Any]], **keywords: Any
    ) -> list[Future[Any]]:
        """Merge consecutive results on the workers until few are left."""
        while len(futures) > FAN_IN:
            futures = self.map(merge, merged_together(futures), priority=2, **keywords)
        return futures

    def _track(self, futures: list[Future[Any]]) -> list[Future[Any]]:
        """Note futures, so that they are released on exit."""
        self._futures.update(futures)
        return futures


def merged_together(items: list[Any]) -> list[list[Any]]:
    return [items[start : start + FAN_IN] for start in range(0, len(items), FAN_IN)]


def _wait(futures: Sequence[Future[Any]]) -> None:
    # Dask's own ways print a traceback for each task that fails or is dropped meanwhile.
    for future in futures:
        if future.status != "finished" and (future.exception() or future.cancelled()):
            future.result()


def _position(partition: Any) -> tuple[int, ...]:
    return tuple(partition.key[1:])


def task_threads(n_jobs: int | None) -> int:
    """Dask runs tasks side by side, so each has one thread unless it is asked to have more."""
    return 1 if n_jobs is None else thread_count(n_jobs, 2**62)


def aligned(array: Any) -> Any:
    """Return an array, or None, as the core borrows it. Dask may deliver one unaligned."""
    return None if array is None else np.require(array, requirements=["C", "ALIGNED"])
