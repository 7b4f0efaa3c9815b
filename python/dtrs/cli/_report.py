"""The printed account of a model and of its errors."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import is_classifier

from dtrs._model.wording import feature_name
from dtrs._show.events import event_index
from dtrs._show.sole_class import sole_class
from dtrs._utils.table import Table, printable
from dtrs.cli._classes import Costs
from dtrs.cli._ranking import EventRanking

_TOP_FEATURES = 10
_MATRIX_CLASSES = 15
_SEGMENT_COLUMNS = ("node", "n", "rate", "lift", "cumulative_share", "cumulative_gain", "rule")


class ClassScore:
    """A confusion matrix that grows batch by batch, with the ranking of an event and costs."""

    def __init__(self, event: Any, costs: Costs) -> None:
        """Without an event, the model's rarest class is taken, unless it has many."""
        self._ranking = None if event is None else EventRanking(event)
        self._costs = costs
        self._classes: set[Any] = set()
        self._pairs: Counter[tuple[Any, Any]] = Counter()
        self._predicted: Counter[Any] = Counter()
        self.actual: Counter[Any] = Counter()

    @property
    def rows(self) -> int:
        return self._pairs.total()

    def add(self, model: Any, X: pa.Table, actual: NDArray[Any]) -> None:
        predicted = model.predict(X)
        self._classes.update(model.classes_.tolist())
        self._pairs.update(zip(actual.tolist(), predicted.tolist(), strict=True))
        self._predicted.update(predicted.tolist())
        self.actual.update(actual.tolist())
        if self._ranking is None and 2 <= len(self._classes) <= _MATRIX_CLASSES:
            self._ranking = EventRanking(_rarest_class(model, self.actual))
        if self._ranking is not None:
            self._ranking.add(model, X, actual)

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
        lines = [
            f"Accuracy {hits.sum() / self.rows:.4f} "
            f"(always the commonest class: {n_actual.max() / self.rows:.4f})"
        ]
        if self._ranking is not None:
            lines.append(str(self._ranking))
        if self._costs:
            lines.append(self._expected_cost())
        parts = ["\n".join(lines)]
        if len(classes) <= _MATRIX_CLASSES:
            counts = np.array([[self._pairs[truth, c] for truth in classes] for c in classes])
            matrix = Table({"actual \\ predicted": names, **dict(zip(names, counts, strict=True))})
            parts.append(f"Confusion matrix\n{matrix}")
        return "\n\n".join([*parts, str(measures)])

    def _expected_cost(self) -> str:
        def cost(actual: Any, predicted: Any) -> float:
            return self._costs.get((actual, predicted), float(actual != predicted))

        total = sum(count * cost(*pair) for pair, count in self._pairs.items())
        least = min(
            sum(count * cost(actual, answer) for actual, count in self.actual.items())
            for answer in self._classes
        )
        return (
            f"Expected cost {total / self.rows:.4f} per row "
            f"(always the cheapest class: {least / self.rows:.4f})"
        )


class NumberScore:
    """R² and errors that grow batch by batch."""

    def __init__(self) -> None:
        self.rows = 0
        self._mean = self._variation = self._squared_error = self._absolute_error = 0.0

    def add(self, model: Any, X: pa.Table, actual: NDArray[Any]) -> None:
        actual, predicted = actual.astype(np.float64), model.predict(X)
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


def new_score(model: Any, event: Any, costs: Costs) -> ClassScore | NumberScore:
    """Start the score of a fitted model, or of others like it. No `costs` means the model's."""
    if not is_classifier(model):
        return NumberScore()
    if not costs and (matrix := model._fitted_model().costs) is not None:
        classes = model.classes_.tolist()
        costs = dict(zip(product(classes, classes), matrix.ravel().tolist(), strict=True))
    return ClassScore(event, costs)


def _rarest_class(model: Any, counts: Counter[Any]) -> Any:
    """Return the rarest class: in training, which only a single tree knows, or in `counts`."""
    classes = model.classes_.tolist()
    if is_single_tree(model):
        return classes[event_index(model._fitted_model(), None)]
    return min(reversed(classes), key=lambda label: counts[label] or np.inf)


def remarks(model: Any, event: Any) -> list[str]:
    """Return what follows a single tree's text: its segments, and whether its leaves all agree."""
    parts = [_search_outcome(model)] if hasattr(model, "kept_") else []
    if event is not None:
        table = model.segments(event=event)
        shown = type(table)({name: table[name] for name in _SEGMENT_COLUMNS})
        parts.append(f"Segments, by their rate of {event!r} in training\n{shown}")
    if (sole := sole_class(model._fitted_model())) is not None:
        remark = f"Every leaf predicts the same class, {model.classes_.tolist()[sole]!r}."
        if model.get_n_leaves() > 1:
            remark += " Their rates differ, so the tree still ranks rows: see --event."
        if len(model.classes_) > 1:
            remark += " If one error costs more than another, say so with --cost."
        parts.append(remark)
    return parts


def _search_outcome(model: Any) -> str:
    if model.kept_ == "greedy":
        return "The search did not clearly beat the greedy tree, so that is kept."
    where = "in cross-validation" if hasattr(model, "validation_table_") else "on the training rows"
    return f"The searched tree's loss is {model.improvement_:.1%} below the greedy tree's {where}."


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
