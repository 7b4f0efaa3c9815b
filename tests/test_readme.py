"""The code on the README and on the trees page runs, and their links lead somewhere."""

import re

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_samples(page):
    names = {}
    samples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(samples), names)
    return names


def test_readme_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_samples(ROOT / "README.md")
    assert "patients" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "tree.svg").read_text(encoding="utf-8")


def test_trees_page_example():
    names = run_samples(ROOT / "docs" / "trees.md")
    assert names["tree"].score(names["X_test"], names["y_test"]) > 0.85


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
