"""Turn `n_jobs` into a number of threads."""

import multiprocessing
import os
import sys
import time
from functools import lru_cache

import joblib

# Less work than this runs on one thread.
_INLINE_WORK = 20_000
_MAX_THREADS = 512


def thread_count(n_jobs: int | None, work: int) -> int:
    """Return the number of threads for a job of `work` cells to fit, or rows to predict."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), _MAX_THREADS)
    if work < _INLINE_WORK:
        return 1
    cores = cpu_count()
    limit = _openmp_limit()
    if limit == 1 and _is_dasks_limit() and _is_exempt_from_dasks_limit(n_jobs):
        limit = None
    if limit is not None:
        cores = min(cores, limit)
    spared = 0 if n_jobs is None else -1 - int(n_jobs)
    return max(1, cores - spared)


def cpu_count() -> int:
    """Return the number of cores within the affinity mask and the CPU quota."""
    mask = frozenset(os.sched_getaffinity(0)) if sys.platform == "linux" else None
    return _cpu_count_at(int(time.monotonic()), mask)


@lru_cache(maxsize=1)
def _cpu_count_at(second: int, mask: frozenset[int] | None) -> int:
    """Reading the quota's files takes a tenth of a small fit, so it is done once a second."""
    return int(joblib.cpu_count())


def _openmp_limit() -> int | None:
    """Read `OMP_NUM_THREADS`, by which joblib shares the cores among its worker processes."""
    # OpenMP allows a list, with one limit per level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) > 0 else None


def _is_dasks_limit() -> bool:
    """Return whether `OMP_NUM_THREADS` was set by Dask, and not by the user.

    Before it starts a worker, Dask adds its `distributed.nanny.pre-spawn-environ` and a fixed hash
    seed to the environment of the parent, and leaves them there. It keeps a value that the user
    has set, so only the order tells the two apart: the user's stands before Dask's first variable.
    """
    if os.environ.get("PYTHONHASHSEED") != "6640" or "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        return False
    names = list(os.environ)
    return names.index("MALLOC_TRIM_THRESHOLD_") < names.index("OMP_NUM_THREADS")


def _is_exempt_from_dasks_limit(n_jobs: int | None) -> bool:
    """Dask's limit is meant for tasks that run side by side, and that have not asked for more."""
    if multiprocessing.parent_process() is None:
        return True
    # Other children, such as joblib's, have inherited the limit in place of their share.
    return n_jobs is not None and multiprocessing.current_process().name.startswith("Dask Worker")
