"""A shard between one checkpoint and the next."""

from __future__ import annotations

import sys
from threading import Lock
from typing import TYPE_CHECKING

from dtrs.dask._workers import task_threads

if TYPE_CHECKING:
    from dtrs import _native


class ShardState:
    """A shard that remembers what the latest commands made of it.

    Each task is given every command since this state, so it needs no other task's result. In one
    process, tasks share the work: only the commands that are new are applied.
    """

    def __init__(self, shard: _native.Shard) -> None:
        self.shard = shard
        self._lock = Lock()
        self._latest, self._n_applied = shard, 0

    def after(
        self, X: _native._Features | None, commands: tuple[bytes, ...], n_jobs: int | None
    ) -> ShardState:
        """Return a later state. Of any two calls' commands, one's must start with the other's."""
        with self._lock:
            if self._n_applied > len(commands):  # Dask is running an earlier task again.
                self._latest, self._n_applied = self.shard, 0
            for batch in commands[self._n_applied :]:
                self._latest = self._latest.apply(batch, X, task_threads(n_jobs))
                self._n_applied += 1
            return ShardState(self._latest)

    def __reduce__(self) -> tuple[type[ShardState], tuple[_native.Shard]]:
        return ShardState, (self.shard,)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.shard)
