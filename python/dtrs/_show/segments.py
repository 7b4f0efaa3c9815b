"""A tree's leaves as segments, ranked by the rate of one class or by their mean target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._show.paths import BLENDED, leaves_of
from dtrs._show.plain_words import PlainWords
from dtrs._show.regions import leaf_regions
from dtrs._show.rules import Rules, leaf_clauses

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet

_Z_95 = 1.959963984540054  # The normal distribution's 97.5th percentile.


class LeafFigures(NamedTuple):
    """Some rows, by leaf."""

    n: NDArray[Any]
    weights: NDArray[np.float64]  # Sample weights; without any, the same as `n`.
    means: NDArray[np.float64]  # The event's rate or the mean target; NaN without rows.

    def totals(self) -> NDArray[np.float64]:
        """Return the weight of the events, or the sum of the target."""
        return np.where(self.weights > 0, self.weights * self.means, 0.0)


def segments(
    model: FittedModel,
    event: int | None,
    held_out: TrainingSet | None = None,
    dialect: str = "ansi",
    output: int = 0,
) -> Rules:
    """Tabulate the leaves. `event` is from `event_index`, and `held_out` has numbered labels."""
    words, clauses = PlainWords(model), leaf_clauses(model.tree, dialect)
    rules = {leaf: words.path(region) for leaf, region in leaf_regions(model.tree.core)}
    leaves = ranked_leaves(model, event, output)
    n, weights, means = training = training_figures(model, leaves, event, output)
    totals, shares = training.totals(), weights / weights.sum()

    table = Rules(node=leaves, rule=[rules[leaf] for leaf in leaves], n=n)
    if model.tree.counts.is_weighted:
        table.update(weight=weights)
    table.update(share=shares)
    if event is None:
        table.update(mean=means, sd=model.tree.counts.sds[leaves, output])
    else:
        low, high = _wilson_interval(means, n)
        table.update(events=_whole_if_all_are(totals), rate=means, rate_low=low, rate_high=high)
    # A share of a total means nothing where parts of it cancel.
    overall = totals.sum() if totals.any() and not (totals < 0).any() else np.nan
    table.update(
        lift=means * (weights.sum() / overall),
        cumulative_share=weights.cumsum() / weights.cumsum()[-1],
        cumulative_gain=np.minimum(totals.cumsum() / overall, 1.0),
    )
    if held_out is not None:
        later = held_out_figures(model, leaves, held_out, event, output)
        table.update(holdout_n=later.n)
        table["holdout_mean" if event is None else "holdout_rate"] = later.means
    table.update(sql=[clauses[leaf].sql for leaf in leaves])
    return table


def ranked_leaves(model: FittedModel, event: int | None, output: int = 0) -> NDArray[np.int64]:
    """Return the leaves by falling rate or mean in training, and then by falling size."""
    leaves = np.flatnonzero(model.tree.feature < 0).astype(np.int64)
    training = training_figures(model, leaves, event, output)
    return leaves[np.lexsort((-training.weights, -training.means))]  # NaN sorts last.


def training_figures(
    model: FittedModel, leaves: NDArray[np.int64], event: int | None, output: int = 0
) -> LeafFigures:
    counts = model.tree.counts
    means = counts.means[:, output] if event is None else counts.rates(event, output)
    return LeafFigures(counts.rows[leaves], counts.weights[leaves], means[leaves])


def held_out_figures(
    model: FittedModel,
    leaves: NDArray[np.int64],
    held_out: TrainingSet,
    event: int | None,
    output: int = 0,
) -> LeafFigures:
    """A row that C4.5 blends is in no leaf, and nor is one of weight zero."""
    leaf_of_row = leaves_of(model.tree.core, held_out.features, held_out.threads)
    y, weights = held_out.targets.y[:, output], held_out.targets.weights
    outcomes = y if event is None else y == event
    # Rows that do not count go to a slot after the last node's.
    n_slots = model.tree.node_count + 1
    is_left_out = leaf_of_row == BLENDED
    if weights is not None:
        is_left_out |= weights == 0
        outcomes = outcomes * weights
    leaf_of_row[is_left_out] = n_slots - 1
    n = np.bincount(leaf_of_row, minlength=n_slots)[leaves]
    sizes = n if weights is None else np.bincount(leaf_of_row, weights, n_slots)[leaves]
    with np.errstate(invalid="ignore"):
        means = np.bincount(leaf_of_row, outcomes, n_slots)[leaves] / sizes
    return LeafFigures(n, sizes.astype(np.float64), means)


def _wilson_interval(
    rates: NDArray[np.float64], n: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the ends of Wilson's (1927) 95% score interval, which holds for rare events too."""
    square = _Z_95**2
    centre = (n * rates + square / 2) / (n + square)
    reach = _Z_95 * np.sqrt(np.maximum(n * rates * (1 - rates), 0) + square / 4) / (n + square)
    return np.clip(centre - reach, 0, rates), np.clip(centre + reach, rates, 1)


def _whole_if_all_are(weights: NDArray[np.float64]) -> NDArray[Any]:
    whole = np.rint(weights)
    are_whole = np.allclose(weights, whole, rtol=1e-12, atol=0) and whole.max() < 2**53
    return whole.astype(np.int64) if are_whole else weights
