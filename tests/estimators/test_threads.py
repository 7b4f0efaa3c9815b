"""`n_jobs` becomes a thread count that respects the limits set around the process."""

import os

import joblib
import pytest

from dtrs._utils import threads as _threads
from dtrs._utils.threads import thread_count

LARGE = 10**7


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(_threads, "cpu_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 8), (-1, 8), (-3, 6), (-20, 1), (12, 12)])
def test_n_jobs(eight_cores, n_jobs, threads):
    assert thread_count(n_jobs, LARGE) == threads


def test_small_jobs_run_inline(eight_cores):
    assert thread_count(None, 100) == 1


@pytest.mark.parametrize(
    ("limit", "threads"), [("3", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("many", 8)]
)
def test_openmp_limit(eight_cores, monkeypatch, limit, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count(None, LARGE) == threads
    assert thread_count(5, LARGE) == 5


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
def test_affinity():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert thread_count(None, LARGE) == 1
    finally:
        os.sched_setaffinity(0, cores)


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2)([joblib.delayed(thread_count)(None, LARGE)] * 2)
    assert counts == [max(1, joblib.cpu_count() // 2)] * 2
