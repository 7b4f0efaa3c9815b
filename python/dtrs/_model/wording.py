"""The core's branch conditions in the user's words. Nothing here decides where a row goes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from dtrs._input import Column, Schema
from dtrs._model.comparisons import has_levels, level_codes
from dtrs._native import Condition
from dtrs._utils.table import printable

_FIXED_POINT = re.compile(r"(-?\d+)(?:\.(\d+))?")
# A longer run of ordered levels is written as its two ends.
_LONGEST_LISTED_RUN = 12


def feature_name(schema: Schema, feature: int) -> str:
    return f"x[{feature}]" if schema.names is None else str(schema.names[feature])


def counts_unseen_as_missing(column: Column) -> bool:
    return column.levels is not None and not column.has_other


def is_missing(schema: Schema, feature: int) -> str:
    """Word the test for a missing value, which a category that was never seen may also pass."""
    unseen = " or unseen" if counts_unseen_as_missing(schema.columns[feature]) else ""
    return f"{printable(feature_name(schema, feature))} is missing{unseen}"


def sentence(schema: Schema, condition: Condition, decimals: int = 0) -> str:
    """Word a condition in full, as in `age <= 30 or age is missing`.

    A threshold is padded with zeros to `decimals`, and never rounded.
    """
    feature = condition.feature
    name = printable(feature_name(schema, feature))
    operator, operand = _comparison(schema.columns[feature], condition)
    if operator == "nothing":
        return is_missing(schema, feature)
    if operator == "any":
        if counts_unseen_as_missing(schema.columns[feature]):
            return f"{name} is neither missing nor unseen"
        return f"{name} is not missing"
    if decimals and operator in ("<=", ">") and (number := _FIXED_POINT.fullmatch(operand)):
        operand = f"{number[1]}.{number[2] or '':0<{decimals}}"
    return f"{name} {operator} {operand}{_or_missing(schema, condition)}"


def between(schema: Schema, above: Condition, at_most: Condition) -> str:
    """Word a lower and an upper bound on one column, as in `30 < age <= 45`."""
    feature = above.feature
    low, high = (value_text(schema.columns[feature], bound.threshold) for bound in (above, at_most))
    name = printable(feature_name(schema, feature))
    return f"{low} < {name} <= {high}{_or_missing(schema, above)}"


def phrase(schema: Schema, condition: Condition) -> str:
    """Word a condition for a reader who knows the feature, as in `<= 30 or missing`."""
    operator, operand = _comparison(schema.columns[condition.feature], condition)
    if operator in ("nothing", "any"):
        return "missing" if operator == "nothing" else "not missing"
    text = operand if operator == "==" else f"{operator} {operand}"
    return f"{text} or missing" if condition.missing == "included" else text


def value_text(column: Column, number: float) -> str:
    """Write the user's value for a level code or a threshold, exactly."""
    value = column.value(number) if np.isfinite(number) else number
    if column.kind == "boolean":
        return str(bool(value))
    if isinstance(value, np.datetime64):
        text = str(np.datetime_as_string(value, "auto", "UTC" if column.zone else "naive"))
        # NumPy writes midnight as a bare date, which would be read in the column's own zone.
        return f"{text}T00:00Z" if column.zone and "T" not in text else text
    if isinstance(value, np.timedelta64) and column.kind == "time":
        return str(np.datetime64(0, "s") + value).partition("T")[2]
    if isinstance(value, np.timedelta64) and isinstance(value.item(), timedelta):
        span = value.item()  # Python itself writes minus an hour as "-1 day, 23:00:00".
        return f"-{-span}" if span < timedelta(0) else str(span)
    return literal(value)


def literal(value: Any) -> str:
    """Write a label or a number exactly, and as briefly as that allows."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuU":
        value = value.item()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return repr(value) if isinstance(value, str) else printable(str(value))


def plain(value: Any) -> Any:
    """Return a NumPy scalar as a Python one, unless it is a time that might lose digits."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value


def _or_missing(schema: Schema, condition: Condition) -> str:
    if condition.missing != "included":
        return ""
    return f" or {is_missing(schema, condition.feature)}"


def _comparison(column: Column, condition: Condition) -> tuple[str, str]:
    """Word a condition's operator and its operand."""
    operator: str = condition.operator
    codes: Sequence[int] = condition.codes
    if operator in ("any", "nothing"):
        return operator, ""
    if operator in ("<=", ">"):
        if not has_levels(column):
            return operator, value_text(column, condition.threshold)
        # Ordered categories have no order that a reader could know, so they are listed.
        operator, codes = "in", level_codes(condition, column.n_codes, passing=True)
    is_long = column.ordered and len(codes) > _LONGEST_LISTED_RUN
    if is_long and codes[-1] - codes[0] + 1 == len(codes):
        return operator, f"{{{value_text(column, codes[0])}, ..., {value_text(column, codes[-1])}}}"
    values = [value_text(column, code) for code in codes]
    if len(values) == 1:
        return "==" if operator == "in" else "!=", values[0]
    return operator, f"{{{', '.join(values)}}}"
