"""Permutation importance: how much worse the predictions get when a column is shuffled."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dtrs import _native
from dtrs._input import n_rows
from dtrs._input.labels import encode_labels
from dtrs._input.targets import check_targets
from dtrs._input.training import TrainingRows, read_for_model
from dtrs._input.weights import check_weights, read_weights
from dtrs._model import Caller, Classes, FittedModel, Predictor
from dtrs._model.wording import feature_name, plain
from dtrs._utils.table import Table
from dtrs._utils.threads import thread_count

_REPEATS = 5  # As in the core.


def importances(
    estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None, seed: int
) -> Table:
    predictor = estimator._predictor()
    if isinstance(predictor, FittedModel):
        found = _of_trees(predictor, X, y, sample_weight, seed, estimator._caller())
        names = [feature_name(predictor.schema, at) for at in range(estimator.n_features_in_)]
    else:
        found = _of_any_predictor(estimator, predictor, X, y, sample_weight, seed)
        numbered = [f"x{at}" for at in range(estimator.n_features_in_)]
        names = list(getattr(estimator, "feature_names_in_", numbered))
    ranking = np.argsort(-found["means"], kind="stable")
    return Table(
        feature=[names[feature] for feature in ranking],
        importance=found["means"][ranking],
        se=found["standard_errors"][ranking],
    )


def _of_trees(
    model: FittedModel,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    seed: int,
    caller: Caller,
) -> _native.Importances:
    features, _ = model.read(X, caller)
    size = n_rows(features)
    targets = _read_targets(y, size, model.classes, model.n_outputs)
    n_classes = list(map(len, model.classes))
    return _native.permutation_importances(
        model.core,
        TrainingRows(features, targets, read_weights(sample_weight, size)),
        thread_count(caller.n_jobs, size * model.n_trees * _REPEATS),
        # Boosting fits a lone class as the first of two.
        n_classes=[2] if model.link_function == "logistic" else n_classes,
        seed=seed,
    )


def _of_any_predictor(
    estimator: Any,
    predictor: Predictor,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    seed: int,
) -> _native.Importances:
    """Another library's estimator has a part in the model, and can only be given whole tables."""
    from sklearn.inspection import permutation_importance  # Slow to import, and seldom needed.

    size, classes = len(predictor.predictions(X, estimator._caller())), predictor.classes
    targets: NDArray[Any] = _read_targets(y, size, classes, 1)
    if classes:
        targets = targets == np.arange(len(classes[0]))
    weights = check_weights(read_weights(sample_weight, size))
    scale = 0.5 if targets.shape[1] == 2 else 1.0

    def score(_: Any, permuted: Any, __: Any) -> float:
        errors = predictor.predictions(permuted, Caller(None, estimator.n_jobs)) - targets
        return -scale * float(np.average(np.square(errors).sum(axis=1), weights=weights))

    rises = permutation_importance(
        estimator, X, targets, scoring=score, n_repeats=_REPEATS, random_state=seed
    ).importances
    errors = rises.std(axis=1) / np.sqrt(_REPEATS - 1)
    return {"means": rises.mean(axis=1), "standard_errors": errors}


def _read_targets(y: Any, size: int, classes: Classes, n_outputs: int) -> NDArray[Any]:
    targets = read_for_model(y, size, classes, n_outputs)
    if not classes:
        check_targets(np.asarray(targets, np.float64))
    for output, known in enumerate(classes):
        for row in np.flatnonzero(targets[:, output] >= len(known)):
            labels = encode_labels(y, size)
            label = plain(labels.classes[output][labels.codes[row, output]])
            raise ValueError(f"y has the class {label!r}, which the model was not fitted on.")
    return targets
