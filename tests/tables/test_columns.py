"""Columns are found by name, and must still hold the kind of value that they were fitted on."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.tables.helpers import assert_learns, assert_predicts, every_library, fit, frame, numbered

AGE, VISITS = [20.0, 20.0, 60.0, 60.0], [1.0, 90.0, 1.0, 90.0]
Y = numbered(4)


@every_library
def test_reordered_and_extra_columns(library):
    model = fit(frame(library, age=AGE, visits=VISITS), Y)
    assert model.feature_names_in_.tolist() == ["age", "visits"]
    assert_predicts(model, frame(library, visits=VISITS, age=AGE), Y)
    assert_predicts(model, frame(library, age=AGE, visits=VISITS, id=AGE), Y)
    assert_predicts(model, frame(library, tags=[[1]] * 4, visits=VISITS, age=AGE), Y)


@every_library
def test_missing_column_is_named(library):
    model = fit(frame(library, age=AGE, visits=VISITS), Y)
    message = "unseen at fit time:\n- Visits\n.*yet now missing:\n- visits\n"
    with pytest.raises(ValueError, match=message):
        model.predict(frame(library, age=AGE, Visits=VISITS))


@every_library
def test_numbers_that_arrive_as_text(library):
    model = fit(frame(library, age=AGE, visits=VISITS), Y)
    with pytest.raises(ValueError, match=r"column 'visits' .*held numbers .*now holds text"):
        model.predict(frame(library, age=AGE, visits=list(map(str, VISITS))))


def test_one_stray_string_among_numbers():
    model = fit(pd.DataFrame({"age": AGE}), Y)
    with pytest.raises(ValueError, match=r"column 'age' .*now holds text and numbers"):
        model.predict(pd.DataFrame({"age": [20, "n/a"]}))


def test_arrays_and_frames_mix_by_position_with_a_warning():
    X = pd.DataFrame({"age": AGE, "plan": ["a", "b", "a", "b"]})
    with pytest.warns(UserWarning, match="X does not have valid feature names") as caught:
        predicted = fit(X, Y).predict(X.to_numpy())
    assert predicted.tolist() == Y.tolist()
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="X has feature names, but DecisionTreeRegressor was"):
        assert_predicts(fit(X.to_numpy(), Y), X, Y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[0, 1], [2023, 2024], pd.MultiIndex.from_tuples(["ab", "ac"])])
def test_labels_that_are_not_strings_are_matched_but_are_not_names(labels):
    X = pd.DataFrame(np.column_stack([AGE, VISITS]), columns=labels)
    model = assert_learns(X, Y)
    assert not hasattr(model, "feature_names_in_")
    assert_predicts(model, X.iloc[:, ::-1], Y)
    assert_predicts(model, X.to_numpy(), Y)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(pd.DataFrame(np.column_stack([Y, AGE, VISITS])))


def test_labels_that_are_partly_strings_are_names():
    X = pd.DataFrame({"age": AGE, 2024: VISITS})
    model = assert_learns(X, Y)
    assert model.feature_names_in_.tolist() == ["age", "2024"]
    assert_predicts(model, X.iloc[:, ::-1], Y)


def test_duplicate_names_are_refused():
    table = pa.table([AGE, VISITS], names=["age", "age"])
    for X in (table, table.to_pandas()):
        with pytest.raises(ValueError, match=r"duplicate column names: \['age'\]"):
            fit(X, Y)
        with pytest.raises(ValueError, match=r"duplicate column names: \['age'\]"):
            fit(pd.DataFrame({"age": AGE}), Y).predict(X)
