"""The estimators keep scikit-learn's protocol and its trees' interface."""

import inspect
import subprocess
import sys

import pytest
import sklearn.tree
from sklearn.base import is_classifier
from sklearn.utils import estimator_checks, get_tags

import dtrs
from tests.support import ESTIMATORS, ROWS, STEP, column, every_estimator


@estimator_checks.parametrize_with_checks([getattr(dtrs, name)() for name in ESTIMATORS])
def test_estimator_check(estimator, check):
    check(estimator)


def counterpart(cls):
    return getattr(sklearn.tree, cls.__name__)


@every_estimator
def test_parameters_and_defaults(cls):
    theirs = counterpart(cls)().get_params() | {"categorical_features": "from_dtype"}
    added = {"n_jobs": None, "max_bins": None, "min_samples_category": "auto", "cv": 5}
    added |= {"shrinkage": 0.0, "verbose": 0} | ({"costs": None} if is_classifier(cls()) else {})
    assert cls().get_params() == theirs | added


@every_estimator
def test_public_attributes_and_methods(cls):
    ours, theirs = (make().fit(column(ROWS), STEP) for make in (cls, counterpart(cls)))
    public = {name for name in dir(theirs) if not name.startswith("_")}
    assert public - {"class_weight"} <= set(dir(ours))  # Its regressors inherit an unused one.
    for name in ["fit", "predict", "apply", "decision_path", "score"]:
        expected = list(inspect.signature(getattr(theirs, name)).parameters)
        expected += ["groups"] * (name == "fit")
        assert list(inspect.signature(getattr(ours, name)).parameters) == expected


@pytest.mark.newer_libraries
@every_estimator
def test_tags_and_metadata_requests(cls):
    assert get_tags(cls()) == get_tags(counterpart(cls)())
    routing = str(cls().get_metadata_routing()).replace(", 'groups': None", "")
    assert routing == str(counterpart(cls)().get_metadata_routing())


@every_estimator
def test_docstring_covers_everything(cls):
    fitted = cls().fit(column(ROWS), STEP)
    for name in [name for name in vars(fitted) if not name.startswith("_")]:
        assert f"\n{name} : " in inspect.getdoc(cls)


def test_import_is_lazy():
    code = "import sys, dtrs; assert not {'sklearn', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_public_names():
    assert set(ESTIMATORS) <= set(dir(dtrs))
    assert all(getattr(dtrs, name) is getattr(dtrs.tree, name) for name in ESTIMATORS)
    with pytest.raises(AttributeError, match="DecisionTree"):
        _ = dtrs.DecisionTree
