"""Carrying the core's messages, as plain tasks.

A shard is a pure function of the one before it and of some orders. So when a worker is lost, Dask
computes its shards again like any other results, and the fit goes on.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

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
    from dtrs._native import _Features, _Parcel

# Each moved row's features, node, target and weight.
Piece: TypeAlias = (
    "tuple[_Features, NDArray[np.uint32], NDArray[np.float64], NDArray[np.float64] | None]"
)
Message: TypeAlias = NDArray[np.uint8]

NO_SCORES = np.empty((1, 0))

_log = logging.getLogger("dtrs.dask")


class Reply(NamedTuple):
    message: Message
    sent: int  # The bytes of this message and of all that were merged into it.
    largest: int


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
        self._replies: list[Future[Any]] = []
        rows.features, rows.outcomes, rows.blocks = [], [], []

    def exchange(
        self, orders: _Parcel | None, questions: _Parcel, level: int | None
    ) -> list[Message]:
        team = self._team
        shards, tables = self._shards, self._tables(orders, questions)
        same = {"orders": orders and orders[0], "n_jobs": team.n_jobs}
        # Dask holds back a message that follows another closely. So the questions go first, and the
        # last replies are only let go of now.
        self._replies = team.map(
            _answer, shards, tables, questions=questions[0], priority=1, **same
        )
        if orders:
            self._shards = team.map(Stage.after, shards, self._tables(orders), **same)
        if orders and orders[1] and not self.rereads_table:
            self._features = []
        merged: list[Reply] = team.reduce(_merge, self._replies)
        told = self.n_shards * (len(questions[0]) + len(orders[0] if orders else b""))
        sent, largest = sum(reply.sent for reply in merged), max(reply.largest for reply in merged)
        _log.debug("level %s: %d bytes sent, at most %d at once", level, told + sent, largest)
        return [reply.message for reply in merged]

    def finish(self, batches: list[tuple[list[int], bytes]]) -> list[Message]:
        team, (nodes, jobs) = self._team, zip(*batches, strict=True)
        pieces = shuffle(
            team, team.map(_depart, self._shards, self._features, batches=nodes), len(jobs)
        )
        finished: list[Reply] = team.gather(team.map(_finish, jobs, pieces, n_jobs=team.n_jobs))
        sent, largest = sum(own.sent for own in finished), max(own.largest for own in finished)
        _log.debug("level %s: %d bytes sent, at most %d at once", "subtrees", sent, largest)
        return [own.message for own in finished]

    def _tables(self, *parcels: _Parcel | None) -> list[Future[Any]] | list[None]:
        return self._features if any(own and own[1] for own in parcels) else [None] * self.n_shards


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
