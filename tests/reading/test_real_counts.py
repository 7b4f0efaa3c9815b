"""What is shown of a node is what its rows really were, whatever the tree was grown on."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs
from dtrs import _native
from tests.cluster.in_process import fit_in_blocks

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4))
SCORE = X[:, 0] + X[:, 1] + RNG.normal(size=400)
TWO, SEVEN = (SCORE > 1).astype(int), np.digitize(SCORE, [-2, -1, 0, 1, 2, 3])
WEIGHTS = RNG.choice([0, 0.5, 1, 3], 400)

CLASSIFIERS = {
    "plain": ({}, TWO),
    "dict": ({"class_weight": {1: 5}}, TWO),
    "balanced": ({"class_weight": "balanced"}, SEVEN),
    "zero": ({"class_weight": {3: 0}}, SEVEN),
    "monotonic": ({"monotonic_cst": [-1, 1, 1, 0]}, TWO),
    "outputs": ({"class_weight": "balanced"}, np.column_stack([TWO, SEVEN])),
}
REGRESSORS = {
    "plain": ({}, SCORE),
    "far from zero": ({"criterion": "absolute_error"}, SCORE + 1e6),
    "poisson": ({"criterion": "poisson"}, SEVEN * 1.0),
    "monotonic": ({"monotonic_cst": [-1, 1, 1, 0]}, SCORE),
    "outputs": ({}, np.column_stack([SCORE, SEVEN])),
}


def assert_real(model, y, weights):
    counts, y = model._model.tree.counts, y.reshape(len(y), -1)
    weights = np.ones(len(y)) if weights is None else weights
    in_node = model.decision_path(X).toarray().T * weights
    assert counts.is_real
    assert counts.is_weighted == (np.ptp(weights) > 0)
    assert_array_equal(counts.rows, (in_node > 0).sum(axis=1))
    assert_allclose(counts.weights, in_node.sum(axis=1))
    shares = in_node / in_node.sum(axis=1, keepdims=True)
    for output, classes in enumerate(model._model.classes):
        rates = shares @ (y[:, [output]] == classes)
        for index in range(len(classes)):
            assert_allclose(counts.rates(index, output), rates[:, index], atol=1e-12)
        assert_allclose([counts.rates_of(n)[output] for n in range(len(rates))], rates, atol=1e-12)
    if not model._model.classes:
        means = shares @ y
        squares = (shares[:, :, None] * (y - means[:, None]) ** 2).sum(axis=1)
        assert_allclose(counts.means, means, atol=1e-12)
        assert_allclose(counts.sds, np.sqrt(squares), atol=1e-7)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["rows", "weights"])
@pytest.mark.parametrize(
    ("kind", "case"),
    [("Classifier", case) for case in CLASSIFIERS] + [("Regressor", case) for case in REGRESSORS],
)
def test_counts_are_real_and_survive_pruning_and_files(kind, case, weights, tmp_path):
    params, y = (CLASSIFIERS if kind == "Classifier" else REGRESSORS)[case]
    model = getattr(dtrs, f"DecisionTree{kind}")(max_depth=5, **params).fit(X, y, weights)
    model.save(tmp_path / "tree.dtrs")
    loaded = dtrs.load(tmp_path / "tree.dtrs")
    smaller = loaded.pruned(max_leaves=4)
    for each in (model, loaded, smaller, pickle.loads(pickle.dumps(smaller))):
        assert_real(each, y, weights)


@pytest.mark.parametrize("case", ["dict", "zero", "monotonic", "poisson"])
def test_counts_on_dask(case):
    import dtrs.dask

    kind = "Regressor" if case == "poisson" else "Classifier"
    params, y = {**REGRESSORS, **CLASSIFIERS}[case]
    model = getattr(dtrs.dask, f"DecisionTree{kind}")(max_depth=3, **params)
    weights = np.where(np.arange(400) < 50, 0, WEIGHTS)
    assert_real(fit_in_blocks(model, X, y, weights, cuts=[50, 200]), y, weights)


def stump(weights=None):
    """Its second leaf has 2 bad rows of 5, and predicts them."""
    table, y = pd.DataFrame({"x": [0] * 5 + [1] * 5}), ["good"] * 8 + ["bad"] * 2
    return dtrs.DecisionTreeClassifier(class_weight={"bad": 6}).fit(table, y, weights), table, y


def test_class_weights_enter_nothing_that_is_shown():
    model, table, y = stump()
    assert model.predict_proba_one({"x": 1})["bad"] == 0.8
    explanation = repr(model.explain({"x": 1}))
    assert "class-weighted probability 0.8" in explanation
    for text in (model.to_text(), model.to_dot(), explanation):
        assert "40% of 5 rows" in text
    assert "40% of 5" in model.plot().to_svg()
    for rules in (model.rules(), model.rules(table, y)):
        assert [rules[name][1] for name in ("n", "support", "confidence", "lift")] == [
            5,
            0.5,
            0.4,
            2,
        ]
    leaf = model.to_dict()["children"][1]
    assert (leaf["n"], leaf["weight"], leaf["rates"]) == (5, 5, [0.4, 0.6])


def test_sample_weights_are_called_weights():
    model, *_ = stump([1] * 9 + [4])
    assert "'bad'  # 62% of weight 8 in 5 rows" in model.to_text()


@pytest.mark.parametrize("weights", [None, [0.1, 0.1, 0.1, 0.3, 0.3, 0.3, 0.2]])
def test_c45_counts_parts_of_rows(weights):
    table = pd.DataFrame({"x": ["a"] * 3 + ["b"] * 3 + [None]})
    model = dtrs.C45Classifier(prune=False, min_samples_leaf=1).fit(table, list("nnnyyyy"), weights)
    counts = model._model.tree.counts
    assert_allclose(counts.rows, [7, 3.25, 3.75] if weights else [7, 3.5, 3.5])
    assert_allclose(counts.weights, [1.4, 0.35, 1.05] if weights else [7, 3.5, 3.5])


def test_a_forests_tree_says_that_its_shares_are_of_its_draws():
    forest = dtrs.RandomForestClassifier(2, max_depth=1, class_weight="balanced", random_state=0)
    tree = forest.fit(X, TWO).estimators_[0]
    assert f"of the training weight in {tree.tree_.n_node_samples[1]} rows" in tree.to_text()


def test_a_tree_without_its_counts_does_not_pass_weighted_shares_off_as_real():
    model, table, y = stump()
    weighted = dtrs.DecisionTreeClassifier().fit(table, y, [1] * 8 + [6] * 2)._model
    assert not _native.Counts(weighted.tree.core).are_stored
    # Format version 1 had neither counts nor the parameters of the fit.
    model._set_model(replace(weighted, has_plain_nodes=True))
    state = {name: value for name, value in vars(model).items() if name != "_fitted_parameters"}
    old = dtrs.DecisionTreeClassifier()
    old.__setstate__(state)
    assert "80% of the training weight in 5 rows" in old.to_text()
    with pytest.warns(UserWarning, match="class-weighted shares"):
        old.rules()
    assert old.rules(table, y)["confidence"][1] == 0.4
