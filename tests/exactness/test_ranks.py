"""Counting ranks finds the same tree as sweeping sorted rows, on tables of thousands of rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone

import dtrs
from dtrs._utils.tuning import tuned
from tests.exactness.problems import examples, problems
from tests.support import assert_same_splits


def table(rows, seed=0):
    """Columns as real tables have them: flags, counts, prices, gaps, rare values and categories."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "flag": rng.random(rows) < 0.1,
            "count": rng.poisson(3, rows),
            "tail": np.where(rng.random(rows) < 0.9, 0, rng.exponential(900, rows).round()),
            "price": rng.lognormal(size=rows).round(1),
            "gaps": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(-40, 40, rows)),
            "distinct": rng.normal(size=rows),
            "constant": 1.0,
            "few": pd.Categorical(rng.choice(list("abcdefg"), rows)),
            "many": pd.Categorical.from_codes(rng.geometric(0.05, rows) % 90 - 1, range(90)),
        }
    )
    signal = X["count"] / 2 + X["flag"] + X["few"].cat.codes % 3 + np.sin(X["many"].cat.codes)
    return X, (signal + X["gaps"].isna() + rng.normal(size=rows)).to_numpy()


def targets(signal, kind):
    if kind == "numbers":
        return signal
    if kind == "outliers":
        return np.where(np.arange(len(signal)) % 97 == 0, 1e7, 0) + signal
    if kind == "counts":
        return np.random.default_rng(4).poisson(np.exp(signal / 2))
    if kind == "claims":  # Mostly zeros.
        return np.where(signal > 4, np.exp(2 * signal), 0)
    if kind == "outputs":
        return np.c_[signal, 1e6 + np.sin(signal), np.roll(signal, 1).round()]
    if kind == "many outputs":
        return np.sin(signal[:, None] * np.arange(1, 11))
    if kind == "labels":
        return np.c_[signal > 3, targets(np.sin(signal), 4)]
    return pd.qcut(signal, kind, labels=False)


def counted_and_sorted(model, X, y, **fit_params):
    counted = clone(model).fit(X, y, **fit_params)
    with tuned(ranked_rows=0):
        return counted, model.fit(X, y, **fit_params)


KINDS = {
    "gini": [2, 3, 11, "labels"],
    "entropy": [2, 3, 11],
    "squared_error": ["numbers", "outliers", "outputs", "many outputs"],
    "poisson": ["counts", "claims"],
}
every_kind = pytest.mark.parametrize(
    ("criterion", "kind"), [(name, kind) for name, kinds in KINDS.items() for kind in kinds]
)


def classifies(criterion):
    return criterion in ("gini", "entropy")


@every_kind
@pytest.mark.parametrize("params", [{}, {"min_samples_leaf": 3}, {"max_features": 3}], ids=str)
@pytest.mark.parametrize("weights", ["none", "whole", "fractions"])
def test_a_tree_is_the_same(criterion, kind, params, weights):
    X, signal = table(6000)
    rng = np.random.default_rng(1)
    by_name = {"whole": rng.integers(0, 4, len(X)), "fractions": rng.uniform(0.5, 2, len(X))}
    family = dtrs.DecisionTreeClassifier if classifies(criterion) else dtrs.DecisionTreeRegressor
    counted, swept = counted_and_sorted(
        family(criterion=criterion, random_state=0, **params),
        X,
        targets(signal, kind),
        sample_weight=by_name.get(weights),
    )
    assert counted.get_n_leaves() > 300
    assert_same_splits(counted, swept)
    new_rows, _ = table(2000, seed=2)
    assert_array_equal(counted.apply(new_rows), swept.apply(new_rows))
    assert_array_equal(counted.tree_.value, swept.tree_.value)


RANKED = {"criteria": list(KINDS), "rows": (100, 6000), "features": (1, 12)}


@examples(40)
@given(problems(**RANKED) | problems(levels=(2, 60), **RANKED), st.sampled_from([None, 0.5]))
def test_a_tree_of_any_table_is_the_same(problem, max_features):
    model = problem.estimator(max_features=max_features, random_state=0)
    counted, swept = counted_and_sorted(
        model, problem.X, problem.y, sample_weight=problem.sample_weight
    )
    assert_same_splits(counted, swept)
    assert_array_equal(counted.apply(problem.X), swept.apply(problem.X))


@every_kind
@pytest.mark.parametrize("rows", [40, 3000, 9000])
def test_a_forest_is_the_same_whether_or_not_it_shares_ranks(rows, criterion, kind):
    X, signal = table(rows)
    family = dtrs.RandomForestClassifier if classifies(criterion) else dtrs.RandomForestRegressor
    forest = family(4, criterion=criterion, max_features="sqrt", random_state=0)
    counted, swept = counted_and_sorted(forest, X, targets(signal, kind))
    new_rows, _ = table(2000, seed=2)
    method = "predict_proba" if classifies(criterion) else "predict"
    assert_equal(getattr(counted, method)(new_rows), getattr(swept, method)(new_rows))


@pytest.mark.parametrize("least", [1e-3, 1e-7, 1e-9, 1e-30])
def test_a_tiny_count_is_told_from_zero(least):
    X, signal = table(3000)
    y = np.where(signal > 4, signal, np.where(np.arange(len(X)) % 9 == 0, least, 0))
    counted, swept = counted_and_sorted(dtrs.DecisionTreeRegressor(criterion="poisson"), X, y)
    assert_same_splits(counted, swept)
    assert counted.predict(X).min() > 0


@pytest.mark.parametrize("kind", [2, 11, "numbers"])
@pytest.mark.parametrize("params", [{}, {"max_features": None}, {"max_bins": 1000}], ids=str)
def test_a_forest_is_the_same_if_it_sorts_its_columns_once(kind, params):
    X, signal = table(12_000)
    rng = np.random.default_rng(3)
    is_missing = rng.random(len(X)) < 0.1
    X["distinct_gaps"] = np.where(is_missing, np.nan, signal + rng.normal(0, 3, len(X)))
    X["repeats"] = np.r_[np.inf, -np.inf, -0.0, rng.normal(size=len(X) - 3).round(3)]
    X["shop"] = pd.Categorical.from_codes(rng.zipf(1.2, len(X)) % 700 - 1, range(700))
    family = dtrs.RandomForestRegressor if kind == "numbers" else dtrs.RandomForestClassifier
    counted, swept = counted_and_sorted(
        family(4, random_state=0, **params), X, targets(signal, kind)
    )
    for counted_tree, swept_tree in zip(counted.estimators_, swept.estimators_, strict=True):
        assert_same_splits(counted_tree, swept_tree)
        assert_array_equal(counted_tree.tree_.value, swept_tree.tree_.value)


@pytest.mark.parametrize("classes", [2, 11])
@pytest.mark.parametrize("heaviest", [256, 511, 512])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_weights_at_the_limits_of_counts_give_the_same_tree(criterion, classes, heaviest):
    X, signal = table(6000)
    weights = np.random.default_rng(1).choice([2, 3, heaviest - 1, heaviest], len(X))
    model = dtrs.DecisionTreeClassifier(criterion=criterion)
    counted, swept = counted_and_sorted(model, X, targets(signal, classes), sample_weight=weights)
    assert_same_splits(counted, swept)
    assert_array_equal(counted.tree_.value, swept.tree_.value)


@pytest.mark.parametrize("stray", [-7, 2.5, 2 + 1e-12, 6, 300, np.inf, -np.inf, 1e300])
def test_one_stray_value_among_whole_numbers_is_told_apart(stray):
    """Bins are chosen from a sample, which misses it."""
    for row in (1, 7001, 19_998):
        x = np.arange(20_000.0) % 5
        x[row] = stray
        model = dtrs.DecisionTreeClassifier().fit(x[:, None], x == stray)
        assert_array_equal(model.predict(x[:, None]), x == stray)
        assert model.get_n_leaves() == (3 if 0 < stray < 4 else 2)


@pytest.mark.parametrize("seed", [4494, 6396])
def test_rounding_does_not_start_the_principal_component(seed):
    """In some node of each table, two levels tie for the greatest variance."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(0, 40, 200), rng.integers(0, 4, (200, 3))]
    model = dtrs.DecisionTreeClassifier(categorical_features=[0], min_samples_category=1)
    assert_same_splits(*counted_and_sorted(model, X, rng.integers(0, 2, (200, 2))))
