"""Carrying the core's messages.

A shard is a pure function of an earlier one and of some commands. So when a worker is lost, Dask
computes its shards again like any other results, and the fit goes on. A task costs the scheduler
more than most commands cost a worker, so only some shards, the checkpoints, are results of tasks.
Between checkpoints, small queries go to the workers without tasks.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.subsets import take_features
from dtrs.dask._partitions import prefer_worker
from dtrs.dask._rows import DistributedRows, Outcomes, join_features
from dtrs.dask._shard import ShardState
from dtrs.dask._shuffle import shuffle
from dtrs.dask._workers import FAN_IN, aligned, merged_together, task_threads

if TYPE_CHECKING:
    from dtrs._native import Message, SubtreeBatch, _Bytes, _Features

NO_SCORES = np.empty((1, 0))

_MAX_TRIPS_PER_CHECKPOINT = 12

_log = logging.getLogger("dtrs.dask")


class Reply(TypedDict):
    """Dask sends the array in a plain dict as it is. It would copy one in a named tuple."""

    data: _Bytes
    total_bytes: int  # Of this reply and of all that were merged into it.
    largest_bytes: int


class MovedRows(NamedTuple):
    """One shard's rows of the nodes that a worker will finish as local fits."""

    features: _Features
    nodes: NDArray[np.uint32]
    y: NDArray[np.float64]
    weights: NDArray[np.float64] | None


@dataclass
class Traffic:
    """The bytes of one round trip to the workers."""

    level: int | str | None
    total_bytes: int = 0
    largest_bytes: int = 0

    def add(self, replies: list[Reply]) -> None:
        for reply in replies:
            self.total_bytes += reply["total_bytes"]
            self.largest_bytes = max(self.largest_bytes, reply["largest_bytes"])

    def log(self) -> None:
        _log.debug("level %s: %d bytes sent, at most %d at once", *astuple(self))


class Cluster:
    """The shards of one fit, as the core's grower in this process reaches them."""

    def __init__(self, rows: DistributedRows, initial_scores: list[Any]) -> None:
        """`initial_scores` holds each block's initial scores."""
        self._workers, self._features = rows.workers, rows.features
        self._shards = [
            rows.workers.submit(
                _new_shard, index, block.first_row, outcomes, scores, **prefer_worker(block.worker)
            )
            for index, (block, outcomes, scores) in enumerate(
                zip(rows.blocks, rows.outcomes, initial_scores, strict=True)
            )
        ]
        self.n_shards, self.n_features = len(self._shards), rows.schema.n_features
        self.row_bytes, self.message_bytes = rows.row_bytes, rows.workers.message_bytes
        self.rereads_table = True
        self._commands: tuple[bytes, ...] = ()  # Since the checkpoints in `_shards`.
        self._awaited: deque[list[Future[Any]]] = deque()
        self._direct_replies: list[Reply] | None = None
        self._received: list[Future[Any]] = []
        self._received_bytes = 0
        rows.features, rows.outcomes, rows.blocks = [], [], []

    def send(self, commands: Message | None, queries: list[Message], level: int | None) -> None:
        """Have every shard apply the commands, and then answer each of the queries."""
        first_query, *later_queries = queries
        reads_table = commands is not None and commands["reads_table"]
        if commands is not None:
            self._commands += (commands["data"],)
        bytes_per_shard = sum(map(len, self._commands)) + sum(
            len(query["data"]) for query in queries
        )
        self._traffic = Traffic(level, self.n_shards * bytes_per_shard)
        # Only the division of nodes is cheap to repeat, and adds little that Dask cannot see.
        is_cheap = bool(level) and not reads_table
        needs_checkpoint = len(self._commands) >= (_MAX_TRIPS_PER_CHECKPOINT if is_cheap else 1)
        if level is not None and not reads_table and self._suit_a_direct_call(queries):
            self._direct_replies = self._ask_directly(first_query, needs_checkpoint)
            if self._direct_replies:
                return
            needs_checkpoint = False
        # Dask delays a submission that closely follows another. So the first query takes the
        # commands along, and the last replies are only released when the next are awaited.
        replies = [self._submit_query(first_query, reads_table)]
        if needs_checkpoint:
            self._checkpoint(reads_table)
        replies += [self._submit_query(query) for query in later_queries]
        if reads_table and not self.rereads_table:
            self._features = []
        self._awaited = deque(self._workers.merge(_merge, futures) for futures in replies)

    def receive(self) -> list[_Bytes]:
        """Return the replies to the next query."""
        replies, self._direct_replies = self._direct_replies or self._gather_next(), None
        self._traffic.add(replies)
        if not self._awaited:
            self._traffic.log()
        return [reply["data"] for reply in replies]

    def finish(self, batches: list[SubtreeBatch]) -> list[_Bytes]:
        """Move each batch of nodes' rows to one worker, and return the subtrees grown there."""
        workers = self._workers
        nodes = tuple(batch["nodes"] for batch in batches)
        jobs = [batch["job"] for batch in batches]
        if self._commands:
            self._checkpoint(reads_table=False)
        by_shard = workers.map(_take_node_rows, self._shards, self._features, batches=nodes)
        by_batch = shuffle(workers, by_shard, len(jobs))
        replies: list[Reply] = workers.gather(
            workers.map(_grow_subtrees, jobs, by_batch, n_jobs=workers.n_jobs)
        )
        traffic = Traffic("subtrees")
        traffic.add(replies)
        traffic.log()
        return [reply["data"] for reply in replies]

    def _suit_a_direct_call(self, queries: list[Message]) -> bool:
        """All replies pass through the scheduler at once, so they must fit in one message."""
        query, *others = queries
        is_small = self.n_shards * query["answer_bytes"] <= self.message_bytes
        return is_small and not others and not query["reads_table"]

    def _ask_directly(self, query: Message, with_checkpoint: bool) -> list[Reply] | None:
        """Return the replies that tasks would give, or None if it takes tasks."""
        shards, commands, n_jobs = self._shards, self._commands, self._workers.n_jobs
        if with_checkpoint:  # Its tasks share their work with the call, and end with it.
            self._checkpoint(reads_table=False)
        replies = self._workers.call_directly(
            _answer, shards, X=None, commands=commands, query=query["data"], n_jobs=n_jobs
        )
        while replies and len(replies) > FAN_IN:  # Another order would round otherwise.
            replies = list(map(_merge, merged_together(replies)))
        return replies

    def _gather_next(self) -> list[Reply]:
        futures = self._awaited.popleft()
        # Releasing replies is a message to the scheduler too, so small ones go together.
        if not self._commands or self._received_bytes > self.message_bytes:
            self._received, self._received_bytes = [], 0
        replies: list[Reply] = self._workers.gather(futures)
        self._received += futures
        self._received_bytes += sum(len(reply["data"]) for reply in replies)
        return replies

    def _checkpoint(self, reads_table: bool) -> None:
        self._shards = self._map_shards(ShardState.after, reads_table)
        self._commands = ()

    def _submit_query(self, query: Message, commands_read_table: bool = False) -> list[Future[Any]]:
        reads_table = query["reads_table"] or commands_read_table
        return self._map_shards(_answer, reads_table, query=query["data"])

    def _map_shards(
        self, function: Callable[..., Any], reads_table: bool, **keywords: Any
    ) -> list[Future[Any]]:
        tables = self._features if reads_table else [None] * self.n_shards
        # With a long `fifo_timeout`, Dask ranks all tasks as submitted together and runs them shard
        # by shard, so that a shard that was spilled to disk is loaded only once.
        keywords |= {
            "commands": self._commands,
            "n_jobs": self._workers.n_jobs,
            "fifo_timeout": "1 day",
        }
        return self._workers.map(function, self._shards, tables, **keywords)


def _new_shard(
    index: int, first_row: int, outcomes: Outcomes, initial_scores: NDArray[np.float64]
) -> ShardState:
    return ShardState(
        _native.Shard.from_rows(index, first_row, *map(aligned, (*outcomes, initial_scores)))
    )


def _answer(
    state: ShardState,
    X: _Features | None,
    commands: tuple[bytes, ...],
    query: bytes,
    n_jobs: int | None,
) -> Reply:
    data = state.after(X, commands, n_jobs).shard.answer(query, X, task_threads(n_jobs))
    return Reply(data=data, total_bytes=len(data), largest_bytes=len(data))


def _merge(replies: list[Reply]) -> Reply:
    data = _native.merge_answers([reply["data"] for reply in replies])
    return Reply(
        data=data,
        total_bytes=len(data) + sum(reply["total_bytes"] for reply in replies),
        largest_bytes=max(len(data), *(reply["largest_bytes"] for reply in replies)),
    )


def _take_node_rows(
    state: ShardState, X: _Features, batches: tuple[list[int], ...]
) -> list[MovedRows]:
    return [
        MovedRows(
            take_features(X, rows["ids"].astype(np.intp)),
            rows["node_indices"],
            rows["y"],
            rows["weights"],
        )
        for rows in map(state.shard.moved_rows, batches)
    ]


def _grow_subtrees(job: bytes, parts: list[MovedRows], n_jobs: int | None) -> Reply:
    X = join_features([part.features for part in parts])
    nodes = np.concatenate([part.nodes for part in parts])
    y = np.concatenate([part.y for part in parts])
    given_weights = [part.weights for part in parts if part.weights is not None]
    weights = np.concatenate(given_weights) if given_weights else None
    data = _native.finish_subtrees(job, X, nodes, y, weights, task_threads(n_jobs))
    arrays = [*(X if isinstance(X, list) else [X]), nodes, y, weights]
    moved = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
    return Reply(data=data, total_bytes=moved + len(data), largest_bytes=max(moved, len(data)))
