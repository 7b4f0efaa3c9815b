"""A reader of Universal Binary JSON (https://ubjson.org), in which XGBoost saves its models.

Arrays of one type of number, which are nearly all of a model, become NumPy arrays without a copy.
"""

from typing import Any

import numpy as np

_NUMBERS: dict[bytes, np.dtype[Any]] = {
    b"i": np.dtype("i1"),
    b"U": np.dtype("u1"),
    b"I": np.dtype(">i2"),
    b"l": np.dtype(">i4"),
    b"L": np.dtype(">i8"),
    b"d": np.dtype(">f4"),
    b"D": np.dtype(">f8"),
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(data: bytes) -> Any:
    reader = _Reader(data)
    value = reader.value()
    if reader.position < len(data):
        raise ValueError("it goes on after the end of the model")
    return value


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker in _NUMBERS:
            return self._numbers(marker, 1).item()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self._text()
        if marker == b"[":
            return self._array()
        if marker == b"{":
            members = {}
            while not self._skip(b"}"):
                key = self._text()
                members[key] = self.value()
            return members
        raise ValueError(f"byte {self.position:,} starts no value")

    def _array(self) -> Any:
        if self._skip(b"$"):
            marker = self._take(1)
            if marker not in _NUMBERS or not self._skip(b"#"):
                raise ValueError(f"the array at byte {self.position:,} has no known type")
            return self._numbers(marker, self._length())
        if self._skip(b"#"):
            return [self.value() for _ in range(self._length())]
        items = []
        while not self._skip(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _length(self) -> int:
        marker = self._take(1)
        if marker not in b"iUIlL":
            raise ValueError(f"byte {self.position:,} starts no length")
        # A negative length reads as one that is too long.
        return int.from_bytes(self._take(_NUMBERS[marker].itemsize))

    def _numbers(self, marker: bytes, count: int) -> Any:
        dtype = _NUMBERS[marker]
        return np.frombuffer(self.data, dtype, count, self._advance(count * dtype.itemsize))

    def _skip(self, marker: bytes) -> bool:
        is_next = self.data.startswith(marker, self.position)
        self.position += is_next
        return is_next

    def _take(self, size: int) -> bytes:
        start = self._advance(size)
        return self.data[start : self.position]

    def _advance(self, size: int) -> int:
        start, self.position = self.position, self.position + size
        if self.position > len(self.data):
            raise ValueError("it ends early")
        return start
