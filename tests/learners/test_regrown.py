"""`regrown`: growing a node again, with or without a forced split."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from dtrs import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.learners.editing import (
    CART,
    JOBS,
    MULTIWAY,
    RISING,
    assert_is_monotonic,
    assert_is_ordinary,
    conditions,
    customers,
    every_cart,
    every_tree,
    find,
    outputs,
    problem,
)


@every_cart
def test_a_node_regrows_as_the_fit_grew_it(tree):
    X, y = problem(tree)
    tree.fit(X, y)
    for node in range(0, tree.tree_.node_count, 3):
        again = tree.regrown(X, y, node)
        assert sorted(again.rules()["rule"]) == sorted(tree.rules()["rule"])
        assert_allclose(outputs(again, X), outputs(tree, X), atol=1e-12)


@pytest.mark.parametrize("tree", [*CART[:-1], *MULTIWAY], ids=str)
def test_forcing_the_roots_own_feature_gives_the_same_tree(tree):
    X, y = problem(tree)
    again = tree.fit(X, y).regrown(X, y, feature=tree.to_dict()["feature"])
    assert again.get_n_leaves() == tree.get_n_leaves()
    assert_allclose(outputs(again, X), outputs(tree, X), atol=1e-12)


@every_tree
@pytest.mark.parametrize(
    ("feature", "at", "first"),
    [
        ("age", 40, "age <= 40"),
        ("calls", 2, "calls <= 2"),
        ("job", {"farmer", "nurse"}, "job in {'farmer', 'nurse'}"),
        ("joined", "2020-06-30", "joined <= 2020-06-30"),
        ("grade", "D", "grade in {'E', 'D'}"),
        ("job", None, "job"),
    ],
)
def test_a_forced_split_is_made_within_the_parameters(tree, feature, at, first):
    X, y = problem(tree)
    edited = tree.fit(X, y).regrown(X, y, 0, feature, at)
    assert conditions(edited)[0].startswith(first)
    assert_is_ordinary(edited, X, y)
    parameters = tree.get_params()
    assert type(edited) is type(tree) and edited.get_params() == parameters
    assert edited.get_depth() <= (parameters["max_depth"] or np.inf)
    assert edited.get_n_leaves() <= (parameters.get("max_leaf_nodes") or np.inf)
    if parameters.get("monotonic_cst"):
        assert_is_monotonic(edited, X)


def test_each_side_of_a_forced_split_is_the_tree_of_its_rows():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=4).fit(X, y).regrown(X, y, 0, "age", 33)
    for side in (X.age <= 33, X.age > 33):
        alone = DecisionTreeRegressor(max_depth=3).fit(X[side], y[side])
        assert_allclose(tree.predict(X[side]), alone.predict(X[side]))


def test_a_split_against_a_constraint_leaves_predictions_monotonic():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=4, monotonic_cst=RISING).fit(X, -y)
    assert_is_monotonic(tree.regrown(X, -y, 0, "age", 57), X)


def test_a_level_that_no_row_brings_to_a_forced_node_has_its_branch():
    X, y = problem(ID3Classifier())
    X.loc[X.age <= 40, "job"] = X.job.replace("retired", "student")
    tree = ID3Classifier(max_depth=2).fit(X, y).regrown(X, y, 0, "age", 40).regrown(X, y, 1, "job")
    assert len(conditions(tree, 1)) == len(JOBS)
    assert_is_ordinary(tree, X, y)


def test_no_pruning_but_by_node_removes_a_forced_split():
    X, y = problem(DecisionTreeClassifier())
    tree = DecisionTreeClassifier(ccp_alpha=0.01).fit(X, y).regrown(X, y, 1, "grade", "C")
    tree = pickle.loads(pickle.dumps(tree.rounded(X, y).refitted(X, y)))
    constant = np.full(len(y), "no")
    for smaller in (tree.pruned(9.0), tree.pruned(max_leaves=3), tree.pruned(X=X, y=constant)):
        assert smaller.get_n_leaves() == 3 and find(smaller, 1)["feature"] == "grade"
    with pytest.raises(ValueError, match="forced splits need 3 leaves"):
        tree.pruned(max_leaves=2)
    assert tree.pruned(nodes=[1], max_leaves=1).get_n_leaves() == 1


def test_regrowing_leaves_the_other_branches_alone_and_follows_new_parameters():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=3).fit(X, y).pruned(nodes=[1])
    other = tree.apply(X) != 1
    deeper = tree.set_params(max_depth=6, ccp_alpha=1e-3).regrown(X, y, 1)
    assert_allclose(deeper.predict(X[other]), tree.predict(X[other]))
    whole = clone(tree).fit(X, y)
    assert_allclose(deeper.predict(X[~other]), whole.predict(X[~other]))


NOON = pd.date_range("2024-03-01 12:00", periods=4)


@pytest.mark.parametrize(
    ("values", "at"),
    [
        (2**60 + np.array([0, 1, 3, 4]), 2**60 + 2),
        (
            [Decimal(1) + Decimal(n).scaleb(-20) for n in (0, 1, 3, 4)],
            Decimal("1." + "0" * 19 + "2"),
        ),
        (NOON, dt.date(2024, 3, 3)),
        (NOON + pd.to_timedelta([1, 1, 1, 1]), NOON[2]),
        (NOON.tz_localize("Asia/Tokyo"), "2024-03-03 11:59"),
        (NOON.tz_localize(dt.timezone(dt.timedelta(hours=9))), "2024-03-03 11:59"),
        (NOON.date, np.datetime64("2024-03-02")),
        (NOON - NOON[0], dt.timedelta(days=1)),
        ([dt.time(hour) for hour in range(4)], "01:30"),
        ([False, False, True, True], True),
        (pd.Categorical([5, 7, 6, 8]), np.array([5, 7])),
        (["a", None, "b", "c"], ["a", None]),
        (["ab", "ab", "a", "b"], "ab"),
        (pd.Categorical(list("abcd"), ordered=True), ["c", "d"]),
    ],
)
def test_at_takes_the_columns_own_values(values, at):
    X = pd.DataFrame({"x": values})
    tree = (
        DecisionTreeRegressor(max_depth=1).fit(X, [0, 9, 9, 9]).regrown(X, [0, 9, 9, 9], 0, "x", at)
    )
    assert tree.apply(X).tolist() == [1, 1, 2, 2]
    if isinstance(at, int | Decimal) and at is not True:
        assert conditions(tree)[0] == f"x <= {at}"


def test_gaps_take_the_better_side_of_a_forced_threshold():
    X = np.array([[1], [2], [3], [4], [np.nan]])
    for gap in (0, 1):
        y = [0, 0, 1, 1, gap]
        tree = DecisionTreeClassifier(max_depth=1).fit(X, y)
        assert tree.regrown(X, y, 0, 0, 2).predict(X).tolist() == y


def test_an_edit_holds_no_level_that_it_does_not_test():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=1).fit(X, y).regrown(X, y, 0, "job", "nurse")
    for edited in (tree, tree.rounded(X, y), tree.refitted(X, y)):
        assert [job for job in JOBS if job.encode() in pickle.dumps(edited)] == ["nurse"]
