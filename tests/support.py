"""Helpers for tests whose right answer follows from the definition of a tree.

A test marked `every_kind` runs on each kind of model, set up to reduce to one plain tree. To
cover a new kind, add it to `KINDS`.
"""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtrs

ROOT = Path(__file__).parent.parent

# Each kind's class name, less "Regressor" or "Classifier", and the parameters that make it plain.
KINDS = {
    "tree": ("DecisionTree", {}),
    "forest": ("RandomForest", {"n_estimators": 2, "bootstrap": False, "max_features": None}),
    "boost": ("GradientBoosting", {"n_estimators": 1, "learning_rate": 1.0, "max_depth": None}),
}

ESTIMATORS = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
]

every_kind = pytest.mark.parametrize("kind", KINDS)
tree_and_forest = pytest.mark.parametrize("kind", ["tree", "forest"])
every_estimator = pytest.mark.parametrize("cls", [getattr(dtrs, name) for name in ESTIMATORS])
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")

ROWS = np.arange(40)
STEP = (ROWS >= 17).astype(float)
STAIRS = (ROWS // 10).astype(float)

NODE_ARRAYS = ["children_left", "children_right", "feature", "n_node_samples"]


def _model(kind, task, params):
    name, plain = KINDS[kind]
    return getattr(dtrs, name + task)(**{"random_state": 0, "n_jobs": 1, **plain, **params})


def regressor(kind="tree", **params):
    return _model(kind, "Regressor", params)


def classifier(kind="tree", **params):
    if kind == "boost":  # No single step of the log odds reproduces the labels.
        params = {"n_estimators": 20, "learning_rate": 0.3, **params}
    return _model(kind, "Classifier", params)


def column(values, dtype=None):
    return np.asarray(values, dtype=dtype).reshape(-1, 1)


def labelled(values, categories=None):
    return pd.DataFrame({"label": pd.Categorical(values, categories=categories)})


def noisy(rows=2000, columns=4, seed=0):
    """Return features and a target with enough rows for histograms, and no tied splits."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1] + rng.normal(size=rows) / 2


def assert_close(actual, expected):
    """Compare values of order one."""
    assert_allclose(actual, expected, rtol=0, atol=1e-9, equal_nan=False)


def assert_learns(model, X, y, **fit_params):
    assert_close(model.fit(X, y, **fit_params).predict(X), y)


def assert_same_splits(first, second):
    """Two single trees test the same features and divide the rows alike."""
    for name in NODE_ARRAYS:
        assert_array_equal(getattr(first.tree_, name), getattr(second.tree_, name), err_msg=name)


def assert_same_tree(first, second):
    assert_same_splits(first, second)
    for name in ["threshold", "missing_go_to_left", "value", "impurity"]:
        assert_array_equal(getattr(first.tree_, name), getattr(second.tree_, name), err_msg=name)


def child_command(body):
    """Return a command that runs `body` in a new interpreter, with this module's names."""
    prelude = f"import sys; sys.path.insert(0, {str(ROOT)!r})\nfrom tests.support import *\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(body)]


def run_child(body):
    done = subprocess.run(child_command(body), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[-2000:]
