"""A forest is the mean of single trees, each grown on its own draws."""

import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score, roc_auc_score

import dtrs
from tests.ensembles.helpers import assert_same_model, every_forest, make, outputs, problem
from tests.support import ROWS, STEP, assert_same_splits, column, regressor

TREE_SETTINGS = [
    {"max_depth": 3},
    {"min_samples_split": 0.2},
    {"min_samples_leaf": 25},
    {"min_weight_fraction_leaf": 0.1},
    {"max_leaf_nodes": 6},
    {"min_impurity_decrease": 0.01},
    {"ccp_alpha": 0.01},
    {"monotonic_cst": [1, 0, 0, -1], "max_depth": 4},
    {"max_features": 1, "max_depth": 4},
    {"criterion": 1, "max_depth": 3},
    {"criterion": 2, "max_depth": 3},
]


@every_forest
@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("settings", TREE_SETTINGS, ids=lambda settings: next(iter(settings)))
def test_each_tree_is_the_single_tree_of_its_draws(name, bootstrap, settings):
    X, y = problem(name)
    criteria = ["gini", "entropy", "log_loss"]
    if name.endswith("Regressor"):
        criteria, y = ["squared_error", "absolute_error", "poisson"], np.exp(y / 2)
    settings = {"max_features": 3, **settings, "criterion": criteria[settings.get("criterion", 0)]}
    forest = make(name, 2, bootstrap=bootstrap, **settings).fit(X, y)
    for tree, drawn in zip(forest, forest.estimators_samples_, strict=True):
        assert settings.items() <= tree.get_params().items()
        alone = clone(tree).fit(X, y, sample_weight=np.bincount(drawn, minlength=len(y)))
        assert_same_splits(tree, alone)
        assert_allclose(tree.tree_.value, alone.tree_.value)


@every_forest
def test_the_forest_is_the_mean_of_its_trees(name):
    X, y = problem(name, classes=3)
    forest = make(name, max_depth=5).fit(X, y)
    assert_allclose(outputs(forest, X), np.mean([outputs(tree, X) for tree in forest], axis=0))
    assert_allclose(
        forest.feature_importances_, np.mean([tree.feature_importances_ for tree in forest], axis=0)
    )
    assert_array_equal(forest.apply(X)[:, 3], forest[3].apply(X))
    paths, offsets = forest.decision_path(X)
    assert (paths[:, offsets[3] : offsets[4]] != forest[3].decision_path(X)).nnz == 0
    if is_classifier(forest):
        assert_array_equal(forest.predict(X), forest.predict_proba(X).argmax(axis=1))


def test_several_outputs_keep_their_own_labels():
    X = column(ROWS)
    y = np.column_stack([np.where(STEP, "high", "low"), ROWS // 10]).astype(object)
    forest = make("ExtraTreesClassifier").fit(X, y)
    assert forest.predict(X).tolist() == forest[0].predict(X).tolist() == y.tolist()
    assert [part.shape for part in forest.predict_proba(X)] == [(40, 2), (40, 4)]
    assert forest.n_classes_ == [2, 4]
    assert forest.score(X, y) == 1


@pytest.mark.parametrize(
    ("max_samples", "draws"), [(None, 600), (50, 50), (0.25, 300), (2.0, 2400)]
)
def test_draws_follow_max_samples_and_the_weights(max_samples, draws):
    X, y = problem("Regressor")
    weights = np.tile([0.0, 1.0, 5.0], 200)
    forest = make("RandomForestRegressor", 60, max_samples=max_samples, max_depth=1)
    drawn = np.array(forest.fit(X, y, weights).estimators_samples_)
    assert drawn.shape == (60, draws)
    assert forest[0].tree_.weighted_n_node_samples[0] == draws
    assert_allclose(np.bincount(drawn.ravel() % 3) / drawn.size, [0, 1 / 6, 5 / 6], atol=0.03)
    weights[:] = 1
    assert_array_equal(forest.estimators_samples_, drawn)


def test_a_share_of_extreme_weights_is_questioned():
    X, y = problem("Regressor")
    forest = make("RandomForestRegressor", max_samples=0.5)
    with pytest.warns(UserWarning, match=r"low number \(1\)"):
        forest.fit(X, y, 1e-9)
    with pytest.raises(ValueError, match="draws per tree"):
        forest.fit(X, y, 1e30)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("rule", ["balanced", "balanced_subsample"])
def test_balanced_classes_have_equal_weight(rule, bootstrap):
    y, weights = np.arange(2000) < 200, np.linspace(1, 3, 2000)
    forest = make("RandomForestClassifier", class_weight=rule, bootstrap=bootstrap)
    proba = forest.fit(np.zeros((2000, 1)), y, weights).predict_proba([[0]])
    assert_allclose(proba, [[0.5, 0.5]], atol=0.02 if bootstrap and rule == "balanced" else 1e-12)


@every_forest
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_out_of_bag_rows_are_predicted_by_the_trees_that_left_them_out(name, n_outputs):
    X, y = problem(name)
    y = y if n_outputs == 1 else np.c_[y, y[::-1]]
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = make(name, 4, bootstrap=True, oob_score=True, max_depth=4).fit(X, y)
    left_out = np.array([~np.isin(np.arange(600), drawn) for drawn in forest.estimators_samples_])
    values = np.array([outputs(tree, X) for tree in forest])
    if is_classifier(forest) and n_outputs == 2:
        values = np.moveaxis(values, 1, -1)
    with np.errstate(invalid="ignore"):
        expected = ((values.T * left_out.T).sum(axis=-1) / left_out.sum(axis=0)).T
    scored = left_out.any(axis=0)
    if is_classifier(forest):
        assert_allclose(forest.oob_decision_function_, expected)
        score = accuracy_score(y[scored], forest.oob_decision_function_[scored].argmax(axis=1))
    else:
        assert_allclose(forest.oob_prediction_, expected)
        score = r2_score(y[scored], expected[scored])
    assert forest.oob_score_ == pytest.approx(score)
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_score_")


def test_oob_score_takes_a_metric():
    X, y = problem("Regressor")
    forest = make("RandomForestRegressor", 40, oob_score=lambda y, p: np.abs(y - p).max()).fit(X, y)
    assert forest.oob_score_ == np.abs(y - forest.oob_prediction_).max()


@pytest.mark.filterwarnings("ignore:Some inputs")
def test_oob_score_skips_rows_never_left_out():
    """Rows that every tree trained on are not scored as predictions of zero."""
    x = np.arange(200) % 2
    model = regressor("forest", n_estimators=3, bootstrap=True, oob_score=True)
    assert model.fit(column(x, float), 100.0 + x).oob_score_ == pytest.approx(1.0)


def test_bootstrap_with_mostly_zero_weights():
    """If every weighted row has target 5, every bootstrapped tree predicts 5."""
    X, keep = column(ROWS, float), ROWS < 2
    model = regressor("forest", n_estimators=60, bootstrap=True)
    model.fit(X, np.where(keep, 5.0, -5.0), sample_weight=keep.astype(float))
    assert_allclose(model.predict(X), 5)


def test_rows_of_weight_zero_are_not_scored():
    y = np.where(ROWS < 30, STEP, 99)
    forest = make("RandomForestRegressor", 60, oob_score=True, max_samples=20)
    assert forest.fit(column(STEP), y, ROWS < 30).oob_score_ == pytest.approx(1)


def test_warm_start_remembers_each_trees_draws():
    X, y = problem("Regressor")
    forest = make("RandomForestRegressor", 2, warm_start=True, max_samples=10).fit(X, y)
    forest.set_params(n_estimators=3, max_samples=20, max_depth=1).fit(X, y)
    assert [len(drawn) for drawn in forest.estimators_samples_] == [10, 10, 20]
    assert [tree.max_depth for tree in forest] == [None, None, 1]
    with pytest.raises(ValueError, match="which rows the earlier trees left out"):
        forest.set_params(n_estimators=4, oob_score=True).fit(X, y)


def test_warm_start_without_more_trees_keeps_the_forest():
    X, y = problem("Regressor")
    forest = make("RandomForestRegressor", warm_start=True).fit(X, y)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.fit(X, -y)
    assert_same_model(forest, make("RandomForestRegressor").fit(X, y), X)


@every_forest
def test_a_monotonic_forest(name):
    X, y = problem(name)
    forest = make(name, monotonic_cst=[-1, 0, 0, 0]).fit(X, y)
    lower, higher = (outputs(forest, X + step * np.eye(4)[0]).reshape(600, -1) for step in (0, 0.5))
    assert (higher[:, -1] <= lower[:, -1]).all() and (higher[:, -1] < lower[:, -1]).any()


@every_forest
def test_a_node_takes_a_third_of_scikit_learns_bytes(name):
    X, y = problem(name, 5000)
    forests = [make(name, 5, library).fit(X, y) for library in (dtrs, sklearn.ensemble)]
    ours, theirs = (
        len(pickle.dumps(forest)) / sum(tree.tree_.node_count for tree in forest)
        for forest in forests
    )
    assert ours <= theirs / 3


@pytest.mark.parametrize("forest", [dtrs.RandomForestClassifier, dtrs.ExtraTreesClassifier])
@pytest.mark.parametrize(("rows", "ids"), [(300, 300), (2000, 2000), (2000, 250)])
def test_a_column_of_rare_levels_does_not_end_growth(forest, rows, ids):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    X, y = np.column_stack([x, np.arange(rows) % ids]), x[:, 0] * x[:, 1] > 0
    model = forest(8, bootstrap=False, max_features=1, categorical_features=[2], random_state=0)
    assert_array_equal(model.fit(X, y).predict_proba(X)[:, 1], y)


# Rows that nearly every tree draws

RARE = np.arange(2000) < 60


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("class_weight", "weights"),
    [("balanced", None), ({True: 50, False: 1}, None), (None, np.where(RARE, 100.0, 1.0))],
    ids=["balanced", "by class", "by row"],
)
def test_a_heavy_rare_class_is_scored_out_of_bag(class_weight, weights):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    forest = dtrs.RandomForestClassifier(
        class_weight=class_weight, oob_score=balanced_accuracy_score, random_state=0
    )
    assert forest.fit(X, RARE, weights).oob_score_ == pytest.approx(0.5, abs=0.05)
    assert roc_auc_score(RARE, forest.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.1)


def test_a_balanced_forests_out_of_bag_score_is_its_score_on_new_rows():
    y = np.arange(24_000) % 30 == 0
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 1.3 * y[:, np.newaxis]
    params = {"class_weight": "balanced", "min_samples_leaf": 5}
    forest = make("RandomForestClassifier", 50, oob_score=balanced_accuracy_score, **params)
    forest.fit(X[:6000], y[:6000])
    fresh = balanced_accuracy_score(y[6000:], forest.predict(X[6000:]))
    assert forest.oob_score_ == pytest.approx(fresh, abs=0.04)
    plain = make("RandomForestClassifier", 50, **params).fit(X[:6000], y[:6000])
    assert_same_model(forest, plain, X)


def test_heavy_rows_of_a_regressor_are_predicted_without_themselves():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2000, 3)), random.normal(size=2000)
    forest = make("RandomForestRegressor", 40, oob_score=True).fit(X, y, np.where(RARE, 50, 1))
    assert r2_score(y[RARE], forest.oob_prediction_[RARE]) < 0.1


def test_no_score_forgets_a_class():
    forest = make("RandomForestClassifier", 2, oob_score=True, max_samples=400)
    with pytest.warns(UserWarning, match="whole class"):
        assert np.isnan(forest.fit(column(ROWS), STEP).oob_score_)
