"""AutoBoost beside other boosters, all with their default settings and on one thread."""

import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks import tables
from benchmarks.libraries import estimator
from benchmarks.measure import best_time
from benchmarks.report import Row, at_least, at_most, duration
from benchmarks.run import Group
from benchmarks.trees import scaled

# CatBoost is slowest on many categorical columns, and a ratio of losses near zero says nothing.
LEFT_OUT = ("soybean", "census_income", "mushroom")
NAMES = [name for name in tables.SMALL + tables.LARGE if name not in LEFT_OUT]
LOSS_TARGETS = {"CatBoost": at_most(1.03)}


class Result(NamedTuple):
    loss: float
    fit_seconds: float
    predict_seconds: float
    file_bytes: int


def auto_boost(kind, table):
    model = estimator("dtrs", f"AutoBoost{kind}", random_state=0, n_jobs=1)
    return model, table, {}, model.save


def catboost(kind, table):
    strings = tables.string_columns(table)
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    model = estimator("catboost", f"CatBoost{kind}", cat_features=strings, **options)
    # It takes no missing category.
    filled = table.assign(
        **{name: table[name].astype(object).fillna("?").astype(str) for name in strings}
    )
    return model, filled, {"thread_count": 1}, model.save_model


def lightgbm(kind, table):
    model = estimator("lightgbm", f"LGBM{kind}", random_state=0, n_jobs=1, verbose=-1)
    categories = table.astype(dict.fromkeys(tables.string_columns(table), "category"))
    return model, categories, {}, lambda path: model.booster_.save_model(path)


# Each gives a model, the table as it takes it, the options of a prediction, and what saves it.
BOOSTERS = {"dtrs": auto_boost, "CatBoost": catboost, "LightGBM": lightgbm}


def measure(library, name, scale):
    table, y, kind = tables.load(name, scaled(20_000, scale))
    model, table, options, save = BOOSTERS[library](kind, table)
    strata = y if kind == "Classifier" and np.bincount(y).min() > 1 else None
    X, X_test, y, y_test = train_test_split(table, y, random_state=0, stratify=strata)
    start = time.process_time()
    model.fit(X, y)
    fit_seconds = time.process_time() - start
    if kind == "Classifier":
        predict = model.predict_proba
        is_known = np.isin(y_test, y)
        loss = log_loss(y_test[is_known], predict(X_test)[is_known], labels=np.unique(y))
    else:
        predict = model.predict
        loss = root_mean_squared_error(y_test, predict(X_test))
    with TemporaryDirectory() as folder:
        save(path := f"{folder}/model")
        file_bytes = Path(path).stat().st_size
    return Result(loss, fit_seconds, best_time(lambda: predict(X_test, **options), 0.1), file_bytes)


def results(run, library):
    """Return a library's results by table, which are measured once for each run."""
    if (key := (__name__, library)) not in run.fits:
        run.fits[key] = {name: measure(library, name, run.scale) for name in NAMES}
    return run.fits[key]


def against_peers(rows_of):
    def case(run):
        for peer in [peer for peer in BOOSTERS if peer in run.peers]:
            try:
                yield from rows_of(peer, results(run, "dtrs"), results(run, peer))
            except ModuleNotFoundError as error:
                print(f"Skipping {peer}: {error}", file=sys.stderr)

    return case


def losses(peer, ours, theirs):
    ratios = [ours[name].loss / theirs[name].loss for name in NAMES]
    for name, ratio in zip(NAMES, ratios, strict=True):
        first, second = ours[name], theirs[name]
        times = duration(first.fit_seconds), f"{peer}, {name}", duration(second.fit_seconds)
        yield Row(*times, ratio, LOSS_TARGETS.get(peer), (first.loss, second.loss))
    is_target = peer == "CatBoost"
    first, second = (sum(one.fit_seconds for one in side.values()) for side in (ours, theirs))
    mean, target = geometric_mean(ratios), at_most(0.99) if is_target else None
    yield Row("", f"{peer}, mean loss", "", mean, target)
    target = at_least(10 if is_target else None)
    yield Row(duration(first), f"{peer}, all fits", duration(second), second / first, target)


def predictions(peer, ours, theirs):
    for name in NAMES:
        first, second = ours[name].predict_seconds, theirs[name].predict_seconds
        times = duration(first), f"{peer}, {name}", duration(second)
        target = at_least(1 if peer == "CatBoost" else None)
        yield Row(*times, second / first, target, (ours[name].loss, theirs[name].loss))


def sizes(peer, ours, theirs):
    for name in NAMES:
        first, second = ours[name].file_bytes, theirs[name].file_bytes
        yield Row(
            f"{first / 1e6:.2f} MB", f"{peer}, {name}", f"{second / 1e6:.2f} MB", second / first
        )


GROUPS = {
    "untuned": Group(
        "AutoBoost against default settings, on one thread and three quarters of at most 20,000"
        " rows of each table. Scores are log loss or RMSE, and fits are in CPU time. The result of"
        " a table's fit is dtrs's loss over the peer's; any other is theirs over dtrs's.",
        {
            "auto-boost": against_peers(losses),
            "auto-boost-predict": against_peers(predictions),
            "auto-boost-size": against_peers(sizes),
        },
    )
}
