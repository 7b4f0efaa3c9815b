"""`rounded`: moving thresholds to round values."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dtrs import DecisionTreeClassifier, DecisionTreeRegressor
from tests.learners.editing import (
    assert_is_ordinary,
    conditions,
    customers,
    every_tree,
    problem,
)


@every_tree
def test_rounding_moves_few_rows_and_counts_again(tree):
    X, y = problem(tree)
    rounded = tree.fit(X, y).rounded(X, y)
    assert_array_equal(rounded.tree_.feature, tree.tree_.feature)
    assert np.mean(rounded.apply(X) != tree.apply(X)) <= 0.02 * tree.get_depth()
    assert all(len(word) < 12 for word in rounded.to_text().split() if "." not in word[-18:-9])
    assert_is_ordinary(rounded, X, y)


def rounded_at(values, cut, step=None):
    X = pd.DataFrame({"x": values})
    y = X.x > cut
    tree = DecisionTreeClassifier().fit(X, y).rounded(X, y, step and {"x": step})
    return conditions(tree)[0].removesuffix(" or x is missing").removeprefix("x <= ")


DAYS = pd.date_range("2020-01-01", periods=1000)
MINUTES = pd.date_range("2020-01-01", periods=1000, freq="min")


@pytest.mark.parametrize(
    ("values", "cut", "step", "expected"),
    [
        (np.arange(1000), 480, None, "500"),  # That moves 20 rows, which is 2%.
        (np.arange(1000), 479, None, "480"),
        (np.arange(1000), 12, None, "12"),  # The side has 13 rows, of which only one may move.
        (np.arange(1000) / 1000, 0.293, None, "0.3"),
        (np.arange(1000) - 500.5, 7, None, "0"),
        (np.arange(1000) * -1e-12, -2.93e-10, None, "-3e-10"),
        ([1.37, 8.21], 2, None, "5"),
        ([-np.inf, 1.37, np.inf], 2, None, "10"),
        (DAYS, "2021-01-10", None, "2020-12-31"),
        (DAYS.date, dt.date(2021, 4, 10), None, "2021-03-31"),
        (DAYS + pd.Timedelta("1h"), "2021-05-10", None, "2021-05-01"),
        (MINUTES, "2020-01-01 07:09", None, "2020-01-01T07:00"),
        (MINUTES - MINUTES[0], "7h 25min", None, "7:30:00"),
        (np.arange(1000), 479, 75, "450"),
        (np.arange(1000), 22, 5, "20"),
        (np.arange(1000), 990, 100, "900"),
        (np.arange(1000) / 1000, 0.68, 0.1, "0.7"),
        (2**60 + np.arange(1000), 2**60 + 479, 100, str(2**60 + 524)),
        (DAYS, "2021-08-10", "year", "2021-12-31"),
        (MINUTES, "2020-01-01 07:09", dt.timedelta(hours=2), "2020-01-01T08:00"),
    ],
)
def test_round_thresholds(values, cut, step, expected):
    assert rounded_at(values, cut, step) == expected


def test_a_split_that_a_step_leaves_one_sided_is_removed():
    X, y = np.arange(30)[:, np.newaxis], np.digitize(np.arange(30), [9, 12, 13, 22])
    rounded = DecisionTreeClassifier().fit(X, y).rounded(X, y, {0: 10})
    assert sorted(rounded.segments()["rule"]) == ["10 < x[0] <= 20", "x[0] <= 10", "x[0] > 20"]
    assert rounded.predict([[5], [15], [25]]).tolist() == [0, 3, 4]


def test_a_given_threshold_moves_only_by_a_step():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=2).fit(X, y).regrown(X, y, 0, "income", 2987)
    assert conditions(tree.rounded(X, y))[1].startswith("income > 2987")
    assert conditions(tree.rounded(X, y, {"income": 500}))[1].startswith("income > 3000")
    with pytest.raises(ValueError, match="'income' leaves a side of node 0 empty"):
        tree.rounded(X, y, {"income": 1e9})
