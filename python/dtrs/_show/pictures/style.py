"""The sizes of type and cards in each layout, in pixels."""

from typing import Literal, NamedTuple, TypeAlias

Layout: TypeAlias = Literal["right", "down"]


class Style(NamedTuple):
    name: float  # A split's feature, and a leaf's class or value.
    rate: float  # A leaf's event rate.
    text: float  # Counts, the legend and footnotes.
    label: float  # A branch's condition.
    note: float  # What else takes a branch.
    label_lines: int
    label_width: float  # The widest that a label's text may be.
    text_width: float  # The widest that a card's text may be.
    pad: float
    is_centred: bool  # Narrow cards centre their lines, and a split has no bar.


STYLES: dict[Layout, Style] = {
    "right": Style(
        name=14,
        rate=17,
        text=12,
        label=12,
        note=10,
        label_lines=4,
        label_width=136,
        text_width=170,
        pad=11,
        is_centred=False,
    ),
    "down": Style(
        name=18,
        rate=28,
        text=15,
        label=16,
        note=14,
        label_lines=4,
        label_width=210,
        text_width=240,
        pad=7,
        is_centred=True,
    ),
}
