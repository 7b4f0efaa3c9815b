"""Recognising and reading the model files of LightGBM and XGBoost. No code from them is run."""

import json
import os
import re
from pathlib import Path
from typing import Any

from dtrs._importing import ubjson
from dtrs._importing.source import UnequalError

MAX_FILE_BYTES = 2**30

# How each format starts. A key of UBJSON starts with the type of its length.
_LIGHTGBM = re.compile(rb"(\xef\xbb\xbf)?\s*tree\s")
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_UBJSON = re.compile(rb"\{[iUIlL]")
_START_BYTES = 256
_NOT_A_MODEL = "it is not a model that XGBoost's or LightGBM's save_model wrote"
_OTHER_FILES = {
    b"\x89dtrs": "it is a dtrs model already. Open it with dtrs.load",
    b"\x80": "it may be a pickle. If you trust it, unpickle it and pass the model",
    b"binf": "it has XGBoost's old binary format. Have XGBoost save it as .json or .ubj",
}


def is_other_library_file(path: Path) -> bool:
    """Return whether a file starts as one of LightGBM's or XGBoost's does."""
    with path.open("rb") as file:
        return _is_known(file.read(_START_BYTES))


def read_file(path: str | os.PathLike[str]) -> str | dict[str, Any]:
    """Return LightGBM's text, or XGBoost's document."""
    with Path(path).open("rb") as file:
        start = file.read(_START_BYTES)
        if not _is_known(start):
            raise UnequalError(_what_else(start))
        is_too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
        # A pipe has no size to go by.
        if is_too_large or len(data := start + file.read(MAX_FILE_BYTES)) > MAX_FILE_BYTES:
            raise UnequalError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
    if _LIGHTGBM.match(start):
        return data.decode("utf-8-sig")
    document: dict[str, Any] = ubjson.loads(data) if _UBJSON.match(start) else json.loads(data)
    if "tree_info" in document:
        raise UnequalError("it is from LightGBM's dump_model. Pass what save_model writes")
    if "learner" not in document:
        raise UnequalError(_NOT_A_MODEL)
    return document


def _is_known(start: bytes) -> bool:
    return any(pattern.match(start) for pattern in (_LIGHTGBM, _JSON, _UBJSON))


def _what_else(start: bytes) -> str:
    if not start:
        return "it is empty"
    known = (reason for prefix, reason in _OTHER_FILES.items() if start.startswith(prefix))
    return next(known, _NOT_A_MODEL)
