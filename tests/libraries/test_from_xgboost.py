import json

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dtrs
from tests.libraries.helpers import (
    assert_equal_models,
    assert_same_shap,
    check_import,
    frame,
    numbers,
    seeds,
    target,
)

FLOAT32 = 2e-6  # XGBoost adds up its trees in single precision.
SMALL = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}


def estimator(kind="number", **parameters):
    cls = xgboost.XGBClassifier if isinstance(kind, int) else xgboost.XGBRegressor
    return cls(**SMALL | parameters)


def contributions(source, X):
    rows = xgboost.DMatrix(X, missing=source.missing, enable_categorical=True)
    return source.get_booster().predict(rows, pred_contribs=True)


@seeds
@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("number", {}),
        ("number", {"missing": 0}),
        ("number", {"missing": 0.1}),
        ("number", {"tree_method": "exact", "gamma": 5, "enable_categorical": False}),
        ("number", {"objective": "reg:absoluteerror"}),
        ("number", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}),
        ("number", {"booster": "dart", "rate_drop": 0.5}),
        ("positive", {"objective": "count:poisson"}),
        ("positive", {"objective": "reg:gamma", "base_score": 2}),
        ("positive", {"objective": "survival:cox"}),
        (2, {"scale_pos_weight": 3, "min_child_weight": 0}),
        (3, {"num_parallel_tree": 2, "subsample": 0.7}),
        (4, {"objective": "multi:softmax", "base_score": 0.3}),
    ],
)
def test_predictions_and_shap_values_are_equal(kind, parameters, seed):
    X, score = numbers(seed)
    source = estimator(kind, **parameters).fit(X, target(score, kind))
    imported = check_import(source, X, FLOAT32)
    assert_equal_models(imported, source, sparse.csr_matrix(X), FLOAT32)
    assert_same_shap(imported, X, contributions(source, X), 1e-5)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_outputs(strategy):
    X, y = numbers(0)
    check_import(estimator(multi_strategy=strategy).fit(X, np.c_[y, y**2]), X, FLOAT32)
    check_import(estimator(3, multi_strategy=strategy).fit(X, target(y, 3)), X, FLOAT32)


@seeds
@pytest.mark.parametrize("parameters", [{}, {"max_cat_to_onehot": 100}, {"missing": 1}])
def test_frames(seed, parameters):
    X, y = frame(seed)
    source = estimator(**parameters).fit(X, y)
    imported = check_import(source, X, FLOAT32)
    assert_same_shap(imported, X, contributions(source, X), 1e-5)
    plain = X.astype({"city": object, "size": object, "plan": float})[X.columns[::-1]]
    assert_array_equal(imported.predict(plain), imported.predict(X))


@pytest.mark.parametrize("missing", [np.nan, -999])
def test_categories_given_as_codes(missing):
    X, y = numbers(0)
    X[:, 1] = np.where(X[:, 1] < 0, missing, X[:, 1] * 5)
    source = estimator(feature_types=list("qcqqqq"), missing=missing).fit(X, y)
    X[:20, 1] = [np.nan, -5, 14, 1000] * 5
    assert check_import(source, X, FLOAT32).is_categorical_[1]


def test_categories_outside_ascii_need_the_frame():
    X, y = frame(0)
    towns = X.assign(size=X["size"].cat.rename_categories(["Zürich", "Évry", "York", "東京"]))
    source = estimator().fit(towns, y)
    with pytest.raises(ValueError, match=r"outside ASCII.*'size'.*from_model\(model, X\)"):
        dtrs.from_model(source)
    assert_equal_models(dtrs.from_model(source, towns.head(1)), source, towns, FLOAT32)
    with pytest.raises(ValueError, match="'size' has other categories than in training"):
        dtrs.from_model(source, X)
    X["city"] = X["city"].cat.rename_categories({"city 3": "Zürich"})
    with pytest.raises(ValueError, match="itself confuses some categories of 'city'"):
        dtrs.from_model(estimator().fit(X, y), X)


def test_a_file_that_lists_no_categories_needs_the_frame(tmp_path):
    X, y = frame(0)
    source = estimator().fit(X, y)
    document = json.loads(source.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    (path := tmp_path / "old.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="does not list the categories of 'city'"):
        dtrs.from_model(path)
    assert_equal_models(dtrs.from_model(path, X), source, X, FLOAT32)


def test_early_stopping_follows_whatever_was_given_or_saved(tmp_path):
    X, y = numbers(0)
    source = estimator(n_estimators=50, learning_rate=0.9, early_stopping_rounds=3)
    source.fit(X, y, eval_set=[numbers(1)], verbose=False)
    booster = source.get_booster()
    source.save_model(tmp_path / "estimator.json")
    booster.save_model(tmp_path / "booster.ubj")
    best, whole = source.predict(X), booster.inplace_predict(X)
    assert np.abs(best - whole).max() > 0.1
    for given, expected in [
        (source, best),
        (tmp_path / "estimator.json", best),
        (booster, whole),
        (tmp_path / "booster.ubj", whole),
    ]:
        assert_allclose(dtrs.from_model(given).predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("base_score", [1e-9, 0.9995, 0.9999999])
def test_base_scores_near_0_and_1(base_score):
    X, score = numbers(0)
    bold = {"min_child_weight": 0, "reg_lambda": 0, "max_delta_step": 10}
    source = estimator(2, base_score=base_score, **bold).fit(X, target(score, 2))
    margins = source.predict(X, output_margin=True)
    assert_allclose(dtrs.from_model(source).decision_function(X), margins, rtol=0, atol=5e-6)


def test_targets_that_are_all_zero():
    X, zeros = numbers(0)[0], np.zeros(300, int)
    source = estimator(2).fit(X, zeros)
    assert_equal_models(dtrs.from_model(source), source, X, FLOAT32)
    with pytest.raises(ValueError, match=r"Cannot import .* its base_score is 0"):
        dtrs.from_model(estimator(objective="count:poisson").fit(X, zeros))


def test_boosters_whose_objectives_no_estimator_matches():
    X, score = numbers(0)
    rows = xgboost.DMatrix(X, score > 1)
    for objective in ("binary:logitraw", "rank:pairwise", "reg:logistic"):
        booster = xgboost.train({"objective": objective, "nthread": 1}, rows, 3)
        imported = dtrs.from_model(booster)
        actual = (
            imported.predict_proba(X)[:, 1] if objective == "reg:logistic" else imported.predict(X)
        )
        assert_allclose(actual, booster.predict(rows), atol=FLOAT32)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (xgboost.XGBRegressor(booster="gblinear", n_estimators=1), "gblinear"),
        (estimator(2, objective="binary:hinge"), "objective 'binary:hinge'"),
        (estimator(2, objective="binary:logitraw"), "gives no probabilities"),
        (estimator(objective="reg:logistic"), "predict_proba"),
    ],
)
def test_what_cannot_be_equal_is_refused(source, reason):
    X, score = numbers(0)
    with pytest.raises(ValueError, match=f"Cannot import this XGB.*{reason}"):
        dtrs.from_model(source.fit(X, target(score, 2)))


def test_several_labels_are_refused():
    X, score = numbers(0)
    with pytest.raises(ValueError, match="several labels"):
        dtrs.from_model(estimator(2).fit(X, np.c_[score > 0, score > 1]))
