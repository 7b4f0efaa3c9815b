"""SQL under each engine's own settings, types and limits."""

import datetime as dt
import math

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import dtrs
from dtrs.export._dialects import DIALECTS
from tests.exports.engines import MYSQL_TYPES, TABLE, check_sql, run_mysql, run_postgres
from tests.exports.tables import TEXTS, problem


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgresql"])
@pytest.mark.parametrize("gaps_like", [0, 2, 4, 6, 8])
def test_the_default_dialect_sends_nan_where_predict_does(gaps_like, target, run_sql):
    X = pa.table({"x": [*range(8), math.nan, math.nan]})
    model = dtrs.DecisionTreeRegressor().fit(X, np.array([*range(8), gaps_like, gaps_like]) // 2)
    X = pa.table({"x": [*range(8), math.nan, None, math.inf, -math.inf]})
    check_sql(model, X, run_sql, "ansi")
    rules = model.rules()
    tests = ", ".join(
        f"CASE WHEN {sql} THEN 1 ELSE 0 END AS r{at}" for at, sql in enumerate(rules["sql"])
    )
    _, *met = run_sql(f'SELECT "row", {tests} FROM "my ""rows"""', X).values()
    assert_array_equal(met, rules["node"][:, None] == model.apply(X))


def test_the_default_test_for_nan_holds_where_nan_is_unordered():
    is_nan = DIALECTS["ansi"].is_nan.format("x").replace("NOT", "not")
    values = [math.nan, -math.inf, -1.0, -0.0, 5e-324, math.inf]
    assert [eval(is_nan, {"ABS": abs, "x": x}) for x in values] == list(map(math.isnan, values))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8, np.uint64])
def test_the_default_test_for_nan_overflows_no_integer(dtype):
    X = pa.table({"x": [1, 2, 3, 4, None]})
    model = dtrs.DecisionTreeRegressor().fit(X, [0, 1, 5, 6, 0])
    rows = pa.table({"x": np.array([np.iinfo(dtype).min, 2, 3, np.iinfo(dtype).max], dtype)})
    result = duckdb.from_arrow(rows).query("given", model.to_sql("given")).fetchall()
    assert [prediction for _, prediction in result] == [0, 1, 5, 6]


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_result_as_wide_as_the_engine_allows_and_no_wider(target, run_sql):
    def forest(n_features):
        X = pa.table({f"x{at}": [False, True] for at in range(n_features)})
        return dtrs.RandomForestRegressor(100, random_state=0).fit(X, [0, 1]), X

    # Beside the features are the leaves, a score and the prediction.
    n_features = DIALECTS[target].most_columns - 102
    assert forest(n_features)[0].to_sql(TABLE, target, "leaf")
    model, X = forest(n_features - 1)  # The test's table also numbers its rows.
    check_sql(model, X, run_sql, target, ["leaf"])
    with pytest.raises(ValueError, match=f"dialect '{target}' allows"):
        forest(n_features + 1)[0].to_sql(TABLE, target, "leaf")


def test_more_leaf_columns_than_an_engine_allows():
    model = dtrs.RandomForestRegressor(2100).fit([[0], [1]], [0, 1])
    assert "leaf_2099" in model.to_sql("t", "duckdb", "leaf")
    for dialect in ("ansi", "sqlite", "postgresql"):
        with pytest.raises(ValueError, match="would add 2,101 or more columns"):
            model.to_sql("t", dialect, "leaf")


@pytest.mark.parametrize("encoding", ["latin1", "utf8mb3", "utf8mb4"])
def test_mysql_matches_text_on_any_connection(encoding, mariadb):
    texts = [*TEXTS, "é", "Ã©", "e"]
    X, labels = pa.table({"x": 2 * texts}), 2 * [f"größe {at}" for at in range(len(texts))]
    model = dtrs.ID3Classifier().fit(X, labels)
    settings = f"NAMES {encoding}, character_set_results = utf8mb4"
    result = run_mysql(mariadb, model.to_sql(TABLE, "mysql"), X, settings)
    assert list(result["prediction"]) == labels


def test_mysql_says_what_connection_other_names_need():
    sql = dtrs.DecisionTreeRegressor().fit(pa.table({"größe": [0, 1]}), [0, 1]).to_sql("t", "mysql")
    assert "SET NAMES utf8mb4" in sql.splitlines()[0]


@pytest.mark.parametrize("zone", ["SYSTEM", "'+09:00'", "'-03:30'"])
@pytest.mark.parametrize("kind", ["regression tree", "c45", "median"])
def test_mysql_compares_instants_in_any_time_zone(kind, zone, mariadb):
    model, X = problem(kind, ["instant"], 0)
    result = run_mysql(mariadb, model.to_sql(TABLE, "mysql"), X, f"time_zone = {zone}")
    assert_array_equal(result["prediction"], model.predict(X))


def test_mysql_says_what_time_zone_a_datetime_column_needs(mariadb):
    years = [
        dt.datetime(year, 1, 1, tzinfo=dt.UTC) for year in (1900, 1960, 1970, 2000, 2050, 2090)
    ]
    X = pa.table({"x": pa.array(years, pa.timestamp("us", "Europe/Paris"))})
    sql = dtrs.DecisionTreeRegressor().fit(X, range(6)).to_sql(TABLE, "mysql")
    setting, types = "time_zone = '+00:00'", MYSQL_TYPES | {str(X[0].type): "datetime(6)"}
    assert f"SET {setting}" in sql.splitlines()[0]
    assert run_mysql(mariadb, sql, X, setting, types)["prediction"] == (0, 1, 2, 3, 4, 5)


@pytest.mark.parametrize(
    "make",
    [
        lambda size: dtrs.GradientBoostingClassifier(n_estimators=size),
        lambda size: dtrs.DecisionTreeRegressor(max_leaf_nodes=10 * size),
    ],
    ids=["boosting", "tree"],
)
def test_postgresql_compiles_no_more_for_a_larger_model(make, postgres):
    if not postgres.execute("SELECT pg_jit_available()").fetchone()[0]:
        pytest.skip("This PostgreSQL has no JIT")
    rng = np.random.default_rng(0)
    X, y = pa.table({"x": rng.random(2000)}), rng.integers(2, size=2000)
    dumped = "SELECT sum((pg_stat_file(name)).size) FROM pg_ls_dir('.') name WHERE name ~ '[.]bc$'"

    def compiled_bytes(size):
        model = make(size).fit(X, y)
        before = postgres.execute(dumped).fetchone()[0] or 0
        as_for_many_rows = "SET LOCAL jit_above_cost = 0; SET LOCAL jit_dump_bitcode = on"
        with postgres.transaction(force_rollback=True):
            postgres.execute(as_for_many_rows)
            result = run_postgres(postgres, model.to_sql(TABLE, "postgresql"), X)
        assert_array_equal(result["prediction"], model.predict(X))
        return int(postgres.execute(dumped).fetchone()[0] - before)

    assert 0 < compiled_bytes(60) < 1.2 * compiled_bytes(20)


def test_postgresql_runs_a_large_tree_on_rows_whose_results_it_would_cache(postgres):
    x = np.arange(2048.0)
    model = dtrs.DecisionTreeRegressor().fit(pa.table({"x": x}), x)
    X = pa.table({"x": np.tile([3.0, 900.0, 2000.0], 1000)})
    result = run_postgres(postgres, model.to_sql(TABLE, "postgresql"), X)
    assert_array_equal(result["prediction"], X["x"])


def test_the_default_dialect_names_the_setting_that_a_long_query_needs():
    assert "SET jit = off" in problem("softmax", ["short"], 0)[0].to_sql("t").splitlines()[0]
