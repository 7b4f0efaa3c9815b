"""Monotonic constraints, by column name or by position."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dtrs._input.schema import Schema

Monotonic: TypeAlias = ArrayLike | Mapping[str, int] | None


def monotonic_signs(monotonic_cst: Monotonic, schema: Schema) -> list[int] | None:
    """Return a checked sign per feature. A column that a dict does not name is free."""
    if monotonic_cst is None:
        return None
    if isinstance(monotonic_cst, Mapping):
        monotonic_cst = _by_position(monotonic_cst, schema)
    signs = np.asarray(monotonic_cst)
    if signs.shape != (schema.n_features,):
        shape = len(signs) if signs.ndim == 1 else signs.shape
        raise ValueError(
            f"monotonic_cst has shape {shape} but the input data X has "
            f"{schema.n_features} features."
        )
    if not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1. It holds {signs}"
        )
    for index, levels in enumerate(schema.n_levels):
        if levels and signs[index]:
            column = index if schema.names is None else schema.names[index]
            raise ValueError(
                f"monotonic_cst constrains column {column!r}, whose categories are not ordered."
            )
    return [int(sign) for sign in signs]


def _by_position(by_name: Mapping[str, int], schema: Schema) -> list[int]:
    if schema.names is None:
        raise ValueError("monotonic_cst has column names, but X has none. Use a sign per feature.")
    if unknown := by_name.keys() - set(schema.names):
        raise ValueError(
            f"monotonic_cst names columns that X does not have: {sorted(unknown, key=repr)}."
        )
    for name, sign in by_name.items():
        if np.ndim(sign) or sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst[{name!r}] must be either -1, 0 or 1. Got {sign!r}.")
    return [by_name.get(name, 0) for name in schema.names]
