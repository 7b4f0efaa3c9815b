"""Permutation importances, against predicting every permuted table in full."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression

import dtrs

RNG = np.random.default_rng(2)
X = pd.DataFrame(RNG.normal(size=(1500, 3)), columns=["strong", "weak", "noise"])
X["level"], X["constant"] = RNG.choice(list("abcd"), 1500), 1.0
SCORE = (
    2 * X["strong"] + X["weak"] + X["level"].isin(["a", "c"]) + RNG.normal(size=1500)
).to_numpy()
X.loc[::7, "weak"] = np.nan
TWO, SIX = SCORE > 0, np.digitize(SCORE, [-2, -1, 0, 1, 2])

FEW = {"n_estimators": 5, "random_state": 0}
MODELS = {
    "tree": (dtrs.DecisionTreeClassifier(), SIX),
    "outputs": (dtrs.DecisionTreeClassifier(), np.column_stack([TWO, SIX])),
    "regression outputs": (dtrs.DecisionTreeRegressor(), np.column_stack([SCORE, SIX])),
    "id3": (dtrs.ID3Classifier(), TWO),
    "c45": (dtrs.C45Classifier(), SIX),
    "forest": (dtrs.RandomForestClassifier(**FEW), TWO),
    "regression forest": (dtrs.ExtraTreesRegressor(**FEW), SCORE),
    "vote": (dtrs.AdaBoostClassifier(**FEW), SIX),
    "median": (dtrs.AdaBoostRegressor(**FEW), SCORE),
    "logistic": (dtrs.GradientBoostingClassifier(**FEW), TWO),
    "softmax": (dtrs.HistGradientBoostingClassifier(max_iter=3), SIX),
    "poisson": (dtrs.HistGradientBoostingRegressor(max_iter=3, loss="poisson"), SIX),
}


def losses(model, table, y):
    y = y.reshape(len(y), -1)
    if not is_classifier(model):
        return np.square(model.predict(table).reshape(y.shape) - y).mean(axis=1)
    probas, classes = model.predict_proba(table), model._model.classes
    outputs = zip(probas if len(classes) > 1 else [probas], classes, y.T, strict=True)
    scores = [
        np.square(proba - (labels[:, None] == known)).sum(axis=1) / (2 if len(known) == 2 else 1)
        for proba, known, labels in outputs
    ]
    return np.mean(scores, axis=0)


def by_name(table, column="importance"):
    return dict(zip(table["feature"], table[column], strict=True))


def rises_over_all_pairs(model, table, y, weights):
    rows, donors = np.nonzero(~np.eye(len(y), dtype=bool))
    swapped = [table.iloc[rows].assign(**{name: table[name].to_numpy()[donors]}) for name in X]
    after = losses(model, pd.concat(swapped), np.concatenate([y[rows]] * len(swapped)))
    rises = after.reshape(len(swapped), -1) - losses(model, table, y)[rows]
    return np.average(rises, axis=1, weights=weights[rows])


@pytest.mark.parametrize("kind", MODELS)
def test_each_row_takes_the_values_of_the_others_in_its_group(kind):
    template, y = MODELS[kind]
    model, weights = clone(template).fit(X[:400], y[:400]), RNG.uniform(1, 3, 1500)

    def compared(rows):
        table = model.importances(X[rows], y[rows], weights[rows])
        found, errors = (
            [by_name(table, part)[name] for name in X] for part in ("importance", "se")
        )
        return found, np.array(errors), rises_over_all_pairs(model, X[rows], y[rows], weights[rows])

    for first, size in [(400, 6), (410, 6), (420, 6), (430, 5), (440, 2)]:  # One group.
        found, errors, expected = compared(slice(first, first + size))
        assert_allclose(found, expected, atol=1e-12)
        assert np.isnan(errors).all()
    found, errors, expected = compared(slice(500, 580))
    assert (np.abs(found - expected) <= 4 * errors + 1e-3).all()
    assert found[-1] == 0


def test_many_rows_rise_as_theory_says():
    """Swapping a bit that adds `w` to the target raises the squared error by `w**2 / 2`."""
    bits = RNG.integers(2, size=(20_003, 3))
    y = bits @ [3, 1, 0]
    table = dtrs.ExtraTreesRegressor(3, random_state=0).fit(bits, y).importances(bits, y)
    assert_allclose(table["importance"], [4.5, 0.5, 0], rtol=0.01, atol=1e-12)


def test_noise_gets_nothing_and_threads_change_nothing():
    forest = dtrs.RandomForestRegressor(20, random_state=0, n_jobs=1).fit(X[:300], SCORE[:300])
    table = forest.importances(X[300:], SCORE[300:])
    assert list(table) == ["feature", "importance", "se"]
    assert table["feature"][:3] == ["strong", "weak", "level"]
    assert abs(by_name(table)["noise"]) < 3 * by_name(table, "se")["noise"]
    again = forest.set_params(n_jobs=2).importances(X[300:], SCORE[300:])
    assert_array_equal([table["importance"], table["se"]], [again["importance"], again["se"]])
    other = forest.importances(X[300:], SCORE[300:], random_state=1)
    assert other["importance"][0] != table["importance"][0]


def test_the_standard_error_is_the_spread_over_fresh_rows():
    rng = np.random.default_rng(0)

    def draw(rows):
        table = rng.normal(size=(rows, 2))
        return table, table[:, 0] + rng.normal(size=rows)

    tree = dtrs.DecisionTreeRegressor(max_depth=4).fit(*draw(2000))
    tables = [tree.importances(*draw(500)) for _ in range(300)]
    found, errors = ([table[name][0] for table in tables] for name in ("importance", "se"))
    assert_allclose(np.mean(errors), np.std(found), rtol=0.12)


@pytest.mark.parametrize("scale", [1, 2.0**400, 2.0**-400])
def test_sparse_rows_zero_weights_and_scale(scale):
    table = np.maximum(X[["strong", "noise"]].to_numpy(), 0)
    expected = dtrs.DecisionTreeRegressor(max_depth=4).fit(table, SCORE)
    expected = expected.importances(table[100:], SCORE[100:])
    model = dtrs.DecisionTreeRegressor(max_depth=4).fit(table, SCORE * scale)
    found = model.importances(sparse.csr_array(table), SCORE * scale, np.arange(1500) >= 100)
    for name in ("importance", "se"):
        assert_allclose(found[name], expected[name] * scale**2)


def test_a_model_with_another_librarys_estimator_in_it():
    table = X[["noise", "strong"]]
    model = dtrs.GradientBoostingClassifier(init=LogisticRegression(), **FEW).fit(table, TWO)
    found = model.importances(table, TWO)
    shuffled = table.assign(strong=RNG.permutation(table["strong"]))
    rise = np.mean(losses(model, shuffled, TWO) - losses(model, table, TWO))
    assert found["feature"] == ["strong", "noise"]
    assert_allclose(found["importance"], [rise, 0], atol=0.03)


def test_bad_input_is_named():
    model = dtrs.DecisionTreeClassifier(max_depth=2).fit(X, SIX)
    with pytest.raises(ValueError, match="the class 6,"):
        model.importances(X, SIX + 1)
    with pytest.raises(ValueError, match="weak"):
        model.importances(X.drop(columns="weak"), SIX)
    with pytest.raises(ValueError, match="at least two rows"):
        model.importances(X[:1], SIX[:1])
    with pytest.raises(ValueError, match="random_state"):
        model.importances(X, SIX, random_state=-1)
