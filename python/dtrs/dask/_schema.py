"""The schema of a table that is never in one place.

Each partition gives a summary: a few rows that have all of its levels. The schema is learned from
those, as from any table. What they cannot show is added: the finest unit of time, and the values
that share a double with their neighbour.
"""

from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from dtrs._input import Column, Schema, read_training
from dtrs._input.cells import factorize
from dtrs._input.common_levels import COUNTED_ROWS, common_checksums, sample
from dtrs._input.doubles import find_breaks, fits_doubles, nearest_doubles
from dtrs._input.learning import merge_columns
from dtrs._input.names import match
from dtrs._input.opening import open_table
from dtrs._input.ticks import ATTOSECONDS, convert_ticks
from dtrs.dask._partitions import join, rows_of_partition
from dtrs.dask._shuffle import shuffle
from dtrs.dask._workers import Workers


class PartitionSummary(NamedTuple):
    sample: Any
    row_bytes: int  # Of the features as the core reads them.
    units: set[tuple[int, str]]  # Columns, with units of time other than microseconds.
    inexact: set[int]  # The columns that a double may not hold.
    numeric: set[int]  # The columns that have values but no levels.


def summarize(part: Any, categorical_features: Any) -> PartitionSummary | None:
    if not len(part):
        return None
    features, schema = read_training(part, categorical_features)
    numbers: list[Any] = list(features.T if isinstance(features, np.ndarray) else features)
    rows: list[Any] = [[0]]
    for column, values in zip(schema.columns, numbers, strict=True):
        if column.levels is not None:
            rows.append(factorize(values)[1])
        elif np.isnan(values[0]):  # Keep a row with a value, or the column would seem empty.
            rows.append([np.isnan(values).argmin()])
    columns = list(enumerate(schema.columns))
    numeric = {
        index for index, column in columns if column.levels is None and column.kind != "empty"
    }
    table = open_table(part)
    cells = [] if isinstance(features, np.ndarray) else table.columns()
    return PartitionSummary(
        rows_of_partition(part, np.unique(np.concatenate(rows))),
        sum(values.itemsize for values in numbers),
        {(index, column.unit) for index, column in columns if column.unit and column.unit != "us"},
        {
            index
            for index in numeric
            if cells and not _fits_doubles(table.cells(cells[index]), schema.columns[index])
        },
        numeric,
    )


def merge_summaries(
    summaries: list[PartitionSummary | None], categorical_features: Any
) -> PartitionSummary | None:
    if not (given := [summary for summary in summaries if summary is not None]):
        return None
    merged = summarize(join([summary.sample for summary in given]), categorical_features)
    assert merged
    return PartitionSummary(
        merged.sample,
        row_bytes=max(summary.row_bytes for summary in given),
        units={unit for summary in given for unit in summary.units},
        inexact={index for summary in given for index in summary.inexact},
        numeric={index for summary in given for index in summary.numeric},
    )


def learn_schema(
    workers: Workers,
    parts: list[Future[Any]],
    rows: int,
    summary: PartitionSummary,
    categorical_features: Any,
) -> Schema:
    schema = read_training(summary.sample, categorical_features)[1]
    # The summary says nothing of how common a level is.
    columns = [
        replace(column, common_checksums=frozenset()) if column.levels else column
        for column in schema.columns
    ]
    for index, unit in sorted(summary.units, key=lambda found: -ATTOSECONDS[found[1]]):
        if columns[index].levels is None:
            columns[index] = replace(columns[index], unit=unit)
    for index in sorted(summary.numeric):
        if columns[index].levels is not None:
            name = repr(schema.labels.texts[index]) if schema.labels else index
            raise ValueError(
                f"Cannot use column {name} of X: it has only numbers in some partitions, and "
                "text or categories in others. Give it one dtype."
            )
        if index in summary.inexact:
            columns[index] = replace(
                columns[index], breaks=_breaks(workers, parts, rows, index, columns[index])
            )
    return Schema(columns, schema.labels)


def unordered(schema: Schema) -> list[Any]:
    """Return the `categorical_features` under which later rows are read as the schema's were."""
    keys = range(schema.n_features) if schema.names is None else schema.names
    pairs = zip(keys, schema.columns, strict=True)
    return [key for key, column in pairs if column.levels is not None and not column.ordered]


def extend(schema: Schema, later: Schema, fixed: set[int]) -> Schema:
    """Add the levels and breaks of later rows to a fitted model's schema."""
    positions = match(schema.labels, later.labels, schema.n_features, later.n_features, None)
    columns = [
        column if index in fixed else merge_columns(column, later.columns[positions[index]])
        for index, column in enumerate(schema.columns)
    ]
    return Schema(columns, schema.labels)


def count_levels(workers: Workers, schema: Schema, blocks: list[Future[Any]]) -> Schema:
    """Add the levels that are common in the blocks of features."""
    features = [index for index, column in enumerate(schema.columns) if column.levels]
    if not features:
        return schema
    size = ceil(COUNTED_ROWS / len(blocks))
    samples = workers.gather(workers.map(_sample_codes, blocks, features=features, size=size))
    columns = list(schema.columns)
    for index, codes in zip(features, zip(*samples, strict=True), strict=True):
        counted = common_checksums(columns[index].levels or (), np.concatenate(codes))
        columns[index] = replace(
            columns[index], common_checksums=columns[index].common_checksums | counted
        )
    return Schema(columns, schema.labels)


def _sample_codes(block: list[NDArray[Any]], features: list[int], size: int) -> list[NDArray[Any]]:
    return [sample(block[feature], size) for feature in features]


def _fits_doubles(cells: Any, column: Column) -> bool:
    return fits_doubles(_exact_values(cells, column) if cells.unit else cells.values)


def _exact_values(cells: Any, column: Column) -> NDArray[Any]:
    values: NDArray[Any] = cells.present()
    return convert_ticks(values, cells.unit, column.unit) if cells.unit and column.unit else values


def _breaks(
    workers: Workers, parts: list[Future[Any]], rows: int, index: int, column: Column
) -> tuple[Any, ...]:
    """Bring together the values that have the same double, wherever they are."""
    count = ceil(8 * rows / workers.message_bytes)
    buckets = workers.map(_into_buckets, parts, index=index, column=column, count=count)
    found = workers.gather(workers.map(_breaks_of, shuffle(workers, buckets, count)))
    return tuple(sorted(value for breaks in found for value in breaks))


def _into_buckets(part: Any, index: int, column: Column, count: int) -> list[NDArray[Any]]:
    table = open_table(part)
    cells = table.cells(table.columns()[index])
    values = np.empty(0) if cells.is_empty() else _exact_values(cells, column)
    # Fibonacci hashing (Knuth): the product's high bits depend on all of a double's bits, of which
    # the low ones may all be zero. Adding 0.0 makes -0.0 and 0.0 the same.
    mixed = (nearest_doubles(values) + 0.0).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 32
    order = (mixed % count).argsort()
    return np.split(
        values[order], np.bincount((mixed % count).astype(np.intp), minlength=count).cumsum()[:-1]
    )


def _breaks_of(pieces: list[NDArray[Any]]) -> tuple[Any, ...]:
    filled = [piece for piece in pieces if len(piece)]
    return find_breaks(np.concatenate(filled)) if filled else ()
