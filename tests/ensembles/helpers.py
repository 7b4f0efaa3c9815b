"""Small ensembles of every kind, and data for them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier

import dtrs
from tests.support import noisy

FORESTS = ["RandomForest", "ExtraTrees"]
BOOSTERS = ["GradientBoosting", "HistGradientBoosting"]


def named(*families):
    """Run a test on the classifier and the regressor of each family."""
    tasks = ("Classifier", "Regressor")
    return pytest.mark.parametrize("name", [family + task for family in families for task in tasks])


every_ensemble = named(*FORESTS, "AdaBoost", *BOOSTERS)
every_forest = named(*FORESTS)
every_booster = named(*BOOSTERS)


def sized(name, rounds):
    if name.startswith("AutoBoost"):  # It chooses its rounds, in proportion to the effort.
        return {"effort": rounds / 500}
    return {"max_iter" if name.startswith("Hist") else "n_estimators": rounds}


def make(name, rounds=8, library=dtrs, **params):
    return getattr(library, name)(**{"random_state": 0, **sized(name, rounds), **params})


def problem(name, rows=600, classes=2, seed=0):
    """Return float32 features, which scikit-learn does not round, and a target for `name`."""
    X, y = noisy(rows, seed=seed)
    if name.endswith("Classifier"):
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return X.astype(np.float32), y


def table(name, rows=600):
    """Return a frame of strings, dates and gaps, and a target that follows the strings."""
    rng = np.random.default_rng(0)
    shop = rng.choice(["ash", "elm", "fir", "oak"], rows)
    X = pd.DataFrame(
        {
            "shop": shop,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "age": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
        }
    )
    good = np.isin(shop, ["ash", "fir"])
    return X, np.where(good, "yes", "no") if name.endswith("Classifier") else good * 1.0


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def trees(model):
    return list(np.asarray(model.estimators_, object).flat)


def assert_same_model(first, second, X):
    assert_array_equal(outputs(first, X), outputs(second, X))
