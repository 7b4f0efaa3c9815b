"""Trips that make no tasks, and the choices that keep trips short."""

import logging
from collections import Counter

import dask
import dask.array as da
import pytest
from distributed import wait
from numpy.testing import assert_array_equal
from sklearn.base import clone

import dtrs.dask
from dtrs.dask import _workers
from dtrs.dask._partitions import Partitions
from dtrs.dask._workers import Workers
from tests.support import noisy

pytestmark = pytest.mark.usefixtures("client")


def test_a_direct_call_answers_in_order_and_logs_nothing(client):
    def capture():
        import logging.handlers

        logger = logging.getLogger("distributed.worker")
        logger.kept = logger.level, logging.handlers.BufferingHandler(100)
        logger.setLevel(logging.INFO)
        logger.addHandler(logger.kept[1])

    def release():
        logger = logging.getLogger("distributed.worker")
        level, handler = vars(logger).pop("kept")
        logger.setLevel(level)
        logger.removeHandler(handler)
        return [record.getMessage() for record in handler.buffer]

    with Workers(None) as workers:
        futures = workers.map(abs, range(9))
        client.run(capture)
        replies = workers.call_directly(str, futures)
        logs = client.run(release)
    assert replies == list("012345678")
    assert all(len(lines) == 1 and "release" in lines[0] for lines in logs.values())


def test_a_direct_call_that_fails_anywhere_gives_way_to_tasks():
    with Workers(None) as workers:
        assert workers.call_directly(int, workers.map(str, [1, "one", 3])) is None


def test_a_direct_call_leaves_other_workers_alone(client, monkeypatch):
    client.wait_for_workers(2, timeout=120)
    holder, run, asked = next(iter(client.nthreads())), client.run, []

    def noted(*arguments, **keywords):
        answers = run(*arguments, **keywords)
        asked.extend(answers)
        return answers

    with Workers(None) as workers:
        future = workers.submit(abs, -1, workers=[holder])
        monkeypatch.setattr(client, "run", noted)
        assert workers.call_directly(str, [future]) == ["1"]
    assert asked == [holder]


@pytest.mark.parametrize("n_blocks", [2, 20])
def test_direct_calls_and_tasks_give_the_same_model(n_blocks, monkeypatch):
    X, y = noisy(4000, 3)
    data = da.from_array(X, (4000 // n_blocks, -1)), da.from_array(y)
    model = dtrs.dask.HistGradientBoostingRegressor(max_iter=3, max_leaf_nodes=5, max_bins=16)
    call, answered = Workers.call_directly, []

    def counted(*arguments, **keywords):
        answered.append(call(*arguments, **keywords))
        return answered[-1]

    monkeypatch.setattr(_workers, "_MESSAGES_PER_BLOCK", 0.01)  # A block for each partition.
    with dask.config.set({"dtrs.message-size": 200_000}):
        monkeypatch.setattr(Workers, "call_directly", counted)
        direct = clone(model).fit(*data)
        monkeypatch.setattr(Workers, "call_directly", lambda *_, **__: None)
        model.fit(*data)
    assert len(answered) >= 9
    assert all(answered)
    assert_array_equal(direct.predict(X), model.predict(X))


def test_blocks_are_placed_by_their_rows(client):
    client.wait_for_workers(2, timeout=120)
    X, y = noisy(1000, 3)
    # The first worker would rather keep both of the larger blocks.
    first, second = client.nthreads()
    homes = [second] * 2 + [first] * 3 + [second] * 2 + [first] * 3
    futures = [
        client.scatter([X[start : start + 100]], workers=[home])[0]
        for start, home in zip(range(0, 1000, 100), homes, strict=True)
    ]
    wait(futures)
    table = da.concatenate([da.from_delayed(part, (100, 3), X.dtype) for part in futures])
    with Workers(None) as workers:
        partitions = Partitions(workers, table, y, None)
        partitions.count()
        rows = Counter()
        for block in partitions.blocks(4):
            rows[block.worker] += block.rows
    assert rows == {first: 500, second: 500}
