"""Lists, search, the chart and the graph: all can be reached, and the user keeps their place."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import settled
from tests.browser.pages import button, cards, choose, go, pane
from trinitas import Memory, Reviews


def test_an_empty_store_says_how_to_begin_and_what_is_written_appears(memory, visit):
    page = visit("")
    expect(page.locator("#view")).to_contain_text("trinitas install")
    assert "token" not in page.url
    memory.store_turn("s", "user", "Where are the invoices kept?")
    expect(cards(page)).to_contain_text(["Where are the invoices kept?"])
    cards(page).click()
    page.locator("#search").focus()
    memory.store_turn("s", "assistant", "In the ledger.")
    expect(page.locator(".turn")).to_have_count(2)
    expect(page.locator("#search")).to_be_focused()

    choose(page, "Reviews")
    Reviews(memory).begin("work", "A review that has stored no memory yet")
    expect(cards(page)).to_contain_text(["no memory yet"])


def test_search_filter_and_bookmark(memory, visit):
    memory.capture("Refunds need approval.", "decision", ["billing"], ns="shop")
    memory.capture("Refunds may be null.", ns="shop")
    memory.capture("Refunds are never blogged about.", ns="blog")
    page = visit("")
    page.keyboard.type("/refun")
    expect(page.locator("#view mark")).to_have_text(["Refunds"] * 3)
    expect(page.locator(".why").first).to_contain_text("refund")
    page.get_by_label("Project").select_option("shop")
    expect(cards(page)).to_have_count(2)
    page.get_by_label("Tag").select_option("billing")
    page.reload()
    expect(cards(page)).to_have_text([re.compile("need approval")])
    expect(page.locator("#search")).to_have_value("refun")
    page.get_by_label("Tag").select_option("")
    page.locator("#search").fill("null")
    expect(cards(page)).to_have_text([re.compile("may be null")])


def test_the_current_search_stays_when_the_pane_is_used(memory, visit):
    old = memory.capture("Refunds over 200 euros need approval.").id
    id = memory.capture("Refunds over 500 euros need approval.", supersedes=old).id
    memory.capture("Drafts are written in Markdown.")
    page = visit(f"memories?q=refunds&id={id}")
    search = page.locator("#search")
    search.fill("drafts")
    pane(page).get_by_role("link", name="200 euros").click()
    expect(pane(page)).to_contain_text("Replaced by")
    expect(search).to_have_value("drafts")
    search.fill("markdown")
    pane(page).get_by_role("link", name="Close").click()
    expect(page).to_have_url(re.compile(r"#/memories\?q=markdown$"))
    expect(page.locator("#view mark")).to_have_text(["Markdown"])


def test_every_open_handoff_review_and_hit_can_be_reached(memory, visit):
    reviews = Reviews(memory)
    memory.handoff("The oldest handoff", "blocked", "It waits.")
    reviews.begin("work", "The oldest review")
    for number in range(105):
        memory.handoff(f"Handoff {number}", "in_progress" if number < 45 else "done", "It goes on.")
    for number in range(42):
        reviews.begin("work", f"Review {number}")
    page = visit("tasks")
    button(page.get_by_role("region", name="Under way"), "Show older").click()
    expect(page.get_by_role("link", name="The oldest handoff")).to_be_visible()
    choose(page, "Reviews")
    for count in (30, 43):
        button(page, "Show older").click()
        expect(cards(page)).to_have_count(count)
    go(page, "memories?q=handoff")
    for count in (80, 106):
        button(page, "Show more").click()
        expect(cards(page)).to_have_count(count)


def test_a_list_is_where_it_was_left(memory, visit):
    for number in range(60):
        memory.store_turn("s", "user", f"Turn number {number}.")
    page = visit("memories")
    button(page, "Show older").click()
    item = page.get_by_role("link", name="Turn number 7.")
    item.evaluate("(element) => element.scrollIntoView({ block: 'center' })")
    place = pytest.approx(item.bounding_box()["y"], abs=2)

    item.click()
    expect(pane(page)).to_contain_text("Turn number 7.")
    page.keyboard.press("Escape")
    expect(item).to_be_focused()
    assert item.bounding_box()["y"] == place

    item.click()
    page.get_by_role("link", name="Show in its session").click()
    expect(page.locator(".target")).to_contain_text("Turn number 7.")
    page.go_back()
    expect(cards(page)).to_have_count(60)
    settled(page)
    assert item.bounding_box()["y"] == place


def test_a_read_only_viewer_says_how_it_searched(model, visit):
    with Memory(embeddings="off") as memory:
        memory.capture("Our dog is a beagle.")
        memory.capture("The office is in Leeds.")
    page = visit("memories?q=dog")
    how = page.locator(".how")
    expect(how).to_contain_text("1 hit, by keywords. Only keywords were searched")
    expect(how).not_to_contain_text("meaning")

    with Memory() as memory:
        memory.search("embed the two")
    with Memory(embeddings="off") as memory:
        memory.capture("Invoice zq81 is overdue.")
    page.locator("#search").fill("which breed is the puppy?")
    expect(how).to_contain_text("by keywords and meaning. 1 memory in the store has no embedding yet")


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("America/New_York", {"2026-03-01": "2026-03-02T04:30Z", "2026-03-20": "2026-03-20T04:30Z"}),
        ("Asia/Kathmandu", {"2026-03-01": "2026-03-01T18:10Z", "2026-03-02": "2026-03-01T18:20Z"}),
    ],
)
def test_the_chart_the_list_and_the_filter_agree_on_days(memory, visit, zone, days):
    """The browser is in another zone than the server. New York's clocks change between its two days."""
    for day, time in days.items():
        memory.store_turn("s", "user", f"Said on {day}.", created_at=time)
    memory.archive(memory.store_turn("t", "user", "In neither.", created_at="2026-03-10T12:00Z").id)
    page = visit("memories", timezone_id=zone)
    expect(page.locator(".chart a")).to_have_count(2)
    for place, day in enumerate(days):
        page.locator(".chart a").nth(place).click()
        expect(page.get_by_label("From")).to_have_value(day)
        expect(cards(page)).to_have_text([re.compile(day)])
        expect(page.locator("[data-day]")).to_have_attribute("data-day", day)


def test_a_large_graph_is_readable_and_can_be_zoomed_and_panned(memory, visit):
    ids = [memory.create(f"A note with a fairly long name, number {number}").id for number in range(100)]
    for number, id in enumerate(ids[1:]):
        memory.link(id, ids[number // 6])
    page = visit("graph")

    def boxes(selector):
        every = page.locator(selector).evaluate_all("(all) => all.map((one) => one.getBoundingClientRect())")
        return [box for box in every if box["width"]]

    def overlap(one, other):
        is_beside = one["right"] <= other["left"] or other["right"] <= one["left"]
        return not (is_beside or one["bottom"] <= other["top"] or other["bottom"] <= one["top"])

    labels = boxes(".canvas text")
    assert len(labels) >= 12
    assert min(box["height"] for box in labels) >= 12
    assert not any(overlap(*pair) for pair in itertools.combinations(labels, 2))
    for _ in range(5):
        button(page, "Zoom in").click()
    assert len(boxes(".canvas text")) == 100

    button(page, "Fit to the window").click()
    start, area = boxes(".canvas circle")[0]["x"], page.locator(".canvas").bounding_box()
    page.mouse.move(area["x"] + 10, area["y"] + 10)
    page.mouse.down()
    page.mouse.move(area["x"] + 110, area["y"] + 10)
    page.mouse.up()
    settled(page)
    assert boxes(".canvas circle")[0]["x"] == pytest.approx(start + 100, abs=1)
    page.locator(".canvas").press("ArrowRight")
    assert boxes(".canvas circle")[0]["x"] == pytest.approx(start + 20, abs=1)
    page.locator(".canvas circle").last.click()
    expect(pane(page)).to_contain_text("fairly long name")


def test_a_graph_whose_centre_is_forgotten_shows_the_rest(memory, visit):
    centre, near, one, other = (memory.create(f"Note {number}").id for number in range(4))
    memory.link(centre, near)
    memory.link(one, other)
    page = visit(f"graph?around={centre}&id={centre}", "--edit")
    expect(page.locator(".canvas text")).to_have_count(2)
    button(page, "Forget").click()
    button(page, "Erase for good").click()
    expect(page.locator("#view")).to_contain_text("has been forgotten")
    expect(page.get_by_role("link", name="note: Note 3")).to_be_visible()
    expect(go(page, f"graph?around={near}").locator("#view")).to_contain_text("has no links")
    expect(page.get_by_role("link", name="note: Note 3")).to_be_visible()


def test_a_graph_names_its_centre_and_stays_in_the_middle_of_a_narrower_window(memory, visit):
    ids = [memory.create(f"A note with a long name, {number}").id for number in range(60)]
    for number, id in enumerate(ids):
        for step in (1, 7, 11):
            memory.link(id, ids[(number + step) % 60])
    centre = memory.create("The centre of it all").id
    memory.link(centre, ids[0])
    page = visit(f"graph?around={centre}")
    expect(page.locator(".canvas [aria-current] g")).not_to_have_class("crowded")

    def from_the_middle():
        dot, area = (page.locator(one).first.bounding_box() for one in (".canvas circle", ".canvas"))
        return dot["x"] - area["x"] - area["width"] / 2

    before = from_the_middle()
    page.set_viewport_size({"width": 390, "height": 800})
    settled(settled(page))
    assert from_the_middle() == pytest.approx(before, abs=2)


def test_a_hits_words_are_in_sight_on_a_narrow_card(memory, visit):
    memory.create("This is about nothing much. " * 9 + "The walrus has toothache. " + "And so on. " * 20)
    page = visit("memories?q=walrus", viewport={"width": 390, "height": 800})
    word, excerpt = (page.locator(one).bounding_box() for one in (".excerpt mark", ".excerpt"))
    assert word["y"] + word["height"] <= excerpt["y"] + excerpt["height"]
