"""The public tables in ../shared/data, which a clone of the repository does not have."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

LARGE = [
    *("bank_marketing", "adult", "diamonds", "covertype_93k", "skin", "census_income"),
    *("babynames", "flights_3m"),
]
SMALL = [
    *("house_votes_84", "soybean", "titanic", "credit_g", "car", "hypothyroid", "abalone"),
    *("higgs_7500", "mushroom", "letter", "california_housing"),
]


def load(name, max_rows=None):
    """Return a table's features as a frame, its target, and "Classifier" or "Regressor"."""
    entry = json.loads((DATA / "tables" / "catalog.json").read_text(encoding="utf-8"))[name]
    table = pd.read_parquet(DATA / "tables" / entry["file"]).drop(columns=entry["drop"])
    if max_rows is not None and len(table) > max_rows:
        table = table.sample(max_rows, random_state=0)
    target = table.pop(entry["target"])
    if entry["task"] == "regression":
        return table, target.to_numpy(np.float64), "Regressor"
    return table, pd.factorize(target, sort=True)[0], "Classifier"


def raw_titanic():
    """Return the Titanic file's features, names and tickets included, and who survived."""
    table = pd.read_csv(DATA / "raw" / "titanic.csv").drop(columns="PassengerId")
    return table, table.pop("Survived").to_numpy()


def string_columns(table):
    return list(table.select_dtypes(exclude="number"))


def as_numbers(table, dtype=np.float32):
    """Return a C-ordered array, with strings coded in alphabetical order and gaps as NaN."""
    codes = {
        name: table[name].astype("category").cat.codes.where(table[name].notna())
        for name in string_columns(table)
    }
    return np.ascontiguousarray(table.assign(**codes).to_numpy(dtype))
