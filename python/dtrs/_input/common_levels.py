"""Tell a column that is spelt differently from one that has a few new levels.

A model keeps only the levels that it tests, so it cannot look the others up. It keeps a short
checksum of each common level instead. Rare levels, such as names and ids, have none.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import Cells, common_codes

if TYPE_CHECKING:
    from dtrs._input.column import Column

# Levels are counted in a sample of this many training rows.
COUNTED_ROWS = 50_000
_CHECKSUM_MASK = 2**20 - 1
# At prediction: the rows to sample, and the fewest values that may raise a warning.
_CHECKED_ROWS = 256
_FEWEST_VALUES = 10
# Looking up this many distinct values is quicker than sampling the rows.
_FEW_VALUES = 32
# A prime, whose multiples fall evenly over any number of rows and avoid any period in the data.
_STRIDE = 2_654_435_761


def checksum(level: Any) -> int:
    """Return a number that is the same for equal levels, such as 1 and 1.0, in any process."""
    text = level if isinstance(level, str) else str(hash(level))
    return crc32(text.encode("utf-8", "surrogatepass")) & _CHECKSUM_MASK


def sample(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Return up to `size` values, from all over the array."""
    if len(values) <= size:
        return values
    return values[_sampled_rows(len(values), size)]


@lru_cache(maxsize=2)  # Every column of a table asks for the same ones.
def _sampled_rows(n_rows: int, size: int) -> NDArray[np.int64]:
    return np.arange(size, dtype=np.int64) * _STRIDE % n_rows


def common_checksums(levels: tuple[Any, ...], codes: NDArray[Any]) -> frozenset[int]:
    """Return the checksums of the levels that are common among the training rows' codes.

    Where most rows have a rare level new ones are to be expected, and none counts as common.
    """
    if codes.dtype.kind == "f":
        codes = sample(codes, COUNTED_ROWS)
        codes = codes[codes < len(levels)].astype(np.uint32)
    rows = _sampled_rows(len(codes), COUNTED_ROWS) if len(codes) > COUNTED_ROWS else None
    return frozenset([checksum(levels[code]) for code in common_codes(codes, len(levels), rows)])


def is_mostly_new(column: Column, cells: Cells) -> bool:
    """Return whether over nine in ten values are neither tested nor were common in training."""
    if not column.common_checksums or cells.n_rows < _FEWEST_VALUES:
        return False
    if len(cells.values) <= _FEW_VALUES and all(map(column.recognises, column.as_levels(cells))):
        return False
    if cells.codes is None:
        rows = sample(cells.values, _CHECKED_ROWS)
        missing = None if cells.missing is None else sample(cells.missing, _CHECKED_ROWS)
        sampled = replace(cells, values=rows, missing=missing)
    else:
        sampled = replace(cells, codes=sample(cells.codes, _CHECKED_ROWS)).expanded()
    levels = column.as_levels(replace(sampled, values=sampled.present(), missing=None))
    recognised = 0
    for level in levels:
        recognised += column.recognises(level)
        if 10 * recognised >= len(levels):
            return False
    return len(levels) >= _FEWEST_VALUES
