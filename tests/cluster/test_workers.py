"""Workers that are not there yet, that have another version, or that limit the threads."""

import dask.array as da
import dask.dataframe as dd
import joblib
import pandas as pd
import pytest

import dtrs
import dtrs.dask
from dtrs.dask._workers import Workers
from tests.support import noisy, run_child

X, SCORE = noisy(1000, 3)
PARTS = da.from_array(X, (400, -1))
LARGE = 10**7


def test_an_adaptive_cluster_starts_from_no_workers():
    run_child("""
        import dask.array as da
        from distributed import Client, LocalCluster
        options = dict(processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address=None)
        X = da.from_array(column(ROWS), 7)
        model = dtrs.dask.DecisionTreeRegressor()
        for method in (model.fit, model.score):
            with LocalCluster(n_workers=0, **options) as cluster, Client(cluster):
                cluster.adapt(minimum=0, maximum=1, interval="100ms")
                result = method(X, STEP)
        assert result == 1
    """)


@pytest.fixture
def set_version(client):
    """Make workers claim another version."""

    def set_version(version, workers=None):
        client.run(lambda: setattr(dtrs, "__version__", version), workers=workers)

    yield set_version
    set_version(dtrs.__version__)


def test_one_worker_of_another_version_is_refused(client, set_version):
    model = dtrs.dask.DecisionTreeRegressor(max_depth=1).fit(X, SCORE)
    address = max(client.nthreads())
    set_version("0.0.1", [address])
    for method in (model.fit, model.score):
        with pytest.raises(RuntimeError, match=f"{dtrs.__version__}.* {address} has version 0.0.1"):
            method(PARTS, SCORE)


def test_tasks_refuse_a_worker_that_came_after_the_check(set_version):
    model = dtrs.dask.DecisionTreeRegressor(max_depth=1).fit(X, SCORE)
    lazy = model.predict(PARTS), model.predict(dd.from_pandas(pd.DataFrame(X), 2))
    with Workers(None) as workers:
        set_version("0.0.1")
        futures = workers.submit(len, [1]), workers.map(len, [[1]])[0]
        for wait in [future.result for future in futures] + [result.compute for result in lazy]:
            with pytest.raises(RuntimeError, match=r"has version 0\.0\.1"):
                wait()


def test_a_worker_that_came_after_the_check_answers_no_direct_call(set_version):
    with Workers(None) as workers:
        futures = workers.map(abs, range(3))
        assert workers.call_directly(str, futures) == ["0", "1", "2"]
        set_version("0.0.1")
        assert workers.call_directly(str, futures) is None


@pytest.mark.parametrize(
    ("absent", "message"),
    [("dtrs.dask._versions", r"has version 0\.1\.0"), ("dtrs", "cannot import dtrs")],
    ids=["an-older-release", "no-dtrs"],
)
def test_a_worker_that_lacks_the_check_is_refused(absent, message, client, set_version):
    def hide():
        import importlib
        import sys

        sys.hidden, sys.modules[absent] = importlib.import_module(absent), None

    def restore():
        import sys

        sys.modules[absent] = vars(sys).pop("hidden")

    set_version("0.1.0")
    client.run(hide)
    try:
        with pytest.raises(RuntimeError, match=message):
            dtrs.dask.DecisionTreeRegressor().fit(PARTS, SCORE)
    finally:
        client.run(restore)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("is_limited", [False, True], ids=["dasks-limit", "users-limit"])
def test_dasks_thread_limit_binds_only_tasks_that_ask_for_nothing(is_limited):
    run_child(f"""
        import os, joblib
        from distributed import Client
        from dtrs._utils.threads import thread_count
        for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"):
            os.environ.pop(name, None)  # The tests' own cluster may have left these.
        if {is_limited}:
            os.environ["OMP_NUM_THREADS"] = "1"
        cores = 1 if {is_limited} else joblib.cpu_count()
        with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
            assert os.environ["OMP_NUM_THREADS"] == "1"
            assert thread_count(None, {LARGE}) == thread_count(-1, {LARGE}) == cores
            assert client.gather(client.map(thread_count, [None, -1], work={LARGE})) == [1, cores]
        assert thread_count(None, {LARGE}) == cores
        assert joblib.Parallel(2)([joblib.delayed(thread_count)(-1, {LARGE})]) == [1]
    """)
