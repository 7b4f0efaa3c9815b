"""`costs` changes the answers, and leaves the probabilities true."""

import pickle
import shutil
import sqlite3
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import dtrs
from tests.cluster.in_process import fit_in_blocks

RNG = np.random.default_rng(1)
X = RNG.normal(size=(600, 3))
SCORE = X[:, 0] + X[:, 1] + RNG.normal(size=600)
LABELS = {2: (SCORE > 1).astype(int), 3: np.digitize(SCORE, [-1, 1])}
LABELS[6] = np.digitize(SCORE, [-2, -1, 0, 1, 2])
COSTS = {
    2: np.array([[0, 1], [4.7, 0]]),
    3: np.array([[0, 1.1, 2.3], [0.7, 0, 1.3], [9.1, 5.9, 0]]),
    6: RNG.uniform(1, 9, (6, 6)) * (1 - np.eye(6)),
}

FEW = {"n_estimators": 8, "max_depth": 3, "random_state": 0}
TREES = {
    "tree": dtrs.DecisionTreeClassifier(max_depth=4),
    "pruned": dtrs.DecisionTreeClassifier(ccp_alpha="cv"),
    "extra tree": dtrs.ExtraTreeClassifier(max_depth=5, random_state=0),
    "id3": dtrs.ID3Classifier(max_depth=4),
    "c45": dtrs.C45Classifier(min_samples_leaf=15),
}
ENSEMBLES = {
    "forest": dtrs.RandomForestClassifier(**FEW),
    "extra trees": dtrs.ExtraTreesClassifier(**FEW),
    "boosting": dtrs.GradientBoostingClassifier(**FEW),
    "from init": dtrs.GradientBoostingClassifier(init=LogisticRegression(), **FEW),
    "histogram": dtrs.HistGradientBoostingClassifier(max_iter=8, random_state=0),
}


def cheapest(proba, costs):
    return (proba @ np.asarray(costs)).argmin(axis=1)


@pytest.mark.parametrize("n_classes", LABELS)
@pytest.mark.parametrize("kind", [*TREES, *ENSEMBLES])
def test_the_cheapest_class_is_predicted_from_true_probabilities(kind, n_classes):
    plain, y, costs = {**TREES, **ENSEMBLES}[kind], LABELS[n_classes], COSTS[n_classes]
    model = clone(plain).set_params(costs=costs).fit(X, y)
    proba, predicted = model.predict_proba(X), model.predict(X)
    assert_array_equal(predicted, cheapest(proba, costs))
    assert (predicted != proba.argmax(axis=1)).any()
    assert_array_equal(model.predict(X[:3]), predicted[:3])
    assert [model.predict_one(list(row)) for row in X[:60]] == predicted[:60].tolist()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)
    if kind in ENSEMBLES:
        assert_array_equal(proba, clone(plain).fit(X, y).predict_proba(X))
    else:
        for tree in (model, model.pruned(max_leaves=3)):
            leaves = tree.apply(X)
            rates = pd.crosstab(leaves, y, normalize="index").loc[leaves]
            assert_array_equal(tree.predict_proba(X), rates)
            rules = tree.rules()
            by_leaf = dict(zip(rules["node"], rules["prediction"], strict=True))
            assert [by_leaf[leaf] for leaf in leaves] == tree.predict(X).tolist()
    if hasattr(model, "staged_predict"):
        for stage, chances in zip(
            model.staged_predict(X), model.staged_predict_proba(X), strict=True
        ):
            assert_array_equal(stage, cheapest(chances, costs))


@pytest.mark.parametrize(
    "costs",
    [[[0, 0], [1, 0]], [[0, 1], [0, 0]], [[3, 1], [0, 1]], [[2, 1], [5, 0]], [[1, 2], [9, 3]]],
)
@pytest.mark.parametrize("kind", ["tree", "histogram"])
def test_free_errors_and_dear_right_answers(kind, costs):
    model = clone({**TREES, **ENSEMBLES}[kind]).set_params(costs=costs).fit(X, LABELS[2])
    proba, predicted = model.predict_proba(X), model.predict(X)
    assert_allclose(proba[:, 1].mean(), LABELS[2].mean(), atol=0.02)
    expected = proba @ costs
    assert_allclose(expected[np.arange(600), predicted], expected.min(axis=1))
    module = {}
    exec(model.to_python(), module)
    assert [module["predict"](row) for row in X.tolist()] == predicted.tolist()
    with sqlite3.connect(":memory:") as database:
        pd.DataFrame(X, columns=["x0", "x1", "x2"]).to_sql("t", database)
        rows = database.execute(model.to_sql("t", "sqlite")).fetchall()
    database.close()
    assert [row[-1] for row in rows] == predicted.tolist()


def test_a_dict_by_label_is_saved_and_a_later_change_leaves_the_model(tmp_path):
    y, costs = np.array(["good", "bad"])[LABELS[2]], {("bad", "good"): 4.7}
    model = dtrs.DecisionTreeClassifier(max_depth=3, costs=costs).fit(X, y)
    same = dtrs.DecisionTreeClassifier(max_depth=3, costs=[[0, 4.7], [1, 0]]).fit(X, y)
    model.save(tmp_path / "tree.dtrs")
    loaded = dtrs.load(tmp_path / "tree.dtrs")
    assert loaded.costs == costs
    assert loaded.to_text() == model.set_params(costs=None).to_text() == same.to_text()


def test_out_of_bag_score_is_of_the_cheapest_classes():
    forest = dtrs.RandomForestClassifier(30, oob_score=True, costs=COSTS[2], random_state=0)
    forest.fit(X, LABELS[2])
    right = cheapest(forest.oob_decision_function_, COSTS[2]) == LABELS[2]
    assert forest.oob_score_ == right.mean()


def test_adaboost_counts_the_votes_that_a_tree_with_costs_gives():
    stump = dtrs.DecisionTreeClassifier(max_depth=1, costs=[[0, 1], [2, 0]])
    model = dtrs.AdaBoostClassifier(stump, n_estimators=1).fit(X, LABELS[2])
    assert_array_equal(model.predict(X), model.estimators_[0].predict(X))


def test_monotonic_constraints_hold_and_weights_stay_real():
    model = dtrs.DecisionTreeClassifier(monotonic_cst=[1, 0, 1], costs=COSTS[2]).fit(X, LABELS[2])
    assert (model.predict_proba(X + np.array([0, 0, 0.5])) >= model.predict_proba(X))[:, 1].all()
    assert_array_equal(model.tree_.weighted_n_node_samples, model.tree_.n_node_samples)


def test_held_out_rows_prune_by_their_cost():
    y, costs = LABELS[3], COSTS[3]
    model = dtrs.DecisionTreeClassifier(max_depth=5, costs=costs).fit(X[:300], y[:300])

    def cost(tree):
        return costs[y[300:], tree.predict(X[300:])].sum()

    others = [cost(model.pruned(max_leaves=leaves)) for leaves in range(1, 20)]
    assert cost(model.pruned(X=X[300:], y=y[300:])) <= min(others) + 1e-9


@pytest.mark.parametrize(("cost", "n_leaves"), [(2, 2), (1000, 1)])
def test_cross_validation_keeps_no_split_that_changes_no_answer(cost, n_leaves):
    x = np.repeat([[0], [1], [2]], 100, axis=0)
    y = np.arange(300) % 100 < np.repeat([10, 20, 90], 100)
    model = dtrs.DecisionTreeClassifier(costs={(True, False): cost}, ccp_alpha="cv").fit(x, y)
    assert model.get_n_leaves() == n_leaves
    assert model.set_params(ccp_alpha=model.ccp_alpha_).fit(x, y).get_n_leaves() == n_leaves


def test_the_split_table_measures_as_the_learner_did():
    model = dtrs.DecisionTreeClassifier(max_depth=3, costs=COSTS[3]).fit(X, LABELS[3])
    table = pd.DataFrame(model.split_table(X, LABELS[3]))
    assert_array_equal(table[table["chosen"]]["gain"], table.groupby("node")["gain"].max())


@pytest.mark.parametrize(
    "params", [{"ccp_alpha": 0.01}, {"class_weight": {0: 2}}, {"monotonic_cst": [1, 0, 1]}]
)
def test_dask_grows_the_same_tree(params):
    import dtrs.dask

    params = {"max_depth": 4, "costs": {(1, 0): 5}, **params}
    local = dtrs.DecisionTreeClassifier(**params).fit(X, LABELS[2])
    spread = fit_in_blocks(dtrs.dask.DecisionTreeClassifier(**params), X, LABELS[2], cuts=[250])
    assert spread.to_text() == local.to_text()
    assert_allclose(spread.predict_proba(X), local.predict_proba(X))


_RPART = """
library(rpart)
rows <- read.csv("rows.csv")
loss <- as.matrix(read.table("loss.txt"))
tree <- rpart(factor(y) ~ ., rows, parms = list(loss = loss), cp = 1e-9, xval = 0, maxdepth = 4,
              minsplit = 60, minbucket = 20)
write(as.integer(predict(tree, type = "class")) - 1, "classes.txt", 1)
write(predict(tree)[, 1], "rates.txt", 1)
write.table(cbind(tree$cptable[, 2] + 1, tree$cptable[, 3] * tree$frame$dev[1] / nrow(rows)),
            "path.txt", row.names = FALSE, col.names = FALSE)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R and its package rpart")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_tree_and_its_pruning_are_rparts(n_classes, tmp_path):
    y, costs = LABELS[n_classes], COSTS[n_classes]
    pd.DataFrame(X).assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    np.savetxt(tmp_path / "loss.txt", costs)
    (tmp_path / "fit.R").write_text(_RPART, encoding="utf-8")
    subprocess.run(["Rscript", "fit.R"], check=True, cwd=tmp_path)
    limits = {"max_depth": 4, "min_samples_split": 60, "min_samples_leaf": 20}
    # Both prune the splits that save no cost.
    model = dtrs.DecisionTreeClassifier(costs=costs, ccp_alpha=1e-9, **limits).fit(X, y)
    assert_array_equal(model.predict(X), np.loadtxt(tmp_path / "classes.txt"))
    assert_allclose(model.predict_proba(X)[:, 0], np.loadtxt(tmp_path / "rates.txt"), atol=1e-6)
    for leaves, cost in np.loadtxt(tmp_path / "path.txt"):
        assert_allclose(costs[y, model.pruned(max_leaves=int(leaves)).predict(X)].mean(), cost)


@pytest.mark.parametrize("kind", ["tree", "c45", "forest", "histogram"])
@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ({(1, "no"): 2}, "the class 'no', which y does not have. It has 0, 1"),
        ({1: 2}, "pairs, not 1"),
        ({(1, 0): -2}, r"\(1, 0\) has -2"),
        ({(1, 0): "5"}, r"\(1, 0\) has '5'"),
        ([[0, np.inf], [1, 0]], r"\(0, 1\) has inf"),
        ([[0, 1], [np.nan, 0]], r"\(1, 0\) has nan"),
        (np.ones((3, 3)), r"shape \(3, 3\).* 2 classes"),
        ([[0, 1], [1]], "square array of numbers"),
        ([[1, 1], [2, 2]], "same cost"),
        (pd.DataFrame(np.eye(2)), "a square array"),
    ],
)
def test_bad_costs_are_named(kind, costs, cause):
    with pytest.raises(ValueError, match=cause):
        clone({**TREES, **ENSEMBLES}[kind]).set_params(costs=costs).fit(X, LABELS[2])


def test_what_costs_cannot_serve_is_refused():
    tree = dtrs.DecisionTreeClassifier(costs=COSTS[2])
    with pytest.raises(ValueError, match="single output"):
        tree.fit(X, np.column_stack([LABELS[2]] * 2))
    with pytest.raises(ValueError, match="decides by `costs`"):
        tree.fit(X, LABELS[2]).to_sklearn()
