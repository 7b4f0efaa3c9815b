"""Nodes and columns as a user names them in an edit."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from dtrs._input import Schema
from dtrs._model.wording import feature_name
from dtrs._utils.parameters import INTEGERS

if TYPE_CHECKING:
    from dtrs import _native

_NAMES_SHOWN = 30
_NAME_BY_POSITION = re.compile(r"x\[(\d+)\]|x(\d+)")  # As text and SQL write an array's columns.


def checked_node(tree: _native.Tree, node: Any) -> int:
    if not _is_index(node, tree.node_count):
        last = tree.node_count - 1
        raise ValueError(f"The tree has no node {node!r}. Its nodes are numbered 0 to {last}.")
    return int(node)


def checked_nodes(tree: _native.Tree, nodes: Any) -> list[int]:
    """Take one node, or any collection of them."""
    is_several = np.iterable(nodes) and not isinstance(nodes, str)
    return [checked_node(tree, node) for node in (nodes if is_several else [nodes])]


def feature_index(schema: Schema, feature: Any) -> int:
    """Find a column by its name or its position."""
    names = [] if schema.names is None else schema.names.tolist()
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if isinstance(feature, str) and not names and (found := _NAME_BY_POSITION.fullmatch(feature)):
        feature = int(found[1] or found[2])
    if _is_index(feature, schema.n_features):
        return int(feature)
    known = f"0 to {schema.n_features - 1}"
    if names:
        more = ", ..." if len(names) > _NAMES_SHOWN else ""
        known = ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
    raise ValueError(f"The tree has no column {feature!r}. Its columns are {known}.")


def column_name(schema: Schema, feature: int) -> str:
    """Name a column in a message."""
    return f"column {feature if schema.names is None else feature_name(schema, feature)!r}"


def route_to(tree: _native.Tree, node: int) -> list[int]:
    """Return the branches that lead to a node, which stay the same when nodes are numbered anew."""
    parents, route = tree.subtrees()[0], []
    while node:
        parent = int(parents[node])
        route.append(children_of(tree, parent).index(node))
        node = parent
    return route[::-1]


def node_at(tree: _native.Tree, route: list[int]) -> int:
    node = 0
    for branch in route:
        node = children_of(tree, node)[branch]
    return node


def children_of(tree: _native.Tree, node: int) -> list[int]:
    return [child for child, _ in tree.branches_of(node)]


def _is_index(value: Any, count: int) -> bool:
    return isinstance(value, INTEGERS) and not isinstance(value, bool) and 0 <= int(value) < count
