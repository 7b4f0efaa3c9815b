"""One row, however it is given, as a table that `predict` takes."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from dtrs._input.row import row_values
from dtrs._input.schema import Schema, n_rows


def one_row(row: Any, schema: Schema) -> tuple[Any, list[Any]]:
    """Return a table of a dict, a sequence or a table's only row, and its values by feature."""
    labels = schema.labels
    if issparse(row):
        row = row.toarray()
    if isinstance(shape := getattr(row, "shape", None), tuple) and len(shape) == 2:
        if (rows := n_rows(schema.read(row, None))) != 1:
            raise ValueError(f"Expected one row, but got a table of {rows:,}.")
        frame = nw.from_native(row, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            return row, list(np.asarray(row)[0])
        given = dict(zip(map(str, frame.columns), frame.row(0), strict=True))
        by_name = labels and labels.with_spelt_keys(given).keys() >= set(labels.texts)
        return row, row_values(given if by_name else frame.row(0), labels, schema.n_features)
    values = row_values(row, labels, schema.n_features)
    if schema.names is None:
        return np.fromiter(values, object)[np.newaxis], values
    fields = np.dtype({"names": list(schema.names), "formats": [object] * len(values)})
    return np.array([tuple(values)], fields), values
