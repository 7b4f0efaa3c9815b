"""One row at a time, and model files."""

import pickle
import tempfile
from pathlib import Path

import pandas as pd

import dtrs
from benchmarks import workloads
from benchmarks.ensemble_libraries import BUILDERS
from benchmarks.measure import best_time
from benchmarks.run import Group, Timed
from benchmarks.trees import SKLEARN, scaled

# A single row, repeated, would keep its paths in the cache and in the branch predictor.
ROWS = 500


def one_row(run):
    X, y = workloads.dense(scaled(100_000, run.scale))
    X = X.astype(float)
    frame = pd.DataFrame(X).add_prefix("feature_")
    records, arrays = frame[:ROWS].to_dict("records"), list(X[:ROWS, None])

    def measure(library):
        model = BUILDERS["HistGradientBoosting"][library]("Classifier").fit(frame, y)
        if library == "dtrs":
            seconds = best_time(lambda: [model.predict_proba_one(row) for row in records])
        else:
            predict = model.booster_.predict
            seconds = best_time(lambda: [predict(row, num_threads=1) for row in arrays])
        return Timed(seconds / ROWS, model.score(frame, y), model)

    return run.race(measure, ["LightGBM"], {"LightGBM": 2})


def save_and_load(run):
    X, y = workloads.dense(scaled(20_000, run.scale))

    def measure(library):
        model = BUILDERS["RandomForest"][library]("Classifier").fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model"

            def ours():
                model.save(path)
                return dtrs.load(path)

            def theirs():
                path.write_bytes(pickle.dumps(model))
                return pickle.loads(path.read_bytes())

            seconds = best_time(ours if library == "dtrs" else theirs)
        return Timed(seconds, model.score(X, y), model)

    return run.race(measure, [SKLEARN], {})


GROUPS = {
    "serving": Group(
        "predict_proba_one from a dict, with 100 boosted trees of 31 leaves, against LightGBM's"
        " booster on a ready array and one thread; and saving then loading a forest of 100 trees,"
        " against pickle. The result is the peer's time over dtrs's; scores are on training rows.",
        {"one-row": one_row, "save-load": save_and_load},
    )
}
