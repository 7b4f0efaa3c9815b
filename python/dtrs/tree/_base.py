"""What every fitted single tree can do, however it was grown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from dtrs._input import Schema
from dtrs._labels import decode_labels
from dtrs._scores import accuracy, r_squared
from dtrs.tree._structure import TreeStructure

if TYPE_CHECKING:
    from dtrs import _native


class BaseTree(MultiOutputMixin, BaseEstimator):
    """A tree's shape, and the routing of rows through it."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    n_jobs: int | None
    tree_: TreeStructure

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """Return the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        leaves : ndarray of shape (n_samples,)
            Node numbers, as in `tree_`.
        """
        features, threads = self._read(X, check_input)
        return self.tree_._core.apply(features, threads)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return the nodes that each row passes through.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        indicator : CSR matrix of shape (n_samples, n_nodes)
            1 where the row visits the node.
        """
        features, threads = self._read(X, check_input)
        return self.tree_._paths(features, threads)

    def get_depth(self) -> int:
        """Return the number of tests on the longest path from the root to a leaf."""
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the total impurity decrease; zeros if there is none."""
        return self._fitted_tree().compute_feature_importances()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def _fitted_tree(self) -> TreeStructure:
        if not hasattr(self, "tree_"):  # The check alone would double a one-row prediction.
            check_is_fitted(self)
        return self.tree_

    def _read(self, X: Any, check_input: bool = True) -> tuple[_native._Features, int]:
        name = type(self).__name__ if check_input else None
        return self._fitted_tree()._read(X, name, self.n_jobs)

    def _keep(self, core: _native.Tree, schema: Schema, widths: list[int]) -> None:
        """Set the fitted attributes. Call it last, so that a failed fit changes nothing."""
        self.n_features_in_ = schema.n_features
        self.n_outputs_ = len(widths)
        self.is_categorical_ = (
            np.array(schema.is_categorical) if any(schema.is_categorical) else None
        )
        if schema.names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = schema.names
        self.tree_ = TreeStructure(core, schema, widths)


class BaseTreeClassifier(ClassifierMixin, BaseTree):
    """Predictions of a tree whose values are class fractions."""

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    classes_: Any
    n_classes_: Any

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Predict each row's class: the heaviest in its leaf, or the first of several.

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
        features, threads = self._read(X, check_input)
        return decode_labels(self.tree_._core.predict_classes(features, threads), self._classes())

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
        features, threads = self._read(X, check_input)
        fractions = self.tree_._core.predict_values(features, threads)
        if self.n_outputs_ == 1:
            return fractions
        return np.hsplit(fractions, np.cumsum(self.n_classes_)[:-1])

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithms of the class probabilities.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes), or a list with one per output
            Minus infinity for a class that is absent from the row's leaf.
        """
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(proba) if self.n_outputs_ == 1 else [np.log(part) for part in proba]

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
        features, threads = self._read(X)
        predicted = self.tree_._core.predict_classes(features, threads)
        return accuracy(y, predicted, self._classes(), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _classes(self) -> list[NDArray[Any]]:
        """Return each output's classes, as a list even if there is one output."""
        return [self.classes_] if self.n_outputs_ == 1 else list(self.classes_)

    def _keep_classes(self, classes: list[NDArray[Any]]) -> None:
        counts = np.array([len(labels) for labels in classes], dtype=np.intp)
        single = len(classes) == 1
        self.classes_, self.n_classes_ = (classes[0], counts[0]) if single else (classes, counts)


class BaseTreeRegressor(RegressorMixin, BaseTree):
    """Predictions of a tree whose values are targets."""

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
        features, threads = self._read(X, check_input)
        values = self.tree_._core.predict_values(features, threads)
        return values[:, 0] if self.n_outputs_ == 1 else values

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

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Serve `sklearn.inspection.partial_dependence`, which calls this by name."""
        return self.tree_._partial_dependence(grid, target_features)
