"""A headless browser, which opens files from disk."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="package")
def tab():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(offline=True, viewport={"width": 1400, "height": 900})
        browser.close()


@pytest.fixture
def browse(tab, tmp_path):
    """Open the page that a function writes, which must raise no error and ask for no other file."""
    path, events = tmp_path / "page.html", []

    def record(event):
        events.append(getattr(event, "url", event))

    def open_page(write):
        write(path)
        tab.emulate_media(media="screen")
        tab.set_viewport_size({"width": 1400, "height": 900})
        tab.goto(path.as_uri())
        return tab

    for name in ("pageerror", "request", "console"):
        tab.on(name, record)
    yield open_page
    for name in ("pageerror", "request", "console"):
        tab.remove_listener(name, record)
    assert events == [path.as_uri()]
