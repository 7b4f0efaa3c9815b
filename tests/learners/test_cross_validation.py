"""ccp_alpha="cv" gives what a refit for every fold and alpha would."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import clone, is_classifier

import dtrs
from tests.learners.helpers import mixed_table
from tests.reference.pruning import one_standard_error
from tests.shared_data import needs_shared, reference_result, reference_table
from tests.support import ROWS, STEP, classifier, column, noisy, regressor

X, Y = noisy(120)
LABELS = np.digitize(Y, [-0.5, 0.6])
FRAME, MANY_LABELS = mixed_table(0, 150, classes=6, gaps=0.1)
WEIGHTS = np.random.default_rng(0).random(120) * (np.arange(120) % 7 > 0)

FITS = {
    "gini": (classifier(), X, LABELS, None),
    "entropy, weights": (classifier(criterion="entropy", max_depth=4), X, LABELS, WEIGHTS),
    "frame, many classes": (classifier(max_depth=4), FRAME, MANY_LABELS, None),
    "two class columns": (classifier(max_depth=3), X, np.column_stack([LABELS, Y > 0]), None),
    "squared error": (regressor(min_samples_leaf=0.04), X, Y, None),
    "absolute error": (regressor(criterion="absolute_error", max_depth=3), X, Y, WEIGHTS),
    "two targets": (regressor(max_leaf_nodes=9), X, np.column_stack([Y, X[:, 0]]), None),
    "sparse": (regressor(max_depth=3), sparse.csr_array(X * (X > 0)), Y, None),
    "id3": (dtrs.ID3Classifier(max_depth=3), FRAME, MANY_LABELS, None),
}


def losses(model, X, y):
    y = y.reshape(len(y), -1)
    if not is_classifier(model):
        return ((model.predict(X).reshape(y.shape) - y) ** 2).mean(axis=1)
    proba = model.predict_proba(X)
    outputs = zip(proba if y.shape[1] > 1 else [proba], y.T, strict=True)
    return np.mean([((p - np.eye(p.shape[1])[k]) ** 2).sum(axis=1) for p, k in outputs], axis=0)


@pytest.mark.parametrize("name", FITS)
def test_table_equals_refits(name):
    model, X, y, weights = FITS[name]
    cv = selection.KFold(3, shuffle=True, random_state=0)
    table = clone(model).set_params(ccp_alpha="cv", cv=cv).fit(X, y, weights).pruning_table_
    alphas = model.cost_complexity_pruning_path(X, y, weights).ccp_alphas
    assert_array_equal(table["alpha"], alphas)

    w = np.ones(len(y)) if weights is None else weights
    for step, between in enumerate(np.append(np.sqrt(alphas[:-1] * alphas[1:]), 1e9)):
        whole = clone(model).set_params(ccp_alpha=alphas[step]).fit(X, y, weights)
        assert table["leaves"][step] == whole.get_n_leaves()
        expected = np.average(losses(whole, X, y), weights=w)
        assert_allclose(table["train_error"][step], expected, atol=1e-12)
        held_out = np.zeros(len(y))
        for train, test in cv.split(X):
            fold, rows = clone(model).set_params(ccp_alpha=between), getattr(X, "iloc", X)
            fold.fit(rows[train], y[train], w[train])
            held_out[test] = losses(fold, rows[test], y[test])
        mean = np.average(held_out, weights=w)
        variance = np.average((held_out - mean) ** 2, weights=w)
        assert_allclose(table["cv_error"][step], mean)
        assert_allclose(table["cv_se"][step], np.sqrt(variance * (w @ w)) / w.sum())


def test_the_two_rules():
    (X, y), cv = noisy(1500), selection.KFold(5)
    least, simplest = (regressor(ccp_alpha=rule, cv=cv).fit(X, y) for rule in ("cv", "cv-1se"))
    table = pd.DataFrame(least.pruning_table_)
    best = table.loc[table.cv_error[::-1].idxmin()]
    within = table[table.cv_error <= best.cv_error + best.cv_se].iloc[-1]
    assert (least.ccp_alpha_, least.get_n_leaves()) == (best.alpha, best.leaves)
    assert (simplest.ccp_alpha_, simplest.get_n_leaves()) == (within.alpha, within.leaves)
    assert 1 < within.leaves < best.leaves < table.leaves[0] / 10
    assert_array_equal(regressor(ccp_alpha=least.ccp_alpha_).fit(X, y).apply(X), least.apply(X))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["classes", "two class columns", "id3", "numbers"])
def test_the_one_standard_error_rule_is_the_references(kind, seed):
    """Every subtree misses the same rows by far, so the textbook rule prunes too much."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, (6000, 2))
    y = random.random((6000, 2)) < np.where(X[:, :1] == 3, 0.15, 0.002) + X[:, 1:] / 100
    y = y.astype(int) if kind == "two class columns" else y[:, 0].astype(int)
    model = {"id3": dtrs.ID3Classifier(), "numbers": regressor()}.get(kind, classifier())
    if kind == "numbers":
        y = 0.3 * (X[:, 0] == 3) + X[:, 1] / 20 + random.exponential(size=6000)
    weights, folds = random.uniform(0.5, 2, 6000), list(selection.KFold(3).split(X))
    chosen = clone(model).set_params(ccp_alpha="cv-1se", cv=folds).fit(X, y, weights)

    alphas = chosen.pruning_table_["alpha"]
    held_out = np.zeros((len(alphas), len(y)))
    for train, test in folds:
        grown = clone(model).fit(X[train], y[train], weights[train])
        for step, between in enumerate(np.append(np.sqrt(alphas[:-1] * alphas[1:]), 1e9)):
            held_out[step, test] = losses(grown.pruned(between), X[test], y[test])
    assert chosen.ccp_alpha_ == alphas[one_standard_error(held_out.tolist(), weights.tolist())]
    assert chosen.get_n_leaves() > 1


def test_a_rare_class_that_is_never_the_majority_gets_a_tree():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 3))
    y = rng.random(len(X)) < np.where(X[:, 0] > 0.95, 0.3, 0.002)
    model = classifier(ccp_alpha="cv").fit(X, y)
    assert model.tree_.feature[0] == 0 and 2 <= model.get_n_leaves() < 10


@pytest.mark.parametrize(
    "cv",
    [
        selection.LeaveOneOut(),
        selection.TimeSeriesSplit(3),
        selection.StratifiedShuffleSplit(2, random_state=0),
        selection.PredefinedSplit(ROWS % 3 - 1),
        [(ROWS % 2 == 0, ROWS % 2 == 1)],
        [([0, 0, 1, 30, 39], [2, 38])],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter(cv):
    table = classifier(ccp_alpha="cv", cv=cv).fit(column(ROWS), STEP).pruning_table_
    assert table["leaves"].tolist() == [2, 1] and table["cv_error"][0] < table["cv_error"][1]


def cv_column(model, y, name="cv_error", **fit_params):
    return model.set_params(ccp_alpha="cv").fit(X, y, **fit_params).pruning_table_[name]


def test_groups_reach_the_splitter():
    cv, groups = selection.GroupKFold(3), np.arange(len(Y)) % 10
    listed = cv_column(regressor(cv=list(cv.split(X, Y, groups))), Y)
    assert_array_equal(cv_column(regressor(cv=cv), Y, groups=groups), listed)
    with pytest.raises(ValueError, match="groups is only for"):
        regressor().fit(X, Y, groups=groups)


def test_repeating_the_folds_does_not_shrink_the_standard_error():
    folds = list(selection.KFold(3).split(X))
    assert_allclose(*(cv_column(regressor(cv=folds * n), Y, "cv_se") for n in (1, 4)))


@pytest.mark.parametrize("unit", [2.0**-400, 2.0**400])
def test_units_do_not_matter(unit):
    plain = regressor(ccp_alpha="cv-1se").fit(X, Y, WEIGHTS)
    scaled = regressor(ccp_alpha="cv-1se").fit(X, Y * unit, WEIGHTS * unit**2)
    assert_array_equal(scaled.apply(X), plain.apply(X))
    assert_allclose(scaled.pruning_table_["cv_se"] / unit**2, plain.pruning_table_["cv_se"])


def test_a_constant_target():
    model = regressor(ccp_alpha="cv-1se").fit(X, np.ones(len(X)))
    assert model.get_n_leaves() == 1 and model.pruning_table_["cv_error"].tolist() == [0]


def test_a_refit_with_a_number_forgets_the_table():
    model = regressor(ccp_alpha="cv").fit(X, Y).set_params(ccp_alpha=0.1).fit(X, Y)
    assert model.ccp_alpha_ == 0.1 and not hasattr(model, "pruning_table_")


def test_bad_folds_are_refused():
    with pytest.raises(ValueError, match="no test rows"):
        regressor(ccp_alpha="cv", cv=[]).fit(X, Y)
    with pytest.raises(ValueError, match="cv names row 500"):
        regressor(ccp_alpha="cv", cv=[([0, 1], [500])]).fit(X, Y)


@needs_shared
def test_the_table_is_rparts_on_cpu():
    (X, y), expected = reference_table("cpu"), reference_result("rpart/cpu.anova.grown")
    model = regressor(min_samples_split=20, min_samples_leaf=7, ccp_alpha="cv").fit(X, y)
    table, steps = model.pruning_table_, pd.DataFrame(expected["cptable"][::-1])
    scale = expected["root_risk"] / len(y)
    assert_allclose(table["alpha"][1:], steps["CP"][1:] * scale, rtol=1e-9)
    assert_array_equal(table["leaves"], steps["nsplit"] + 1)
    assert_allclose(table["train_error"], steps["rel_error"] * scale, rtol=1e-9)


@pytest.mark.parametrize("cls", [dtrs.DecisionTreeClassifier, dtrs.ID3Classifier])
@pytest.mark.parametrize(("ccp_alpha", "trees"), [(0.0, "1/1"), ("cv", "4/4")])
def test_verbose_counts_the_trees_and_changes_none(cls, ccp_alpha, trees, capsys):
    X, y = noisy(200)
    quiet = cls(ccp_alpha=ccp_alpha, cv=3).fit(X, y > 0)
    assert capsys.readouterr() == ("", "")
    shown = cls(ccp_alpha=ccp_alpha, cv=3, verbose=1).fit(X, y > 0)
    printed = capsys.readouterr()
    assert trees in printed.err and not printed.out
    assert shown.to_text() == quiet.to_text()
