"""What ID3 and C4.5 do as estimators, and with awkward tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils import estimator_checks

import dtrs
from tests.learners.helpers import (
    LEARNERS,
    assert_same_nodes,
    every_learner,
    mixed_table,
    play_tennis,
    preorder,
)
from tests.support import ROWS, STEP, column, noisy


@estimator_checks.parametrize_with_checks([cls() for cls in LEARNERS])
def test_estimator_check(estimator, check):
    check(estimator)


@every_learner
def test_play_tennis_gives_the_textbook_tree(cls):
    X, y = play_tennis()
    model = cls().fit(X, y)
    assert [X.columns[f] for f in model.tree_.feature if f >= 0] == ["Outlook", "Wind", "Humidity"]
    assert (model.get_n_leaves(), model.get_depth(), model.score(X, y)) == (5, 2, 1)
    assert model.tree_.children == [(1, 2, 5), (), (3, 4), (), (), (6, 7), (), ()]
    assert model.decision_path(X[:1]).indices.tolist() == [0, 5, 6]
    assert model.tree_.compute_node_depths().tolist() == [1, 2, 2, 3, 3, 2, 3, 3]


@every_learner
def test_arrays_that_cannot_describe_the_tree_are_refused(cls):
    tree = cls().fit(*play_tennis()).tree_
    for name in ["children_left", "children_right", "threshold", "missing_go_to_left"]:
        with pytest.raises(ValueError, match="cannot describe"):
            getattr(tree, name)


@every_learner
def test_an_unseen_category_goes_where_a_missing_value_goes(cls):
    X, y = play_tennis()
    model = cls().fit(X, y)
    unseen, missing = (model.predict_proba(X.assign(Outlook=v)) for v in ("Snow", None))
    assert_array_equal(unseen, missing)


def test_c45_blends_a_missing_value_and_applies_its_largest_share():
    X, y = play_tennis()
    model = dtrs.C45Classifier().fit(X, y)
    day = X[:1].assign(Outlook=None)  # Humid, with a weak wind: only a sunny day would be a no.
    assert_allclose(model.predict_proba(day), [[5 / 14, 9 / 14]])
    assert model.apply(day) == model.apply(day.assign(Outlook="Rain"))


@every_learner
def test_frames_pickles_and_threads_give_one_model(cls):
    X, y = mixed_table(0, 20_000, gaps=0.1, classes=6)
    model = cls(n_jobs=1).fit(X, y)
    threaded, restored = cls(n_jobs=3).fit(X, y), pickle.loads(pickle.dumps(model))
    assert threaded._model.tree.core.to_bytes() == model._model.tree.core.to_bytes()
    assert_array_equal(restored.predict_proba(pl.from_pandas(X)), model.predict_proba(X))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@every_learner
def test_weights_count_as_rows(cls):
    X, y = mixed_table(1, 300, gaps=0.1)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = np.repeat(np.arange(len(y)), counts)
    weighted = cls().fit(X, y, sample_weight=counts)
    assert_same_nodes(preorder(weighted), preorder(cls().fit(X.iloc[repeated], y[repeated])))


@every_learner
def test_weights_that_are_shares_still_give_a_tree(cls):
    X, y = mixed_table(2, 256, levels=(0, 0, 0))
    shares = cls().fit(X, y, sample_weight=np.full(256, 1 / 256))
    assert_array_equal(shares.apply(X), cls().fit(X, y).apply(X))
    boosted = AdaBoostClassifier(cls(max_depth=1), n_estimators=20).fit(X, y)
    assert boosted.score(X, y) > cls(max_depth=1).fit(X, y).score(X, y)


@every_learner
@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1e300])
def test_the_unit_of_a_feature_does_not_matter(cls, unit):
    X, y = mixed_table(3, 300, levels=(0, 0), gaps=0.1)
    assert_allclose(
        cls().fit(X * unit, y).predict_proba(X * unit), cls().fit(X, y).predict_proba(X)
    )


@every_learner
def test_infinities_are_values(cls):
    X = column([-np.inf] * 5 + [0] * 5 + [np.inf] * 5)
    assert cls().fit(X, np.arange(15) // 5).score(X, np.arange(15) // 5) == 1


@every_learner
def test_ordered_and_boolean_columns_get_a_branch_per_value(cls):
    size = pd.Categorical(list("SML") * 8, list("SML"), ordered=True)
    assert len(cls().fit(pd.DataFrame({"size": size}), size.codes).tree_.children[0]) == 3
    assert "flag == False" in cls().fit(pd.DataFrame({"flag": STEP > 0}), STEP).to_text()


@every_learner
@pytest.mark.parametrize("rows_per_id", [1, 4])
def test_a_column_of_ids_costs_no_more_than_its_rows(cls, rows_per_id):
    X, score = noisy(60_000, 3)
    ids = pd.Categorical(np.arange(len(X)) // rows_per_id)
    table = pd.DataFrame(X).add_prefix("x").assign(id=ids)
    y = np.where(X[:, 0] > 1, ids.codes % 2, score > 0.5)
    model = cls().fit(table, y)
    assert model.tree_.node_count < 3 * len(X)
    assert_allclose(model.predict_proba(table.assign(id=-1)).sum(axis=1), 1)


def test_declared_classes_lower_c45s_limit_on_a_cut():
    X, y = column(np.arange(400)), (np.arange(400) >= 10).astype(int)
    # Each side needs a tenth of an average class: 20 rows of two classes, and 10 of four.
    labels = [y, pd.Categorical(y, range(4))]
    models = [dtrs.C45Classifier(max_depth=1, prune=False).fit(X, given) for given in labels]
    assert [model.get_n_leaves() for model in models] == [1, 2]


def test_id3_predicts_the_majority_for_a_new_id():
    ids = pd.DataFrame({"id": [f"id{row:02}" for row in ROWS]})
    assert dtrs.ID3Classifier().fit(ids, STEP).predict(pd.DataFrame({"id": ["new"]})) == 1


@every_learner
def test_levels_that_missed_a_node_share_a_leaf_if_they_are_too_many(cls):
    used = np.arange(800) % 8
    few, many = (
        pd.DataFrame({"code": pd.Categorical(used * 2, range(count))}) for count in (20, 200_000)
    )
    small, large = (cls().fit(table, used % 3) for table in (few, many))
    assert (small.get_n_leaves(), large.get_n_leaves()) == (20, 9)
    queries = pd.DataFrame({"code": [*range(20), None]})
    assert_allclose(large.predict_proba(queries), small.predict_proba(queries))
    assert_allclose(large.predict_proba(queries)[1], [3 / 8, 3 / 8, 2 / 8])


def test_a_tree_thousands_of_levels_deep():
    rows = np.arange(3000)
    for model, weight in [(dtrs.ID3Classifier(), 1), (dtrs.C45Classifier(), 1e6)]:
        model.fit(column(rows), rows % 2, sample_weight=np.full(len(rows), weight))
        assert model.get_depth() > 1000 and model.score(column(rows), rows % 2) == 1
        assert model.to_text().count("predict") == len(rows)


@every_learner
def test_what_cannot_be_fitted_is_refused(cls):
    with pytest.raises(TypeError, match="sparse"):
        cls().fit(sparse.csr_array(column(ROWS)), STEP)
    with pytest.raises(ValueError, match="predicts one column"):
        cls().fit(column(ROWS), np.column_stack([STEP, STEP]))
    for name in cls().get_params():
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            cls(**{name: object()}).fit(column(ROWS), STEP)


@pytest.mark.parametrize("value", [0, 0.51, np.nan])
def test_confidence_out_of_range(value):
    with pytest.raises(ValueError, match="confidence_factor"):
        dtrs.C45Classifier(value).fit(column(ROWS), STEP)


@pytest.mark.parametrize(
    "model",
    [dtrs.C45Classifier(), dtrs.ID3Classifier(), dtrs.ID3Classifier(ccp_alpha="cv-1se")],
    ids=repr,
)
@pytest.mark.parametrize("total", [1e-300, 1e-9, 1, 2, 10, 100])
@pytest.mark.parametrize("balanced", [False, True])
def test_weights_that_add_up_to_little_give_the_tree_of_weights_that_average_one(
    model, total, balanced
):
    X, y = mixed_table(3, 300)
    weights = 1 / np.bincount(y)[y] if balanced else np.ones(300)
    shares = weights / weights.sum()
    expected = clone(model).fit(X, y, shares * 300)
    assert expected.get_n_leaves() > 2
    assert_array_equal(clone(model).fit(X, y, shares * total).apply(X), expected.apply(X))


def test_shares_in_single_precision():
    x = np.arange(300)
    model = dtrs.C45Classifier().fit(column(x), x < 100, np.full(300, 1 / 300, np.float32))
    assert model.get_n_leaves() == 2
