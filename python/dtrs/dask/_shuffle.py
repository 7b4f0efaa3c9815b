"""An all-to-all exchange: each new task gets one item from every block."""

from operator import getitem
from typing import Any

from distributed import Future

from dtrs.dask._workers import Workers


def shuffle(workers: Workers, lists: list[Future[Any]], count: int) -> list[list[Future[Any]]]:
    """Return, for each of `count` positions in the lists, every list's item there.

    Each item is a task of its own, so that only it is sent. These tasks have priority, so that the
    lists are soon freed.
    """
    positions = [position for position in range(count) for _ in lists]
    items = workers.map(getitem, lists * count, positions, priority=2)
    return [items[start : start + len(lists)] for start in range(0, len(items), len(lists))]
