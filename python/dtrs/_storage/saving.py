"""`save`, `load`, and pickles that hold the same bytes."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, SupportsIndex

from sklearn.utils.validation import check_is_fitted

from dtrs._utils.files import replacing
from dtrs._estimator.fitted_parameters import keep_parameters
from dtrs._storage.container import frame, unframe

# A fitted estimator has one of these attributes.
_MODEL_ATTRIBUTES = {"tree_", "_model", "_foreign"}

# `values` is imported where it is used: it needs the estimators, and they need this module.


class Saveable:
    """An estimator that has a model file."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `dtrs.load` opens without running any code.

        The file appears whole or not at all. A parameter that only pickle can hold, such as a
        scoring function, is left out with a warning.

        Parameters
        ----------
        path : str or path-like
            The file to write or replace; by convention its name ends in `.dtrs`.
        """
        from dtrs._storage.values import UnstorableError, Writer

        check_is_fitted(self)
        writer = Writer()
        try:
            text = writer.text(self)
        except UnstorableError as error:
            raise TypeError(
                f"Cannot save this {type(self).__name__}: it needs {error}, which a model file "
                "cannot hold. Use pickle or joblib."
            ) from None
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(frame(text, writer.blobs))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any = super().__reduce_ex__(protocol)
        if len(reduced) < 3 or type(reduced[2]) is not dict:  # A subclass has its own way.
            return reduced
        return *reduced[:2], _State(reduced[2], self), *reduced[3:]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        if state.keys() & _MODEL_ATTRIBUTES and "_fitted_parameters" not in state:
            keep_parameters(self)  # Version 0.1.0 saved only the latest parameters.


class _State(dict[str, Any]):
    """An estimator's attributes, of which the fitted ones pickle in the model format.

    They come back as a plain dict, so a subclass's `__getstate__` and `__setstate__` see nothing
    unusual; and `copy.copy` takes them as they are.
    """

    def __init__(self, attributes: dict[str, Any], owner: object) -> None:
        super().__init__(attributes)
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        from dtrs._storage.values import Writer, is_fitted_state

        fitted = {name: value for name, value in self.items() if is_fitted_state(name)}
        others = {name: value for name, value in self.items() if name not in fitted}
        if not fitted:
            return dict, (others,)
        outside: list[Any] = []
        writer = Writer(outside, self._owner)
        return restore_state, (others, b"".join(frame(writer.text(fitted), writer.blobs)), outside)


def restore_state(others: dict[str, Any], model: bytes, outside: list[Any]) -> dict[str, Any]:
    """Undo `_State.__reduce__`. Pickles name this function, so it must stay where it is."""
    return {**others, **_read(BytesIO(model), "the pickled model", outside)}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that an estimator's `save` wrote, in this release or an earlier one.

    No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator : object
        The fitted estimator, of the class that was saved.

    Raises
    ------
    ValueError
        If the file is not a model, is truncated or altered, or needs a newer dtrs.
    """
    name = repr(os.fspath(path))
    with Path(path).open("rb") as file:
        estimator = _read(file, name, [])
    if not (isinstance(estimator, Saveable) and vars(estimator).keys() & _MODEL_ATTRIBUTES):
        raise ValueError(f"Cannot load {name}: it holds no fitted model.")
    return estimator


def _read(file: BinaryIO, name: str, outside: list[Any]) -> Any:
    from dtrs._storage.values import Reader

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
