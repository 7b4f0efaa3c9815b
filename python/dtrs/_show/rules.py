"""A tree as a table of if-then rules."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model import FittedModel, TreeView
from dtrs._model.leaf_values import likeliest_classes
from dtrs._model.wording import between, plain, sentence
from dtrs._show.paths import BLENDED, leaves_of
from dtrs._show.regions import Allowed, leaf_regions
from dtrs._utils.table import Table
from dtrs.export._predicates import Predicates, chained

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet
    from dtrs._native import _Condition


class Rules(Table):
    """A table of rules. It prints with the long `rule` last, and without `sql`."""

    _max_characters = 1000

    def _shown(self) -> dict[str, Any]:
        names = sorted((name for name in self if name != "sql"), key="rule".__eq__)
        return {name: self[name] for name in names}


class Figures(NamedTuple):
    """What some rows say of each leaf."""

    n: NDArray[Any]
    support: NDArray[np.float64]
    # Per output: the share of the leaf's rows that have its class, or their mean target.
    means: list[NDArray[np.float64]]
    priors: list[NDArray[np.float64]]  # Per output: the share of all rows that have that class.


def rules(model: FittedModel, dialect: str, held_out: TrainingSet | None) -> Rules:
    """Tabulate the leaves. The labels of `held_out` are numbered as the model's classes."""
    tree, classes = model.tree, model.classes
    nodes, texts, predicates = _conditions(tree, dialect)
    chosen = shares = None
    if classes:
        likeliest = likeliest_classes(tree.core, tree.widths)
        chosen, shares = likeliest.codes[:, nodes], likeliest.shares[:, nodes]
        predictions = [labels[codes] for labels, codes in zip(classes, chosen, strict=True)]
    else:
        predictions = list(tree.value[nodes, :, 0].T)
    if held_out:
        figures = _observed(tree, nodes, chosen, held_out)
    else:
        figures = _own(tree, nodes, chosen, shares)
    table = Rules(node=nodes, rule=texts, prediction=_column(predictions))
    table.update(n=figures.n, support=figures.support)
    if classes:
        with np.errstate(invalid="ignore"):
            lifts = list(np.divide(figures.means, figures.priors))
        table.update(confidence=_column(figures.means), lift=_column(lifts))
    elif held_out:
        table.update(mean=_column(figures.means))
    table.update(sql=predicates)
    return table


def _conditions(
    tree: TreeView, dialect: str
) -> tuple[NDArray[np.int64], list[str], list[str | None]]:
    schema, writer = tree.schema, Predicates(tree.schema, dialect)

    @cache
    def written(feature: int, allowed: Allowed) -> tuple[str, str | None]:
        conditions = allowed.conditions(feature, schema.columns[feature])
        try:
            return _words(schema, conditions), writer.all(conditions)
        except ValueError:  # The dialect has no way to say it, but the words still hold.
            return _words(schema, conditions), None

    nodes, texts = [], []
    predicates: list[str | None] = []
    for node, region in leaf_regions(tree.core):
        words, tests = [], []
        for feature, allowed in region.items():
            text, test = written(feature, allowed)
            words.append(f"({text})" if len(region) > 1 and allowed.missing else text)
            tests.append(test)
        known = [test for test in tests if test is not None]
        nodes.append(node)
        texts.append(" and ".join(words) or "always")
        predicates.append(chained(" AND ", known) or writer.all([]) if known == tests else None)
    return np.array(nodes, np.int64), texts, predicates


def _words(schema: Schema, conditions: list[_Condition]) -> str:
    if len(conditions) == 2:
        return between(schema, *conditions)
    _, operator, _, _, gaps = conditions[0]
    is_empty = operator == "nothing" and gaps == "excluded"
    return "never" if is_empty else sentence(schema, conditions[0])


def _own(
    tree: TreeView,
    nodes: NDArray[np.int64],
    chosen: NDArray[np.intp] | None,
    shares: NDArray[np.float64] | None,
) -> Figures:
    n: NDArray[Any] = tree.n_node_samples[nodes]
    support = tree.weighted_n_node_samples[nodes] / tree.weighted_n_node_samples[0]
    if n.sum() != tree.n_node_samples[0]:  # C4.5 gave parts of some rows to several leaves.
        n = support * tree.n_node_samples[0]
    if chosen is None or shares is None:
        return Figures(n, support, [], [])
    priors = np.take_along_axis(tree.value_of(0), chosen, axis=1)
    return Figures(n, support, list(np.where(n, shares, np.nan)), list(priors))


def _observed(
    tree: TreeView,
    nodes: NDArray[np.int64],
    chosen: NDArray[np.intp] | None,
    held_out: TrainingSet,
) -> Figures:
    leaves, targets = leaves_of(tree.core, held_out.features, held_out.threads), held_out.targets
    weights = np.ones(len(leaves)) if targets.weights is None else targets.weights
    # Blended rows meet no rule, and are counted in a place after the last.
    places = np.full(tree.node_count + 1, len(nodes))
    places[nodes] = np.arange(len(nodes))
    place = places[np.where(leaves == BLENDED, tree.node_count, leaves)]

    def totals(terms: NDArray[Any] | None) -> NDArray[Any]:
        return np.bincount(place, terms, len(nodes) + 1)[:-1]

    means, priors, whole, cover = [], [], weights.sum(), totals(weights)
    for output, y in enumerate(targets.y.T):
        if chosen is not None:
            priors.append(np.bincount(y, weights, max(tree.widths))[chosen[output]] / whole)
            y = y == np.append(chosen[output], -1)[place]
        with np.errstate(invalid="ignore"):
            means.append(totals(weights * y) / cover)
    return Figures(totals(None), cover / whole, means, priors)


def _column(outputs: list[NDArray[Any]]) -> Any:
    """Return one output's numbers or labels, or else a list of every output's for each rule."""
    if len(outputs) > 1:
        return [list(map(plain, row)) for row in zip(*outputs, strict=True)]
    return outputs[0].tolist() if outputs[0].dtype.kind in "OSUT" else outputs[0]
