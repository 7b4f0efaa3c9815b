"""Read one row of raw values. The core takes the common values itself, and asks about the rest."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Sequence, Set
from keyword import iskeyword
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from dtrs import _native
from dtrs._input.row_fields import _fields

if TYPE_CHECKING:
    from dtrs._input.column import Column
    from dtrs._input.names import Labels
    from dtrs._input.schema import Schema

_NUMBER_TYPES: list[type] = [np.float64, np.float32, np.int64, np.int32, np.bool]
_EPOCH = dt.datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_EPOCH_DAY = _EPOCH.toordinal()
_MICROSECOND = dt.timedelta(microseconds=1)
_NAMES_SHOWN = 5


def row_reader(schema: Schema) -> _native.RowReader:
    """Return a reader that gives each value the number that `schema.read` would."""
    columns = schema.columns

    def convert(index: int, value: Any) -> float:
        number = _quick_number(columns[index], value)
        if number is None:
            return float(schema.read_column(index, np.fromiter([value], object, 1))[0])
        return number

    keys = schema.labels.texts if schema.labels else list(map(str, range(len(columns))))
    plain = [column.is_plain for column in columns]
    codes = list(map(_codes, columns))
    other_text = [column.other_code if column.kind == "text" else None for column in columns]
    return _native.RowReader(keys, plain, codes, other_text, _NUMBER_TYPES, convert)


def row_values(row: Any, labels: Labels | None, n_features: int) -> list[Any]:
    """Return the values of a mapping or a sequence, in the order of the model's features."""
    names = labels.texts if labels else None
    if (fields := _fields(row)) is not None:
        if names and are_names(names):
            return _field_values(fields, names)
        row = list(fields.values())
    if getattr(row, "ndim", 1) != 1 or isinstance(row, str | bytes | Set):
        raise _not_a_row(row)
    if hasattr(row, "keys"):
        given = {str(key): row[key] for key in row.keys()}  # noqa: SIM118 (a Series yields values)
        if labels:
            given = labels.with_spelt_keys(given)
        if names and (given.keys() != set(map(str, range(n_features))) or names[0] in given):
            return _named_values(given, names)
        return _positional_values(given, n_features)
    if not isinstance(row, Iterable):
        raise _not_a_row(row)
    values = list(row.tolist() if isinstance(row, np.ndarray) and row.dtype.kind in "biuf" else row)
    if len(values) != n_features:
        raise ValueError(f"The row has {len(values)} values, but the model takes {n_features}.")
    return values


def are_names(labels: Sequence[str] | None) -> bool:
    """Tell whether there are column labels that say more than the positions 0, 1, 2 do."""
    return any(label != str(position) for position, label in enumerate(labels or ()))


def _field_values(fields: dict[str, Any], names: Sequence[str]) -> list[Any]:
    if renamed := [name for name in names if name not in fields and not _is_field_name(name)]:
        raise ValueError(
            f"The row lacks {renamed[0]!r}, which is no name that a named tuple can have. Give "
            "dicts, such as those of df.to_dict('records')."
        )
    return _named_values(fields, names)


def _is_field_name(name: str) -> bool:
    return name.isidentifier() and not iskeyword(name) and not name.startswith("_")


def _named_values(given: dict[str, Any], names: Sequence[str]) -> list[Any]:
    if absent := [name for name in names if name not in given]:
        shown = ", ".join(map(repr, absent[:_NAMES_SHOWN]))
        more = f" and {len(absent) - _NAMES_SHOWN} more" if len(absent) > _NAMES_SHOWN else ""
        raise ValueError(f"The row lacks {shown}{more}. Give None for a value that is missing.")
    return [given[name] for name in names]


def _positional_values(given: dict[str, Any], n_features: int) -> list[Any]:
    for pattern in ("{}", "x{}", "x[{}]"):
        if pattern.format(0) in given:
            return _named_values(given, list(map(pattern.format, range(n_features))))
    raise ValueError(
        "The model was fitted without feature names, so it takes a sequence of values, or a dict "
        "with the keys 0, 1, ... or 'x0', 'x1', ..."
    )


def _not_a_row(row: object) -> TypeError:
    return TypeError(
        f"A row is a dict or a flat sequence of values, and this {type(row).__name__} is neither. "
        "For a table, use predict."
    )


def _codes(column: Column) -> dict[Any, int] | None:
    if column.levels is None or column.unit:  # Dates' levels are counts, which no value equals.
        return None
    return column.code_of_level


def _quick_number(column: Column, value: Any) -> float | None:
    """Convert common values many times faster than `Column.encode`, or else return None."""
    cls = type(value)
    if cls is float and value != value:
        return nan
    if column.levels is not None or column.breaks:
        return None
    if cls is dt.date and column.kind == "date":
        return float(value.toordinal() - _EPOCH_DAY)
    is_moment = cls is dt.datetime and column.kind == "datetime" and column.unit == "us"
    if is_moment and (value.tzinfo is None) == (column.zone is None):
        return float((value - (_ZONED_EPOCH if column.zone else _EPOCH)) // _MICROSECOND)
    return None
