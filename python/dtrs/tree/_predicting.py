"""The predictions of single trees, which take scikit-learn's `check_input`."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from dtrs._estimator import Classifier, Regressor
from dtrs._estimator.regressor import vector_if_one_column
from dtrs._input.labels import EncodedLabels, encode_labels, warn_if_mostly_distinct
from dtrs._input.training import Targets
from dtrs._input.weights import Weights
from dtrs._model import Classes
from dtrs.tree._editable import EditableTree


class TreeClassifier(Classifier, EditableTree):
    """A tree whose values are class fractions."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    n_classes_: Any  # An int, or an array with one per output.

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Predict each row's class: the first of its leaf's heaviest or, with `costs`, cheapest.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Labels from `classes_`.
        """
        return self._predict(X, self._caller(check_input))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Predict class probabilities: each class's share of the weight in the row's leaf.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes), or a list with one per output
            Columns are in the order of `classes_`.
        """
        return self._predict_proba(X, self._caller(check_input))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_targets(self, y: Any, n_rows: int, weights: Weights, warn: bool) -> Targets:
        labels = encode_labels(y, n_rows)
        if warn:
            warn_if_mostly_distinct(labels)
        return Targets(labels.codes, self._weigh_classes(weights, labels), labels.classes)

    def _weigh_classes(self, weights: Weights, labels: EncodedLabels) -> Weights:
        return weights

    def _keep_classes(self, classes: Classes) -> None:
        super()._keep_classes(classes)
        counts = np.array([len(labels) for labels in classes], dtype=np.intp)
        self.n_classes_ = counts[0] if len(classes) == 1 else counts


class TreeRegressor(Regressor, EditableTree):
    """A tree whose values are targets."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Predict each row's target: the value of its leaf.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted targets.
        """
        return vector_if_one_column(self._predictor().predictions(X, self._caller(check_input)))

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Serve `sklearn.inspection.partial_dependence`, which calls this by name."""
        return self._fitted_model().partial_dependence(grid, target_features)
