"""Every screen by keyboard, in a narrow window, in both themes, and as axe sees it."""

import re

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.browser.chromium import settled
from tests.browser.pages import button, cards, choose, go, pane, start_editing
from tests.viewer.shop import screens

PHONE = {"width": 340, "height": 700}

# The controls that are cut off at the side, or are not drawn. What the menu or the pane covers is left out.
OUT_OF_REACH = """() => [...document.querySelectorAll(".work :is(a, button, input, select, textarea)")]
    .filter((one) => getComputedStyle(one).visibility === "visible" && !one.closest("svg"))
    .filter((one) => {
        const { left, right, width } = one.getBoundingClientRect();
        return !width || left < 0 || right > innerWidth;
    }).map((one) => one.outerHTML)"""


def serious_findings(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    found = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")["violations"]
    return [
        (one["id"], node["html"][:200], node["failureSummary"])
        for one in found
        if one["impact"] in ("serious", "critical")
        for node in one["nodes"][:3]
    ]


@pytest.mark.parametrize("look", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE}])
def test_every_screen_is_accessible_and_fits(shop, memory, visit, look):
    page = visit("", "--edit", **look)
    problems = {}

    def check(name):
        problems[name] = serious_findings(settled(page)) + page.evaluate(OUT_OF_REACH)

    for name, place in screens(shop).items():
        go(page, place)
        check(name)
    button(page, "Forget").click()
    check("forgetting")
    button(page, "Keep it").click()
    start_editing(page).fill("Mine.")
    memory.update(shop.decision, content="Theirs.")
    button(page, "Save").click()
    expect(page.locator(".conflict")).to_be_focused()
    check("editing")
    button(page, "Keep theirs").click()
    page.context.clear_cookies()
    expect(page.get_by_role("dialog", name="Sign in")).to_be_visible()
    check("signing in again")
    page.reload()
    check("signing in")
    assert {name: found for name, found in problems.items() if found} == {}


def test_the_menu_of_a_narrow_window_has_every_control(memory, visit):
    memory.capture("Of the shop.", ns="shop", tags=["billing"])
    memory.capture("Of the blog.", ns="blog")
    page = visit("", viewport=PHONE)

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    button(page, "Menu").click()
    assert serious_findings(page) == []
    button(page, "Light or dark").click()
    page.get_by_label("Project").select_option("shop")
    choose(page, "Memories").get_by_label("Tag").select_option("billing")
    page.get_by_text("Of the shop.").click()
    pane(page).get_by_role("link", name="Close").click()
    expect(page.get_by_role("link", name="Of the shop.")).to_be_focused()
    page.reload()
    settled(page)
    assert background() != light


def test_the_focus_stays_where_the_keyboard_works(memory, visit):
    for number in range(45):
        memory.store_turn("s", "user", f"Turn {number}.", created_at=f"{1981 + number}-06-01T12:00Z")
    page = visit("memories", "--edit")
    since = page.get_by_label("From")
    since.focus()
    for key in "03012024":
        page.keyboard.press(key)
        expect(settled(page).get_by_label("From")).to_be_focused()
    expect(since).to_have_value("2024-03-01")
    expect(cards(page)).to_have_count(2)
    page.get_by_label("Out of use too").press("Space")
    expect(settled(page).get_by_label("Out of use too")).to_be_focused()

    button(go(page, "memories"), "Show older").press("Enter")  # the button goes with the last page
    expect(cards(page)).to_have_count(45)
    assert page.evaluate("document.activeElement.closest('main') !== null")

    for key in ("/", "ArrowDown", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(pane(page)).to_be_focused()
    button(page, "Edit").press("Enter")
    expect(pane(page).get_by_label("Content")).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.type(" jk/")
    button(page, "Save").press("Enter")
    expect(pane(page).locator(".content")).to_have_text("Turn 43. jk/")
    assert page.evaluate("document.activeElement.closest('#pane') !== null")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Turn 43. jk/", exact=True)).to_be_focused()


def test_in_a_narrow_window_the_keyboard_gets_past_the_pane_and_the_menu(memory, visit):
    id = memory.capture("Refunds need approval.").id
    page = visit(f"memories?id={id}", viewport=PHONE)
    menu, search = button(page, "Menu"), page.locator("#search")
    page.keyboard.press("/")
    expect(search).to_be_focused()
    expect(pane(page)).to_have_count(0)

    menu.press("Enter")
    page.get_by_role("link", name="Tasks", exact=True).press("Enter")
    expect(page.get_by_role("heading", name="Tasks")).to_be_visible()
    expect(menu).to_be_focused()
    for key, focused in (("Escape", menu), ("/", search)):
        menu.press("Enter")
        page.get_by_role("link", name="Graph", exact=True).press(key)
        expect(menu).to_have_attribute("aria-expanded", "false")
        expect(focused).to_be_focused()


def held_back(page, name):
    """Return a list that gathers the page's calls of one name. Each waits until it is continued."""
    calls = []
    page.route(f"**/api/{name}*", lambda route: calls.append(route))
    return calls


def release(page, calls):
    while calls:
        calls.pop().continue_()
    page.unroute_all()


def test_what_needs_a_look_stays_while_the_page_looks_further_back(memory, visit):
    for text in ["An old twin."] * 2 + [f"Note {number}." for number in range(100)] + ["A new twin."] * 2:
        memory.create(text, ns="shop")
    page = visit("tidy?ns=shop")
    calls = held_back(page, "concerns")
    page.get_by_role("link", name="Look further back").click()
    expect(page.get_by_role("status", name="Progress")).to_contain_text("Comparing the notes")
    expect(cards(page)).to_contain_text(["A new twin."])
    release(page, calls)
    expect(cards(page)).to_have_count(2)


def test_slow_work_shows_progress_and_the_page_goes_on(memory, visit):
    id = memory.capture("Refunds need approval.").id
    page = visit("memories", "--edit")
    progress = page.get_by_role("status", name="Progress")
    expect(progress).to_be_empty()

    calls = held_back(page, "concerns")
    page.get_by_role("link", name="Needs a look").click()
    expect(progress).to_contain_text(re.compile(r"Comparing the notes…\d+ s"))
    assert serious_findings(page) == []
    page.get_by_role("link", name="Memories", exact=True).click()
    cards(page).click()
    expect(pane(page)).to_contain_text("Refunds need approval.")
    release(page, calls)
    expect(progress).to_be_empty()

    calls = held_back(page, "found")
    page.locator("#search").press_sequentially("approval", delay=200)
    assert len(calls) <= 3  # of a browser's six connections
    release(page, calls)
    expect(page.locator("#view mark")).to_have_text(["approval"])
    expect(settled(page).locator(".why")).to_contain_text("approval")

    button(go(page, f"memories?id={id}"), "Forget").click()
    settled(page)
    calls = held_back(page, "forget")
    button(page, "Erase for good").click()
    expect(page.get_by_role("dialog").get_by_role("status", name="Progress")).to_contain_text("Erasing")
    release(page, calls)
    expect(page.get_by_role("dialog")).to_have_count(0)

    calls = held_back(page, "revision")
    page.reload()
    expect(progress).to_contain_text("Working")
    release(page, calls)
    expect(page.locator("#search")).to_be_visible()
