"""Each feature's best split at each node, as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dtrs._input import Schema
from dtrs._model.wording import feature_name, phrase
from dtrs._utils.table import Table

if TYPE_CHECKING:
    from dtrs import _native


def split_table(report: _native.SplitReport, schema: Schema) -> Table:
    gain = np.array(report["gain"], np.float64)
    split_info = np.array(report["split_info"], np.float64)
    return Table(
        node=np.array(report["node"], np.int64),
        feature=[feature_name(schema, feature) for feature in report["feature"]],
        split=[
            " | ".join(phrase(schema, condition) for condition in branches) or None
            for branches in report["branches"]
        ],
        impurity=np.array(report["impurity"], np.float64),
        gain=gain,
        split_info=split_info,
        gain_ratio=np.divide(gain, split_info, out=np.zeros_like(gain), where=split_info > 0),
        chosen=np.array(report["chosen"], bool),
    )
