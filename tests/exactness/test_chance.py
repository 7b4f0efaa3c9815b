"""A set of many levels is judged, and credited, by what it gains beyond chance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

import dtrs
from benchmarks import tables
from tests.exactness.comparing import assert_best_decisions, replay
from tests.exactness.problems import CRITERIA, examples, problems, tunings
from tests.shared_data import needs_shared

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
ENSEMBLES = ["RandomForest", "GradientBoosting", "HistGradientBoosting"]


@pytest.mark.parametrize("criterion", CRITERIA)
@examples(25)
@given(data=st.data(), tuning=tunings)
def test_every_decision_is_the_reference(criterion, data, tuning):
    # Pooling leaves so few groups that every subset is tried.
    rows = st.just(8 if criterion == "absolute_error" else 4)
    options = {"rows": (28, 36), "levels": (14, 18), "min_samples_category": rows}
    problem = data.draw(problems([criterion], **options))
    assert_best_decisions(problem.fit(tuning), problem, tie=1e-9, ordered_ties=False)


@pytest.mark.parametrize("criterion", CRITERIA)
@examples(15)
@given(data=st.data(), tuning=tunings, alpha=st.sampled_from([0, 0.01]))
def test_importances_are_the_gains_beyond_chance(criterion, data, tuning, alpha):
    options = {"rows": (60, 150), "levels": (8, 30), "min_samples_category": st.integers(1, 4)}
    problem = data.draw(problems([criterion], **options))
    model = pickle.loads(pickle.dumps(problem.fit(tuning, ccp_alpha=alpha)))
    nodes, expected = replay(model, problem), np.zeros(problem.X.shape[1])
    for node in (node for node in nodes if node.children):
        gain = node.cost - sum(child.cost for child in node.children)
        share = problem.grower.chance_share(node, node.split.feature)
        expected[node.split.feature] += gain * max(1 - share, 0) / nodes[0].weight
    actual = model.tree_.compute_feature_importances(normalize=False)
    assert_allclose(actual, expected, rtol=1e-6, atol=1e-7 * nodes[0].cost / nodes[0].weight)


def target(criterion, score, rng):
    if criterion in ("gini", "entropy"):
        return np.digitize(score, np.quantile(score, [0.2, 0.4, 0.6, 0.8]))
    return rng.poisson(np.exp(score / 2)) if criterion == "poisson" else score


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("levels", [12, 100, 1000])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_weak_number_beats_noise_and_real_levels_beat_it(criterion, levels, weighted):
    rng, rows = default_rng(0), max(40 * levels, 4000)
    x, shop = rng.normal(size=rows), rng.integers(levels, size=rows)
    X = pd.DataFrame({"x": x, "shop": pd.Categorical(shop)})
    weights = rng.lognormal(0, 0.7, rows) if weighted else None
    kind = "Classifier" if criterion in ("gini", "entropy") else "Regressor"
    stump = getattr(dtrs, f"DecisionTree{kind}")(criterion=criterion, max_depth=1)
    score = x * (0.3 if levels < 1000 else 0.15) + rng.normal(size=rows)
    assert stump.fit(X, target(criterion, score, rng), weights).feature_importances_[0] == 1
    score += rng.normal(size=levels)[shop]
    assert stump.fit(X, target(criterion, score, rng), weights).feature_importances_[1] == 1


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_noise_takes_few_of_a_small_trees_splits(class_weight):
    rng = default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
    y = X.sum(axis=1) + 3 * rng.normal(size=3000) > 4.5
    X["noise"] = rng.integers(30, size=3000).astype(str)

    def noise_share(**params):
        tree = dtrs.DecisionTreeClassifier(max_leaf_nodes=16, class_weight=class_weight, **params)
        return tree.fit(X, y).feature_importances_[-1]

    assert noise_share() < 0.05
    assert noise_share(min_samples_category=1) > 0.2


def test_a_full_tree_still_fits_levels_that_chance_could_explain():
    rng = default_rng(0)
    shop, y = np.tile(np.arange(30), 10), rng.normal(size=300)
    X = pd.DataFrame({"shop": pd.Categorical(shop)})
    means = pd.Series(y).groupby(shop).transform("mean")
    assert_allclose(dtrs.DecisionTreeRegressor().fit(X, y).predict(X), means)


def test_a_few_levels_keep_the_textbook_tree():
    rng = default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=500), "shop": rng.integers(10, size=500).astype(str)})
    y = X.x + rng.normal(size=500)
    default, textbook = (
        dtrs.DecisionTreeRegressor(min_samples_category=rows).fit(X, y) for rows in ("auto", 1)
    )
    assert_array_equal(default.apply(X), textbook.apply(X))
    assert_array_equal(default.feature_importances_, textbook.feature_importances_)


@pytest.mark.parametrize("levels", [30, 100])
@pytest.mark.parametrize("family", ENSEMBLES)
def test_an_ensemble_ranks_noise_below_real_features(family, levels):
    rng = default_rng(0)
    noise, shop = rng.integers(levels, size=(2, 2000))
    X = pd.DataFrame({"noise": noise.astype(str), "shop": shop.astype(str)})
    X["x"] = rng.normal(size=2000)
    y = (X.x + rng.normal(size=levels)[shop]) / 2 + rng.normal(size=2000)
    model = getattr(dtrs, f"{family}Regressor")(random_state=0).fit(X, y)
    assert model.feature_importances_[0] < model.feature_importances_[1:].min() / 2


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
def test_a_forest_learns_a_decisive_level_from_one_row_and_is_unsure_of_new_ones(family):
    rng = default_rng(0)
    name, kind = rng.integers(3000, size=3000), rng.random(3000) < 0.4
    X = pd.DataFrame({"name": name.astype(str)})
    model = getattr(dtrs, f"{family}Classifier")(random_state=0).fit(X, kind[name])
    once = np.bincount(name)[name] == 1
    assert model.score(X[once], kind[name][once]) > 0.95
    assert 0.25 < model.predict_proba(pd.DataFrame({"name": ["new"]}))[0, 1] < 0.55


@pytest.mark.parametrize(
    ("family", "rounds"),
    [("HistGradientBoosting", "max_iter"), ("GradientBoosting", "n_estimators")],
)
def test_boosting_learns_most_decisive_levels_from_one_row_and_is_unsure_of_new_ones(
    family, rounds
):
    rng = default_rng(0)
    name, kind = rng.integers(9000, size=6000), rng.random(9000) < 0.4
    X, y = pd.DataFrame({"name": name.astype(str)}), kind[name]
    booster = getattr(dtrs, f"{family}Classifier")
    model = booster(**{rounds: 20}, random_state=0).fit(X, y)
    once = np.bincount(name)[name] == 1
    assert model.score(X[once], y[once]) > 0.85
    assert 0.3 < model.predict_proba(pd.DataFrame({"name": ["new"]}))[0, 1] < 0.5
    resumed = booster(**{rounds: 10}, random_state=0, warm_start=True).fit(X, y)
    resumed.set_params(**{rounds: 20}).fit(X, y)
    np.testing.assert_allclose(resumed.predict_proba(X), model.predict_proba(X))


def with_noise(X, seed):
    return X.assign(noise=default_rng(seed).integers(0, 30, len(X)).astype(str))


@needs_shared
def test_noise_does_not_spoil_a_small_tree_on_credit():
    X, y, _ = tables.load("credit_g")
    tree = dtrs.DecisionTreeClassifier(max_leaf_nodes=8, min_samples_leaf=30)

    def auc(X):
        return cross_val_score(tree, X, y, cv=FOLDS, scoring="roc_auc").mean()

    assert np.mean([auc(with_noise(X, seed)) for seed in range(5)]) > auc(X) - 0.012


@needs_shared
@pytest.mark.parametrize("family", ENSEMBLES)
def test_noise_is_not_a_top_feature_on_credit(family):
    X, y, _ = tables.load("credit_g")
    model = getattr(dtrs, f"{family}Classifier")(random_state=0)
    for seed in range(3):
        shares = model.fit(with_noise(X, seed), y).feature_importances_
        assert (shares > shares[-1]).sum() >= 3


@needs_shared
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
def test_a_forests_probabilities_on_first_names_are_as_good_as_on_codes(family):
    X, y, _ = tables.load("babynames", 15_000)
    model = getattr(dtrs, f"{family}Classifier")(n_estimators=50, random_state=0)

    def brier(X):
        chances = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
        return brier_score_loss(y, chances[:, 1])

    assert brier(X) <= brier(tables.as_numbers(X))
