"""A loss of gradient boosting, with the link from its scores to predictions."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from dtrs import _native
from dtrs._input.weights import Weights
from dtrs._storage import register_named_tuple

_Link: TypeAlias = Literal["identity", "exp", "logistic", "softmax"]

# A target that holds this share of the weight can be the quantile of whole leaves.
_COMMON_SHARE = 0.05


@register_named_tuple("objective")
class Objective(NamedTuple):
    name: Any  # One of the core's losses.
    parameter: float = 0.0  # A quantile, a power, or the number of classes.

    @property
    def n_scores(self) -> int:
        return int(self.parameter) if self.link == "softmax" else 1

    @property
    def link(self) -> _Link:
        if self.name in ("log_loss", "exponential"):
            return "softmax" if self.parameter > 2 else "logistic"
        return "exp" if self.name in ("poisson", "gamma", "tweedie") else "identity"

    @property
    def link_scale(self) -> float:
        """The exponential loss is least at half the log odds."""
        return 2.0 if self.name == "exponential" else 1.0

    def loss(self) -> _native.Loss:
        return _native.Loss(self.name, float(self.parameter))

    @property
    def is_quantile(self) -> bool:
        return self.name in ("absolute_error", "quantile")

    @property
    def is_robust(self) -> bool:
        """Whether leaves start from a quantile of their residuals, which outliers hardly move."""
        return self.is_quantile or self.name == "huber"

    def training_loss(
        self, y: NDArray[np.float64], weights: Weights, start: float | None, rounds: int
    ) -> _native.Loss:
        """Return the loss to boost these targets by, which guards against ties if they have any.

        `start` is the score that all rows start from, if there is one, and `rounds` have been run.
        """
        if not self.is_quantile:
            return self.loss()
        if weights is None:
            totals = np.unique(y, return_counts=True)[1]
        else:
            totals = np.bincount(np.unique(y, return_inverse=True)[1], weights / weights.max())
        # An extreme quantile is caught in a tie by a smaller share.
        quantile = self.parameter if self.name == "quantile" else 0.5
        if totals.max() / totals.sum() < min(_COMMON_SHARE, quantile, 1 - quantile):
            return self.loss()
        if start is None:
            (start,) = self.loss().baseline(y, weights)
        return _native.Loss(self.name, float(self.parameter), ties=(start, rounds))

    def scores_of(self, estimator: Any, X: Any) -> NDArray[np.float64]:
        """Return the scores that stand for another estimator's predictions."""
        if self.link == "identity":
            return np.array(estimator.predict(X), np.float64, order="C").reshape(-1, 1)
        eps = np.finfo(np.float64).eps
        proba = np.clip(np.ascontiguousarray(estimator.predict_proba(X), np.float64), eps, 1 - eps)
        if self.link == "logistic":
            return np.asarray(logit(proba[:, 1:]) / self.link_scale)
        logs = np.log(proba)
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))
