"""A node's card, and the label on the branch that leads to it."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model.wording import counts_unseen_as_missing, literal, phrase
from dtrs._show.pictures import colours, histograms, labels, svg
from dtrs._show.pictures.lettering import clip, counted, measure, wrap
from dtrs._show.pictures.outcomes import Outcomes
from dtrs._show.pictures.outline import Outline, Spot
from dtrs._show.pictures.subject import Subject

_PAD = 11
_TEXT_WIDTH = 170
_OUTPUTS = 4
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
    lines = [Line(words, labels.SIZE, ink, True) for words in label.lines]
    if label.or_missing:
        lines.append(Line("or missing", 10))
    if not lines:
        return Box(element, 0, 0)
    width = max(line.width for line in lines) + 14
    height = sum(line.size + 3 for line in lines) + 6
    stroke = colours.INK if node in path else colours.RULE
    svg.rect(element, 0, 0, width, height, colours.PAPER, rx=8, stroke=stroke)
    _write(element, lines, width / 2, 2.5, align=0.5)
    return Box(element, width, height)


def _write(parent: Element, lines: list[Line], x: float, y: float, align: float = 0) -> float:
    for line in lines:
        y += line.size + 3
        svg.text(parent, x, y - 3, line.words, line.size, line.colour, bold=line.bold, align=align)
    return y


class Cards:
    """Draws the cards of one picture."""

    def __init__(self, subject: Subject, outline: Outline, outcomes: Outcomes) -> None:
        self._subject, self._outline, self._outcomes = subject, outline, outcomes
        self._schema = subject.tree.schema

    def draw(self, spot: Spot, rows: NDArray[np.intp] | None) -> Box:
        box = self._question(spot, rows) if spot.children else self._answer(spot.node)
        if spot.node in self._subject.path:
            svg.rect(
                box.element, 0, 0, *box[1:], "none", rx=8, stroke=colours.INK, stroke_width=1.8
            )
        return box

    def hint(self, spot: Spot) -> list[str]:
        """Say exactly what the card and its label round or leave out."""
        node, tree = spot.node, self._subject.tree
        lines = [f"Node {node}"]
        if spot.condition:
            name = self._subject.feature_names[spot.condition[0]]
            words = f"{name}: {phrase(self._schema, spot.condition)}"
            lines.append(words if len(words) <= _HINT_LENGTH else words[:_HINT_LENGTH] + "…")
        rows, weight = tree.n_node_samples[node], self._outline.weights[node]
        lines.append(f"rows: {rows:,}" + (f", weight: {literal(weight)}" if weight != rows else ""))
        lines.append(f"{self._subject.criterion}: {literal(tree.impurity[node])}")
        return lines + self._outcomes.details(node)

    def _question(self, spot: Spot, rows: NDArray[np.intp] | None) -> Box:
        subject, node = self._subject, spot.node
        conditions = [condition for _, condition in self._outline.branches_of(node)]
        feature = conditions[0][0]
        column = self._schema.columns[feature]
        name = wrap(subject.feature_names[feature], _TEXT_WIDTH, 13.5, bold=True)
        lines = [Line(words, 13.5, colours.INK, True) for words in name]
        size = Line(counted(self._outline.weights[node], "row"))
        shares_line = rows is not None and len(lines) == 1 and lines[0].width + size.width < 146
        if not shares_line:
            lines.append(size)
        if omitted := len(conditions) - len(spot.children):
            lines.append(Line(f"{counted(omitted, 'smaller branch', 'smaller branches')} left out"))
        if subject.highlight and node in subject.path:
            value = subject.highlight.first_value(feature)
            unknown = "missing or unseen" if counts_unseen_as_missing(column) else "missing"
            words = unknown if np.isnan(value) else labels.value_name(column, value, 7)
            lines.append(Line(clip(f"this row: {words}", _TEXT_WIDTH, 11.5), colour=colours.INK))

        inner = max(84 if rows is None else 154, *(line.width for line in lines))
        element = Element("g", {"class": "card"})
        frame = svg.rect(element, 0, 0, inner + 2 * _PAD, 0, colours.PAPER, rx=8, stroke="#b4bdc9")
        y = _write(element, lines, _PAD, 8)
        if shares_line:
            svg.text(element, _PAD + inner, 21.5, size.words, size.size, size.colour, align=1)
        if subject.rows is None or rows is None:
            self._outcomes.draw_bar(element, node, _PAD, y + 4, inner)
            y += 18
        else:
            svg.move(chart := svg.add(element, "g", class_="histogram"), _PAD, y + 7)
            values, targets = subject.rows.values(feature, rows), subject.rows.targets
            targets = None if targets is None else targets[rows]
            histograms.draw_histogram(
                chart, inner, column, conditions, values, targets, self._outcomes
            )
            y += histograms.HEIGHT + 12
        frame.set("height", svg.short(y))
        return Box(element, inner + 2 * _PAD, y)

    def _answer(self, node: int) -> Box:
        """Draw a leaf, or a pile of cards for a node whose subtree is left out."""
        predictions = self._outcomes.predictions(node)
        if len(predictions) > _OUTPUTS:
            predictions[_OUTPUTS - 1 :] = [f"and {len(predictions) - _OUTPUTS + 1} more"]
        lines = [
            Line(words, 14, colours.INK, True)
            for prediction in predictions
            for words in wrap(prediction, _TEXT_WIDTH, 14, bold=True, lines=2)
        ]
        has_rows = self._outline.weights[node] > 0
        support = self._outcomes.support(node) if has_rows else "no training rows"
        lines.append(Line(clip(support, _TEXT_WIDTH, 12), 12, "#3d4754"))
        is_cut = bool(self._outline.branches_of(node))
        inner = max(96, *(line.width for line in lines))
        width, height = inner + 2 * _PAD, sum(line.size + 3 for line in lines) + 23

        element, colour = Element("g", {"class": "card"}), self._outcomes.colour(node)
        fill, stroke = (colours.mix(colours.PAPER, colour, share) for share in (0.14, 0.8))
        for shift in (8, 4) if is_cut else ():
            svg.rect(element, shift, shift / 2, width, height - shift, fill, rx=8, stroke=stroke)
        svg.rect(element, 0, 0, width, height, fill, rx=8, stroke=stroke)
        y = _write(element, lines, _PAD, 7)
        if has_rows:
            self._outcomes.draw_bar(element, node, _PAD, y + 3, inner)
        if is_cut:
            rest = counted(int(self._outline.leaves[node]), "leaf", "leaves")
            width += 15 + svg.text(element, width + 15, height / 2 + 4, rest, 11, colours.MUTED)
        return Box(element, width, height)
