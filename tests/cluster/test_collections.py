"""Dask arrays and frames, on worker processes."""

import logging
import os
import pickle
import signal
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import dtrs
import dtrs.dask
from tests.cluster.test_exactness import assert_equal_trees
from tests.support import noisy, posix_only

pytestmark = pytest.mark.usefixtures("client", "small_messages")

X, SCORE = noisy(3000, 4)
LABELS = np.array(["low", "mid", "high"])[np.digitize(SCORE, [-1, 1])]
SMALL = {
    "DecisionTree": {"max_depth": 3},
    "RandomForest": {"n_estimators": 2, "max_depth": 2},
    "HistGradientBoosting": {"max_iter": 2, "max_leaf_nodes": 4, "max_bins": 16},
}


def small(name, library=dtrs.dask, **params):
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    return getattr(library, name)(**SMALL[family] | {"random_state": 0} | params)


def target(name):
    return LABELS if name.endswith("Classifier") else SCORE


def in_parts(frame, cuts):
    """Return a Dask frame whose partitions each know only their own categories."""
    spans = zip([0, *cuts], [*cuts, len(frame)], strict=True)
    parts = [frame.iloc[start:stop].copy() for start, stop in spans]
    for part in parts:
        part["shop"] = part["shop"].cat.remove_unused_categories()
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda part: part, parts, meta=frame.iloc[:0], enforce_metadata=False)


def rich_frame(rows=2000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "city": pd.array(np.sort(rng.choice(list("abcdefg"), rows)), "str"),
            "shop": pd.Categorical(rng.choice(list("zyx"), rows), list("wxyz")),
            "size": pd.Categorical(rng.choice(list("SML"), rows), list("SML"), ordered=True),
            "spend": np.where(np.arange(rows) < 700, np.nan, rng.normal(size=rows)),
            "visits": pd.array(rng.integers(0, 9, rows), "Int64"),
            "joined": pd.Timestamp("2020-01-01").as_unit("ns")
            + pd.to_timedelta(1000 * np.arange(rows)),
            "id": 2**62 + rng.permutation(rows),
            "price": [Decimal(1) + Decimal(int(n)) / 10**20 for n in rng.integers(0, 5, rows)],
        }
    )
    frame.loc[1990, "joined"] += pd.Timedelta(1, "ns")
    frame.loc[::11, ["city", "visits"]] = None
    score = (frame["city"] > "c") + 2.0 * (frame["id"] > 2**62 + 1001) + (frame["shop"] == "y")
    score += frame["spend"].fillna(1) + (frame["price"] > 1) + (frame["size"] > "S")
    return frame, score + rng.normal(size=rows) / 4


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_a_frame_gives_the_tree_that_it_gives_in_memory(kind):
    frame, score = rich_frame()
    y = np.sort(np.digitize(score, [2, 4, 6])) if kind == "Classifier" else score
    frame = frame.assign(y=y, w=np.arange(len(frame)) % 3 * (np.arange(len(frame)) > 300))
    parts = in_parts(frame, [0, 3, 250, 600, 600, 1500])
    whole, columns = parts.compute(), list(frame.columns[:-2])
    params = {"min_samples_leaf": 10} | (
        {"class_weight": "balanced"} if kind == "Classifier" else {}
    )
    spread = getattr(dtrs.dask, f"DecisionTree{kind}")(**params).fit(
        parts[columns], parts.y, parts.w
    )
    local = getattr(dtrs, f"DecisionTree{kind}")(**params).fit(whole[columns], whole.y, whole.w)
    assert spread._model.schema.columns == local._model.schema.columns
    assert_equal_trees(spread, local)
    assert spread.to_text() == local.to_text()
    predicted = spread.predict(parts).compute()
    assert_array_equal(predicted.index, frame.index)
    assert_allclose(predicted, local.predict(frame))


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("name", dtrs.dask.__all__)
def test_a_fit_leaves_an_ordinary_model(name, moves, tmp_path):
    y, limit = target(name), 2**25 if moves else 8000
    with dask.config.set({"dtrs.message-size": limit}):
        model = small(name).fit(da.from_array(X, (700, 3)), da.from_array(y, 1100))
    local = small(name, dtrs).fit(X, y)
    if moves or "Forest" not in name:
        assert_allclose(model.shap_values(X[:50]), local.shap_values(X[:50]), atol=1e-7)
    model.save(tmp_path / "model.dtrs")
    loaded = dtrs.load(tmp_path / "model.dtrs")
    assert type(loaded) is type(local)
    assert loaded.get_params() == local.get_params() == clone(model).get_params()
    assert_array_equal(loaded.predict(X), pickle.loads(pickle.dumps(model)).predict(X))
    assert loaded.to_sql("rows") == model.to_sql("rows")
    picture = model.plot() if "Tree" in name else model.plot_importances()
    assert "<svg" in picture._repr_svg_()


@pytest.mark.parametrize("name", dtrs.dask.__all__)
def test_predictions_are_lazy_and_equal(name):
    frame, y = pd.DataFrame(X, columns=list("abcd")), target(name)
    weights = np.arange(len(X)) % 3 * (np.arange(len(X)) > 1000)
    pairs = [(X, da.from_array(X, ((1000, 0, 2000), 2))), (frame, dd.from_pandas(frame, 3))]
    for rows, parts in pairs:
        model = small(name).fit(rows, y)
        for method in [
            "predict",
            "predict_proba",
            "predict_log_proba",
            "decision_function",
            "apply",
        ]:
            if hasattr(model, method):
                lazy = getattr(model, method)(parts)
                assert dask.is_dask_collection(lazy)
                assert_array_equal(lazy.compute(), getattr(model, method)(rows))
        assert model.score(parts, y, weights) == pytest.approx(model.score(rows, y, weights))
        lazy, before = model.predict(parts), model.predict(rows)
        model.fit(rows, y[::-1])
        assert_array_equal(lazy.compute(), before)
    with pytest.raises(ValueError, match="yet now missing"):
        model.predict(parts[["a", "b"]])


def test_rows_and_targets_stay_paired_through_a_shuffle():
    frame = pd.DataFrame({"key": np.arange(3000) % 97, "x": X[:, 0], "y": X[:, 0] > 0})
    parts = dd.from_pandas(frame, 6).shuffle("key")
    model = dtrs.dask.DecisionTreeClassifier().fit(parts[["x"]], parts.y)
    assert model.get_n_leaves() == 2


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_boosting_goes_on_and_watches_given_rows(class_weight):
    parts = da.from_array(X[:2000], (700, -1))
    params = {"warm_start": True, "early_stopping": True, "class_weight": class_weight}
    spread, local = (
        small("HistGradientBoostingClassifier", module, **params) for module in (dtrs.dask, dtrs)
    )
    for rounds, X_val in [(1, da.from_array(X[2000:], (400, -1))), (3, X[2000:])]:
        spread.set_params(max_iter=rounds).fit(
            parts, LABELS[:2000], X_val=X_val, y_val=LABELS[2000:]
        )
        local.set_params(max_iter=rounds).fit(
            X[:2000], LABELS[:2000], X_val=X[2000:], y_val=LABELS[2000:]
        )
    assert_allclose(spread.validation_score_, local.validation_score_)
    assert_allclose(spread.train_score_, local.train_score_)


def test_a_forest_goes_on():
    parts = da.from_array(X, (1000, -1))
    with dask.config.set({"dtrs.message-size": 8000}):
        whole = small("RandomForestClassifier").fit(parts, LABELS)
        grown = small("RandomForestClassifier", n_estimators=1, warm_start=True).fit(parts, LABELS)
        grown.set_params(n_estimators=2).fit(parts, LABELS)
    assert_array_equal(grown.predict_proba(X), whole.predict_proba(X))


class Killer(logging.Handler):
    """Kills a worker that holds shards, once so many exchanges have been logged."""

    def __init__(self, client, after):
        super().__init__()
        self.client, self.left, self.killed = client, after, None

    def emit(self, record):
        self.left -= 1
        if self.left == 0:
            held = self.client.has_what()
            worker = next(
                address for address in held if any("after" in str(key) for key in held[address])
            )
            self.killed = self.client.run(os.getpid, workers=[worker])[worker]
            os.kill(self.killed, signal.SIGKILL)


@posix_only
@pytest.mark.parametrize(
    "model",
    [
        dtrs.dask.DecisionTreeRegressor(),
        dtrs.dask.RandomForestClassifier(2, random_state=0),
        dtrs.dask.HistGradientBoostingRegressor(
            max_iter=4, max_leaf_nodes=6, early_stopping=True, random_state=0
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_losing_a_worker_changes_nothing(model, client, caplog):
    rows, score = noisy(40_000, 4)
    y = score > 0 if "Classifier" in type(model).__name__ else score
    data = da.from_array(rows, (10_000, -1)), da.from_array(y, 10_000)
    client.wait_for_workers(2, timeout=120)
    with dask.config.set({"dtrs.message-size": 150_000}), caplog.at_level("DEBUG", "dtrs.dask"):
        calm = clone(model).fit(*data)
        killer, logger = Killer(client, len(caplog.records) // 2), logging.getLogger("dtrs.dask")
        logger.addHandler(killer)
        try:
            model.fit(*data)
        finally:
            logger.removeHandler(killer)
    client.wait_for_workers(2, timeout=120)
    assert killer.killed is not None
    assert killer.killed not in client.run(os.getpid).values()
    assert model.to_python() == calm.to_python()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("DecisionTreeRegressor", {"criterion": "absolute_error"}),
        ("DecisionTreeClassifier", {"splitter": "random"}),
        ("DecisionTreeClassifier", {"ccp_alpha": "cv"}),
        ("RandomForestClassifier", {"oob_score": True}),
        ("HistGradientBoostingRegressor", {"scoring": "r2"}),
        ("HistGradientBoostingRegressor", {"subsample": 0.5}),
    ],
    ids=str,
)
def test_what_needs_all_rows_in_one_place_is_refused(name, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}=.* needs all rows in one place"):
        small(name, **params).fit(da.from_array(X), target(name))


def test_a_billion_rounds_are_refused_even_with_early_stopping():
    model = dtrs.dask.HistGradientBoostingRegressor(max_iter=10**9, early_stopping=True)
    with pytest.raises(ValueError, match=r"'max_iter' .* \[1, 10000000\]"):
        model.fit(da.from_array(X), X[:, 0])


def with_value(array, value):
    changed = array.copy()
    changed[2500] = value
    return changed


@pytest.mark.parametrize("name", [name for name in dtrs.dask.__all__ if "Regressor" in name])
@pytest.mark.parametrize(
    ("rows", "y", "weights", "message"),
    [
        (X, SCORE[1:], None, "y has 2999 rows, and X has 3000"),
        (X, None, None, "y is None"),
        (X[:, 0], SCORE, None, "two dimensions"),
        (X[:0], SCORE[:0], None, "0 samples"),
        (X, X[:, :2], None, "one column"),
        (X, with_value(SCORE, np.nan), None, "NaN"),
        (X, SCORE, with_value(np.ones(3000), -1), "[Nn]egative"),
        (X, SCORE, np.zeros(3000), "zero"),
        (X, np.ma.masked_equal(SCORE, SCORE[2500]), None, "masked"),
        (X, SCORE, np.ma.masked_equal(np.arange(3000), 2500), "masked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(name, rows, y, weights, message):
    model = small(name)
    with dask.config.set({"dtrs.message-size": 8000}), pytest.raises(ValueError, match=message):
        model.fit(da.from_array(rows, 1000), y, weights)
    assert not model.__sklearn_is_fitted__()
