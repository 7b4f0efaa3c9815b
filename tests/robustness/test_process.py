"""Threads, forks, signals and small stacks."""

import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import child_command, every_kind, noisy, posix_only, regressor, run_child


@every_kind
def test_thread_count_changes_nothing(kind):
    """The same seed gives bit-identical predictions with one thread or two."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50_000, 4)), rng.normal(size=50_000)
    params = {"max_depth": 5, "max_features": 2}
    expected = regressor(kind, n_jobs=1, **params).fit(X, y).predict(X)
    threaded = regressor(kind, n_jobs=2, **params).fit(X, y)
    for _ in range(10):
        assert_array_equal(threaded.predict(X), expected)


@every_kind
def test_python_threads_share_data_and_a_model(kind):
    X, y = noisy(30_000)
    shared = regressor(kind, max_depth=6, n_jobs=2).fit(X, y)

    def work(job):
        model = shared if job % 2 else regressor(kind, max_depth=6, n_jobs=2).fit(X, y)
        return model.predict(X)

    with ThreadPoolExecutor(4) as pool:
        for predicted in pool.map(work, range(12)):
            assert_array_equal(predicted, shared.predict(X))


def test_very_deep_tree():
    """A tree thousands of levels deep fits, prunes, copies and frees on a small stack."""
    # Labels alternate along each column, so the best split peels off one row.
    run_child("""
        import copy, pickle, threading
        from concurrent.futures import ThreadPoolExecutor

        def work():
            rows = np.arange(3000)
            X = np.zeros((3000, 15))
            X[rows, rows // 200] = 1 + rows % 200
            model = classifier().fit(X, rows % 2)
            assert model.get_depth() > 2000, model.get_depth()
            model = pickle.loads(pickle.dumps(copy.deepcopy(model)))
            assert_array_equal(model.predict(X), rows % 2)
            assert model.decision_path(X).sum(axis=1).max() == model.get_depth() + 1
            assert model.set_params(ccp_alpha=1.0).fit(X, rows % 2).get_n_leaves() == 1

        threading.stack_size(256 * 1024)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(work).result()
    """)


@posix_only
@every_kind
def test_fork_after_threaded_fit(kind):
    """A forked child can predict and fit after its parent has used threads."""
    run_child(f"""
        import os, signal

        X, y = np.tile(column(ROWS, float), (5000, 4)), np.tile(STEP, 5000)
        model = regressor({kind!r}, n_jobs=2)
        assert_learns(model, X, y)
        pid = os.fork()
        if pid == 0:
            signal.alarm(20)
            assert_close(model.predict(X), y)
            assert_learns(model, X, y)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status != -signal.SIGALRM, "the forked child hung"
        assert status == 0, status
    """)


# Each of these fits would run for many seconds, in a different part of the core.
ALTERNATING = "column(np.arange(400_000), float), np.arange(400_000) % 2 * 1.0"
LONG_FITS = {
    "deep": (ALTERNATING, {}),
    "best_first": (ALTERNATING, {"max_leaf_nodes": 10**6, "n_jobs": 2}),
    "absolute_error": ("noisy(1_000_000, 8)", {"criterion": "absolute_error"}),
    "threads": ("noisy(2_000_000, 12)", {"n_jobs": 2}),
}


@posix_only
@pytest.mark.parametrize("fit", LONG_FITS)
def test_ctrl_c_interrupts_fit(fit):
    """Ctrl-C raises KeyboardInterrupt within a second, and the estimator can be used again."""
    data, params = LONG_FITS[fit]
    command = child_command(f"""
        import signal

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = {data}
        model = regressor(**{params!r})
        try:
            print("ready", flush=True)
            while True:
                model.fit(X, y)
        except KeyboardInterrupt:
            print("stopped", flush=True)
        assert_learns(model, column(ROWS), STAIRS)
    """)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert select.select([child.stdout], [], [], 1.0)[0], "still fitting"
            assert child.stdout.readline() == "stopped\n"
            assert child.wait(timeout=30) == 0
        finally:
            child.kill()
