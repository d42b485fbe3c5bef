"""Ways to find things on the viewer's page, and to move about it."""

from tests.browser.chromium import settled


def cards(page):
    return page.locator("#view article")


def pane(page):
    return page.locator("#pane")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def notice(page):
    return page.get_by_role("status", name="Notices")


def choose(page, screen):
    """Click a screen's name in the side bar."""
    page.get_by_role("navigation", name="Screens").get_by_role("link", name=screen, exact=True).click()
    return settled(page)


def go(page, place):
    page.evaluate("(hash) => { location.hash = hash; dispatchEvent(new Event('hashchange')); }", f"#/{place}")
    return settled(page)


def start_editing(page):
    button(pane(page), "Edit").click()
    return pane(page).get_by_label("Content")
