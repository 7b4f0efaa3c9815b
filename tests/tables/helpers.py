import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from dtrs import DecisionTreeRegressor
from dtrs._input import read_training

LIBRARIES = {
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-object": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}

every_library = pytest.mark.parametrize("library", LIBRARIES)
typed_libraries = pytest.mark.parametrize("library", [n for n in LIBRARIES if "object" not in n])

# Short and long columns are read in different ways.
short_and_long = pytest.mark.parametrize("repeats", [1, 100])


def frame(library, **columns):
    """Return Arrow arrays, or lists, as a frame of the library."""
    return LIBRARIES[library](pa.table(columns))


def fit(X, y, **params):
    """Fit a full tree that pools no levels, so that it can reproduce any target."""
    model = DecisionTreeRegressor(**{"min_samples_category": 1, **params}).fit(X, y)
    model.training_table = X
    return model


def assert_predicts(model, X, expected):
    assert_array_equal(model.predict(X), expected)


def assert_learns(X, y, **params):
    model = fit(X, y, **params)
    assert_predicts(model, X, y)
    return model


def numbered(n_values, repeats=1):
    """Return a target that gives each of the values a number of its own."""
    return np.tile(np.arange(n_values, dtype=float), repeats)


def levels_of(model, index=0):
    """Return the levels that a model from `fit` chose among. It keeps only the tested ones."""
    return read_training(model.training_table, model.categorical_features)[1].columns[index].levels


def column_of(model, index=0):
    return model._model.schema.columns[index]
