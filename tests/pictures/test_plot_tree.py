import inspect
import io
import re

import pytest
import sklearn.tree
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import dtrs
from dtrs.tree import plot_tree
from tests.pictures.drawings import chain, customers, overlaps

IRIS = load_iris().data[:, 3:], load_iris().target


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure(figsize=(14, 8))).figure.subplots()


def words(annotations):
    return [annotation.get_text().strip() for annotation in annotations]


def test_the_arguments_are_scikit_learns():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (plot_tree, sklearn.tree.plot_tree)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1, "precision": 2},
        {"feature_names": ["width"], "class_names": list("abc"), "node_ids": True},
        {"label": "root", "impurity": False},
    ],
)
def test_the_boxes_say_what_scikit_learns_do(ax, options):
    ours = plot_tree(dtrs.DecisionTreeClassifier(max_depth=2).fit(*IRIS), ax=ax, **options)
    peer = sklearn.tree.DecisionTreeClassifier(max_depth=2).fit(*IRIS)
    # Theirs do not say where missing values go.
    said = [re.sub(r" or \S+ is missing", "", text) for text in words(ours)]
    assert said == words(sklearn.tree.plot_tree(peer, ax=ax, **options))


@pytest.mark.parametrize(
    "learner", [dtrs.DecisionTreeClassifier, dtrs.ID3Classifier, dtrs.C45Classifier]
)
def test_nothing_overlaps_or_leaves_the_axes(ax, learner):
    annotations = plot_tree(learner(max_depth=3).fit(*customers()), ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [annotation.get_bbox_patch().get_window_extent() for annotation in annotations]
    assert overlaps([box.extents for box in boxes]) == []
    assert all(ax.bbox.padded(2).count_contains(box.corners()) == 4 for box in boxes)


def test_style_on_the_current_axes():
    model = dtrs.DecisionTreeClassifier(max_depth=1).fit(*IRIS)
    root, leaf, *_ = plot_tree(model, filled=True, rounded=True, proportion=True, fontsize=7)
    assert root.axes is pyplot.gca()
    pyplot.close()
    assert root.get_fontsize() == 7
    assert "samples = 33.3%" in leaf.get_text()
    assert leaf.get_bbox_patch().get_facecolor() != root.get_bbox_patch().get_facecolor()
    assert type(leaf.get_bbox_patch().get_boxstyle()).__name__ == "Round"


def test_dollar_signs_are_not_mathematics(ax):
    root, *_ = plot_tree(chain(1)[0], feature_names=[r"$\nonsense{$"], ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert root.get_text().startswith(r"$\nonsense{$ <= 0.5")


def test_a_very_deep_tree_can_be_cut(ax):
    assert words(plot_tree(chain(1500)[0], max_depth=2, ax=ax)).count("(...)") == 2


def test_bad_arguments():
    with pytest.raises(NotFittedError):
        plot_tree(dtrs.DecisionTreeClassifier())
    with pytest.raises(ValueError, match="label"):
        plot_tree(chain(1)[0], label="some")
