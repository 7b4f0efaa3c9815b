"""Every sample in the manual and in the docstrings runs, and prints what is shown.

A page's blocks run in order and share their names, in a new folder that holds customers.csv, and
bank-full.csv for a page that reads it. Of shell blocks, the `dtrs` commands run. `...` in an output
stands for any text.
"""

import doctest
import importlib
import re
import runpy
import shlex
import shutil

import matplotlib.pyplot as plt
import pytest

import dtrs
from benchmarks.tables import DATA
from dtrs.cli._commands import run
from tests.docs.pages import PAGES, blocks, for_each
from tests.support import ROOT

# What may be on a page without being run.
INERT = {"", "text", "sql", "json", "toml", "rust", "mermaid"}
CAMPAIGN = DATA / "raw" / "bank-full.csv"
SOURCES = sorted((ROOT / "python").rglob("*.py"))


def assert_shown(shown, printed):
    def tidy(text):
        return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())

    if shown:
        is_match = doctest.OutputChecker().check_output(
            tidy(shown), tidy(printed), doctest.ELLIPSIS
        )
        assert is_match, f"The page shows\n{shown}\nbut the sample prints\n{printed}"


def run_session(session):
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    results = runner.run(session, out=report.append, clear_globs=False)
    assert results.attempted and not results.failed, "".join(report)


def commands(block):
    """Yield each `dtrs` command of a shell block, and the output below it."""
    code = block.code.replace("\\\n", "")
    if block.language == "console":
        pairs = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE)
    else:
        pairs = [(line, "") for line in code.splitlines()]
    for line, shown in pairs:
        if line.startswith("dtrs "):
            yield shlex.split(line, comments=True)[1:], shown


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "customers.py"), run_name="__main__")
    plt.switch_backend("agg")
    yield
    plt.close("all")


@for_each([page for page in PAGES if any(block.language not in INERT for block in blocks(page))])
def test_page(page, folder, capsys):
    skipped_parts = {block.part for block in blocks(page) if CAMPAIGN.name in block.code}
    if skipped_parts and CAMPAIGN.exists():
        shutil.copy(CAMPAIGN, ".")
        skipped_parts.clear()
    names = {"__name__": "__main__"}
    for block in blocks(page):
        if block.part in skipped_parts:
            continue
        capsys.readouterr()
        if block.language == "python":
            exec(compile("\n" * block.line + block.code, page, "exec"), names)
            assert_shown(block.output, capsys.readouterr().out)
        elif block.language == "pycon":
            parser = doctest.DocTestParser()
            session = parser.get_doctest(block.code, names, page.name, str(page), block.line)
            run_session(session)
            names = session.globs
        elif block.language in ("console", "sh"):
            for arguments, shown in commands(block):
                status, printed = run(arguments), capsys.readouterr()
                assert status == 0, printed.err
                assert_shown(shown, printed.out)
        else:
            assert block.language in INERT
    if skipped_parts:
        pytest.skip("the other parts passed; one needs the tables in ../shared/data")


@pytest.mark.parametrize(
    "source",
    [source for source in SOURCES if ">>> " in source.read_text(encoding="utf-8")],
    ids=lambda source: source.name,
)
def test_docstrings(source):
    parts = source.relative_to(ROOT / "python").with_suffix("").parts
    module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
    sessions = [session for session in doctest.DocTestFinder().find(module) if session.examples]
    assert sessions
    for session in sessions:
        run_session(session)


def test_every_public_name_but_load_has_an_example():
    assert [name for name in dtrs.__all__ if ">>> " not in getattr(dtrs, name).__doc__] == ["load"]
