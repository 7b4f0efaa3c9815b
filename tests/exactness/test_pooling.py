"""By default, rare levels are pooled unless the data show that they matter."""

import numpy as np
import pandas as pd
import pytest

import dtrs

every_tree = pytest.mark.parametrize(
    "tree", [dtrs.DecisionTreeClassifier, dtrs.DecisionTreeRegressor]
)
LEVELS = np.tile(np.arange(1000), 3)
TABLE = pd.DataFrame({"name": [f"name {level}" for level in LEVELS]})


@every_tree
def test_rare_levels_that_decide_the_target_are_learned(tree):
    y = np.random.default_rng(0).integers(0, 2, 1000)[LEVELS]
    np.testing.assert_array_equal(tree().fit(TABLE, y).predict(TABLE), y)


@every_tree
def test_rare_levels_unrelated_to_the_target_are_not(tree):
    y = np.random.default_rng(0).integers(0, 2, len(LEVELS))
    assert tree().fit(TABLE, y).get_n_leaves() == 1
