"""SVG elements. ElementTree does the escaping, so a user's text never becomes markup."""

import math
from collections.abc import Iterable
from copy import deepcopy
from xml.etree.ElementTree import Element, SubElement, tostring

from dtrs._show.pictures.colours import INK, MUTED, PAPER
from dtrs._show.pictures.lettering import measure, visible, wrap

MARGIN = 24
_FONTS = "Helvetica, Arial, 'Liberation Sans', Arimo, 'DejaVu Sans', sans-serif"


def add(parent: Element, tag: str, **attributes: str | float) -> Element:
    """Append an element. `stroke_width` stands for stroke-width, and `class_` for class."""
    return SubElement(
        parent,
        tag,
        {
            name.rstrip("_").replace("_", "-"): value if isinstance(value, str) else short(value)
            for name, value in attributes.items()
        },
    )


def short(number: float) -> str:
    return f"{number:.2f}".rstrip("0").removesuffix(".")


def points(xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join(f"{short(x)},{short(y)}" for x, y in zip(xs, ys, strict=True))


def ticks(lowest: float, highest: float) -> list[float]:
    """Return round numbers for an axis that takes in a range. `lowest` is zero or less."""
    highest = highest if highest - lowest > 1e-300 else 1.0
    least = highest / 6 - lowest / 6
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    first = math.floor(lowest / step + 1e-9)  # Rounding alone adds no negative tick.
    return [step * index for index in range(first, math.ceil(highest / step) + 1)]


def rect(
    parent: Element, x: float, y: float, w: float, h: float, fill: str, **more: str | float
) -> Element:
    return add(parent, "rect", x=x, y=y, width=w, height=h, fill=fill, **more)


def line(
    parent: Element, x1: float, y1: float, x2: float, y2: float, stroke: str, **more: str | float
) -> Element:
    return add(parent, "line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **more)


def text(
    parent: Element,
    x: float,
    y: float,
    words: str,
    size: float,
    fill: str = INK,
    *,
    bold: bool = False,
    align: float = 0,
) -> float:
    """Write a line on the baseline `y`, and return its width. `align` is its share left of `x`."""
    width = measure(words, size, bold)
    element = add(parent, "text", x=x - align * width, y=y, font_size=size, fill=fill)
    element.attrib |= {"textLength": short(width), "lengthAdjust": "spacingAndGlyphs"}
    if bold:
        element.set("font-weight", "bold")
    if "  " in words or words != words.strip():
        element.set("xml:space", "preserve")
    element.text = words
    return width


def move(element: Element, x: float, y: float) -> None:
    element.set("transform", f"translate({short(x)} {short(y)})")


def hint(element: Element, lines: list[str]) -> None:
    """Set what is shown under the pointer."""
    add(element, "title").text = "\n".join(map(visible, lines))


def heading(parent: Element, title: str, notes: list[str], width: float, size: float = 12) -> float:
    """Write a title and notes in the top left corner, and return the last baseline."""
    y, group = MARGIN - 6.0, add(parent, "g", class_="title")
    for words in wrap(visible(title), width, 1.5 * size, bold=True):
        y += 1.5 * size + 4
        text(group, MARGIN, y, words, 1.5 * size, bold=True)
    y += 3
    for note in notes:
        for words in wrap(note, width, size):
            y += size + 5
            text(parent, MARGIN, y, words, size, MUTED)
    return y


def document(parts: list[Element], width: float, height: float, title: str) -> Element:
    width, height = round(width), round(height)
    root = Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "width": str(width),
            "height": str(height),
            "viewBox": f"0 0 {width} {height}",
            "font-family": _FONTS,
            "text-rendering": "geometricPrecision",
            "aria-label": visible(title),
        },
    )
    rect(root, 0, 0, width, height, PAPER)  # Dark notebooks would otherwise hide the text.
    root.extend(parts)
    return root


def without_title(drawing: Element) -> Element:
    """Return a document less its title and the room for it, for a page that has its own heading."""
    root = deepcopy(drawing)
    (title,) = root.iterfind(".//g[@class='title']")
    top = round(float(title[-1].attrib["y"]))
    title.clear()
    height = int(root.attrib["height"]) - top
    root.attrib |= {"height": str(height), "viewBox": f"0 {top} {root.attrib['width']} {height}"}
    return root


def markup(root: Element) -> str:
    return tostring(root, encoding="unicode")
