"""The charts of feature importances and of the pruning sequence."""

import math
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._model.wording import literal
from dtrs._show.numbers import counted, digits_between, rounded
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.lettering import clip, measure, visible
from dtrs._show.pictures.naming import name_impurity
from dtrs._show.pictures.picture import Picture
from dtrs._utils.table import Table

_WIDTH = 680
_INNER = _WIDTH - 2 * svg.MARGIN
_PLOT_HEIGHT = 270
_MARKERS = 80
_CURVES = {
    "train_error": ("training rows", colours.MUTED),
    "impurity": ("training rows", colours.BLUE),
    "cv_error": ("cross-validated, ± one standard error", colours.BLUE),
}


class Bar(NamedTuple):
    name: str
    length: float  # One below zero has no bar.
    figure: str
    error: float = 0.0


def picture_of_importances(names: list[str], shares: NDArray[np.float64], count: int) -> Picture:
    order = np.argsort(-shares, kind="stable")
    shown, rest = order[:count], order[count:]
    notes = ["Each feature's share of the impurity that the splits remove"]
    if len(rest):
        notes.append(f"Not shown: {counted(len(rest), 'feature')}, with {shares[rest].sum():.1%}")
    bars = [Bar(names[feature], shares[feature], f"{shares[feature]:.1%}") for feature in shown]
    return _picture_of_bars(bars, notes)


def picture_of_permutation_importances(table: Table, loss: str, count: int) -> Picture:
    """Chart the table that `importances` returns."""
    order = np.argsort(-table["importance"], kind="stable")
    shown = order[table["importance"][order] != 0][:count]
    notes = [f"The rise in held-out {loss} when a column is shuffled, ± one standard error"]
    if rest := len(order) - len(shown):
        are_unused = np.count_nonzero(table["importance"]) == len(shown)
        kind = "which change nothing" if are_unused else "of less importance"
        notes.append(f"Not shown: {rest:,} of {counted(len(order), 'feature')}, {kind}")
    bars, largest = [], np.abs(table["importance"]).max() or 1.0
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    style = f"z,.{decimals}f" if decimals <= 8 and largest < 1e12 else ".3g"
    for row in shown:
        importance, name = table["importance"][row], visible(str(table["feature"][row]))
        bars.append(
            Bar(name, importance, format(importance, style), np.nan_to_num(table["se"][row]))
        )
    return _picture_of_bars(bars, notes)


def _picture_of_bars(bars: list[Bar], notes: list[str]) -> Picture:
    body, title = Element("g"), "Feature importances"
    y = svg.heading(body, title, notes, _INNER) + 16
    labels = [clip(bar.name, 240, 12.5) for bar in bars]
    left = svg.MARGIN + max((measure(label, 12.5) for label in labels), default=0) + 10
    room = _WIDTH - svg.MARGIN - left - max((measure(bar.figure, 12) for bar in bars), default=0)
    scale = (room - 10) / (max([0.0, *(bar.length + bar.error for bar in bars)]) or 1.0)
    svg.line(body, left - 0.5, y, left - 0.5, y + 24 * len(bars), colours.RULE)
    for bar, label in zip(bars, labels, strict=True):
        group = svg.add(body, "g", class_="bar")
        svg.hint(group, [bar.name, literal(bar.length)])
        svg.text(group, left - 10, y + 16.5, label, 12.5, align=1)
        svg.rect(group, left, y + 4, scale * max(bar.length, 0), 16, colours.BLUE, rx=2)
        low, high = (left + scale * max(bar.length + sign * bar.error, 0) for sign in (-1, 1))
        if bar.error:
            svg.line(group, low, y + 12, high, y + 12, colours.INK, stroke_width=1.5)
        svg.text(group, high + 6, y + 16, bar.figure, 12, colours.MUTED)
        y += 24
    return Picture(svg.document([body], _WIDTH, y + svg.MARGIN, title))


def picture_of_pruning(table: Table, alpha: float | None, measured: str) -> Picture:
    """Chart a table's errors against its leaves, and mark the row of the chosen `alpha`."""
    curves = {name: style for name, style in _CURVES.items() if name in table}
    leaves = table["leaves"]
    errors = table[list(curves)[-1]]  # The curve that has the markers and the band.
    spread = table.get("cv_se", 0.0)
    all_errors = np.concatenate([errors + spread, *(table[name] for name in curves)])
    if not np.isfinite(all_errors).all():
        raise ValueError("The squared errors of y overflow. Rescale y to plot them.")
    ticks = svg.ticks(0, float(all_errors.max()))
    tick_names = [rounded(tick, digits_between(0, ticks[-1])) for tick in ticks]

    body, title = Element("g"), "Pruning curve"
    y = svg.heading(body, title, [f"{measured} of each subtree in the pruning sequence"], _INNER)
    x = float(svg.MARGIN)
    for words, colour in curves.values():
        svg.line(body, x, y + 19, x + 18, y + 19, colour, stroke_width=2)
        x += 44 + svg.text(body, x + 24, y + 23, words, 12)
    top, bottom = y + 58, y + 58 + _PLOT_HEIGHT
    left = svg.MARGIN + max(measure(name, 11) for name in tick_names) + 8
    right, most = _WIDTH - svg.MARGIN, max(2, int(leaves.max()))

    def x_of(count: Any) -> Any:
        return left + 14 + (right - left - 36) * np.log(count) / math.log(most)

    def y_of(error: Any) -> Any:
        return bottom - _PLOT_HEIGHT * (np.maximum(error, 0) / ticks[-1])

    for tick, name in zip(ticks, tick_names, strict=True):
        svg.line(
            body, left, y_of(tick), right, y_of(tick), colours.FAINT if tick else colours.OTHER
        )
        svg.text(body, left - 8, y_of(tick) + 4, name, 11, colours.MUTED, align=1)
    for count in _leaf_ticks(most):
        svg.line(body, x_of(count), bottom, x_of(count), bottom + 4, colours.OTHER)
        svg.text(body, x_of(count), bottom + 17, f"{count:,}", 11, colours.MUTED, align=0.5)
    svg.text(body, (left + right) / 2, bottom + 37, "leaves", 12, colours.MUTED, align=0.5)

    # A long sequence has many subtrees to a pixel.
    rows = np.unique(np.round(x_of(leaves)), return_index=True)[1]
    xs = x_of(leaves[rows])
    band = (
        svg.points(xs, y_of(errors + spread)[rows]),
        svg.points(xs[::-1], y_of(errors - spread)[rows[::-1]]),
    )
    svg.add(body, "polygon", points=" ".join(band), fill=colours.BLUE, fill_opacity=0.16)
    for name, (_, colour) in curves.items():
        points = svg.points(xs, y_of(table[name][rows]))
        svg.add(body, "polyline", points=points, fill="none", stroke=colour, stroke_width=2)

    def mark(row: int, radius: float, colour: str, kind: str) -> None:
        x, y = x_of(leaves[row]), y_of(errors[row])
        dot = svg.add(body, "circle", class_=kind, cx=x, cy=y, r=radius, fill=colour)
        svg.hint(dot, [f"{name}: {literal(column[row])}" for name, column in table.items()])

    for row in rows[np.unique(np.round(xs * _MARKERS / _INNER), return_index=True)[1]]:
        mark(row, 2.8, colours.BLUE, "step")
    if alpha is not None:
        row = int(np.searchsorted(table["alpha"], alpha, "right")) - 1
        x = x_of(leaves[row])
        svg.line(body, x, top - 6, x, bottom, colours.ORANGE, stroke_dasharray="4 3")
        mark(row, 5, colours.ORANGE, "chosen")
        words = f"chosen: {counted(leaves[row], 'leaf', 'leaves')}, ccp_alpha = {rounded(alpha, 3)}"
        svg.text(body, x, top - 12, words, 12, bold=True, align=(x - left) / (right - left))
    return Picture(svg.document([body], _WIDTH, bottom + 37 + svg.MARGIN, title))


def picture_of_pruning_path(model: FittedModel, criterion: str) -> Picture:
    """Draw the training impurity of a fitted tree's subtrees."""
    alphas, impurities = model.tree.core.pruning_path()
    table = Table(alpha=alphas, leaves=model.tree.core.path_leaves(alphas), impurity=impurities)
    return picture_of_pruning(table, None, f"Impurity ({name_impurity(criterion)})")


def _leaf_ticks(most: int) -> list[int]:
    factors = [1]
    if most <= 10:
        factors = list(range(1, 10))
    elif most <= 5000:
        factors = [1, 2, 5]
    counts = [factor * 10**power for power in range(len(str(most))) for factor in factors]
    return [count for count in counts if count <= most]
