"""Each library's ensembles with equal settings, free to use every core.

A builder takes "Classifier" or "Regressor", and parameters in scikit-learn's names.
"""

from functools import partial

from benchmarks.libraries import QUANTISED, estimator


def namesake(module, family, kind, **params):
    return estimator(module, family + kind, random_state=0, **params)


def namesakes(family):
    return {
        "dtrs": partial(namesake, "dtrs", family),
        "scikit-learn": partial(namesake, "sklearn.ensemble", family),
    }


def forests(family):
    return namesakes(family) | {
        "scikit-learn": partial(namesake, "sklearn.ensemble", family, n_jobs=-1),
        "oneDAL": partial(namesake, "sklearnex.ensemble", family, n_jobs=-1),
    }


def lightgbm(kind, **params):
    """Its defaults are already 100 rounds of 31 leaves, 20 rows a leaf and 255 bins."""
    return namesake("lightgbm", "LGBM", kind, n_jobs=-1, verbose=-1, **params)


def xgboost(kind):
    leaf_wise = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}
    return namesake("xgboost", "XGB", kind, learning_rate=0.1, n_jobs=-1, **leaf_wise)


# Every library runs all its rounds, on all the rows.
_HIST = {
    library: partial(build, early_stopping=False)
    for library, build in namesakes("HistGradientBoosting").items()
}

BUILDERS = {
    "RandomForest": forests("RandomForest"),
    "ExtraTrees": forests("ExtraTrees"),
    "AdaBoost": namesakes("AdaBoost"),
    "GradientBoosting": namesakes("GradientBoosting"),
    "HistGradientBoosting": {
        **_HIST,
        "LightGBM": lightgbm,
        QUANTISED: partial(lightgbm, use_quantized_grad=True),
        "XGBoost": xgboost,
    },
}
