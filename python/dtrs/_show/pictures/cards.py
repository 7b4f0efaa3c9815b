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
from dtrs._show.pictures.style import Style

LABEL_PAD = 5
_HISTOGRAM_WIDTH = 154
_MOST_OUTPUTS = 4
_HINT_LENGTH = 2000
_PILE = 8  # How far the cards of a pile stick out.


class Box(NamedTuple):
    """A drawing with its top left corner at the origin."""

    element: Element
    width: float
    height: float


class Line(NamedTuple):
    words: str
    size: float
    colour: str = colours.SOFT_INK
    bold: bool = False

    @property
    def width(self) -> float:
        return measure(self.words, self.size, self.bold)


def draw_label(label: labels.Label, node: int, path: set[int], style: Style) -> Box:
    element = Element("g", {"class": "label"})
    ink = colours.MUTED if path and node not in path else colours.INK
    lines = [Line(words, style.label, ink, bold=True) for words in label.lines]
    lines += [Line(words, style.note, colours.MUTED) for words in label.note]
    if not lines:
        return Box(element, 0, 0)
    width, height = max(line.width for line in lines) + 2 * LABEL_PAD, _height(lines) + 5
    stroke = colours.INK if node in path else colours.RULE
    svg.rect(element, 0, 0, width, height, colours.PAPER, rx=7, stroke=stroke)
    _write(element, lines, width / 2, 2, align=0.5)
    return Box(element, width, height)


def _height(lines: list[Line]) -> float:
    return sum(line.size + 3 for line in lines)


def _write(parent: Element, lines: list[Line], x: float, y: float, align: float = 0) -> float:
    """Write lines downwards from `y`, and return where they end."""
    for line in lines:
        y += line.size + 3
        baseline = y - 1.5 - 0.15 * line.size
        svg.text(
            parent, x, baseline, line.words, line.size, line.colour, bold=line.bold, align=align
        )
    return y


class CardDrawer:
    """Draws the cards of one picture."""

    def __init__(
        self, data: PlotData, selector: NodeSelector, outcomes: Outcomes, style: Style
    ) -> None:
        self._data, self._selector, self._outcomes, self._style = data, selector, outcomes, style
        self._schema = data.tree.schema

    def draw(self, drawn: DrawnNode, rows: NDArray[np.intp] | None, room: float) -> Box:
        """Draw a card that is no wider than `room`, unless a number needs more."""
        width = min(self._style.text_width, room - 2 * self._style.pad)
        if drawn.children:
            return self._split_card(drawn, rows, width)
        return self._end_card(drawn.node, width)

    def hint(self, drawn: DrawnNode) -> list[str]:
        """Say exactly what the card and its label round or leave out."""
        node, tree = drawn.node, self._data.tree
        lines = [f"Node {node}"]
        if drawn.condition:
            name = self._data.feature_names[drawn.condition.feature]
            words = f"{name}: {phrase(self._schema, drawn.condition)}"
            lines.append(words if len(words) <= _HINT_LENGTH else words[:_HINT_LENGTH] + "…")
        rows, weight = tree.counts.rows[node], self._selector.weights[node]
        lines.append(f"rows: {rows:,.12g}")
        if tree.counts.is_weighted:
            lines[-1] += f", weight: {literal(weight)}"
        lines.append(f"{self._data.criterion}: {literal(tree.impurity[node])}")
        return lines + self._outcomes.details(node)

    def _split_card(self, drawn: DrawnNode, rows: NDArray[np.intp] | None, width: float) -> Box:
        data, style, node = self._data, self._style, drawn.node
        conditions = [condition for _, condition in self._selector.branches_of(node)]
        feature = conditions[0].feature
        column = self._schema.columns[feature]
        beside_name = self._number(node).width + 8
        name = wrap(data.feature_names[feature], width - beside_name, style.name, bold=True)
        lines = [Line(words, style.name, colours.INK, bold=True) for words in name]
        lines += self._small_print(self._outcomes.summary(node), width)
        if omitted := len(conditions) - len(drawn.children):
            branches = counted(omitted, "smaller branch", "smaller branches")
            lines += self._small_print(f"{branches} left out", width)
        if data.highlight and node in data.path:
            value = data.highlight.first_value(feature)
            unknown = "missing or unseen" if counts_unseen_as_missing(column) else "missing"
            words = unknown if np.isnan(value) else labels.value_name(column, value, 7)
            words = clip(f"this row: {words}", width, style.text)
            lines.append(Line(words, style.text, colours.INK))

        inner = max(lines[0].width + beside_name, *(line.width for line in lines))
        inner = max(inner, 76 if rows is None else _HISTOGRAM_WIDTH)
        element, pad = Element("g", {"class": "card"}), style.pad
        frame = self._frame(element, node, inner + 2 * pad, self._outcomes.split_fill(node))
        y = _write(element, lines, pad, pad / 2 + 1)
        self._write_number_beside(element, node, lines[0], pad + inner, pad / 2 + 1)
        if data.rows is not None and rows is not None:
            svg.rect(element, 3, y + 2, inner + 2 * pad - 6, histograms.HEIGHT + 8, "#fff", rx=6)
            chart = svg.add(element, "g", class_="histogram")
            svg.move(chart, pad, y + 8)
            values, targets = data.rows.values(feature, rows), data.rows.targets
            targets = None if targets is None else targets[rows]
            histograms.draw_histogram(
                chart, inner, column, conditions, values, targets, self._outcomes
            )
            y += histograms.HEIGHT + 13
        elif style.is_centred:
            y += 4
        else:
            self._outcomes.draw_bar(element, node, pad, y + 4, inner)
            y += 18
        frame.set("height", svg.short(y))
        return Box(element, inner + 2 * pad, y)

    def _end_card(self, node: int, width: float) -> Box:
        """Draw a leaf, or a pile of cards for a node whose subtree is left out."""
        style, outcomes, pad = self._style, self._outcomes, self._style.pad
        is_cut, has_rows = bool(self._selector.branches_of(node)), self._selector.weights[node] > 0
        pile = _PILE if is_cut else 0
        if style.is_centred:
            width -= pile
        lines = self._headlines(node, width)
        support = outcomes.support(node) if has_rows else ["no training rows"]
        for words in support if style.is_centred else [", ".join(support)]:
            lines += self._small_print(words, width)
        if decision := outcomes.decision(node):
            bold = outcomes.is_flagged(node)
            parts = wrap(decision, width, style.text, bold, lines=3)
            lines += [Line(words, style.text, colours.INK, bold) for words in parts]
        if is_cut:
            rest = counted(int(self._selector.n_leaves_below[node]), "leaf", "leaves")
            lines += self._small_print(rest, width)

        number, element = self._number(node), Element("g", {"class": "card"})
        if style.is_centred:
            inner, top = max(width, *(line.width for line in lines)), number.size + 8
        else:
            inner = max(96, lines[0].width + number.width + 8, *(line.width for line in lines))
            top = pad / 2 + 1
        outer, height = inner + 2 * pad, top + _height(lines) + 16
        fill = outcomes.fill(node)
        stroke = colours.mix(fill, colours.INK, 0.3)
        for shift in (pile, pile / 2) if is_cut else ():
            svg.rect(element, shift, shift / 2, outer, height - shift, fill, rx=8, stroke=stroke)
        self._frame(element, node, outer, fill).set("height", svg.short(height))
        if style.is_centred:
            y = _write(element, lines, outer / 2, top, align=0.5)
            _write(svg.add(element, "g", class_="number"), [number], outer / 2, 5, align=0.5)
        else:
            y = _write(element, lines, pad, top)
            self._write_number_beside(element, node, lines[0], pad + inner, top)
        if has_rows:
            outcomes.draw_bar(element, node, pad, y + 3, inner)
        return Box(element, outer + pile, height)

    def _headlines(self, node: int, width: float) -> list[Line]:
        """Return an end's class, value or rate. A number gets smaller type, and never breaks."""
        style, headlines = self._style, self._outcomes.headlines(node)
        if len(headlines) > _MOST_OUTPUTS:
            headlines[_MOST_OUTPUTS - 1 :] = [f"and {len(headlines) - _MOST_OUTPUTS + 1} more"]
        if self._outcomes.has_numeric_headlines:
            fitting = width / max(measure(words, 1, bold=True) for words in headlines)
            size = max(style.text, min(style.rate, int(fitting)))
            return [Line(words, size, colours.INK, bold=True) for words in headlines]
        size = style.name
        if any(measure(part, size, True) > width for words in headlines for part in words.split()):
            size = style.text
        return [
            Line(part, size, colours.INK, bold=True)
            for words in headlines
            for part in wrap(words, width, size, bold=True)
        ]

    def _small_print(self, words: str, width: float) -> list[Line]:
        return [Line(part, self._style.text) for part in wrap(words, width, self._style.text)]

    def _number(self, node: int) -> Line:
        return Line(f"#{node}", self._style.text - 1)

    def _write_number_beside(
        self, parent: Element, node: int, first: Line, right: float, top: float
    ) -> None:
        number = self._number(node)
        lower = 0.85 * (first.size - number.size)  # To share the first line's baseline.
        _write(svg.add(parent, "g", class_="number"), [number], right, top + lower, align=1)

    def _frame(self, parent: Element, node: int, width: float, fill: str) -> Element:
        """Draw a card's outline, whose height is set once it is known."""
        is_on_path = node in self._data.path
        stroke = colours.INK if is_on_path else colours.mix(fill, colours.INK, 0.3)
        return svg.rect(
            parent, 0, 0, width, 0, fill, rx=8, stroke=stroke, stroke_width=2 if is_on_path else 1
        )
