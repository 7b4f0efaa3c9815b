"""Which columns are categorical, what their levels are, and how values find them again."""

import enum
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.tables.helpers import (
    assert_learns,
    assert_predicts,
    column_of,
    every_library,
    fit,
    frame,
    levels_of,
    numbered,
    short_and_long,
    typed_libraries,
)

SIZES = ["small", "medium", "large", "huge"]


def dictionary(values, levels, ordered=False):
    codes = pa.array([None if value is None else levels.index(value) for value in values], "int8")
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)


@every_library
@short_and_long
@pytest.mark.parametrize("dtype", ["string", "large_string", "string_view", "binary"])
def test_strings_that_look_missing_are_levels(library, repeats, dtype):
    labels = pa.array(["oak", "nan", "", "None", "é", None] * repeats).cast(dtype)
    model = assert_learns(frame(library, label=labels), numbered(6, repeats))
    assert levels_of(model) == ("", "None", "nan", "oak", "é")


@short_and_long
@pytest.mark.parametrize("dtype", ["str", "string[python]", "string[pyarrow]", "category"])
def test_pandas_string_dtypes(dtype, repeats):
    labels = pd.Series(["oak", "nan", "", None] * repeats, dtype=dtype)
    assert_learns(labels.to_frame("label"), numbered(4, repeats))


def test_equal_strings_that_are_different_objects():
    labels = [f"shop {row % 3}" if row % 4 else None for row in range(120)]
    y = [row % 3 if row % 4 else 9 for row in range(120)]
    model = assert_learns(pd.DataFrame({"shop": labels}, dtype=object), y)
    assert levels_of(model) == ("shop 0", "shop 1", "shop 2")


@every_library
def test_one_split_takes_any_subset(library):
    assert_learns(frame(library, label=list("abcd")), [0, 1, 0, 1], max_depth=1)


@every_library
@short_and_long
def test_levels_ignore_the_order_of_rows(library, repeats):
    for labels in (["b", "c", "a"], ["c", "a", "b"]):
        model = fit(frame(library, label=labels * repeats), numbered(3, repeats))
        assert levels_of(model) == ("a", "b", "c")


@pytest.mark.parametrize("library", ["polars", "arrow"])
@short_and_long
def test_dictionaries_without_a_declared_order_are_sorted(library, repeats):
    labels = pa.array(["b", "c", "a"] * repeats).dictionary_encode()
    model = assert_learns(frame(library, label=labels), numbered(3, repeats))
    assert levels_of(model) == ("a", "b", "c")


def test_pandas_levels_are_those_in_use_in_declared_order():
    X = pd.DataFrame({"size": pd.Categorical(["huge", "small", "large"], SIZES)})
    assert levels_of(assert_learns(X, numbered(3))) == ("small", "large", "huge")


@pytest.mark.parametrize("n_levels", [256, 257, 70_000])
def test_many_levels(n_levels):
    codes = np.arange(n_levels)
    assert_learns(pl.DataFrame({"shop": codes.astype(str)}), codes % 3 == 0, max_depth=1)


@typed_libraries
def test_ordered_categories_split_by_rank(library):
    sizes = dictionary(["small", "large", "huge"], SIZES, ordered=True)
    X = frame(library, size=sizes)
    if library == "polars":
        X = X.cast(pl.Enum(SIZES))
    assert fit(X, [0, 1, 0]).get_depth() == 2
    model = fit(X, [0, 0, 1])
    assert column_of(model).value(model.tree_.threshold[0]) == "large"
    # "medium" was declared but never seen: it has its rank all the same.
    assert_predicts(model, frame(library, size=SIZES), [0, 0, 0, 1])
    assert fit(X, [0, 1, 0], categorical_features=["size"]).get_depth() == 1


def test_intervals_from_cut():
    def binned(ages):
        return pd.DataFrame({"age": pd.cut(ages, [0, 5, 18, 120])})

    model = fit(binned([1, 10, 50]), numbered(3))
    assert levels_of(model) == ("(0, 5]", "(5, 18]", "(18, 120]")
    assert_predicts(model, binned([70, 2]), [2, 0])


def test_labels_of_other_types():
    class Colour(enum.Enum):
        RED, BLUE = 1, 2

    class Plan(str, enum.Enum):  # noqa: UP042 - unlike StrEnum, this prints as its name.
        FREE, PRO = "free", "pro"

    for labels in (list(Colour), [uuid.UUID(int=1), uuid.UUID(int=2)]):
        assert_learns(pd.DataFrame({"x": labels}), [0, 1])
    model = fit(pd.DataFrame({"x": list(Plan)}, dtype=object), [0, 1])
    assert_predicts(model, pd.DataFrame({"x": ["pro", "free"]}), [1, 0])


def test_text_and_numbers_in_one_column():
    model = assert_learns(pd.DataFrame({"ticket": [7, "7", "A/5", 2.5, None]}), numbered(5))
    assert levels_of(model) == (2.5, 7, "7", "A/5")
    assert_predicts(model, pd.DataFrame({"ticket": [7.0, 2.5]}), [0, 3])
    assert_predicts(model, pd.DataFrame({"ticket": ["7"]}), [1])


@every_library
@short_and_long
def test_values_are_matched_whatever_their_codes(library, repeats):
    model = fit(frame("pandas", tree=["ash", "elm", "oak", None]), numbered(4))
    trees = dictionary(["oak", "yew", None, "ash"] * repeats, ["yew", "oak", "fir", "ash"])
    assert_predicts(model, frame(library, tree=trees), [2, 3, 3, 0] * repeats)


@pytest.mark.parametrize("index_type", ["int8", "uint8", "int32", "uint64"])
def test_arrow_index_types(index_type):
    codes = pa.array([1, 1, 0, None, 1], index_type)
    assert_learns(pa.table({"x": pa.DictionaryArray.from_arrays(codes, ["a", "b"])[2:]}), [0, 1, 2])


def test_null_inside_an_arrow_dictionary_is_missing():
    labels = pa.array(["a", "b", None]).dictionary_encode(null_encoding="encode")
    model = assert_learns(pa.table({"x": labels}), numbered(3))
    assert_predicts(model, frame("pandas", x=[None, "a"]), [2, 0])


@every_library
@short_and_long
def test_integer_levels_match_floats(library, repeats):
    integers, floats = [30, 10, 20, None] * repeats, [30.0, 10.0, 20.0, None] * repeats
    for fitted, later in [(integers, floats), (floats, integers)]:
        model = fit(frame(library, zip=fitted), numbered(4, repeats), categorical_features=["zip"])
        assert repr(levels_of(model)) == "(10, 20, 30)"
        assert_predicts(model, frame(library, zip=later), numbered(4, repeats))
        assert_predicts(model, frame(library, zip=[0.0, 10.5]), [3, 3])


@every_library
def test_levels_of_the_wrong_type_are_refused(library):
    numbers, text = frame(library, zip=[10, 20]), frame(library, zip=["10", "20"])
    with pytest.raises(ValueError, match=r"column 'zip' .*held numbers .*now holds text"):
        fit(numbers, [0, 1], categorical_features=["zip"]).predict(text)
    with pytest.raises(ValueError, match=r"column 'zip' .*held text .*now holds numbers"):
        fit(text, [0, 1]).predict(numbers)


CODES = pd.DataFrame({"flat": [1.0] * 4, "shop": [-3.0, 0.0, 2.5, 8.0]})


@pytest.mark.parametrize(
    ("X", "listed"),
    [
        (CODES, ["shop"]),
        (CODES, CODES.columns[1:]),
        (CODES, [1]),
        (CODES, CODES.columns == "shop"),
        (CODES.to_numpy(), np.array([1])),
        (CODES.to_numpy(), (False, True)),
        (CODES.astype({"shop": "category"}), "from_dtype"),
    ],
)
def test_ways_to_make_numbers_categorical(X, listed):
    assert_learns(X, [0, 1, 0, 1], max_depth=1, categorical_features=listed)


@pytest.mark.parametrize("listed", [None, [], ["flat"]])
def test_numeric_category_that_is_not_listed_is_a_number(listed):
    model = fit(CODES.astype({"shop": "category"}), [0, 0, 1, 1], categorical_features=listed)
    assert model.tree_.threshold[0] == 1.25


def test_text_is_categorical_unless_nothing_is():
    X = CODES.assign(name=list("abcd"))
    assert levels_of(fit(X, numbered(4), categorical_features=["shop"]), 2) == tuple("abcd")
    with pytest.raises(ValueError, match=r"column 'name' .*categorical_features is None"):
        fit(X, numbered(4), categorical_features=None)


@pytest.mark.parametrize(
    ("X", "listed", "message"),
    [
        (CODES, ["shoop"], r"does not have: \['shoop'\]"),
        (CODES.to_numpy(), ["shop"], "has column names, but X has none"),
        (CODES, [2], r"lists \[2\], but .* 0 to 1"),
        (CODES, [-1], r"lists \[-1\], but .* 0 to 1"),
        (CODES, [True], "has 1 values for 2 columns"),
        (CODES, [0.5], "categorical_features.* (takes|must be)"),
        (CODES, "shop", "categorical_features.* (takes|must be)"),
    ],
)
def test_bad_categorical_features(X, listed, message):
    with pytest.raises(ValueError, match=message):
        fit(X, numbered(4), categorical_features=listed)
