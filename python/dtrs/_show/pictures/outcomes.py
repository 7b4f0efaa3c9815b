"""What nodes predict, in words and colours. With several outputs, colours follow the first."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model import TreeView
from dtrs._model.wording import literal
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.lettering import (
    amount,
    clip,
    counted,
    digits_between,
    measure,
    percent,
    rounded,
)

# Colours with their shares of a whole.
Stripes: TypeAlias = list[tuple[str, float]]

_HINTED_CLASSES = 12
_CACHED_VALUES = 64


class Outcomes(ABC):
    def __init__(self, tree: TreeView) -> None:
        self._value_of = lru_cache(_CACHED_VALUES)(tree.value_of)
        self._weights = tree.weighted_n_node_samples

    @abstractmethod
    def predictions(self, node: int) -> list[str]:
        """Word each output's prediction."""

    @abstractmethod
    def support(self, node: int) -> str:
        """Say how many rows stand behind a prediction."""

    @abstractmethod
    def details(self, node: int) -> list[str]:
        """Give a node's value exactly."""

    @abstractmethod
    def colour(self, node: int) -> str:
        """Return the colour of a node's prediction."""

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
    def draw_legend(self, parent: Element, y: float, width: float) -> float:
        """Explain the colours from the baseline `y` down, and return the last baseline."""


class Classes(Outcomes):
    def __init__(self, tree: TreeView, names: list[list[str]], ends: list[int]) -> None:
        super().__init__(tree)
        self._names = names
        count = len(names[0])
        self._coloured = list(range(count))
        if count > len(colours.CLASSES):
            # More colours could not be told apart, so they go to the classes that stand out.
            won = np.zeros(count)
            for end in ends:
                shares = self._value_of(end)[0]
                won[shares.argmax()] += shares.max() * self._weights[end]
            ranked = np.lexsort((-self._value_of(0)[0, :count], -won))
            self._coloured = sorted(ranked[: len(colours.CLASSES)].tolist())
        self._colours = dict(zip(self._coloured, colours.CLASSES, strict=False))

    def predictions(self, node: int) -> list[str]:
        pairs = zip(self._names, self._value_of(node), strict=True)
        return [names[shares.argmax()] for names, shares in pairs]

    def support(self, node: int) -> str:
        shares = ", ".join(percent(shares.max()) for shares in self._value_of(node))
        return f"{shares} of {amount(self._weights[node])}"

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
        return self._colours.get(int(self._value_of(node)[0].argmax()), colours.OTHER)

    def stripes(self, node: int) -> Stripes:
        return self._stripes(self._value_of(node)[0])

    def stripes_of(self, targets: NDArray[Any]) -> Stripes:
        return self._stripes(np.bincount(targets, minlength=len(self._names[0])) / len(targets))

    def draw_bar(self, parent: Element, node: int, x: float, y: float, width: float) -> None:
        stripes = self.stripes(node)
        if self.colour(node) == colours.OTHER:  # The winner must not merge with the other greys.
            won = float(self._value_of(node)[0].max())
            rest = (colours.OTHER, max(0.0, stripes[-1][1] - won))
            stripes = [(colours.MUTED, won), *stripes[:-1], rest]
        for colour, share in stripes:
            svg.rect(parent, x, y, share * width, 5, colour)
            x += share * width

    def draw_legend(self, parent: Element, y: float, width: float) -> float:
        entries = [(self._names[0][code], colour) for code, colour in self._colours.items()]
        if rest := len(self._names[0]) - len(entries):
            entries.append((counted(rest, "other class", "other classes"), colours.OTHER))
        x = 0.0
        for name, colour in entries:
            name = clip(name, 240, 12)
            if x and x + 16 + measure(name, 12) > width:
                x, y = 0, y + 19
            svg.rect(parent, svg.MARGIN + x, y - 10, 11, 11, colour, rx=3)
            x += 32 + svg.text(parent, svg.MARGIN + x + 16, y, name, 12)
        return y

    def _stripes(self, shares: NDArray[Any]) -> Stripes:
        stripes = [(colour, float(shares[code])) for code, colour in self._colours.items()]
        stripes.append((colours.OTHER, 1 - sum(share for _, share in stripes)))
        return [stripe for stripe in stripes if stripe[1] > 1e-9]


class Quantities(Outcomes):
    def __init__(self, tree: TreeView, shown: list[int]) -> None:
        super().__init__(tree)
        values = np.array([self._value_of(node)[:, 0] for node in shown])
        self._digits = list(map(digits_between, values.min(0), values.max(0)))
        self._low, self._high = float(values[:, 0].min()), float(values[:, 0].max())
        self._overall = float(self._value_of(0)[0, 0])

    def predictions(self, node: int) -> list[str]:
        return list(map(rounded, self._value_of(node)[:, 0], self._digits))

    def support(self, node: int) -> str:
        return counted(self._weights[node], "row")

    def details(self, node: int) -> list[str]:
        return [f"value: {', '.join(map(literal, self._value_of(node)[:, 0]))}"]

    def colour(self, node: int) -> str:
        return self._colour(self._value_of(node)[0, 0])

    def stripes(self, node: int) -> Stripes:
        return [(self.colour(node), 1.0)]

    def stripes_of(self, targets: NDArray[Any]) -> Stripes:
        return [(self._colour((targets / len(targets)).sum()), 1.0)]

    def draw_bar(self, parent: Element, node: int, x: float, y: float, width: float) -> None:
        svg.rect(parent, x, y + 1.5, width, 2, colours.RULE)
        centre = x + 4 + (width - 8) * self._position(self._value_of(node)[0, 0])
        svg.add(parent, "circle", cx=centre, cy=y + 2.5, r=4, fill=self.colour(node))

    def draw_legend(self, parent: Element, y: float, width: float) -> float:
        low, high, overall = (
            rounded(value, self._digits[0]) for value in (self._low, self._high, self._overall)
        )
        x = svg.MARGIN + 8 + svg.text(parent, svg.MARGIN, y, low, 12)
        for step, share in enumerate(np.linspace(0, 1, 30)):
            colour = self._colour(self._low * (1 - share) + self._high * share)
            svg.rect(parent, x + 4 * step, y - 9, 4.5, 10, colour)
        x += 144 + svg.text(parent, x + 128, y, high, 12)
        svg.text(parent, x, y, f"all rows: {overall}", 12, colours.MUTED)
        return y

    def _position(self, value: float) -> float:
        spread = self._high / 2 - self._low / 2
        return min(1.0, max(0.0, (value / 2 - self._low / 2) / spread)) if spread else 0.5

    def _colour(self, value: float) -> str:
        """Grey is the value of all rows, and each side of it has its own scale."""
        reach = abs((self._high if value > self._overall else self._low) / 2 - self._overall / 2)
        return colours.diverging((value / 2 - self._overall / 2) / reach if reach else 0.0)
