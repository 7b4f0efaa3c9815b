"""The methods that draw models. The drawing code is loaded when one is first called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, cast

from sklearn.base import is_classifier

from dtrs._utils.parameters import NONE, check_values, integer
from dtrs._utils.table import Table

if TYPE_CHECKING:
    from dtrs._show.pictures.picture import Destination, Picture
    from dtrs.tree._base import BaseTree


class ImportancePlotMixin:
    """For any model with `feature_importances_`."""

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
        shares = cast("BaseTree", self).feature_importances_
        names = name_features(getattr(self, "feature_names_in_", None), len(shares))
        return _deliver(picture_of_importances(names, shares, max_features), path)


class TreePlotMixin(ImportancePlotMixin):
    """For single trees."""

    def plot(
        self,
        path: Destination | None = None,
        X: Any = None,
        y: Any = None,
        max_depth: int | None = None,
        highlight: Any = None,
        *,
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
            The deepest level to draw; the root is at 0. None draws a small tree whole, and cuts a
            large one where it is still readable.
        highlight : dict, sequence, Series, one-row table or int, default=None
            A row whose path is outlined, or the position of one in `X`.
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
        from dtrs._show.pictures.subject import read_subject
        from dtrs._show.pictures.tree import picture_of_tree

        if not isinstance(path, str | PathLike | None):
            raise TypeError("plot takes a file's name first. Give rows by name: plot(X=X, y=y).")
        check_values("plot", {"max_depth": (integer(0), NONE)}, {"max_depth": max_depth}.get)
        model = cast("BaseTree", self)
        subject = read_subject(model, X, y, highlight, title, feature_names, class_names)
        return _deliver(picture_of_tree(subject, max_depth), path)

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
        from dtrs._show.pictures.charts import picture_of_pruning
        from dtrs._show.pictures.naming import name_impurity

        model = cast("BaseTree", self)
        core = model._fitted_tree()._core
        if hasattr(model, "pruning_table_"):
            loss = "Brier score" if is_classifier(model) else "Mean squared error"
            return _deliver(picture_of_pruning(model.pruning_table_, model.ccp_alpha_, loss), path)
        alphas, impurities = core.pruning_path()
        table = Table(alpha=alphas, leaves=core.path_leaves(alphas), impurity=impurities)
        return _deliver(picture_of_pruning(table, None, f"Impurity ({name_impurity(model)})"), path)


def _deliver(picture: Picture, path: Destination | None) -> Picture:
    if path is not None:
        picture.save(path)
    return picture
