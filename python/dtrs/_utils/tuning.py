"""Let tests and benchmarks move the core's switch-over sizes, which never change a tree."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Unpack

from dtrs._native import TUNING

if TYPE_CHECKING:
    from dtrs._native import Tuning


def current_tuning() -> Tuning:
    return TUNING.get({})


@contextmanager
def tuned(**tuning: Unpack[Tuning]) -> Iterator[None]:
    """Apply settings, on top of any outer ones, to what this thread fits or predicts."""
    token = TUNING.set({**current_tuning(), **tuning})
    try:
        yield
    finally:
        TUNING.reset(token)
