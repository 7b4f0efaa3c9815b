"""An estimator in a file: the name of a registered class, and its attributes."""

from typing import Any

from dtrs._storage.records import Record, all_are, register_tag, require
from dtrs._storage.version_1 import upgraded

# Without these attributes, and those whose names end in an underscore, there is no model.
_FITTED_STATE = {
    "_model",
    "_members",
    "_boosted_estimators",
    "_init",
    "_samplings",
    "_losses",
    "_held_out_scores",
    "_edits",
}

_CLASSES: dict[str, type] = {}


def register_estimators(*classes: type) -> None:
    """Let files hold these estimators. A reader builds no other."""
    _CLASSES.update({cls.__name__: cls for cls in classes})


def estimator_name(cls: type) -> str | None:
    """Return the name of the nearest registered estimator that `cls` is or derives from."""
    return next(
        (base.__name__ for base in cls.__mro__ if _CLASSES.get(base.__name__) is base), None
    )


def is_fitted_estimator(value: Any) -> bool:
    return estimator_name(type(value)) is not None and value.__sklearn_is_fitted__()


def is_fitted_state(attribute: str) -> bool:
    return attribute.endswith("_") or attribute in _FITTED_STATE


def _estimator(name: str, state: dict[str, Any]) -> Any:
    require(name in _CLASSES, f"it holds a {name!r:.40}, which this release does not know")
    require(type(state) is dict and all_are(list(state), str), "an estimator has no attributes")
    estimator = _CLASSES[name]()  # A parameter that is not in the file keeps its default.
    estimator.__setstate__(upgraded(state))
    estimator._check_loaded()
    return estimator


# The writer lists an estimator's parts itself, since it must leave some attributes out.
ESTIMATOR = register_tag(Record("estimator", lambda _: (), _estimator, is_shared=True))
