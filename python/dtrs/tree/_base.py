"""What every fitted single tree can do, however it was grown."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from dtrs._estimator.fitted_parameters import as_fitted, keep_parameters
from dtrs._input import Schema, n_rows
from dtrs._input.recoding import drop_untested
from dtrs._input.labels import (
    Labels,
    decode_labels,
    encode_labels,
    recode_labels,
    warn_if_mostly_distinct,
)
from dtrs._utils.parameters import NONE, check_values, integer, number
from dtrs._plotting import TreePlotMixin
from dtrs._estimator.scores import accuracy, check_outputs, r_squared
from dtrs._serving import ServingClassifier, ServingRegressor
from dtrs._storage import Saveable
from dtrs._input.targets import read_targets
from dtrs._utils.threads import thread_count
from dtrs._input.weights import Weights, read_weights
from dtrs.export._methods import ExportMixin
from dtrs.tree._pruning import alpha_for_leaves
from dtrs.tree._reading import ReadingMixin
from dtrs.tree._structure import TreeStructure

if TYPE_CHECKING:
    from dtrs import _native


class Targets(NamedTuple):
    """What is to be predicted, as the core borrows it."""

    y: NDArray[np.uint32] | NDArray[np.float64]  # Shaped (rows, outputs).
    weights: Weights
    classes: list[NDArray[Any]]  # Per output; empty for regression.
    declared_classes: int = 0  # Of a category dtype, whether they occur or not.

    @property
    def n_classes(self) -> list[int]:
        return list(map(len, self.classes))

    def rows(self, features: _native._Features) -> _native._Rows:
        return features, self.y, self.weights


def keep_features(estimator: Any, schema: Schema) -> None:
    """Set the fitted attributes that describe the columns."""
    estimator.n_features_in_ = schema.n_features
    is_categorical = schema.is_categorical
    estimator.is_categorical_ = np.array(is_categorical) if any(is_categorical) else None
    if schema.names is None:
        estimator.__dict__.pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = schema.names


class BaseTree(Saveable, ExportMixin, ReadingMixin, TreePlotMixin, MultiOutputMixin, BaseEstimator):
    """A tree's shape, and the routing of rows through it."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    n_jobs: int | None
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    is_categorical_: NDArray[np.bool] | None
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

    def pruned(
        self,
        ccp_alpha: float | None = None,
        max_leaves: int | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Return a new estimator with a smaller tree, without refitting.

        If several ways of pruning are given, they are applied in the order `ccp_alpha`, held-out
        rows, `max_leaves`. What was pruned before cannot come back.

        Parameters
        ----------
        ccp_alpha : float, default=None
            Prune by cost-complexity, at this price per leaf.
        max_leaves : int, default=None
            Take the largest tree of the cost-complexity sequence that has no more leaves than this.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Held-out rows for reduced-error pruning, which leaves the smallest subtree that
            misclassifies fewest of them, or has the least squared error on them.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        smaller : estimator
            A fitted estimator of the same class. This one is left as it is.
        """
        tree, smaller = self._fitted_tree(), copy(self)
        rules = {"ccp_alpha": (number(0.0), NONE), "max_leaves": (integer(1), NONE)}
        check_values("pruned", rules, {"ccp_alpha": ccp_alpha, "max_leaves": max_leaves}.get)
        if X is None and not (y is None and sample_weight is None):
            raise ValueError("Pruning on held-out rows needs both X and y.")
        if X is None and ccp_alpha is None and max_leaves is None:
            raise ValueError("pruned needs ccp_alpha, max_leaves, or held-out rows X and y.")

        alpha = float(ccp_alpha or 0)
        core = tree._core.pruned(alpha) if alpha else tree._core
        if X is not None:
            features, targets, threads = self._read_labelled(X, y, sample_weight)
            core = core.pruned_on(self._in_own_codes(targets).rows(features), threads)
        if max_leaves is not None and (needed := alpha_for_leaves(core, max_leaves)):
            core, alpha = core.pruned(needed), max(alpha, needed)
        smaller._keep(core, tree._schema, tree._widths)
        if X is None:
            smaller._note_pruning(alpha)
        return smaller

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

    def _classes(self) -> list[NDArray[Any]]:
        """Return each output's classes, as a list even if there is one; none for regression."""
        return []

    def _read_targets(self, y: Any, rows: int, weights: Weights, warn: bool) -> Targets:
        return Targets(read_targets(y, rows), weights, [])

    def _read_labelled(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[_native._Features, Targets, int]:
        """Read rows with their targets for the fitted tree, and choose a number of threads."""
        return self._with_targets(self._read(X)[0], y, sample_weight)

    def _with_targets(
        self, features: _native._Features, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[_native._Features, Targets, int]:
        rows = n_rows(features)
        weights = read_weights(sample_weight, rows)
        targets = as_fitted(self)._read_targets(y, rows, weights, warn=False)
        check_outputs(targets.y.shape[1], self.n_outputs_)
        return features, targets, thread_count(self.n_jobs, rows * self.n_features_in_)

    def _in_own_codes(self, targets: Targets) -> Targets:
        return targets

    def _note_pruning(self, alpha: float) -> None:
        """Update the parameters of a copy whose tree has been pruned at `alpha`."""

    def _keep_fit(self, core: _native.Tree, schema: Schema, targets: Targets) -> None:
        self._keep(core, schema, targets.n_classes or [1] * targets.y.shape[1])
        keep_parameters(self)

    def _keep(self, core: _native.Tree, schema: Schema, widths: list[int]) -> None:
        """Set the fitted attributes. Call it last, so that a failed fit changes nothing."""
        (core,), schema = drop_untested([core], schema)
        keep_features(self, schema)
        self.n_outputs_ = len(widths)
        self.tree_ = TreeStructure(core, schema, widths)


class BaseTreeClassifier(ServingClassifier, ClassifierMixin, BaseTree):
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
        return [self.classes_] if self.n_outputs_ == 1 else list(self.classes_)

    def _read_targets(self, y: Any, rows: int, weights: Weights, warn: bool) -> Targets:
        labels = encode_labels(y, rows)
        if warn:
            warn_if_mostly_distinct(labels)
        return Targets(labels.codes, self._weigh_classes(weights, labels), labels.classes)

    def _weigh_classes(self, weights: Weights, labels: Labels) -> Weights:
        return weights

    def _in_own_codes(self, targets: Targets) -> Targets:
        labels = Labels(targets.classes, targets.y.astype(np.uint32, copy=False))
        return Targets(recode_labels(labels, self._classes()), targets.weights, self._classes())

    def _keep_fit(self, core: _native.Tree, schema: Schema, targets: Targets) -> None:
        super()._keep_fit(core, schema, targets)
        self._keep_classes(targets.classes)

    def _keep_classes(self, classes: list[NDArray[Any]]) -> None:
        counts = np.array([len(labels) for labels in classes], dtype=np.intp)
        single = len(classes) == 1
        self.classes_, self.n_classes_ = (classes[0], counts[0]) if single else (classes, counts)


class BaseTreeRegressor(ServingRegressor, RegressorMixin, BaseTree):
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
