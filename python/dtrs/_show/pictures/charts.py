"""The charts of feature importances and of the pruning sequence."""

import math
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._model.wording import literal
from dtrs._show.numbers import counted, digits_between, rounded
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.lettering import clip, measure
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


def picture_of_importances(names: list[str], shares: NDArray[np.float64], count: int) -> Picture:
    order = np.argsort(-shares, kind="stable")
    shown, rest = order[:count], order[count:]
    notes = ["Each feature's share of the impurity that the splits remove"]
    if len(rest):
        notes.append(f"Not shown: {counted(len(rest), 'feature')}, with {shares[rest].sum():.1%}")
    body, title = Element("g"), "Feature importances"
    y = svg.heading(body, title, notes, _INNER) + 16
    labels = [clip(names[feature], 240, 12.5) for feature in shown]
    left = svg.MARGIN + max(measure(label, 12.5) for label in labels) + 10
    scale = (_WIDTH - svg.MARGIN - 50 - left) / (shares.max() or 1.0)
    svg.line(body, left - 0.5, y, left - 0.5, y + 24 * len(shown), colours.RULE)
    for feature, label in zip(shown, labels, strict=True):
        bar, length = svg.add(body, "g", class_="bar"), scale * shares[feature]
        svg.hint(bar, [names[feature], literal(shares[feature])])
        svg.text(bar, left - 10, y + 16.5, label, 12.5, align=1)
        svg.rect(bar, left, y + 4, length, 16, colours.BLUE, rx=2)
        svg.text(bar, left + length + 6, y + 16, f"{shares[feature]:.1%}", 12, colours.MUTED)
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
    ticks = _ticks(float(all_errors.max()))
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
        _points(xs, y_of(errors + spread)[rows]),
        _points(xs[::-1], y_of(errors - spread)[rows[::-1]]),
    )
    svg.add(body, "polygon", points=" ".join(band), fill=colours.BLUE, fill_opacity=0.16)
    for name, (_, colour) in curves.items():
        points = _points(xs, y_of(table[name][rows]))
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


def _points(xs: NDArray[np.float64], ys: NDArray[np.float64]) -> str:
    return " ".join(f"{svg.short(x)},{svg.short(y)}" for x, y in zip(xs, ys, strict=True))


def _ticks(highest: float) -> list[float]:
    """Return round numbers from zero to just beyond the highest."""
    highest = highest if highest > 1e-300 else 1.0
    power = 10.0 ** math.floor(math.log10(highest / 6))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= highest / 6)
    return [step * index for index in range(math.ceil(highest / step) + 1)]


def _leaf_ticks(most: int) -> list[int]:
    factors = [1]
    if most <= 10:
        factors = list(range(1, 10))
    elif most <= 5000:
        factors = [1, 2, 5]
    counts = [factor * 10**power for power in range(len(str(most))) for factor in factors]
    return [count for count in counts if count <= most]
