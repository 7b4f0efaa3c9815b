"""Columns are matched by name, and categories by value."""

import numpy as np
import pandas as pd

from tests.support import ROWS, STEP, assert_close, assert_learns, every_kind, labelled, regressor


@every_kind
def test_string_column(kind):
    """Strings are categories, and "nan", "" and a real null are all different."""
    X = pd.DataFrame({"label": ["oak", "nan", "", None] * 30})
    assert_learns(regressor(kind), X, np.tile([0.0, 1.0, 2.0, 3.0], 30))


@every_kind
def test_categories_matched_by_value(kind):
    """A category means the same at predict time whatever code it has there."""
    X = labelled(["ash", "elm", "oak"] * 30)
    model = regressor(kind).fit(X, np.tile([0.0, 1.0, 2.0], 30))
    probes = labelled(["oak", "elm"], categories=["oak", "elm"])
    assert_close(model.predict(probes), [2.0, 1.0])


@every_kind
def test_unseen_category(kind):
    """The answer for a new category ignores how the known ones were spelled."""
    y = np.repeat([0.0, 1.0], [90, 30])
    models = [
        regressor(kind).fit(labelled(np.repeat(names, [90, 30]).tolist()), y)
        for names in (["ash", "oak"], ["oak", "ash"])
    ]
    first, second = (model.predict(labelled(["yew"])) for model in models)
    assert_close(first, second)


@every_kind
def test_more_categories_than_a_byte_holds(kind):
    """Three hundred categories stay three hundred categories."""
    codes = np.arange(300).repeat(12)
    X = labelled([f"shop{code:03}" for code in codes])
    assert_learns(regressor(kind), X, (codes % 3 == 0).astype(float))


@every_kind
def test_reordered_columns(kind):
    """Reordered columns are matched by name."""
    X = pd.DataFrame({"age": ROWS * 1.0, "visits": ROWS % 2 * 1.0})
    model = regressor(kind).fit(X, STEP)
    assert_close(model.predict(X[["visits", "age"]]), STEP)
