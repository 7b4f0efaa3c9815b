"""Counting ranks finds the same tree as sweeping sorted rows, on tables of thousands of rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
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
    return pd.qcut(signal, kind, labels=False)


def counted_and_sorted(model, X, y, **fit_params):
    counted = clone(model).fit(X, y, **fit_params)
    with tuned(ranked_rows=0):
        return counted, model.fit(X, y, **fit_params)


@pytest.mark.parametrize("kind", [2, 3, 11, "numbers", "outliers"])
@pytest.mark.parametrize("params", [{}, {"min_samples_leaf": 3}, {"max_features": 3}], ids=str)
@pytest.mark.parametrize("weights", ["none", "whole", "fractions"])
def test_a_tree_is_the_same(kind, params, weights):
    X, signal = table(6000)
    rng = np.random.default_rng(1)
    by_name = {"whole": rng.integers(0, 4, len(X)), "fractions": rng.uniform(0.5, 2, len(X))}
    family = dtrs.DecisionTreeRegressor if isinstance(kind, str) else dtrs.DecisionTreeClassifier
    counted, swept = counted_and_sorted(
        family(random_state=0, **params),
        X,
        targets(signal, kind),
        sample_weight=by_name.get(weights),
    )
    assert counted.get_n_leaves() > 300
    assert_same_splits(counted, swept)
    new_rows, _ = table(2000, seed=2)
    assert_array_equal(counted.apply(new_rows), swept.apply(new_rows))
    assert_array_equal(counted.tree_.value, swept.tree_.value)


RANKED = {"criteria": ["gini", "squared_error"], "rows": (100, 6000), "features": (1, 12)}


@examples(30)
@given(problems(**RANKED) | problems(levels=(2, 60), **RANKED), st.sampled_from([None, 0.5]))
def test_a_tree_of_any_table_is_the_same(problem, max_features):
    model = problem.estimator(max_features=max_features, random_state=0)
    counted, swept = counted_and_sorted(
        model, problem.X, problem.y, sample_weight=problem.sample_weight
    )
    assert_same_splits(counted, swept)
    assert_array_equal(counted.apply(problem.X), swept.apply(problem.X))


@pytest.mark.parametrize("classes", [2, 11])
@pytest.mark.parametrize("rows", [40, 3000, 9000])
def test_a_forest_is_the_same_whether_or_not_it_shares_ranks(rows, classes):
    X, signal = table(rows)
    forest = dtrs.RandomForestClassifier(4, random_state=0)
    counted, swept = counted_and_sorted(forest, X, targets(signal, classes))
    new_rows, _ = table(2000, seed=2)
    assert_array_equal(counted.predict_proba(new_rows), swept.predict_proba(new_rows))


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
def test_weights_at_the_limits_of_counts_give_the_same_tree(classes, heaviest):
    X, signal = table(6000)
    weights = np.random.default_rng(1).choice([2, 3, heaviest - 1, heaviest], len(X))
    model = dtrs.DecisionTreeClassifier()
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
