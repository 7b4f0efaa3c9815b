"""The progress bar that `verbose` shows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(verbose: int, description: str, total: int) -> Iterator[Callable[[], None] | None]:
    """Show a bar on stderr, and give the function that advances it from any thread.

    Without `verbose` there is no function, so that the core need not call back.
    """
    if not verbose:
        yield None
        return

    from rich import progress as bars  # Most fits show no bar, and need not wait for the import.
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=Console(stderr=True),
        redirect_stdout=sys.stdout.isatty(),  # Lines go above the bar, but never leave a pipe.
    ) as bar:
        yield partial(bar.advance, bar.add_task(description, total=total))
