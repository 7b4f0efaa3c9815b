"""What every kind of `X` offers: a shape, perhaps labels, and columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.cells import Cells


class InputTable(ABC):
    def __init__(self, shape: tuple[int, ...], labels: list[Any] | None = None) -> None:
        _check_shape(shape)
        self.n_rows, self.n_columns = shape
        self.labels = labels

    def matrix(self) -> Any:
        """Return the table as one NumPy or CSR array of a dtype that the core reads, or None."""
        return None

    def rounded_matrix(self) -> Any:
        """Like `matrix`, but values may be rounded to the nearest doubles."""
        return self.matrix()

    @abstractmethod
    def columns(self) -> Sequence[Any]:
        """Return the columns as the library holds them."""

    @abstractmethod
    def is_numeric(self, column: Any) -> bool:
        """Return whether a column holds plain numbers, which take no time to read."""

    def string_stream(self, column: Any) -> Any:
        """Return what offers a column's strings as an Arrow stream, or None if nothing does."""
        return None

    @abstractmethod
    def cells(self, column: Any) -> Cells: ...

    def features(self, numbers: list[NDArray[Any]]) -> Any:
        """Put together the numbers that each column's cells became."""
        return numbers


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) < 2:
        raise ValueError(
            f"X needs rows and columns, but it is {'1D' if shape else 'a scalar'}. Reshape your "
            "data: X.reshape(-1, 1) makes one feature, and X.reshape(1, -1) makes one sample."
        )
    if len(shape) > 2:
        raise ValueError(f"X needs rows and columns, but it has {len(shape)} dimensions.")
    if 0 in shape:
        lacking = "sample" if shape[0] == 0 else "feature"
        raise ValueError(f"X has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
    _native.check_table_size(0, shape[1])  # Any number of rows may be predicted.
