"""Timing and memory probes."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PROCESS = Path("/proc/self")


def best_time(call, budget=1.5):
    """Return the shortest of as many runs as start within `budget` seconds.

    A first run also pays for memory that is new to the process, so it gets a second unless it took
    over ten times the budget.
    """

    def timed():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    times = [timed()]
    while sum(times) < (10 * budget if len(times) == 1 else budget):
        times.append(timed())
    return min(times)


def extra_peak_bytes(call):
    """Return how far the resident set rises during `call`. Linux only."""
    (PROCESS / "clear_refs").write_text("5")  # Resets the peak to the current size.
    before = peak_bytes()
    call()
    return peak_bytes() - before


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", (PROCESS / "status").read_text())[1])


def in_a_new_process(function, *arguments):
    """It has no freed memory that a fit could reuse unseen."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(function, *arguments).result()
