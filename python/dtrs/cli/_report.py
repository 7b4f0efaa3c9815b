"""The printed account of a model and of its errors."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from dtrs._model.wording import feature_name
from dtrs._utils.table import Table, printable

_TOP_FEATURES = 10
_MATRIX_CLASSES = 15


class ClassScore:
    """A confusion matrix that grows batch by batch."""

    def __init__(self) -> None:
        self._pairs: Counter[tuple[Any, Any]] = Counter()
        self._predicted: Counter[Any] = Counter()
        self.actual: Counter[Any] = Counter()

    @property
    def rows(self) -> int:
        return self._pairs.total()

    def add(self, actual: NDArray[Any], predicted: NDArray[Any]) -> None:
        self._pairs.update(zip(actual.tolist(), predicted.tolist(), strict=True))
        self._predicted.update(predicted.tolist())
        self.actual.update(actual.tolist())

    def __str__(self) -> str:
        actual, predicted = self.actual, self._predicted
        classes = sorted(actual | predicted, key=lambda label: (isinstance(label, str), label))
        hits = np.array([self._pairs[label, label] for label in classes])
        n_actual, n_predicted = (np.array([n[c] for c in classes]) for n in (actual, predicted))
        names = list(map(str, classes))
        measures = Table(
            {
                "class": names,
                "precision": hits / np.maximum(n_predicted, 1),
                "recall": hits / np.maximum(n_actual, 1),
                "F1": 2 * hits / (n_actual + n_predicted),
                "rows": n_actual,
            }
        )
        parts = [
            f"Accuracy {hits.sum() / self.rows:.4f} "
            f"(always the commonest class: {n_actual.max() / self.rows:.4f})"
        ]
        if len(classes) <= _MATRIX_CLASSES:
            counts = np.array([[self._pairs[truth, c] for truth in classes] for c in classes])
            matrix = Table({"actual \\ predicted": names, **dict(zip(names, counts, strict=True))})
            parts.append(f"Confusion matrix\n{matrix}")
        return "\n\n".join([*parts, str(measures)])


class NumberScore:
    """R² and errors that grow batch by batch."""

    def __init__(self) -> None:
        self.rows = 0
        self._mean = self._variation = self._squared_error = self._absolute_error = 0.0

    def add(self, actual: NDArray[Any], predicted: NDArray[Any]) -> None:
        actual = actual.astype(np.float64)
        errors, shift = actual - predicted, actual.mean() - self._mean
        share = len(actual) / (self.rows + len(actual))
        self._variation += len(actual) * actual.var() + shift**2 * self.rows * share
        self._mean += shift * share
        self._squared_error += errors @ errors
        self._absolute_error += np.abs(errors).sum()
        self.rows += len(actual)

    def __str__(self) -> str:
        explained = "undefined, for the target is constant"
        if self._variation:
            explained = f"{1 - self._squared_error / self._variation:.4f}"
        return (
            f"R\u00b2 {explained}\n"
            f"Root mean squared error (RMSE) {(self._squared_error / self.rows) ** 0.5:.6g}\n"
            f"Mean absolute error (MAE) {self._absolute_error / self.rows:.6g}"
        )


def new_score(model: Any) -> ClassScore | NumberScore:
    return ClassScore() if is_classifier(model) else NumberScore()


def is_single_tree(model: Any) -> bool:
    return hasattr(model, "tree_")


def schema_of(model: Any) -> Any:
    return model._fitted_model().schema


def summary(model: Any) -> str:
    target = getattr(model, "target_name_", None)
    if is_single_tree(model):
        size = f"{model.get_n_leaves():,} leaves, depth {model.get_depth()}"
    else:
        size = f"{model._fitted_model().n_trees:,} trees"
    purpose = f" for {printable(target)}" if target else ""
    return f"{type(model).__name__}{purpose}: {size}, {model.n_features_in_:,} features"


def top_features(model: Any) -> str:
    importances = model.feature_importances_
    order = np.argsort(-importances, kind="stable")[:_TOP_FEATURES]
    order = order[importances[order] > 0]
    if not len(order):
        return "Top features: none, for the model has no split."
    names = [feature_name(schema_of(model), int(feature)) for feature in order]
    return f"Top features\n{Table(feature=names, importance=importances[order])}"
