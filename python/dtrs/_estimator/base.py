"""`Estimator`, the one base of trees and ensembles.

A subclass's `fit` ends with `_keep`. Each method here hands the model that was kept to the package
that does the work. Those packages are imported on first use, which keeps `import dtrs` quick.
"""

from __future__ import annotations

import os
import sys
from abc import ABCMeta
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dtrs._estimator.fitted_parameters import as_fitted, keep_parameters
from dtrs._estimator.importances import importances
from dtrs._model import Caller, FittedModel, Predictor, shap
from dtrs._storage import PickledState, is_packed, packed_state, require, save, unpacked_state
from dtrs._utils.optional import require as require_package
from dtrs._utils.parameters import (
    RANDOM_STATE,
    RandomState,
    Rules,
    check_values,
    default_of,
    draw_seed,
    integer,
)
from dtrs._utils.table import Table

if TYPE_CHECKING:
    import onnx

    from dtrs._show.explanation import Explanation
    from dtrs._show.pictures.picture import Destination, Picture

# Pickles and copies take the attributes as they are, so that a subclass can edit them on the way.
_IS_PICKLING = ContextVar("is_pickling", default=False)


class Estimator(BaseEstimator, metaclass=ABCMeta):
    """Explanations, exports and files, for any estimator whose fit gives a `FittedModel`."""

    _rules: ClassVar[Rules]  # What each parameter may be.
    _model: FittedModel

    n_jobs: int | None
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    is_categorical_: NDArray[np.bool] | None

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the total impurity decrease; zeros if there is none."""
        return self._fitted_model().feature_importances()

    def importances(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        random_state: RandomState = 0,
    ) -> Table:
        """Measure how much worse the predictions get when each column is permuted.

        Give held-out rows: on those, unlike in `feature_importances_`, a column of noise gets
        nothing however often the trees test it.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.
        random_state : int, RandomState or None, default=0
            Seeds the five permutations.

        Returns
        -------
        table : Table
            A row per column, the most important first: `feature`; `importance`, the rise in the
            mean squared error or in the Brier score; and `se`, its standard error.
        """
        rules = {"random_state": RANDOM_STATE}
        check_values("importances", rules, {"random_state": random_state}.get)
        return importances(self, X, y, sample_weight, draw_seed(random_state))

    def plot_importances(self, path: Destination | None = None, max_features: int = 20) -> Picture:
        """Draw `feature_importances_` as bars, the largest first.

        Parameters
        ----------
        path : str or path, default=None
            A file to write, whose name ends in .svg, .png or .html.
        max_features : int, default=20
            The most bars to draw. The other features are summed up in a note.

        Returns
        -------
        picture : Picture
            It shows in a notebook, and has a `save` method.
        """
        from dtrs._show.pictures.charts import picture_of_importances
        from dtrs._show.pictures.naming import name_features

        rules = {"max_features": (integer(1),)}
        check_values("plot_importances", rules, {"max_features": max_features}.get)
        shares = self.feature_importances_
        names = name_features(getattr(self, "feature_names_in_", None), len(shares))
        return picture_of_importances(names, shares, max_features)._saved_if_asked(path)

    def shap_values(self, X: Any) -> Any:
        """Return each feature's exact, path-dependent SHAP value for each row.

        A row's values and `expected_value_` add up to `predict` for a regressor (its logarithm
        under boosting's Poisson, gamma and Tweedie losses), to `predict_proba` for a classification
        tree or forest, and to `decision_function` for a boosted classifier.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_scores)
            Features are in the order of `fit`. There is a last axis if what is explained has
            several columns. A classifier with several outputs gives a list with an array for each.
        """
        model = self._model_to_explain()
        features = model.schema.read(X, type(self).__name__, self.n_jobs)
        return shap.as_users_see(model, shap.shap_values(model, features, self.n_jobs))

    def shap_explanation(self, X: Any) -> Any:
        """Return `shap_values(X)` with the columns' names and values, for `shap.plots`.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        explanation : shap.Explanation
            Shaped as `shap_values(X)` is. Where that has a last axis of classes, plot one of them,
            as in `explanation[..., 1]`. A classifier with several outputs gives a list.
        """
        model = self._model_to_explain()
        require_package("shap", "shap_explanation", extra="shap")
        from dtrs._show.for_shap import shap_explanation

        return shap_explanation(model, X, self._caller())

    @property
    def expected_value_(self) -> Any:
        """What `shap_values` start from: the model's mean output over its training rows."""
        model = self._model_to_explain()
        return shap.as_users_see(model, shap.expected_value(model))

    def explain(self, row: Any, *, output: int = 0) -> Explanation:
        """Explain one row's prediction.

        Parameters
        ----------
        row : dict, sequence, or table of one row
            Raw values, by column name or in the order of `fit`.
        output : int, default=0
            Which output to explain, if the model has several.

        Returns
        -------
        explanation : Explanation
            The prediction, each feature's contribution and, for a single tree, the path taken.
            A classifier explains the class that it predicts. It prints as a short report.
        """
        from dtrs._show.explanation import explain

        model = self._model_to_explain()
        rules = {"output": (integer(0, model.n_outputs - 1),)}
        check_values("explain", rules, {"output": output}.get)
        is_class_weighted = getattr(as_fitted(self), "class_weight", None) is not None
        explanation = explain(model, row, output, self._caller())
        return replace(explanation, is_class_weighted=is_class_weighted)

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "ansi",
        output: Literal["predict", "proba", "leaf"] = "predict",
    ) -> str:
        """Return a SELECT of the table's columns and, last, `prediction`.

        Parameters
        ----------
        table : str or tuple of str
            The table or view, unquoted. Dots separate a string's parts, as in "sales.customers".
            Its columns have the names seen in `fit`, or x0, x1, ... if there were none.
        dialect : str, default="ansi"
            "ansi", "sqlite", "duckdb", "postgresql", "mysql", "bigquery", "snowflake" or "spark".
        output : {"predict", "proba", "leaf"}, default="predict"
            "proba" adds a column `proba_<class>` per class. "leaf" makes a single tree's
            `prediction` the number of the leaf, and adds a column `leaf_<i>` per tree of an
            ensemble.
        """
        from dtrs.export._sql import to_sql

        return to_sql(self._model_to_export(), table, dialect, output)

    def to_python(self) -> str:
        """Return the source of a module that needs only the standard library.

        It defines `predict(row)` for a dict of raw values and, for a classifier,
        `predict_proba(row)`, which returns a dict from class to probability.
        """
        from dtrs.export._python import to_python

        return to_python(self._model_to_export(), type(self).__name__)

    def to_onnx(self) -> onnx.ModelProto:
        """Return an ONNX model with the outputs `prediction` and, for classes, `probabilities`.

        A model fitted on an array has the one input `X`. One fitted on a frame has an input of
        shape (rows, 1) per column. Each input's `doc_string` says how to give its values.
        """
        require_package("onnx", "to_onnx")
        from dtrs.export._onnx import to_onnx

        return to_onnx(self._model_to_export(), type(self).__name__)

    def to_sklearn(self, X: Any = None) -> Any:
        """Return a scikit-learn estimator with the same trees, for tools that check types.

        The model must have numeric columns only, and send every row either left or right.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Rows to check. Except in histogram boosting, scikit-learn rounds its input to float32,
            which can carry a value across a threshold. If that happens in `X`, this raises.
        """
        from dtrs._estimator.to_sklearn import to_sklearn

        return to_sklearn(self, self._model_to_export(), X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `dtrs.load` opens without running any code.

        The file appears whole or not at all. A parameter that only pickle can hold, such as a
        scoring function, is left out with a warning.

        Parameters
        ----------
        path : str or path-like
            The file to write or replace; by convention its name ends in `.dtrs`.
        """
        check_is_fitted(self)
        save(self, path)

    def __bool__(self) -> bool:
        # shap reads only the classes that it knows, and has no way to be told of others. This is
        # the one call that its TreeExplainer makes on any model before it fails obscurely.
        if sys._getframe(1).f_globals.get("__name__") == "shap.explainers._tree":
            raise TypeError(
                f"shap.TreeExplainer cannot read dtrs's {type(self).__name__}. Call "
                "model.shap_explanation(X), which gives what TreeExplainer(model)(X) would and "
                "works with shap.plots, or model.shap_values(X)."
            )
        return True

    def __getstate__(self) -> dict[str, Any]:
        """Give libraries such as skops, which save attributes one by one, the model format."""
        state: dict[str, Any] = super().__getstate__()
        return state if _IS_PICKLING.get() else packed_state(state, self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickle the fitted attributes in the model format, which later releases can read."""
        token = _IS_PICKLING.set(True)
        try:
            reduced: Any = super().__reduce_ex__(protocol)
        finally:
            _IS_PICKLING.reset(token)
        if len(reduced) < 3 or type(reduced[2]) is not dict:  # A subclass has its own way.
            return reduced
        return *reduced[:2], PickledState(reduced[2], self), *reduced[3:]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if is_packed(state):
            Estimator.__setstate__(self, unpacked_state(state))
            self._check_loaded()
            return
        super().__setstate__(state)
        for name in self._rules.keys() - state.keys():  # An earlier release did not have these.
            setattr(self, name, default_of(type(self), name))
        if "_fitted_parameters" not in state and self.__sklearn_is_fitted__():
            keep_parameters(self)  # Format version 1 has only the latest parameters.

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def _keep(self, model: FittedModel) -> None:
        """Set the fitted attributes. Call it last, so that a failed fit changes nothing."""
        keep_parameters(self)
        self._set_model(model.without_untested_values())

    def _set_model(self, model: FittedModel) -> None:
        """Take a model, and the public attributes that describe it."""
        schema = model.schema
        self.n_features_in_ = schema.n_features
        self.is_categorical_ = (
            np.array(schema.is_categorical) if any(schema.is_categorical) else None
        )
        if schema.names is None:
            self._forget("feature_names_in_")
        else:
            self.feature_names_in_ = schema.names
        self._model = model

    def _forget(self, *attributes: str) -> None:
        """Drop attributes that an earlier fit may have set."""
        for name in attributes:
            self.__dict__.pop(name, None)

    def _check_loaded(self) -> None:
        """Raise `ValueError` unless attributes that came from a file agree with each other."""
        if "_model" in vars(self):
            require(type(self._model) is FittedModel, "an estimator has no trees")
            is_same = self.n_features_in_ == self._model.schema.n_features
            require(is_same, "its number of features is wrong")

    def _caller(self, check_input: bool = True) -> Caller:
        return Caller(type(self).__name__ if check_input else None, self.n_jobs)

    def _fitted_model(self) -> FittedModel:
        if "_model" not in self.__dict__:  # `check_is_fitted` would double a one-row prediction.
            check_is_fitted(self)
        return self._model

    # An estimator in which another library's has a part overrides these three.

    def _predictor(self) -> Predictor:
        return self._fitted_model()

    def _model_to_explain(self) -> FittedModel:
        """Return a sum of trees that gives the estimator's scores, or raise `NotAdditiveError`."""
        return self._fitted_model()

    def _model_to_export(self) -> FittedModel:
        """Return a model that gives the estimator's predictions, or raise `ValueError`."""
        return self._fitted_model()
