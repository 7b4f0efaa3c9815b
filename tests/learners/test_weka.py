"""The trees and probabilities of Weka's J48 and Id3."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from benchmarks import tables
from benchmarks.learners import WEKA_JAR, run_j48
from tests.learners.helpers import assert_same_nodes, preorder
from tests.shared_data import needs_shared, reference_result, reference_table

pytestmark = needs_shared
needs_weka = pytest.mark.skipif(not WEKA_JAR.exists(), reason="needs Debian's weka")

SETTINGS = {"pruned": {}, "unpruned": {"prune": False}, "no_raising": {"subtree_raising": False}}
J48_TABLES = [
    *("weather.nominal", "weather.numeric", "contact-lenses", "iris", "vote", "hypothyroid", "car"),
    *("diabetes", "labor", "mushroom-filled", "soybean"),
]
ID3_TABLES = [
    *("weather.nominal", "contact-lenses", "car"),
    *("vote-complete", "soybean-complete", "mushroom-filled"),
]


def flatten(node, names, classes):
    children = node.get("children", [])
    feature = names.index(node["feature"]) if children else None
    yield feature, node.get("threshold"), len(children), np.array(node["class_weights"])[classes]
    for child in children:
        yield from flatten(child, names, classes)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", J48_TABLES)
def test_c45_is_j48(name, setting):
    (X, y), expected = reference_table(name), reference_result(f"j48/{name}.{setting}")
    model = dtrs.C45Classifier(**SETTINGS[setting]).fit(X, y)
    classes = list(map(expected["classes"].index, model.classes_))
    assert_same_nodes(preorder(model), flatten(expected["tree"], list(X), classes))
    proba = model.predict_proba(X)
    assert_allclose(proba, np.array(expected["probabilities"])[:, classes], atol=1e-12)
    # Of tied classes, Weka takes the first declared and dtrs the first in sorted order.
    second, first = np.sort(proba)[:, -2:].T
    untied = first > second + 1e-6
    assert_array_equal(model.predict(X)[untied], np.array(expected["predictions"])[untied])


@pytest.mark.parametrize("name", ID3_TABLES)
def test_id3_is_wekas(name):
    (X, y), expected = reference_table(name), reference_result(f"id3/{name}")
    model = dtrs.ID3Classifier().fit(X, y)
    assert_array_equal(model.predict(X), expected["predictions"])
    assert (model.get_n_leaves(), model.tree_.node_count) == (expected["leaves"], expected["size"])


def assert_j48_agrees(X, y):
    model = dtrs.C45Classifier().fit(X, y)
    report = run_j48(X, y, X[:1], y[:1])
    size = [int(re.search(rf"{what} *:\s*(\d+)", report)[1]) for what in ("Leaves", "the tree")]
    assert [model.get_n_leaves(), model.tree_.node_count] == size
    correct = int(re.search(r"Correctly Classified Instances +(\d+)", report)[1])
    assert (model.predict(X) == y).sum() == correct


@needs_weka
def test_glass_differs_only_by_j48s_least_gap_between_values():
    X, y = reference_table("glass")
    stretched = X.assign(RI=(X["RI"] * 1e5).round())
    assert_j48_agrees(stretched, y)
    plain, other = (dtrs.C45Classifier().fit(table, y).apply(table) for table in (X, stretched))
    assert_array_equal(plain, other)


@needs_weka
@pytest.mark.parametrize("name", ["adult", "bank_marketing", "credit_g", "letter", "titanic"])
def test_j48_on_other_tables(name):
    X, y, _ = tables.load(name, 4000)
    X = X.astype(dict.fromkeys(tables.string_columns(X), "category"))
    assert_j48_agrees(X, pd.Series(y, X.index, "category"))
