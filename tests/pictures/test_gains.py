import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import dtrs
from dtrs._show.ranking import Ranking
from tests.pictures.drawings import SVG, customers, find, overlaps, parse, text_boxes, texts


def curves(picture):
    """Return each curve's points, in units of the dashed diagonal."""
    root = parse(picture)
    *_, diagonal = (line for line in root.iter(f"{SVG}line") if line.get("stroke-dasharray"))
    start, end = (np.array([diagonal.get(f"x{n}"), diagonal.get(f"y{n}")], float) for n in "12")
    lines = (curve[0].get("points").split() for curve in find(root, "curve"))
    return [
        (np.array([p.split(",") for p in line], float) - start) / (end - start) for line in lines
    ]


def gains_by_hand(order, leaves, gains):
    taken = [np.isin(leaves, order[:count]) for count in range(len(order) + 1)]
    return np.array([[rows.mean(), gains[rows].sum() / gains.sum()] for rows in taken])


@pytest.mark.parametrize("class_weight", [None, {"left": 9}])
def test_both_curves_take_the_segments_in_their_order_in_training(class_weight):
    X, y = customers(2000)
    model = dtrs.DecisionTreeClassifier(max_leaf_nodes=7, class_weight=class_weight)
    model.fit(X[:1000], y[:1000])
    leaves, has_left = model.apply(X), (y == "left").to_numpy()
    order = model.segments(event="left")["node"]
    training, held_out = curves(model.plot_gains(None, X[1000:], y[1000:], "left"))
    for curve, rows in [(training, slice(1000)), (held_out, slice(1000, None))]:
        np.testing.assert_allclose(
            curve, gains_by_hand(order, leaves[rows], has_left[rows]), atol=1e-4
        )


def test_a_regressor_gains_its_targets_total():
    X, y = np.arange(8.0)[:, None], np.array([1, 1, 1, 1, 4, 4, 14, 14])
    (curve,) = curves(dtrs.DecisionTreeRegressor().fit(X, y).plot_gains())
    np.testing.assert_allclose(curve, [[0, 0], [0.25, 0.7], [0.5, 0.9], [1, 1]], atol=1e-4)


def test_a_target_with_negative_means_has_no_shares():
    root = parse(dtrs.DecisionTreeRegressor().fit([[0], [1]], [-3, 3]).plot_gains())
    hints = [dot.find(f"{SVG}title").text for dot in root.iter(f"{SVG}circle")]
    assert [hint.splitlines()[1:] for hint in hints] == [
        ["rows: 50.0%", "gain: 1.5"],
        ["rows: 100.0%", "gain: 0"],
    ]
    assert overlaps(list(text_boxes(root))) == []


def test_rows_without_the_event_have_no_curve():
    model = dtrs.DecisionTreeClassifier().fit([[0], [0], [1]], list("aab"))
    root = parse(model.plot_gains(None, [[0]], ["a"]))
    assert len(find(root, "curve")) == 1
    assert any("held-out rows have nothing to gain" in text for text in texts(root))


def test_the_picture_of_a_large_tree_stays_small():
    X = np.random.default_rng(0).random((5000, 1))
    assert len(dtrs.DecisionTreeRegressor().fit(X, X[:, 0]).plot_gains().to_svg()) < 25_000


def test_auc_is_scikit_learns_with_ties_and_weights():
    rng = np.random.default_rng(0)
    scores, weights = rng.integers(9, size=500), rng.random(500)
    is_event = rng.random(500) < scores / 12
    ranking = Ranking.by_score(scores, weights, weights * is_event)
    assert ranking.auc() == pytest.approx(roc_auc_score(is_event, scores, sample_weight=weights))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"event": "c"}, "'c' is not a class"),
        ({"X": [[0]]}, "both X and y"),
        ({"path": "a"}, "svg"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        dtrs.DecisionTreeClassifier().fit([[0], [1]], list("ab")).plot_gains(**arguments)
