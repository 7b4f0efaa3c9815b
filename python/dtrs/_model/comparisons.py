"""The core's branch conditions in the user's values, ready for any target to write down."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from dtrs._input import Column, Schema
from dtrs._native import Condition

Branches: TypeAlias = list[tuple[int, Condition]]  # A node's children, with their conditions.


class Comparison(NamedTuple):
    """A test of one column."""

    operator: Literal["any", "nothing", "<=", ">", "in", "not in"]
    values: list[Any]
    missing_passes: bool


def is_blended(branches: Branches) -> bool:
    """Return whether a row that meets none of a node's conditions takes all of its branches."""
    if not branches:
        return False
    _, condition = branches[0]
    return condition.missing == "blended"


def column_names(schema: Schema) -> list[str]:
    if schema.labels:
        return schema.labels.texts
    return [f"x{feature}" for feature in range(schema.n_features)]


def comparison(column: Column, condition: Condition) -> Comparison:
    operator, threshold = condition.operator, condition.threshold
    missing_passes = condition.missing == "included"
    if column.has_other:
        return Comparison(operator, _levels(column, condition.codes), missing_passes)
    if has_levels(column):
        # An unseen category counts as missing, so the levels listed are those that fare otherwise.
        codes = level_codes(condition, column.n_codes, passing=not missing_passes)
        if missing_passes:
            return Comparison("not in" if codes else "any", _levels(column, codes), True)
        return Comparison("in" if codes else "nothing", _levels(column, codes), False)
    if operator in ("any", "nothing"):
        return Comparison(operator, [], missing_passes)
    limit = column.value(threshold) if math.isfinite(threshold) else threshold
    return Comparison(operator, [limit], missing_passes)


def has_levels(column: Column) -> bool:
    """Return whether a column's values are named by codes. False and True are 0 and 1."""
    return column.levels is not None or column.kind == "boolean"


def level_codes(condition: Condition, n_codes: int, *, passing: bool) -> Sequence[int]:
    """Return the codes of the levels that pass a condition, or of those that fail it."""
    if condition.operator in ("<=", ">"):
        n_at_most = bisect_right(range(n_codes), condition.threshold)
        wants_lower = passing == (condition.operator == "<=")
        return range(n_at_most) if wants_lower else range(n_at_most, n_codes)
    wants_listed = passing == (condition.operator in ("in", "nothing"))
    if wants_listed:
        return condition.codes
    listed = set(condition.codes)
    return [code for code in range(n_codes) if code not in listed]


def _levels(column: Column, codes: Sequence[int]) -> list[Any]:
    if column.levels is None:
        return [bool(code) for code in codes]
    if column.unit:
        return [column.value(code) for code in codes]
    return [column.levels[code] for code in codes]
