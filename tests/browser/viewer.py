"""The viewer in a real browser. `scripts/browser` runs this."""

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import chromium
from trinitas.reasoning.reviews import Reviews

MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, view):
    """No page may log an error, break its content security policy, or ask another site for anything."""
    context, trouble = browser.new_context(viewport={"width": 1400, "height": 900}), []

    def open_page(*flags):
        viewer, page = view(*flags), context.new_page()
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(viewer.base) or trouble.append(request.url))
        page.goto(viewer.link)
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.fixture
def shop(memory):
    old = memory.capture("Refunds over 200 euros need approval.", "decision", ns="shop")
    memory.capture(
        "Refunds over 500 euros need approval.", "decision", ["billing"], ns="shop", supersedes=old.id
    )
    memory.capture("Drafts are written in Markdown.", ns="blog")
    for role, text in (("user", "Who handles refunds?"), ("assistant", "The finance team.")):
        memory.store_turn("s1", role, text, ns="shop", created_at="2020-03-14T12:00:00Z")
    return memory


def cards(page):
    return page.locator("#view a.card")


def test_an_empty_store_says_how_to_begin(visit):
    page = visit()
    expect(page.locator("#view")).to_contain_text("trinitas install")
    assert "token" not in page.url


def test_search_filter_and_bookmark(shop, visit):
    page = visit()
    expect(cards(page)).to_have_count(4)
    page.keyboard.type("/refun")
    expect(page.locator("#view mark").first).to_have_text("Refunds")
    expect(page.locator(".why").first).to_contain_text("refund")
    page.locator("#facets").get_by_text("billing").click()
    expect(cards(page)).to_have_count(1)
    page.reload()
    expect(cards(page)).to_contain_text(["500 euros"])
    expect(page.locator("#q")).to_have_value("refun")

    page.get_by_role("link", name="Memories").click()
    page.get_by_label("Namespace").select_option("blog")
    expect(cards(page)).to_have_count(1)
    page.get_by_label("Namespace").select_option("shop")
    expect(cards(page)).to_have_count(3)
    page.get_by_label("to", exact=True).fill("2021-01-01")
    expect(cards(page)).to_have_count(2)
    page.go_back()
    page.locator(".chart a").last.click()
    expect(cards(page)).to_have_count(1)


def test_by_keyboard_to_a_memory_and_what_it_replaced(shop, visit):
    page = visit()
    expect(cards(page)).to_have_count(4)
    page.keyboard.type("/euros")
    expect(cards(page)).to_have_count(1)
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    pane = page.locator("#detail")
    expect(pane).to_be_focused()
    expect(pane.get_by_role("button", name="Edit")).to_have_count(0)
    pane.get_by_text("200 euros").click()
    expect(pane).to_contain_text("Replaced by")
    pane.get_by_role("link", name="Graph").click()
    expect(page.locator(".graph circle")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(pane).to_be_hidden()


def test_edit_pin_and_forget(shop, visit):
    page = visit("--edit")
    pane = page.locator("#detail")
    page.get_by_text("Drafts are").click()
    pane.get_by_role("button", name="Edit").click()
    pane.get_by_label("content").fill("Drafts are written in AsciiDoc.")
    pane.get_by_role("button", name="Save").click()
    expect(pane).to_contain_text("Version 1")
    pane.get_by_role("button", name="Pin").click()
    expect(pane.get_by_role("button", name="Unpin")).to_be_visible()
    (edited,) = shop.page(ns="blog")
    assert (edited.content, edited.pinned) == ("Drafts are written in AsciiDoc.", True)
    pane.get_by_role("button", name="Forget").click()
    pane.get_by_role("button", name="Erase for good").click()
    expect(cards(page)).to_have_count(3)
    assert shop.page(ns="blog") == []


def test_stored_markup_is_text_in_every_view(memory, visit):
    note = memory.create(
        MARKUP, "decision", title=MARKUP, tags=[MARKUP], metadata={MARKUP: MARKUP}, ns=MARKUP
    )
    memory.link(memory.create_task(MARKUP).id, note.id, MARKUP)
    memory.store_turn(MARKUP, "user", MARKUP, speaker=MARKUP)
    reviews = Reviews.over(memory)
    review = reviews.begin("work", MARKUP)
    reviews.submit(review.id, review.pending[0], [{"severity": "low", "summary": MARKUP}])
    page = visit("--edit")
    for name, sign in [
        ("Decisions", "h3"),
        ("Tasks", ".board"),
        ("Reviews", ".finding"),
        ("Graph", ".graph"),
        ("Conversations", "p"),
    ]:
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator(f"#view {sign}").first).to_contain_text("<script>")
    cards(page).click()
    page.locator(".turn").click()
    expect(page.locator("#detail .text")).to_have_text(MARKUP)
    page.locator("#q").fill(MARKUP)
    expect(page.locator("#view mark").first).to_be_visible()
    assert page.evaluate("window.ran") is None and page.locator("body script, #view img").count() == 0


def test_light_and_dark(visit):
    page = visit()

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    assert background() == light
