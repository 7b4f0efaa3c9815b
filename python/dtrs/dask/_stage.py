"""A shard between two sets of orders."""

from __future__ import annotations

import sys
from threading import Lock
from typing import TYPE_CHECKING

from dtrs.dask._team import task_threads

if TYPE_CHECKING:
    from dtrs import _native


class Stage:
    """Two tasks obey the same orders: one to answer, and one to keep the next stage.

    Neither waits for the scheduler to hear of the other. In one process, they share the work.
    """

    def __init__(self, shard: _native.Shard) -> None:
        self.shard, self._lock = shard, Lock()
        self._next: Stage | None = None

    def after(self, X: _native._Features | None, orders: bytes, n_jobs: int | None) -> Stage:
        """A stage is only ever given one set of orders."""
        with self._lock:
            self._next = self._next or Stage(self.shard.obey(orders, X, task_threads(n_jobs)))
            return self._next

    def __reduce__(self) -> tuple[type[Stage], tuple[_native.Shard]]:
        return Stage, (self.shard,)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.shard)
