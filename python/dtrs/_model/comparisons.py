"""The core's branch conditions in the user's values, ready for any target to write down."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dtrs._input import Column, Schema

if TYPE_CHECKING:
    from dtrs._native import _Condition


class Comparison(NamedTuple):
    """A test of one column."""

    operator: Literal["any", "nothing", "<=", ">", "in", "not in"]
    values: list[Any]
    missing: bool  # Whether missing values pass.


def column_names(schema: Schema) -> list[str]:
    if schema.labels:
        return schema.labels.texts
    return [f"x{feature}" for feature in range(schema.n_features)]


def comparison(column: Column, condition: _Condition) -> Comparison:
    _, operator, threshold, codes, gaps = condition
    missing = gaps == "included"
    if column.has_other:
        return Comparison(operator, [column.value(code) for code in codes], missing)
    if column.levels is not None:
        # An unseen category counts as missing, so the levels listed are those that fare otherwise.
        codes = level_codes(condition, len(column.levels), passing=not missing)
        return _listing([column.value(code) for code in codes], missing)
    if column.kind == "boolean":  # CART cuts between False and True; ID3 and C4.5 list them.
        truths = [bool(code) for code in level_codes(condition, 2, passing=not missing)]
        return _listing(truths, missing)
    if operator in ("any", "nothing"):
        return Comparison(operator, [], missing)
    limit = column.value(threshold) if math.isfinite(threshold) else threshold
    return Comparison(operator, [limit], missing)


def level_codes(condition: _Condition, n_levels: int, *, passing: bool) -> list[int]:
    """Return the codes of the levels that pass a condition, or of those that fail it."""
    _, operator, threshold, codes, _ = condition
    if operator in ("<=", ">"):
        codes = [code for code in range(n_levels) if code <= threshold]
    if (operator in ("in", "<=", "nothing")) == passing:
        return codes
    listed = set(codes)
    return [code for code in range(n_levels) if code not in listed]


def _listing(levels: list[Any], missing: bool) -> Comparison:
    if missing:
        return Comparison("not in" if levels else "any", levels, missing)
    return Comparison("in" if levels else "nothing", levels, missing)
