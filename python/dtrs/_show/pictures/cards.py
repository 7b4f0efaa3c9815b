"""A node's card, and the label on the branch that leads to it."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model.wording import counts_unseen_as_missing, literal, phrase
from dtrs._show.numbers import counted
from dtrs._show.pictures import colours, histograms, labels, svg
from dtrs._show.pictures.lettering import clip, measure, wrap
from dtrs._show.pictures.outcomes import Outcomes
from dtrs._show.pictures.plot_data import PlotData
from dtrs._show.pictures.selection import DrawnNode, NodeSelector

_PAD = 11
_TEXT_WIDTH = 170
_MOST_OUTPUTS = 4
_HINT_LENGTH = 2000


class Box(NamedTuple):
    """A drawing with its top left corner at the origin."""

    element: Element
    width: float
    height: float


class Line(NamedTuple):
    words: str
    size: float = 11.5
    colour: str = colours.MUTED
    bold: bool = False

    @property
    def width(self) -> float:
        return measure(self.words, self.size, self.bold)


def draw_label(label: labels.Label, node: int, path: set[int]) -> Box:
    element = Element("g", {"class": "label"})
    ink = colours.MUTED if path and node not in path else colours.INK
    lines = [Line(words, labels.SIZE, ink, bold=True) for words in label.lines]
    if label.note:
        lines.append(Line(label.note, 10))
    if not lines:
        return Box(element, 0, 0)
    width = max(line.width for line in lines) + 14
    height = sum(line.size + 3 for line in lines) + 6
    stroke = colours.INK if node in path else colours.RULE
    svg.rect(element, 0, 0, width, height, colours.PAPER, rx=8, stroke=stroke)
    _write(element, lines, width / 2, 2.5, align=0.5)
    return Box(element, width, height)


def _write(parent: Element, lines: list[Line], x: float, y: float, align: float = 0) -> float:
    """Write lines downwards from `y`, and return where they end."""
    for line in lines:
        y += line.size + 3
        svg.text(parent, x, y - 3, line.words, line.size, line.colour, bold=line.bold, align=align)
    return y


class CardDrawer:
    """Draws the cards of one picture."""

    def __init__(self, data: PlotData, selector: NodeSelector, outcomes: Outcomes) -> None:
        self._data, self._selector, self._outcomes = data, selector, outcomes
        self._schema = data.tree.schema

    def draw(self, drawn: DrawnNode, rows: NDArray[np.intp] | None) -> Box:
        box = self._split_card(drawn, rows) if drawn.children else self._end_card(drawn.node)
        if drawn.node in self._data.path:
            svg.rect(
                box.element,
                0,
                0,
                box.width,
                box.height,
                "none",
                rx=8,
                stroke=colours.INK,
                stroke_width=1.8,
            )
        return box

    def hint(self, drawn: DrawnNode) -> list[str]:
        """Say exactly what the card and its label round or leave out."""
        node, tree = drawn.node, self._data.tree
        lines = [f"Node {node}"]
        if drawn.condition:
            name = self._data.feature_names[drawn.condition.feature]
            words = f"{name}: {phrase(self._schema, drawn.condition)}"
            lines.append(words if len(words) <= _HINT_LENGTH else words[:_HINT_LENGTH] + "…")
        rows, weight = tree.n_node_samples[node], self._selector.weights[node]
        lines.append(f"rows: {rows:,}")
        if weight != rows:
            lines[-1] += f", weight: {literal(weight)}"
        lines.append(f"{self._data.criterion}: {literal(tree.impurity[node])}")
        return lines + self._outcomes.details(node)

    def _split_card(self, drawn: DrawnNode, rows: NDArray[np.intp] | None) -> Box:
        data, node = self._data, drawn.node
        conditions = [condition for _, condition in self._selector.branches_of(node)]
        feature = conditions[0].feature
        column = self._schema.columns[feature]
        name = wrap(data.feature_names[feature], _TEXT_WIDTH, 13.5, bold=True)
        lines = [Line(words, 13.5, colours.INK, bold=True) for words in name]
        size = Line(counted(self._selector.weights[node], "row"))
        size_fits_beside_name = (
            rows is not None and len(lines) == 1 and lines[0].width + size.width < 146
        )
        if not size_fits_beside_name:
            lines.append(size)
        if omitted := len(conditions) - len(drawn.children):
            lines.append(Line(f"{counted(omitted, 'smaller branch', 'smaller branches')} left out"))
        if data.highlight and node in data.path:
            value = data.highlight.first_value(feature)
            unknown = "missing or unseen" if counts_unseen_as_missing(column) else "missing"
            words = unknown if np.isnan(value) else labels.value_name(column, value, 7)
            lines.append(Line(clip(f"this row: {words}", _TEXT_WIDTH, 11.5), colour=colours.INK))

        inner = max(84 if rows is None else 154, *(line.width for line in lines))
        element = Element("g", {"class": "card"})
        frame = svg.rect(element, 0, 0, inner + 2 * _PAD, 0, colours.PAPER, rx=8, stroke="#b4bdc9")
        y = _write(element, lines, _PAD, 8)
        if size_fits_beside_name:
            svg.text(element, _PAD + inner, 21.5, size.words, size.size, size.colour, align=1)
        if data.rows is None or rows is None:
            self._outcomes.draw_bar(element, node, _PAD, y + 4, inner)
            y += 18
        else:
            chart = svg.add(element, "g", class_="histogram")
            svg.move(chart, _PAD, y + 7)
            values, targets = data.rows.values(feature, rows), data.rows.targets
            targets = None if targets is None else targets[rows]
            histograms.draw_histogram(
                chart, inner, column, conditions, values, targets, self._outcomes
            )
            y += histograms.HEIGHT + 12
        frame.set("height", svg.short(y))
        return Box(element, inner + 2 * _PAD, y)

    def _end_card(self, node: int) -> Box:
        """Draw a leaf, or a pile of cards for a node whose subtree is left out."""
        predictions = self._outcomes.predictions(node)
        if len(predictions) > _MOST_OUTPUTS:
            predictions[_MOST_OUTPUTS - 1 :] = [f"and {len(predictions) - _MOST_OUTPUTS + 1} more"]
        lines = [
            Line(words, 14, colours.INK, bold=True)
            for prediction in predictions
            for words in wrap(prediction, _TEXT_WIDTH, 14, bold=True, lines=2)
        ]
        has_rows = self._selector.weights[node] > 0
        support = self._outcomes.support(node) if has_rows else "no training rows"
        lines.append(Line(clip(support, _TEXT_WIDTH, 12), 12, "#3d4754"))
        is_cut = bool(self._selector.branches_of(node))
        inner = max(96, *(line.width for line in lines))
        width, height = inner + 2 * _PAD, sum(line.size + 3 for line in lines) + 23

        element, colour = Element("g", {"class": "card"}), self._outcomes.colour(node)
        fill, stroke = (colours.mix(colours.PAPER, colour, share) for share in (0.14, 0.8))
        if is_cut:
            for shift in (8, 4):
                svg.rect(
                    element, shift, shift / 2, width, height - shift, fill, rx=8, stroke=stroke
                )
        svg.rect(element, 0, 0, width, height, fill, rx=8, stroke=stroke)
        y = _write(element, lines, _PAD, 7)
        if has_rows:
            self._outcomes.draw_bar(element, node, _PAD, y + 3, inner)
        if is_cut:
            rest = counted(int(self._selector.n_leaves_below[node]), "leaf", "leaves")
            width += 15 + svg.text(element, width + 15, height / 2 + 4, rest, 11, colours.MUTED)
        return Box(element, width, height)
