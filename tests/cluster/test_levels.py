"""Models that were fitted on a cluster treat new and untested levels as others do."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dtrs
import dtrs.dask

pytestmark = pytest.mark.usefixtures("client")

SETTINGS = {
    "DecisionTreeRegressor": {},
    "RandomForestRegressor": {"n_estimators": 2, "bootstrap": False},
    "HistGradientBoostingRegressor": {"max_iter": 2},
}


def shops(rare_shops):
    shop = ["north", "south", None] * 400 + [f"kiosk {n}" for n in range(rare_shops)]
    names = [f"Secret {n}" for n in range(len(shop))]
    y = np.array([0, 1, 0.5] * 400 + [10.0] * rare_shops)
    return pd.DataFrame({"shop": shop, "name": names}), pd.Series(y)


def fit_spread(model, X, y, message_size=4000):
    with dask.config.set({"dtrs.message-size": message_size}):
        return model.fit(dd.from_pandas(X, npartitions=3), dd.from_pandas(y, npartitions=3))


@pytest.mark.parametrize(("rare_shops", "message_size"), [(99, 4000), (400, 4000), (99, 2**26)])
@pytest.mark.parametrize("name", SETTINGS)
def test_new_and_untested_levels(name, rare_shops, message_size):
    X, y = shops(rare_shops)
    spread, local = (
        getattr(library, name)(max_depth=2, random_state=0, **SETTINGS[name])
        for library in (dtrs.dask, dtrs)
    )
    fit_spread(spread, X, y, message_size)
    probes = pd.DataFrame({"shop": ["kiosk 1", "new", None, "north", "south"], "name": "x"})
    rare, new, missing, *_ = predicted = spread.predict(probes)
    assert rare == new > missing
    assert_allclose(predicted, local.fit(X, y).predict(probes))
    assert b"Secret" not in pickle.dumps(spread) and b"kiosk" not in pickle.dumps(spread)
    with pytest.warns(UserWarning, match="'shop'"):
        spread.predict(X.assign(shop=X["shop"].str.upper()))


def test_a_warm_start_takes_the_untested_levels_from_its_rows():
    X = pd.DataFrame({"shop": list("abcd") * 300, "zip": [10, 30, 20] * 400})
    y = 8.0 * (X["shop"] == "a") + 4 * (X["shop"] == "c") + 6 * (X["zip"] == 20)
    settings = {"max_depth": 1, "learning_rate": 1.0, "categorical_features": ["zip"]}
    model = dtrs.dask.HistGradientBoostingRegressor(max_iter=1, warm_start=True, **settings)
    fit_spread(fit_spread(model, X, y).set_params(max_iter=4), X, y)
    whole = dtrs.HistGradientBoostingRegressor(max_iter=4, **settings).fit(X, y)
    assert_allclose(model.predict(X), whole.predict(X), atol=1e-9)
