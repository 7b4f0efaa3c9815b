"""Dates, times and durations as integer counts of a unit."""

import datetime as dt
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SECOND = 10**18
ATTOSECONDS = {
    "W": 604_800 * _SECOND,
    "D": 86_400 * _SECOND,
    "h": 3_600 * _SECOND,
    "m": 60 * _SECOND,
    "s": _SECOND,
    "ms": 10**15,
    "us": 10**12,
    "ns": 10**9,
    "ps": 10**6,
    "fs": 10**3,
    "as": 1,
}

_MAX_TICKS = 2**63 - 1


def fitting_unit(ticks: NDArray[Any], unit: str) -> str:
    """Return microseconds if they hold the ticks, so that a model ignores how they were stored."""
    if ATTOSECONDS[unit] < ATTOSECONDS["us"]:
        return unit if (ticks % (ATTOSECONDS["us"] // ATTOSECONDS[unit])).any() else "us"
    limit = _MAX_TICKS // (ATTOSECONDS[unit] // ATTOSECONDS["us"])
    return "us" if -limit <= int(ticks.min()) and int(ticks.max()) <= limit else unit


def convert_ticks(ticks: NDArray[Any], unit: str, to: str) -> NDArray[np.int64]:
    """Change the unit. Ticks that would overflow become the smallest or largest there is.

    An instant belongs to the day it falls in. Other units round up, which keeps the answer to
    `x <= limit` for every limit in whole units.
    """
    ticks = ticks.astype(np.int64, copy=False)
    if unit == to:
        return ticks
    if ATTOSECONDS[unit] < ATTOSECONDS[to]:
        divisor = ATTOSECONDS[to] // ATTOSECONDS[unit]
        return np.asarray(ticks // divisor if to == "D" else -(-ticks // divisor))
    factor = ATTOSECONDS[unit] // ATTOSECONDS[to]
    overflows = np.abs(ticks) > _MAX_TICKS // factor
    return np.asarray(np.where(overflows, np.sign(ticks) * _MAX_TICKS, ticks * factor))


def zone_name(zone: dt.tzinfo) -> str:
    """Return a name such as "Europe/Paris" or "+05:30", or "UTC" for a zone that has neither."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    return dt.timezone(offset).tzname(None).removeprefix("UTC") if offset else "UTC"


def numpy_ticks(values: NDArray[Any]) -> tuple[NDArray[np.int64], str]:
    """Return datetime64 or timedelta64 values as ticks of a unit of fixed length."""
    unit: str = np.datetime_data(values.dtype)[0]
    if unit not in ATTOSECONDS:  # Years, months, or no unit at all.
        unit = "D" if values.dtype.kind == "M" else "s"
    return values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64), unit
