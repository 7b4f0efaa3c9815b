"""The data in ../shared. A clone has none, so the tests that read it carry `needs_shared`."""

import json

import pandas as pd
import pytest

from benchmarks.tables import DATA

needs_shared = pytest.mark.skipif(not DATA.is_dir(), reason="needs the tables in ../shared/data")


def reference_result(path):
    """Return a JSON file of ../shared/data/reference, such as "rpart/car.gini.grown"."""
    return json.loads((DATA / "reference" / f"{path}.json").read_text(encoding="utf-8"))


def reference_table(name):
    """Return a reference program's features and target, with categories in declared order."""
    schema = reference_result(f"tables/{name}")
    dtypes = {
        column["name"]: pd.CategoricalDtype(column["categories"])
        if column["type"] == "nominal"
        else "float64"
        for column in schema["columns"]
    }
    path = DATA / "reference" / "tables" / schema["file"]
    table = pd.read_csv(path, dtype=dtypes, keep_default_na=False, na_values=[""])
    return table, table.pop(schema["target"])
