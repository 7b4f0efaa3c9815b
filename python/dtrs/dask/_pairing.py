"""Computing X, y and the weights in one graph, so that their rows stay paired.

Whatever they have in common must run once: a function that shuffles rows without a seed gives
another order each time. Dask would run it once for each collection if they are a mixture of frames
and arrays, or if one was converted from the other kind, which fuses the function into other tasks.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.base import collections_to_expr, tokenize
from dask.core import flatten
from dask.task_spec import Alias, Task
from distributed.shuffle._core import P2PBarrierTask
from distributed.shuffle._shuffle import DataFrameShuffleSpec

Graph: TypeAlias = dict[Any, Any]


def in_one_graph(collections: dict[str, Any]) -> list[Any]:
    """Return collections with the same partitions, which share their work if persisted together.

    `collections` holds X first, and is keyed by the names that an error should use.
    """
    frames = {name: data for name, data in collections.items() if not isinstance(data, da.Array)}
    planned = dict(collections)
    if frames:  # Frames that are optimised together read and shuffle their columns together.
        expressions = collections_to_expr(list(frames.values())).optimize()
        planned.update(zip(frames, expressions.operands, strict=True))
    graph: Graph = {}
    for data in planned.values():
        graph.update(data.__dask_graph__())
    graph = convert_legacy_graph(graph)
    outputs = {name: list(flatten(data.__dask_keys__())) for name, data in planned.items()}

    was_unfused = _unfuse_repeated_tasks(graph)
    _check_shuffles(graph, outputs)
    is_mixture = 0 < len(frames) < len(collections)
    if not was_unfused and not is_mixture:
        return list(collections.values())
    return _as_arrays(graph, list(outputs.values()))


def _unfuse_repeated_tasks(graph: Graph) -> bool:
    """Take apart the fused tasks that repeat another's work. Return whether there were any."""
    # An alias does no work, and Dask leaves one under the name of each task that it fuses.
    runs = Counter(
        step.key
        for task in graph.values()
        for step in _all_steps(task)
        if not isinstance(step, Alias)
    )
    repeating = [
        task
        for task in graph.values()
        if _is_fused(task) and any(runs[step.key] > 1 for step in _all_steps(task))
    ]
    steps = [step for task in repeating for step in _all_steps(task)]
    graph.update({step.key: step for step in steps if isinstance(step, Alias)})
    graph.update({step.key: step for step in steps if not isinstance(step, Alias)})
    return bool(repeating)


def _is_fused(task: Any) -> bool:
    """Return whether a task is made of others that could stand in the graph by themselves."""
    if not isinstance(task, Task) or not task.has_subgraph():
        return False
    # A blockwise layer fuses a template, whose keys are the same for every partition.
    _, output_key, input_keys, *_ = task.args
    return isinstance(output_key, tuple) and set(input_keys) == task.dependencies


def _all_steps(task: Any) -> Iterator[Any]:
    """Yield unfused tasks that do the same as `task`."""
    if not _is_fused(task):
        yield task
        return
    steps, output_key, *_ = task.args
    if task.key != output_key:
        yield Alias(task.key, output_key)
    for step in steps.values():
        yield from _all_steps(step)


def _check_shuffles(graph: Graph, outputs: dict[str, list[Any]]) -> None:
    """Refuse collections that Dask would shuffle separately, into different orders."""
    on_disk, layouts = {}, {}
    for name, keys in outputs.items():
        tasks = _upstream_tasks(graph, keys)
        # A shuffle on disk keeps rows in the order that its tasks happen to finish in.
        on_disk[name] = {task.key for task in tasks if str(task.key).startswith("('zpartd-")}
        # One between workers can be repeated, but a merge picks its number of partitions by the
        # columns that are asked for.
        layouts[name] = {
            task.spec.npartitions
            for task in tasks
            if isinstance(task, P2PBarrierTask) and isinstance(task.spec, DataFrameShuffleSpec)
        }
    table, *others = outputs
    for name in others:
        are_both_shuffled = bool(layouts[table] and layouts[name])
        if on_disk[name] != on_disk[table] or (
            are_both_shuffled and layouts[name] != layouts[table]
        ):
            raise ValueError(
                f"{table} and {name} do not come out of the same shuffle or merge, so their rows "
                "would be in different orders. Pass columns of one Dask frame as they are, without "
                "converting them to arrays, or call .persist() on the frame before you split it."
            )


def _upstream_tasks(graph: Graph, keys: list[Any]) -> list[Any]:
    seen, pending = set(keys), list(keys)
    tasks = []
    while pending:
        if (task := graph.get(pending.pop())) is not None:  # Futures are not in the graph.
            tasks.append(task)
            pending.extend(task.dependencies - seen)
            seen.update(task.dependencies)
    return tasks


def _as_arrays(graph: Graph, outputs: list[list[Any]]) -> list[da.Array]:
    """Wrap each list of partitions as an array, only so that Dask optimises them all as one."""
    names = [f"partition-{tokenize(keys)}" for keys in outputs]
    for name, keys in zip(names, outputs, strict=True):
        graph.update({(name, index): Alias((name, index), key) for index, key in enumerate(keys)})
    return [
        da.Array(graph, name, chunks=((np.nan,) * len(keys),), dtype=object)
        for name, keys in zip(names, outputs, strict=True)
    ]
