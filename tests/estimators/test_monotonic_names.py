"""`monotonic_cst` by column name, on every estimator that has the parameter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import dtrs

RNG = np.random.default_rng(3)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=list("abc"))
Y = X["a"] + X["c"] + RNG.normal(size=200) > 0
ESTIMATORS = [
    getattr(dtrs, name)()
    for name in dtrs.__all__
    if name.endswith(("Classifier", "Regressor"))
    and hasattr(getattr(dtrs, name)(), "monotonic_cst")
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_names_mean_what_positions_do(estimator):
    small = {"n_estimators": 3, "max_iter": 3, "max_depth": 4, "random_state": 0}
    model = clone(estimator).set_params(**{k: v for k, v in small.items() if hasattr(estimator, k)})

    def predictions(signs, table=X):
        model.set_params(monotonic_cst=signs).fit(table, Y)
        return model.predict_proba(table) if is_classifier(model) else model.predict(table)

    assert_array_equal(predictions({"c": -1, "a": 1}), predictions([1, 0, -1]))
    assert (predictions({"c": -1}) != predictions(None)).any()
    for signs, table, cause in [
        ({"d": 1}, X, r"does not have: \['d'\]"),
        ({"b": 2}, X, r"\['b'\] must be"),
        ({"a": 1}, X.to_numpy(), "X has none"),
        ({"a": 1}, X.assign(a=["x", "y"] * 100), "'a', whose categories are not ordered"),
    ]:
        with pytest.raises(ValueError, match=cause):
            predictions(signs, table)


def test_scikit_learn_is_given_positions():
    forest = dtrs.RandomForestRegressor(2, monotonic_cst={"b": 1}).fit(X, Y).to_sklearn()
    assert forest.monotonic_cst == forest.estimators_[0].monotonic_cst == [0, 1, 0]
