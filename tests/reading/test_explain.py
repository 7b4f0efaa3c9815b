"""`explain`: one row's prediction, path and contributions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

import dtrs
from tests.reading.helpers import TREES, chain, customers, hostile_table
from tests.support import classifier, column, regressor


def test_a_whole_report():
    X = pd.DataFrame({"age": [20, 30, 50, 60], "plan": list("abab")})
    model = classifier().fit(X, ["stay", "stay", "stay", "leave"])
    assert repr(model.explain({"plan": "b", "age": None})).splitlines() == [
        "Prediction: 'stay' (probability 1)",
        "Path:",
        "  age <= 55 or age is missing",
        "Leaf 1: 100% of 3 rows",
        "Contributions to the probability of 'stay':",
        "feature      value     contribution",
        "-----------------------------------",
        "(average)                    0.7500",
        "age          missing         0.2500",
        "(this row)                   1.0000",
    ]


@pytest.mark.parametrize("name", TREES)
def test_a_tree_explains_what_it_predicts(name):
    X, y = customers(0)
    model = clone(TREES[name]).fit(X, y)
    values, predictions = model.shap_values(X[:15]), model.predict(X[:15])
    lengths = model.decision_path(X[:15]).sum(axis=1) - 1
    for at, row in enumerate(X[:15].to_dict("records")):
        explanation = model.explain(row)
        assert explanation.prediction == predictions[at]
        is_number = name == "regressor"
        parts = values[at] if is_number else values[at, :, predictions[at]]
        assert explanation.contributions == dict(zip(X, parts, strict=True))
        assert list(map(abs, explanation.contributions.values())) == sorted(abs(parts))[::-1]
        outcome = explanation.prediction if is_number else explanation.probability
        assert explanation.value == pytest.approx(outcome, abs=1e-12)
        assert "blended" in explanation.path[-1] or len(explanation.path) == lengths[at]


def test_boosting_explains_the_log_odds_of_the_predicted_class():
    X, y = customers(0)
    model = dtrs.HistGradientBoostingClassifier(max_iter=20).fit(X, np.where(y > 0, "yes", "no"))
    explanations = [model.explain(X.iloc[at]) for at in range(25)]
    assert {e.quantity for e in explanations} == {"log odds of 'no'", "log odds of 'yes'"}
    for explanation, proba in zip(explanations, model.predict_proba(X), strict=False):
        assert explanation.path is None
        assert expit(explanation.value) == pytest.approx(proba.max())
        assert explanation.probability == proba.max()


@pytest.mark.filterwarnings("error")
def test_every_form_of_a_row():
    X, y = customers(0, gaps=0)
    model = regressor().fit(X, y)
    row = X.iloc[3]
    expected = model.explain(X[3:4])
    assert expected.row == row.to_dict()
    others = [
        row,
        list(row),
        tuple(row),
        {**row[::-1], "extra": 1},
        pl.from_pandas(X[3:4])[::, ::-1],
    ]
    for other in others:
        assert model.explain(other) == expected
    X = np.eye(3)
    model = regressor().fit(X, [1, 2, 4])
    for other in (X[1], X[1:2], sparse.csr_array(X[1:2])):
        assert model.explain(other) == model.explain([0, 1, 0])


def test_the_path_stops_where_a_row_is_blended():
    model = dtrs.C45Classifier().fit(column([1, 2, 3, 7, 8, 9]), list("aaabbb"))
    assert model.explain([None]).path == ["x[0] is missing: the branches below are blended"]
    assert model.explain([9]).path == ["x[0] > 3"]


@pytest.mark.parametrize("make", [classifier, regressor])
def test_each_output_can_be_explained(make):
    model = make().fit([[0], [1]], [[1, 5], [2, 7]])
    assert [model.explain([1], output=output).prediction for output in (0, 1)] == [2, 7]
    assert model.explain([1], output=1).value == (7 if make is regressor else 1)
    with pytest.raises(ValueError, match="output"):
        model.explain([1], output=2)


def test_many_features_are_summed_in_one_line():
    model = regressor().fit(np.eye(31, 30), np.arange(31) == 30)
    assert "(15 more)" in repr(model.explain([0] * 30))


def test_users_text_stays_text():
    X, y = hostile_table()
    model = dtrs.ID3Classifier().fit(X, y)
    for row in X[:7].to_dict("records"):
        assert all(line.isprintable() for line in repr(model.explain(row)).split("\n"))
        assert "&lt;b&gt;&amp;amp;" in model.explain(row)._repr_html_()


def test_a_deep_path():
    model, X = chain(2000)
    assert max(len(model.explain(row).path) for row in X[[0, -1]]) == 2000


@pytest.mark.parametrize(
    ("row", "message"),
    [({"a": 1}, "lacks 'b'"), ([1], "1 values"), (np.eye(2), "one row"), ("ab", "dict or")],
)
def test_a_bad_row(row, message):
    model = regressor().fit(pd.DataFrame({"a": [0, 1], "b": [0, 1]}), [0, 1])
    with pytest.raises((ValueError, TypeError), match=message):
        model.explain(row)


def test_a_lone_class_has_log_odds_in_its_favour():
    model = dtrs.HistGradientBoostingClassifier(max_iter=1).fit([[0], [1]], ["a", "a"])
    assert model.explain([0]).value > 0
