"""Gathering what a tree's report shows, and writing it."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dtrs._estimator.fitted_parameters import NOT_KEPT, as_fitted
from dtrs._input.training import TrainingSet
from dtrs._show.pictures.charts import picture_of_permutation_importances
from dtrs._show.pictures.picture import Destination, Picture
from dtrs._show.pictures.plot_data import Names, read_plot_data, target_name
from dtrs._show.report.page import Report, to_html
from dtrs._show.segments import segments
from dtrs._utils.files import replacing
from dtrs._utils.parameters import default_of

if TYPE_CHECKING:
    from dtrs.tree._showable import ShowableTree

_MOST_IMPORTANCES = 20


def write_report(
    tree: ShowableTree,
    path: Destination,
    X: Any,
    y: Any,
    event: Any,
    sample_weight: ArrayLike | None,
    title: str | None,
    table: str | Sequence[str],
    dialect: str,
) -> None:
    if Path(path or "").suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"path must end in .html. Got {str(path)!r}.")
    if (n_outputs := tree._fitted_model().n_outputs) > 1:
        raise ValueError(f"A report needs a tree with one output. This has {n_outputs}.")
    index = tree._ranked_class("report", event, 0)
    held_out = tree._read_scored(X, y, sample_weight, index, 0)
    model = tree._model_named_by(X)
    target = target_name(y) or getattr(tree, "target_name_", None)  # The command line sets that.
    if title is None:
        title = f"Decision tree for {target}" if target else "Decision tree"
    names = Names(title, tree._criterion_name(), None, None, target)
    report = Report(
        plot_data=read_plot_data(model, tree._caller(), None, None, None, names),
        event=index,
        held_out=held_out,
        segments=segments(model, index, held_out, dialect),
        importances=_importances(tree, X, held_out),
        pruning=tree.plot_pruning(),
        sql=_query_or_refusal(tree, table, dialect),
        dialect=dialect,
        settings=_settings(tree),
        edits=tree._edits,
    )
    with replacing(path) as draft:
        draft.write_bytes(to_html(report))


def _importances(tree: ShowableTree, X: Any, held_out: TrainingSet | None) -> Picture:
    if held_out is None:
        return tree.plot_importances(max_features=_MOST_IMPORTANCES)
    y, weights, loss = held_out.targets.y[:, 0], held_out.targets.weights, "squared error"
    if held_out.targets.classes:
        (labels,), loss = held_out.targets.classes, "Brier score"
        if (is_new := y >= len(labels)).any():  # No column helps to predict a class that is new.
            weights = np.where(is_new, 0.0, 1.0 if weights is None else weights)
        y = labels[np.where(is_new, 0, y)]
    if (len(y) if weights is None else np.count_nonzero(weights)) < 2:  # Nothing to permute.
        return tree.plot_importances(max_features=_MOST_IMPORTANCES)
    table = tree.importances(X, y, weights)
    return picture_of_permutation_importances(table, loss, _MOST_IMPORTANCES)


def _query_or_refusal(
    tree: ShowableTree, table: str | Sequence[str], dialect: str
) -> str | ValueError:
    """Some columns' names and kinds rule out SQL, which is no reason to have no report."""
    try:
        return tree.to_sql(table, dialect)
    except ValueError as refusal:
        return refusal


def _settings(tree: ShowableTree) -> dict[str, str]:
    """Describe the estimator, with the parameters of its fit that are not the defaults."""
    brief = reprlib.Repr()
    brief.maxdict = brief.maxlist = brief.maxtuple = brief.maxset = 20
    brief.maxstring = brief.maxother = 200
    described = {"Estimator": f"{type(tree).__name__}, from dtrs {version('dtrs')}"}
    parameters: dict[str, Any] = as_fitted(tree).get_params(deep=False)
    for name, value in parameters.items():
        text = brief.repr(value)
        if name not in NOT_KEPT and text != brief.repr(default_of(type(tree), name)):
            described[name] = text
    return described | {
        "Columns": f"{tree.n_features_in_:,}",
        "Leaves": f"{tree.get_n_leaves():,}",
        "Depth": f"{tree.get_depth():,}",
    }
