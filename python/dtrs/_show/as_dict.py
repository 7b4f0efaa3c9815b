"""A tree as nested dicts and lists."""

from __future__ import annotations

from typing import Any

from dtrs._input import Schema
from dtrs._model import Classes, FittedModel, TreeView
from dtrs._model.comparisons import comparison
from dtrs._model.wording import feature_name, plain, sentence, value_text
from dtrs._native import Condition
from dtrs._show.node_summary import predictions


def to_dict(model: FittedModel) -> dict[str, Any]:
    """Return the root."""
    tree, classes = model.tree, model.classes
    nodes = [_node(tree, node, classes) for node in range(tree.node_count)]
    for node, branches in zip(nodes, tree.core.branches(), strict=True):
        for child, condition in branches:
            node["feature"] = feature_name(tree.schema, condition.feature)
            nodes[child]["condition"] = _condition(tree.schema, condition)
        node["children"] = [nodes[child] for child, _ in branches]
    if not classes:
        return nodes[0]
    return {"classes": _per_output([list(map(_as_json, labels)) for labels in classes]), **nodes[0]}


def _node(tree: TreeView, node: int, classes: Classes) -> dict[str, Any]:
    fields = {
        "node": node,
        "n": tree.counts.rows.item(node),
        "weight": tree.counts.weights.item(node),
        "impurity": float(tree.impurity[node]),
        "prediction": _per_output(list(map(_as_json, predictions(tree, node, classes)))),
    }
    if classes:
        rows = zip(tree.value[node].tolist(), classes, strict=True)
        fields["probabilities"] = _per_output([row[: len(labels)] for row, labels in rows])
        if tree.counts.is_real:
            fields["rates"] = _per_output([rates.tolist() for rates in tree.counts.rates_of(node)])
    return fields


def _condition(schema: Schema, condition: Condition) -> dict[str, Any]:
    column = schema.columns[condition.feature]
    operator, values, _ = comparison(column, condition)
    fields = {
        "text": sentence(schema, condition),
        "operator": operator,
        "missing": condition.missing,
    }
    if operator in ("<=", ">"):
        limit = value_text(column, condition.threshold) if column.unit else _as_json(values[0])
        return {**fields, "threshold": limit}
    if operator in ("in", "not in"):
        categories = values if column.kind == "text" else list(map(_as_json, values))
        return {**fields, "categories": categories}
    return fields


def _per_output(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _as_json(value: Any) -> Any:
    """Return a value as JSON can hold it: a date or a decimal becomes text."""
    value = plain(value)
    return value if isinstance(value, str | int | float) else str(value)
