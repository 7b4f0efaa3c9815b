"""The export methods of every model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from dtrs._utils.optional import require

if TYPE_CHECKING:
    import onnx


class ExportMixin:
    """Each export gives the answers of `predict`, or raises ValueError with the reason."""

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
        from dtrs.export._plan import plan_of
        from dtrs.export._sql import to_sql

        return to_sql(plan_of(self), table, dialect, output)

    def to_python(self) -> str:
        """Return the source of a module that needs only the standard library.

        It defines `predict(row)` for a dict of raw values and, for a classifier,
        `predict_proba(row)`, which returns a dict from class to probability.
        """
        from dtrs.export._plan import plan_of
        from dtrs.export._python import to_python

        return to_python(plan_of(self))

    def to_onnx(self) -> onnx.ModelProto:
        """Return an ONNX model with the outputs `prediction` and, for classes, `probabilities`.

        A model fitted on an array has the one input `X`. One fitted on a frame has an input of
        shape (rows, 1) per column. Each input's `doc_string` says how to give its values.
        """
        require("onnx", "to_onnx")
        from dtrs.export._onnx import to_onnx
        from dtrs.export._plan import plan_of

        return to_onnx(plan_of(self))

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

        return to_sklearn(self, X)
