"""A model's SHAP values: path-dependent TreeSHAP, on the scale where its trees add up."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import n_rows
from dtrs._model.decision import vote_margins
from dtrs._model.fitted import FittedModel
from dtrs._utils.threads import thread_count

Scale = Literal["prediction", "log of the prediction", "probability", "log odds", "score"]

# What the scores of gradient boosting are, by link and link scale.
_SUM_SCALES: dict[tuple[str, float], Scale] = {
    ("identity", 1.0): "prediction",
    ("exp", 1.0): "log of the prediction",
    ("logistic", 1.0): "log odds",
}
# A row visits every node of every tree, so few rows are worth a second thread.
_WORK_PER_ROW = 1000


class NotAdditiveError(ValueError, AttributeError):
    """The model is not a sum of trees. As an AttributeError, it lets `hasattr` answer."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"TreeSHAP needs a model that is a sum of trees, but {reason}.")


def scale_of(model: FittedModel) -> Scale:
    """Name what a row's SHAP values and the expected value add up to."""
    if model.combine == "sum":
        return _SUM_SCALES.get((model.link_function, model.link_scale), "score")
    if model.combine == "vote":
        return "score"
    return "probability" if model.classes else "prediction"


def expected_value(model: FittedModel) -> NDArray[np.float64]:
    """Return the model's mean scores over its training rows."""
    scores = np.array(_native.expected_value(model.core, model.cover == "rows"))
    return vote_margins(scores[np.newaxis])[0] if model.combine == "vote" else scores


def shap_values(
    model: FittedModel, features: _native._Features, n_jobs: int | None
) -> NDArray[np.float64]:
    """Return SHAP values shaped (rows, features, scores)."""
    threads = thread_count(n_jobs, n_rows(features) * _WORK_PER_ROW)
    values = _native.shap_values(model.core, model.cover == "rows", features, threads)
    shape = len(values), model.schema.n_features, -1
    if model.combine == "vote":
        # Margins are affine in the shares. Their constant term belongs to the expected value.
        shares = values.reshape(shape[0] * shape[1], -1)
        values = vote_margins(shares) - vote_margins(np.zeros_like(shares[:1]))
    return values.reshape(shape)


def by_output(model: FittedModel, values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Split the last axis of SHAP or expected values into each output's scores."""
    return np.split(values, np.cumsum(model.widths)[:-1], axis=-1)


def as_users_see(model: FittedModel, values: NDArray[np.float64]) -> Any:
    """Drop a last axis of one score. A classifier with several outputs gets a list."""
    if len(model.classes) > 1:
        return by_output(model, values)
    return values[..., 0][()] if values.shape[-1] == 1 else values
