"""A process that serves many threads, or fits many models, stays right and stays small."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.serving.models import every_model, outputs, table, target, unfitted
from tests.support import run_child

THREADS = 4


def answers(model, X):
    return outputs(model, X), model.predict_one(X.iloc[3].to_dict())


@every_model
def test_threads_give_the_single_thread_results(name):
    # Each thread has a table of its own, so that one thread's answer is wrong for another.
    tables = [table(600, shift) for shift in range(THREADS)]

    def fit(X):
        return unfitted(name, n_jobs=2).fit(X, target(X, name))

    def work(shared, X):
        return answers(shared, X), answers(fit(X), X), answers(shared, X)

    def work_together(X):
        start.wait(timeout=60)
        return work(unused, X)

    alone = fit(tables[0])
    expected = [work(alone, X) for X in tables]
    # A model lays its trees out on first use, and here the threads race to do that.
    unused, start = fit(tables[0]), Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        assert list(pool.map(work_together, tables)) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ten_thousand_fits_leave_memory_flat():
    run_child("""
        import gc, mmap
        from itertools import cycle, islice
        from tests.serving.models import NAMES, unfitted

        X, y = noisy(60)
        X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": pd.Categorical(X[:, 2].round())})
        targets = {name: y > 0 if name.endswith("Classifier") else y for name in NAMES}

        def resident_after(fits):
            for name in islice(cycle(NAMES), fits):
                unfitted(name, size=2).fit(X, targets[name]).predict(X)
            gc.collect()
            return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

        warm = resident_after(500)
        growth = resident_after(10_000) - warm
        assert growth < 1_000_000, growth  # A hundred bytes a fit.
    """)
