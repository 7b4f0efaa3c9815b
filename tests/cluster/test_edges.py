"""Unusual input and output, and what a fit leaves on the cluster."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import futures_of
from numpy.testing import assert_array_equal

import dtrs
import dtrs.dask
from dtrs.dask._workers import Workers
from tests.cluster.test_exactness import assert_equal_trees
from tests.support import noisy

pytestmark = pytest.mark.usefixtures("client", "small_messages")

X, SCORE = noisy(1000, 3)
PARTS = da.from_array(X, (400, -1))
WORDS = np.where(SCORE > 0, "yes", "no").tolist()


@pytest.fixture(params=[16_000, 2**25], ids=["spread", "moved"])
def either_path(request, small_messages):
    with dask.config.set({"dtrs.message-size": request.param}):
        yield


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([*WORDS[1:], np.nan], "missing labels"),
        ([*WORDS[1:], 1], "can be sorted"),
        (pa.chunked_array([[*WORDS[1:], None]]).dictionary_encode(), "missing labels"),
    ],
    ids=["nan", "mixed", "arrow"],
)
def test_bad_labels_in_memory_do_not_become_classes(y, message, either_path):
    with pytest.raises(ValueError, match=message):
        dtrs.dask.DecisionTreeClassifier().fit(PARTS, y)


def test_masked_values_are_missing_and_a_weight_may_be_one_number(either_path):
    rows = np.ma.masked_where(np.outer(SCORE > 0, [0, 0, 1]), X)
    parts = da.from_array(rows, (100, -1), asarray=False)
    model = dtrs.dask.DecisionTreeClassifier().fit(parts, WORDS, 2.0)
    assert_equal_trees(model, dtrs.DecisionTreeClassifier().fit(rows, WORDS, 2.0))
    assert model.get_n_leaves() == 2
    assert model.score(parts, WORDS, 2.0) == 1


@pytest.mark.parametrize(
    ("bad", "message"), [("y_val", "NaN"), ("sample_weight_val", "[Nn]egative")]
)
def test_validation_rows_are_checked(bad, message):
    given = {"y_val": SCORE, bad: np.r_[np.ones(999), np.nan if bad == "y_val" else -1]}
    with pytest.raises(ValueError, match=message):
        dtrs.dask.HistGradientBoostingRegressor(max_iter=1).fit(PARTS, SCORE, X_val=PARTS, **given)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_r_squared_does_not_depend_on_the_unit(unit):
    model = dtrs.dask.DecisionTreeRegressor(max_depth=2).fit(X, SCORE * unit)
    assert model.score(PARTS, SCORE * unit) == pytest.approx(model.score(X, SCORE * unit))


def test_several_outputs_are_refused_clearly():
    with pytest.raises(ValueError, match="one column"):
        dtrs.dask.DecisionTreeRegressor(max_depth=1).fit(X, X).score(PARTS, X)
    with pytest.raises(ValueError, match="fitted on 3"):
        dtrs.dask.DecisionTreeRegressor(max_depth=1).fit(X, X).score(PARTS, SCORE)
    with pytest.raises(ValueError, match="one output"):
        dtrs.dask.DecisionTreeClassifier(max_depth=1).fit(X, X > 0).predict_proba(PARTS)


@pytest.mark.parametrize("y", [WORDS, pd.Series(WORDS)], ids=["list", "series"])
def test_predicted_labels_can_be_written_to_parquet(y, tmp_path):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = dtrs.dask.DecisionTreeClassifier().fit(frame, y)
    model.predict(dd.from_pandas(frame, 2)).to_frame("label").to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path)["label"].tolist() == WORDS


def test_predicting_needs_no_known_number_of_columns():
    model = dtrs.dask.DecisionTreeClassifier().fit(X, WORDS)
    assert_array_equal(model.predict(PARTS[:, da.ones(3, dtype=bool)]), WORDS)


def test_the_bar_shows_where_fit_was_called(either_path, capsys):
    dtrs.dask.DecisionTreeClassifier(max_depth=1, verbose=1).fit(PARTS, WORDS)
    assert "1/1" in capsys.readouterr().err


def test_the_message_size_must_be_positive():
    with dask.config.set({"dtrs.message-size": 0}), pytest.raises(ValueError, match="message-size"):
        dtrs.dask.DecisionTreeClassifier().fit(PARTS, WORDS)


def test_a_trees_blocks_suit_the_workers_memory():
    with dask.config.set({"dtrs.message-size": "1 PiB"}):
        workers = Workers(None)
    assert workers.tree_block_bytes == workers.block_bytes < workers.message_bytes


def test_a_kept_traceback_holds_nothing_on_the_cluster(client, either_path):
    persisted = PARTS.persist()
    before = dict(client.refcount)
    with pytest.raises(ValueError, match="NaN") as kept:
        dtrs.dask.DecisionTreeRegressor().fit(persisted, np.r_[SCORE[1:], np.nan])
    client.sync(client.scheduler.identity)  # Releases are queued on the client's event loop.
    assert kept.traceback
    assert all(count <= before.get(key, 0) for key, count in client.refcount.items())
    assert all(client.refcount[future.key] for future in futures_of(persisted))
    assert_array_equal(persisted, X)
