"""The manual's links lead somewhere, and its generated parts are up to date."""

import re

import dtrs
from benchmarks import chart
from tests.docs.pages import PAGES, for_each, prose
from tests.support import ROOT
from tools import api_reference, docstrings


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@for_each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_api_reference_is_current():
    written = api_reference.PAGE.read_text(encoding="utf-8")
    assert written == api_reference.render(), "Run python tools/api_reference.py"


def test_docstrings_are_current():
    files = docstrings.render().items()
    stale = [path.name for path, source in files if path.read_text(encoding="utf-8") != source]
    assert stale == [], "Run python tools/docstrings.py"


def test_api_reference_has_every_public_name():
    written = api_reference.PAGE.read_text(encoding="utf-8")
    assert [name for name in [*dtrs.__all__, *dtrs.tree.__all__] if f"{name}(" not in written] == []


def test_chart_is_current():
    written = chart.CHART.read_text(encoding="utf-8")
    assert written == chart.render(), "Run python -m benchmarks.chart"
