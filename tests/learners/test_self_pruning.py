"""ccp_alpha="cv-1se" keeps what is clearly real and finds nothing in noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold

import dtrs
from benchmarks.tables import load
from tests.shared_data import needs_shared
from tests.support import noisy

every_criterion = pytest.mark.parametrize(
    "criterion", ["squared_error", "absolute_error", "poisson"]
)


def regressor(**params):
    return dtrs.DecisionTreeRegressor(ccp_alpha="cv-1se", **params)


def classifier(**params):
    return dtrs.DecisionTreeClassifier(ccp_alpha="cv-1se", **params)


# Folds


@needs_shared
@pytest.mark.parametrize(("name", "leaves"), [("bank_marketing", 8), ("car", 25), ("mushroom", 7)])
def test_a_table_in_its_stored_order(name, leaves):
    assert classifier().fit(*load(name)[:2]).get_n_leaves() >= leaves


@pytest.mark.parametrize("cv", [5, None])
def test_rows_sorted_by_a_category(cv):
    shops = np.repeat(list("ABCDE"), 100)
    X = pd.DataFrame({"shop": shops, "noise": default_rng(1).normal(size=500)})
    y = np.repeat([10, 50, 20, 40, 30], 100) + default_rng(0).normal(size=500)
    assert regressor(cv=cv).fit(X, y).get_n_leaves() == 5
    assert dtrs.ID3Classifier(ccp_alpha="cv-1se", cv=cv).fit(X, y > 25).score(X, y > 25) == 1


def test_the_shuffle_is_fixed_unless_random_state_gives_a_seed():
    X, y = noisy(200)
    states = [None, None, 7, np.random.RandomState(7)]
    errors = [regressor(random_state=s).fit(X, y).pruning_table_["cv_error"] for s in states]
    assert_array_equal(errors[0], errors[1])
    assert_array_equal(errors[2], errors[3])
    assert (errors[0] != errors[2]).any()


def test_folds_are_stratified():
    """Every training set then has the table's own shares, and the root's loss is their Gini."""
    y = np.repeat([0, 1, 2], [5, 15, 80])
    table = classifier().fit(np.zeros((100, 1)), y).pruning_table_
    assert_allclose(table["cv_error"], dtrs.gini(y))


@pytest.mark.filterwarnings("error")
def test_a_class_may_have_fewer_rows_than_there_are_folds():
    x = np.arange(100)
    assert classifier().fit(x[:, None], np.digitize(x, [1, 50])).get_n_leaves() >= 2


def test_rows_of_weight_zero_do_not_change_the_folds():
    (X, y), kept = noisy(300), np.arange(300) % 3 > 0
    masked, dropped = regressor().fit(X, y, kept), regressor().fit(X[kept], y[kept])
    assert_allclose(masked.pruning_table_["cv_error"], dropped.pruning_table_["cv_error"])


def test_a_number_of_folds_keeps_groups_whole():
    groups = np.repeat(np.arange(60), 10)
    X, y = default_rng(0).normal(size=(60, 3))[groups], default_rng(1).normal(size=60)[groups]
    model, explicit = (regressor(cv=cv).fit(X, y, groups=groups) for cv in (5, GroupKFold(5)))
    assert model.get_n_leaves() == 1
    assert_array_equal(model.pruning_table_["cv_error"], explicit.pruning_table_["cv_error"])


def test_more_folds_than_rows_are_refused():
    with pytest.raises(ValueError, match="cv=5 needs a row for each fold"):
        regressor().fit([[1], [2], [3]], [1, 2, 3])


# What is real is kept


@every_criterion
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fivefold_difference_in_a_skewed_target(criterion, outputs, weighted):
    """The halves' means differ by 14 standard errors."""
    random = default_rng(0)
    X = random.uniform(size=(2000, 3))
    y = np.where(X[:, :1] > 0.5, 5000, 1000) * random.lognormal(0, 1.2, (2000, outputs))
    weights = random.uniform(0.2, 3, 2000) if weighted else None
    model = regressor(criterion=criterion).fit(X, y, weights)
    low, high = (np.median(model.predict(X[side])) for side in (X[:, 0] < 0.5, X[:, 0] > 0.5))
    assert high > 3 * low and model.get_n_leaves() <= 8


@pytest.mark.parametrize(("rates", "n_rows"), [((0.05, 0.3), 1500), ((0.005, 0.08), 6000)])
@pytest.mark.parametrize("seed", range(4))
def test_claims_that_are_far_more_common_in_one_half(rates, n_rows, seed):
    """The splits that isolate large claims are as strong as the real one."""
    random = default_rng(seed)
    X = random.uniform(size=(n_rows, 3))
    is_risky = X[:, 0] > 0.5
    has_claim = random.random(n_rows) < np.take(rates, is_risky.astype(int))
    y = has_claim * random.lognormal(5, 1, n_rows)
    model = regressor().fit(X, y)
    predicted, table = model.predict(X), model.pruning_table_
    assert np.median(predicted[is_risky]) > 3 * np.median(predicted[~is_risky])
    assert predicted.mean() == pytest.approx(y.mean())
    assert table["leaves"][table["alpha"] == model.ccp_alpha_] == model.get_n_leaves() <= 6


def test_one_mistyped_target():
    X, y = np.arange(2000)[:, None] % 2, np.tile([10.0, 50.0], 1000) + np.arange(2000) % 5 / 2
    y[7] = 3000
    assert regressor().fit(X, y).get_n_leaves() == 2


@every_criterion
@pytest.mark.parametrize("typo", [3e3, 1e6])
@pytest.mark.parametrize("seed", range(4))
def test_a_mistyped_target_that_can_get_a_leaf_of_its_own(criterion, typo, seed):
    random = default_rng(seed)
    X = random.uniform(size=(1000, 3))
    truth = np.where(X[:, 0] > 0.5, 50.0, 10.0)
    y = truth + random.normal(size=1000)
    y[7] = typo
    model = regressor(criterion=criterion).fit(X, y)
    # The splits that isolate the outlier outlast the real one. No more than those are kept.
    smaller = model.pruned(max_leaves=model.get_n_leaves() - 1)
    kept, lost = (np.mean(np.abs(tree.predict(X) - truth) < 10) for tree in (model, smaller))
    assert kept > 0.95 > lost


def test_a_small_group_of_large_targets_beside_an_outlier():
    random = default_rng(0)
    X = random.integers(0, 2, (2000, 2)) * (np.arange(2000) < 80)[:, np.newaxis]
    y = 100.0 * X[:, 0] + random.normal(size=2000)
    y[-1] = 10_000
    assert_allclose(regressor().fit(X, y).predict([[0, 0], [1, 0]]), [5, 100], atol=1)


def test_a_rare_class_that_is_twenty_times_as_common_in_one_place():
    random = default_rng(0)
    X = random.integers(0, 20, (20_000, 3))
    y = random.random(len(X)) < np.where(X[:, 0] == 19, 0.1, 0.005)
    model = classifier().fit(X, y)
    assert model.get_n_leaves() == 2 and model.tree_.threshold[0] == 18.5


# Noise is not

NOISE = {
    "normal": lambda random: 10 + random.normal(size=600),
    "skewed": lambda random: random.lognormal(0, 1, 600),
    "very skewed": lambda random: random.lognormal(0, 2.5, 600),
    "mistyped": lambda random: np.append(1e5, 10 + random.normal(size=599)),
    "mostly zero": lambda random: random.lognormal(0, 1, 600) * (random.random(600) < 0.1),
    "two outputs": lambda random: random.lognormal(0, 1, (600, 2)),
}


@every_criterion
@pytest.mark.parametrize("noise", NOISE)
def test_nothing_is_found_in_noise(criterion, noise):
    def leaves(seed):
        random = default_rng(seed)
        X, y = random.normal(size=(600, 3)), NOISE[noise](random)
        weights = random.lognormal(0, 1, 600) if seed % 2 else None
        return regressor(criterion=criterion).fit(X, y, weights).get_n_leaves()

    assert sum(leaves(seed) > 1 for seed in range(10)) <= 1


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_nothing_is_found_in_a_rare_class_of_noise(class_weight):
    def leaves(seed):
        X, y = default_rng(seed).normal(size=(1000, 4)), np.arange(1000) < 30
        return classifier(class_weight=class_weight).fit(X, y).get_n_leaves()

    assert sum(leaves(seed) > 1 for seed in range(20)) <= 1
