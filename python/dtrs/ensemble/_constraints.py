"""The interaction constraints of `HistGradientBoosting`, by position."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any, Literal, TypeAlias

from dtrs._input import Schema
from dtrs._utils.parameters import INTEGERS

Interactions: TypeAlias = (
    Iterable[Iterable[int | str]] | Literal["pairwise", "no_interactions"] | None
)


def interaction_groups(interaction_cst: Interactions, schema: Schema) -> list[list[int]]:
    """Return the groups of features that a branch may combine. Those not named form one more."""
    features = range(schema.n_features)
    if interaction_cst is None:
        return []
    if isinstance(interaction_cst, str):
        size = 2 if interaction_cst == "pairwise" else 1
        return list(map(list, combinations(features, size)))
    if any(isinstance(group, str) or not isinstance(group, Iterable) for group in interaction_cst):
        raise ValueError(
            f"interaction_cst takes a list of groups of features, not {interaction_cst!r}."
        )
    groups = [{_position(feature, schema) for feature in group} for group in interaction_cst]
    groups.append(set(features).difference(*groups))
    return [sorted(group) for group in groups if group]


def _position(feature: Any, schema: Schema) -> int:
    if isinstance(feature, INTEGERS) and 0 <= feature < schema.n_features:
        return int(feature)
    if isinstance(feature, str) and schema.names is not None and feature in schema.names:
        return list(schema.names).index(feature)
    raise ValueError(
        f"interaction_cst must hold column names or indices in [0, {schema.n_features - 1}], "
        f"not {feature!r}."
    )
