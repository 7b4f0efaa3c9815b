"""Editing a fitted tree: `pruned(nodes=)`, `regrown`, `rounded` and `refitted`."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

import dtrs
from dtrs import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

JOBS = ["admin", "farmer", "nurse", "retired", "student"]
COSTS = {("yes", "no"): 4}


def customers(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "calls": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 9, rows)),
            "income": rng.lognormal(8, 1, rows),
            "job": rng.choice(JOBS, rows),
            "joined": pd.Timestamp("2019-01-01")
            + pd.to_timedelta(rng.integers(0, 1500, rows), "D"),
            "grade": pd.Categorical.from_codes(rng.integers(0, 5, rows), list("EDCBA"), True),
        }
    )
    score = (X.age > 57) + X.job.isin(["student", "nurse"]) * (X.income < 4321)
    return X, np.asarray(score + 0.7 * (X.calls.fillna(9) > 3) + rng.gamma(2, 0.3, rows))


def problem(tree, seed=0, rows=600):
    X, y = customers(seed, rows)
    return X, np.where(y > 2, "yes", "no") if is_classifier(tree) else y


RISING = {"age": 1, "income": -1}
CART = [
    DecisionTreeClassifier(max_depth=5),
    DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=14, class_weight="balanced"),
    DecisionTreeClassifier(ccp_alpha=0.004, costs=COSTS),
    DecisionTreeClassifier(max_depth=5, monotonic_cst=RISING, costs=COSTS),
    DecisionTreeClassifier(min_weight_fraction_leaf=0.03, min_impurity_decrease=0.002, max_bins=9),
    DecisionTreeRegressor(ccp_alpha="cv"),
    DecisionTreeRegressor(min_samples_leaf=0.03, monotonic_cst=RISING),
    DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
    DecisionTreeRegressor(criterion="poisson", max_depth=4),
    dtrs.ExtraTreeRegressor(max_depth=5, random_state=0),
]
MULTIWAY = [ID3Classifier(max_depth=4), C45Classifier(), C45Classifier(costs=COSTS)]
every_cart = pytest.mark.parametrize("tree", CART, ids=str)
every_tree = pytest.mark.parametrize("tree", CART + MULTIWAY, ids=str)


def outputs(tree, X):
    return tree.predict_proba(X) if is_classifier(tree) else tree.predict(X)


def conditions(tree, node=0):
    return [branch["condition"]["text"] for branch in find(tree, node)["children"]]


def find(tree, node):
    pending = [tree.to_dict()]
    while (found := pending.pop())["node"] != node:
        pending.extend(found["children"])
    return found


def assert_is_ordinary(tree, X, y):
    """Its counts are those of the rows, and its file, code and SHAP values agree with it."""
    later, _ = customers(9, 100)
    if not isinstance(tree, C45Classifier):
        table = tree.segments(X, y)
        assert_array_equal(table["n"], table["holdout_n"])
        name = "rate" if is_classifier(tree) else "mean"
        assert_allclose(table[name], table[f"holdout_{name}"])
    loaded = pickle.loads(pickle.dumps(tree))
    assert loaded.to_text() == tree.to_text()
    assert_array_equal(outputs(loaded, later), outputs(tree, later))
    names = {}
    exec(tree.to_python(), names)
    assert [names["predict"](row) for row in later.to_dict("records")] == list(tree.predict(later))
    explained = tree.shap_values(later).sum(axis=1) + tree.expected_value_
    assert_allclose(explained, outputs(tree, later), atol=1e-12)


def assert_is_monotonic(tree, X):
    for name, sign in RISING.items():
        grid = np.quantile(X[name], np.linspace(0, 1, 30))
        curves = np.array([outputs(tree, X[:60].assign(**{name: value})) for value in grid])
        assert (sign * np.diff(curves[..., 1] if curves.ndim > 2 else curves, axis=0) >= 0).all()


# pruned


@every_tree
def test_pruning_nodes_merges_just_their_rows(tree):
    X, y = problem(tree)
    X = X.fillna({"calls": 9})
    before = tree.fit(X, y).to_text()
    node = next(child for child in tree.tree_.children[0] if tree.tree_.children[child])
    smaller = tree.pruned(nodes=[tree.tree_.children[node][0], node, node])
    below = tree.decision_path(X)[:, [node]].toarray().ravel() > 0
    assert len(set(smaller.apply(X[below]))) == 1
    assert_array_equal(outputs(smaller, X[~below]), outputs(tree, X[~below]))
    assert_is_ordinary(smaller, X, y)
    assert tree.to_text() == before and tree.pruned(nodes=0).get_n_leaves() == 1


# refitted


@every_tree
@pytest.mark.parametrize("is_weighted", [False, True])
def test_refitting_on_the_training_rows_changes_nothing(tree, is_weighted):
    X, y = problem(tree)
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * 1.5 if is_weighted else None
    same = tree.fit(X, y, weights).refitted(X, y, sample_weight=weights)
    for name in ("feature", "n_node_samples", "weighted_n_node_samples", "impurity", "value"):
        assert_allclose(getattr(same.tree_, name), getattr(tree.tree_, name), atol=1e-12)
    assert_allclose(same.feature_importances_, tree.feature_importances_, atol=1e-12)
    assert_allclose(same.segments()["share"], tree.segments()["share"])


@every_tree
def test_refitting_on_few_rows_keeps_the_tests(tree):
    X, y = problem(tree)
    X_new, y_new = problem(tree, 1, 25)
    new = tree.fit(X, y).refitted(X_new, y_new)
    assert new.rules()["sql"] == tree.rules()["sql"]
    assert_array_equal(new.rules()["node"], tree.rules()["node"])
    assert new.tree_.n_node_samples[0] == 25 and np.isfinite(new.tree_.value).all()
    assert_is_ordinary(new, X_new, y_new)
    if tree.get_params().get("monotonic_cst"):
        assert_is_monotonic(new, X)


@pytest.mark.parametrize("cls", [DecisionTreeClassifier, C45Classifier])
def test_nodes_without_rows_predict_what_the_node_above_does(cls):
    X, y = np.arange(64.0)[:, np.newaxis], np.arange(64) // 8
    new = cls().fit(X, y).refitted(X[:1].repeat(4, axis=0), [1, 1, 1, 6])
    expected = np.tile([0, 0.75, 0, 0, 0, 0, 0.25, 0], (65, 1))
    assert_array_equal(new.predict_proba([*X, [np.nan]]), expected)
    assert_array_equal(new.tree_.value[:, 0], expected[: new.tree_.node_count])
    assert_array_equal(new.pruned(nodes=new.tree_.children[0]).predict_proba(X), expected[1:])
    assert_array_equal(new.refitted([[np.nan]], [2]).predict(X), [2] * 64)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_several_outputs_sparse_rows_and_any_scale(scale):
    rng = np.random.default_rng(0)
    X, y = sparse.random(200, 6, 0.5, "csr", rng=rng), scale * rng.normal(size=(200, 2))
    tree = DecisionTreeRegressor(max_depth=4).fit(X, y)
    for same in (tree.refitted(X, y), tree.regrown(X, y, 1), tree.rounded(X, y).regrown(X, y)):
        assert_allclose(same.predict(X), tree.predict(X))
        assert_allclose(same.feature_importances_, tree.feature_importances_)


# regrown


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


# rounded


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


@pytest.mark.parametrize(
    "tree",
    [
        dtrs.OptimizedTreeClassifier(max_leaf_nodes=8, effort=0.05, costs=COSTS),
        dtrs.OptimizedTreeRegressor(max_leaf_nodes=8, effort=0.05, shrinkage=10),
    ],
    ids=str,
)
def test_an_optimized_tree_is_edited_and_reported_as_any_other(tree, tmp_path):
    X, y = problem(tree)
    tree = clone(tree).fit(X, y).regrown(X, y, 0, "age", 50).pruned(nodes=[1])
    tree = tree.regrown(X, y, 1, "job").rounded(X, y)
    assert conditions(tree)[0].startswith("age <= 50")
    assert tree.get_n_leaves() <= 8
    assert_is_ordinary(tree, X, y)
    tree.report(tmp_path / "report.html", X, y)
    assert (
        tree.to_sql("data").count("WHEN")
        == (tmp_path / "report.html").read_text("utf-8").count("WHEN")
        > 0
    )


def test_a_given_threshold_moves_only_by_a_step():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=2).fit(X, y).regrown(X, y, 0, "income", 2987)
    assert conditions(tree.rounded(X, y))[1].startswith("income > 2987")
    assert conditions(tree.rounded(X, y, {"income": 500}))[1].startswith("income > 3000")
    with pytest.raises(ValueError, match="'income' leaves a side of node 0 empty"):
        tree.rounded(X, y, {"income": 1e9})


@pytest.mark.parametrize("name", ["x[1]", "x1"])
def test_an_arrays_column_has_the_names_that_text_and_sql_give_it(name):
    X, y = np.arange(12.0).reshape(6, 2), [0, 0, 0, 1, 1, 1]
    tree = DecisionTreeClassifier().fit(X, y).regrown(X, y, 0, name, 4)
    assert (tree.tree_.feature[0], tree.tree_.threshold[0]) == (1, 4)


def test_later_rows_may_lack_the_class_that_has_a_weight():
    X, y = problem(DecisionTreeClassifier())
    tree = DecisionTreeClassifier(max_depth=2, class_weight={"yes": 3}).fit(X, y)
    X, y = X[y == "no"], y[y == "no"]
    assert set(tree.refitted(X, y).predict(X)) == {"no"}
    assert tree.rules(X, y)["n"].sum() == len(y)
    assert tree.pruned(X=X, y=y).score(X, y) >= tree.score(X, y)
    with pytest.raises(ValueError, match="'Yes'"):
        tree.set_params(class_weight={"Yes": 3}).regrown(X, y)


def test_bad_input_is_named():
    X, y = problem(DecisionTreeClassifier())
    tree = DecisionTreeClassifier(max_depth=2, max_leaf_nodes=3, min_samples_leaf=20).fit(X, y)
    depths = tree.tree_.compute_node_depths()
    deep, shallow = depths.argmax(), next(leaf for leaf in tree.apply(X) if depths[leaf] == 2)
    elsewhere = tree.apply(X) != deep
    for edit, message in [
        (lambda: tree.pruned(nodes=[1, 5]), "no node 5. Its nodes are numbered 0 to 4"),
        (lambda: tree.pruned(nodes="1"), "no node '1'"),
        (lambda: tree.regrown(X, y, -1), "no node -1"),
        (lambda: tree.regrown(X, y, 0, "Age"), "no column 'Age'. Its columns are 'age', "),
        (lambda: tree.regrown(X, y, at=3), "needs a feature"),
        (
            lambda: tree.regrown(X, y, 0, "age", 200),
            "node 0 on column 'age' at 200 leaves a side em",
        ),
        (lambda: tree.regrown(X, y, 0, "calls", 99), "leaves a side empty"),
        (lambda: tree.regrown(X, y, 0, "job", JOBS), "leaves a side empty"),
        (lambda: tree.regrown(X, y, 0, "job", []), "leaves a side empty"),
        (lambda: tree.regrown(X, y, 0, "job", ["nurse", "pilot"]), "'pilot' is not a level"),
        (lambda: tree.regrown(X, y, 0, "job", 3), "3 is not a level of column 'job'"),
        (lambda: tree.regrown(X, y, 0, "grade", ["D", "B"]), "are ordered"),
        (lambda: tree.regrown(X, y, 0, "age", [20, 30]), "one threshold"),
        (lambda: tree.regrown(X, y, 0, "age", "old"), "'old' is not a threshold for column 'age'"),
        (lambda: tree.regrown(X, y, 0, "age", np.nan), "not a threshold"),
        (lambda: tree.regrown(X, y, 0, "joined", "soon"), "'soon' is not a threshold"),
        (lambda: tree.regrown(X, y, 0, "age", 18), "below min_samples_leaf"),
        (lambda: tree.regrown(X, y, deep, "age"), "exceed max_depth=2"),
        (lambda: tree.regrown(X, y, shallow, "age"), "exceed max_leaf_nodes=3"),
        (lambda: tree.regrown(X.assign(age=1), y, 0, "age"), "no split of node 0 on column 'age'"),
        (
            lambda: tree.regrown(X[elsewhere], y[elsewhere], deep),
            f"No row of X reaches node {deep}",
        ),
        (lambda: tree.refitted(X, np.where(y == "no", y, "maybe")), "the class 'maybe'"),
        (lambda: tree.refitted(X.drop(columns="age"), y), "age"),
        (lambda: tree.rounded(X, y, {"Age": 5}), "no column 'Age'"),
        (lambda: tree.rounded(X, y, {"age": 0}), "'age' must be a number above 0"),
        (lambda: tree.rounded(X, y, {"job": 1}), "'job', which has levels"),
        (lambda: tree.rounded(X, y, {"joined": 7}), "'joined' must be a positive timedelta"),
    ]:
        with pytest.raises(ValueError, match=message):
            edit()
