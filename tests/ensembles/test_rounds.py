"""The best round of boosting, keeping only the first rounds, and the leaves of each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from tests.ensembles.helpers import (
    assert_same_model,
    every_booster,
    make,
    named,
    outputs,
    problem,
    sized,
    table,
)

histogram_boosting = named("HistGradientBoosting")


def overfitted(name):
    X, y = problem(name, classes=3)
    params = {"early_stopping": True} if name.startswith("Hist") else {}
    model = make(
        name,
        40,
        learning_rate=0.9,
        max_depth=6,
        n_iter_no_change=40,
        validation_fraction=0.3,
        **params,
    )
    return model.fit(X, y), X, y


@every_booster
def test_truncated_is_the_model_of_fewer_rounds(name, tmp_path):
    model, X, y = overfitted(name)
    best, before = model.best_iteration_, model.predict(X)
    assert 1 <= best < 30
    for rounds, shorter in [(best, model.truncated()), (3, model.truncated(3))]:
        expected = type(model)(**model.get_params() | sized(name, rounds)).fit(X, y)
        shorter.save(tmp_path / "model.dtrs")
        assert_same_model(dtrs.load(tmp_path / "model.dtrs"), expected, X)
        assert_array_equal(shorter.train_score_, expected.train_score_)
        assert shorter.best_iteration_ == expected.best_iteration_
        assert len(shorter.estimators_) == rounds
    assert len(model.estimators_) == 40
    assert_array_equal(model.predict(X), before)


@every_booster
def test_without_validation_every_round_is_kept(name):
    model = make(name).fit(*problem(name))
    assert model.best_iteration_ == len(model.truncated().estimators_) == 8
    for rounds in (0, 9, 2.5):
        with pytest.raises(ValueError, match="rounds"):
            model.truncated(rounds)


def test_truncated_drops_the_levels_of_later_rounds():
    X = pd.DataFrame({"x": np.arange(400) % 2, "name": np.repeat(["ann", "bob"], 200)})
    model = make("HistGradientBoostingRegressor", 40, max_leaf_nodes=2)
    model.fit(X, 9 * X["x"] + (X["name"] == "ann"))
    assert model._model.schema.columns[1].levels
    assert not model.truncated(2)._model.schema.columns[1].levels


@histogram_boosting
def test_validation_rows_are_scored_without_early_stopping(name):
    (X, y), (X_val, y_val) = problem(name), problem(name, seed=1)
    params = {"early_stopping": False, "learning_rate": 0.6, "n_iter_no_change": 1}
    model = make(name, 30, scoring=None, **params).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == 30 and not model.do_early_stopping_
    expected = [model.truncated(rounds).score(X_val, y_val) for rounds in range(1, 31)]
    assert_allclose(model.validation_score_[1:], expected)
    assert model.best_iteration_ == 1 + np.argmax(expected)
    assert_same_model(model, make(name, 30, **params).fit(X, y), X)


@histogram_boosting
def test_best_iteration_counts_the_rounds_before_a_warm_start(name):
    (X, y), (X_val, y_val) = problem(name), problem(name, seed=1)
    params = {"early_stopping": False, "learning_rate": 0.3}
    whole = make(name, 30, **params).fit(X, y, X_val=X_val, y_val=y_val)
    model = make(name, 2, warm_start=True, **params).fit(X, y)
    for rounds in (4, 30):
        model.set_params(max_iter=rounds).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.best_iteration_ == whole.best_iteration_ > 2
    assert_allclose(model.validation_score_, whole.validation_score_[2:])


@histogram_boosting
def test_apply_gives_the_leaves_of_each_tree(name):
    X, y = problem(name, classes=3)
    model = make(name, 4).fit(X, y)
    leaves = model.apply(X)
    assert leaves.shape == ((600, 4, 3) if name.endswith("Classifier") else (600, 4))
    expected = np.column_stack([tree.apply(X) for tree in model.estimators_.flat])
    assert_array_equal(leaves.reshape(600, -1), expected)


@histogram_boosting
def test_many_trees_predict_a_table_as_they_do_each_row(name):
    """A table takes the bit-sliced sum here, and a few rows another way."""
    rng = np.random.default_rng(0)
    X, y = table(name, 3000)
    X["code"] = pd.Categorical(rng.integers(300, size=3000)).remove_categories(7)
    y = rng.integers(3, size=3000)
    model = make(name, 30, min_samples_category=1, min_samples_leaf=2).fit(X, y)
    X = X[:300].assign(shop=X["shop"][:300].replace("elm", "new"))
    few_at_a_time = [outputs(model, X[start : start + 30]) for start in range(0, 300, 30)]
    assert_array_equal(outputs(model, X), np.concatenate(few_at_a_time))


@pytest.mark.parametrize(
    ("family", "refused", "taken"),
    [
        ("AutoBoost", 1e-200, 1e-140),
        ("AutoBoost", 1e200, 1e140),
        ("HistGradientBoosting", 1e-200, 1e-140),
    ],
)
def test_targets_whose_losses_cannot_choose_the_rounds_are_refused(family, refused, taken):
    X = np.random.default_rng(0).normal(size=(400, 2))

    def score(unit):
        y = X[:, 0] * unit
        model = getattr(dtrs, f"{family}Regressor")(random_state=0, n_jobs=1)
        return model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:]).score(X, y)

    assert score(taken) > 0.95
    with pytest.raises(ValueError, match="another unit"):
        score(refused)
