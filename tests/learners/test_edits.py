"""`pruned(nodes=)`, `refitted`, and what all edits of a fitted tree share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dtrs
from dtrs import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from tests.learners.editing import (
    COSTS,
    JOBS,
    assert_is_monotonic,
    assert_is_ordinary,
    conditions,
    every_tree,
    outputs,
    problem,
)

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


# Several edits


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
