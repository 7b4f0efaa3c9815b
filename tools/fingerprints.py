"""Print a hash of each of a fixed set of fits, to show that a change leaves every model as it was.

Run it before and after the change, and compare the two outputs. With `--outputs`, it also hashes
what the models show and export.
"""

import argparse
import hashlib
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import dtrs
import dtrs.dask
from dtrs._utils.tuning import tuned

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.cluster.in_process import fit_in_blocks

ROWS = 3000
# The second setting makes a small table reach the paths of a large one.
TUNINGS: dict[str, Any] = {
    "default": {},
    "small": {"sorted_rows": 40, "bins": 16, "parallel_cells": 256, "carried_cells": 64},
}


class Fit(NamedTuple):
    estimator: str
    target: str
    params: dict[str, Any]


FITS = [
    Fit("DecisionTreeClassifier", "two", {}),
    Fit("DecisionTreeClassifier", "five", {"criterion": "entropy", "max_leaf_nodes": 40}),
    Fit("DecisionTreeClassifier", "five", {"max_features": 0.5, "min_samples_leaf": 5}),
    Fit("DecisionTreeClassifier", "two", {"ccp_alpha": "cv-1se", "max_depth": 6}),
    Fit("DecisionTreeRegressor", "number", {"max_depth": 9}),
    Fit("DecisionTreeRegressor", "number", {"max_depth": 6, "max_bins": 32}),
    Fit("DecisionTreeRegressor", "count", {"criterion": "poisson", "max_depth": 6}),
    Fit("DecisionTreeRegressor", "number", {"criterion": "absolute_error", "max_depth": 4}),
    Fit("DecisionTreeRegressor", "pair", {"max_depth": 5}),
    Fit("ExtraTreeClassifier", "five", {}),
    Fit("ID3Classifier", "two", {"max_depth": 4}),
    Fit("C45Classifier", "five", {"max_depth": 5}),
    Fit("RandomForestClassifier", "five", {"n_estimators": 3}),
    Fit("ExtraTreesRegressor", "number", {"n_estimators": 3, "max_depth": 8}),
    Fit("AdaBoostClassifier", "five", {"n_estimators": 4}),
    Fit("AdaBoostRegressor", "number", {"n_estimators": 4}),
    Fit("GradientBoostingClassifier", "two", {"n_estimators": 4, "subsample": 0.7}),
    Fit("GradientBoostingRegressor", "number", {"n_estimators": 4, "loss": "huber"}),
    Fit("HistGradientBoostingClassifier", "five", {"max_iter": 3}),
    Fit("HistGradientBoostingRegressor", "number", {"max_iter": 5, "max_features": 0.5}),
    Fit("HistGradientBoostingRegressor", "count", {"max_iter": 4, "loss": "poisson"}),
    Fit("HistGradientBoostingRegressor", "number", {"max_iter": 4, "loss": "absolute_error"}),
]
DASK_FITS = [FITS[0], FITS[1], FITS[4], FITS[6], FITS[18], FITS[19], FITS[21]]


def make_data() -> tuple[dict[str, Any], dict[str, Any], Any]:
    """Return tables by name, targets by name, and weights."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(ROWS, 6))
    dense[:, 4] = rng.integers(0, 7, ROWS)
    shop = rng.zipf(1.3, ROWS) % 300
    signal = dense[:, 0] + dense[:, 1] * dense[:, 2] + dense[:, 4] / 3 + shop % 3 / 2
    number = signal + rng.normal(size=ROWS) / 2
    frame = pd.DataFrame(dense).add_prefix("x")
    frame["x1"] = frame["x1"].mask(rng.random(ROWS) < 0.1)
    frame["shop"] = pd.Series(shop).map("shop{}".format).mask(rng.random(ROWS) < 0.05)
    frame["colour"] = rng.choice(["red", "green", "blue", "grey"], ROWS)
    frame["day"] = np.datetime64("2020-01-01") + (shop * 3 + rng.integers(0, 9, ROWS))
    mostly_zeros = np.hstack([dense * (dense > 1), np.eye(30)[shop % 30]])
    targets = {
        "number": number,
        "count": rng.poisson(np.exp(signal / 3)),
        "pair": np.column_stack([number, dense[:, 3]]),
        "two": np.where(number > 1.5, "yes", "no"),
        "five": np.digitize(number, [0, 1, 2, 3]),
    }
    tables = {"dense": dense, "frame": frame, "sparse": sparse.csr_array(mostly_zeros)}
    return tables, targets, rng.integers(1, 9, ROWS) / 3


def digest(*parts: Any) -> str:
    texts = (part.tolist() if isinstance(part, np.ndarray) else part for part in parts)
    return hashlib.sha256(repr(list(texts)).encode()).hexdigest()[:12]


def model_digest(model: Any, X: Any) -> str:
    members = [model] if hasattr(model, "tree_") else np.ravel(model.estimators_)
    nodes = [
        digest(tree.children, tree.feature, tree.n_node_samples, tree.impurity, tree.value)
        for tree in (member.tree_ for member in members)
    ]
    probabilities = model.predict_proba(X) if hasattr(model, "classes_") else None
    return digest(nodes, model.predict(X), probabilities, model.feature_importances_)


def picture(model: Any, X: Any, y: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tree.svg"
        model.plot(path, X, y)
        return path.read_text(encoding="utf-8")


def output_digests(model: Any, X: Any, y: Any) -> Iterator[str]:
    outputs: dict[str, Callable[[], Any]] = {
        "to_text": lambda: model.to_text(),
        "rules": lambda: str(model.rules()),
        "plot": lambda: picture(model, X, y),
        "explain": lambda: str(model.explain(X.iloc[0].to_dict())),
        "shap_values": lambda: model.shap_values(X[:5]),
        "predict_one": lambda: model.predict_one(X.iloc[0].to_dict()),
        "to_sql": lambda: model.to_sql("rows"),
        "to_python": lambda: model.to_python(),
        "to_onnx": lambda: model.to_onnx().SerializeToString(),
    }
    for method, output in outputs.items():
        if hasattr(model, method):
            try:
                yield f"{method}={digest(output())[:6]}"
            except (ValueError, NotImplementedError):
                yield f"{method}=refused"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outputs", action="store_true", help="hash text, pictures and exports")
    with_outputs = parser.parse_args().outputs
    warnings.simplefilter("ignore")
    tables, targets, uneven_weights = make_data()

    def unfitted(module: Any, fit: Fit) -> Any:
        model = getattr(module, fit.estimator)(**fit.params)
        return model.set_params(random_state=0) if "random_state" in model.get_params() else model

    for tuning, settings in TUNINGS.items():
        weights = None if tuning == "default" else uneven_weights
        for table, X in tables.items():
            for fit in FITS:
                if table == "sparse" and fit.estimator in ("ID3Classifier", "C45Classifier"):
                    continue
                y, name = targets[fit.target], f"{tuning} {table} {fit.estimator} {fit.params}"
                with tuned(**settings):
                    model = unfitted(dtrs, fit).fit(X, y, sample_weight=weights)
                    print(model_digest(model, X), name)
                    if fit in DASK_FITS and table != "sparse":
                        spread = unfitted(dtrs.dask, fit)
                        fit_in_blocks(spread, X, y, weights, [700, 1900], message_bytes=4000)
                        print(model_digest(spread, X), "dask", name)
                if with_outputs and (tuning, table) == ("default", "frame"):
                    print(*output_digests(model, X, y), name)


if __name__ == "__main__":
    main()
