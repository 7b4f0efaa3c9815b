"""Comparing a model with a scikit-learn estimator that should be equal to it.

Going either way between the two takes some of scikit-learn's private attributes, which any of its
releases may change.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import get_tags

from dtrs import _native
from dtrs._model import Caller, FittedModel

_ROWS = 32
_GAP_SHARE = 0.05
_LARGEST = 1e38  # scikit-learn refuses what overflows float32.


def count_differing(estimator: Any, model: FittedModel, X: Any) -> int:
    """Return the number of rows whose predictions or probabilities differ beyond rounding."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        answers = estimator.predict_proba(X) if model.classes else estimator.predict(X)
    actual = np.column_stack(answers if isinstance(answers, list) else [answers])
    expected = model.predictions(X, Caller())
    # scikit-learn's histogram boosting gives a lone class two columns.
    differences = np.abs(actual[:, : expected.shape[1]] - expected)
    return int((~(differences <= 1e-12 * np.abs(expected).max())).any(axis=1).sum())


def rows_between_splits(estimator: Any, model: FittedModel) -> Any:
    """Return a few rows that take varied paths, and that rounding to float32 leaves as they are."""
    schema, generator = model.schema, np.random.default_rng(0)
    has_levels = any(schema.is_categorical)
    X: Any = np.zeros((_ROWS, schema.n_features), object if has_levels else np.float64)
    tested, _ = _native.tested_values(model.trees, list(range(schema.n_features)))
    for feature, (_, thresholds) in tested.items():
        if len(values := _values_between(thresholds)):
            X[:, feature] = generator.choice(values, _ROWS)
    for feature in np.flatnonzero(schema.is_categorical).tolist():
        levels = schema.columns[feature].levels or (np.nan,)
        X[:, feature] = generator.choice(np.array(levels, object), _ROWS)
    if get_tags(estimator).input_tags.allow_nan:
        X[generator.random(X.shape) < _GAP_SHARE] = np.nan
    return X


def _values_between(thresholds: list[float]) -> NDArray[np.float64]:
    cuts = np.clip(thresholds, -_LARGEST, _LARGEST)
    ends = np.concatenate(
        [cuts[:1] - 1 - np.abs(cuts[:1]), cuts, cuts[-1:] + 1 + np.abs(cuts[-1:])]
    )
    middles = ((ends[:-1] + ends[1:]) / 2).astype(np.float32)
    return np.setdiff1d(middles, cuts.astype(np.float32)).astype(np.float64)
