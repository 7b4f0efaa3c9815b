"""A version 1 file holds every level of an ordered column, even one that is not tested."""

from pathlib import Path

import pandas as pd

import dtrs

# Release 0.1.0's DecisionTreeClassifier of these rows, which tests only x.
SAVED = Path(__file__).parent / "golden" / "untested-order.v1"
SIZES = pd.Categorical(["S", "M", "L", None, None, "S"], ["S", "M", "L"], ordered=True)
X, Y = pd.DataFrame({"x": range(6), "size": SIZES}), [0, 0, 0, 1, 1, 1]


def test_its_split_table_is_that_of_a_new_fit():
    expected = dtrs.DecisionTreeClassifier().fit(X, Y).split_table(X, Y)
    assert str(dtrs.load(SAVED).split_table(X, Y)) == str(expected)
