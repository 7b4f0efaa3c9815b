"""Random tables, and comparing an imported model with its source on rows that are hard to route."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from dtrs import _native

seeds = pytest.mark.parametrize("seed", range(2 * int(os.environ.get("DTRS_EXAMPLES_FACTOR", 1))))

CITIES = [f"city {k}" for k in (7, 3, 40, 1, *range(10, 40))]
SIZES = ["small", "medium", "large", "huge"]


def numbers(seed, gaps=True, rows=300):
    """Return columns of fractions, counts, many zeros, and very large and very small numbers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    X[:, 1] = rng.integers(-3, 8, rows)
    X[:, 2] *= rng.random(rows) < 0.5
    X[:, 3] = X[:, 3].round(1)
    score = np.sin(X[:, :4]).sum(axis=1) + (X[:, 1:3] == 0).sum(axis=1) + X[:, 4] * X[:, 5]
    X[:, 4:] *= [1e12, 1e-4]
    if gaps:
        missing = rng.random((rows, 3)) < 0.15
        X[:, [0, 2, 4]] = np.where(missing, np.nan, X[:, [0, 2, 4]])
        score += 2 * missing[:, 0] - missing[:, 1]
    return X, score


def frame(seed, rows=500):
    """Return numbers and every kind of category, with gaps. The categories are not in order."""
    rng = np.random.default_rng(seed)

    def category(levels, **options):
        codes = rng.integers(-1, len(levels), rows)
        return pd.Categorical.from_codes(codes, levels, **options)

    X = pd.DataFrame(
        {
            "net income": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "city": category(CITIES),
            "country": pd.Categorical(["only"] * rows),
            "size": category(SIZES, ordered=True),
            "member": rng.random(rows) < 0.5,
            "plan": category([30, 10, 20, 0]),
        }
    )
    score = X["net income"].fillna(2) + X["member"]
    for name in ("city", "size", "plan"):
        score += rng.normal(size=len(CITIES) + 1)[X[name].cat.codes]
    return X, score.to_numpy()


def target(score, kind):
    """Return a target of numbers, of positive numbers, or of as many classes as `kind` says."""
    if kind == "number":
        return score
    if kind == "positive":
        return np.exp(score / 3)
    return score.argsort().argsort() * kind // len(score)


def near_thresholds(imported, X, gaps=True):
    """Add rows whose values lie on and beside the thresholds, in float64 and in float32."""
    rng = np.random.default_rng(0)
    tested, _ = _native.tested_values(imported._model.trees, list(range(X.shape[1])))
    hard = np.tile(X, (4, 1))
    for feature, (_, thresholds) in tested.items():
        if not thresholds:
            continue
        values = np.clip([*thresholds, 0, 1e-35, -1e-35, float(np.float32(-1e-35))], -1e38, 1e38)
        pool = [
            np.nextafter(values.astype(dtype), dtype(towards)) if towards else values.astype(dtype)
            for dtype in (np.float64, np.float32)
            for towards in (-np.inf, 0, np.inf)
        ]
        is_replaced = rng.random(len(hard)) < 0.7
        hard[is_replaced, feature] = rng.choice(np.concatenate(pool), is_replaced.sum())
    if gaps:
        hard[rng.random(hard.shape) < 0.05] = np.nan
    return np.vstack([X, hard])


def assert_equal_models(imported, source, X, tolerance=1e-12):
    if hasattr(source, "predict_proba"):
        expected = source.predict_proba(X)
        for actual, wanted in zip(
            *map(as_list, (imported.predict_proba(X), expected)), strict=True
        ):
            assert_allclose(actual, wanted, rtol=0, atol=tolerance)
        assert_array_equal(imported.predict(X), source.predict(X))
    else:
        expected = source.predict(X)
        scale = np.abs(expected).max()
        assert_allclose(imported.predict(X), expected, rtol=0, atol=tolerance * scale)


def check_import(source, X, tolerance=1e-12, gaps=True):
    imported = dtrs.from_model(source)
    assert imported.feature_importances_.any()
    if isinstance(X, np.ndarray):
        X = near_thresholds(imported, X, gaps)
        assert_equal_models(imported, source, X.astype(np.float32), tolerance)
    assert_equal_models(imported, source, X, tolerance)
    return imported


def assert_same_shap(imported, X, contributions, tolerance):
    """Compare with a library's contributions, whose last column for each score is the mean."""
    contributions = contributions.reshape(len(X), -1, X.shape[1] + 1).transpose(0, 2, 1)
    values = imported.shap_values(X).reshape(contributions[:, :-1].shape)
    assert_allclose(values, contributions[:, :-1], rtol=0, atol=tolerance)
    assert_allclose(
        np.ravel(imported.expected_value_), contributions[0, -1], rtol=0, atol=tolerance
    )


def as_list(answers):
    return answers if isinstance(answers, list) else [answers]
