"""The gains chart: how much of the event the best segments hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._show.numbers import counted, digits_between, rate, rounded
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.lettering import clip, measure
from dtrs._show.pictures.naming import name_classes
from dtrs._show.pictures.picture import Picture
from dtrs._show.ranking import TOP_SHARE, Ranking
from dtrs._show.segments import held_out_figures, ranked_leaves, training_figures

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet

_WIDTH = 680
_PLOT_HEIGHT = 320
_STRIP_HEIGHT = 20
_MOST_MARKERS = 64
_SHARES = np.linspace(0, 1, 6)


class Curve(NamedTuple):
    name: str
    colour: str
    width: float
    shares: NDArray[np.float64]  # Of the rows: none, and then after each segment.
    gains: NDArray[np.float64]


def picture_of_gains(
    model: FittedModel, event: int | None, held_out: TrainingSet | None, output: int = 0
) -> Picture:
    """Chart a single tree's segments. Without an event, the gain is the sum of a numeric target."""
    leaves = ranked_leaves(model, event, output)
    figures = {"training": training_figures(model, leaves, event, output)}
    if held_out is not None:
        figures["held-out"] = held_out_figures(model, leaves, held_out, event, output)
    ranked = {name: Ranking(rows.weights, rows.totals()) for name, rows in figures.items()}
    # A share of a total means nothing where parts of that total are negative.
    is_share = all((ranking.events >= 0).all() for ranking in ranked.values())
    subject = "the target's total"
    if event is not None:
        subject = f"all “{clip(name_classes(model.classes, None, None)[output][event], 200, 12)}”"
    notes = [f"How much of {subject} the rows hold, if the best segments in training come first"]
    if not is_share:
        notes = ["The target's excess over its mean, summed from the highest segment down, per row"]
    if held_out is not None and (left_out := held_out.n_rows - figures["held-out"].n.sum()):
        notes.append(
            f"Left out: {counted(left_out, 'held-out row')} of no weight or no one segment"
        )
    curves = []
    for name, ranking in ranked.items():
        # Where the two curves agree, that of training shows on both sides of the other.
        pen = (colours.BLUE, 2.0) if name == list(ranked)[-1] else (colours.OTHER, 5.0)
        if not ranking.rows.any() or (is_share and not ranking.events.any()):
            notes.append(f"The {name} rows have nothing to gain, and so no curve.")
            continue
        shares = ranking.cumulative_shares()
        if is_share:
            held = rate(ranking.lift() * TOP_SHARE)
            name = f"{name} rows: the first {TOP_SHARE:.0%} hold {held}"
            curves.append(Curve(name, *pen, shares, ranking.cumulative_gains()))
        else:
            sums = np.append(0.0, (ranking.events / ranking.rows.sum()).cumsum())
            curves.append(Curve(f"{name} rows", *pen, shares, sums - shares * sums[-1]))

    body, title = Element("g"), "Gains"
    y = svg.heading(body, title, notes, _WIDTH - 2 * svg.MARGIN)
    y = _draw_legend(body, curves, y + 23)
    chart = _Chart(body, y + 20, _SHARES if is_share else _excess_ticks(curves), is_share)
    for curve in curves:
        chart.draw_curve(curve, leaves)
    y = chart.draw_segments(ranked["training"].cumulative_shares(), leaves)
    return Picture(svg.document([body], _WIDTH, y + svg.MARGIN, title))


def _excess_ticks(curves: list[Curve]) -> NDArray[np.float64]:
    gains = np.concatenate([curve.gains for curve in curves])
    return np.array(svg.ticks(float(gains.min()), float(gains.max())))


def _draw_legend(parent: Element, curves: list[Curve], y: float) -> float:
    x = float(svg.MARGIN)
    for curve in curves:
        svg.line(parent, x, y - 4, x + 18, y - 4, curve.colour, stroke_width=curve.width)
        x += 40 + svg.text(parent, x + 24, y, curve.name, 12)
    svg.line(parent, x, y - 4, x + 18, y - 4, colours.OTHER, stroke_dasharray="4 3")
    svg.text(parent, x + 24, y, "at random", 12)
    return y


class _Chart:
    """Axes from 0 to 100% of the rows, and what is drawn on them."""

    def __init__(
        self, parent: Element, top: float, ticks: NDArray[np.float64], is_share: bool
    ) -> None:
        self._parent, self._ticks, self._is_share = parent, ticks, is_share
        digits = digits_between(ticks[0], ticks[-1])
        names = [f"{tick:.0%}" if is_share else rounded(tick, digits) for tick in ticks]
        self._left = svg.MARGIN + max(measure(name, 11) for name in [*names, "node"]) + 8
        self._right, self._bottom = _WIDTH - svg.MARGIN - 12, top + _PLOT_HEIGHT
        for tick, name in zip(ticks, names, strict=True):
            y, colour = self._y(tick), colours.FAINT if tick else colours.OTHER
            svg.line(parent, self._left, y, self._right, y, colour)
            svg.text(parent, self._left - 8, y + 4, name, 11, colours.MUTED, align=1)
        for share in _SHARES:
            x = self._x(share)
            svg.line(parent, x, top, x, self._bottom + 4, colours.FAINT)
            svg.text(parent, x, self._bottom + 18, f"{share:.0%}", 11, colours.MUTED, align=0.5)
        ends = self._left, self._y(0), self._right, self._y(1 if is_share else 0)
        svg.line(parent, *ends, colours.OTHER, stroke_dasharray="4 3")

    def draw_curve(self, curve: Curve, nodes: NDArray[np.int64]) -> None:
        xs, ys = self._x(curve.shares), self._y(curve.gains)
        # A large tree has many segments to a pixel.
        moves = np.diff(np.round(xs), prepend=-1) + np.abs(np.diff(np.round(ys), prepend=-1)) > 0
        moves[-1] = True
        group = svg.add(self._parent, "g", class_="curve")
        points = svg.points(xs[moves], ys[moves])
        line = svg.add(group, "polyline", points=points, fill="none", stroke=curve.colour)
        line.attrib |= {"stroke-width": svg.short(curve.width), "stroke-linejoin": "round"}
        for end, node in enumerate(nodes if len(nodes) <= _MOST_MARKERS else (), start=1):
            dot = svg.add(group, "circle", cx=xs[end], cy=ys[end], r=3, fill=curve.colour)
            gain = f"{curve.gains[end]:.1%}" if self._is_share else rounded(curve.gains[end])
            svg.hint(dot, [f"Up to node {node}", f"rows: {curve.shares[end]:.1%}", f"gain: {gain}"])

    def draw_segments(self, shares: NDArray[np.float64], nodes: NDArray[np.int64]) -> float:
        """Mark the segments' training rows below the axis, and return the last baseline."""
        strip, top = svg.add(self._parent, "g", class_="segments"), self._bottom + 28
        svg.text(strip, self._left - 8, top + 14, "node", 11, colours.MUTED, align=1)
        svg.rect(strip, self._left, top, self._right - self._left, _STRIP_HEIGHT, colours.RULE)
        xs = self._x(shares)
        for index in np.flatnonzero(np.diff(xs) >= 3):
            start, width, name = xs[index], xs[index + 1] - xs[index], f"#{nodes[index]}"
            block = svg.rect(strip, start + 0.5, top, width - 1, _STRIP_HEIGHT, colours.FAINT)
            svg.hint(block, [f"Node {nodes[index]}"])
            if measure(name, 11) + 2 <= width:
                svg.text(strip, start + width / 2, top + 14, name, 11, align=0.5)
        words, y = f"share of the rows, in {counted(len(nodes), 'segment')}", top + 40
        svg.text(strip, (self._left + self._right) / 2, y, words, 12, colours.MUTED, align=0.5)
        return y

    def _x(self, share: Any) -> Any:
        return self._left + (self._right - self._left) * share

    def _y(self, gain: Any) -> Any:
        low, high = self._ticks[0], self._ticks[-1]
        return self._bottom - _PLOT_HEIGHT * (gain - low) / (high - low)
