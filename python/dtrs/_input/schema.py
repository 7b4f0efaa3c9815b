"""A model's columns: learned from the training table, and applied to every later one."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import FEW_ROWS, Cells, string_cells
from dtrs._input.column import Column
from dtrs._input.common_levels import is_mostly_new
from dtrs._input.doubles import fits_doubles
from dtrs._input.from_numpy import CORE_DTYPES, NUMERIC_KINDS, numpy_cells
from dtrs._input.from_sparse import SparseTable, SparseTableWithGaps, csr_parts
from dtrs._input.learning import PLAIN, column_roles, extend_column, learn_column
from dtrs._input.names import Labels, match, read_labels
from dtrs._input.opening import open_table, open_training_table
from dtrs._input.row import row_reader
from dtrs._input.table import InputTable
from dtrs._utils.threads import thread_count
from dtrs._utils.warnings import warn

if TYPE_CHECKING:
    from dtrs._native import RowReader, _Features

T = TypeVar("T")

# For shorter columns, Python's threads lose more time waiting for the GIL than they gain.
_THREADED_ROWS = 200_000


class Schema:
    """The features that a model was fitted on.

    Attributes
    ----------
    columns
        Each feature's description.
    labels
        The training frame's column labels, or None for an array.
    names
        The feature names as scikit-learn keeps them, or None.
    n_levels
        Per feature, what the core needs: see `Column.n_levels`. Empty if all would be 0.
    is_categorical
        Per feature, whether it has levels, ordered or not.
    """

    def __init__(self, columns: Sequence[Column], labels: Labels | None = None) -> None:
        self.columns = tuple(columns)
        self.labels = labels
        self.n_features = len(columns)
        self.names = np.array(labels.texts, object) if labels and labels.are_names else None
        self.is_categorical = [column.levels is not None for column in columns]
        n_levels = [column.n_levels for column in columns] if any(self.is_categorical) else []
        self.n_levels = n_levels if any(n_levels) else []
        self._is_plain = all(column.is_plain for column in columns)
        self._takes_arrays = self._is_plain and self.names is None

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.columns, self.labels)

    @cached_property
    def level_counts(self) -> NDArray[np.uint32]:
        """Per feature, how many codes a tree may branch on. ID3 and C4.5 do so on booleans too."""
        return np.array(list(map(_level_count, self.columns)), np.uint32)

    @cached_property
    def features_with_values(self) -> list[int]:
        """The features whose descriptions hold training values: levels or breaks."""
        columns = () if self._is_plain else self.columns
        return [index for index, column in enumerate(columns) if column.levels or column.breaks]

    @cached_property
    def _features_with_sparse_gaps(self) -> set[int]:
        return {index for index, column in enumerate(self.columns) if column.absent_is_missing}

    @cached_property
    def row_reader(self) -> "RowReader":
        # The reader gets a copy, since a reference cycle through Rust would never be collected.
        return row_reader(Schema(self.columns, self.labels))

    def read(self, X: Any, estimator_name: str | None, n_jobs: int | None = 1) -> "_Features":
        """Return `X` as the core reads it. Without an estimator's name there are no warnings."""
        if (  # An array that the core can read as it is needs no further look.
            type(X) is np.ndarray
            and self._takes_arrays
            and X.ndim == 2
            and X.shape[1] == self.n_features
            and X.dtype in CORE_DTYPES
            and len(X)
        ):
            return X

        table, positions = self._open(X, estimator_name)
        if self._is_plain and isinstance(positions, range):
            matrix = table.rounded_matrix()
            if matrix is not None:
                return _matrix_features(matrix)
        mostly_new = []

        def encode(index: int, cells: Cells) -> NDArray[Any]:
            numbers = self.columns[index].encode(cells)
            if estimator_name and is_mostly_new(self.columns[index], cells):
                mostly_new.append(index)
            return numbers

        numbers = _map_columns(encode, table, positions, self.labels, n_jobs)
        for index in sorted(mostly_new):
            warn(
                f"Nearly all values in column {_column_name(index, self.labels)} of X are "
                f"categories that {estimator_name} seldom or never saw in training, so it cannot "
                "tell them apart. Check their spelling, case and spaces."
            )
        features: _Features = table.features(numbers)
        return features

    def read_extending(
        self,
        X: Any,
        estimator_name: str | None,
        n_jobs: int | None,
        fixed: Container[int],
        *,
        keep_declared: bool = False,
    ) -> tuple["_Features", "Schema"]:
        """Read `X` by a schema that has its levels and breaks too, and return that as well.

        The `fixed` features stay as they are.
        """
        table, positions = self._open(X, estimator_name)
        is_direct = self._is_plain and isinstance(positions, range)
        if is_direct and (matrix := _exact_matrix(table)) is not None:
            return _matrix_features(matrix), self

        def extend(index: int, cells: Cells) -> tuple[Column, NDArray[Any]]:
            column = self.columns[index]
            if index not in fixed:
                column = extend_column(column, cells, keep_declared)
            return column, column.encode(cells)

        extended = _map_columns(extend, table, positions, self.labels, n_jobs)
        columns, numbers = zip(*extended, strict=True)
        return table.features(list(numbers)), Schema(columns, self.labels)

    def cells(self, X: Any) -> list[Cells]:
        """Return each feature's values as `X` has them, with one for every row."""
        table, positions = self._open(X, None)
        if type(table) is SparseTable:
            table = open_table(X.toarray())
        return _map_columns(lambda _, cells: cells, table, positions, self.labels, 1)

    def read_column(self, index: int, values: NDArray[Any]) -> NDArray[Any]:
        """Return the core's numbers for some values of one feature."""
        try:
            return self.columns[index].encode(numpy_cells(values))
        except (TypeError, ValueError, OverflowError) as error:
            raise _column_error(error, index, self.labels) from error

    def _open(self, X: Any, estimator_name: str | None) -> tuple[InputTable, Sequence[int]]:
        """Return a table, and the position in it of each feature."""
        table = open_table(X)
        if isinstance(table, SparseTable) and self._features_with_sparse_gaps:
            table = SparseTableWithGaps(X, self._features_with_sparse_gaps)
        labels = read_labels(table.labels)
        return table, match(self.labels, labels, self.n_features, table.n_columns, estimator_name)


def read_training(
    X: Any, categorical_features: Any, n_jobs: int | None = 1, *, keep_declared: bool = False
) -> tuple["_Features", Schema]:
    """Return `X` as the core reads it, and the schema that reads other tables the same way.

    With `keep_declared`, a pandas category that no row has is a level all the same.
    """
    table = open_training_table(X)
    labels = read_labels(table.labels)
    names = labels.texts if labels and labels.are_names else None
    roles = column_roles(categorical_features, table.n_columns, names)
    matrix = None if "listed" in roles else _exact_matrix(table)
    if matrix is not None:
        return _matrix_features(matrix), Schema(_matrix_columns(matrix, labels), labels)
    learned = _map_columns(
        lambda index, cells: learn_column(cells, roles[index], keep_declared),
        table,
        range(table.n_columns),
        labels,
        n_jobs,
    )
    columns, numbers = zip(*learned, strict=True)
    return table.features(list(numbers)), Schema(columns, labels)


def n_rows(features: "_Features") -> int:
    if isinstance(features, np.ndarray):
        return len(features)
    if isinstance(features, list):
        return len(features[0])
    _, _, row_offsets, _ = features
    return len(row_offsets) - 1


def _level_count(column: Column) -> int:
    if column.levels is not None:
        return len(column.levels)
    return 2 if column.kind == "boolean" else 0


def _exact_matrix(table: InputTable) -> Any:
    """Return the table as one matrix if doubles hold all of its values, and else None."""
    if (matrix := table.matrix()) is None:
        return None
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    return matrix if fits_doubles(values) else None


def _matrix_features(matrix: Any) -> "_Features":
    return matrix if isinstance(matrix, np.ndarray) else csr_parts(matrix)


def _matrix_columns(matrix: Any, labels: Labels | None) -> list[Column]:
    columns = [PLAIN[NUMERIC_KINDS[matrix.dtype.kind]]] * int(matrix.shape[1])
    if labels and isinstance(matrix, np.ndarray):
        # A file's blank column is read as floats, and may well hold text in the next file.
        for index in np.flatnonzero(np.isnan(matrix[:256]).all(axis=0)):
            if np.isnan(matrix[:, index]).all():
                columns[index] = PLAIN["empty"]
    return columns


def _map_columns(
    function: Callable[[int, Cells], T],
    table: InputTable,
    positions: Sequence[int],
    labels: Labels | None,
    n_jobs: int | None,
) -> list[T]:
    """Call `function` with each feature's index and cells, naming the column in any error."""
    available = table.columns()
    columns = [available[position] for position in positions]
    strings = _read_strings(table, columns, n_jobs)

    def apply(index: int) -> T:
        try:
            cells = strings.pop(index) if index in strings else table.cells(columns[index])
            return function(index, cells)
        except (TypeError, ValueError, OverflowError) as error:
            raise _column_error(error, index, labels) from error

    indices = range(len(columns))
    done: dict[int, T] = {}
    if table.n_rows >= _THREADED_ROWS:
        slow = [index for index in indices if not table.is_numeric(columns[index])]
        threads = min(thread_count(n_jobs, table.n_rows * len(slow)), len(slow))
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                done = dict(zip(slow, pool.map(apply, slow), strict=True))
    return [done[index] if index in done else apply(index) for index in indices]


def _read_strings(table: InputTable, columns: list[Any], n_jobs: int | None) -> dict[int, Cells]:
    """Read all columns of Arrow strings at once, on the core's threads. The keys are indices."""
    if table.n_rows <= FEW_ROWS:
        return {}
    offered = enumerate(map(table.string_stream, columns))
    if not (streams := {index: stream for index, stream in offered if stream is not None}):
        return {}
    threads = thread_count(n_jobs, table.n_rows * len(streams))
    return dict(zip(streams, string_cells(list(streams.values()), threads), strict=True))


def _column_name(index: int, labels: Labels | None) -> str:
    return repr(labels.texts[index]) if labels else str(index)


def _column_error(error: Exception, index: int, labels: Labels | None) -> Exception:
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"Cannot use column {_column_name(index, labels)} of X: {error}.")
