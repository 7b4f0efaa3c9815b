"""A shard between one batch of commands and the next."""

from __future__ import annotations

import sys
from threading import Lock
from typing import TYPE_CHECKING

from dtrs.dask._workers import task_threads

if TYPE_CHECKING:
    from dtrs import _native


class ShardState:
    """A shard that remembers its successor.

    Two tasks apply the same commands to it: one to answer a query, and one to keep the next state.
    So neither waits for the scheduler to hear of the other. In one process, they share the work.
    """

    def __init__(self, shard: _native.Shard) -> None:
        self.shard = shard
        self._lock = Lock()
        self._next: ShardState | None = None

    def after(self, X: _native._Features | None, commands: bytes, n_jobs: int | None) -> ShardState:
        """Return the next state. Every call on one state must give the same commands."""
        with self._lock:
            if self._next is None:
                self._next = ShardState(self.shard.apply(commands, X, task_threads(n_jobs)))
            return self._next

    def __reduce__(self) -> tuple[type[ShardState], tuple[_native.Shard]]:
        return ShardState, (self.shard,)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.shard)
