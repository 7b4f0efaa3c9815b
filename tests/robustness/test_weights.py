"""A row of weight w counts as w rows, whatever the unit of weight."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import (
    ROWS,
    STAIRS,
    STEP,
    assert_close,
    assert_learns,
    assert_same_splits,
    classifier,
    column,
    every_kind,
    noisy,
    regressor,
    tree_and_forest,
)


@every_kind
@pytest.mark.parametrize("weight", [1e-12, 1e30])
def test_uniform_weights(kind, weight):
    """Giving every row the same weight is the same as giving none."""
    weights = np.full(40, weight)
    assert_learns(regressor(kind), column(ROWS, float), STAIRS, sample_weight=weights)


@every_kind
def test_zero_weight_equals_dropping(kind):
    """Rows of weight zero affect nothing, including where thresholds fall."""
    X, keep = column(ROWS, float), (ROWS < 12) | (ROWS >= 30)
    y = np.where(keep, STEP, 50.0)
    weighted = regressor(kind).fit(X, y, sample_weight=keep.astype(float))
    dropped = regressor(kind).fit(X[keep], y[keep])
    assert_close(weighted.predict(X), dropped.predict(X))


@every_kind
@pytest.mark.parametrize("heavy", [1e8, 1e12])
def test_one_heavy_row(kind, heavy):
    """One very heavy row does not hide a perfect split among the others."""
    weights = np.where(ROWS == 0, heavy, 1.0)
    assert_learns(regressor(kind), column(STEP), STEP, sample_weight=weights)


@every_kind
@pytest.mark.parametrize("bad", [-1.0, np.nan])
def test_invalid_weight(kind, bad):
    """A negative or NaN weight is an error."""
    model, weights = regressor(kind), np.where(ROWS == 5, bad, 1.0)
    with pytest.raises(ValueError):
        model.fit(column(ROWS, float), STEP, sample_weight=weights)


@tree_and_forest
@pytest.mark.parametrize("labels", [(5, 9), ("10", "2")], ids=["int", "digits"])
def test_class_weight_is_keyed_by_label(kind, labels):
    """Class weights 3 and 1 on equally common labels give odds of 3 to 1."""
    X, y = np.zeros((40, 1)), np.repeat(labels, 20)
    model = classifier(kind, class_weight={labels[1]: 1, labels[0]: 3}).fit(X, y)
    assert_close(model.predict_proba(X[:1]), [[0.75, 0.25]])


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**-30, 2.0**30, 2.0**900])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_weight_unit(criterion, unit):
    X, y = noisy()
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y))
    make, y = (regressor, y) if "error" in criterion else (classifier, y > 0)
    plain = make(criterion=criterion, max_depth=3).fit(X, y, sample_weight=weights)
    scaled = make(criterion=criterion, max_depth=3).fit(X, y, sample_weight=weights * unit)
    assert_same_splits(scaled, plain)
    assert_close(scaled.tree_.value, plain.tree_.value)
    assert_close(scaled.feature_importances_, plain.feature_importances_)


@every_kind
def test_whole_weights_equal_repeated_rows(kind):
    X, y = noisy()
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    weighted = regressor(kind, max_depth=3).fit(X, y, sample_weight=counts)
    repeated = regressor(kind, max_depth=3).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_close(weighted.predict(X), repeated.predict(X))


@every_kind
@pytest.mark.parametrize("light", [1e-10, 1e-30])
def test_light_rows_among_heavy_ones(kind, light):
    """An unlimited tree still gives every row of positive weight its own target."""
    X, y = column(np.arange(2000), float), np.arange(2000) // 250 % 3 * 1.0
    weights = np.where(np.arange(2000) < 1000, 1.0, light)
    assert_learns(regressor(kind), X, y, sample_weight=weights)
    assert_learns(classifier(kind), X, y, sample_weight=weights)


@tree_and_forest
def test_a_class_of_weight_zero_keeps_its_column(kind):
    model = classifier(kind).fit(column(ROWS), STAIRS, sample_weight=STAIRS != 1)
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert_array_equal(model.predict_proba(column(ROWS))[:, 1], np.zeros(40))


@every_kind
def test_one_weighted_row(kind):
    model = regressor(kind).fit(column(ROWS), STAIRS, sample_weight=ROWS == 25)
    assert_close(model.predict(column(ROWS)), np.full(40, 2.0))
