"""A row that has names is read by them, or refused."""

import sqlite3
from collections import namedtuple
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import dtrs


class SparkRow(tuple):
    __fields__ = ()


def spark_rows(X):
    rows = [SparkRow(values) for values in X.to_numpy()]
    for row in rows:
        row.__fields__ = list(X)
    return rows


def sqlite_rows(X):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database, index=False)
        database.row_factory = sqlite3.Row
        return database.execute("SELECT * FROM t").fetchall()


NAMED_ROWS = {
    "itertuples": lambda X: list(X.itertuples()),
    "itertuples without index": lambda X: list(X.itertuples(index=False)),
    "records": lambda X: list(X.to_records(index=False)),
    "structured": lambda X: list(np.asarray(X.to_records())),
    "series": lambda X: [row for _, row in X.iterrows()],
    "sqlite": sqlite_rows,
    "spark": spark_rows,
}


def fitted(names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=names)
    return dtrs.DecisionTreeRegressor().fit(X, X.iloc[:, 0] - X.iloc[:, 1]), X


@pytest.fixture(params=["predict_one", "explain", "to_python"])
def predictor(request):
    def of(model):
        if request.param == "to_python":
            exec(model.to_python(), module := {})
            return module["predict"]
        if request.param == "explain":
            return lambda row: model.explain(row).prediction
        return model.predict_one

    return of


@pytest.mark.parametrize("names", [["bill", "calls"], ["shape", "keys"]], ids=str)
@pytest.mark.parametrize("kind", NAMED_ROWS)
def test_rows_are_read_by_name(kind, names, predictor):
    model, X = fitted(names)
    rows = NAMED_ROWS[kind](X[names[::-1]])
    assert list(map(predictor(model), rows)) == list(model.predict(X))


@pytest.mark.parametrize("kind", NAMED_ROWS)
def test_a_misspelt_name_is_refused(kind, predictor):
    model, X = fitted(["bill", "calls"])
    with pytest.raises((ValueError, KeyError), match="calls"):
        predictor(model)(NAMED_ROWS[kind](X.rename(columns={"calls": "cals"}))[0])


def test_names_that_itertuples_replaces_are_refused(predictor):
    model, X = fitted(["monthly bill", "support calls"])
    with pytest.raises((ValueError, KeyError), match="monthly bill"):
        predictor(model)(next(X.iloc[:, ::-1].itertuples(index=False)))


def test_labels_that_are_numbers_are_not_taken_for_positions(predictor):
    model, X = fitted([1, 0])
    assert list(map(predictor(model), X.to_dict("records"))) == list(model.predict(X))


def test_a_model_without_names_reads_by_position(predictor):
    X = fitted([0, 1])[1]
    rows = [namedtuple("Row", "b a")(*values) for values in X.to_numpy()]
    for table in (X, X.to_numpy()):
        model = dtrs.DecisionTreeRegressor().fit(table, X[0])
        assert list(map(predictor(model), rows)) == list(X[0])
