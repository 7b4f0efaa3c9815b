"""What the optional table `X` of `from_model` says about the columns that a model was fitted on."""

from dataclasses import dataclass, replace
from typing import Any

from dtrs._input.cells import Cells
from dtrs._input.names import Labels, read_labels
from dtrs._input.opening import open_table

ASK_FOR_TABLE = "Pass a few rows of the training frame too, as in dtrs.from_model(model, X)"


@dataclass
class ExampleTable:
    n_columns: int
    labels: Labels | None
    categories: dict[int, Cells]  # By column of a category dtype, its levels in their codes' order.
    boolean_columns: set[int]

    def check(self, n_features: int, labels: Labels | None) -> None:
        """Refuse unless these are a model's columns, in its order."""
        if self.n_columns != n_features:
            raise WrongTableError(f"X has {self.n_columns} columns, but the model has {n_features}")
        if labels and self.labels:
            for name, given in zip(labels.texts, labels.spelt(self.labels).texts, strict=True):
                if name != given:
                    raise WrongTableError(
                        f"X has the column {given!r} where the model has {name!r}"
                    )


class WrongTableError(ValueError):
    """`X` is not like the table that the model was fitted on."""


def read_example(X: Any) -> ExampleTable:
    table = open_table(X)
    example = ExampleTable(table.n_columns, read_labels(table.labels), {}, set())
    for position, column in enumerate(table.columns() if table.labels else ()):
        cells = table.cells(column)
        if cells.declared:
            example.categories[position] = cells.declared()
        elif cells.order == "ranked":
            example.categories[position] = replace(cells, codes=None, order=None)
        elif cells.kind == "boolean":
            example.boolean_columns.add(position)
    return example
