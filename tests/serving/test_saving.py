"""Models come back whole from their files and their pickles."""

import copy
import datetime as dt
import enum
import os
import pickle
import stat
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import dtrs
from tests.serving.models import every_model, fitted, outputs, table, unfitted
from tests.support import noisy, posix_only


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dtrs"


def reloaded(model, path):
    model.save(path)
    return dtrs.load(path)


def repickled(model):
    return pickle.loads(pickle.dumps(model))


class Subclass(dtrs.DecisionTreeRegressor):
    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "lock"}

    def __setstate__(self, state):
        super().__setstate__({**state, "lock": state["tree_"].node_count})


class Colour(enum.StrEnum):
    RED = "red"
    TEAL = "teal"


@every_model
@pytest.mark.parametrize("classes", [2, 7])
def test_round_trip(name, classes, path):
    model, X = fitted(name, classes), table(shift=1)
    model.save(path)
    saved = path.read_bytes()
    for restored in (dtrs.load(path), repickled(model), copy.deepcopy(model)):
        assert type(restored) is type(model)
        assert vars(restored).keys() == vars(model).keys()
        assert restored.get_params() == model.get_params()
        assert outputs(restored, X) == outputs(model, X)
        assert_array_equal(restored.feature_importances_, model.feature_importances_)
    dtrs.load(path).save(path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("name", "size", "params"),
    [
        ("RandomForestRegressor", "n_estimators", {"oob_score": True, "max_features": 2}),
        ("GradientBoostingRegressor", "n_estimators", {"subsample": 0.5}),
        ("HistGradientBoostingRegressor", "max_iter", {"interaction_cst": [{0, 1}, (2, 3)]}),
    ],
)
def test_a_loaded_model_trains_on(name, size, params, path):
    X, y = noisy(200)
    seeded = {"random_state": np.random.RandomState(3), "warm_start": True}
    model = unfitted(name, 20, **seeded, **params).fit(X, y, sample_weight=1 + (y > 0))
    pair = reloaded(model, path), model
    more = [m.set_params(**{size: 25}).fit(X, y, sample_weight=1 + (y > 0)) for m in pair]
    assert_array_equal(more[0].predict(X), more[1].predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array(["", "\u00e9\U0001f333"]),
        np.array([b"a", b"b"]),
        np.array(["\udc80", "z"], object),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([10**30, 10**31], object),
        np.array(["2024-01-01", "2024-01-02"], "M8[ns]"),
        np.array([dt.date(2024, 1, 1), dt.date(2024, 1, 2)]),
        np.array([Decimal(1), Decimal(2)]),
        np.array([pd.Interval(0, 1), pd.Interval(1, 2)]),
    ],
    ids=repr,
)
def test_labels_keep_their_type(labels, path):
    restored = reloaded(dtrs.DecisionTreeClassifier().fit([[0], [1]], labels), path)
    assert repr(restored.predict([[0], [1]])) == repr(labels)


def test_parameters_and_attributes_of_plain_data(path):
    X, y = noisy(100)
    params = {"class_weight": {True: np.float32(2), False: 1}, "monotonic_cst": np.zeros(4, int)}
    model = dtrs.DecisionTreeClassifier(ccp_alpha="cv", **params).fit(X, y > 0)
    model.notes = {"owner": "risk", "range": (-np.inf, 1.5), "on": dt.datetime(2024, 1, 1)}
    restored = reloaded(model, path)
    assert_equal(restored.get_params(), model.get_params())
    assert restored.notes == model.notes
    assert repr(restored.pruning_table_) == repr(model.pruning_table_)


def test_the_sign_of_nan_does_not_change_a_file(path):
    """Dividing zero by zero sets it on x86-64, and not on Arm."""
    model, files = dtrs.DecisionTreeRegressor().fit([[0], [1]], [0, 1]), set()
    for sign in (1, -1):
        model.scores_ = np.copysign([np.nan, 0], [sign, -1])
        model.save(path)
        files.add(path.read_bytes())
    assert len(files) == 1
    assert_equal(dtrs.load(path).scores_.tolist(), [np.nan, -0.0])


def test_a_parameter_that_is_code_is_left_out_of_a_file_but_not_of_a_pickle(path):
    X, y = noisy(100)
    model = dtrs.DecisionTreeRegressor(ccp_alpha="cv", cv=KFold(3)).fit(X, y)
    with pytest.warns(UserWarning, match="cv is not saved.*KFold"):
        restored = reloaded(model, path)
    assert restored.cv == 5
    assert_array_equal(restored.predict(X), model.predict(X))
    assert repickled(model).cv.n_splits == clone(model).cv.n_splits == 3


def test_a_model_that_needs_code_is_refused_but_pickles(path):
    X, y = noisy(100)
    started = unfitted("GradientBoostingRegressor", init=LinearRegression()).fit(X, y)
    coloured = dtrs.DecisionTreeClassifier().fit(X[:2], np.array(list(Colour), object))
    with pytest.raises(TypeError, match=r"type Colour.*Use pickle"):
        coloured.save(path)
    with pytest.warns(UserWarning, match="init"), pytest.raises(TypeError, match="LinearRegr"):
        started.save(path)
    assert not list(path.parent.iterdir())
    assert_array_equal(repickled(started).predict(X), started.predict(X))
    assert repickled(coloured).predict_one(X[1]) is Colour.TEAL


def test_subclasses(path):
    X, y = noisy(100)
    model = Subclass().fit(X, y)
    with pytest.warns(UserWarning, match="Subclass is saved as a DecisionTreeRegressor"):
        assert_array_equal(reloaded(model, path).predict(X), y)
    model.lock = lambda: None
    restored = repickled(model)
    assert (type(restored), restored.lock) == (Subclass, model.tree_.node_count)


def test_a_pickle_keeps_attributes_that_lead_back_to_the_model():
    model = dtrs.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    model.owner, model.best_ = [model], model
    restored = repickled(model)
    assert restored.owner[0] is restored.best_ is restored


def test_a_shallow_copy_shares_the_tree():
    model = fitted("DecisionTreeRegressor")
    assert copy.copy(model).tree_ is model.tree_


def test_a_damaged_pickle_is_noticed():
    pickled = pickle.dumps(fitted("DecisionTreeRegressor"))
    with pytest.raises(ValueError, match=r"pickled model.*checksum"):
        pickle.loads(pickled.replace(b"medium", b"Medium"))


def test_an_ensembles_tree_has_a_file_of_its_own(path):
    tree = fitted("GradientBoostingClassifier").estimators_[2, 1]
    assert reloaded(tree, path).to_text() == tree.to_text()


@every_model
def test_before_fit(name, path):
    with pytest.raises(NotFittedError):
        getattr(dtrs, name)().save(path)


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("classes", [None, 2, 10])
def test_a_forest_takes_a_third_of_scikit_learns_pickle(family, classes, path):
    X, y = noisy(3000)
    name = family + ("Classifier" if classes else "Regressor")
    y = y.argsort().argsort() * classes // len(y) if classes else y
    unfitted(name).fit(X, y).save(path)
    theirs = getattr(sklearn.ensemble, name)(5, random_state=0).fit(X, y)
    assert path.stat().st_size <= len(pickle.dumps(theirs)) / 3


def test_a_wide_model_takes_a_byte_per_feature(path):
    X = sparse.eye_array(4, 50_000, format="csr")
    assert_array_equal(
        reloaded(dtrs.DecisionTreeRegressor().fit(X, range(4)), path).predict(X), range(4)
    )
    assert path.stat().st_size < 53_000


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fitted("DecisionTreeRegressor").save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@posix_only
def test_saving_follows_a_link_and_keeps_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    fitted("DecisionTreeRegressor").save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert dtrs.load(path).n_outputs_ == 1


def test_a_missing_folder_is_named(path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.*model"):
        fitted("DecisionTreeRegressor").save(path.parent / "nowhere" / "model")
