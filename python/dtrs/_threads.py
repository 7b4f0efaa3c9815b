"""Turn `n_jobs` into a number of threads."""

import os

from joblib import cpu_count

# Counting the cores reads the control group's files, which takes about 40 us: longer than a
# second thread would save on less work than this.
_INLINE_WORK = 20_000
_MAX_THREADS = 512


def thread_count(n_jobs: int | None, work: int) -> int:
    """Return the threads to offer a job of `work` cells to fit, or rows to predict."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), _MAX_THREADS)
    if work < _INLINE_WORK:
        return 1
    spared = 0 if n_jobs is None else -1 - int(n_jobs)
    return max(1, _available_cores() - spared)


def _available_cores() -> int:
    """Count the cores within the affinity mask, the CPU quota and `OMP_NUM_THREADS`.

    joblib shares the cores among its worker processes by setting that variable.
    """
    cores: int = cpu_count()
    # OpenMP allows a list, with one limit per level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores
