"""HTML elements. ElementTree does the escaping, so a user's text never becomes markup."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from dtrs._show.pictures.lettering import visible


class Cell(NamedTuple):
    text: str
    remark: str = ""  # In small print, below the text.
    bar: float | None = None  # The share of the cell's width to underline.
    joint: str = ""  # A word before which the text had best be broken into lines.


def add(parent: Element, tag: str, text: str = "", kind: str = "") -> Element:
    """Append an element, whose class is `kind`."""
    element = SubElement(parent, tag, {"class": kind} if kind else {})
    element.text = visible(text)
    return element


def add_table(
    parent: Element, header: Sequence[str], rows: Iterable[Sequence[str | Cell]], kind: str
) -> None:
    """Append a table, each of whose rows is headed by its first cell."""
    table = add(add(parent, "div", kind="scrolls"), "table", kind=kind)
    head = add(add(table, "thead"), "tr")
    for name in header:
        add(head, "th", name).set("scope", "col")
    body = add(table, "tbody")
    for row in rows:
        line = add(body, "tr")
        for position, given in enumerate(row):
            cell = Cell(given) if isinstance(given, str) else given
            element = add(line, "td" if position else "th", cell.text)
            if cell.joint:
                _keep_parts_together(element, cell.joint)
            if not position:
                element.set("scope", "row")
            if cell.bar is not None:
                add(element, "span", kind="bar").set("style", f"--share:{cell.bar:.1%}")
            if cell.remark:
                add(element, "small", cell.remark)


def _keep_parts_together(element: Element, joint: str) -> None:
    first, *others = (element.text or "").split(f" {joint} ")
    element.text = ""
    for part in (first, *(f"{joint} {other}" for other in others)):
        add(element, "span", part, "part").tail = " "
