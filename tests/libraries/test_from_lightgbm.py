import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dtrs
from dtrs._importing import missing_numbers
from tests.libraries.helpers import (
    assert_equal_models,
    assert_same_shap,
    check_import,
    frame,
    numbers,
    seeds,
    target,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

SMALL = {"n_estimators": 8, "num_leaves": 12, "min_child_samples": 3, "n_jobs": 1, "verbose": -1}
GROUPS = {"min_data_per_group": 5, "cat_smooth": 1}


def estimator(kind="number", **parameters):
    cls = lightgbm.LGBMClassifier if isinstance(kind, int) else lightgbm.LGBMRegressor
    return cls(**SMALL | GROUPS | parameters)


def squared_error(y, scores):
    return scores - y, np.ones_like(y)


@seeds
@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("number", {}),
        ("number", {"zero_as_missing": True}),
        ("number", {"use_missing": False}),
        ("number", {"objective": "quantile", "alpha": 0.8}),
        ("number", {"objective": squared_error}),
        ("number", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("positive", {"objective": "poisson"}),
        ("positive", {"objective": "tweedie", "zero_as_missing": True}),
        (2, {"sigmoid": 0.7}),
        (2, {"objective": "cross_entropy"}),
        (3, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
        (4, {"class_weight": "balanced"}),
    ],
)
def test_predictions_and_shap_values_are_equal(kind, parameters, seed):
    X, score = numbers(seed)
    source = estimator(kind, **parameters).fit(X, target(score, kind))
    imported = check_import(source, X)
    assert_equal_models(imported, source, sparse.csr_matrix(X))
    if parameters.get("boosting_type") != "rf":  # Its contributions are sums, and not means.
        assert_same_shap(imported, X, source.predict(X, pred_contrib=True), 1e-12)
    gains = source.booster_.feature_importance("gain")
    assert_allclose(imported.feature_importances_, gains / gains.sum(), atol=1e-5)


@seeds
@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_frames(seed, zero_as_missing):
    X, score = frame(seed)
    y = np.array(["no", "perhaps", "yes"])[target(score, 3)]
    source = estimator(3, zero_as_missing=zero_as_missing).fit(X, y)
    imported = check_import(source, X)
    assert_same_shap(imported, X, source.predict(X, pred_contrib=True), 1e-12)
    renamed = {"city 7": "new", "city 3": "newer", "small": "tiny"}
    new = X.assign(**{name: X[name].cat.rename_categories(renamed) for name in ("city", "size")})
    assert_equal_models(imported, source, new)
    plain = X.astype({"city": object, "size": object, "plan": float})[X.columns[::-1]]
    assert_array_equal(imported.predict(plain), source.predict(X))
    assert imported.feature_names_in_[0] == "net_income"
    assert dtrs.from_model(source, X.head()).feature_names_in_[0] == "net income"


@seeds
def test_categories_given_as_codes(seed):
    X, y = numbers(seed)
    X[:, 1] = np.where(X[:, 1] < 0, -1, X[:, 1] * 13)
    source = estimator().fit(X, y, categorical_feature=[1])
    X[:20, 1] = [np.nan, -5, 14, 1000] * 5
    assert check_import(source, X).is_categorical_[1]


def test_names_and_categories_in_any_script():
    X, y = frame(0)
    X["city"] = X["city"].cat.rename_categories(lambda city: f"東京\n{city}")
    X = X.rename(columns={"city": "ville\u00a0=\u2028é"})
    check_import(estimator().fit(X, y), X)


def test_single_rows_may_have_the_spaces_that_lightgbm_replaced():
    X, y = frame(0)
    imported, row = dtrs.from_model(estimator().fit(X, y)), X.dropna().head(1)
    record = row.iloc[0].to_dict()
    assert imported.predict_one(record) == imported.predict(row)[0]
    expected = str(imported.explain(list(record.values())))
    for given in (record, row[X.columns[::-1]], row.assign(extra=1)):
        assert str(imported.explain(given)) == expected


def ratings(other_values, levels, ordered=False):
    """Return a column of integers, and a category column of integers from 1 to 4."""
    rng = np.random.default_rng(0)
    other, rating = rng.integers(other_values, size=300), rng.integers(1, 5, 300)
    X = pd.DataFrame({"other": other, "rating": pd.Categorical(rating, levels, ordered)})
    return X, other + 2 * rating


@pytest.mark.parametrize(
    ("table", "categorical"),
    [
        (ratings(5, [1, 2, 3, 4, 5], ordered=True), "auto"),
        (ratings(1, [1, 2, 3, 4, 5], ordered=True), "auto"),
        (ratings(4, [1, 2, 3, 4]), ["other"]),
        (ratings(3, [1, 2, 3, 4], ordered=True), ["other"]),
    ],
)
def test_numbers_are_not_guessed_to_be_the_wrong_columns_categories(table, categorical):
    X, y = table
    source = estimator().fit(X, y, categorical_feature=categorical)
    with pytest.raises(ValueError, match="not the columns that have them"):
        dtrs.from_model(source)
    assert_equal_models(dtrs.from_model(source, X), source, X)


def test_numbers_as_categories_need_no_frame_where_one_column_fits_best():
    X, y = ratings(2, [1, 2, 3, 4, 9])
    check_import(estimator().fit(X, y), X)


def test_a_file_that_is_cut_short_of_its_categories(tmp_path):
    text = estimator().fit(*ratings(2, [1, 2, 3, 4])).booster_.model_to_string()
    for last in ("end of trees\n", "feature_importances:\n", "pandas_cat"):
        (path := tmp_path / "model.txt").write_text(text[: text.index(last)] + last)
        with pytest.raises(ValueError, match="damaged: it ends early"):
            dtrs.from_model(path)
    with pytest.raises(ValueError, match="path, not its text"):
        dtrs.from_model(text)


def test_early_stopping():
    X, y = numbers(0)
    rows, held_out = (lightgbm.Dataset(*data) for data in [(X, y), numbers(1)])
    booster = lightgbm.train(
        {"learning_rate": 0.9, "verbose": -1, "num_threads": 1},
        rows,
        valid_sets=[held_out],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert len(check_import(booster, X).estimators_) == booster.best_iteration < booster.num_trees()


def test_a_model_without_a_split():
    X, y = numbers(0)
    source = estimator(min_child_samples=1000).fit(X, y)
    assert_equal_models(dtrs.from_model(source), source, X)


def test_columns_that_could_each_be_the_ordered_one_need_the_frame():
    X, y = frame(0)
    X = X[["size"]].assign(children=np.arange(len(X)) % 4)
    source = estimator().fit(X, y)
    with pytest.raises(ValueError, match=r"columns that have them.*from_model\(model, X\)"):
        dtrs.from_model(source)
    assert_equal_models(dtrs.from_model(source, X.head(1)), source, X)
    with pytest.raises(ValueError, match="X has the column 'children' where the model has 'size'"):
        dtrs.from_model(source, X[["children", "size"]])
    with pytest.raises(ValueError, match="X has 0 category columns, but the model had 1"):
        dtrs.from_model(source, X.astype({"size": object}))


@pytest.mark.parametrize(
    ("kind", "parameters", "reason"),
    [
        ("number", {"linear_tree": True}, "linear_tree"),
        ("positive", {"reg_sqrt": True}, "reg_sqrt"),
        (2, {"pred_early_stop": True}, "pred_early_stop"),
        (3, {"objective": "multiclassova"}, "objective 'multiclassova'"),
        (2, {"objective": squared_error}, "gives no probabilities"),
        ("number", {"zero_as_missing": True}, "zero_as_missing, equal trees would need over 50"),
    ],
)
def test_what_cannot_be_equal_is_refused(kind, parameters, reason, monkeypatch):
    monkeypatch.setattr(missing_numbers, "MAX_COPIED_NODES", 50)
    X, score = numbers(0)
    with pytest.raises(ValueError, match=f"Cannot import this LGBM.*{reason}"):
        dtrs.from_model(estimator(kind, **parameters).fit(X, target(score, kind)))
