"""A table with every kind of column, and every kind of model fitted to it."""

import datetime as dt
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest

import dtrs

NAMES = [name for name in dtrs.__all__ if name.endswith(("Classifier", "Regressor"))]
every_model = pytest.mark.parametrize("name", NAMES)

SIZES = ["small", "medium", "large"]


def table(rows=240, shift=0):
    """Build the rows by arithmetic, so that no release of NumPy can change them."""

    def spread(step, values):
        return [(row + shift) * (row + step) * step % 1009 % values for row in range(rows)]

    def gaps(values, every):
        return [None if row % every == 1 else value for row, value in enumerate(values)]

    start = dt.datetime(2024, 3, 1)
    moments = pd.Series([start + dt.timedelta(minutes=97 * k) for k in spread(13, 900)])
    return pd.DataFrame(
        {
            "amount": gaps([k / 8 for k in spread(3, 400)], 9),
            "count": spread(5, 12),
            "id": [2**60 + k for k in spread(7, 40)],
            "price": [Decimal(k) / 100 for k in spread(29, 300)],
            "city": gaps([f"São {k}" for k in spread(11, 4 + shift)], 7),
            "shop": [f"s{k}" for k in spread(31, 80)],
            "size": pd.Categorical.from_codes(spread(17, 3), SIZES, ordered=True),
            "grade": pd.Categorical(spread(19, 4 + shift)),
            "member": [k == 0 for k in spread(23, 2)],
            "day": gaps([start.date() + dt.timedelta(k) for k in spread(37, 90)], 11),
            "seen": moments,
            "paid": moments[::-1].reset_index(drop=True).dt.tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta(spread(41, 50), unit="s"),
        }
    )


def target(X, name, classes=3):
    """Return a target on which every column has some bearing."""
    total = sum(pd.factorize(X[column], sort=True)[0] / X[column].nunique() for column in X)
    if name.endswith("Regressor"):
        return total
    return np.array(list("abcdefg"))[total.argsort(kind="stable").argsort() * classes // len(X)]


def unfitted(name, size=5, **params):
    model = getattr(dtrs, name)()
    small = {"n_estimators": size, "max_iter": size, "random_state": 0, "n_jobs": 1}
    small |= {"min_samples_category": 1, "effort": size / 100}
    return model.set_params(**{k: v for k, v in small.items() if k in model.get_params()} | params)


@cache
def fitted(name, classes=3):
    X = table()
    return unfitted(name).fit(X, target(X, name, classes))


def outputs(model, X):
    """Return all that a model says about the rows, as plain data."""
    proba = model.predict_proba(X).tolist() if hasattr(model, "predict_proba") else None
    return {"predict": model.predict(X).tolist(), "proba": proba}
