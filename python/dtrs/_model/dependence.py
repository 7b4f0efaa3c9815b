"""Partial dependence by weighted traversal, which needs no data beyond the trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import Schema


def partial_dependence(
    core: _native.Ensemble, schema: Schema, grid: NDArray[Any], features: NDArray[np.integer]
) -> NDArray[np.float64]:
    """Return the mean scores at grid points, less the base scores, shaped (scores, points).

    `grid` has a row of raw values for each point, and a column for each of `features`.
    """
    indices = [int(feature) for feature in features]
    points = np.empty(grid.shape)
    for column, (feature, values) in enumerate(zip(indices, grid.T, strict=True)):
        points[:, column] = schema.read_column(feature, values)
    return core.partial_dependence(points, indices).T
