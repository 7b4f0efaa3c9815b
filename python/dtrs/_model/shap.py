"""`shap_values`, `expected_value_` and `explain`, for every model that is a sum of trees."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import Schema, n_rows
from dtrs._utils.parameters import check_values, integer
from dtrs._utils.threads import thread_count

if TYPE_CHECKING:
    from dtrs._show.explanation import Explanation

# A row visits every node of every tree, so few rows are worth a second thread.
_WORK_PER_ROW = 1000

Scale = Literal["prediction", "log of the prediction", "probability", "log odds", "score"]


class NotAdditiveError(ValueError, AttributeError):
    """The model is not a sum of trees. As an AttributeError, it lets `hasattr` answer."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"TreeSHAP needs a model that is a sum of trees, but {reason}.")


class TreeSum(NamedTuple):
    """What a model's SHAP values add up to."""

    core: _native.Tree | _native.Ensemble
    schema: Schema
    classes: list[NDArray[Any]]  # Per output; empty for regression.
    scale: Scale
    by_rows: bool = False  # Whether nodes are weighed by their numbers of rows.
    # An affine map from rows of the core's scores to what the user sees, if they differ.
    view: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None

    def expected(self) -> NDArray[np.float64]:
        scores = np.array(_native.expected_value(self.core, self.by_rows))
        return self.view(scores[np.newaxis]).ravel() if self.view else scores

    def contributions(self, features: _native._Features, threads: int) -> NDArray[np.float64]:
        """Return SHAP values shaped (rows, features, scores)."""
        values = _native.shap_values(self.core, self.by_rows, features, threads)
        shape = len(values), self.schema.n_features, -1
        if self.view:
            scores = values.reshape(shape[0] * shape[1], -1)
            values = self.view(scores) - self.view(np.zeros_like(scores[:1]))
        return values.reshape(shape)

    def by_output(self, values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Split the last axis into each output's scores."""
        widths = list(map(len, self.classes)) or [1] * values.shape[-1]
        return np.split(values, np.cumsum(widths)[:-1], axis=-1)

    def shaped(self, values: NDArray[np.float64]) -> Any:
        if len(self.classes) > 1:
            return self.by_output(values)
        return values[..., 0][()] if values.shape[-1] == 1 else values


class ShapMixin:
    """Explanations of predictions, feature by feature."""

    n_jobs: int | None

    def shap_values(self, X: Any) -> Any:
        """Return each feature's exact, path-dependent SHAP value for each row.

        A row's values and `expected_value_` add up to `predict` for a regressor (its logarithm
        under boosting's Poisson and gamma losses), to `predict_proba` for a classification tree or
        forest, and to `decision_function` for a boosted classifier.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_scores)
            Features are in the order of `fit`. There is a last axis if what is explained has
            several columns. A classifier with several outputs gives a list with an array for each.
        """
        model = self._tree_sum()
        features = model.schema.read(X, type(self).__name__, self.n_jobs)
        threads = thread_count(self.n_jobs, n_rows(features) * _WORK_PER_ROW)
        return model.shaped(model.contributions(features, threads))

    @property
    def expected_value_(self) -> Any:
        """What `shap_values` start from: the model's mean output over its training rows."""
        model = self._tree_sum()
        return model.shaped(model.expected())

    def explain(self, row: Any, *, output: int = 0) -> Explanation:
        """Explain one row's prediction.

        Parameters
        ----------
        row : dict, sequence, or table of one row
            Raw values, by column name or in the order of `fit`.
        output : int, default=0
            Which output to explain, if the model has several.

        Returns
        -------
        explanation : Explanation
            The prediction, each feature's contribution and, for a single tree, the path taken.
            A classifier explains the class that it predicts. It prints as a short report.
        """
        from dtrs._show.explanation import explain  # It needs dtrs.tree, which needs this module.

        model = self._tree_sum()
        outputs = integer(0, getattr(self, "n_outputs_", 1) - 1)
        check_values("explain", {"output": (outputs,)}, {"output": output}.get)
        return explain(self, model, row, output)

    def _tree_sum(self) -> TreeSum:
        raise NotImplementedError
