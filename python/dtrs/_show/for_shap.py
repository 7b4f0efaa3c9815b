"""SHAP values as the shap package's plots take them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from shap import Explanation

from dtrs._input import Schema
from dtrs._input.cells import Cells
from dtrs._model import Caller, FittedModel, shap
from dtrs._model.comparisons import column_names


def shap_explanation(model: FittedModel, X: Any, caller: Caller) -> Any:
    features = model.schema.read(X, caller.name, caller.n_jobs)
    values = shap.as_users_see(model, shap.shap_values(model, features, caller.n_jobs))
    expected = shap.as_users_see(model, shap.expected_value(model))
    data = _raw_values(model.schema, X)

    def explanation(values: Any, expected: Any, outputs: Any) -> Explanation:
        return Explanation(
            values,
            base_values=np.tile(expected, (len(values), *[1] * np.ndim(expected))),
            data=data,
            feature_names=list(column_names(model.schema)),
            output_names=list(map(str, outputs)) if values.ndim == 3 else None,
        )

    if isinstance(values, list):
        return list(map(explanation, values, expected, model.classes))
    outputs = model.classes[0] if model.classes else range(model.n_outputs)
    return explanation(values, expected, outputs)


def _raw_values(schema: Schema, X: Any) -> NDArray[Any]:
    """Return the model's columns of `X`: as numbers if all are numbers, and else as objects."""
    columns = list(map(_column_values, schema.cells(X)))
    are_numbers = all(column.dtype != object for column in columns)
    return np.array(columns, np.float64 if are_numbers else object).T


def _column_values(cells: Cells) -> NDArray[Any]:
    cells = cells.expanded()
    values, missing = cells.values, False if cells.missing is None else cells.missing
    if cells.unit:
        kind = "datetime64" if cells.kind in ("date", "datetime") else "timedelta64"
        values = values.view(f"{kind}[{cells.unit}]")
        if kind == "datetime64":
            values = np.datetime_as_string(values, "auto", "UTC" if cells.zone else "naive")
        else:
            values = values / np.timedelta64(1, "s")
    if values.dtype.kind == "U" or cells.kind in ("text", "mixed"):
        # shap sorts a column's values, which fails if they mix text with NaN or numbers.
        return np.where(missing, "missing", values.astype(str)).astype(object)
    return np.where(missing, np.nan, values.astype(np.float64))
