import numpy as np
import pandas as pd

import dtrs
from tests.support import classifier, column, regressor

HOSTILE = ['say "hi"', "<b>&amp;</b>", "two\nlines", "back\\N\\", "日本語", "it's", "\x1b[31m"]

TREES = {
    "classifier": classifier(max_depth=7),
    "best-first": classifier(max_leaf_nodes=25),
    "regressor": regressor(max_depth=6),
    "id3": dtrs.ID3Classifier(),
    "c45": dtrs.C45Classifier(confidence_factor=0.5),
}


def customers(seed, rows=300, gaps=0.1):
    """Return numbers, categories, ordered categories, dates and flags, and three classes."""
    rng = np.random.default_rng(seed)
    sizes = pd.CategoricalDtype(["S", "M", "L", "XL"], ordered=True)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 60, rows) / 2,
            "plan": rng.choice(list("abcdef"), rows),
            "size": pd.Series(rng.choice(sizes.categories, rows), dtype=sizes),
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 40, rows), "D"),
            "paid": pd.array(rng.random(rows) < 0.5, "boolean"),
        }
    )
    score = np.sin(X["age"] / 2) + X["plan"].isin(["a", "d"]) + X["size"].cat.codes % 2
    score += (X["since"].dt.day > 15) * X["paid"].astype(int) + rng.normal(0, 0.3, rows)
    return X.mask(rng.random(X.shape) < gaps), np.digitize(score, [0.7, 1.6])


def hostile_table():
    """Return a table whose names, categories and labels are all awkward text."""
    return pd.DataFrame({HOSTILE[1] + HOSTILE[0]: HOSTILE * 3}), HOSTILE * 3


def chain(depth):
    """Return a tree that splits one row off at each level, and its rows."""
    X = column(np.arange(depth + 1.0))
    model = classifier().fit(X, np.arange(depth + 1) % 2)
    assert model.get_depth() == depth
    return model, X
