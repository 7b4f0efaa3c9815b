"""Parameters are checked, and then honoured."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dtrs import ExtraTreeRegressor
from tests.support import (
    ROWS,
    STAIRS,
    STEP,
    assert_learns,
    assert_same_tree,
    classifier,
    column,
    every_estimator,
    noisy,
    regressor,
)

BAD_VALUES = {
    "criterion": ["mse", None],
    "splitter": ["worst"],
    "max_depth": [0, -1, 2.0, "3"],
    "min_samples_split": [1, 0.0, 1.5],
    "min_samples_leaf": [0, 1.0, np.nan],
    "min_weight_fraction_leaf": [-0.1, 0.6],
    "max_features": [0, 1.5, "auto"],
    "random_state": [-1, 2**32, 0.5],
    "max_leaf_nodes": [1, 4.0],
    "min_impurity_decrease": [-1e-300, np.nan, np.inf],
    "class_weight": ["auto", 2],
    "ccp_alpha": [-1, np.nan, None],
    "costs": ["high", 5],
    "shrinkage": [-1, np.nan, "much"],
    "cv": [1, 2.5, "five"],
    "monotonic_cst": [1, "up"],
    "categorical_features": ["auto", 0],
    "min_samples_category": [0, 0.5, None],
    "max_bins": [1, 255.0],
    "n_jobs": [0, 1.0],
    "verbose": [-1, 0.5, "yes"],
}


@every_estimator
def test_every_parameter_refuses_bad_values(cls):
    for name in cls().get_params():
        for value in [*BAD_VALUES[name], object()]:
            message = f"The '{name}' parameter of {cls.__name__} must be .+ Got .+ instead"
            with pytest.raises(ValueError, match=message):
                cls(**{name: value}).fit(column(ROWS), STEP)


def test_the_error_says_what_is_allowed():
    with pytest.raises(ValueError, match=r"an int in the range \[1, inf\) or None. Got 0 instead"):
        regressor(max_depth=0).fit(column(ROWS), STEP)


def test_numpy_scalars_are_numbers():
    params = {"max_depth": 4, "min_samples_leaf": 100, "max_features": 2, "random_state": 3}
    params |= {"min_samples_split": 0.25, "ccp_alpha": 2.0**-10, "n_jobs": 2}
    scalars = {k: np.int8(v) if isinstance(v, int) else np.float32(v) for k, v in params.items()}
    assert_same_tree(regressor(**scalars).fit(*noisy()), regressor(**params).fit(*noisy()))


@pytest.mark.parametrize(
    "name", ["max_depth", "max_leaf_nodes", "max_features", "min_samples_category"]
)
def test_a_huge_limit_is_no_limit(name):
    assert_learns(regressor(**{name: 10**30}), column(ROWS), ROWS)


@pytest.mark.parametrize("name", ["min_samples_split", "min_samples_leaf"])
def test_a_huge_minimum_leaves_one_leaf(name):
    assert regressor(**{name: 10**30}).fit(column(ROWS), STAIRS).get_n_leaves() == 1


@pytest.mark.parametrize(
    "params", [{"max_depth": 1}, {"max_leaf_nodes": 2}, {"max_bins": 2}, {"max_features": 1}]
)
def test_one_row(params):
    assert_learns(regressor(**params), [[1.0]], [5.0])


@pytest.mark.parametrize(
    ("given", "count"), [(None, 35), ("sqrt", 5), ("log2", 5), (0.5, 17), (0.001, 1), (7, 7)]
)
def test_max_features(given, count):
    assert regressor(max_features=given).fit(*noisy(20, 35)).max_features_ == count


def test_fractions_round_up_and_count_rows_of_weight_zero():
    model = regressor(min_samples_leaf=0.11).fit(column(ROWS), ROWS, sample_weight=ROWS < 20)
    assert model.tree_.n_node_samples.tolist() == [20, 10, 5, 5, 10, 5, 5]


def test_log_loss_is_entropy():
    X, y = noisy()
    assert_same_tree(
        *(classifier(criterion=name).fit(X, y > 0) for name in ("log_loss", "entropy"))
    )


def test_seeds():
    def thresholds(random_state):
        return (
            ExtraTreeRegressor(max_depth=2, random_state=random_state).fit(*noisy()).tree_.threshold
        )

    stream = np.random.RandomState(5)
    assert_array_equal(thresholds(5), thresholds(stream))
    for other in (6, stream, None):
        assert thresholds(other)[0] != thresholds(5)[0]


def test_only_ordered_categories_can_be_monotonic():
    sizes = pd.Categorical(list("SML") * 20, list("SML"))
    model, y = regressor(monotonic_cst=[1]), [0, 3, 1] * 20
    with pytest.raises(ValueError, match="'size', whose categories are not ordered"):
        model.fit(pd.DataFrame({"size": sizes}), y)
    X = pd.DataFrame({"size": sizes.as_ordered()})
    assert model.fit(X, y).predict(X[:3]).tolist() == [0, 2, 2]
