"""The main screens in Firefox, wide and narrow. The other files here go into the details, in Chromium."""

import contextlib

import pytest
from marionette_driver.keys import Keys

from tests.browser.firefox import Firefox
from tests.browser.usability_checks import OUT_OF_REACH
from tests.viewer.shop_lessons import DRAFTS, teach

ENTRIES = "nav[aria-label=Screens] a"
CONTENTS = {
    "Lessons": DRAFTS,
    "Does it pay?": "Over time",
    "Timeline": "Invoices with many lines",
    "Files": "tax.py",
    "Told to agents": "Never edit a migration",
    "Next briefing": "migrations on staging",
    "Memories": "cannot drift apart",
    "Decisions": "Money is kept in cents",
    "Pinned": "migrations on staging",
    "Archived": "Friday deploy freeze",
    "Graph": "Money is kept in cents",
    "Needs a look": "legacy_rates.py",
    "Tasks": "Fix VAT rounding",
    "Reviews": "fails on existing rows",
    "Sync": "trinitas sync setup",
}
"""Something of the shop's on each screen. Any other screen in the menu must only be drawn without a fault."""


@pytest.fixture
def firefox(view, tmp_path, monkeypatch):
    """It names the viewers' fixture so that it is closed before those stop."""
    with contextlib.closing(Firefox(tmp_path, monkeypatch)) as browser:
        yield browser


@pytest.mark.parametrize("width", [1400, 500])
def test_the_screens_a_search_and_an_edit(shop, memory, view, firefox, width):
    teach(memory)
    firefox.driver.set_window_rect(width=width, height=900)
    firefox.driver.navigate(view("--edit").link)
    firefox.find("#view h1")
    is_narrow = firefox.run("return document.querySelector('.menu').checkVisibility()")
    assert is_narrow == (width == 500)

    names = firefox.texts(ENTRIES)
    assert CONTENTS.keys() <= set(names)
    for name in names:
        if is_narrow:
            firefox.click("button", "Menu")
        firefox.click(ENTRIES, name)
        firefox.find("#view h1")
        assert firefox.run("return document.title").startswith(name)
        assert CONTENTS.get(name, "") in firefox.texts("#view")[0], name
        assert firefox.texts("#view .warning[role=alert]") == [], name
        assert firefox.run(f"return ({OUT_OF_REACH})()") == [], name

    firefox.find("main").send_keys("/")
    firefox.driver.get_active_element().send_keys("whole cents")
    firefox.find("#view mark", "cents")
    firefox.settle()
    firefox.click("#view article a", "Money is kept in cents")
    firefox.find("#pane .content strong", "half up")
    firefox.click("#pane button", "Edit")
    firefox.find("#pane textarea").send_keys(" Always.")
    firefox.click("#pane button", "Save")
    firefox.find("#pane .content", "Always.")
    assert "Always." in memory.get(shop.decision).content

    firefox.click("#pane button", "Forget")
    firefox.find("dialog[open] button", "Keep it").send_keys(Keys.ESCAPE)
    firefox.until(lambda: not firefox.texts("dialog"), "Escape closes the dialog")
    firefox.click("#pane button", "Forget")
    firefox.click("dialog[open] button", "Erase for good")
    firefox.find("[aria-label=Notices]", "Erased")
    assert shop.decision not in [one.id for one in memory.page(types=["decision"])]
    assert firefox.errors() == []

    # Each kind of error would have been seen.
    firefox.run("""console.error("logged");
        import("./data.js").then(({ whileBusy }) => whileBusy(null));
        document.body.setAttribute("style", "color: red");""")
    signs = ("logged", "is not a function", "Content-Security-Policy")
    firefox.until(lambda: all(sign in str(firefox.errors()) for sign in signs), "errors are seen")
