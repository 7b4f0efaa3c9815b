"""The predictions of every regressor."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin

from dtrs._estimator.base import Estimator
from dtrs._estimator.scores import r_squared


class Regressor(RegressorMixin, Estimator):
    """Predictions of a number per output."""

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict each row's target.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted targets.
        """
        return vector_if_one_column(self._predictor().predictions(X, self._caller()))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return R², the share of the target's variance explained, averaged over outputs.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            1 for perfect predictions, 0 for predicting the mean, and negative for worse.
        """
        return r_squared(y, self.predict(X), sample_weight)

    def predict_one(self, row: Any) -> Any:
        """Predict one row's target, as `predict` would, in microseconds.

        Parameters
        ----------
        row : dict or sequence
            Raw values, by feature name or in the order of the features. None is a missing value.
            Other keys are ignored.

        Returns
        -------
        y : float, or a list with one per output
        """
        values = self._predictor().row_predictions(row)
        return values[0] if len(values) == 1 else values


def vector_if_one_column(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[:, 0] if values.shape[1] == 1 else values
