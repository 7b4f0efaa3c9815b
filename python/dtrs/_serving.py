"""`predict_one` and `predict_proba_one`, for every model."""

from __future__ import annotations

from itertools import islice
from math import nan
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from dtrs._input.row import row_values

if TYPE_CHECKING:
    from dtrs import _native
    from dtrs._input import Schema


class ServingRegressor:
    """One row's prediction, for a regressor."""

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
        values = _evaluate(self, row, linked=True)
        return values[0] if len(values) == 1 else values


class ServingClassifier:
    """One row's prediction, for a classifier."""

    classes_: Any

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
        scores, classes = _evaluate(self, row, linked=False), self.classes_
        if isinstance(classes, list):
            return list(map(_likeliest, classes, _by_output(scores, classes)))
        return _likeliest(classes, scores)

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
        proba, classes = _evaluate(self, row, linked=True), self.classes_
        if isinstance(classes, list):
            return list(map(_by_class, classes, _by_output(proba, classes)))
        return _by_class(classes, proba)


def _evaluate(estimator: Any, row: Any, linked: bool) -> list[float]:
    """Return a row's scores, or if `linked` the targets or probabilities that they stand for."""
    state = estimator.__dict__
    if (tree := state.get("tree_")) is not None:
        return _from_core(tree._core, tree._schema, row, linked)
    model, origin = state.get("_model"), state.get("_origin")
    if model is not None and (origin is None or origin.init is None):
        return _from_core(model.core, model.schema, row, linked)
    # Another library's estimator has a part in the prediction, and it takes only tables.
    check_is_fitted(estimator)
    method = estimator._predictions if linked else estimator._scores
    return list(method(_as_table(estimator, row))[0].tolist())


def _from_core(
    core: _native.Tree | _native.Ensemble, schema: Schema, row: Any, linked: bool
) -> list[float]:
    evaluate = schema.row_reader.predict if linked else schema.row_reader.scores
    while (numbers := evaluate(core, row)) is None:  # The core takes every list made here.
        row = row_values(row, schema.labels.texts if schema.labels else None, schema.n_features)
    return numbers


def _as_table(estimator: Any, row: Any) -> Any:
    names = list(getattr(estimator, "feature_names_in_", []))
    values = row_values(row, names, estimator.n_features_in_)
    values = [nan if value is None else value for value in values]
    if not names:
        return [values]
    import pandas

    return pandas.DataFrame([values], columns=names)


def _by_output(values: list[float], classes: list[NDArray[Any]]) -> list[list[float]]:
    remaining = iter(values)
    return [list(islice(remaining, len(labels))) for labels in classes]


def _likeliest(classes: NDArray[Any], scores: list[float]) -> Any:
    favours_second = len(scores) == 1 and len(classes) == 2
    index = int(scores[0] > 0) if favours_second else scores.index(max(scores))
    # NumPy would turn nanoseconds into a bare integer.
    return classes[index] if classes.dtype.kind in "mM" else classes.item(index)


def _by_class(classes: NDArray[Any], proba: list[float]) -> dict[Any, float]:
    labels = classes if classes.dtype.kind in "mM" else classes.tolist()
    return dict(zip(labels, proba, strict=False))  # Boosting gives a lone class a rival.
