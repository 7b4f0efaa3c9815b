"""Refusing workers that have another version of dtrs, which would misread messages and models."""

from collections.abc import Callable
from typing import Any

import dtrs

_ADVICE = "Install the same version everywhere, and restart the workers."


def check_workers(client: Any, addresses: list[str]) -> None:
    """Ask the workers for their versions, before any task fails there for an obscure reason."""

    # A nested function is sent whole. One of this module would be sent by name, which a worker
    # with another version may not have.
    def installed_version() -> str:
        import dtrs

        return dtrs.__version__

    replies = client.run(installed_version, workers=addresses, on_error="return")
    for address, reply in replies.items():
        if isinstance(reply, ImportError):
            raise RuntimeError(
                f"The Dask worker at {address} cannot import dtrs ({reply}). {_ADVICE}"
            )
        # Any other error is that of a worker that has just been lost.
        if isinstance(reply, str) and reply != dtrs.__version__:
            raise _mismatch(dtrs.__version__, reply, f"the Dask worker at {address}")


class VersionChecked:
    """A task's function that runs only under the version of dtrs that submitted it.

    A worker may join at any time, and lazy results are computed long after they are made.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.version = function, dtrs.__version__
        self.__name__ = function.__name__  # Dask names tasks by this.

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self.version != dtrs.__version__:
            raise _mismatch(self.version, dtrs.__version__, "a Dask worker")
        return self.function(*arguments, **keywords)


def _mismatch(ours: str, theirs: str, worker: str) -> RuntimeError:
    return RuntimeError(
        f"This process has dtrs {ours}, and {worker} has version {theirs}. {_ADVICE}"
    )
