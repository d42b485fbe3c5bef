"""The system's Chromium, kept off the network."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

_OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextlib.contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Install Chromium, or name it in $CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


def settled(page):
    """Wait until the page has drawn its address, and all that it asked for."""
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    page.wait_for_selector("html:not([data-busy])", state="attached")
    return page
