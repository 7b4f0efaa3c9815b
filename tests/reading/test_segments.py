"""`segments`: its figures against pandas, and its plain words applied as written."""

import pickle
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import binomtest

import dtrs
from dtrs import _native
from dtrs._utils.tuning import tuned
from tests.support import ROOT

JOBS = ["admin", "farmer", "nurse", "retired", "student"]
TREES = [
    dtrs.DecisionTreeClassifier(max_leaf_nodes=25),
    dtrs.DecisionTreeClassifier(max_leaf_nodes=25, class_weight="balanced"),
    dtrs.DecisionTreeClassifier(max_leaf_nodes=25, monotonic_cst=[-1, 1, 0, 0, 0]),
    dtrs.ID3Classifier(max_depth=3),
]


def customers(seed=0, rows=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "calls": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 6, rows)),
            "income": rng.lognormal(3, 1, rows).round(2),
            "job": rng.choice(JOBS, rows),
            "owner": rng.random(rows) < 0.4,
        }
    )
    chance = 0.05 + 0.3 * (X.age > 60) + 0.3 * X.job.isin(["student", "nurse"]) * ~X.owner
    chance += 0.25 * (X.calls.fillna(9) > 3)
    return X, np.where(rng.random(rows) < chance, "yes", "no")


def meets(rule, X):
    """Apply a rule as a reader would, for whom a gap meets only "missing"."""
    met = np.ones(len(X), bool)
    for part in rule.split(" and "):
        test = part.strip("()").removesuffix(" or missing")
        name = next(word for word in test.split() if word in X)
        if test.endswith("missing"):
            met &= X[name].isna() != (" not " in test)
            continue
        code = re.sub(r"\{(.*)\}", r"[\1]", test.replace(" = ", " == "))
        code = re.sub("|".join(JOBS), lambda job: repr(job[0]), code)
        met &= X.eval(code) | (X[name].isna() & ("or missing" in part))
    return met


@pytest.mark.parametrize("tree", TREES, ids=str)
def test_figures_are_those_of_the_real_rows(tree):
    (X, y), (X_later, y_later) = customers(), customers(1, 400)
    table = pd.DataFrame(tree.fit(X, y).segments(X_later, y_later))
    assert list(table) == [
        *("node", "rule", "n", "share", "events", "rate", "rate_low", "rate_high", "lift"),
        *("cumulative_share", "cumulative_gain", "holdout_n", "holdout_rate", "sql"),
    ]
    assert len(table) == tree.get_n_leaves() and table.rate.dropna().is_monotonic_decreasing

    def by_leaf(X, y):
        groups = pd.Series(y == "yes").groupby(tree.apply(X))
        return groups.agg(["size", "sum", "mean"]).reindex(table.node)

    real, later = by_leaf(X, y), by_leaf(X_later, y_later)
    assert_array_equal(table.n, real["size"].fillna(0))
    assert_array_equal(table.events, real["sum"].fillna(0))
    assert_allclose(table.rate, real["mean"])
    assert_allclose(table.share, table.n / len(y))
    assert_allclose(table.lift, real["mean"] / np.mean(y == "yes"))
    assert_allclose(table.cumulative_share, table.n.cumsum() / len(y))
    assert_allclose(table.cumulative_gain, table.events.cumsum() / np.sum(y == "yes"))
    assert_array_equal(table.holdout_n, later["size"].fillna(0))
    assert_allclose(table.holdout_rate, later["mean"])
    for row in table[table.n > 0].itertuples():
        interval = binomtest(row.events, row.n).proportion_ci(method="wilson")
        assert_allclose([row.rate_low, row.rate_high], interval, atol=1e-12)


@pytest.mark.parametrize("tree", TREES, ids=str)
def test_words_select_each_leafs_rows_and_sql_does_so_for_any_row(tree):
    X, y = customers()
    table = tree.fit(X, y).segments(dialect="sqlite")
    odd = X.astype({"age": float}).assign(age=X.age + 0.25, job=X.job.replace("admin", "pilot"))
    odd = odd.mask(np.random.default_rng(0).random(X.shape) < 0.1).astype({"owner": "boolean"})
    database = sqlite3.connect(":memory:")
    odd.to_sql("t", database, index_label="id")
    leaves, odd_leaves = tree.apply(X), tree.apply(odd)
    for node, rule, sql in zip(table["node"], table["rule"], table["sql"], strict=True):
        assert_array_equal(meets(rule, X), leaves == node, rule)
        selected = [row for (row,) in database.execute(f"SELECT id FROM t WHERE {sql}")]
        assert_array_equal(selected, np.flatnonzero(odd_leaves == node))
        assert not re.search(r"not in|!=|unseen|(age|calls) \S+ \d+\.", rule)
        assert all("calls" in part for part in rule.split(" and ") if "missing" in part)
    database.close()


def rules_of(values, y=(0, 0, 1, 1), **parameters):
    tree = dtrs.DecisionTreeRegressor(**parameters).fit(pd.DataFrame({"x": values}), y)
    return tree.segments()["rule"][::-1]


DAYS = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05", "2024-01-09"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 60, 61, 99], ["x <= 60", "x > 60"]),
        ([-9.0, -3.0, -2.0, 4.0], ["x <= -3", "x > -3"]),
        ([1.0, 60.0, 61.0, 99.5], ["x <= 60.5", "x > 60.5"]),
        ([1, 60, 61, None], ["x <= 60", "x > 60 or missing"]),
        ([1, 2, None, None], ["x is not missing", "x is missing"]),
        (2**60 + np.arange(4), [f"x <= {2**60 + 1}", f"x > {2**60 + 1}"]),
        ([False, False, True, True], ["x = False", "x = True"]),
        (DAYS, ["x <= 2024-01-03", "x > 2024-01-03"]),
        (DAYS + pd.Timedelta("9h"), ["x <= 2024-01-03 21:00", "x > 2024-01-03 21:00"]),
        (
            (DAYS + pd.Timedelta("21h")).tz_localize("Asia/Tokyo"),
            ["x <= 2024-01-04 00:00 UTC", "x > 2024-01-04 00:00 UTC"],
        ),
        (DAYS.date, ["x <= 2024-01-03", "x > 2024-01-03"]),
        (pd.to_timedelta([0, 1, 2, 3], "m"), ["x <= 0:01:00", "x > 0:01:00"]),
        (["a", "a", "b", "b"], ["x = a", "x = b"]),
        (["a, b", "a, b", "c or d", "c or d"], ["x = 'a, b'", "x = 'c or d'"]),
        (pd.Categorical(list("abgh"), list("abcdefgh"), True), ["x in {a, b, c, d}"]),
        (pd.Categorical(list("afgh"), list("abcdefgh"), True), ["x from a to f"]),
    ],
)
def test_plain_words(values, expected):
    assert rules_of(values)[: len(expected)] == expected


def test_bounds_on_one_column_merge():
    assert rules_of([1, 2, 3, 7], [0, 1, 2, 3]) == ["x <= 1", "x = 2", "2 < x <= 5", "x > 5"]
    assert rules_of([1, 2, 3, 7], [1, 1, 1, 1]) == ["all rows"]


def test_a_rare_level_is_not_named():
    values = ["a"] * 20 + ["b"] * 30 + ["Secret"]
    assert rules_of(values, [0] * 20 + [1] * 31) == ["x = a", "x != a"]


def test_a_saved_tree_takes_the_names_that_it_lacks_from_later_rows():
    X = pd.DataFrame({"job": JOBS * 20, "age": 30.0 + np.arange(100) % 2})
    y = (X.job == "nurse") & (X.age > 30)
    tree = dtrs.DecisionTreeClassifier().fit(X, y)
    rules = ["job = nurse and age > 30", "job in {admin, farmer, retired, student}"]
    assert tree.segments()["rule"][:2] == rules
    assert b"farmer" not in pickle.dumps(tree)
    loaded = pickle.loads(pickle.dumps(tree))
    assert loaded.segments()["rule"][:2] == [rules[0], "job != nurse"]
    assert loaded.segments(X, y)["rule"][:2] == rules
    lacking = X.replace("farmer", "pilot")
    assert loaded.segments(lacking, y)["rule"][1] == "job != nurse"


def test_a_file_of_the_first_format_speaks_of_every_gap():
    tree = dtrs.load(ROOT / "tests/serving/golden/1/DecisionTreeClassifier.dtrs")
    plain = dict(zip(tree.segments()["node"], tree.segments()["rule"], strict=True))
    exact = tree.rules()
    for node, rule in zip(exact["node"], exact["rule"], strict=True):
        assert plain[node].count("missing") == rule.count("missing")


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_a_regressor_has_means_and_deviations(criterion):
    X, _ = customers()
    y = X.pop("income") + X.age
    tree = dtrs.DecisionTreeRegressor(criterion=criterion, max_depth=3).fit(X, y)
    table = pd.DataFrame(tree.segments(X[:300], y[:300]))
    groups = y.groupby(tree.apply(X))
    assert table["mean"].is_monotonic_decreasing and "rate" not in table
    assert_allclose(table["mean"], groups.mean()[table.node])
    assert_allclose(table.sd, groups.std(ddof=0)[table.node])
    assert_allclose(table.cumulative_gain, groups.sum()[table.node].cumsum() / y.sum())
    later = y[:300].groupby(tree.apply(X[:300])).mean()
    assert_allclose(table.holdout_mean, later.reindex(table.node))


def test_sample_weights_are_shown_beside_the_rows():
    X, y, weights = [[0], [0], [1], [1]], ["a", "b", "b", "b"], [1, 3, 2, 2]
    tree = dtrs.DecisionTreeClassifier().fit(X, y, weights)
    table = tree.segments(X, y, sample_weight=[1, 1, 0, 5])
    shown = [list(table[name]) for name in ("n", "weight", "rate", "holdout_n", "holdout_rate")]
    assert shown == [[2, 2], [4, 4], [0.25, 0], [2, 1], [0.5, 0]]


def test_blended_rows_count_in_parts():
    X, y = customers()
    table = dtrs.C45Classifier().fit(X, y).segments(X, y)
    assert table["n"].sum() == pytest.approx(len(y)) and "weight" not in table
    assert table["events"].sum() == pytest.approx(np.sum(y == "yes"))
    assert len(y) - X.calls.isna().sum() <= table["holdout_n"].sum() < len(y)


def test_the_event_is_the_rarest_class_unless_named():
    X, y = [[0], [0], [0], [1], [1], [2]], list("aaabbc")
    tree = dtrs.DecisionTreeClassifier(class_weight={"c": 50}).fit(X, y)
    assert [tree.segments(event=event)["n"][0] for event in (None, "a", "b")] == [1, 3, 2]
    outputs = dtrs.DecisionTreeClassifier().fit(X, np.c_[y, list("yxxxxx")])
    assert outputs.segments(output=1)["rate"][0] == pytest.approx(1 / 3)


def test_bad_input_is_named():
    X, y = [[0], [1]], ["no", "yes"]
    tree = dtrs.DecisionTreeClassifier().fit(X, y)
    for arguments, message in [
        ({"event": "Yes"}, "'Yes' is not a class. The classes are 'no', 'yes'"),
        ({"X": X}, "both X and y"),
        ({"X": X, "y": ["No", "Yes"]}, "y has 'No', which is not a class"),
        ({"X": X, "y": ["no", "Yes"]}, "y has 'Yes', which is not a class, and no row of 'yes'"),
        ({"output": 1}, "output"),
    ]:
        with pytest.raises(ValueError, match=message):
            tree.segments(**arguments)
    with pytest.raises(ValueError, match="predicts numbers"):
        dtrs.DecisionTreeRegressor().fit(X, [0, 1]).segments(event=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "layout",
    [np.array, np.asfortranarray, lambda X: X[::-1], lambda X: list(X.T), sparse.csr_array],
)
def test_a_single_gap_or_fraction_is_found_in_any_layout(layout, dtype):
    rng = np.random.default_rng(0)
    X = rng.integers(-5, 5, (100_003, 4)).astype(dtype)
    tree = dtrs.DecisionTreeRegressor().fit(X[:200], X[:200].sum(axis=1))._model.tree.core
    X[-1, 0], X[70_000, 1], X[0, 2], X[1:3, 3] = np.nan, -2.5, 1e-30, [np.inf, 1e30]
    table = layout(X)
    if sparse.issparse(table):
        table = table.data.astype(float), table.indices, table.indptr.astype(np.int64), 4
    with tuned(parallel_cells=1):
        scan = _native.scan_tested_columns(tree, table, 2)
    assert scan == {"tested": [0, 1, 2, 3], "without_gaps": [1, 2, 3], "whole": [0, 3]}
