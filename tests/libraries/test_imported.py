"""What an imported model can do, and the files that one can come from."""

import pickle
import re
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dtrs
from dtrs._importing import files
from dtrs.cli._commands import run
from tests.exports.engines import check_onnx, check_python, check_sql, run_duckdb, run_sqlite
from tests.libraries import test_from_lightgbm, test_from_xgboost
from tests.libraries.helpers import frame, numbers, target
from tests.serving.models import outputs

X, SCORE = frame(0)
lightgbm, xgboost = test_from_lightgbm.estimator, test_from_xgboost.estimator
SOURCES = {
    "lightgbm": lambda: lightgbm(3, n_estimators=3).fit(X, target(SCORE, 3)),
    "zeros": lambda: lightgbm(objective="gamma", zero_as_missing=True).fit(X, np.exp(SCORE)),
    "xgboost": lambda: xgboost(2).fit(X, target(SCORE, 2)),
    "outputs": lambda: xgboost().fit(X, np.c_[SCORE, SCORE**2]),
    "sklearn": lambda: sklearn.ensemble.HistGradientBoostingRegressor(max_iter=4).fit(X, SCORE),
}
every_source = pytest.mark.parametrize("name", SOURCES)
every_format = pytest.mark.parametrize("suffix", ["txt", "json", "ubj"])


@cache
def source(name):
    return SOURCES[name]()


@pytest.fixture
def saved(suffix, tmp_path):
    """A model file, and the estimator that wrote it."""
    estimator = source("lightgbm" if suffix == "txt" else "xgboost")
    path = tmp_path / f"model.{suffix}"
    getattr(estimator, "booster_", estimator).save_model(path)
    return path, estimator


@every_source
def test_exports(name):
    model = dtrs.from_model(source(name), X)
    rows = pa.table({name: pa.array(X[name].astype(object), from_pandas=True) for name in X})
    check_sql(model, rows, run_sqlite, "sqlite")
    check_sql(model, rows, run_duckdb, "duckdb", ["predict"])
    check_python(model, rows)
    check_onnx(model, rows)


@every_source
def test_saving_showing_and_single_rows(name, tmp_path):
    model = dtrs.from_model(source(name))
    model.save(tmp_path / "model.dtrs")
    for copy in (dtrs.load(tmp_path / "model.dtrs"), pickle.loads(pickle.dumps(model))):
        assert outputs(copy, X) == outputs(model, X)
    row = X.astype(object).iloc[0].tolist()
    assert_array_equal(model.predict_one(row), model.predict(X)[0])
    assert model.explain(row).prediction == np.ravel(model.predict_one(row))[0]
    assert "city" in model.plot_importances()._repr_svg_()
    for tree in model.estimators_[:4]:
        assert tree.to_text().count("predict") == len(tree.rules()["rule"]) == tree.get_n_leaves()
        assert "<svg" in tree.plot()._repr_svg_()


def test_a_tree_of_xgboost_shows_strict_tests_and_no_counts():
    ranks = np.arange(40).reshape(-1, 1) % 4
    (tree,) = dtrs.from_model(xgboost(2, n_estimators=1).fit(ranks, ranks > 1)).estimators_
    picture = tree.plot()._repr_svg_()
    assert "&lt; 2" in picture
    assert "≥ 2" in picture
    assert "0 rows" not in picture
    assert tree.to_text().count("# weight 5") == 2


def test_a_saved_model_still_reads_sparse_rows_as_xgboost_does():
    X, y = numbers(0)
    rows = sparse.csr_matrix(X)
    estimator = xgboost().fit(rows, y)
    model = pickle.loads(pickle.dumps(dtrs.from_model(estimator)))
    assert_allclose(model.predict(rows), estimator.predict(rows), atol=1e-5)
    assert_allclose(model.predict(X), estimator.predict(X), atol=1e-5)


def test_a_category_that_no_tree_tests_is_not_kept():
    model = dtrs.from_model(source("lightgbm"))
    assert b"only" not in pickle.dumps(model)


def test_refitting_is_refused():
    with pytest.raises(TypeError, match="An imported model cannot be fitted"):
        dtrs.from_model(source("xgboost")).fit(X, SCORE)


@every_format
def test_files(saved):
    path, estimator = saved
    expected = dtrs.from_model(estimator).predict_proba(X)
    assert_array_equal(dtrs.from_model(str(path)).predict_proba(X), expected)
    if path.suffix != ".ubj":
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        assert_array_equal(dtrs.from_model(path).predict_proba(X), expected)


@every_format
def test_the_command_line(saved, tmp_path, capsys):
    path, estimator = saved
    X.to_csv(data := tmp_path / "rows.csv", index=False)
    out = tmp_path / "out.csv"
    assert run(["predict", str(path), str(data), "-o", str(out)]) == 0
    assert_array_equal(pd.read_csv(out)["prediction"], estimator.predict(X))
    for command, expected in [
        (["show"], "Top features"),
        (["show", "--tree", "1", "--rules"], "city in"),
        (["export", "-f", "sql"], "SELECT"),
    ]:
        assert run([*command, str(path)]) == 0
        assert expected in capsys.readouterr().out


@every_format
def test_a_file_that_ends_early(saved):
    path, _ = saved
    whole = path.read_bytes()
    for size in [*range(10, len(whole), len(whole) // 40), len(whole) - 3]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"Cannot import .*model.*which is damaged"):
            dtrs.from_model(path)


@every_format
def test_a_changed_file_is_refused_or_is_a_model(saved):
    path, _ = saved
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    spans = [found.span() for found in re.finditer(rb"-?\d+|[\0-\x09]", whole[:8000])]
    for start, end in rng.choice(spans, 60):
        other = rng.choice([b"-7", b"0", b"3", b"99999999999", b"1e999", b"", b"\xff"])
        path.write_bytes(whole[:start] + other + whole[end:])
        try:
            model = dtrs.from_model(path)
        except ValueError as error:
            assert str(error).startswith("Cannot import")
            refused += 1
        else:
            assert "def predict" in model.to_python()
    assert refused


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (b"", "it is empty"),
        (b"a,b\n1,2\n", "not a model that"),
        (b'{"a": 1}', "not a model that"),
        (b'{"tree_info": []}', "dump_model"),
        (b'{"learner": {}}', "damaged: it lacks 'attributes'"),
        (b'{"learner":' + b"[" * 100_000, "damaged"),
        (b"{i\x07learner[$d#L\x7f" + b"\xff" * 7, "ends early"),
        (pickle.dumps(partial(print)), "may be a pickle"),
        (b"binf" + bytes(100), "old binary format"),
    ],
    ids=range(9),
)
def test_other_files(contents, reason, tmp_path):
    (path := tmp_path / "model").write_bytes(contents)
    with pytest.raises(ValueError, match=reason):
        dtrs.from_model(path)


def test_sizes_past_the_limits(tmp_path, monkeypatch):
    xgboost().fit(*numbers(0)).save_model(path := tmp_path / "model.json")
    path.write_text(path.read_text().replace('"num_feature":"6"', '"num_feature":"4000000000"'))
    with pytest.raises(ValueError, match="4,000,000,000 features, of at most 16,777,216"):
        dtrs.from_model(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", path.stat().st_size - 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        dtrs.from_model(path)
