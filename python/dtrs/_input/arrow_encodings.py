"""Undo the Arrow encodings that Arrow's kernels, pandas or NumPy cannot read."""

import heapq
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dtrs._input.cells import take

_INTERVAL_FIELDS = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_DAYS_PER_MONTH = 30  # As PostgreSQL and DuckDB compare intervals.


def simplify(column: Any) -> Any:
    """Return a chunked array's values in a type that Arrow can hash and take from."""
    dtype = column.type
    if pa.types.is_run_end_encoded(dtype):
        return simplify(_expand_runs(column))
    if pa.types.is_string_view(dtype):
        return column.cast(pa.large_string())
    if pa.types.is_binary_view(dtype):
        return column.cast(pa.large_binary())
    if pa.types.is_float16(dtype):
        return column.cast(pa.float32())
    if pa.types.is_decimal(dtype) and dtype.bit_width < 128:
        return column.cast(pa.decimal128(dtype.precision, dtype.scale))
    if dtype == pa.month_day_nano_interval():
        return _intervals_as_durations(column)
    extension = getattr(dtype, "extension_name", None)
    if extension == "arrow.bool8":
        return _storage(column).cast(pa.bool_())
    if extension in ("arrow.json", "arrow.opaque"):
        return simplify(_storage(column))
    if extension == "pandas.interval":  # Only pandas registers this type.
        return _bounds_as_text(column)
    return column


def decode(column: Any) -> Any:
    """Return a chunked array with each row's value written out, as NumPy can convert it."""
    column = simplify(column)
    dtype = column.type
    if pa.types.is_dictionary(dtype):
        levels, codes = merge_dictionaries(column)
        return decode(levels).take(pa.array(codes, mask=codes < 0))
    if isinstance(dtype, pa.BaseExtensionType):
        return decode(_storage(column))
    if pa.types.is_union(dtype):
        return pa.chunked_array([column.to_pylist()])
    if pa.types.is_decimal(dtype) and dtype.scale < 0:
        return column.cast(pa.decimal256(dtype.precision - dtype.scale, 0))
    return column


def merge_dictionaries(column: Any) -> tuple[Any, NDArray[np.int32]]:
    """Return the levels of all chunks, none of them null, and each row's code or -1.

    Arrow's `unify_dictionaries` fails on nulls, on extension types, and on more levels than the
    chunks' indices can count. It also appends a later chunk's levels, whatever their rank.
    """
    dictionaries: list[Any] = []
    dictionary_of_chunk = []
    for chunk in column.chunks:
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            dictionaries.append(chunk.dictionary)
        dictionary_of_chunk.append(len(dictionaries) - 1)
    entries = simplify(pa.chunked_array(dictionaries, column.type.value_type))
    if len(dictionaries) == 1 and not entries.null_count:
        return entries, _join_codes([_codes(chunk.indices) for chunk in column.chunks])

    levels, entry_codes = distinct_values(entries)
    ends = np.cumsum([len(dictionary) for dictionary in dictionaries])
    recodings = np.split(entry_codes, ends[:-1])
    if column.type.ordered:
        by_rank = _merge_rankings(recodings, len(levels))
        levels = levels.take(by_rank)
        rank_of_code = np.append(np.argsort(by_rank), -1).astype(np.int32)
        recodings = [rank_of_code[recoding] for recoding in recodings]
    recodings = [np.append(recoding, np.int32(-1)) for recoding in recodings]  # For null rows.
    chunks = zip(column.chunks, dictionary_of_chunk, strict=True)
    codes = [take(recodings[index], _codes(chunk.indices)) for chunk, index in chunks]
    return levels, _join_codes(codes)


def distinct_values(values: Any) -> tuple[Any, NDArray[np.int32]]:
    """Return the values that are not null in order of appearance, and each one's code or -1."""
    if isinstance(values.type, pa.BaseExtensionType):
        levels, codes = distinct_values(_storage(values))
        return values.type.wrap_array(levels), codes
    if values.null_count == len(values):
        return values[:0], np.full(len(values), -1, np.int32)
    chunks = values.dictionary_encode().chunks  # They share one dictionary.
    codes = _join_codes([_codes(chunk.indices) for chunk in chunks])
    return pa.chunked_array([chunks[-1].dictionary]), codes


def _merge_rankings(rankings: list[NDArray[np.int32]], n_levels: int) -> NDArray[np.intp]:
    """Order the codes as every ranking does. Ties and contradictions keep the codes' order."""
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(n_levels), ()))
    for ranking in rankings:
        for lower, higher in pairwise(dict.fromkeys(ranking[ranking >= 0].tolist())):
            sorter.add(higher, lower)
    try:
        sorter.prepare()
    except CycleError:
        return np.arange(n_levels)
    merged: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for code in sorter.get_ready():
            heapq.heappush(ready, code)
        merged.append(heapq.heappop(ready))
        sorter.done(merged[-1])
    return np.array(merged, np.intp)


def _join_codes(codes: list[NDArray[Any]]) -> NDArray[np.int32]:
    return np.concatenate(codes, dtype=np.int32, casting="unsafe")


def _codes(indices: Any) -> NDArray[np.integer]:
    buffers = [None, indices.buffers()[1]]
    unmasked = pa.Array.from_buffers(indices.type, len(indices), buffers, offset=indices.offset)
    codes: NDArray[Any] = unmasked.to_numpy().astype(np.int32, copy=False)
    if not indices.null_count:
        return codes
    # Setting every bit gives -1 without a branch, several times faster than `fill_null`.
    is_null = indices.is_null().to_numpy(zero_copy_only=False)
    return np.asarray(codes | -is_null.view(np.int8))


def _storage(column: Any) -> Any:
    return pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)


def _expand_runs(column: Any) -> Any:
    """Do as `run_end_decode` does, for every type of value."""
    runs, n_runs = [np.empty(0, np.intp)], 0
    for chunk in column.chunks:
        rows = np.arange(chunk.offset, chunk.offset + len(chunk))
        runs.append(n_runs + chunk.run_ends.to_numpy().searchsorted(rows, side="right"))
        n_runs += len(chunk.values)
    values = pa.chunked_array([chunk.values for chunk in column.chunks], column.type.value_type)
    return simplify(values).take(np.concatenate(runs))


def _bounds_as_text(column: Any) -> Any:
    """Print pandas' intervals. It would make up bounds for a null among integer ones."""
    is_null = column.is_null().to_numpy()
    texts = pa.array(map(str, column.drop_null().to_pandas()), pa.large_string())
    return pa.chunked_array([texts.take(pa.array(np.cumsum(~is_null) - 1, mask=is_null))])


def _intervals_as_durations(column: Any) -> Any:
    intervals = column.combine_chunks()
    is_null = intervals.is_null().to_numpy(zero_copy_only=False)
    fields = np.frombuffer(
        intervals.buffers()[1],
        _INTERVAL_FIELDS,
        count=len(intervals),
        offset=intervals.offset * _INTERVAL_FIELDS.itemsize,
    )
    days = _DAYS_PER_MONTH * fields["months"].astype(np.int64) + fields["days"]
    nanoseconds = np.ascontiguousarray(fields["nanoseconds"])
    # Nanoseconds can only count 292 years, and microseconds a thousand times as many.
    dtype = pa.duration("ns" if (nanoseconds[~is_null] % 1000).any() else "us")
    whole_days = pa.array(days * 86_400, pa.duration("s"), mask=is_null).cast(dtype)
    rest = pa.array(nanoseconds, pa.duration("ns"), mask=is_null).cast(dtype)
    return pa.chunked_array([pc.add_checked(whole_days, rest)])
