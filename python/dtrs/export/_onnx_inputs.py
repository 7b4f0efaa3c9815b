"""An ONNX graph's inputs, and the matrix of doubles that its trees read."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np

from dtrs._input import Column, Schema
from dtrs._input.column import MISSING_TEXTS
from dtrs._input.doubles import MAX_EXACT_INTEGER
from dtrs._model.comparisons import column_names, comparison
from dtrs._native import Condition
from dtrs.export._graph import Graph
from dtrs.export._terms import TreeTerms

_MISSING_INTEGER = -(2**63)  # What NumPy's NaT is.
_ORIGINS = {"date": " since 1970-01-01", "datetime": " since 1970-01-01", "time": " since midnight"}


def features(graph: Graph, schema: Schema, trees: list[TreeTerms]) -> str:
    """Declare the inputs, and return numbers that meet the same conditions as the core's."""
    names = column_names(schema)
    types = [_input_type(*pair) for pair in zip(schema.columns, names, strict=True)]
    descriptions = list(map(_description, schema.columns, types))
    if schema.labels is None and len(set(descriptions)) == 1:
        matrix = graph.input("X", types[0], schema.n_features, descriptions[0])
        if all(column.is_plain for column in schema.columns):
            return matrix
        inputs = [
            graph.columns(matrix, slice(feature, feature + 1))
            for feature in range(schema.n_features)
        ]
    else:
        inputs = [
            graph.input(name, types[feature], 1, descriptions[feature])
            for feature, name in enumerate(names)
        ]

    # By feature and threshold. Only columns with breaks need them.
    bounds: dict[int, dict[float, Condition]] = defaultdict(dict)
    if any(column.breaks for column in schema.columns):
        for tree in trees:
            for _, condition in chain.from_iterable(tree.branches):
                if condition.operator == "<=":
                    bounds[condition.feature][condition.threshold] = condition
    numbers = [
        _numbers(graph, column, inputs[feature], types[feature], bounds[feature])
        for feature, column in enumerate(schema.columns)
    ]
    return graph("Concat", *numbers, axis=1)


def _input_type(column: Column, name: str) -> type:
    def refusal(reason: str) -> ValueError:
        return ValueError(f"ONNX cannot take column {name!r}: {reason}.")

    exact_values: tuple[Any, ...] = column.levels or column.breaks
    if not name:
        raise refusal("an input needs a name")
    if column.kind == "mixed":
        raise refusal("no tensor holds both text and numbers")
    if column.has_other and set(MISSING_TEXTS).issubset(exact_values):
        raise refusal(
            f"a missing text is given as one of {MISSING_TEXTS}, and these are categories"
        )
    if column.kind == "text":
        if any(level != level.encode(errors="replace").decode() for level in exact_values):
            raise refusal("it has text that is not valid Unicode")
        return object
    if not column.unit and not column.breaks and all(map(_is_double, exact_values)):
        return np.float64
    if all(isinstance(value, int) and abs(value) < 2**63 for value in exact_values):
        return np.int64
    raise refusal("neither double nor int64 tells its values apart")


def _is_double(level: Any) -> bool:
    return abs(level) < MAX_EXACT_INTEGER if isinstance(level, int) else float(level) == level


def _description(column: Column, dtype: type) -> str:
    if dtype is object and column.has_other:
        return f"Text. For a missing value, give {' or '.join(map(repr, _missing_texts(column)))}."
    if dtype is object:
        return "Text. For a missing value, give any text that is not one of the categories."
    if dtype is np.float64:
        return "Numbers. NaN is missing."
    counted_from = _ORIGINS.get(column.kind, "") + (" in UTC" if column.zone else "")
    meaning = (
        f"Counts of the NumPy unit {column.unit!r}{counted_from}" if column.unit else "Integers"
    )
    return f"{meaning}. The lowest int64 is missing."


def _missing_texts(column: Column) -> list[str]:
    return [text for text in MISSING_TEXTS if text not in column.code_of_level]


def _numbers(
    graph: Graph, column: Column, values: str, dtype: type, bounds: dict[float, Condition]
) -> str:
    if column.levels is not None:
        return _codes(graph, column, values, dtype)
    if dtype is np.float64:
        return values
    numbers = graph.cast(values, np.float64)
    if column.breaks and bounds:
        # Each value takes the place of the lowest threshold that it does not exceed.
        thresholds = sorted(bounds)
        limits = [comparison(column, bounds[threshold]).values[0] for threshold in thresholds]
        whole = [int(limit.view(np.int64)) if column.unit else int(limit // 1) for limit in limits]
        above = graph.cast(graph("Greater", values, np.array(whole, np.int64)), np.int32)
        numbers = graph("Gather", [*thresholds, np.inf], graph("ReduceSum", above, [1]))
    return graph("Where", graph("Equal", values, _MISSING_INTEGER), np.nan, numbers)


def _codes(graph: Graph, column: Column, values: str, dtype: type) -> str:
    keys: list[Any] = list(column.levels or ())
    numbers = [*map(float, range(len(keys)))]
    if dtype is np.float64:  # -0.0 and 0.0 are one level.
        values = graph("Where", graph("Equal", values, 0.0), 0.0, values)
    elif column.has_other:
        missing: list[Any] = _missing_texts(column) if dtype is object else [_MISSING_INTEGER]
        keys, numbers = keys + missing, numbers + [np.nan] * len(missing)
    if not keys:  # A `LabelEncoder` needs one.
        keys, numbers = [0.0], [column.other_code]
    positions = graph(
        "LabelEncoder",
        values,
        keys_tensor=np.array(keys, dtype),
        values_tensor=np.arange(len(keys)),
        default_tensor=np.array([len(keys)]),
    )
    codes = graph("Gather", np.array([*numbers, column.other_code], np.float64), positions)
    if dtype is np.float64 and column.has_other:
        return graph("Where", graph("IsNaN", values), np.nan, codes)
    return codes
