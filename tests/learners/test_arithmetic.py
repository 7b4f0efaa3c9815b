"""`split_table`, and the measures as functions."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mutual_info_score

import dtrs
from tests.learners.helpers import mixed_table, play_tennis
from tests.learners.test_reference import cases_of
from tests.reference import quinlan
from tests.support import classifier, noisy, regressor

GAINS = [0.247, 0.029, 0.152, 0.048]


def test_known_values():
    X, y = play_tennis()
    assert round(dtrs.entropy(y), 3) == 0.940
    assert round(dtrs.entropy([0] * 462 + [1] * 438), 4) == 0.9995
    assert dtrs.gini(y) == pytest.approx(90 / 196)
    assert [round(dtrs.information_gain(X[name], y), 3) for name in X] == GAINS
    assert [round(dtrs.gain_ratio(X[name], y), 3) for name in X] == [0.156, 0.019, 0.152, 0.049]
    assert dtrs.entropy(["a"]) == dtrs.gini([1, 1]) == dtrs.gain_ratio([7, 7], [0, 1]) == 0


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pa.array])
def test_gain_is_mutual_information(container):
    x, y = np.random.default_rng(0).integers(0, 6, (2, 500)).tolist()
    gain = dtrs.information_gain(container(x), container(y))
    assert gain == pytest.approx(mutual_info_score(x, y) / np.log(2))
    assert dtrs.gain_ratio(container(x), container(y)) == pytest.approx(gain / dtrs.entropy(x))


def test_missing_values_are_a_group_and_weights_count_as_rows():
    assert dtrs.information_gain(["a", "a", None, np.nan], [0, 0, 1, 1]) == pytest.approx(1)
    weighted = dtrs.gain_ratio(list("aab"), [0, 1, 1], sample_weight=[2, 1, 1])
    assert weighted == pytest.approx(dtrs.gain_ratio(list("aaab"), [0, 0, 1, 1]))


def test_bad_measures():
    for x, y, message in [([], [], "no labels"), ([1], [0, 1], "x has 1"), ([[1]], [0], "column")]:
        with pytest.raises(ValueError, match=message):
            dtrs.information_gain(x, y)


@pytest.mark.parametrize("cls", [dtrs.ID3Classifier, dtrs.C45Classifier])
def test_play_tennis(cls):
    X, y = play_tennis()
    table = pd.DataFrame(cls().fit(X, y).split_table(X, y))
    assert " ".join(table) == "node feature split impurity gain split_info gain_ratio chosen"
    assert table.node.tolist() == [0] * 4 + [2] * 4 + [5] * 4
    assert table.gain[:4].round(3).tolist() == GAINS
    assert table.impurity[::4].round(3).tolist() == [0.940, 0.971, 0.971]
    assert table.feature[table.chosen].tolist() == ["Outlook", "Wind", "Humidity"]
    assert table.split.isna()[4]  # Outlook is constant below the root.


FRAME, LABELS = mixed_table(0, 200, gaps=0.1)
WEIGHTS = 1 + np.arange(200) % 3 / 2


@pytest.mark.parametrize(
    "model",
    [
        classifier(max_depth=3, min_samples_leaf=9),
        classifier(max_depth=3, criterion="entropy", class_weight={0: 2}),
        regressor(max_depth=3, min_weight_fraction_leaf=0.1),
        regressor(max_depth=3, criterion="absolute_error"),
        regressor(max_depth=3, criterion="poisson"),
        regressor(max_depth=3, max_bins=4),
        dtrs.ID3Classifier(max_depth=2),
        dtrs.ID3Classifier("gini", max_depth=2),
    ],
)
def test_the_chosen_split_is_the_trees_and_the_best(model):
    tree = model.fit(FRAME, LABELS, WEIGHTS).tree_
    table = pd.DataFrame(model.split_table(FRAME, LABELS, sample_weight=WEIGHTS))
    chosen = table[table.chosen]
    assert_array_equal(chosen.node, np.flatnonzero(tree.feature >= 0))
    assert_array_equal(chosen.feature, FRAME.columns[tree.feature[chosen.node]])
    assert_allclose(chosen.impurity, tree.impurity[chosen.node])
    assert_allclose(chosen.gain, table.groupby("node").gain.max(), atol=1e-12)
    for row in chosen.itertuples():
        children = list(tree.children[row.node])
        sizes = tree.weighted_n_node_samples[children]
        assert_allclose(row.gain, row.impurity - np.average(tree.impurity[children], weights=sizes))
        assert_allclose(row.split_info, quinlan.entropy(sizes))


def test_a_rival_is_the_best_split_on_its_feature_alone():
    model = classifier(max_depth=3, min_samples_leaf=5).fit(FRAME, LABELS)
    visits = model.decision_path(FRAME).toarray().astype(bool)
    for row in pd.DataFrame(model.split_table(FRAME, LABELS)).itertuples():
        X, y = FRAME.loc[visits[:, row.node], [row.feature]], LABELS[visits[:, row.node]]
        stump = clone(model).set_params(max_depth=1).fit(X, y)
        assert_allclose(row.gain, stump.tree_.compute_feature_importances(False)[0], atol=1e-12)


def test_c45_shows_its_own_gains():
    model = dtrs.C45Classifier(prune=False).fit(FRAME, LABELS, WEIGHTS)
    learner = quinlan.C45([0, 0, 3, 5], 3, np.inf, 2, None, False)
    root = learner.fit(cases := cases_of(FRAME, LABELS, WEIGHTS))
    for node, rows in [(0, cases), (1, learner.divide(root, cases)[0])]:
        table = model.split_table(FRAME, LABELS, node, WEIGHTS)
        candidates = [learner.best_split(rows, feature) or (0, 0, None) for feature in range(4)]
        assert_allclose(
            [table["gain"], table["split_info"]], list(zip(*candidates, strict=True))[:2]
        )
        for (*_, cut), split in zip(candidates, table["split"], strict=True):
            assert cut is None or split == f"<= {cut:g} | > {cut:g}"


def test_a_random_tree_shows_the_cut_that_it_took():
    X, y = noisy(200)
    model = dtrs.ExtraTreeRegressor(max_depth=1, random_state=0).fit(X, y)
    table = model.split_table(X, y)
    assert repr(float(model.tree_.threshold[0])) in table["split"][model.tree_.feature[0]]


def test_leaves_and_bad_nodes():
    X, y = noisy(200)
    model = regressor(max_depth=1).fit(X, y)
    leaf = model.split_table(X, y, node=1)
    assert leaf["node"].tolist() == [1] * 4 and not leaf["chosen"].any() and leaf["gain"].all()
    assert pd.DataFrame(model.pruned(max_leaves=1).split_table(X, y)).shape == (0, 8)
    for node in (-1, 3, 0.5):
        with pytest.raises(ValueError, match="node must be"):
            model.split_table(X, y, node)
