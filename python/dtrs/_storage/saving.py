"""Writing and reading model files, and pickles that hold the same bytes."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from dtrs._storage.container import frame, unframe
from dtrs._storage.estimators import is_fitted_estimator, is_fitted_state
from dtrs._storage.values import Reader, UnstorableError, Writer
from dtrs._storage.version_1 import upgraded
from dtrs._utils.files import replacing

# The keys of a packed state. Files of skops hold them, so they must stay as they are.
_PACKED, _OUTSIDE = "dtrs_model", "dtrs_outside"


def save(estimator: object, path: str | os.PathLike[str]) -> None:
    writer = Writer()
    try:
        text = writer.text(estimator)
    except UnstorableError as error:
        raise TypeError(
            f"Cannot save this {type(estimator).__name__}: it needs {error}, which a model file "
            "cannot hold. Use pickle or joblib."
        ) from None
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(frame(text, writer.blobs))


def read_estimator(path: str | os.PathLike[str]) -> Any:
    name = repr(os.fspath(path))
    with Path(path).open("rb") as file:
        estimator = _read(file, name, [])
    if not is_fitted_estimator(estimator):
        raise ValueError(f"Cannot load {name}: it holds no fitted model.")
    return estimator


class PickledState(dict[str, Any]):
    """An estimator's attributes, of which the fitted ones pickle in the model format.

    They come back as a plain dict, so a subclass's `__getstate__` and `__setstate__` see nothing
    unusual; and `copy.copy` takes them as they are.
    """

    def __init__(self, attributes: dict[str, Any], owner: object) -> None:
        super().__init__(attributes)
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        fitted = {name: value for name, value in self.items() if is_fitted_state(name)}
        others = {name: value for name, value in self.items() if name not in fitted}
        if not fitted:
            return dict, (others,)
        outside: list[Any] = []
        writer = Writer(outside, self._owner)
        return restore_state, (others, b"".join(frame(writer.text(fitted), writer.blobs)), outside)


def restore_state(others: dict[str, Any], model: bytes, outside: list[Any]) -> dict[str, Any]:
    """Undo `PickledState.__reduce__`. Pickles name this function, so it must stay where it is."""
    return {**others, **upgraded(_read(BytesIO(model), "the pickled model", outside))}


def packed_state(state: dict[str, Any], owner: object) -> dict[str, Any]:
    """Return attributes as bytes in the model format, beside the values that it cannot hold."""
    outside: list[Any] = []
    writer = Writer(outside, owner)
    return {_PACKED: b"".join(frame(writer.text(dict(state)), writer.blobs)), _OUTSIDE: outside}


def is_packed(state: dict[str, Any]) -> bool:
    return _PACKED in state


def unpacked_state(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `packed_state`, keeping whatever a subclass has added since."""
    others = dict(state)
    return restore_state(others, others.pop(_PACKED), others.pop(_OUTSIDE))


def _read(file: BinaryIO, name: str, outside: list[Any]) -> Any:
    try:
        text, data = unframe(file)
    except ValueError as error:
        raise ValueError(f"Cannot load {name}: {error}.") from None
    try:
        return Reader(text, data, outside).read()
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # A builder that is handed the wrong parts may raise anything.
        raise ValueError(f"Cannot load {name}, whose contents are invalid: {error}.") from error
