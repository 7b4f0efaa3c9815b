"""A fitted estimator survives pickle, joblib and copying."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.support import assert_same_tree, classifier, column, every_estimator, noisy, regressor


@every_estimator
@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip(cls, protocol):
    X, y = noisy(300)
    model = cls(random_state=0).fit(X, np.round(y))
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert_same_tree(restored, model)
    assert_array_equal(restored.predict(X), model.predict(X))
    assert restored.get_params() == model.get_params()


def test_a_model_of_a_frame(tmp_path):
    X = pd.DataFrame({"tree": ["ash", "elm", None] * 20, "day": pd.date_range("2024", periods=60)})
    y = np.where((X["tree"] == "elm") ^ (X["day"] > "2024-02-10"), "yes", "no")
    model = classifier().fit(X, y)
    joblib.dump(model, tmp_path / "model")
    for restored in (joblib.load(tmp_path / "model", mmap_mode="r"), copy.deepcopy(model)):
        assert_array_equal(restored.predict(X[::-1]), y[::-1])
        assert restored.feature_names_in_.tolist() == ["tree", "day"]


def test_inspecting_a_model_does_not_change_its_pickle():
    X, y = noisy()
    model = regressor().fit(X, y)
    before = pickle.dumps(model)
    assert len(model.tree_.value) == len(model.tree_.threshold)
    model.predict(X)
    assert pickle.dumps(model) == before


def test_model_size_with_many_classes():
    """A tree with pure leaves is stored in space linear in its node count."""
    y = np.arange(1024).repeat(2)
    X = (column(y) >> np.arange(10) & 1).astype(float)
    model = classifier().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert len(pickle.dumps(model)) < 1000 * model.tree_.node_count
