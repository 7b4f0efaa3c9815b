"""From the `at` of a forced split to a threshold or a set of level codes."""

from __future__ import annotations

import datetime as dt
import math
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Column, Schema
from dtrs._input.doubles import MAX_EXACT_INTEGER
from dtrs._input.from_numpy import numpy_cells
from dtrs._input.learning import merge_columns
from dtrs.tree._nodes import column_name


class LevelSet(NamedTuple):
    codes: list[int]  # In increasing order.
    has_missing: bool


def with_room_for(schema: Schema, feature: int, at: Any) -> Schema:
    """Return a schema that tells a threshold from the next value, even if a double cannot."""
    column = schema.columns[feature]
    if column.levels is not None or column.kind in ("boolean", "empty"):
        return schema
    _threshold(schema, feature, at)  # Refuses what is not one value of the column.
    (value,) = column.as_levels(numpy_cells(_as_values(column, [at])))
    is_large = isinstance(value, int) and abs(value) >= MAX_EXACT_INTEGER
    is_long = isinstance(value, Decimal) and Decimal(repr(float(value))) != value
    if not is_long and not (is_large and column.kind != "number"):
        return schema
    columns = list(schema.columns)
    columns[feature] = merge_columns(column, replace(column, breaks=(value,)))
    return Schema(columns, schema.labels)


def read_cut(schema: Schema, feature: int, at: Any) -> float | LevelSet:
    """Return the threshold, or the levels, of the first branch."""
    column = schema.columns[feature]
    if column.kind == "empty":
        raise ValueError(f"Cannot split on {column_name(schema, feature)}, which had no values.")
    if column.levels is None and column.kind != "boolean":
        return _threshold(schema, feature, at)
    is_set = _is_collection(at)
    if column.kind == "boolean":
        if is_set and len(set(at)) != 1:
            raise ValueError(f"at={at!r} leaves a side of {column_name(schema, feature)} empty.")
        _threshold(schema, feature, next(iter(at)) if is_set else at)
        return 0.5
    levels = _level_set(schema, feature, list(at) if is_set else [at])
    if not column.ordered:
        return levels
    codes, n_levels = levels.codes, len(column.levels or ())
    if codes and not levels.has_missing:
        if not is_set or codes == list(range(len(codes))):
            return codes[-1] + 0.5
        if codes == list(range(n_levels - len(codes), n_levels)):
            return codes[0] - 0.5
    raise ValueError(
        f"The levels of {column_name(schema, feature)} are ordered, so at must be the last level "
        f"of the lower side, or all the levels of one side. Got {at!r}."
    )


def _threshold(schema: Schema, feature: int, at: Any) -> float:
    name = column_name(schema, feature)
    if _is_collection(at):
        raise ValueError(f"at must be one threshold, since {name} has no levels. Got {at!r}.")
    try:
        (number,) = schema.read_column(feature, _as_values(schema.columns[feature], [at]))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"at={at!r} is not a threshold for {name}: {error.__cause__ or error}."
        ) from None
    if not math.isfinite(number):
        raise ValueError(f"at={at!r} is not a threshold for {name}: it is not finite.")
    return float(number) + 0.0  # Adding zero turns -0.0 into 0.0.


def _level_set(schema: Schema, feature: int, levels: list[Any]) -> LevelSet:
    column = schema.columns[feature]
    codes, has_missing = set(), False
    for level in levels:
        try:
            cells = numpy_cells(_as_values(column, [level]))
            code = None if cells.is_empty() else column.encode(cells)[0]
        except (TypeError, ValueError):
            code = math.nan
        if code is None:
            has_missing = True
        elif code < len(column.levels or ()):
            codes.add(int(code))
        else:
            raise ValueError(f"{level!r} is not a level of {column_name(schema, feature)} in X.")
    return LevelSet(sorted(codes), has_missing)


def _is_collection(at: Any) -> bool:
    return np.iterable(at) and not isinstance(at, str | bytes)


def _as_values(column: Column, values: list[Any]) -> NDArray[np.object_]:
    return np.fromiter((_as_moment(column, value) for value in values), object, len(values))


def _as_moment(column: Column, value: Any) -> Any:
    """Read ISO text as a date or a time. A time without a zone is in its column's."""
    if isinstance(value, str) and column.kind == "time":
        return dt.time.fromisoformat(value)
    if column.kind not in ("date", "datetime"):
        return value
    if isinstance(value, str):
        value = dt.datetime.fromisoformat(value)
    if column.zone is None:
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    if not isinstance(value, dt.datetime) or value.tzinfo:
        return value
    if column.zone[0] in "+-":
        return dt.datetime.fromisoformat(value.isoformat() + column.zone)
    return value.replace(tzinfo=ZoneInfo(column.zone))
