"""Fixtures for the viewer's tests in a real browser. `scripts/suite browser` runs the `*_checks.py` files."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import chromium, settled
from tests.viewer import shop as made_up

PATIENCE_MS = 60_000
EXPECTED_REFUSAL = r"Failed to load resource: .* status of (401|404|409)"


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture
def browse(browser, view, listen):
    """Opens an address. No page may log an error, break its security policy, or call another site.

    It names the servers' fixtures so that its pages are closed before those stop.
    """
    contexts, trouble = [], []

    def open_page(url, provider=None, **options):
        options = {
            "viewport": {"width": 1400, "height": 900},
            "locale": "en-US",
            "timezone_id": "UTC",
        } | options
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page, site = contexts[-1].new_page(), re.match(r"\w+://[^/]+/", url)[0]
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        sites = (site, provider.url) if provider else site
        page.on("request", lambda request: request.url.startswith(sites) or trouble.append(request.url))
        page.goto(url)
        return settled(page)

    yield open_page
    for context in contexts:
        context.close()
    assert [one for one in trouble if not re.match(EXPECTED_REFUSAL, one)] == []


@pytest.fixture
def visit(browse, view):
    """Starts a viewer with some flags, and opens one of its screens."""

    def open_screen(place, *flags, cwd=None, **options):
        return browse(view(*flags, cwd=cwd).link + (f"#/{place}" if place else ""), **options)

    return open_screen


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The made-up shop, with the viewer started in its folder."""
    monkeypatch.setenv("TRINITAS_NS", made_up.NS)
    made = made_up.furnish(tmp_path / "shop")
    monkeypatch.chdir(made.folder)
    return made
