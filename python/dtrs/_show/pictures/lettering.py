"""Measuring, clipping and wrapping what a picture says."""

import unicodedata
from functools import cache

ELLIPSIS = "…"

# The advances of printable ASCII in Helvetica and its metric twins, in hundredths of an em.
_REGULAR = (
    28, 28, 36, 56, 56, 89, 67, 19, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56,
    56, 56, 28, 28, 58, 58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72, 78,
    67, 78, 72, 67, 61, 72, 67, 94, 67, 67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28, 56,
    56, 22, 22, 50, 22, 83, 56, 56, 56, 56, 33, 50, 28, 56, 50, 72, 50, 50, 50, 33, 26, 33, 58,
)  # fmt: skip
_BOLD = (
    28, 33, 47, 56, 56, 89, 72, 24, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56,
    56, 56, 33, 33, 58, 58, 58, 61, 98, 72, 72, 72, 72, 67, 61, 78, 72, 28, 56, 72, 61, 83, 72, 78,
    67, 78, 72, 67, 61, 72, 67, 94, 67, 67, 61, 33, 28, 33, 58, 56, 33, 56, 61, 56, 61, 56, 33, 61,
    61, 28, 28, 56, 28, 89, 61, 61, 61, 61, 39, 56, 33, 61, 56, 78, 56, 56, 50, 39, 28, 39, 58,
)  # fmt: skip

# XML cannot hold some of these, and the others would break a line or reverse what follows.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE = set("\ufffe\uffff\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def visible(text: str) -> str:
    """Spell out control characters as Python does, and leave every script as it is."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if c in _UNSAFE or unicodedata.category(c) in _UNSAFE_CATEGORIES else c
        for c in text
    )


def measure(text: str, size: float, bold: bool = False) -> float:
    """Return the width that a line is given. Viewers fit it to that, whatever fonts they have."""
    return sum(_advance(character, bold) for character in text) * size / 100


@cache
def _advance(character: str, bold: bool) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in "WF" or character == ELLIPSIS:
        return 100
    base = ord(unicodedata.normalize("NFD", character)[0])
    if 32 <= base < 127:
        return (_BOLD if bold else _REGULAR)[base - 32]
    if unicodedata.bidirectional(character) == "AL":  # Joined Arabic letters are narrow.
        return 48 if bold else 44
    if character == "·":
        return 28
    typical = 70 if character.isupper() else 56
    return typical + 4 if bold else typical


def _fitting(text: str, width: float, size: float, bold: bool) -> int:
    """Count the leading characters that fit."""
    for count, character in enumerate(text):
        width -= measure(character, size, bold)
        if width < -1e-6:
            return count
    return len(text)


def clip(text: str, width: float, size: float, bold: bool = False) -> str:
    """Shorten a line to a width, from the middle: long names often differ only at their ends."""
    if _fitting(text, width, size, bold) == len(text):
        return text
    room = width - measure(ELLIPSIS, size)
    head = _fitting(text, room * 0.6, size, bold)
    tail = _fitting(text[::-1], room * 0.4, size, bold)
    return text[:head] + ELLIPSIS + text[len(text) - tail :]


def wrap(text: str, width: float, size: float, bold: bool = False, lines: int = 3) -> list[str]:
    """Break a text into at most so many lines, between list items or words where it can."""
    done: list[str] = []
    while len(done) < lines - 1 and (end := _fitting(text, width, size, bold)) < len(text):
        breaks = [
            text.rfind(", ", 0, end + 1) + 1,
            text.rfind(" ", 0, end + 1),
            max(text.rfind(mark, 0, end) for mark in "_-/") + 1,
        ]
        end = next((at for at in breaks if at > end / 3), max(end, 1))
        done.append(text[:end])
        text = text[end:].removeprefix(" ")
    return [*done, clip(text, width, size, bold)]
