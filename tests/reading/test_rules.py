"""Rules, applied as written, are the model, and their figures are counts."""

import re
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dtrs
from tests.reading.helpers import TREES, chain, customers, hostile_table
from tests.support import classifier, column, regressor


def rows_by_sql(rules, X):
    """Return a mask of rows for each rule."""
    connection = duckdb.connect(config={"threads": 1})
    connection.register("rows", X)
    tests = ", ".join(f"coalesce({sql}, false)" for sql in rules["sql"])
    return np.array(connection.execute(f"SELECT {tests} FROM rows").fetchall()).T


def rows_by_words(rules, X):
    rows = [
        {name: np.nan if pd.isna(value) else value for name, value in row.items()}
        for row in X.assign(since=X["since"].astype("datetime64[ns]")).to_dict("records")
    ]

    def meets(rule):
        code = re.sub(r"(\w+) is missing( or unseen)?", r"\1 != \1", rule)
        code = re.sub(r"(\w+) is (not missing|neither missing nor unseen)", r"\1 == \1", code)
        code = re.sub(r"(\d{4}-\d\d-\d\d[T\d:.]*)", r"day('\1')", code).replace(
            "since", "day(since)"
        )
        code = compile(code.replace("never", "False"), "rule", "eval")
        return [eval(code, {"day": pd.Timestamp}, row) for row in rows]

    return np.array(list(map(meets, rules["rule"])))


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("name", TREES)
def test_rules_pick_the_rows_of_their_leaves(name, gaps):
    model = clone(TREES[name]).fit(*customers(0, gaps=gaps))
    X, y = customers(1)
    rules = model.rules(X, y)
    masks = rows_by_sql(rules, X)
    assert len(masks) == model.get_n_leaves() > 10
    assert_array_equal(rows_by_words(rules, X), masks)
    assert_array_equal(masks.sum(axis=1), rules["n"])
    assert_allclose(masks.mean(axis=1), rules["support"])
    complete = X.notna().all(axis=1) | (name != "c45")
    assert masks.sum(axis=0).max() == 1
    assert masks.any(axis=0)[complete].all()
    leaves, predictions = model.apply(X), model.predict(X)
    for at, mask in enumerate(masks):
        assert (leaves[mask] == rules["node"][at]).all()
        assert (predictions[mask] == rules["prediction"][at]).all()
        if not mask.any():
            assert np.isnan(rules["mean" if name == "regressor" else "confidence"][at])
        elif name == "regressor":
            assert rules["mean"][at] == pytest.approx(y[mask].mean())
        else:
            hits = y == rules["prediction"][at]
            assert rules["confidence"][at] == pytest.approx(hits[mask].mean())
            assert rules["lift"][at] == pytest.approx(hits[mask].mean() / hits.mean())


@pytest.mark.parametrize("name", TREES)
def test_the_training_rows_give_the_trees_own_figures(name):
    X, y = customers(0, gaps=0 if name == "c45" else 0.1)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = clone(TREES[name]).fit(X, y, sample_weight=weights)
    stored, recomputed = model.rules(), model.rules(X, y, weights)
    for figure in stored.keys() & {"n", "support", "confidence", "lift"}:
        assert_allclose(stored[figure], recomputed[figure])


def test_blended_training_rows_are_counted_in_parts():
    X, y = column([1, 2, 3, 7, 8, 9, np.nan]), list("aaabbba")
    model = dtrs.C45Classifier().fit(X, y)
    assert model.rules()["n"].tolist() == [3.5, 3.5]
    for table in (X, sparse.csr_array(X)):
        assert model.rules(table, y)["n"].tolist() == [3, 3]


def test_conditions_are_merged_per_column():
    X = pd.DataFrame({"age": [20, 25, 35, 40, 50, 55, 60]})
    rules = classifier().fit(X, list("aabbaaa")).rules()
    assert rules["rule"] == ["age <= 30", "30 < age <= 45 or age is missing", "age > 45"]
    assert " ".join(repr(rules).splitlines()[2].split()) == "2 a 2 0.2857 1.0000 1.4000 age <= 30"


def test_an_unseen_category_meets_the_rule_of_its_leaf():
    X, y = customers(0)
    model = classifier().fit(X, y)
    X["plan"] = "unseen"
    rules = model.rules()
    assert_array_equal(rules["node"][rows_by_sql(rules, X).argmax(axis=0)], model.apply(X))


def test_a_dialect_and_awkward_text():
    X, y = hostile_table()
    rules = dtrs.ID3Classifier().fit(X, y).rules(dialect="sqlite")
    connection = sqlite3.connect(":memory:")
    X.to_sql("rows", connection)
    count = "SELECT count(*) FROM rows WHERE "
    assert [connection.execute(count + sql).fetchone()[0] for sql in rules["sql"]] == list(
        rules["n"]
    )
    connection.close()
    assert all(line.isprintable() for line in repr(rules).split("\n"))
    assert "<b>" not in rules._repr_html_()


def test_what_sql_cannot_say_still_has_words():
    rules = classifier().fit(pd.DataFrame({"code": [1, "a"]}), [0, 1]).rules()
    assert rules["sql"] == [None, None]
    assert all("code" in rule for rule in rules["rule"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("y", [list("aab"), [[0, 1], [0, 1], [1, 0]], [7, 7, 7]])
def test_rules_make_a_frame(frame, y):
    model = classifier().fit(column([1, 2, 3]), y)
    assert frame(model.rules()).shape == (model.get_n_leaves(), 8)


def test_a_lone_leaf_always_holds():
    rules = regressor().fit([[1]], [2]).rules()
    assert (rules["rule"], rules["sql"]) == (["always"], ["1 = 1"])


def test_a_label_that_the_tree_never_saw_is_a_miss():
    model = classifier().fit(column([1, 2]), ["a", "b"])
    assert model.rules(column([1, 1, 2]), list("azb"))["confidence"].tolist() == [0.5, 1]


def test_a_forests_tree_has_rules():
    X, y = customers(0)
    member = dtrs.RandomForestClassifier(2, max_depth=4, random_state=0).fit(X, y).estimators_[1]
    rules = member.rules(X, y)
    assert_array_equal(rows_by_sql(rules, X).sum(axis=1), rules["n"])


def test_a_deep_tree_has_short_rules():
    rules = chain(3000)[0].rules()
    assert len(rules["rule"]) == 3001
    assert max(map(len, rules["rule"])) < 50


def test_bad_arguments():
    model = classifier().fit([[1], [2]], [0, 1])
    with pytest.raises(ValueError, match="both X and y"):
        model.rules([[1]])
    with pytest.raises(ValueError, match="dialect"):
        model.rules(dialect="cobol")
