"""`dtrs.from_model`: which reader a model needs, and which estimator holds the result."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dtrs._estimator import Estimator
from dtrs._importing import from_lightgbm, from_sklearn, from_xgboost
from dtrs._importing.assembling import assemble
from dtrs._importing.estimators import imported_ensemble
from dtrs._importing.example_table import ExampleTable, WrongTableError, read_example
from dtrs._importing.files import read_file
from dtrs._importing.source import SourceModel, UnequalError
from dtrs._model import FittedModel

# What a reader raises when a part of a file is absent or has the wrong type.
_SIGNS_OF_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def from_model(model: Any, X: Any = None) -> Any:
    """Turn a model of scikit-learn, LightGBM or XGBoost into a dtrs model that predicts the same.

    Parameters
    ----------
    model : estimator, booster, str or path-like
        A fitted tree, forest or booster of scikit-learn; an estimator or `Booster` of LightGBM or
        XGBoost; or a file that their `save_model` wrote. A file needs neither library, and no code
        from it is run.
    X : data frame, default=None
        Any rows of the training frame. Only its columns' names and dtypes are read, for what the
        model does not record. An error says when it is needed.

    Returns
    -------
    estimator : object
        For a single tree, dtrs's estimator of the same name. Otherwise an `ImportedClassifier` or
        an `ImportedRegressor`, which predicts, explains, saves and exports as any dtrs ensemble.

    Raises
    ------
    ValueError
        If no dtrs model can be equal to this one, or the file is damaged or too large.

    Examples
    --------
    >>> import dtrs
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(n_estimators=10, random_state=0).fit(X, y)
    >>> dtrs.from_model(forest).predict_one([5.1, 3.5, 1.4, 0.2])
    0
    """
    if isinstance(model, Estimator):
        check_is_fitted(model)
        return model
    if isinstance(model, str) and model.startswith("tree\n"):
        raise ValueError(
            "from_model takes a file's path, not its text. Pass lightgbm.Booster(model_str=text)."
        )
    example = None if X is None else read_example(X)
    is_file = isinstance(model, str | os.PathLike)
    name = repr(os.fspath(model)) if is_file else f"this {type(model).__name__}"
    try:
        return _from_file(model, name, example) if is_file else _from_object(model, example)
    except (UnequalError, WrongTableError) as error:
        raise ValueError(f"Cannot import {name}: {error}.") from None


def _from_file(path: str | os.PathLike[str], name: str, example: ExampleTable | None) -> Any:
    try:
        contents = read_file(path)
        if isinstance(contents, str):
            return _imported(from_lightgbm.read_text(contents, example), "LightGBM", example)
        return _imported(from_xgboost.read_document(contents, example), "XGBoost", example)
    except (UnequalError, WrongTableError):
        raise
    except _SIGNS_OF_DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"Cannot import {name}, which is damaged: {cause:.200}.") from error


def _from_object(model: Any, example: ExampleTable | None) -> Any:
    if _is_instance(model, "lightgbm", "Booster"):
        source = from_lightgbm.read_text(model.model_to_string(), example)
        return _imported(source, "LightGBM", example)
    if _is_instance(model, "xgboost", "Booster"):
        return _imported(from_xgboost.read_booster(model, example), "XGBoost", example)
    if _is_instance(model, "lightgbm", "LGBMModel"):
        return _imported(from_lightgbm.read_estimator(model, example), "LightGBM", example)
    if _is_instance(model, "xgboost", "XGBModel"):
        return _imported(from_xgboost.read_estimator(model, example), "XGBoost", example)
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            "from_model takes a model of scikit-learn, LightGBM or XGBoost, or the path of a model "
            f"file, and not a {type(model).__name__}."
        )
    source = from_sklearn.read_estimator(model)
    fitted = _fitted_model(source, example)
    from_sklearn.check_equal(model, fitted)
    if source.combine == "tree":
        return from_sklearn.namesake(model, fitted)
    return imported_ensemble(fitted, "scikit-learn")


def _is_instance(model: Any, module: str, name: str) -> bool:
    """A library that has not been imported has made no object."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _imported(source: SourceModel, library: str, example: ExampleTable | None) -> Any:
    return imported_ensemble(_fitted_model(source, example), library)


def _fitted_model(source: SourceModel, example: ExampleTable | None) -> FittedModel:
    if example:
        example.check(source.n_features, source.labels)
        booleans = source.boolean_features | example.boolean_columns
        source = replace(source, labels=example.labels or source.labels, boolean_features=booleans)
    return assemble(source)
