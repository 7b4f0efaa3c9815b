"""Ways to run an export on an Arrow table, and to compare the outcome with the model's own."""

import datetime as dt
import itertools
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.compute as pc
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from dtrs._model import Caller

TABLE = 'my "rows"'
SQL_ENGINES = ["sqlite", "duckdb", "postgresql", "mysql"]
POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "bigint",
    "bool": "boolean",
    "string": "text",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=Europe/Paris]": "timestamptz",
    "time64[us]": "time",
    "duration[us]": "interval",
    "decimal128(30, 20)": "numeric",
}
MYSQL_TYPES = POSTGRES_TYPES | {
    "float": "float",
    "timestamp[us]": "datetime(6)",
    "timestamp[us, tz=Europe/Paris]": "timestamp(6) NULL",
    "time64[us]": "time(6)",
    "decimal128(30, 20)": "decimal(30, 20)",
}


def quoted(name, quote='"'):
    return quote + name.replace(quote, 2 * quote) + quote


def numbered(X):
    return X.add_column(0, "row", pa.array(range(len(X))))


def fetch(cursor):
    rows = sorted(cursor.fetchall(), key=lambda row: row[0])
    return dict(
        zip([column[0] for column in cursor.description], zip(*rows, strict=True), strict=True)
    )


def sqlite_values(column):
    """Write times as text, in the several spellings that programs use."""
    if column.type == pa.timestamp("ns"):
        return column.cast(pa.string()).to_pylist()
    spellings = itertools.cycle([str, lambda value: value.isoformat()])
    if getattr(column.type, "tz", None):
        as_utc = lambda value: value.astimezone(dt.UTC).isoformat().replace("+00:00", "Z")  # noqa: E731
        spellings = itertools.cycle([str, dt.datetime.isoformat, as_utc])
    return [
        next(spellings)(value) if isinstance(value, dt.date | dt.time) else value
        for value in column.to_pylist()
    ]


def run_sqlite(sql, X):
    X = numbered(X)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE {quoted(TABLE)} ({', '.join(map(quoted, X.column_names))})")
        rows = zip(*map(sqlite_values, X.columns), strict=True)
        db.executemany(
            f"INSERT INTO {quoted(TABLE)} VALUES ({','.join('?' * X.num_columns)})", rows
        )
        return fetch(db.execute(sql))


def run_duckdb(sql, X):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
        db.execute("SET TimeZone = 'Asia/Tokyo'")
        db.register("given", numbered(X))
        db.execute(f"CREATE TABLE {quoted(TABLE)} AS FROM given")
        result = db.sql(sql).to_arrow_table().sort_by("row")
        return {name: result[name].to_numpy() for name in result.column_names}


def run_postgres(db, sql, X):
    X = numbered(X)
    columns = ", ".join(
        f"{quoted(field.name)} {POSTGRES_TYPES[str(field.type)]}" for field in X.schema
    )
    with db.transaction(force_rollback=True), db.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {quoted(TABLE)} ({columns})")
        with cursor.copy(f"COPY {quoted(TABLE)} FROM STDIN") as copy:
            for row in X.to_pylist():
                copy.write_row(list(row.values()))
        cursor.execute(f"ANALYZE {quoted(TABLE)}")
        return fetch(cursor.execute(sql))


def finite(X):
    """Replace what MySQL cannot hold: NaN by a null, and infinity by the nearest double."""
    for at, field in enumerate(X.schema):
        if field.type == pa.float64():
            values = np.nan_to_num(X[at].to_numpy(), nan=np.nan)
            X = X.set_column(at, field, pa.array(values, from_pandas=True))
    return X


def mysql_value(value):
    return value.astimezone(dt.UTC) if getattr(value, "tzinfo", None) else value


def run_mysql(db, sql, X, settings="time_zone = SYSTEM", types=MYSQL_TYPES):
    X, table = numbered(X), quoted(TABLE, "`")
    columns = ", ".join(f"{quoted(field.name, '`')} {types[str(field.type)]}" for field in X.schema)
    rows = [list(map(mysql_value, row.values())) for row in X.to_pylist()]
    with db.cursor() as cursor:
        cursor.execute("SET NAMES utf8mb4, time_zone = '+00:00'")
        cursor.execute(f"DROP TABLE IF EXISTS {table}")
        cursor.execute(f"CREATE TABLE {table} ({columns}) ENGINE = MyISAM")
        cursor.executemany(f"INSERT INTO {table} VALUES ({','.join(['%s'] * X.num_columns)})", rows)
        cursor.execute(f"SET {settings}")
        cursor.execute(sql)
        return fetch(cursor)


def check_predictions(model, X, predictions):
    expected = model.predict(X)
    if model._model.link_function == "exp":  # Libraries differ in the last digit of an exponential.
        assert_allclose(predictions, expected, rtol=1e-14)
    else:
        assert_array_equal(predictions, expected)


def check_probabilities(model, X, probabilities):
    expected = model.predict_proba(X)
    expected = np.hstack(expected) if isinstance(expected, list) else expected
    tolerance = 0 if model._model.link_function == "identity" else 1e-13
    assert_allclose(probabilities, expected, rtol=tolerance, atol=1e-300 * bool(tolerance))


def stacked(result, stem):
    columns = [values for name, values in result.items() if name.startswith(stem)]
    return np.array(columns[0]) if len(columns) == 1 else np.column_stack(columns)


def check_sql(model, X, run, dialect, outputs=("predict", "proba", "leaf")):
    X = finite(X) if dialect == "mysql" else X
    for output in outputs:
        if output == "proba" and not is_classifier(model):
            continue
        result = run(model.to_sql(TABLE, dialect, output), X)
        assert list(result)[-1].startswith("prediction")
        if output == "leaf" and hasattr(model, "tree_"):
            assert_array_equal(result["prediction"], model.apply(X))
            continue
        check_predictions(model, X, stacked(result, "prediction"))
        if output == "proba":
            check_probabilities(model, X, stacked(result, "proba").reshape(len(X), -1))
        elif output == "leaf":
            assert_array_equal(
                stacked(result, "leaf").reshape(len(X), -1),
                model._fitted_model().leaves(X, Caller()),
            )


def load_python(model):
    module = {}
    exec(model.to_python(), module)
    return module


def check_python(model, X, rows=None):
    module, rows = load_python(model), X.to_pylist() if rows is None else rows
    check_predictions(model, X, [module["predict"](row) for row in rows])
    if is_classifier(model):
        results = [module["predict_proba"](row) for row in rows]
        parts = [[result] if isinstance(result, dict) else result for result in results]
        assert [list(labels) for labels in parts[0]] == [
            labels.tolist() for labels in model._model.classes
        ]
        check_probabilities(
            model, X, [[p for output in row for p in output.values()] for row in parts]
        )


def onnx_values(column, kind):
    if kind == "tensor(string)":
        return column.fill_null("<missing>").to_numpy()
    if kind == "tensor(double)":
        return column.cast(pa.float64(), safe=False).to_numpy()
    column = column.cast(pa.int32()) if column.type == pa.date32() else column
    return pc.fill_null(column.cast(pa.int64()), -(2**63)).to_numpy()


def check_onnx(model, X):
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    feed = {"X": X}
    if isinstance(X, pa.Table):
        feed = {
            port.name: onnx_values(X[port.name], port.type)[:, None]
            for port in session.get_inputs()
        }
        assert list(feed) == X.column_names
    names = [port.name for port in session.get_outputs()]
    result = dict(zip(names, session.run(None, feed), strict=True))
    check_predictions(model, X, stacked(result, "prediction"))
    if is_classifier(model):
        check_probabilities(model, X, stacked(result, "probabilities"))
