"""Read SciPy's sparse matrices and arrays, which stay sparse."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dtrs._input.cells import Cells, empty_cells
from dtrs._input.from_numpy import CORE_DTYPES, numpy_cells
from dtrs._input.table import InputTable

# As the core takes it: values, their column indices, row offsets and the number of columns.
Csr = tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int64], int]


class SparseTable(InputTable):
    def __init__(self, X: Any) -> None:
        super().__init__(X.shape)
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        # A new object on the caller's buffers: even asking about the format writes to it.
        self._rows = sparse.csr_array(X)
        if not self._rows.has_canonical_format:
            self._rows = self._rows.copy()
            self._rows.sum_duplicates()

    def matrix(self) -> Any:
        return self._rows if self._rows.dtype in CORE_DTYPES else None

    def columns(self) -> Sequence[Any]:
        self._columns = self._rows.tocsc()
        return range(self.n_columns)

    def is_numeric(self, column: int) -> bool:
        return True

    def cells(self, column: int) -> Cells:
        """Return the stored values, and then one zero that stands for all the other rows."""
        stored = self._columns.data[self._stored(column)]
        zero = np.zeros(int(len(stored) < self.n_rows), stored.dtype)
        return numpy_cells(np.concatenate([stored, zero]))

    def features(self, numbers: list[NDArray[Any]]) -> Any:
        data, indices = [], []
        for column, values in enumerate(numbers):
            rows = self._columns.indices[self._stored(column)]
            if len(values) > len(rows) and values[-1] != 0:  # Zero has become another number.
                filled = np.full(self.n_rows, values[-1])
                filled[rows] = values[:-1]
                rows, values = np.arange(self.n_rows), filled
            data.append(values[: len(rows)])
            indices.append(rows)
        offsets = np.cumsum([0, *map(len, indices)])
        parts = np.concatenate(data, dtype=np.float64), np.concatenate(indices), offsets
        return csr_parts(sparse.csc_array(parts, shape=self._rows.shape).tocsr())

    def _stored(self, column: int) -> slice:
        return slice(*self._columns.indptr[column : column + 2])


class SparseTableWithGaps(SparseTable):
    """A sparse matrix as XGBoost reads it: what it does not store is missing.

    The columns that a model tests are made dense. The others are read as empty.
    """

    def __init__(self, X: Any, tested: Container[int]) -> None:
        super().__init__(X)
        self._tested = tested

    def matrix(self) -> None:
        return None

    def cells(self, column: int) -> Cells:
        if column not in self._tested:
            return empty_cells(self.n_rows)
        stored = self._stored(column)
        values = np.full(self.n_rows, np.nan, np.promote_types(self._columns.dtype, np.float32))
        values[self._columns.indices[stored]] = self._columns.data[stored]
        return numpy_cells(values)

    def features(self, numbers: list[NDArray[Any]]) -> Any:
        return numbers


def csr_parts(matrix: Any) -> Csr:
    return (
        np.require(matrix.data, np.float64, ["C", "A"]),
        np.require(matrix.indices, np.int32, ["C", "A"]),
        np.require(matrix.indptr, np.int64, ["C", "A"]),
        matrix.shape[1],
    )
