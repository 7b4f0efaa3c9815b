"""Calling a function on results where they lie, in a tenth of the time that tasks would take.

The scheduler passes such a call on and keeps no record of it. So nothing is computed again if a
worker is lost: the caller is told that the call failed, and submits tasks instead.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from distributed import Future


def call_on_results(
    client: Any, function: Callable[[Any], Any], futures: Sequence[Future[Any]]
) -> list[Any] | None:
    """Return `function` of each finished future's result, or None if any of that goes wrong."""
    keys = [future.key for future in futures]
    # Other workers may be too busy to answer, and are not to hold the caller up.
    holders = sorted(set(chain.from_iterable(client.who_has(futures).values())))
    answers = client.run(_call_on_held_results, function, keys, workers=holders, on_error="ignore")
    by_key = {key: result for of_worker in answers.values() for key, result in of_worker.items()}
    return [by_key[key] for key in keys] if len(by_key) == len(keys) else None


async def _call_on_held_results(
    function: Callable[[Any], Any], keys: list[str], dask_worker: Any
) -> dict[str, Any]:
    # The worker's own threads do the work, so that it runs no more at once than it was told to.
    # A result is only looked up when a thread is free for it, since that may load it from disk.
    loop, waiting, by_key = asyncio.get_running_loop(), iter(keys), {}

    async def keep_one_thread_busy() -> None:
        for key in waiting:
            if key in dask_worker.data:
                held = dask_worker.data[key]
                by_key[key] = await loop.run_in_executor(dask_worker.executor, function, held)

    threads = [keep_one_thread_busy() for _ in range(dask_worker.state.nthreads)]
    await asyncio.gather(*threads, return_exceptions=True)  # The tasks will raise them again.
    return by_key


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A worker notes every such call, which would be some thousand lines for each fit."""
    return record.levelno > logging.INFO or record.args != (_call_on_held_results.__name__,)


logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
