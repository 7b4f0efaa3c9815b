"""The small histogram of a node's feature, with its cut marked."""

from __future__ import annotations

import math
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Column
from dtrs._model.comparisons import has_levels
from dtrs._native import Condition
from dtrs._show.numbers import digits_between
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.labels import passing_codes, value_name
from dtrs._show.pictures.lettering import clip, measure
from dtrs._show.pictures.outcomes import Outcomes

HEIGHT = 54
_BARS_HEIGHT = 38
_BINS = 22
_FEW_VALUES = 12
_SIZE = 10
_TAIL = 0.01  # The share of the values, at each end, that may be a long tail.


class Bins(NamedTuple):
    of_rows: NDArray[np.intp]  # Each value's bin, or -1 if it is not drawn.
    names: list[str]  # One for each bin; empty if only the ends of the axis are named.
    cuts: list[int]  # The bins that a cut comes before.
    ends: tuple[str, str] = ("", "")  # For the ends of the axis. The first alone is a caption.
    n_bins: int = 0


def draw_histogram(
    parent: Element,
    width: float,
    column: Column,
    conditions: list[Condition],
    values: NDArray[np.float64],
    targets: NDArray[Any] | None,
    outcomes: Outcomes,
) -> None:
    """Draw at the origin. Missing values have a bar of their own, at the right."""
    is_known = ~np.isnan(values)
    if has_levels(column):
        bins = _by_level(column, conditions, values[is_known].astype(np.intp))
    else:
        bins = _by_value(column, conditions[0].threshold, values[is_known])
    index = np.full(len(values), bins.n_bins)
    index[is_known] = bins.of_rows
    counts = np.bincount(index[index >= 0], minlength=bins.n_bins + 1)
    axis = width - (24 if counts[-1] else 0)
    step = axis / max(bins.n_bins, 1)
    bar = min(step - 1, 26)

    for position in np.flatnonzero(counts):
        is_missing = position == bins.n_bins
        x = width - 12 if is_missing else (position + 0.5) * step - bar / 2
        height, y = max(1.0, _BARS_HEIGHT * counts[position] / counts.max()), float(_BARS_HEIGHT)
        stripes = [(colours.OTHER, 1.0)]
        if targets is not None:
            stripes = outcomes.stripes_of(targets[index == position])
        for colour, share in stripes:
            y -= share * height
            svg.rect(parent, x, y, 9 if is_missing else bar, share * height, colour)
    svg.line(parent, 0, _BARS_HEIGHT + 0.5, axis, _BARS_HEIGHT + 0.5, colours.RULE)
    for before in bins.cuts:
        x = before * step
        svg.line(parent, x, -2, x, _BARS_HEIGHT + 3, colours.INK, class_="cut", stroke_width=1.3)
    if counts[-1]:
        svg.text(parent, width, HEIGHT - 3, "n/a", _SIZE, colours.MUTED, align=1)
    _draw_axis(parent, bins, axis, step)


def _draw_axis(parent: Element, bins: Bins, axis: float, step: float) -> None:
    def write(x: float, words: str, align: float) -> None:
        svg.text(parent, x, HEIGHT - 3, words, _SIZE, colours.MUTED, align=align)

    if bins.names and all(measure(name, _SIZE) <= step - 3 for name in bins.names):
        for position, name in enumerate(bins.names):
            write((position + 0.5) * step, name, 0.5)
    elif bins.ends[1]:
        write(0, clip(bins.ends[0], axis / 2 - 3, _SIZE), 0)
        write(axis, clip(bins.ends[1], axis / 2 - 3, _SIZE), 1)
    else:
        write(axis / 2, clip(bins.ends[0], axis, _SIZE), 0.5)


def _by_level(column: Column, conditions: list[Condition], codes: NDArray[np.intp]) -> Bins:
    """Give a bin to each of the commonest levels, branch by branch."""
    counts = np.bincount(codes)
    present = np.count_nonzero(counts)
    common = set(np.argsort(-counts, kind="stable")[: min(present, _BINS)].tolist())
    order: list[int] = []
    cuts = []
    for condition in conditions:
        if group := sorted(common & passing_codes(column, condition)):
            cuts.append(len(order))
            order += group if column.ordered else sorted(group, key=lambda code: -counts[code])
    positions = np.full(len(counts), -1)
    positions[order] = range(len(order))
    names = [value_name(column, code) for code in order]
    caption = f"{present:,} categories" if present <= _BINS else f"top {_BINS} of {present:,}"
    ends = (names[0], names[-1]) if present == 2 or (column.ordered and names) else (caption, "")
    return Bins(positions[codes], names, cuts[1:], ends, len(order))


def _by_value(column: Column, cut: float, values: NDArray[np.float64]) -> Bins:
    """Give a bin to each of a few values, or else make even bins with an edge on any cut."""
    distinct = np.unique(values[:1000])
    if len(distinct) <= _FEW_VALUES:
        distinct = np.unique(values)
    if not len(distinct):
        return Bins(np.empty(0, np.intp), [], [])
    if len(distinct) <= _FEW_VALUES:
        names = _axis_names(column, distinct.tolist())
        cuts = [] if math.isnan(cut) else [int(np.searchsorted(distinct, cut, "right"))]
        return Bins(
            np.searchsorted(distinct, values), names, cuts, (names[0], names[-1]), len(names)
        )

    # Long tails would squeeze everything else into one bin, so the end bins take them in.
    finite = values[np.isfinite(values)]
    low, high = map(float, np.quantile(finite, [_TAIL, 1 - _TAIL], method="nearest"))
    # A tail is short if it reaches no further than this.
    reach = high / 2 - low / 2
    if reach == 0:
        reach = math.inf
    low = float(finite.min()) if low - reach <= finite.min() else low
    high = float(finite.max()) if finite.max() <= high + reach else high
    anchor = cut if math.isfinite(cut) else low
    low, high = min(low, anchor), max(high, anchor)
    step = max(high / _BINS - low / _BINS, math.ulp(anchor))
    if (finite == np.floor(finite)).all():  # Uneven counts of whole numbers would look like teeth.
        step = float(math.ceil(step))
    below = max(1, math.ceil(anchor / step - low / step))
    above = max(1, math.ceil(high / step - anchor / step))
    edges = anchor + step * np.arange(1 - below, above)
    first, last = _axis_names(column, [max(low, finite.min()), min(high, finite.max())])
    if values.min() < low:
        first = f"≤{first}"
    if values.max() > high:
        last = f"{last}+"
    cuts = [below] if math.isfinite(cut) else []
    return Bins(np.searchsorted(edges, values), [], cuts, (first, last), below + above)


def _axis_names(column: Column, numbers: list[float]) -> list[str]:
    digits = digits_between(numbers[0], numbers[-1])
    names = [value_name(column, float(number), digits) for number in numbers]
    if column.kind != "datetime":
        return names
    days, times = zip(*(name.partition(" ")[::2] for name in names), strict=True)
    return list(days) if days[0] != days[-1] else [time[:8] or "00:00" for time in times]
