"""The shape of the SQL, the dialects that no test can run, and what is refused."""

import datetime as dt
import math
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

import dtrs
from dtrs.export._dialects import DIALECTS
from tests.exports.engines import SQL_ENGINES, check_sql, run_duckdb, run_sqlite
from tests.exports.tables import COLUMNS, TEXTS, problem

# The dialects that are only parsed, and the columns that each has no type for.
PARSED = {"bigquery": [], "snowflake": ["wait"], "spark": ["clock"]}


def fitted(**columns):
    return dtrs.DecisionTreeClassifier().fit(pa.table(columns), [0, 1])


def test_a_small_tree_reads_as_one_would_write_it():
    X = pa.table({"plan": ["free", "free", "pro", "pro"], "seats": [1, 1, 2, 9]})
    model = dtrs.DecisionTreeClassifier().fit(X, ["leaves", "leaves", "stays", "grows"])
    assert model.to_sql("sales.customers").splitlines() == [
        "SELECT",
        "  *,",
        "  CASE",
        "    WHEN \"plan\" = 'free' THEN 'leaves'",
        "    WHEN \"seats\" <= 5.5 THEN 'stays'",
        "    ELSE 'grows'",
        "  END AS prediction",
        'FROM "sales"."customers"',
    ]


@pytest.mark.parametrize("dialect", PARSED)
@pytest.mark.parametrize("kind", ["id3", "c45", "softmax", "median"])
def test_other_dialects_parse(dialect, kind):
    names = [name for name in COLUMNS if name not in PARSED[dialect]]
    model, _ = problem(kind, names if kind == "id3" else names[:4], 0)
    sql = model.to_sql(("a b", "c"), dialect, "leaf" if kind == "median" else "proba")
    (query,) = sqlglot.parse(sql, dialect)
    assert query.selects[-1].alias == "prediction"
    assert ("a b", "c") in {(table.db, table.name) for table in query.find_all(exp.Table)}


@pytest.mark.parametrize("dialect", PARSED)
def test_other_dialects_parse_each_kind_of_column(dialect):
    for name in COLUMNS.keys() - PARSED[dialect]:
        query = sqlglot.parse_one(problem("tree", [name], 0)[0].to_sql("t", dialect), dialect)
        assert {column.name for column in query.find_all(exp.Column)} == {name}


@pytest.mark.parametrize("dialect", PARSED)
def test_other_dialects_quote_text(dialect):
    for text in TEXTS:
        assert sqlglot.parse_one(DIALECTS[dialect].text(text), dialect).this == text


def test_sqlite_reads_every_double_back():
    doubles = np.frombuffer(np.random.default_rng(0).bytes(8 * 20_000))
    with closing(sqlite3.connect(":memory:")) as db:
        for value in doubles[~np.isnan(doubles)].tolist():
            assert db.execute(f"SELECT {DIALECTS['sqlite'].double(value)}").fetchone() == (value,)


def test_sqlite_does_not_take_an_absent_column_for_a_string():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run_sqlite(fitted(x=[0, 1]).to_sql('my "rows"', "sqlite"), pa.table({"y": [0]}))


@pytest.mark.parametrize("target", SQL_ENGINES)
def test_a_timestamp_counts_as_its_day(target, run_sql):
    model = fitted(x=[dt.date(2024, 1, 1), dt.date(2024, 1, 3)])
    hours = [dt.datetime(2024, 1, 2) + dt.timedelta(hours=at) for at in (0, 12, 24)]
    check_sql(model, pa.table({"x": hours}), run_sql, target)


def test_an_arrays_columns_are_numbered():
    model = dtrs.DecisionTreeRegressor().fit([[0, 0], [0, 1]], [3, 4])
    X = pa.table({"x0": [0, 0], "x1": [1, 0]})
    assert list(run_duckdb(model.to_sql('my "rows"'), X)["prediction"]) == [4, 3]


def test_working_columns_keep_clear_of_the_features():
    X = pa.table({"dtrs_score_0": [0, 1, 2, 3]})
    check_sql(
        dtrs.RandomForestRegressor(3, random_state=0).fit(X, range(4)), X, run_sqlite, "sqlite"
    )


@pytest.mark.parametrize(
    ("labels", "names"),
    [(["no", "yes"], ["proba_no", "proba_yes"]), (["A", "a"], ["proba_0", "proba_1"])],
)
def test_probabilities_are_named_after_classes_that_engines_tell_apart(labels, names):
    model = dtrs.DecisionTreeClassifier().fit([[0], [1]], labels)
    query = sqlglot.parse_one(model.to_sql("t", output="proba"))
    assert query.named_selects == ["*", *names, "prediction"]


@pytest.mark.parametrize(
    ("dialect", "values", "reason"),
    [
        ("sqlite", [dt.timedelta(1), dt.timedelta(2)], "no type for durations"),
        ("spark", [dt.time(1), dt.time(2)], "no type for times of day"),
        ("postgresql", ["a\0", "b\0"], "has a NUL"),
        ("duckdb", np.array(["20000", "20002"], "M8[s]"), "outside the years"),
    ],
)
def test_values_that_a_dialect_lacks(dialect, values, reason):
    with pytest.raises(ValueError, match=f"Cannot test column 'x'.*{reason}"):
        fitted(x=values).to_sql("t", dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("name", "output"),
    [("prediction", "predict"), ("prediction", "leaf"), ("proba_1", "proba"), ("leaf_1", "leaf")],
)
def test_a_feature_does_not_pass_for_a_result(name, output, dialect):
    model = dtrs.RandomForestClassifier(2).fit(pa.table({name: [0, 1]}), [0, 1])
    with pytest.raises(ValueError, match=f"the column '{name}' would have the name"):
        model.to_sql("t", dialect, output)


def test_only_postgresql_tells_a_result_from_a_feature_in_capitals():
    model = fitted(PREDICTION=[0, 1])
    assert '"PREDICTION" <= 0.5' in model.to_sql("t", "postgresql")
    for dialect in DIALECTS.keys() - {"postgresql"}:
        with pytest.raises(ValueError, match="'PREDICTION' would have the name"):
            model.to_sql("t", dialect, "leaf")


@pytest.mark.parametrize("table", ["price", "shop.Price", ("my-project.shop.price",)])
def test_bigquery_does_not_take_a_feature_for_its_table(table):
    sql = fitted(price=[0, 1]).to_sql(table, "bigquery")
    assert sqlglot.parse_one(sql, "bigquery").find(exp.Table).alias == "dtrs_rows"


def test_bigquerys_limit_on_length():
    def full_tree(leaves):
        x = np.arange(float(leaves))
        return dtrs.DecisionTreeRegressor().fit(x[:, None], x)

    fits_unindented = full_tree(2**14)
    assert len(fits_unindented.to_sql("t", "spark")) > 2**20
    assert len(fits_unindented.to_sql("t", "bigquery")) <= 2**20
    with pytest.raises(ValueError, match="longer than the 1,048,576 characters"):
        full_tree(2**15).to_sql("t", "bigquery")


def test_other_refusals():
    mixed = dtrs.DecisionTreeClassifier().fit([[7], ["7"]], [0, 1])
    with pytest.raises(ValueError, match="both text and numbers"):
        mixed.to_sql("t", "postgresql")
    endless = dtrs.DecisionTreeClassifier(categorical_features=[0])
    with pytest.raises(ValueError, match="no infinity"):
        endless.fit([[math.inf], [-math.inf]], [0, 1]).to_sql("t", "mysql")
    for dialect in ("duckdb", "ansi"):
        with pytest.raises(ValueError, match=r"tell apart the columns \['a', 'A'\]"):
            fitted(a=[0, 1], A=[0, 1]).to_sql("t", dialect)
    with pytest.raises(ValueError, match="dialect must be one of"):
        mixed.to_sql("t", "oracle")
    with pytest.raises(ValueError, match="output must be one of"):
        mixed.to_sql("t", output="score")
    with pytest.raises(TypeError, match="table must be a name"):
        mixed.to_sql(None)
    with pytest.raises(ValueError, match="needs a classifier"):
        dtrs.DecisionTreeRegressor().fit([[0]], [0]).to_sql("t", output="proba")
