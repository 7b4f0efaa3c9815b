"""The methods that turn a single tree into text, rules and plain data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from dtrs._utils.parameters import NONE, check_values, integer
from dtrs._model.shap import ShapMixin, TreeSum
from dtrs._utils.table import Table
from dtrs._input.weights import check_weights
from dtrs._show.dot import to_dot
from dtrs._show.paths import leaves_of
from dtrs._show.as_dict import to_dict
from dtrs._show.rules import rules
from dtrs._show.text import to_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from dtrs._native import _Features
    from dtrs.tree._base import Targets
    from dtrs.tree._structure import TreeStructure


class ReadingMixin(ShapMixin):
    """Ways to read a fitted tree."""

    if TYPE_CHECKING:

        def _fitted_tree(self) -> TreeStructure: ...
        def _classes(self) -> list[NDArray[Any]]: ...
        def _in_own_codes(self, targets: Targets) -> Targets: ...
        def _read_labelled(
            self, X: Any, y: Any, sample_weight: ArrayLike | None
        ) -> tuple[_Features, Targets, int]: ...

    def to_text(self, max_depth: int | None = None) -> str:
        """Return the tree as indented if/else text, with real names and exact thresholds.

        Parameters
        ----------
        max_depth : int, default=None
            The most tests to show on a path. A line says what is left out below them.
        """
        _check_depth("to_text", max_depth)
        return to_text(self._fitted_tree(), self._classes(), max_depth)

    def to_dot(self, max_depth: int | None = None) -> str:
        """Return the tree in Graphviz's DOT language, with real names and exact thresholds.

        Parameters
        ----------
        max_depth : int, default=None
            Deeper nodes are shown as "(...)".
        """
        _check_depth("to_dot", max_depth)
        return to_dot(self._fitted_tree(), self._classes(), max_depth)

    def to_dict(self) -> dict[str, Any]:
        """Return the root as a dict of plain data, whose "children" are such dicts too.

        Every node has "node", "n", "weight", "impurity", "prediction" and, in a classifier,
        "probabilities". An inner node names its "feature", and a child has its "condition".
        """
        return to_dict(self._fitted_tree(), self._classes())

    def rules(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        dialect: str = "ansi",
    ) -> Table:
        """Return an if-then rule for each leaf, with its conditions merged per column.

        A row meets exactly one rule, unless C4.5 blends it: then it meets none.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Rows to compute the figures on, in place of the training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.
        dialect : str, default="ansi"
            The dialect of the `sql` column, as in `to_sql`.

        Returns
        -------
        table : dict of columns
            `node`, `rule`, `prediction`; `n`, the number of rows that meet the rule; `support`,
            their share of the weight; and `sql`, the rule as a WHERE clause, or None if the dialect
            cannot express it. A classifier adds `confidence`, the share of those rows that have the
            predicted class, and `lift`, that over the class's share of all rows. Given `X` and `y`,
            a regressor adds `mean`, those rows' mean target.
        """
        tree = self._fitted_tree()
        if X is None and y is None and sample_weight is None:
            return rules(tree, self._classes(), dialect, None)
        if X is None or y is None:
            raise ValueError("Computing the rules' figures on other rows needs both X and y.")
        features, targets, threads = self._read_labelled(X, y, sample_weight)
        check_weights(targets.weights)
        held_out = leaves_of(tree._core, features, threads), self._in_own_codes(targets)
        return rules(tree, self._classes(), dialect, held_out)

    def _tree_sum(self) -> TreeSum:
        tree, classes = self._fitted_tree(), self._classes()
        return TreeSum(
            tree._core, tree._schema, classes, "probability" if classes else "prediction"
        )


def _check_depth(method: str, max_depth: int | None) -> None:
    check_values(method, {"max_depth": (integer(0), NONE)}, {"max_depth": max_depth}.get)
