"""Read a column of Python objects, whose kind only the objects themselves can tell."""

import datetime as dt
import numbers
from collections.abc import Collection, Hashable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import FEW_ROWS, Cells, Kind, empty_cells, factorize
from dtrs._input.doubles import MAX_EXACT_INTEGER, exact, nearest_doubles
from dtrs._input.ticks import ATTOSECONDS, numpy_ticks, zone_name

# The first match counts: to Python a datetime is a date, and a bool or timedelta64 is an integer.
_KINDS: list[tuple[tuple[type, ...], Kind]] = [
    ((str, bytes), "text"),
    ((dt.datetime, np.datetime64), "datetime"),
    ((dt.date,), "date"),
    ((dt.timedelta, np.timedelta64), "duration"),
    ((dt.time,), "time"),
    ((bool, np.bool_), "boolean"),
    ((numbers.Integral,), "integer"),
    ((numbers.Real, Decimal), "number"),
]
_NUMERIC: set[Kind] = {"boolean", "integer", "number"}
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}  # By name: pandas is optional.

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


def object_cells(objects: NDArray[np.object_]) -> Cells:
    if len(objects) <= FEW_ROWS:
        return list_cells(objects.tolist())
    codes, first_rows = factorize(objects)
    return list_cells(objects[first_rows].tolist()).gather(codes)


def list_cells(objects: list[Any]) -> Cells:
    types: set[Any] = set(map(type, objects))
    if types == {str}:
        return Cells("text", _object_array(objects))
    if types <= {float, type(None)}:
        return Cells("number", np.array(objects, np.float64))

    nulls = {cls for cls in types if _kind(cls) == "empty"}
    missing = np.array([type(item) in nulls or item != item for item in objects], bool)
    present = _object_array(objects)[~missing].tolist()
    if not present:
        return empty_cells(len(objects))
    cells = _present_cells(present)
    if len(present) < len(objects):
        # Any value can stand in a row that is flagged as missing, so it repeats a neighbour's.
        cells.values, cells.missing = cells.values[np.cumsum(~missing) - 1], missing
    return cells


def _present_cells(objects: list[Any]) -> Cells:
    types: set[Any] = set(map(type, objects))
    kinds = set(map(_kind, types))
    if types == {str}:
        return Cells("text", _object_array(objects))
    if kinds <= _NUMERIC:
        return _number_cells(objects, types, kinds)
    if kinds <= _NUMERIC | {"text"}:
        readers = {cls: _text if _kind(cls) == "text" else exact for cls in types}
        labels = [readers[type(item)](item) for item in objects]
        return Cells("text" if kinds == {"text"} else "mixed", _object_array(labels))
    if kinds == {"date"}:
        days = np.array([day.toordinal() for day in objects]) - _EPOCH.toordinal()
        return Cells("date", days, unit="D")
    if kinds == {"date", "datetime"}:
        return _tick_cells("datetime", objects)
    if len(kinds) == 1:
        return _tick_cells(kinds.pop(), objects)
    raise TypeError(f"it mixes values of different kinds ({', '.join(sorted(kinds))})")


@lru_cache
def _kind(cls: Any) -> Kind:
    if cls.__name__ in _NULL_TYPES:
        return "empty"
    for types, kind in _KINDS:
        if issubclass(cls, types):
            return kind
    if issubclass(cls, numbers.Complex):
        raise ValueError("Complex data not supported")
    # Labels such as intervals, UUIDs and enum members are known by what they print as.
    has_custom_str = cls.__str__ is not object.__str__
    if has_custom_str and issubclass(cls, Hashable) and not issubclass(cls, Collection):
        return "text"
    raise TypeError(
        f"each cell of the argument must be a string, a number or a date, not {cls.__name__!r}"
    )


def _text(label: object) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="surrogateescape")
    # A string that is also an enum member equals its value, but prints as its name.
    return str.__str__(label) if isinstance(label, str) else str(label)


def _number_cells(objects: list[Any], types: set[type], kinds: set[Kind]) -> Cells:
    if kinds == {"boolean"}:
        return Cells("boolean", np.array(objects, bool))
    kind: Kind = "number" if "number" in kinds else "integer"
    doubles = nearest_doubles(_object_array(objects))
    size = np.abs(doubles).max()
    if size < MAX_EXACT_INTEGER and not any(_has_more_digits(cls) for cls in types):
        return Cells(kind, doubles)
    values = _object_array(list(map(exact, objects)))
    return Cells(kind, values.astype(np.int64) if kind == "integer" and size < 2**63 else values)


def _has_more_digits(cls: type) -> bool:
    return _kind(cls) == "number" and not issubclass(cls, float | np.float32 | np.float16)


def _tick_cells(kind: Kind, objects: list[Any]) -> Cells:
    zones = {zone_name(item.tzinfo) if _is_zoned(item) else None for item in objects}
    if None in zones and len(zones) > 1:
        raise ValueError("it mixes values with and without a time zone")
    if kind == "time" and None not in zones:
        raise ValueError("times of day with a time zone have no order")
    attoseconds = _object_array(list(map(_attoseconds, objects)))
    units = ("us", "ns", "ps", "fs", "as")
    unit = next(unit for unit in units if not (attoseconds % ATTOSECONDS[unit]).any())
    ticks = (attoseconds // ATTOSECONDS[unit]).astype(np.int64)
    return Cells(kind, ticks, unit=unit, zone=zones.pop() if len(zones) == 1 else "UTC")


def _is_zoned(moment: object) -> bool:
    return getattr(moment, "tzinfo", None) is not None


def _attoseconds(item: Any) -> int:
    """Return the length of a duration, or the time since midnight or since 1970 began."""
    if hasattr(item, "to_numpy"):  # pandas keeps nanoseconds that `datetime` arithmetic drops.
        item = item.to_numpy()
    if isinstance(item, np.datetime64 | np.timedelta64):
        ticks, unit = numpy_ticks(np.array([item]))
        return int(ticks[0]) * ATTOSECONDS[unit]
    if isinstance(item, dt.time):
        item = dt.datetime.combine(_EPOCH, item)
    elif isinstance(item, dt.date) and not isinstance(item, dt.datetime):
        item = dt.datetime.combine(item, dt.time())
    if isinstance(item, dt.datetime):
        item -= _EPOCH.replace(tzinfo=dt.UTC) if _is_zoned(item) else _EPOCH
    return int(item // _MICROSECOND) * ATTOSECONDS["us"]


def _object_array(objects: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(objects, object, len(objects))
