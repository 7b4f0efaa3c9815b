"""A model file's frame: a header, JSON text, binary data and a checksum of all that.

The header and the checksum keep their places in every version, so that any release can tell a
newer file from a damaged one.
"""

import struct
from collections.abc import Sequence
from hashlib import sha256
from typing import BinaryIO

VERSION = 2

# Transfers that treat a file as text change one of these bytes.
_SIGNATURE = b"\x89dtrs\r\n\x1a"
# The signature, the version, and the lengths of the text and of the data.
_HEADER = struct.Struct("<8sIQQ")
_CHECKSUM_SIZE = sha256().digest_size
_PICKLE_START = b"\x80"


def frame(text: bytes, blobs: Sequence[bytes]) -> list[bytes]:
    """Return the file's parts, in order."""
    parts = [_HEADER.pack(_SIGNATURE, VERSION, len(text), sum(map(len, blobs))), text, *blobs]
    checksum = sha256()
    for part in parts:
        checksum.update(part)
    return [*parts, checksum.digest()]


def unframe(file: BinaryIO) -> tuple[bytes, memoryview]:
    """Return a file's text and data. No length in it is trusted before it is checked."""
    header = file.read(_HEADER.size)
    if not header:
        raise ValueError("it is empty")
    if not _SIGNATURE.startswith(header[: len(_SIGNATURE)]):
        hint = ", but may be a pickle" if header.startswith(_PICKLE_START) else ""
        raise ValueError(f"it is not a dtrs model file{hint}")
    if len(header) < _HEADER.size:
        raise ValueError("it is truncated")
    _, version, text_size, data_size = _HEADER.unpack(header)
    rest = memoryview(file.read())
    body, expected = rest[:-_CHECKSUM_SIZE], text_size + data_size + _CHECKSUM_SIZE
    if len(rest) != expected:
        raise ValueError(
            f"it is {'truncated' if len(rest) < expected else 'damaged'}: it has "
            f"{_HEADER.size + len(rest)} bytes, and its header says {_HEADER.size + expected}"
        )
    checksum = sha256(header)
    checksum.update(body)
    if checksum.digest() != rest[-_CHECKSUM_SIZE:]:
        raise ValueError("it is damaged or was altered: its checksum does not match")
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"it has format version {version}, and this dtrs reads up to version {VERSION}. "
            "Upgrade dtrs"
        )
    return bytes(body[:text_size]), body[text_size:]
