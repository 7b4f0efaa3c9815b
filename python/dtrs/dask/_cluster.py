"""Carrying the core's messages, as plain tasks.

A shard is a pure function of the one before it and of some orders. So when a worker is lost, Dask
computes its shards again like any other results, and the fit goes on.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.subsets import take_features
from dtrs.dask._partitions import near
from dtrs.dask._rows import Outcomes, SpreadRows, join_features
from dtrs.dask._shuffle import shuffle
from dtrs.dask._stage import Stage
from dtrs.dask._team import aligned, task_threads

if TYPE_CHECKING:
    from dtrs._native import _Features, _Message, _Parcel

# Each moved row's features, node, target and weight.
Piece: TypeAlias = (
    "tuple[_Features, NDArray[np.uint32], NDArray[np.float64], NDArray[np.float64] | None]"
)

NO_SCORES = np.empty((1, 0))

_log = logging.getLogger("dtrs.dask")


class Reply(NamedTuple):
    message: _Message
    sent: int  # The bytes of this message and of all that were merged into it.
    largest: int


@dataclass
class Traffic:
    """The bytes of one trip."""

    level: int | str | None
    sent: int = 0
    largest: int = 0

    def add(self, replies: list[Reply]) -> Self:
        self.sent += sum(own.sent for own in replies)
        self.largest = max(self.largest, *(own.largest for own in replies))
        return self

    def log(self) -> None:
        _log.debug("level %s: %d bytes sent, at most %d at once", *astuple(self))


class Cluster:
    """The shards of one fit, as the core's leader reaches them."""

    def __init__(self, rows: SpreadRows, starts: list[Any]) -> None:
        """`starts` holds each block's first scores."""
        self._team, self._features = rows.team, rows.features
        self._shards = [
            rows.team.submit(
                _new_shard, index, block.first_row, outcomes, start, **near(block.worker)
            )
            for index, (block, outcomes, start) in enumerate(
                zip(rows.blocks, rows.outcomes, starts, strict=True)
            )
        ]
        self.n_shards, self.n_features = len(self._shards), rows.schema.n_features
        self.row_bytes, self.message_bytes = rows.row_bytes, rows.team.message_bytes
        self.rereads_table = True
        self._awaited: deque[list[Future[Any]]] = deque()
        self._received: list[Future[Any]] = []
        rows.features, rows.outcomes, rows.blocks = [], [], []

    def send(self, orders: _Parcel | None, questions: list[_Parcel], level: int | None) -> None:
        # Dask holds back a message that follows another closely. So the first questions take the
        # orders along, and the last replies are only let go of when the next are awaited.
        replies = [self._ask(orders, questions[0])]
        if orders:
            self._shards = self._each(Stage.after, [orders], orders=orders[0])
        replies += [self._ask(None, parcel) for parcel in questions[1:]]
        if orders and orders[1] and not self.rereads_table:
            self._features = []
        self._awaited = deque(self._team.merge(_merge, own) for own in replies)
        told = self.n_shards * sum(len(parcel[0]) for parcel in [orders, *questions] if parcel)
        self._traffic = Traffic(level, told)

    def receive(self) -> list[_Message]:
        self._received = self._awaited.popleft()
        replies: list[Reply] = self._team.gather(self._received)
        self._traffic.add(replies)
        if not self._awaited:
            self._traffic.log()
        return [reply.message for reply in replies]

    def finish(self, batches: list[tuple[list[int], bytes]]) -> list[_Message]:
        team, (nodes, jobs) = self._team, zip(*batches, strict=True)
        pieces = shuffle(
            team, team.map(_depart, self._shards, self._features, batches=nodes), len(jobs)
        )
        finished: list[Reply] = team.gather(team.map(_finish, jobs, pieces, n_jobs=team.n_jobs))
        Traffic("subtrees").add(finished).log()
        return [own.message for own in finished]

    def _ask(self, orders: _Parcel | None, questions: _Parcel) -> list[Future[Any]]:
        parcels = [orders, questions]
        return self._each(_answer, parcels, orders=orders and orders[0], questions=questions[0])

    def _each(
        self, function: Callable[..., Any], parcels: list[_Parcel | None], **same: Any
    ) -> list[Future[Any]]:
        reads_table = any(own and own[1] for own in parcels)
        tables = self._features if reads_table else [None] * self.n_shards
        # Tasks that are as old as each other run shard by shard, so a spilled shard is loaded once.
        same |= {"n_jobs": self._team.n_jobs, "fifo_timeout": "1 day"}
        return self._team.map(function, self._shards, tables, **same)


def _new_shard(index: int, first_row: int, outcomes: Outcomes, start: NDArray[np.float64]) -> Stage:
    return Stage(_native.Shard.of_rows(index, first_row, *map(aligned, (*outcomes, start))))


def _answer(
    stage: Stage, X: _Features | None, orders: bytes | None, questions: bytes, n_jobs: int | None
) -> Reply:
    stage = stage.after(X, orders, n_jobs) if orders else stage
    message = stage.shard.answer(questions, X, task_threads(n_jobs))
    return Reply(message, len(message), len(message))


def _merge(replies: list[Reply]) -> Reply:
    messages, sent, largest = zip(*replies, strict=True)
    message = _native.merge_answers(list(messages))
    return Reply(message, sum(sent) + len(message), max(len(message), *largest))


def _depart(stage: Stage, X: _Features, batches: tuple[list[int], ...]) -> list[Piece]:
    departures = map(stage.shard.departure, batches)
    return [(take_features(X, own[0].astype(np.intp)), *own[1:]) for own in departures]


def _finish(job: bytes, pieces: list[Piece], n_jobs: int | None) -> Reply:
    tables, *others = zip(*pieces, strict=True)
    X = join_features(list(tables))
    owners, y, weights = (None if own[0] is None else np.concatenate(own) for own in others)
    assert owners is not None and y is not None
    message = _native.finish_subtrees(job, X, owners, y, weights, task_threads(n_jobs))
    arrays = [*(X if isinstance(X, list) else [X]), owners, y, weights]
    moved = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
    return Reply(message, moved + len(message), max(moved, len(message)))
