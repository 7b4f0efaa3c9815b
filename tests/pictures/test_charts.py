import numpy as np
import pytest

import dtrs
from tests.pictures.drawings import SVG, customers, find, parse, texts


@pytest.mark.parametrize(
    "model", [dtrs.C45Classifier(), dtrs.RandomForestClassifier(3, random_state=0)]
)
def test_importances_are_bars_in_order(model):
    X, y = customers()
    root = parse(model.fit(X, y).plot_importances(max_features=4))
    order = np.argsort(-model.feature_importances_)
    shares, bars = model.feature_importances_[order], find(root, "bar")
    assert [texts(bar)[0] for bar in bars] == list(X.columns[order[:4]])
    lengths = np.array([float(bar.find(f"{SVG}rect").get("width")) for bar in bars])
    assert lengths / lengths[0] == pytest.approx(shares[:4] / shares[0], abs=1e-3)
    assert f"Not shown: 3 features, with {shares[4:].sum():.1%}" in texts(root)


@pytest.mark.parametrize("rule", ["cv", "cv-1se"])
def test_the_pruning_curve_marks_the_chosen_tree(rule):
    model = dtrs.DecisionTreeClassifier(ccp_alpha=rule).fit(*customers())
    root, table = parse(model.plot_pruning()), model.pruning_table_
    assert any(text.startswith(f"chosen: {model.get_n_leaves()} leaves") for text in texts(root))
    (dot,) = find(root, "chosen")
    grid = [float(line.get("y1")) for line in root.iter(f"{SVG}line")][2:4]
    step = float(texts(root)[texts(root).index("0") + 1])
    error = step * (grid[0] - float(dot.get("cy"))) / (grid[0] - grid[1])
    (expected,) = table["cv_error"][table["alpha"] == model.ccp_alpha_]
    assert error == pytest.approx(expected, abs=1e-3)


def test_without_cross_validation_the_curve_is_of_impurity():
    root = parse(dtrs.DecisionTreeRegressor().fit([[0], [1]], [0, 4]).plot_pruning())
    assert [dot.find(f"{SVG}title").text.splitlines()[1:] for dot in find(root, "step")] == [
        ["leaves: 1", "impurity: 4"],
        ["leaves: 2", "impurity: 0"],
    ]
    assert not find(root, "chosen")
