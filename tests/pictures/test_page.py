"""The HTML file, opened from disk in a headless browser."""

import re

import numpy as np
import pytest

import dtrs
from tests.pictures.drawings import (
    GALLERY,
    ODD_TEXTS,
    chain,
    customers,
    example,
    find,
    nodes,
    overlaps,
    parse,
)


@pytest.fixture
def show(browse):
    return lambda picture: browse(picture.save)


def boxes(page, selector):
    """Return the visible elements' boxes, less the blank that fonts keep above and below."""
    return page.eval_on_selector_all(
        selector,
        """found => found.map(e => e.getBoundingClientRect()).filter(box => box.width)
            .map(b => [b.left, b.top + b.height / 12, b.right, b.bottom - b.height / 12])
        """,
    )


def card(page, node):
    return page.locator(f'.node[data-node="{node}"] .card')


@pytest.mark.parametrize("name", GALLERY)
def test_no_text_overlaps_as_the_browser_sets_it(show, name):
    page = show(example(name))
    assert overlaps(boxes(page, "text")) == []
    assert page.evaluate("window.ran") is None


def test_the_page_lays_out_as_python_does(show):
    picture = example("whole")
    page = show(picture)
    for selector, attribute, expected in [
        (".node", "transform", nodes(picture).values()),
        (
            ".branch path",
            "d",
            [path for branch in find(parse(picture), "branch") for path in branch],
        ),
    ]:
        found = page.eval_on_selector_all(
            selector, "(found, name) => found.map(e => e.getAttribute(name))", attribute
        )
        numbers = [
            np.array(re.findall(r"-?[\d.]+", " ".join(strings)), float)
            for strings in (found, [element.get(attribute) for element in expected])
        ]
        np.testing.assert_allclose(*numbers, atol=0.11)


def test_collapsing_and_expanding(show):
    model = dtrs.DecisionTreeClassifier().fit(*customers())
    page, start = show(model.plot()), (model._model.tree.core.node_depths() <= 3).sum()
    assert len(boxes(page, ".node")) == start < model.tree_.node_count
    before, sibling = card(page, 1).bounding_box(), model.tree_.children_right[0]
    distance = card(page, sibling).bounding_box()["y"] - before["y"]

    card(page, 1).click()
    assert not card(page, 2).is_visible()
    assert len(boxes(page, ".branch")) == len(boxes(page, ".node")) - 1
    assert card(page, 1).bounding_box() == pytest.approx(before, abs=0.1)
    assert card(page, sibling).bounding_box()["y"] - before["y"] < distance
    page.keyboard.press("Enter")
    assert len(boxes(page, ".node")) == start

    page.click("#expand")
    assert len(boxes(page, ".node")) == model.tree_.node_count
    assert overlaps(boxes(page, ".card, .label")) == []
    page.click("#collapse")
    assert len(boxes(page, ".node")) == 3


def test_zooming_and_dragging(show):
    page = show(chain(2)[0].plot())
    start = card(page, 0).bounding_box()
    page.click("#zoom-in")
    assert card(page, 0).bounding_box()["width"] == pytest.approx(1.3 * start["width"], rel=0.01)
    page.click("#fit")
    card(page, 0).hover()
    page.mouse.down()
    page.mouse.move(start["x"] + start["width"] / 2 + 100, start["y"] + start["height"] / 2)
    page.mouse.up()
    assert card(page, 0).bounding_box()["x"] == pytest.approx(start["x"] + 100, abs=1)
    assert card(page, 1).is_visible()  # A drag is not a click.
    page.mouse.wheel(0, 100)
    page.wait_for_function(
        "width => document.querySelector('.card').getBoundingClientRect().width < 0.9 * width",
        arg=start["width"],
    )


def test_hovering_gives_exact_values_as_text(show):
    model = dtrs.DecisionTreeClassifier().fit([[1 / 3], [1 / 2]], ODD_TEXTS[:2])
    page = show(model.plot(feature_names=[ODD_TEXTS[2]], title="</title>" + ODD_TEXTS[0]))
    card(page, 1).hover()
    assert page.inner_text("#hint").splitlines() == [
        "Node 1",
        f"{ODD_TEXTS[2]}: <= {float(model.tree_.threshold[0])}",
        "rows: 1",
        "gini: 0",
        f"{ODD_TEXTS[0]}: 1 (100.00%)",
    ]
    assert page.title() == "</title>" + ODD_TEXTS[0]
    assert page.evaluate("window.ran") is None
    page.mouse.move(2, 2)
    assert page.is_hidden("#hint")
