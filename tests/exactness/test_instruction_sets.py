"""Prediction and SHAP values are the same, bit for bit, on every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dtrs
from dtrs._utils.tuning import tuned

# Each is shaped for another vectorised kernel: integer keys alone, keys in a forest, QuickScorer.
MODELS = {
    "tree": lambda: dtrs.DecisionTreeRegressor(),
    "forest": lambda: dtrs.RandomForestRegressor(3, random_state=0),
    "boosting": lambda: dtrs.GradientBoostingRegressor(n_estimators=5, random_state=0),
}


def table(dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).astype(dtype)
    y = X[:, 0] * X[:, 1] + X[:, 2]
    X[:100][rng.random((100, 4)) < 0.1] = np.nan  # The second block of rows has no gaps.
    return X, y


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", MODELS)
def test_narrower_instructions_give_the_same_answers(name, dtype):
    X, y = table(dtype)
    model = MODELS[name]().fit(X, y)

    def answers():
        return model.predict(X), model.shap_values(X[:40]), model.shap_values(X[:1])

    widest = answers()
    for cpu in ["portable", "avx2"]:
        with tuned(cpu=cpu):
            for narrow, wide in zip(answers(), widest, strict=True):
                assert_array_equal(narrow, wide)


@pytest.mark.parametrize("method", ["predict", "apply", "shap_values"])
@pytest.mark.parametrize("name", MODELS)
def test_the_setting_reaches_the_core(name, method):
    X, y = table(np.float64)
    model = MODELS[name]().fit(X, y)
    with tuned(cpu="abacus"), pytest.raises(ValueError, match="unknown tuning cpu=abacus"):
        getattr(model, method)(X)
