"""From a user's `X` to the features that the core reads.

`opening` wraps `X` in its library's `InputTable`, which turns each column into `Cells`: these mean
the same whatever they came from. A `Column` is learned from cells and turns cells into numbers;
a `Schema` is the columns of one model, with their names.
"""

from dtrs._input.column import Column
from dtrs._input.schema import Schema, n_rows, read_training

__all__ = ["Column", "Schema", "n_rows", "read_training"]
