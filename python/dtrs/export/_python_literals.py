"""Labels, levels and numbers as Python source."""

import datetime
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

# The types whose `repr` an exported module can evaluate.
_LITERAL_TYPES = (
    *(bool, int, float, str, bytes, Decimal, Fraction),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
)


def literal(value: Any) -> str:
    """Write a value, or a list of them, exactly. What needs NumPy raises ValueError."""
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = _standard_time(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isinf(value):
        return "math.inf" if value > 0 else "-math.inf"
    is_naive = getattr(value, "tzinfo", None) is None
    if type(value) in _LITERAL_TYPES and is_naive:
        return repr(value)
    raise ValueError(f"Python's standard library has no literal for {value!r}.")


def _standard_time(value: Any) -> Any:
    """Convert NumPy's time. Its `item` gives an int where the unit or the year does not fit."""
    if not isinstance(value.item(), int):
        return value.item()
    in_microseconds = value.astype(f"{value.dtype.kind}8[us]")
    if in_microseconds != value or isinstance(in_microseconds.item(), int):
        raise ValueError(f"Python's standard library cannot hold the label {value!r}.")
    return in_microseconds.item()
