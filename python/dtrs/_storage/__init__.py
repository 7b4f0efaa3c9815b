"""Model files and pickles.

`container` frames the bytes, `values` turns values into JSON and back, and each kind of value has
a record. Estimators register their classes and their own records, so nothing here imports them.
"""

from dtrs._storage.estimators import is_fitted_estimator, is_fitted_state, register_estimators
from dtrs._storage.records import Record, all_are, register, register_named_tuple, require
from dtrs._storage.saving import (
    PickledState,
    is_packed,
    packed_state,
    read_estimator,
    save,
    unpacked_state,
)

__all__ = [
    "PickledState",
    "Record",
    "all_are",
    "is_fitted_estimator",
    "is_fitted_state",
    "is_packed",
    "packed_state",
    "read_estimator",
    "register",
    "register_estimators",
    "register_named_tuple",
    "require",
    "save",
    "unpacked_state",
]
