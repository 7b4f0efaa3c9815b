"""Nodes by their rate of one class, the event."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from dtrs._model import TreeView
from dtrs._show.numbers import rate
from dtrs._show.pictures import colours, svg
from dtrs._show.pictures.lettering import clip
from dtrs._show.pictures.outcomes import ClassOutcomes, Stripes

_RAMP_STEPS = 30
_RAMP_STEP = 5
# The overall rate is at least this far up the scale, so that rates below it differ in shade too.
_LEAST_OVERALL_SHADE = 0.25


class EventOutcomes(ClassOutcomes):
    """The darker a node, the higher its rate. The darkest has the highest in the picture."""

    has_numeric_headlines = True

    def __init__(
        self, tree: TreeView, names: list[list[str]], shown: list[int], event: int
    ) -> None:
        super().__init__(tree, names, [])
        self._event = event
        self._overall, self._highest = self._rate(0), max(map(self._rate, shown))

    def headlines(self, node: int) -> list[str]:
        return [rate(self._rate(node)) if self._weights[node] else "n/a"]

    def support(self, node: int) -> list[str]:
        return [super().summary(node), f"{rate(self.share(node))} of all"]

    def summary(self, node: int) -> str:
        return f"{rate(self._rate(node))} of {self._size(node)}"

    def decision(self, node: int) -> str:
        return f"predict {super().headlines(node)[0]}"

    def is_flagged(self, node: int) -> bool:
        return self._first_class(node) == self._event

    def conclusion(self, node: int) -> str:
        event, predicted = self._names[0][self._event], super().headlines(node)[0]
        return f"{predicted} ({event}: {self.summary(node)})"

    def fill(self, node: int) -> str:
        return colours.sequential(self._shade(self._rate(node)))

    def split_fill(self, node: int) -> str:
        return self.fill(node)

    def draw_bar(self, parent: Element, node: int, x: float, y: float, width: float) -> None:
        svg.rect(parent, x, y, width, 5, colours.PAPER)
        svg.rect(parent, x, y, self._rate(node) * width, 5, colours.EVENT)

    def draw_legend(self, parent: Element, y: float, width: float, size: float) -> float:
        name = clip(self._names[0][self._event], width - 30 * size, size, bold=True)
        x = svg.MARGIN + 12 + svg.text(parent, svg.MARGIN, y, f"Rate of {name}", size, bold=True)
        x += 8 + svg.text(parent, x, y, "0%", size)
        for step, share in enumerate(np.linspace(0, 1, _RAMP_STEPS)):
            colour = colours.sequential(self._shade(share * self._highest))
            svg.rect(parent, x + _RAMP_STEP * step, y - 0.8 * size, _RAMP_STEP + 0.5, size, colour)
        x += _RAMP_STEP * _RAMP_STEPS + 8
        x += 16 + svg.text(parent, x, y, rate(self._highest), size)
        svg.text(parent, x, y, f"all rows: {rate(self._overall)}", size, colours.MUTED)
        return y

    def _rate(self, node: int) -> float:
        return float(self._value_of(node)[0, self._event])

    def _shade(self, value: float) -> float:
        if not self._highest:
            return 0.0
        middle = max(self._overall / self._highest, _LEAST_OVERALL_SHADE)
        return float(np.interp(value, [0, self._overall, self._highest], [0, middle, 1]))

    def _stripes(self, shares: NDArray[Any]) -> Stripes:
        share = float(shares[self._event])
        stripes = [(colours.OTHER, 1 - share), (colours.EVENT, share)]
        return [(colour, part) for colour, part in stripes if part > 1e-9]
