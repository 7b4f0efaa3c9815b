"""The records of a `FittedModel` and its parts, with the checks that they belong together."""

from decimal import Decimal
from fractions import Fraction
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from dtrs import _native
from dtrs._input import Column, Schema
from dtrs._input.cells import Kind
from dtrs._input.costs import read_costs
from dtrs._input.names import Labels
from dtrs._input.ticks import ATTOSECONDS
from dtrs._model import FittedModel
from dtrs._model.column_traits import ColumnTraits
from dtrs._storage.records import Record, all_are, register, require

_LABEL_PARTS = attrgetter("texts", "are_names", "has_replaced_spaces")


def _column_parts(column: Column) -> tuple[Any, ...]:
    parts = attrgetter("kind", "levels", "ordered", "unit", "zone", "breaks", "has_other")(column)
    return *parts, sorted(column.common_checksums), column.absent_is_missing


def _column(
    kind: Any,
    levels: Any,
    ordered: Any,
    unit: Any,
    zone: Any,
    breaks: Any,
    has_other: Any = False,  # Version 1 has none of the last three parts.
    checksums: Any = (),
    absent_is_missing: Any = False,
) -> Column:
    numbers = (int, float, Decimal, Fraction)
    require(
        kind in get_args(Kind)
        and (levels is None or all_are(levels, (str, *numbers)))
        and type(has_other) is bool
        and all_are(checksums, int)
        and type(ordered) is bool
        and (unit is None or unit in ATTOSECONDS)
        and isinstance(zone, str | None)
        and all_are(breaks, numbers),
        "a column's description is wrong",
    )
    common, has_gaps = frozenset(checksums), bool(absent_is_missing)
    return Column(kind, levels, ordered, unit, zone, breaks, has_other, common, has_gaps)


def _schema_parts(schema: Schema) -> tuple[Any, ...]:
    """List each distinct column once, which leaves a byte per feature of a wide matrix."""
    distinct = {id(column): column for column in schema.columns}
    places = {key: place for place, key in enumerate(distinct)}
    index = np.array([places[id(column)] for column in schema.columns])
    labels = _LABEL_PARTS(schema.labels) if schema.labels else (None, False)
    return list(distinct.values()), index.astype(np.min_scalar_type(len(places))), *labels


def _schema(
    distinct: Any, index: Any, texts: Any, are_names: bool, has_replaced_spaces: bool = False
) -> Schema:
    require(all_are(distinct, Column) and index.ndim == 1, "its columns are not columns")
    is_labelled = all_are(texts, str) and len(set(texts)) == len(texts) == len(index)
    require(texts is None or is_labelled, "its columns' names are wrong")
    columns = [distinct[place] for place in index.tolist()]
    labels = Labels(texts, bool(are_names), bool(has_replaced_spaces))
    return Schema(columns, None if texts is None else labels)


def _traits_parts(traits: ColumnTraits) -> tuple[Any, ...]:
    return sorted(traits.without_gaps), traits.spacings, traits.level_counts


def _traits(without_gaps: Any, spacings: Any, level_counts: Any) -> ColumnTraits:
    numbers = [*spacings.values(), *level_counts.values()]
    require(
        all_are([*without_gaps, *spacings, *level_counts, *numbers], int)
        and min(spacings.values(), default=1) > 0,
        "its columns' traits are wrong",
    )
    return ColumnTraits(frozenset(without_gaps), spacings, level_counts)


def checked_model(
    core: Any,
    schema: Any,
    classes: Any,
    n_outputs: Any,
    cover: Any = "weight",
    has_plain_nodes: Any = False,
    costs: Any = None,
    traits: Any = None,
) -> FittedModel:
    require(isinstance(core, _native.Ensemble), "an estimator has no trees")
    require(type(schema) is Schema, "its columns are not columns")
    are_vectors = all_are(classes, np.ndarray) and all(labels.ndim == 1 for labels in classes)
    require(are_vectors and len(classes) in (0, n_outputs), "its classes are wrong")
    require(cover in ("weight", "rows"), "its SHAP values have an unknown cover")
    traits = ColumnTraits() if traits is None else traits
    require(
        type(traits) is ColumnTraits
        and all(0 <= feature < schema.n_features for feature in traits.level_counts),
        "its columns' traits are wrong",
    )
    traits = traits.named_by(schema, schema)  # The splits may test every level of a column.
    costs = read_costs(costs, classes)
    model = FittedModel(
        core, schema, list(classes), n_outputs, cover, bool(has_plain_nodes), costs, traits
    )
    n_classes = list(map(len, model.tree_classes))
    outputs = model.tree_outputs
    require(
        model.n_trees > 0
        and all(tree.suits(schema.level_counts, n_classes, outputs) for tree in set(model.trees)),
        "a tree does not suit its columns or classes",
    )
    if model.combine == "sum":
        is_logistic = model.link_function == "logistic"
        require(len(classes) <= 1, "its classes are wrong")
        width = sum(model.widths)
        require(
            width <= 2 if is_logistic else width == len(model.base_scores), "its classes are wrong"
        )
    return model


_MODEL_PARTS = attrgetter(
    "core", "schema", "classes", "n_outputs", "cover", "has_plain_nodes", "costs", "traits"
)

register(Column, Record("column", _column_parts, _column))
register(ColumnTraits, Record("column_traits", _traits_parts, _traits))
register(Schema, Record("schema", _schema_parts, _schema, is_shared=True))
register(_native.Tree, Record("tree", lambda tree: [tree.to_bytes()], _native.Tree, is_shared=True))
register(_native.Ensemble, Record("ensemble", _native.Ensemble.__getnewargs__, _native.Ensemble))
register(FittedModel, Record("fitted_model", _MODEL_PARTS, checked_model))
