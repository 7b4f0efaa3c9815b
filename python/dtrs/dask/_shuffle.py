"""Dealing pieces of every block out to new tasks."""

from operator import getitem
from typing import Any

from distributed import Future

from dtrs.dask._team import Team


def shuffle(team: Team, lists: list[Future[Any]], count: int) -> list[list[Future[Any]]]:
    """Return, for each of `count` places in the lists, every list's item there.

    Each item is a task of its own, so that only it travels. Those go first, to free their list.
    """
    places = [place for place in range(count) for _ in lists]
    items = team.map(getitem, lists * count, places, priority=2)
    return [items[at : at + len(lists)] for at in range(0, len(items), len(lists))]
