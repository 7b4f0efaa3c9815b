"""The tutorial's code runs, and prints what the page says."""

import doctest
import re

from tests.support import ROOT


def test_tutorial():
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```pycon\n(.*?)```", page, flags=re.DOTALL))
    session = doctest.DocTestParser().get_doctest(code, {}, "tutorial", None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
    assert results.attempted and not results.failed
