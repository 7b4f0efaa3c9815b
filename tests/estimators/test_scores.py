"""`score` agrees with scikit-learn's metrics."""

import numpy as np
import pytest
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import accuracy_score, r2_score

from tests.support import ROWS, STEP, classifier, column, noisy, regressor

X, TARGET = noisy(400)
weighted = pytest.mark.parametrize("weights", [None, np.arange(400) % 3], ids=["plain", "weighted"])


@weighted
@pytest.mark.parametrize(
    "y",
    [
        TARGET > 0,
        np.round(TARGET),
        np.round(TARGET).astype(int).astype(str),
        np.c_[TARGET > 0, TARGET > 1],
    ],
    ids=["bool", "float", "str", "multilabel"],
)
def test_accuracy(y, weights):
    model = classifier(max_depth=3).fit(X[:30], y[:30])  # Too few rows to see every class.
    expected = accuracy_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("y", [STEP.astype(int), STEP.astype(bool), STEP.tolist()])
def test_accuracy_matches_labels_by_value(y):
    assert classifier().fit(column(ROWS), STEP).score(column(ROWS), y) == 1


def test_accuracy_on_rows_of_one_class():
    assert classifier().fit(column(ROWS), STEP).score(column(ROWS), np.ones(40)) == 23 / 40


@weighted
@pytest.mark.parametrize("y", [TARGET, np.c_[TARGET, TARGET**2], np.ones(400)])
def test_r_squared(y, weights):
    model = regressor(max_depth=3).fit(X, y)
    for truth in (y, y + 1):
        expected = r2_score(truth, model.predict(X), sample_weight=weights)
        assert model.score(X, truth, weights) == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_r_squared_has_no_unit(unit):
    plain, scaled = (regressor(max_depth=3).fit(X, y).score(X, y) for y in (TARGET, TARGET * unit))
    assert scaled == pytest.approx(plain)


def test_r_squared_of_one_row():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(regressor().fit(X, TARGET).score(X[:1], TARGET[:1]))


@pytest.mark.parametrize("make", [classifier, regressor])
@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (STEP[1:], None, "one value for each row"),
        (np.c_[STEP, STEP], None, "2 output"),
        (STEP * np.nan, None, "NaN"),
        (["yes"] * 40, None, "'yes'"),
        (STEP, -STEP, "not negative"),
        (STEP, 0, "not all zero"),
    ],
)
def test_bad_arguments(make, y, weights, message):
    with pytest.raises(ValueError, match=message):
        make().fit(column(ROWS), STEP).score(column(ROWS), y, weights)
