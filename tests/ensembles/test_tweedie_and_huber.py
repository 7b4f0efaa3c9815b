"""The losses that scikit-learn's histogram boosting does not have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_tweedie_deviance

from tests.ensembles.helpers import assert_same_model, make

NAME = "HistGradientBoostingRegressor"


def claims(rows=3000, seed=0):
    """Return features with few values, which all libraries bin alike, and sums of claims."""
    rng = np.random.default_rng(seed)
    X = rng.integers(12, size=(rows, 3)).astype(float)
    return X, rng.gamma(rng.poisson(np.exp(X[:, 0] / 6 - 1.5)), 50 + 10 * X[:, 1])


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_tweedie_is_lightgbms(power):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = claims()
    ours = make(NAME, 20, loss="tweedie", power=power, max_leaf_nodes=6, min_samples_leaf=1).fit(
        X, y
    )
    params = {"objective": "tweedie", "tweedie_variance_power": power, "num_leaves": 6}
    params["min_data_in_leaf"] = 0  # LightGBM only estimates a leaf's rows, from its hessian.
    theirs = lightgbm.train(params | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 20)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)


def test_tweedies_scores_are_half_its_deviance():
    (X, y), (X_val, y_val) = claims(), claims(seed=1)
    model = make(NAME, loss="tweedie", power=1.3).fit(X, y, X_val=X_val, y_val=y_val)
    deviance = mean_tweedie_deviance(y_val, model.predict(X_val), power=1.3)
    assert model.validation_score_[-1] == pytest.approx(-deviance / 2)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_tweedie_does_not_depend_on_the_unit(unit):
    X, y = claims()
    plain, scaled = (make(NAME, loss="tweedie").fit(X, factor * y) for factor in (1, unit))
    assert_allclose(scaled.predict(X), unit * plain.predict(X), rtol=1e-6)


@pytest.mark.parametrize(("power", "loss"), [(1, "poisson"), (2, "gamma")])
def test_tweedie_ends_in_poisson_and_gamma(power, loss):
    X, y = claims()
    models = make(NAME, loss="tweedie", power=power), make(NAME, loss=loss)
    assert_same_model(*(model.fit(X, y + 1) for model in models), X)


@pytest.mark.parametrize(
    ("factor", "power", "message"), [(-1, 1.5, "negative"), (0, 1.5, "zero"), (1, 2.5, "power")]
)
def test_tweedie_refuses(factor, power, message):
    X, y = claims()
    with pytest.raises(ValueError, match=message):
        make(NAME, loss="tweedie", power=power).fit(X, factor * y)


def test_huber_withstands_outliers_up_to_its_quantile():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 2))
    y = 4 * X[:, 0] + rng.normal(size=2000) / 10 + 1000 * (rng.random(2000) < 0.03)

    def error(**params):
        model = make(NAME, 60, **params).fit(X, y)
        return np.abs(model.predict(X) - 4 * X[:, 0]).mean()

    assert error(loss="huber") < 0.1 < 5 < min(error(), error(loss="huber", quantile=0.99))


@pytest.mark.parametrize("loss", ["huber", "tweedie"])
def test_to_sklearn(loss):
    X, y = claims()
    model = make(NAME, loss=loss).fit(X, y)
    assert_allclose(model.to_sklearn().predict(X), model.predict(X))
