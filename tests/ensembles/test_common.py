"""What every ensemble promises."""

import select
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier

import dtrs
from dtrs._utils.tuning import tuned
from tests.ensembles.helpers import (
    BOOSTERS,
    FORESTS,
    assert_same_model,
    every_ensemble,
    make,
    named,
    outputs,
    problem,
    sized,
    table,
    trees,
)
from tests.support import child_command, posix_only

RANDOMISED = {"Gradient": {"subsample": 0.7, "max_features": 2}, "HistGrad": {"max_features": 0.5}}
warm_starters = named(*FORESTS, *BOOSTERS)


def randomised(name, rounds=8, **params):
    return make(name, rounds, **RANDOMISED.get(name[:8], {}), **params)


@every_ensemble
def test_a_seed_fixes_the_model_for_any_threads_and_cpu(name):
    X, y = problem(name, 12_000, classes=3)
    X[::7, 0] = np.nan
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    expected = randomised(name, 3, n_jobs=1).fit(X, y, weights)
    for n_jobs, cpu in [(2, "avx512"), (3, "portable")]:
        with tuned(parallel_cells=64, cpu=cpu):
            assert_same_model(randomised(name, 3, n_jobs=n_jobs).fit(X, y, weights), expected, X)


@every_ensemble
def test_the_seed_matters(name):
    X, y = problem(name)
    twins = np.c_[X, X]  # Even a learner that draws nothing has ties to break.
    first, second = (randomised(name, 20, random_state=seed).fit(twins, y) for seed in (0, 1))
    assert first.feature_importances_.sum() == pytest.approx(1)
    assert not np.array_equal(first.feature_importances_, second.feature_importances_)


@warm_starters
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_warm_start_gives_the_model_of_one_fit(name, seed):
    X, y = problem(name, classes=3)
    model = randomised(name, 3, warm_start=True, random_state=seed(5)).fit(X, y)
    model.set_params(**sized(name, 8)).fit(X, y)
    assert_same_model(model, randomised(name, 8, random_state=seed(5)).fit(X, y), X)
    with pytest.raises(ValueError, match="A warm start can only add"):
        model.set_params(**sized(name, 7)).fit(X, y)


@warm_starters
def test_warm_start_reads_new_rows_by_the_first_table(name):
    """The second table lacks a category and a class, which must not shift the others' codes."""
    X, y = table(name)
    model = make(name, 30, warm_start=True).fit(X, y)
    part = X.shop.isin(["elm", "oak"] if name.startswith(("Random", "Extra")) else ["fir", "oak"])
    model.set_params(**sized(name, 31)).fit(X[part][["age", "day", "shop"]], y[part])
    assert model.score(X, y) > 0.95
    if is_classifier(model):
        with pytest.raises(ValueError, match=r"not fitted on.*maybe"):
            model.set_params(**sized(name, 32)).fit(X, np.where(part, y, "maybe"))


@every_ensemble
def test_a_frame_with_strings_dates_and_gaps(name):
    X, y = table(name)
    model = make(name, 40).fit(X, y)
    assert model.score(X[["age", "shop", "day"]], y) > 0.99
    assert model.feature_names_in_.tolist() == list(X)
    assert model.is_categorical_.tolist() == [True, False, False]
    assert model.feature_importances_.argmax() == 0
    assert model.feature_importances_.sum() == pytest.approx(1)
    unseen, missing = (X.assign(shop=pd.Series([v] * len(X), dtype="str")) for v in ("yew", None))
    assert_array_equal(outputs(model, unseen), outputs(model, missing))


@every_ensemble
def test_categorical_features_makes_codes_categories(name):
    codes = np.arange(8).repeat(40).reshape(-1, 1)
    model = make(name, 1, categorical_features=[0]).fit(codes, codes[:, 0] % 2)
    assert trees(model)[0].tree_.split_kind[0] == 1


@every_ensemble
def test_max_bins_limits_the_cuts(name):
    X, y = problem(name)
    nodes = [tree.tree_ for tree in trees(make(name, 20, max_bins=4).fit(X, y))]
    cuts = np.concatenate([tree.threshold[tree.feature == 0] for tree in nodes])
    assert 1 <= len(np.unique(cuts)) <= 3


@every_ensemble
def test_sparse_rows_give_the_dense_model(name):
    X, y = problem(name, 250)
    X[np.abs(X) < 0.7] = 0
    params = {} if name.startswith("Ada") else {"min_samples_leaf": 20}
    dense, thin = (make(name, **params).fit(rows, y) for rows in (X, sparse.csc_array(X)))
    assert_allclose(outputs(thin, sparse.csr_array(X)), outputs(dense, X), atol=1e-6)


@named("ExtraTrees", "AdaBoost", *BOOSTERS)
def test_rows_of_weight_zero_change_nothing(name):
    X, y = problem(name)
    weights = np.arange(len(y)) % 3 > 0
    spoiled = np.where(weights, y, y[::-1])
    assert_same_model(make(name).fit(X, y, weights), make(name).fit(X, spoiled, weights), X)


@every_ensemble
def test_members_are_working_trees(name):
    X, y = table(name)
    model = make(name, 3).fit(X.assign(shop=X.shop.sample(frac=1, random_state=0).to_numpy()), y)
    first = trees(model)[0]
    assert isinstance(first, dtrs.DecisionTreeClassifier | dtrs.DecisionTreeRegressor)
    assert first is trees(model)[0]
    assert len({tree.random_state for tree in trees(model)}) == len(trees(model))
    assert len(first.predict(X)) == len(X)
    assert any(column in first.to_text() for column in X)
    assert first.pruned(max_leaves=1).get_n_leaves() == 1


@named("AdaBoost", *BOOSTERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_each_stage_is_the_shorter_model(name, classes):
    X, y = problem(name, classes=classes)
    model = make(name, 5).fit(X, y)
    methods = ["predict"] + ["predict_proba", "decision_function"] * is_classifier(model)
    for method in methods:
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 5
        for rounds in (1, 3, 5):
            expected = getattr(make(name, rounds).fit(X, y), method)(X)
            assert stages[rounds - 1].shape == expected.shape
            assert_allclose(stages[rounds - 1], expected, atol=1e-12)


@every_ensemble
def test_verbose_shows_a_bar_on_stderr(name, capsys):
    X, y = problem(name)
    quiet = make(name, 7).fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert_same_model(make(name, 7, verbose=1).fit(X, y), quiet, X)
    out, err = capsys.readouterr()
    assert "7/7" in err and "left" in err
    assert len(out.splitlines()) == (8 if name.startswith("Gradient") else 0)


@posix_only
def test_ctrl_c_interrupts_every_fit():
    """Each fit stops within a second and leaves the estimator unfitted, with a bar or without."""
    fits = [
        "RandomForestRegressor(10**4, verbose=1)",
        "ExtraTreesClassifier(10**4, n_jobs=1)",
        "AdaBoostClassifier(n_estimators=10**5, learning_rate=0.01)",
        "GradientBoostingRegressor(n_estimators=10**5)",
        "HistGradientBoostingClassifier(max_iter=10**5, n_iter_no_change=10**5)",
        "HistGradientBoostingRegressor(max_iter=10**5, early_stopping=False, n_jobs=1)",
    ]
    command = child_command(f"""
        import signal

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = noisy(200_000)
        for model in [{", ".join(f"dtrs.{fit}" for fit in fits)}]:
            try:
                print("ready", flush=True)
                model.fit(X, y > 0)
            except KeyboardInterrupt:
                print("stopped", hasattr(model, "estimators_"), flush=True)
    """)
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as child:
        try:
            for fit in fits:
                assert child.stdout.readline() == b"ready\n"
                time.sleep(0.8)
                child.send_signal(signal.SIGINT)
                assert select.select([child.stdout], [], [], 1.0)[0], f"{fit} is still fitting"
                assert child.stdout.readline() == b"stopped False\n"
        finally:
            child.kill()
