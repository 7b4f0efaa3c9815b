"""Text, rules, pictures, SQL and exported Python cost what they show."""

import sqlite3
import tracemalloc
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dtrs
from dtrs.export._dialects import Dialect
from tests.support import noisy

CLASSES = 1000


@cache
def many_classes():
    X = np.arange(3.0 * CLASSES)[:, np.newaxis]
    return dtrs.DecisionTreeClassifier(splitter="random", random_state=0).fit(X, X[:, 0] // 3)


@pytest.mark.parametrize(
    "show",
    [
        lambda tree: tree.to_text(2),
        lambda tree: tree.to_dot(2),
        lambda tree: dtrs.tree.export_text(tree, max_depth=2),
        lambda tree: dtrs.tree.export_graphviz(tree, max_depth=2, filled=True),
        lambda tree: tree.plot(max_depth=2, highlight=[5.0]),
        lambda tree: tree.rules(),
        lambda tree: tree.to_sql("t"),
        lambda tree: tree.to_sql("t", output="proba"),
        lambda tree: tree.to_python(),
    ],
    ids=[
        "text",
        "dot",
        "export_text",
        "export_graphviz",
        "plot",
        "rules",
        "sql",
        "proba",
        "python",
    ],
)
def test_no_table_of_nodes_by_classes(show):
    show(dtrs.DecisionTreeClassifier().fit([[0], [9]], [0, 1]))  # Imports are not counted.
    tree = many_classes().pruned(max_leaves=10**6)  # A copy that has cached nothing.
    tracemalloc.start()
    show(tree)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tree.tree_.node_count * CLASSES * 8 / 4


@pytest.mark.parametrize("max_leaf_nodes", [None, 20])
@pytest.mark.parametrize("classes", [(2,), (9,), (3, 7)])
def test_one_node_at_a_time_agrees_with_the_tables(classes, max_leaf_nodes):
    X, y = noisy(150)
    labels = np.column_stack([(3 * y).astype(int) % count for count in classes]).squeeze()
    model = dtrs.DecisionTreeClassifier(min_samples_leaf=4, max_leaf_nodes=max_leaf_nodes)
    tree = model.fit(X, labels, sample_weight=1 + X[:, 0] ** 2).tree_
    nodes = range(tree.node_count)
    assert_allclose([tree._view.value_of(node) for node in nodes], tree.value, rtol=1e-13)
    assert repr([tree._view.core.branches_of(node) for node in nodes]) == repr(
        tree._view.core.branches()
    )
    rules = model.rules()
    assert_allclose(rules["confidence"], tree.value[rules["node"]].max(axis=2).squeeze())


def ordered(rows):
    rng = np.random.default_rng(0)
    codes, names = rng.integers(0, rows // 4, rows), [f"g{-k}" for k in range(rows // 4)]
    codes[::9] = -1
    X = pd.DataFrame({"g": pd.Categorical.from_codes(codes, names, ordered=True)})
    X["x"] = rng.normal(size=rows)
    return X, rng.normal(size=rows)[codes] + X.x


@pytest.mark.parametrize(
    "show",
    [
        lambda tree: tree.to_text().replace("    ", ""),
        lambda tree: tree.to_dot(),
        lambda tree: "".join(tree.rules()["rule"]),
        lambda tree: tree.to_sql("t").replace("  ", ""),
        lambda tree: tree.to_python().replace("  ", ""),
    ],
    ids=["text", "dot", "rules", "sql", "python"],
)
def test_ordered_levels_do_not_multiply_the_length(show):
    small, large = (show(dtrs.DecisionTreeRegressor().fit(*ordered(rows))) for rows in (200, 800))
    assert len(large) < 6 * len(small)


def test_a_long_run_of_ordered_levels_is_written_as_its_ends():
    X = pd.DataFrame({"g": pd.Categorical(range(20), range(19, -1, -1), ordered=True)})
    tree = dtrs.DecisionTreeClassifier().fit(X, np.arange(20) < 2)
    assert tree.to_text().startswith("if g in {1, 0}:")
    assert tree.rules()["rule"] == ["g in {19, ..., 2} or g is missing or unseen", "g in {1, 0}"]


@pytest.mark.parametrize(
    "model", [dtrs.DecisionTreeRegressor(), dtrs.RandomForestRegressor(3, random_state=0)], ids=repr
)
def test_sql_that_compares_ranks_is_the_model(model):
    X, y = ordered(200)
    sql = model.fit(X, y).to_sql("t", "sqlite")
    rows = X.astype({"g": object}).assign(x=X.x.to_numpy()[::-1])
    rows.loc[::7, "g"] = "unseen"
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database, index=False)
        assert_allclose([row[-1] for row in database.execute(sql)], model.predict(rows))
    assert "dtrs_rank_0" in sql


@pytest.mark.parametrize(
    "model",
    [
        dtrs.DecisionTreeClassifier(min_samples_leaf=3),
        dtrs.C45Classifier(),
        dtrs.RandomForestClassifier(3, random_state=0),
        dtrs.AdaBoostClassifier(
            dtrs.DecisionTreeClassifier(max_depth=4), n_estimators=3, random_state=0
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_python_with_ranks_and_many_classes_is_the_model(model):
    X, y = ordered(200)
    source = model.fit(X, pd.qcut(y, 20, labels=False)).to_python()
    assert "_dense({" in source
    assert "_LEVELS_0" in source or isinstance(model, dtrs.C45Classifier)
    rows = X.astype({"g": object}).assign(x=X.x.to_numpy()[::-1])
    rows.loc[::7, "g"] = "unseen"
    module, records = {}, rows.to_dict("records")
    exec(source, module)
    assert [module["predict"](row) for row in records] == model.predict(rows).tolist()
    probabilities = [list(module["predict_proba"](row).values()) for row in records]
    assert_allclose(probabilities, model.predict_proba(rows), rtol=1e-12)


def test_sql_probabilities_visit_only_the_leaves_of_each_class(monkeypatch):
    written, double = [], Dialect.double
    monkeypatch.setattr(Dialect, "double", lambda self, x: written.append(x) or double(self, x))
    tree = many_classes()
    tree.to_sql("t", output="proba")
    assert len(written) < 20 * tree.tree_.node_count
