"""A model holds no training value that no split tests, and works as well without them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import dtrs
from dtrs._input import read_training
from dtrs._input.recoding import recode
from tests.exactness.problems import examples
from tests.serving.models import every_model, outputs, table, target, unfitted
from tests.shared_data import DATA, needs_shared


def patients(rows=200):
    """Only `ward` bears on the target. The other columns repeat once for each of its values."""
    person = np.arange(rows) // 2
    return pd.DataFrame(
        {
            "ward": ["east", "west"] * (rows // 2),
            "name": [f"Secret {n}" for n in person],
            "grade": pd.Categorical([f"Secret grade {n % 3}" for n in person], ordered=True),
            "id": 2**60 + person,
            "seen": pd.to_datetime(1_700_000_000_000_000_001 + person),
        }
    )


def contents(model, path):
    model.save(path)
    yield from (path.read_bytes(), pickle.dumps(model))
    if not getattr(model, "_boosted_estimators", None):
        yield from (model.to_onnx().SerializeToString(), model.to_python().encode())


def assert_holds_no_secret(model, path):
    for content in contents(model, path):
        for secret in (b"Secret", str(2**60)[:-3].encode(), b"1700000000000000"):
            assert secret not in content


@every_model
def test_untested_values_do_not_leave_with_the_model(name, tmp_path):
    X, model = patients(), unfitted(name)
    if "max_features" in model.get_params():
        model.set_params(max_features=1.0)
    model.fit(X, (X["ward"] == "east").astype(int))
    assert_holds_no_secret(model, tmp_path / "model.dtrs")
    assert outputs(dtrs.load(tmp_path / "model.dtrs"), X) == outputs(model, X)


@pytest.mark.parametrize(
    "base", [dtrs.C45Classifier(), dtrs.DecisionTreeClassifier(class_weight="balanced")], ids=str
)
def test_nor_with_estimators_that_fitted_themselves(base, tmp_path):
    X = patients()
    model = dtrs.AdaBoostClassifier(base, n_estimators=3).fit(X, X["ward"] == "east")
    assert_holds_no_secret(model, tmp_path / "model.dtrs")


def test_a_pruned_copy_drops_what_only_its_lost_branches_tested(tmp_path):
    X = patients()
    y = 100.0 * (X["ward"] == "east") + np.arange(200) // 2 % 7
    tree = dtrs.DecisionTreeRegressor(min_samples_category=1).fit(X, y)
    assert b"Secret" in pickle.dumps(tree)
    assert_holds_no_secret(tree.pruned(max_leaves=2), tmp_path / "model.dtrs")
    assert_array_equal(tree.predict(X), y)


def test_a_member_holds_only_what_it_tests_itself():
    X = patients()
    forest = dtrs.RandomForestRegressor(20, max_depth=1, max_features=1, random_state=0)
    forest.fit(X, np.arange(200) % 5)
    holds = [b"Secret grade" in pickle.dumps(tree) for tree in forest]
    assert holds == [tree.tree_.feature[0] == 2 for tree in forest]
    assert 0 < sum(holds) < 20


@needs_shared
@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest", "HistGradientBoosting"])
def test_no_passengers_name_leaves_with_the_model(family, tmp_path):
    X = pd.read_csv(DATA / "raw/titanic.csv")
    y = X.pop("Survived")
    model = getattr(dtrs, f"{family}Classifier")(max_depth=3, random_state=0).fit(X, y)
    for content in contents(model, tmp_path / "model.dtrs"):
        assert not [name for name in X["Name"] if name.encode() in content]


@examples(40)
@given(st.integers(0, 2**32 - 1), st.sampled_from([2**53 - 40, 2**60, -(2**60)]))
def test_thresholds_on_large_integers_are_exact_without_the_other_values(seed, start):
    rng = np.random.default_rng(seed)
    ids = start + rng.choice(1500, 60, replace=False)
    X, y = ids[:, np.newaxis], rng.normal(size=60)
    tree = dtrs.DecisionTreeRegressor(max_leaf_nodes=5).fit(X, y)
    by_rank = dtrs.DecisionTreeRegressor(max_leaf_nodes=5).fit(X - start, y)
    assert_array_equal(tree.predict(X), by_rank.predict(X - start))
    assert len(tree._model.schema.columns[0].breaks) <= 4

    # Values between the training ones go as they would by the whole table's schema.
    schema, every = read_training(X, None)[1], start + np.arange(-300, 1800)[:, np.newaxis]
    (whole,) = recode([tree._model.tree.core], tree._model.schema, schema)
    assert_array_equal(tree.apply(every), whole.apply(schema.read(every, None), 1))


@pytest.mark.parametrize(
    "name", ["ExtraTreesRegressor", "GradientBoostingRegressor", "HistGradientBoostingRegressor"]
)
def test_a_loaded_model_warm_starts_into_the_model_of_one_fit(name, tmp_path):
    X = table()
    y = target(X, name)
    unfitted(name, 1, max_depth=2, warm_start=True).fit(X, y).save(tmp_path / "model.dtrs")
    model = dtrs.load(tmp_path / "model.dtrs")
    model.set_params(**{"max_iter" if name.startswith("Hist") else "n_estimators": 12}).fit(X, y)
    whole = unfitted(name, 12, max_depth=2).fit(X, y)
    assert outputs(model, table(shift=1)) == outputs(whole, table(shift=1))


def test_a_warm_start_learns_new_levels_and_keeps_the_earlier_trees():
    first, later = (pd.DataFrame({"shop": list(shops) * 20}) for shops in ("mpz", "abp"))
    forest = dtrs.RandomForestRegressor(1, bootstrap=False, warm_start=True)
    forest.fit(first, [1, 2, 3] * 20).set_params(n_estimators=2).fit(later, [4, 5, 6] * 20)
    assert forest[0].predict(first[:3]).tolist() == [1, 2, 3]
    assert forest[1].predict(later[:3]).tolist() == [4, 5, 6]


@pytest.mark.parametrize("cls", [dtrs.DecisionTreeClassifier, dtrs.ID3Classifier])
def test_tables_and_pictures_take_untested_levels_from_their_rows(cls):
    X = pd.DataFrame({"ward": ["east", "west"] * 20, "diet": ["kosher"] * 9 + ["vegan"] * 31})
    y = X["ward"] == "east"
    tree = pickle.loads(pickle.dumps(cls().fit(X, y)))
    assert b"kosher" not in pickle.dumps(tree)
    assert "kosher" in tree.split_table(X, y)["split"][1]
    picture = tree.plot(X=X, y=y).to_svg()
    assert "east" in picture and "west" in picture
    for ward in ("east", "west"):
        assert f"this row: {ward}" in tree.plot(highlight={"ward": ward, "diet": "vegan"}).to_svg()


@pytest.mark.parametrize("is_boosted", [False, True])
def test_a_forests_file_holds_no_rows_weight(is_boosted, tmp_path):
    X, path = patients(), tmp_path / "model.dtrs"
    y, weights = np.arange(len(X)) % 3, np.random.default_rng(0).uniform(1, 2, len(X))
    model = dtrs.RandomForestClassifier(3, max_depth=2, random_state=0)
    if is_boosted:
        model = dtrs.AdaBoostClassifier(model, n_estimators=2, random_state=0)
    model.fit(X, y, weights).save(path)
    forest = model[0] if is_boosted else model
    assert forest._samplings[0].weights.tobytes() not in path.read_bytes()
    loaded = dtrs.load(path)
    assert outputs(loaded, X) == outputs(model, X)
    with pytest.raises(AttributeError, match="pickle keeps"):
        _ = (loaded[0] if is_boosted else loaded).estimators_samples_
    pickled = pickle.loads(pickle.dumps(forest))
    assert_array_equal(pickled.estimators_samples_, forest.estimators_samples_)


def test_a_loaded_forest_still_scores_out_of_bag_with_the_same_weights(tmp_path):
    X, path = patients(), tmp_path / "model.dtrs"
    y, weights = np.arange(len(X)) % 3, np.linspace(1, 2, len(X))
    settings = {"max_depth": 2, "oob_score": True, "warm_start": True, "random_state": 0}
    dtrs.RandomForestRegressor(30, **settings).fit(X, y, weights).save(path)
    longer = dtrs.load(path).set_params(n_estimators=40)
    with pytest.raises(ValueError, match="weights"):
        longer.fit(X, y, weights[::-1])
    at_once = dtrs.RandomForestRegressor(40, **settings).fit(X, y, weights)
    assert_array_equal(longer.fit(X, y, weights).oob_prediction_, at_once.oob_prediction_)
