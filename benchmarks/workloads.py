"""The generated tables that the speed targets are stated on. Each returns X and y."""

import numpy as np
import pandas as pd
import scipy.sparse


def dense(rows, columns=28, target="binary", seed=0):
    """Return float32 features and a noisy non-linear target. Needs at least 12 columns.

    `target` is "binary", "regression", "counts", "outputs" (three regression targets), "labels"
    (three binary ones), "noise" (labels unrelated to the features), "diagonal" (whether the first
    feature exceeds the second) or a number of classes.
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns), dtype=np.float32)
    X[:, ::4] = np.exp(X[:, ::4])
    noise = rng.standard_normal(rows)
    if target == "noise":
        return X, (noise > 0).astype(np.int64)
    if target == "diagonal":
        return X, X[:, 0] > X[:, 1]
    score = (
        np.sin(2 * X[:, 1])
        + X[:, 2] * X[:, 3]
        + 0.7 * np.log(X[:, 0])
        + 0.5 * np.abs(X[:, 5])
        + 0.6 * (X[:, 6] > 0.3) * X[:, 7]
        + 0.15 * X[:, 9:12].sum(axis=1)
        - 0.4
        + noise
    )
    if target == "regression":
        return X, score
    if target == "counts":
        return X, rng.poisson(np.exp(1 + score / 3)).astype(np.float64)
    if target in ("outputs", "labels"):
        outputs = np.column_stack([score, noise + X[:, 1] * X[:, 6], np.abs(score) - X[:, 9]])
        return X, outputs if target == "outputs" else (outputs > 0).astype(np.int64)
    if target == "binary":
        return X, (score > 0).astype(np.int64)
    return X, np.digitize(score, np.quantile(score, np.arange(1, target) / target))


def sparse(rows, columns=5_000, per_row=50, seed=0):
    """Return a CSR matrix shaped like word counts, a few columns common and most rare."""
    rng = np.random.default_rng(seed)
    cells = rows * per_row
    column = (columns * rng.random(cells) ** 3).astype(np.int32)
    row = np.arange(rows, dtype=np.int32).repeat(per_row)
    values = rng.exponential(size=cells).astype(np.float32)
    X = scipy.sparse.csr_array((values, (row, column)), shape=(rows, columns))
    score = X[:, :50] @ np.cos(np.arange(50)) + rng.standard_normal(rows)
    return X, (score > np.median(score)).astype(np.int64)


def frame(rows, seed=0):
    """Return `dense` as a DataFrame in which six columns are strings of 3 to 200 levels."""
    X, y = dense(rows, seed=seed)
    table = pd.DataFrame(X).add_prefix("x")
    for name, count in {"x1": 12, "x5": 5, "x9": 50, "x13": 3, "x17": 20, "x21": 200}.items():
        levels = np.array([f"level {level:03}" for level in range(count)], dtype=object)
        table[name] = levels[pd.qcut(table[name].rank(method="first"), count, labels=False)]
    return table, y
