import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import shap
from numpy.testing import assert_array_equal
from scipy import sparse

import dtrs
from tests.libraries.helpers import numbers
from tests.serving.models import NAMES, every_model, fitted, table

matplotlib.use("agg")


def drawn_texts(plot, *arguments, **options):
    plot(*arguments, show=False, **options)
    texts = " ".join(text.get_text() for text in plt.gcf().findobj(matplotlib.text.Text))
    plt.close("all")
    return texts


@pytest.mark.parametrize("name", [name for name in NAMES if name != "AdaBoostRegressor"])
def test_explanation(name):
    model, X = fitted(name), table(20)
    explanation = model.shap_explanation(X[X.columns[::-1]].assign(extra=1))
    assert_array_equal(explanation.values, model.shap_values(X))
    assert_array_equal(explanation.base_values, [model.expected_value_] * len(X))
    assert explanation.feature_names == list(X.columns)
    assert list(explanation.data[:, 5]) == list(X["shop"])
    assert_array_equal(explanation.data[:, 0].astype(float), X["amount"])
    assert (explanation.data[0, 9], explanation.data[1, 4]) == (str(X["day"][0]), "missing")
    if name.endswith("Classifier"):
        assert_array_equal(explanation[:, :, "b"].values, explanation.values[..., 1])


def test_plots_show_names_and_values():
    X = table(40)
    explanation = fitted("RandomForestClassifier").shap_explanation(X)[..., 1]
    row = drawn_texts(shap.plots.waterfall, explanation[0], max_display=20)
    assert f"{X['city'][0]} = city" in row
    assert f"{X['day'][0]} = day" in row
    for plot in (shap.plots.beeswarm, shap.plots.bar, shap.plots.heatmap):
        assert "city" in drawn_texts(plot, explanation, max_display=20)
    assert "São 1" in drawn_texts(shap.plots.scatter, explanation[:, "city"])
    assert "amount" in drawn_texts(shap.plots.scatter, explanation[:, "amount"], color=explanation)
    assert X["shop"][0] in shap.plots.force(explanation[0]).html()


def test_arrays_and_several_outputs():
    X, score = numbers(0)
    model = dtrs.DecisionTreeClassifier(max_depth=3).fit(X, np.c_[score > 0, score.round() % 3])
    for rows in (X, sparse.csr_array(X)):
        first, second = model.shap_explanation(rows)
        assert (first.shape, second.shape) == ((300, 6, 2), (300, 6, 3))
        assert_array_equal(second.data, X, strict=True)


@every_model
def test_tree_explainer_says_what_to_call(name):
    with pytest.raises(TypeError, match=r"Call model.shap_explanation\(X\)"):
        shap.TreeExplainer(fitted(name))
