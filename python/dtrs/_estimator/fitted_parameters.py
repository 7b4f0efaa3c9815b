"""The parameters that a model was fitted with, which `set_params` does not change."""

from collections.abc import Collection, Mapping, Set
from copy import copy
from typing import Any, TypeVar

import numpy as np

from dtrs._utils.parameters import default_of

_Estimator = TypeVar("_Estimator")

_SCALARS = (type(None), int, float, str, np.generic)
# Threads and progress bars follow the latest setting. Nothing reads the others after the fit.
NOT_KEPT = frozenset({"n_jobs", "verbose", "cv", "categorical_features"})


def keep_parameters(estimator: Any) -> None:
    """Note the parameters on an estimator that has just been fitted.

    Code, such as a scoring function, is noted as the default, so that a model which has been rid
    of it can be pickled.
    """
    kept = {}
    for name in estimator._rules:
        if name in NOT_KEPT:
            continue
        value = getattr(estimator, name)
        if isinstance(value, _SCALARS):
            kept[name] = value
        elif isinstance(value, Collection):
            kept[name] = _plain_copy(value)
        else:
            kept[name] = default_of(type(estimator), name)
    estimator._fitted_parameters = kept


def as_fitted(estimator: _Estimator) -> _Estimator:
    """Return a shallow copy that has the parameters of the fit."""
    fitted = copy(estimator)
    vars(fitted).update(vars(estimator)["_fitted_parameters"])
    return fitted


def _plain_copy(value: Any) -> Any:
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return set(value)
    return list(map(_plain_copy, value)) if isinstance(value, Collection) else value
