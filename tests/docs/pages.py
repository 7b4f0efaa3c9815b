"""The pages of the manual, and the fenced blocks on them."""

import re
from typing import NamedTuple

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(
    r"^```(\w*)\n(.*?)^```\n(?:\n```(?:text|sql)\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE
)


class Block(NamedTuple):
    language: str
    code: str
    output: str | None  # A block of text or SQL that follows with no prose between.
    line: int
    part: int  # How many second-level headings come before it.


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(*match.groups(), *(text.count(mark, 0, match.start(2)) for mark in ("\n", "\n## ")))
        for match in FENCED.finditer(text)
    ]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)
