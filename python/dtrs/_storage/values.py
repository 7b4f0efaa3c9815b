"""Python values as JSON and binary data, and back.

JSON's own values stand for themselves. Anything else is an object with one key, a tag, whose value
lists the parts that the record of that name is made from. Reading calls nothing but those records'
builders, and each byte of data is used once, so a file cannot ask for much more than its size.
"""

import json
import math
from collections.abc import Iterable
from typing import Any

from dtrs._storage import records
from dtrs._storage.estimators import ESTIMATOR, estimator_name, is_fitted_state
from dtrs._storage.records import Record
from dtrs._utils.warnings import warn


class UnstorableError(TypeError):
    """A value has no form that can be read without running code."""


class Writer:
    """Encodes values. Those that it cannot go to the list `outside`, if there is one.

    So does `owner`, whose attributes the values are.
    """

    def __init__(self, outside: list[Any] | None = None, owner: object = None) -> None:
        self.blobs: list[bytes] = []
        self._outside = outside
        self._shared: dict[int, tuple[int, Any]] = {}  # The value is kept so that its id stays its.
        self._open = {id(owner)}

    def text(self, value: Any) -> bytes:
        return json.dumps(self._encode(value), separators=(",", ":"), allow_nan=False).encode()

    def _encode(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (str, int, bool) or (cls is float and math.isfinite(value)):
            return value
        if cls is bytes:
            self.blobs.append(value)
            return {"bytes": [len(value)]}
        if id(value) in self._shared:
            return {"ref": [self._shared[id(value)][0]]}
        if id(value) in self._open:
            return self._leave_outside(value, "a value that contains itself")
        if cls is list:
            return self._encode_parts(value, value)
        if record := records.record_of(value):
            parts = record.file_parts if self._outside is None else None
            return self._encode_record(value, record, (parts or record.parts)(value))
        name = estimator_name(cls)
        if name and (_is_dtrs_class(cls) or self._outside is None):
            return self._encode_estimator(value, name)
        return self._leave_outside(value, f"an object of type {cls.__name__}")

    def _encode_parts(self, owner: Any, parts: Iterable[Any]) -> list[Any]:
        self._open.add(id(owner))
        try:
            return list(map(self._encode, parts))
        finally:
            self._open.discard(id(owner))

    def _encode_record(self, value: Any, record: Record, parts: Iterable[Any]) -> Any:
        parts = list(parts)
        encoded = {record.tag: self._encode_parts(value, parts)}
        if self._outside is None and record.tag != "tree":  # The core alone makes trees.
            _check_readable(record, parts)
        if record.is_shared:
            self._shared[id(value)] = len(self._shared), value
        return encoded

    def _encode_estimator(self, estimator: Any, name: str) -> Any:
        if not _is_dtrs_class(type(estimator)):
            _warn(f"{type(estimator).__name__} is saved as a {name}, without its own methods.")
        state = _storable_state(estimator) if self._outside is None else dict(vars(estimator))
        return self._encode_record(estimator, ESTIMATOR, (name, state))

    def _leave_outside(self, value: Any, description: str) -> Any:
        if self._outside is None:
            raise UnstorableError(description)
        self._outside.append(value)
        return {"outside": [len(self._outside) - 1]}


def _is_dtrs_class(cls: type) -> bool:
    return cls.__module__.startswith("dtrs.")


def _check_readable(record: Record, parts: list[Any]) -> None:
    """Refuse what the reader would, such as a `classes_` that was edited to another length."""
    try:
        record.build(*parts)
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot save a model that could not be loaded: {error}.") from error


def _storable_state(estimator: Any) -> dict[str, Any]:
    """Return the attributes, less those that predictions do not need and a file cannot hold."""
    state = {}
    for name, value in vars(estimator).items():
        if name == "_fitted_parameters":  # The parameters themselves give the warning.
            state[name] = {k: v for k, v in value.items() if not _unstorable_parts(v, estimator)}
        elif is_fitted_state(name) or not (parts := _unstorable_parts(value, estimator)):
            state[name] = value
        else:
            _warn(
                f"{name} is not saved, because a model file cannot hold its "
                f"{type(parts[0]).__name__}. Predictions do not depend on it."
            )
    return state


def _unstorable_parts(value: Any, owner: Any) -> list[Any]:
    parts: list[Any] = []
    Writer(parts, owner).text(value)
    return parts


def _warn(message: str) -> None:
    warn(f"{message} pickle keeps everything.")


class Reader:
    """Decodes what a `Writer` wrote, parts before wholes."""

    def __init__(self, text: bytes, data: memoryview, outside: list[Any]) -> None:
        self._text, self._data, self._outside = text, data, outside
        self._size = len(text) + len(data)
        self._shared: list[Any] = []

    def read(self) -> Any:
        value = json.loads(self._text, object_pairs_hook=self._decode)
        records.require(not self._data, "some of its data belongs to nothing")
        return value

    def _decode(self, pairs: list[tuple[str, Any]]) -> Any:
        ((tag, parts),) = pairs
        records.require(type(parts) is list, "a record has no list of parts")
        if tag == "bytes":
            (size,) = parts
            records.require(0 <= size <= len(self._data), "its data ends early")
            blob, self._data = self._data[:size], self._data[size:]
            return bytes(blob)
        if tag in ("ref", "outside"):
            (index,) = parts
            return (self._shared if tag == "ref" else self._outside)[index]
        record = records.BY_TAG.get(tag)
        if record is None:
            raise ValueError(f"it holds a {tag!r:.40}, which this release does not know")
        # Every feature and class takes a byte of the file at least.
        value = record.build(*parts, self._size) if tag == "tree" else record.build(*parts)
        if record.is_shared:
            self._shared.append(value)
        return value
