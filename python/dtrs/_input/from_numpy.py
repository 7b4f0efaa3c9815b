"""Read NumPy arrays, and whatever NumPy can make one of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import Cells, Kind, empty_cells, factorize
from dtrs._input.doubles import MAX_EXACT_INTEGER
from dtrs._input.from_objects import list_cells, object_cells
from dtrs._input.table import InputTable
from dtrs._input.ticks import ATTOSECONDS, numpy_ticks

# What the core reads in place.
CORE_DTYPES = frozenset(map(np.dtype, "?fd" + np.typecodes["AllInteger"]))

NUMERIC_KINDS: dict[str, Kind] = {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}


class ArrayTable(InputTable):
    def __init__(self, X: Any) -> None:
        array = _from_rows(X) if isinstance(X, list | tuple) else np.asanyarray(X)
        if array.dtype.names and array.ndim == 1:
            super().__init__((len(array), len(array.dtype.names)), list(array.dtype.names))
        else:
            super().__init__(array.shape)
        self._array = array if self.labels or np.ma.is_masked(array) else np.asarray(array)

    def matrix(self) -> NDArray[Any] | None:
        if self._array.dtype.kind not in NUMERIC_KINDS or np.ma.is_masked(self._array):
            return None
        matrix = _native_numbers(self._array)
        return matrix if matrix.dtype in CORE_DTYPES else None

    def columns(self) -> Sequence[Any]:
        return [self._array[name] for name in self.labels] if self.labels else list(self._array.T)

    def is_numeric(self, column: Any) -> bool:
        return column.dtype.kind in NUMERIC_KINDS

    def cells(self, column: Any) -> Cells:
        if column.ndim != 1:
            raise TypeError("its cells are arrays")
        if not np.ma.is_masked(column):
            return numpy_cells(np.asarray(column))
        if column.mask.all():
            return empty_cells(len(column))
        return numpy_cells(column.compressed()).scatter(column.mask)


def numpy_cells(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Cells:
    """Read a one-dimensional array. Only numbers may come with flags for missing values."""
    dtype_kind = values.dtype.kind
    if dtype_kind in NUMERIC_KINDS:
        return Cells(NUMERIC_KINDS[dtype_kind], _native_numbers(values), missing)
    if dtype_kind in "Mm":
        ticks, unit = numpy_ticks(values)
        is_date = ATTOSECONDS[unit] >= ATTOSECONDS["D"]
        kind: Kind = "date" if is_date else "datetime"
        if dtype_kind == "m":
            kind = "duration"
        missing = np.isnat(values)
        return Cells(kind, ticks, missing if missing.any() else None, unit=unit)
    if dtype_kind in "US":
        codes, first_rows = factorize(values)
        return list_cells(values[first_rows].tolist()).gather(codes)
    return object_cells(values.astype(object, copy=False))


def _native_numbers(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype in CORE_DTYPES:
        return values
    native = values.dtype.newbyteorder("=")
    return values.astype(np.float32 if native == np.float16 else native, copy=False)


def _from_rows(rows: Sequence[Any]) -> NDArray[Any]:
    """Make an array, of objects wherever one common dtype would change a value."""
    if any(issubclass(cls, np.ma.MaskedArray) for cls in set(map(type, rows))):
        return np.ma.stack(rows)
    array = np.asarray(rows)
    is_large = array.dtype.kind == "f" and (np.abs(array) >= np.float64(MAX_EXACT_INTEGER)).any()
    if array.ndim == 2 and (is_large or array.dtype.kind in "USm"):
        return np.array([list(row) for row in rows], dtype=object)
    return array
