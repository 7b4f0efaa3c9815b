"""The predictions of every classifier."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from dtrs._estimator.base import Estimator
from dtrs._estimator.scores import accuracy
from dtrs._input.costs import costs_of
from dtrs._input.labels import decode_labels
from dtrs._model import Caller, Classes, FittedModel
from dtrs._storage import require


class Classifier(ClassifierMixin, Estimator):
    """Turns a predictor's class indices and probabilities into labels and arrays."""

    classes_: Any  # An array, or a list with one per output.

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's class: the first of the likeliest or, with `costs`, the cheapest.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Labels from `classes_`.
        """
        return self._predict(X, self._caller())

    def predict_proba(self, X: Any) -> Any:
        """Predict class probabilities.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes), or a list with one per output
            Columns are in the order of `classes_`.
        """
        return self._predict_proba(X, self._caller())

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithms of the class probabilities.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes), or a list with one per output
            Minus infinity for a class whose probability is zero.
        """
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in proba] if isinstance(proba, list) else np.log(proba)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy: the share of rows whose every output is predicted correctly.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            From 0 to 1.
        """
        predictor = self._predictor()
        predicted = predictor.class_indices(X, self._caller())
        return accuracy(y, predicted, predictor.classes, sample_weight)

    def predict_one(self, row: Any) -> Any:
        """Predict one row's class, as `predict` would, in microseconds.

        Parameters
        ----------
        row : dict or sequence
            Raw values, by feature name or in the order of the features. None is a missing value.
            Other keys are ignored.

        Returns
        -------
        y : label, or a list with one per output
            One of `classes_`, as a plain Python value.
        """
        predictor = self._predictor()
        indices = predictor.row_class_indices(row)
        if len(indices) == 1:
            return _plain_label(predictor.classes[0], indices[0])
        return list(map(_plain_label, predictor.classes, indices))

    def predict_proba_one(self, row: Any) -> Any:
        """Predict one row's class probabilities, as `predict_proba` would, in microseconds.

        Parameters
        ----------
        row : dict or sequence
            Raw values, by feature name or in the order of the features. None is a missing value.
            Other keys are ignored.

        Returns
        -------
        proba : dict, or a list with one per output
            From each of `classes_` to its probability.
        """
        predictor = self._predictor()
        proba, classes = predictor.row_predictions(row), predictor.classes
        if len(classes) == 1:
            return _by_class(classes[0], proba)
        remaining = iter(proba)
        return [_by_class(labels, list(islice(remaining, len(labels)))) for labels in classes]

    def _predict(self, X: Any, caller: Caller) -> NDArray[Any]:
        predictor = self._predictor()
        return decode_labels(predictor.class_indices(X, caller), predictor.classes)

    def _predict_proba(self, X: Any, caller: Caller) -> Any:
        predictor = self._predictor()
        proba = predictor.predictions(X, caller)
        if len(predictor.classes) == 1:
            return proba
        return np.hsplit(proba, np.cumsum([len(labels) for labels in predictor.classes])[:-1])

    def _keep(self, model: FittedModel) -> None:
        super()._keep(replace(model, costs=costs_of(self, model.classes)))

    def _set_model(self, model: FittedModel) -> None:
        self._keep_classes(model.classes)
        super()._set_model(model)

    def _keep_classes(self, classes: Classes) -> None:
        self.classes_ = classes[0] if len(classes) == 1 else classes

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.__sklearn_is_fitted__():
            listed = self.classes_ if isinstance(self.classes_, list) else [self.classes_]
            known = self._predictor().classes
            is_same = len(listed) == len(known) and all(map(np.array_equal, listed, known))
            require(is_same, "its classes are wrong")


def _plain_label(labels: NDArray[Any], index: int) -> Any:
    # `item` would turn a time in nanoseconds into a bare integer.
    return labels[index] if labels.dtype.kind in "mM" else labels.item(index)


def _by_class(labels: NDArray[Any], proba: list[float]) -> dict[Any, float]:
    plain_labels = labels if labels.dtype.kind in "mM" else labels.tolist()
    # Not strict, because boosting fits a lone class as the first of two.
    return dict(zip(plain_labels, proba, strict=False))
