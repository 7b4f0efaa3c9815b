"""What a model file can hold: each kind of value's tag, its parts, and how it is rebuilt.

Tags, the order of parts and the names of estimators' attributes are the file format. Changing any
needs a new version and a migration, which the golden files in the tests enforce.
"""

import datetime as dt
import re
import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from dtrs._utils.table import Table

_Class = TypeVar("_Class", bound=type)

_DTYPE = re.compile(r"[<>|]([biufcSU]\d+|[mM]8(\[\w+\])?)")
# Hashing a nest of shared tuples could take for ever, so keys are flat.
_KEYS = (str, int, float, bytes, type(None), np.generic, dt.date, dt.timedelta, Decimal, UUID)


class Record(NamedTuple):
    tag: str
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]
    is_shared: bool = False  # Whether it is written once, and referred to from then on.
    accepts: Callable[[Any], bool] = lambda value: True
    file_parts: Callable[[Any], Iterable[Any]] | None = None  # If files hold less than pickles.


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def register(cls: type, record: Record) -> None:
    """Let files hold values of exactly this class."""
    _BY_TYPE[cls] = register_tag(record)


def register_tag(record: Record) -> Record:
    """Let the reader build a record."""
    BY_TAG[record.tag] = record
    return record


def register_named_tuple(tag: str) -> Callable[[_Class], _Class]:
    """Decorate a named tuple that files hold as its fields, in order."""

    def decorate(cls: _Class) -> _Class:
        register(cls, Record(tag, tuple, cls))
        return cls

    return decorate


def record_of(value: Any) -> Record | None:
    cls = type(value)
    if isinstance(value, np.generic):
        cls = np.generic
    record = _BY_TYPE.get(cls)
    if cls is getattr(sys.modules.get("pandas"), "Interval", None):  # What `pandas.cut` labels.
        record = _INTERVAL
    return record if record and record.accepts(value) else None


def all_are(values: Any, types: Any) -> bool:
    return type(values) in (list, tuple) and all(isinstance(value, types) for value in values)


def _mapping_parts(mapping: dict[Any, Any]) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


def _is_plain_key(key: Any) -> bool:
    return isinstance(key, _KEYS) or (type(key) is tuple and all_are(key, _KEYS))


def _mapping(*parts: Any) -> dict[Any, Any]:
    require(all(map(_is_plain_key, parts[::2])), "a key is not a plain value")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _set(*items: Any) -> set[Any]:
    require(all_are(items, _KEYS), "a member of a set is not a plain value")
    return set(items)


def _has_plain_dtype(array: Any) -> bool:
    return bool(array.dtype == object or (array.itemsize and _DTYPE.fullmatch(array.dtype.str)))


def _array_parts(array: Any) -> tuple[Any, ...]:
    if array.dtype.kind == "f" and (is_nan := np.isnan(array)).any():
        array = np.array(array)
        array[is_nan] = np.nan  # The sign of a computed NaN depends on the processor.
    items = array.ravel().tolist() if array.dtype == object else array.tobytes()
    return array.dtype.str, list(array.shape), items


def _array(dtype: str, shape: list[int], items: Any) -> NDArray[Any]:
    if dtype == "|O":
        require(type(items) is list, "an array has no items")
        return np.fromiter(items, object, len(items)).reshape(shape)
    require(_DTYPE.fullmatch(dtype) and type(items) is bytes, "an array has an unknown type")
    if dtype[1] == "U":
        characters = np.frombuffer(items, f"{dtype[0]}u4")
        require(characters.max(initial=0) <= sys.maxunicode, "a text has an unknown character")
    return np.frombuffer(items, dtype).reshape(shape).copy()


def _random_state(keys: NDArray[np.uint32], position: int, has_next: int, normal: float) -> Any:
    # NumPy reads the keys at this position unchecked.
    require(type(position) is int and 0 <= position <= 624, "a random state is out of range")
    generator = np.random.RandomState()
    generator.set_state(("MT19937", keys, position, has_next, normal))
    return generator


def _interval(left: Any, right: Any, closed: Any) -> Any:
    import pandas

    return pandas.Interval(left, right, closed)


def _as_text(tag: str, build: Callable[[str], Any]) -> Record:
    return Record(tag, lambda value: [str(value)], build)


def _naive(tag: str, cls: Any) -> Record:
    return _as_text(tag, cls.fromisoformat)._replace(accepts=lambda value: value.tzinfo is None)


def _has_plain_keys(mapping: dict[Any, Any]) -> bool:
    return all(map(_is_plain_key, mapping))


_ARRAY = Record("array", _array_parts, _array, True, _has_plain_dtype)
_INTERVAL = Record("interval", attrgetter("left", "right", "closed"), _interval)

_BY_TYPE: dict[type, Record] = {
    float: _as_text("float", float),
    tuple: Record("tuple", tuple, lambda *items: items),
    set: Record("set", list, _set, accepts=_has_plain_keys),
    dict: Record("dict", _mapping_parts, _mapping, accepts=_has_plain_keys),
    Table: Record("table", _mapping_parts, lambda *parts: Table(_mapping(*parts))),
    Decimal: _as_text("decimal", Decimal),
    Fraction: Record("fraction", Fraction.as_integer_ratio, lambda n, d: Fraction(n, int(d))),
    UUID: _as_text("uuid", UUID),
    dt.date: _as_text("date", dt.date.fromisoformat),
    dt.datetime: _naive("datetime", dt.datetime),
    dt.time: _naive("time", dt.time),
    dt.timedelta: Record("duration", attrgetter("days", "seconds", "microseconds"), dt.timedelta),
    np.ndarray: _ARRAY,
    np.memmap: _ARRAY,
    np.generic: Record(
        "scalar",
        lambda value: _array_parts(np.asarray(value))[::2],
        lambda dtype, item: _array(dtype, [], item)[()],
        accepts=lambda value: _has_plain_dtype(np.asarray(value)),
    ),
    np.random.RandomState: Record(
        "random_state",
        lambda generator: generator.get_state()[1:],
        _random_state,
        True,
        lambda generator: generator.get_state(legacy=False)["bit_generator"] == "MT19937",
    ),
}
BY_TAG = {record.tag: record for record in (*_BY_TYPE.values(), _INTERVAL)}
