"""Decide, from the training cells and `categorical_features`, what each column is."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from operator import ne
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import Cells, Kind
from dtrs._input.column import Column, own_codes, plain_values
from dtrs._input.common_levels import common_checksums
from dtrs._input.doubles import MAX_EXACT_INTEGER, find_breaks, fits_doubles
from dtrs._input.ticks import convert_ticks, fitting_unit

# What `categorical_features` says of a column. It is "listed" or "unlisted" if there is a list, and
# "none" if the parameter is None.
Role: TypeAlias = Literal["from_dtype", "listed", "unlisted", "none"]

# Columns that have nothing to remember are shared, which keeps wide models small and quick.
PLAIN: dict[Kind, Column] = {
    "number": Column("number"),
    "integer": Column("integer"),
    "boolean": Column("boolean"),
    "empty": Column("empty"),
}


def column_roles(categorical_features: Any, n_columns: int, names: list[str] | None) -> list[Role]:
    if categorical_features is None:
        return ["none"] * n_columns
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return ["from_dtype"] * n_columns
    listed = set(_listed_positions(categorical_features, n_columns, names))
    return ["listed" if position in listed else "unlisted" for position in range(n_columns)]


def learn_column(cells: Cells, role: Role, keep_declared: bool) -> tuple[Column, NDArray[Any]]:
    """Return a column's description and its training numbers."""
    if cells.are_levels and cells.codes is not None and _is_categorical(cells, role):
        levels = tuple(cells.values.tolist())
        common = common_checksums(levels, cells.codes)
        column = Column("text", levels, has_other=True, common_checksums=common)
        return column, own_codes(cells.codes, len(levels), cells.is_complete)
    if cells.is_empty():
        column = PLAIN["empty"]
    elif _is_categorical(cells, role):
        cells = cells.factorized()
        listed = cells.declared() if keep_declared and cells.declared else cells
        values, unit = _training_values(listed)
        ordered = cells.order == "ranked" and role != "listed"
        levels = _levels(values, cells)
        column = Column(cells.kind, levels, ordered, unit, cells.zone, has_other=not ordered)
        codes = column.encode(cells)
        return replace(column, common_checksums=common_checksums(levels, codes)), codes
    elif cells.unit:
        values, unit = _training_values(cells)
        column = Column(cells.kind, unit=unit, zone=cells.zone, breaks=find_breaks(values))
    elif not fits_doubles(cells.values) and (breaks := find_breaks(cells.present())):
        column = Column(cells.kind, breaks=breaks)
    else:
        column = PLAIN[cells.kind]
    return column, column.encode(cells)


def extend_column(column: Column, cells: Cells, keep_declared: bool) -> Column:
    """Return a fitted model's column with the levels or breaks of later cells too."""
    keeps_ranks = column.ordered and cells.order == "ranked"
    role: Role = "unlisted" if column.levels is None or keeps_ranks else "listed"
    return merge_columns(column, learn_column(cells, role, keep_declared)[0])


def merge_columns(column: Column, later: Column) -> Column:
    """Add the levels or breaks of a column that was learned from later rows."""
    if column.kind == "empty" or column.unit != later.unit:
        return column
    if column.levels is None:
        breaks = tuple(sorted({*column.breaks, *later.breaks}))
        return replace(column, breaks=breaks) if later.breaks else column
    if later.levels is None:
        return column
    # The same rows get the codes that they had at first, and so give the same splits.
    shared = tuple(level for level in later.levels if level in column.code_of_level)
    levels = later.levels if shared == column.levels else column.levels + later.levels
    ordered = column.ordered and later.ordered
    return replace(
        column,
        levels=tuple(dict.fromkeys(levels)),
        ordered=ordered,
        has_other=not ordered or (column.has_other and bool(column.levels)),
        common_checksums=column.common_checksums | later.common_checksums,
    )


def _is_categorical(cells: Cells, role: Role) -> bool:
    if role == "listed" or cells.order == "ranked":
        return True
    if cells.kind not in ("text", "mixed"):
        return cells.order is not None and role == "from_dtype"
    if role == "none":
        raise ValueError('it holds text, but categorical_features is None: use "from_dtype"')
    return True


def _training_values(cells: Cells) -> tuple[NDArray[Any], str | None]:
    """Return the values that are not missing, in the unit that the model will count in."""
    values = cells.present()
    if cells.unit is None:
        return values, None
    unit = "D" if cells.kind == "date" else fitting_unit(values, cells.unit)
    return convert_ticks(values, cells.unit, unit), unit


def _levels(values: NDArray[Any], cells: Cells) -> tuple[Any, ...]:
    labels = plain_values(values)
    if cells.kind in ("number", "integer", "mixed"):
        labels = list(map(_whole_as_integer, labels))
    if cells.order in ("declared", "ranked"):
        return tuple(dict.fromkeys(labels))
    labels.sort(key=_numbers_first if cells.kind == "mixed" else None)
    # Strings come sorted and distinct, so comparing neighbours is quicker than hashing them all.
    return (*labels[:1], *compress(labels[1:], map(ne, labels, labels[1:])))


def _numbers_first(level: Any) -> tuple[bool, Any]:
    return isinstance(level, str), level


def _whole_as_integer(label: Any) -> Any:
    """Undo what a gap does to a column of integers, so that a level reads 3 and not 3.0."""
    is_whole = isinstance(label, float) and label.is_integer() and abs(label) <= MAX_EXACT_INTEGER
    return int(label) if is_whole else label


def _listed_positions(listed: Any, n_columns: int, names: list[str] | None) -> Iterable[int]:
    items = np.asarray(listed)
    if items.dtype.kind in "OT":
        items = np.asarray(items.tolist())
    if items.ndim != 1 or (items.size and items.dtype.kind not in "biuU"):
        raise ValueError(
            'categorical_features takes column names, indices, a boolean mask, "from_dtype" or '
            f"None, and not {listed!r}."
        )
    if items.dtype.kind == "U":
        return _named_positions(items.tolist(), names)
    if items.dtype.kind == "b":
        if len(items) != n_columns:
            raise ValueError(
                f"The mask in categorical_features has {len(items)} values for {n_columns} columns."
            )
        items = np.flatnonzero(items)
    positions: list[int] = items.tolist()
    if outside := [position for position in positions if not 0 <= position < n_columns]:
        raise ValueError(
            f"categorical_features lists {outside}, but X's columns are 0 to {n_columns - 1}."
        )
    return positions


def _named_positions(listed: list[str], names: list[str] | None) -> Iterable[int]:
    if names is None:
        raise ValueError(
            "categorical_features has column names, but X has none. Use indices or a mask."
        )
    positions = {name: position for position, name in enumerate(names)}
    if unknown := [name for name in listed if name not in positions]:
        raise ValueError(f"categorical_features names columns that X does not have: {unknown}.")
    return [positions[name] for name in listed]
