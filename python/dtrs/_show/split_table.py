"""Each feature's best split at each node, as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dtrs._input import Schema
from dtrs._model.wording import feature_name, phrase
from dtrs._utils.table import Table

if TYPE_CHECKING:
    from dtrs import _native


def split_table(candidates: list[_native._Offer], schema: Schema) -> Table:
    columns: list[list[Any]] = [[split[column] for split in candidates] for column in range(7)]
    nodes, features, branches, *measures, chosen = columns
    impurity, gain, split_info = np.array(measures, np.float64)
    return Table(
        node=np.array(nodes, np.int64),
        feature=[feature_name(schema, feature) for feature in features],
        split=[" | ".join(phrase(schema, way) for way in ways) or None for ways in branches],
        impurity=impurity,
        gain=gain,
        split_info=split_info,
        gain_ratio=np.divide(gain, split_info, out=np.zeros_like(gain), where=split_info > 0),
        chosen=np.array(chosen, bool),
    )
