"""Costs and real counts on a cluster."""

import dask.array as da
import pytest
from numpy.testing import assert_array_equal

import dtrs
import dtrs.dask
from tests.support import noisy

X, SCORE = noisy(3000, 4)
Y = (SCORE > 1).astype(int)
COSTS = [[0, 1], [4.7, 0]]


@pytest.mark.usefixtures("client", "small_messages")
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("DecisionTreeClassifier", {"class_weight": {0: 2}}),
        ("RandomForestClassifier", {"n_estimators": 2}),
        ("HistGradientBoostingClassifier", {"max_iter": 2}),
    ],
)
def test_the_cheapest_class_is_predicted(name, params):
    params = {"max_depth": 2, "costs": COSTS, "random_state": 0, **params}
    table = da.from_array(X, chunks=(1500, -1))
    model = getattr(dtrs.dask, name)(**params).fit(table, da.from_array(Y, chunks=1500))
    proba = model.predict_proba(X)
    assert_array_equal(model.predict(table).compute(), (proba @ COSTS).argmin(axis=1))
    assert (model.predict(X) != proba.argmax(axis=1)).any()
    if name == "DecisionTreeClassifier":
        assert model.to_text() == dtrs.DecisionTreeClassifier(**params).fit(X, Y).to_text()
