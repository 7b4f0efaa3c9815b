"""`to_text` and tables as people read them."""

import re
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import dtrs
from dtrs._utils.table import Table
from tests.learners.helpers import mixed_table
from tests.support import classifier, column, regressor


def run_text(text, row):
    """Apply a printed tree as written."""
    code = re.sub(r"(\w+) is missing( or unseen)?", r"\1 != \1", text)
    code = re.sub(r"(\w+) is (not missing|neither missing nor unseen)", r"\1 == \1", code)
    code = code.replace("blend the branches above by their rows", "answer = None")
    names = dict(row)
    exec(code.replace("predict", "answer ="), names)
    return names["answer"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model", [classifier(), regressor(max_depth=5), dtrs.ID3Classifier(), dtrs.C45Classifier()]
)
def test_the_text_applied_as_written_is_the_model(model, seed):
    X, y = mixed_table(seed, 160, gaps=0.15)
    text = model.fit(X[:80], y[:80]).to_text()
    answers = np.array([run_text(text, row) for row in X.to_dict("records")])
    unblended = answers != None  # noqa: E711
    assert unblended.all() or isinstance(model, dtrs.C45Classifier)
    assert unblended.sum() > 60
    assert_array_equal(answers[unblended], model.predict(X)[unblended])


def test_a_whole_text():
    model = dtrs.C45Classifier().fit(column([1.5, 2, 2.5, 7, 8, 9, 10]), list("aaabbba"))
    assert model.to_text().splitlines() == [
        "if x[0] <= 2.5:",
        "    predict 'a'  # 100% of 3 rows",
        "elif x[0] > 2.5:",
        "    predict 'b'  # 75% of 4 rows",
        "else:",
        "    blend the branches above by their rows",
    ]


def test_the_branch_that_takes_the_gaps_is_a_bare_else():
    model = classifier().fit(column([1, 2, 3, 4]), list("aaab"))
    assert model.predict([[np.nan]]) == ["a"]
    assert model.to_text().splitlines() == [
        "if x[0] > 3.5:",
        "    predict 'b'  # 100% of 1 row",
        "else:",
        "    predict 'a'  # 100% of 3 rows",
    ]


def test_gaps_that_go_with_listed_levels_are_spelt_out():
    X = pd.DataFrame({"x": ["common"] * 30 + [f"rare {n}" for n in range(20)]})
    model = classifier().fit(X, ["a"] * 30 + ["b"] * 20)
    assert model.to_text().splitlines()[::2] == ["if x == 'common' or x is missing:", "else:"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2.4, 2.5], "x <= 2.45"),
        ([False, True], "x == False"),
        (pl.Series(["2024-01-01", "2024-01-11"]).str.to_date(), "x <= 2024-01-06"),
        (pd.to_datetime(["2024-01-01 10:00Z", "2024-01-01 11:00Z"]), "x <= 2024-01-01T10:30Z"),
        (pd.to_timedelta(["1h", "2h"]), "x <= 1:30:00"),
        (pl.Series([time(9), time(10)]), "x <= 09:30:00"),
        (pd.Categorical(["M", "L"], ["S", "M", "L"], ordered=True), "x in {'S', 'M'}"),
        (["a\n'b'", "c"], "x == \"a\\n'b'\""),
        ([1.0, np.nan], "x is not missing"),
    ],
)
def test_conditions_use_the_users_values(values, expected):
    frame = (pl if isinstance(values, pl.Series) else pd).DataFrame({"x": values})
    assert regressor().fit(frame, [0, 1]).to_text().startswith(f"if {expected}")


TABLE = Table(name=["<b>[red]", "日本\n", None], n=np.array([1, 20, 3]), p=np.array([0.5, 0, 2e-5]))


def test_a_table_is_a_dict_of_columns():
    assert pd.DataFrame(TABLE).shape == pl.DataFrame(TABLE).shape == (3, 3)


def test_a_table_prints_users_text_as_text():
    assert str(TABLE).splitlines() == [
        "name        n          p",
        "------------------------",
        "<b>[red]    1   0.500000",
        "'日本\\n'   20   0.000000",
        "            3   0.000020",
    ]
    assert "&lt;b&gt;[red]" in TABLE._repr_html_() and "<b>" not in TABLE._repr_html_()


def test_a_long_table_shows_its_ends():
    lines = [line.strip() for line in str(Table(row=np.arange(5000))).splitlines()]
    assert (lines[2], lines[27], lines[-2:]) == ("0", "...", ["4999", "5,000 rows"])


def test_large_fractional_weights_are_rounded():
    tree = dtrs.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"], [12345.6, 2.5])
    assert "100% of weight 12,346 in 1 row" in tree.to_text()
    assert "100% of weight 2.5 in 1 row" in tree.to_text()


def test_a_negative_duration_reads_as_one():
    X = pd.DataFrame({"delay": pd.to_timedelta([-3, 1], unit="h")})
    assert "if delay <= -1:00:00" in dtrs.DecisionTreeClassifier().fit(X, [0, 1]).to_text()


def test_rows_in_place_of_a_picture_name():
    X, y = [[0], [1]], [0, 1]
    with pytest.raises(TypeError, match=r"plot\(X=X, y=y\)"):
        dtrs.DecisionTreeClassifier().fit(X, y).plot(X, y)
