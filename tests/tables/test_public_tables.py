"""The public tables, as their files hold them, through each library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.tables import DATA, LARGE, SMALL
from tests.shared_data import needs_shared
from tests.tables.helpers import LIBRARIES, fit

pytestmark = needs_shared

ROWS = 5000


@pytest.mark.parametrize("name", SMALL + LARGE)
def test_a_full_tree_tells_apart_just_the_rows_that_differ(name):
    table = pyarrow.parquet.read_table(DATA / "tables" / f"{name}.parquet")
    table = table.take(np.arange(0, len(table), max(1, len(table) // ROWS)))
    y = np.random.default_rng(0).random(len(table))
    keys = [column for _, column in table.to_pandas().items()]
    mean_of_equal_rows = pd.Series(y).groupby(keys, dropna=False).transform("mean")

    frames = [convert(table) for convert in LIBRARIES.values()]
    models = [fit(X, y) for X in frames]
    for model, X in zip(models, [*frames[1:], frames[0]], strict=True):
        assert_allclose(model.predict(X), mean_of_equal_rows)
        assert_array_equal(model.tree_.feature, models[0].tree_.feature)


def test_three_csv_readers_give_one_model():
    path = DATA / "raw" / "titanic.csv"
    blanks_as_nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    frames = [
        pd.read_csv(path).drop(columns="Survived"),
        pl.read_csv(path).drop("Survived"),
        pyarrow.csv.read_csv(path, convert_options=blanks_as_nulls).drop_columns("Survived"),
    ]
    y = pd.read_csv(path)["Survived"]
    leaves = [fit(X, y, max_depth=4, min_samples_category="auto").apply(frames[0]) for X in frames]
    assert len(set(leaves[0])) > 8
    assert_array_equal(leaves[1], leaves[0])
    assert_array_equal(leaves[2], leaves[0])
