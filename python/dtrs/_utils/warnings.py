"""Warnings that point at the caller's line, however deep in dtrs they arise."""

import sys
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("dtrs."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
