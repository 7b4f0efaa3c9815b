"""Let tests and benchmarks move the core's switch-over sizes, which never change a tree."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Unpack

if TYPE_CHECKING:
    from dtrs._native import Tuning

_tuning: ContextVar[Tuning] = ContextVar("dtrs_tuning")


def current_tuning() -> Tuning:
    return _tuning.get({})


@contextmanager
def tuned(**tuning: Unpack[Tuning]) -> Iterator[None]:
    """Apply the given settings, on top of any outer ones, to fits started by this thread."""
    token = _tuning.set({**current_tuning(), **tuning})
    try:
        yield
    finally:
        _tuning.reset(token)
