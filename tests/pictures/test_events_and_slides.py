"""Shading by an event's rate, node numbers, footnotes, the downward layout and notebooks."""

import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.pipeline import make_pipeline

import dtrs
from benchmarks import tables
from tests.pictures.drawings import (
    ODD_TEXTS,
    SVG,
    cards,
    chain,
    customers,
    fills,
    find,
    footnotes,
    labels,
    nodes,
    notes,
    overlaps,
    parse,
    text_boxes,
    texts,
)
from tests.shared_data import needs_shared

LAYOUTS = ["right", "down"]


def with_rates(*percents, rows=100, **parameters):
    """Return a tree with a leaf of so many rows for each percentage of "yes"."""
    X = np.repeat(np.arange(len(percents)), rows)[:, None]
    y = np.concatenate([np.arange(rows) < rows * percent / 100 for percent in percents])
    return dtrs.DecisionTreeClassifier(**parameters).fit(X, np.where(y, "yes", "no"))


def lightness(colour):
    return np.dot(list(bytes.fromhex(colour[1:])), [0.21, 0.72, 0.07])


def assert_fits_a_slide(picture):
    root = parse(picture)
    assert picture.width <= 1920
    assert picture.height <= 1080
    assert min(float(text.get("font-size")) for text in root.iter(f"{SVG}text")) >= 14
    assert overlaps(list(text_boxes(root))) == []


def test_every_card_gives_the_events_rate():
    assert cards(with_rates(4, 41).plot(event="yes", layout="down")) == {
        0: ["x[0]", "22% of 200"],
        1: ["4.0%", "100 rows", "50% of all", "predict no"],
        2: ["41%", "100 rows", "50% of all", "predict no"],
    }


def test_a_rare_events_rate_keeps_two_digits():
    shown = cards(with_rates(0.03, 0.25, rows=10_000).plot(event="yes"))
    assert [shown[1][0], shown[2][0]] == ["0.030%", "0.25%"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("event", ["yes", "no"])
def test_a_higher_rate_is_darker(layout, event):
    model = with_rates(4, 41, 12, 90, 0, 65)
    rates = model.tree_.value[:, 0, list(model.classes_).index(event)]
    shades = fills(model.plot(event=event, layout=layout))
    light = [lightness(shades[node]) for node in np.argsort(rates)]
    assert light == sorted(light, reverse=True)
    assert len(set(light)) == len(set(rates))


def test_without_an_event_a_surer_leaf_is_darker():
    shades = fills(with_rates(4, 41).plot())
    assert lightness(shades[1]) < lightness(shades[2]) - 20


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nodes_have_the_numbers_that_apply_gives(layout):
    X, y = customers()
    model = dtrs.DecisionTreeClassifier(max_leaf_nodes=9).fit(X, y)
    picture = model.plot(event="left", layout=layout)
    for number, node in nodes(picture).items():
        assert texts(find(node, "number")[0]) == [f"#{number}"]
    for leaf, count in zip(*np.unique(model.apply(X), return_counts=True), strict=True):
        assert cards(picture)[leaf][1].startswith(f"{count} row")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_32_leaves_are_never_cut(layout):
    whole = chain(31)[0].plot(layout=layout)
    assert len(nodes(whole)) == 63
    assert "Cut" not in notes(whole)
    assert "Cut" in notes(chain(32)[0].plot(layout=layout))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("length", [3, 60])
def test_a_long_set_is_whole_in_a_footnote(layout, length):
    names = np.array([f"{'t' * length}{n:02}" for n in range(90)])
    model = dtrs.DecisionTreeClassifier(max_depth=1, min_samples_category=1)
    picture = model.fit(pd.DataFrame({"town": names}), np.arange(90) < 40).plot(layout=layout)
    assert sum(label.endswith("[A]") for label in labels(picture).values()) == 1
    assert footnotes(picture) == f"[A] town: {', '.join(names[:40])}"


def test_a_long_level_is_whole_in_a_footnote():
    X = pd.DataFrame({"x": ["word " * 30 + "end", "y", "z"] * 9})
    picture = dtrs.DecisionTreeClassifier().fit(X, X.x > "x").plot(layout="down")
    assert footnotes(picture) == f"[A] x: {X.x[0]}"


def test_the_deepest_tree_of_16_leaves_fits_a_slide():
    assert_fits_a_slide(chain(15)[0].plot(layout="down", event=1))


@needs_shared
@pytest.mark.parametrize("name", ["bank_marketing", "credit_g", "adult", "diamonds", "soybean"])
def test_16_leaves_of_a_real_table_fit_a_slide(name):
    X, y, kind = tables.load(name, 5000)
    model = getattr(dtrs, f"DecisionTree{kind}")(max_leaf_nodes=16).fit(X, y)
    assert_fits_a_slide(model.plot(layout="down", event=1 if kind == "Classifier" else None))


def test_leaves_stand_in_one_row_below_their_parents():
    model = dtrs.DecisionTreeClassifier(max_leaf_nodes=9).fit(*customers())
    tops = {
        number: float(re.findall(r"[-\d.]+", find(node, "card")[0].get("transform"))[1])
        for number, node in nodes(model.plot(layout="down")).items()
    }
    children = model.tree_.children_left
    assert len({tops[leaf] for leaf in np.flatnonzero(children < 0)}) == 1
    assert all(tops[node] < tops[children[node]] for node in np.flatnonzero(children > 0))


def test_an_event_that_is_no_class_is_named():
    with pytest.raises(ValueError, match=r"'Yes'.*'no', 'yes'"):
        with_rates(4, 41).plot(event="Yes")
    with pytest.raises(ValueError, match="predicts numbers"):
        dtrs.DecisionTreeRegressor().fit([[0]], [1]).plot(event=1)
    with pytest.raises(ValueError, match=r"layout.*'up'"):
        with_rates(4, 41).plot(layout="up")


def test_a_notebook_shows_a_fitted_tree():
    model = dtrs.DecisionTreeClassifier(class_weight={ODD_TEXTS[0]: 2})
    assert "image/svg+xml" not in model._repr_mimebundle_()
    bundle = model.fit([[0], [1]], ODD_TEXTS[:2])._repr_mimebundle_(include=None, exclude=None)
    assert bundle["image/svg+xml"] == model.plot(event=model.classes_[1], layout="down").to_svg()
    assert bundle["text/html"] == model._repr_html_()
    assert bundle["text/html"].count('class="node"') == 3
    assert "<script" not in bundle["text/html"]
    assert 'class="node"' not in make_pipeline(model)._repr_html_()
    with sklearn.config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]
