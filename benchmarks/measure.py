"""Timing and memory probes."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PROCESS = Path("/proc/self")


def best_time(call, budget=1.5):
    """Return the shortest of as many runs as start within `budget` seconds, so at least one."""
    times, deadline = [], time.perf_counter() + budget
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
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
