"""X, y and the weights stay paired, or are refused, however their rows were shuffled."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dtrs.dask

pytestmark = pytest.mark.usefixtures("client", "small_messages")

ROWS = 1200
FRAME = pd.DataFrame({"key": np.arange(ROWS) % 97, "x": np.random.default_rng(0).normal(size=ROWS)})
FRAME = FRAME.assign(y=FRAME.x > 0, w=1.0 + (FRAME.x > 0))


def unseeded(frame):
    return frame.map_partitions(lambda part: part.sample(frac=1), meta=FRAME.iloc[:0])


SHUFFLES = {
    "unseeded": unseeded,
    "unseeded-then-more": lambda frame: unseeded(frame).repartition(npartitions=2).query("key > 2"),
    "unseeded-after-p2p": lambda frame: unseeded(frame.shuffle("key")),
    "p2p": lambda frame: frame.shuffle("key"),
    "sample": lambda frame: frame.sample(frac=1),
}
KINDS = {"frame": lambda data: data, "array": lambda data: data.to_dask_array()}


def assert_paired(X, y, weights=None):
    model = dtrs.dask.DecisionTreeClassifier(max_depth=2).fit(X, y, weights)
    assert model.get_n_leaves() == 2
    assert model.score(X, y, weights) == 1
    if weights is not None:
        mean_weights = model.tree_.weighted_n_node_samples / model.tree_.n_node_samples
        assert mean_weights[1:].tolist() == [1, 2]


@pytest.mark.parametrize("kinds", ["frame array frame", "array frame array", "array array array"])
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_frames_and_arrays_of_one_shuffled_frame(shuffle, kinds):
    frame = SHUFFLES[shuffle](dd.from_pandas(FRAME, 3))
    columns = frame[["x"]], frame.y, frame.w
    assert_paired(*(KINDS[kind](data) for kind, data in zip(kinds.split(), columns, strict=True)))


def test_frames_of_one_shuffled_array():
    rows = da.from_array(FRAME[["x", "y"]].to_numpy(float), (400, 2))
    rows = rows.map_blocks(lambda part: np.random.default_rng().permutation(part))
    X = dd.from_dask_array(rows[:, :1])
    assert_paired(X, rows[:, 1])
    assert_paired(X, dd.from_dask_array(rows[:, 1]))


def test_a_shuffle_on_disk_is_shared_or_refused():
    frame = dd.from_pandas(FRAME, 3).shuffle("key", shuffle_method="disk")
    assert_paired(frame[["x"]], frame.y, frame.w)
    model = dtrs.dask.DecisionTreeClassifier().fit(FRAME[["x"]], FRAME.y)
    for method in (model.fit, model.score):
        for y in (frame.y.to_dask_array(), FRAME.y):
            with pytest.raises(ValueError, match="X and y do not come out of the same shuffle"):
                method(frame[["x"]], y)
        with pytest.raises(ValueError, match="X and sample_weight do not"):
            method(frame[["x"]], frame.y, frame.w.to_dask_array())


def test_a_merge_that_is_planned_by_its_columns_is_shared_or_refused(tmp_path):
    names = [f"blank{index}" for index in range(8)]
    dd.from_pandas(FRAME.assign(**dict.fromkeys(names, 0.0)), 8).to_parquet(tmp_path)
    keys = dd.from_pandas(pd.DataFrame({"key": range(97), "zero": 0}), 2)
    merged = dd.read_parquet(tmp_path).merge(keys, on="key", broadcast=False)
    columns = ["x", "zero", *names]
    assert_paired(merged[columns], merged.y)
    with pytest.raises(ValueError, match="same shuffle or merge"):
        dtrs.dask.DecisionTreeClassifier().fit(merged[columns], merged.y.to_dask_array())
    merged = merged.persist()
    assert_paired(merged[columns], merged.y.to_dask_array())
