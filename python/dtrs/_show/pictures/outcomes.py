"""What nodes predict, in words and colours. With several outputs, colours follow the first."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model import TreeView
from dtrs._model.wording import literal
from dtrs._show.node_summary import confidences
from dtrs._show.numbers import amount, counted, digits_between, percent, rounded
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.lettering import clip, measure

# Colours with their shares of a whole.
Stripes: TypeAlias = list[tuple[str, float]]

_HINTED_CLASSES = 12
_CACHED_VALUES = 64


class Outcomes(ABC):
    """The parts of a picture that differ between classification and regression."""

    has_numeric_headlines = False

    def __init__(self, tree: TreeView) -> None:
        self._tree = tree
        self._value_of = lru_cache(_CACHED_VALUES)(tree.value_of)
        self._weights = tree.counts.weights

    @abstractmethod
    def headlines(self, node: int) -> list[str]:
        """Word what a leaf says first, for each output."""

    @abstractmethod
    def support(self, node: int) -> list[str]:
        """Say how many rows stand behind a leaf's headlines."""

    def summary(self, node: int) -> str:
        """Say in one line what reaches a split."""
        if self._tree.counts.is_weighted:
            return self._size(node)
        return counted(self._weights[node], "row")

    def _size(self, node: int) -> str:
        """Word what a share is of: a bare number of rows, or a weight."""
        size = amount(self._weights[node])
        return f"weight {size}" if self._tree.counts.is_weighted else size

    def decision(self, node: int) -> str:
        """Word a leaf's prediction, if its headlines do not."""
        return ""

    def is_flagged(self, node: int) -> bool:
        """Return whether a leaf's decision should stand out."""
        return False

    def conclusion(self, node: int) -> str:
        """Word a leaf within a sentence."""
        return f"{', '.join(self.headlines(node))} ({', '.join(self.support(node))})"

    def share(self, node: int) -> float:
        """Return a node's share of the training rows."""
        return float(self._weights[node] / self._weights[0])

    @abstractmethod
    def details(self, node: int) -> list[str]:
        """Give a node's value exactly."""

    @abstractmethod
    def fill(self, node: int) -> str:
        """Return the colour of a leaf's card."""

    def split_fill(self, node: int) -> str:
        return colours.PAPER

    @abstractmethod
    def stripes(self, node: int) -> Stripes:
        """Return the colours of a node's training rows."""

    @abstractmethod
    def stripes_of(self, targets: NDArray[Any]) -> Stripes:
        """Return the colours of some rows, given their first output."""

    @abstractmethod
    def draw_bar(self, parent: Element, node: int, x: float, y: float, width: float) -> None:
        """Draw a node's value as a thin bar."""

    @abstractmethod
    def draw_legend(self, parent: Element, y: float, width: float, size: float) -> float:
        """Explain the colours from the baseline `y` down, and return the last baseline."""


class ClassOutcomes(Outcomes):
    def __init__(self, tree: TreeView, names: list[list[str]], ends: list[int]) -> None:
        """`ends` are the drawn nodes that have no drawn children."""
        super().__init__(tree)
        self._value_of = lru_cache(_CACHED_VALUES)(self._real_rates)
        self._names = names
        n_classes = len(names[0])
        coloured = list(range(n_classes))
        if n_classes > len(colours.CLASSES):
            # More colours could not be told apart, so they go to the classes that stand out.
            rows_predicted = np.zeros(n_classes)
            for end in ends:
                index = self._first_class(end)
                rows_predicted[index] += self._value_of(end)[0, index] * self._weights[end]
            ranked = np.lexsort((-self._value_of(0)[0, :n_classes], -rows_predicted))
            coloured = sorted(ranked[: len(colours.CLASSES)].tolist())
        self._colours = dict(zip(coloured, colours.CLASSES, strict=False))

    def headlines(self, node: int) -> list[str]:
        (indices,) = self._tree.class_indices([node])
        return [names[index] for names, index in zip(self._names, indices, strict=True)]

    def support(self, node: int) -> list[str]:
        shares = ", ".join(map(percent, confidences(self._tree, node)))
        return [f"{shares} of {self._size(node)}"]

    def details(self, node: int) -> list[str]:
        lines = []
        outputs = zip(self._names, self._value_of(node), strict=True)
        for output, (names, shares) in enumerate(outputs):
            prefix = f"output {output}, " if len(self._names) > 1 else ""
            ranked = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
            for code in ranked[:_HINTED_CLASSES]:
                rows = f"{shares[code] * self._weights[node]:,.12g}"
                lines.append(f"{prefix}{names[code]}: {rows} ({shares[code]:.2%})")
            if rest := len(ranked[_HINTED_CLASSES:]):
                lines.append(f"and {counted(rest, 'rarer class', 'rarer classes')}")
        return lines

    def colour(self, node: int) -> str:
        return self._colours.get(self._first_class(node), colours.OTHER)

    def fill(self, node: int) -> str:
        """The surer a leaf is of its class, the deeper its colour."""
        even = 1 / len(self._names[0])
        sureness = np.interp(confidences(self._tree, node)[0], [even, 1], [0.1, 0.45])
        return colours.mix(colours.PAPER, self.colour(node), float(sureness))

    def stripes(self, node: int) -> Stripes:
        return self._stripes(self._value_of(node)[0])

    def stripes_of(self, targets: NDArray[Any]) -> Stripes:
        return self._stripes(np.bincount(targets, minlength=len(self._names[0])) / len(targets))

    def draw_bar(self, parent: Element, node: int, x: float, y: float, width: float) -> None:
        stripes = self.stripes(node)
        if (
            self.colour(node) == colours.OTHER
        ):  # The node's class must not merge with the other greys.
            confidence = confidences(self._tree, node)[0]
            *coloured, (_, grey_share) = stripes
            rest = (colours.OTHER, max(0.0, grey_share - confidence))
            stripes = [(colours.MUTED, confidence), *coloured, rest]
        for colour, share in stripes:
            svg.rect(parent, x, y, share * width, 5, colour)
            x += share * width

    def draw_legend(self, parent: Element, y: float, width: float, size: float) -> float:
        entries = [(self._names[0][code], colour) for code, colour in self._colours.items()]
        if rest := len(self._names[0]) - len(entries):
            entries.append((counted(rest, "other class", "other classes"), colours.OTHER))
        x = 0.0
        for name, colour in entries:
            name = clip(name, 20 * size, size)
            if x and x + size + 4 + measure(name, size) > width:
                x, y = 0, y + size + 7
            svg.rect(parent, svg.MARGIN + x, y - size + 2, size - 1, size - 1, colour, rx=3)
            x += size + 20 + svg.text(parent, svg.MARGIN + x + size + 4, y, name, size)
        return y

    def _real_rates(self, node: int) -> NDArray[np.float64]:
        """Return the classes' shares of a node's rows, with a row for each output."""
        rates = np.concatenate(self._tree.counts.rates_of(node))
        return np.asarray(self._tree.by_output(rates[np.newaxis])[0])

    def _first_class(self, node: int) -> int:
        """Return the index of the class that a node predicts for the first output."""
        return int(self._tree.class_indices([node])[0, 0])

    def _stripes(self, shares: NDArray[Any]) -> Stripes:
        stripes = [(colour, float(shares[code])) for code, colour in self._colours.items()]
        stripes.append((colours.OTHER, 1 - sum(share for _, share in stripes)))
        return [(colour, share) for colour, share in stripes if share > 1e-9]


class NumericOutcomes(Outcomes):
    has_numeric_headlines = True

    def __init__(self, tree: TreeView, shown: list[int]) -> None:
        super().__init__(tree)
        values = np.array([self._value_of(node)[:, 0] for node in shown])
        self._digits = list(map(digits_between, values.min(0), values.max(0)))
        self._low, self._high = float(values[:, 0].min()), float(values[:, 0].max())
        self._overall = float(self._value_of(0)[0, 0])

    def headlines(self, node: int) -> list[str]:
        return list(map(rounded, self._value_of(node)[:, 0], self._digits))

    def support(self, node: int) -> list[str]:
        return [self.summary(node)]

    def details(self, node: int) -> list[str]:
        return [f"value: {', '.join(map(literal, self._value_of(node)[:, 0]))}"]

    def colour(self, node: int) -> str:
        return self._colour(self._value_of(node)[0, 0])

    def fill(self, node: int) -> str:
        return colours.mix(colours.PAPER, self.colour(node), 0.4)

    def stripes(self, node: int) -> Stripes:
        return [(self.colour(node), 1.0)]

    def stripes_of(self, targets: NDArray[Any]) -> Stripes:
        return [(self._colour((targets / len(targets)).sum()), 1.0)]

    def draw_bar(self, parent: Element, node: int, x: float, y: float, width: float) -> None:
        svg.rect(parent, x, y + 1.5, width, 2, colours.PAPER)
        centre = x + 4 + (width - 8) * self._position(self._value_of(node)[0, 0])
        svg.add(parent, "circle", cx=centre, cy=y + 2.5, r=4, fill=self.colour(node))

    def draw_legend(self, parent: Element, y: float, width: float, size: float) -> float:
        low, high, overall = (
            rounded(value, self._digits[0]) for value in (self._low, self._high, self._overall)
        )
        x = svg.MARGIN + 8 + svg.text(parent, svg.MARGIN, y, low, size)
        for step, share in enumerate(np.linspace(0, 1, 30)):
            colour = self._colour(self._low * (1 - share) + self._high * share)
            svg.rect(parent, x + 4 * step, y - size + 3, 4.5, size - 2, colour)
        x += 144 + svg.text(parent, x + 128, y, high, size)
        svg.text(parent, x, y, f"all rows: {overall}", size, colours.MUTED)
        return y

    def _position(self, value: float) -> float:
        """Place a value between the lowest, at 0, and the highest. Halves cannot overflow."""
        spread = self._high / 2 - self._low / 2
        return min(1.0, max(0.0, (value / 2 - self._low / 2) / spread)) if spread else 0.5

    def _colour(self, value: float) -> str:
        """Grey is the value of all rows, and each side of it has a scale to itself."""
        reach = abs((self._high if value > self._overall else self._low) / 2 - self._overall / 2)
        return colours.diverging((value / 2 - self._overall / 2) / reach if reach else 0.0)
