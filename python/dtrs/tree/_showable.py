"""`ShowableTree`: a fitted tree as text, tables, pictures and a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from dtrs import _native
from dtrs._estimator.fitted_parameters import as_fitted
from dtrs._input import Schema, n_rows
from dtrs._input.training import Targets, TrainingSet, read_for_model
from dtrs._input.weights import check_weights, read_weights
from dtrs._model import Caller, FittedModel
from dtrs._show.as_dict import to_dict
from dtrs._show.dot import to_dot
from dtrs._show.events import check_spelling, event_index
from dtrs._show.rules import rules
from dtrs._show.segments import segments
from dtrs._show.split_table import split_table
from dtrs._show.text import to_text
from dtrs._utils.parameters import (
    INTEGERS,
    NONE,
    check_values,
    integer,
    one_of,
)
from dtrs._utils.table import Table
from dtrs._utils.warnings import warn
from dtrs.tree._base import BaseTree

if TYPE_CHECKING:
    from dtrs._show.pictures.picture import Destination, Picture


class ShowableTree(BaseTree):
    """Each method checks its arguments, reads any rows, and hands the model to `dtrs._show`."""

    def to_text(self, max_depth: int | None = None) -> str:
        """Return the tree as indented if/else text, with real names and exact thresholds.

        Parameters
        ----------
        max_depth : int, default=None
            The most tests to show on a path. A line says what is left out below them.
        """
        _check_depth("to_text", max_depth)
        return to_text(self._fitted_model(), max_depth)

    def to_dot(self, max_depth: int | None = None) -> str:
        """Return the tree in Graphviz's DOT language, with real names and exact thresholds.

        Parameters
        ----------
        max_depth : int, default=None
            Deeper nodes are shown as "(...)".
        """
        _check_depth("to_dot", max_depth)
        return to_dot(self._fitted_model(), max_depth)

    def to_dict(self) -> dict[str, Any]:
        """Return the root as a dict of plain data, whose "children" are such dicts too.

        Every node has "node", "n", "weight", "impurity", "prediction" and, in a classifier,
        "probabilities" and the real "rates". An inner node names its "feature", and a child has its
        "condition".
        """
        return to_dict(self._fitted_model())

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
            a regressor adds `mean`, those rows' mean target. Class weights enter none of them.
        """
        model = self._fitted_model()
        if X is None and y is None and sample_weight is None:
            self._warn_unless_rates_are_real()
            return rules(model, dialect, None)
        if X is None or y is None:
            raise ValueError("Computing the rules' figures on other rows needs both X and y.")
        held_out = self._read_held_out(X, y, sample_weight).as_observed()
        check_weights(held_out.targets.weights)
        return rules(model, dialect, held_out)

    def segments(
        self,
        X: Any = None,
        y: Any = None,
        event: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        dialect: str = "ansi",
        output: int = 0,
    ) -> Table:
        """Return the leaves in plain words, by falling rate of a class or by falling mean.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Held-out rows, whose figures are put beside those of training.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their labels or targets.
        event : label, default=None
            The class of interest. None takes the rarest.
        sample_weight : array-like of shape (n_samples,), default=None
            The held-out rows' weights.
        dialect : str, default="ansi"
            The dialect of the `sql` column, as in `to_sql`.
        output : int, default=0
            Which output to rank by, if the tree has several.

        Returns
        -------
        table : dict of columns
            `node`; `rule`, in plain words; the training rows' `n` and `share`; their `events` and
            `rate`, whose 95% interval is from `rate_low` to `rate_high`; `lift`, the rate over that
            of all rows; `cumulative_share` and `cumulative_gain`, the shares of the rows and of the
            events down to this segment; and `sql`, an exact WHERE clause. `X` and `y` add
            `holdout_n` and `holdout_rate`. A regressor has `mean`, `sd` and `holdout_mean` in place
            of events and rates. A tree that was fitted with sample weights has `weight` too.
        """
        index = self._ranked_class("segments", event, output)
        held_out = self._read_scored(X, y, sample_weight, index, output)
        return segments(self._model_named_by(X), index, held_out, dialect, output)

    def split_table(
        self, X: Any, y: Any, node: int | None = None, sample_weight: ArrayLike | None = None
    ) -> Table:
        """Show each feature's best split at each node, as the learner measures it.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows to measure on: the training rows, to see why each split won.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets.
        node : int, default=None
            One node, which may be a leaf. None takes every inner node that a row reaches.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        table : Table
            A row per node and feature. `split` lists the branches, or is None if the learner
            allows no split on the feature. `impurity` is the node's, and `gain` is how much the
            split lowers it. `split_info` is the entropy of the branches' sizes, and `gain_ratio`
            is `gain` over that. `chosen` marks the tree's own split.
        """
        return split_table(*self._candidate_splits(X, y, sample_weight, node))

    def plot(
        self,
        path: Destination | None = None,
        X: Any = None,
        y: Any = None,
        max_depth: int | None = None,
        highlight: Any = None,
        *,
        event: Any = None,
        layout: Literal["right", "down"] = "right",
        title: str | None = None,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[str] | Mapping[Any, str] | None = None,
    ) -> Picture:
        """Draw the tree, with branches as wide as their share of the training rows.

        Parameters
        ----------
        path : str or path, default=None
            A file to write, whose name ends in .svg, .png or .html.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Rows for a histogram at each split. The counts on the cards stay those of training.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their labels or targets, which colour the histograms.
        max_depth : int, default=None
            The deepest level to draw; the root is at 0. None draws a tree of up to 32 leaves
            whole, and cuts a larger one where it is still readable.
        highlight : dict, sequence, Series, one-row table or int, default=None
            A row whose path is outlined, or the position of one in `X`.
        event : label, default=None
            A class, whose rate every node then shows and is shaded by. None colours each leaf by
            the class that it predicts.
        layout : {"right", "down"}, default="right"
            Which way the tree grows. "down" is compact, and fits 16 leaves on a slide.
        title : str, default=None
            The heading. None takes the name of `y`, or else that of the estimator's class.
        feature_names : sequence of str, default=None
            Names to show in place of those seen in `fit`.
        class_names : sequence of str or dict, default=None
            Names to show for the classes: in the order of `classes_`, or by label.

        Returns
        -------
        picture : Picture
            It shows in a notebook, and has a `save` method.
        """
        from dtrs._show.pictures.plot_data import Names, read_plot_data, target_name
        from dtrs._show.pictures.tree import picture_of_tree

        _check_path_first("plot", path)
        _check_depth("plot", max_depth)
        check_values("plot", {"layout": (one_of("right", "down"),)}, {"layout": layout}.get)
        model = self._fitted_model()
        index = None if event is None else event_index(model, event)
        names = Names(title, self._criterion_name(), feature_names, class_names, target_name(y))
        data = read_plot_data(model, self._caller(), X, y, highlight, names)
        return picture_of_tree(data, max_depth, layout, index)._saved_if_asked(path)

    def plot_pruning(self, path: Destination | None = None) -> Picture:
        """Draw error against size, for the subtrees of cost-complexity pruning.

        After `ccp_alpha="cv"` or `"cv-1se"` this shows `pruning_table_` and marks the choice.
        Otherwise it shows the training impurity of the fitted tree's own subtrees.

        Parameters
        ----------
        path : str or path, default=None
            A file to write, whose name ends in .svg, .png or .html.

        Returns
        -------
        picture : Picture
            It shows in a notebook, and has a `save` method.
        """
        from dtrs._show.pictures.charts import picture_of_pruning, picture_of_pruning_path

        model = self._fitted_model()
        if hasattr(self, "pruning_table_"):
            loss = "Brier score" if model.classes else "Mean squared error"
            loss = loss if model.costs is None else "Mean cost"
            picture = picture_of_pruning(self.pruning_table_, self.ccp_alpha_, loss)
        else:
            picture = picture_of_pruning_path(model, self._criterion_name())
        return picture._saved_if_asked(path)

    def plot_gains(
        self,
        path: Destination | None = None,
        X: Any = None,
        y: Any = None,
        event: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        output: int = 0,
    ) -> Picture:
        """Draw how much of a class, or of a target's total, the best segments hold.

        Segments are taken in the order of `segments`, which training decides.

        Parameters
        ----------
        path : str or path, default=None
            A file to write, whose name ends in .svg, .png or .html.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Held-out rows, whose curve is drawn beside that of training.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their labels or targets.
        event : label, default=None
            The class of interest. None takes the rarest.
        sample_weight : array-like of shape (n_samples,), default=None
            The held-out rows' weights.
        output : int, default=0
            Which output to rank by, if the tree has several.

        Returns
        -------
        picture : Picture
            It shows in a notebook, and has a `save` method.
        """
        from dtrs._show.pictures.gains import picture_of_gains

        _check_path_first("plot_gains", path)
        index = self._ranked_class("plot_gains", event, output)
        held_out = self._read_scored(X, y, sample_weight, index, output)
        return picture_of_gains(self._fitted_model(), index, held_out, output)._saved_if_asked(path)

    def report(
        self,
        path: Destination,
        X: Any = None,
        y: Any = None,
        event: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        title: str | None = None,
        table: str | Sequence[str] = "data",
        dialect: str = "ansi",
    ) -> None:
        """Write one HTML page: scores, picture, segments, gains, importances, pruning and SQL.

        The page needs no network, has no script, and is laid out to be printed too.

        Parameters
        ----------
        path : str or path
            The file to write, whose name ends in .html. It appears whole or not at all.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Held-out rows, whose figures are put beside those of training. With them the
            importances are by permutation, and without them by impurity.
        y : array-like of shape (n_samples,), default=None
            Their labels or targets.
        event : label, default=None
            The class of interest. None takes the rarest.
        sample_weight : array-like of shape (n_samples,), default=None
            The held-out rows' weights.
        title : str, default=None
            The heading. None makes one from the name of `y`.
        table : str or tuple of str, default="data"
            The table that the query selects from, as in `to_sql`.
        dialect : str, default="ansi"
            The query's dialect, as in `to_sql`.
        """
        from dtrs.tree._report import write_report

        _check_path_first("report", path)
        write_report(self, path, X, y, event, sample_weight, title, table, dialect)

    def _html_repr(self) -> str:
        """In a notebook a fitted tree shows its picture, and any other its parameters."""
        if not self.__sklearn_is_fitted__():
            return str(super()._html_repr())
        return self._notebook_picture()._in_notebook(repr(self))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and self.__sklearn_is_fitted__():  # For viewers without HTML.
            bundle["image/svg+xml"] = self._notebook_picture().to_svg()
        return bundle

    def _notebook_picture(self) -> Picture:
        model = self._fitted_model()
        event = model.classes[0][event_index(model, None)] if model.widths == [2] else None
        return self.plot(event=event, layout="down")

    # What the methods above share.

    def _read_scored(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, event: int | None, output: int
    ) -> TrainingSet | None:
        """Read rows to report figures of, if any are given. Class weights play no part."""
        if X is None and y is None and sample_weight is None:
            return None
        if X is None or y is None:
            raise ValueError("Figures on held-out rows need both X and y.")
        model = self._fitted_model()
        features, threads = model.read(X, self._caller())
        size = n_rows(features)
        outcomes = read_for_model(y, size, model.classes, model.n_outputs)
        if event is not None:
            check_spelling(y, outcomes[:, output], model.classes[output], event, output)
        weights = check_weights(read_weights(sample_weight, size))
        return TrainingSet(
            features, model.schema, Targets(outcomes, weights, model.classes), threads
        )

    def _candidate_splits(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, node: int | None
    ) -> tuple[_native.SplitReport, Schema]:
        """Return each feature's best splits, and a schema that has the levels which they name."""
        features, model = self._fitted_model().read_extending(
            X, self._caller(), keep_declared=self._keeps_declared_levels
        )
        fitted = as_fitted(self)
        data = fitted._with_later_targets(features, model, y, sample_weight)
        if model.costs is not None:
            numbered = data._replace(targets=data.targets.numbered_as(model.classes))
            factors = fitted._class_factors(model.costs, numbered.targets)
            data = data.with_weights(numbered.with_class_factors(factors).targets.weights)
        count = model.tree.node_count
        if node is not None and not (isinstance(node, INTEGERS) and 0 <= node < count):
            raise ValueError(f"node must be None or an int from 0 to {count - 1}. Got {node!r}.")
        return fitted._report_splits(model.tree.core, data, node), model.schema

    def _criterion_name(self) -> str:
        """Name what the nodes' impurities are."""
        if self._fitted_model().costs is not None:
            return "cost"
        return str(getattr(as_fitted(self), "criterion", "entropy"))  # C4.5 has no choice.

    def _ranked_class(self, method: str, event: Any, output: int) -> int | None:
        """Return the index of the class that segments are ranked by; None for a regressor."""
        model = self._fitted_model()
        check_values(method, {"output": (integer(0, model.n_outputs - 1),)}, {"output": output}.get)
        index = event_index(model, event, output) if model.classes or event is not None else None
        self._warn_unless_rates_are_real()
        return index

    def _model_named_by(self, X: Any) -> FittedModel:
        """Return the model, with the names of levels that its file left out and `X` has."""
        model = self._fitted_model()
        if X is None or not model.traits.lacks_names:
            return model
        _, extended = model.read_extending(X, Caller(None, self.n_jobs))
        return replace(model, traits=extended.traits)

    def _warn_unless_rates_are_real(self) -> None:
        has_class_weight = getattr(as_fitted(self), "class_weight", None) is not None
        if has_class_weight and not self._fitted_model().tree.counts.is_real:
            warn(
                "This tree holds only class-weighted shares, as release 0.1 and scikit-learn keep "
                "them. For real rates, give X and y, or fit it again."
            )


def _check_path_first(method: str, path: object) -> None:
    if not isinstance(path, str | PathLike | None):
        call = "report(path, X, y)" if method == "report" else f"{method}(X=X, y=y)"
        raise TypeError(f"{method} takes a file's name first. Give rows as in {call}.")


def _check_depth(method: str, max_depth: int | None) -> None:
    check_values(method, {"max_depth": (integer(0), NONE)}, {"max_depth": max_depth}.get)
