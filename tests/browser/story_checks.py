"""A project's story: its timeline, sessions and files, what agents were told, and what needs a look."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import settled
from tests.browser.pages import button, cards, choose, go, notice, pane
from tests.hosts.events import Session
from tests.repositories import repository
from tests.viewer.shop import did, log_injection, record_session, said
from trinitas import Memory, times


def test_from_the_timeline_to_a_session_and_a_files_past(shop, memory, visit):
    memory.capture("Of another project.", ns="blog")
    page = choose(visit(""), "Timeline")
    expect(page).to_have_url(re.compile(r"#/timeline\?ns=shop$"))
    expect(cards(page)).to_contain_text(["Claude Code", "Codex", "Gemini CLI"])
    for fact in ("a cent off", "fix-rounding", "Both now call", "4be17c2", "test_tax.py"):
        expect(cards(page).first).to_contain_text(fact)
    expect(page.locator("#view")).not_to_contain_text("Of another project.")

    page.get_by_role("link", name="a cent off").click()
    steps = [
        "Told at the start",
        "a cent off",
        "compare",
        "Read",
        "About src/billing/tax.py",
        "119.01 is not",
    ]
    expect(page.locator(".steps > *")).to_contain_text([*steps, "Changed", "Committed", "each line"])
    expect(page.get_by_role("region", name="Summary")).to_contain_text("308 tokens, in 2 injections")

    page.locator(".steps").get_by_role("link", name="tax.py", exact=True).last.click()
    expect(cards(page)).to_contain_text(["Money is kept in cents", "For “Invoices with many lines"])
    page.get_by_role("link", name="For “Invoices").click()
    expect(page.locator(".target")).to_contain_text("Changed")

    choose(page, "Files").get_by_label("File").fill("refunds")
    expect(page.locator(".file-row")).to_have_count(2)
    choose(page, "Timeline").get_by_role("link", name="new-gateway").click()
    expect(cards(page)).to_have_text([re.compile("Move refunds")])


def test_an_early_hit_is_shown_in_its_place_in_a_long_session(memory, visit):
    steps = [said("user", f"Turn {number}.") for number in range(450)]
    steps[130] = said("user", "The walrus is ill.")
    record_session(memory, "long", steps, times.now() - timedelta(days=3))
    page = visit("memories?q=walrus")
    page.get_by_role("link", name="The walrus is ill.").click()
    page.get_by_role("link", name="Show in its session").click()
    expect(page.locator(".target")).to_contain_text("walrus")
    for text in ("Turn 129.", "The walrus is ill.", "Turn 131."):
        expect(page.locator(".steps").get_by_text(text)).to_be_in_viewport()

    button(page, "Show earlier").scroll_into_view_if_needed()
    first = page.locator(".steps").get_by_text("Turn 30.")
    place = first.bounding_box()["y"]
    button(page, "Show earlier").evaluate("(button) => button.click()")
    expect(page.locator(".turn").first).to_contain_text("Turn 0.")
    assert first.bounding_box()["y"] == pytest.approx(place, abs=2)
    for _ in range(3):
        button(page, "Go to the end").click()
        expect(page.get_by_text("Turn 449.")).to_be_in_viewport()
        page.get_by_text("Turn 400.").scroll_into_view_if_needed()
        expect(page.get_by_text("Turn 449.")).not_to_be_in_viewport()


def test_a_reload_deep_in_a_session_keeps_the_place(memory, visit):
    steps = [said("user", f"Turn {number}.") for number in range(350)]
    record_session(memory, "long", steps, times.now() - timedelta(days=3))
    page = visit("session?session=long")
    for _ in range(2):
        button(page, "Show later").click()
        settled(page)
    turn = page.get_by_text("Turn 260.")
    turn.scroll_into_view_if_needed()
    place = turn.bounding_box()["y"]
    page.reload()
    expect(turn).to_be_in_viewport()
    assert turn.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_a_hit_deep_in_a_long_turn_is_highlighted_in_the_window(memory, visit):
    filler = "\n\n".join(f"Paragraph {number} is about nothing much." for number in range(400))
    reply = f"A walrus came by.\n\n{filler}\n\nThe walrus has toothache.\n\n{filler}"
    record_session(memory, "long", [said("user", "Go on."), said("assistant", reply)], times.now())
    page = visit("memories?q=walrus+toothache")
    cards(page).filter(has_text="toothache").get_by_role("link").first.click()
    page.get_by_role("link", name="Show in its session").click()
    expect(page.locator(".steps mark").filter(has_text="toothache")).to_be_in_viewport()


def test_a_silenced_fix_looks_silenced(memory, visit):
    steps = [said("user", "Mend the build."), did("fix", "`make` failed. It passed after `make clean`.")]
    record_session(memory, "one", steps, times.now())
    memory.archive(memory.page(types=["fix"])[0].id)
    fix = visit("session?session=one").locator(".activity")
    expect(fix).to_contain_text("silenced")
    expect(fix.get_by_role("link")).to_have_css("text-decoration-line", "line-through")


def test_going_back_from_a_session_keeps_the_dates(shop, visit):
    page = visit("timeline?ns=shop&since=2020-01-01")
    page.get_by_role("link", name="a cent off").click()
    page.reload()
    page.locator("#view").get_by_role("link", name="Timeline", exact=True).click()
    expect(page).to_have_url(re.compile(r"#/timeline\?ns=shop&since=2020-01-01$"))


def test_a_session_is_named_in_the_log_and_opens_before_it_has_a_turn(shop, memory, visit):
    log_injection(memory, "0f3a77c1-new", times.now(), "SessionStart", 30, [(shop.rule, "briefing")])
    page = visit("told?ns=shop")
    expect(page.locator(".told-session h2")).to_contain_text(["Session 0f3a77c1", "a cent off"])
    page.get_by_role("link", name="Open the session").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Session 0f3a77c1")
    expect(page.locator(".injection")).to_contain_text("Run the migrations")
    record_session(memory, "0f3a77c1-new", [said("user", "Add a region to orders.")], times.now())
    expect(page.locator(".turn")).to_contain_text("Add a region")


def test_one_session_id_in_two_projects_is_two_sessions(memory, visit):
    memory.store_turn("main", "user", "About the shop.", ns="shop")
    turn = memory.store_turn("main", "user", "About the blog.", ns="blog")
    page = visit("timeline?only=sessions")
    expect(cards(page)).to_contain_text(["About the blog.", "About the shop."])
    page.get_by_role("link", name="About the shop.").click()
    expect(page.locator(".turn")).to_have_text([re.compile("About the shop.")])
    go(page, f"session?ns=blog&session=main&id={turn.id}&at={turn.id}")
    expect(page.locator(".turn")).to_have_text([re.compile("About the blog.")])


def test_what_a_hook_told_can_be_corrected_and_silenced(tmp_path, monkeypatch, visit):
    project = repository(tmp_path / "app")
    monkeypatch.chdir(project)
    with Memory() as memory:
        memory.capture("Always deploy on Fridays.", "rule")
        memory.capture("Orders are kept in MongoDB.", "decision")
    told = Session(project, "first").send("SessionStart")
    page = visit("briefing?as=text", "--edit")
    assert page.locator(".exact").text_content() == told

    items = choose(page, "Told to agents").locator(".told-item")
    expect(page.locator(".injection .heading")).to_contain_text(re.compile(r"Told at the start\d+ tokens"))
    expect(items).to_contain_text(["Part of the briefing"] * 2)
    button(items.filter(has_text="Fridays"), "Silence").click()
    expect(items.filter(has_text="Fridays")).to_contain_text("silenced")
    button(items.filter(has_text="MongoDB"), "Correct").click()
    pane(page).get_by_label("Content").fill("Orders are kept in PostgreSQL.")
    button(page, "Save").click()
    expect(notice(page)).to_contain_text("Saved")

    expect(choose(page, "Next briefing").locator(".told-item")).to_have_text([re.compile("PostgreSQL")])
    told = Session(project, "second").send("SessionStart")
    assert "PostgreSQL" in told
    assert "Fridays" not in told


def test_what_needs_a_look_is_settled_side_by_side(shop, memory, visit):
    page = visit("tidy?ns=shop", "--edit")
    expect(cards(page)).to_contain_text(["legacy_rates.py was deleted", "duplicate", "duplicate"])
    stale, repeated, duplicate = (cards(page).filter(has_text=text) for text in ("VAT", "cache", "ledger"))
    earlier, later = (repeated.get_by_role("group", name=name) for name in ("Earlier", "Later"))
    expect(earlier.locator("del")).to_have_text("The")
    expect(later.locator("ins")).to_have_text("the")
    assert earlier.bounding_box()["y"] == later.bounding_box()["y"]

    button(later, "Keep only this").click()
    expect(cards(page)).to_have_count(2)
    button(duplicate.get_by_role("group", name="Later"), "Archive").click()
    expect(cards(page)).to_have_count(1)
    button(page, "Undo").click()
    button(duplicate, "Confirm both").click()
    expect(cards(page)).to_have_count(1)
    button(stale, "Replace…").click()
    pane(page).get_by_label("Content").fill("VAT rates come from the tax service.")
    button(pane(page), "Replace").click()
    expect(notice(page)).to_contain_text("Replaced.")
    expect(settled(page).get_by_text("Nothing needs a look")).to_be_visible()
    assert memory.get(shop.earlier).superseded_by == shop.later
    assert not memory.get(shop.duplicate).archived
    assert memory.get(memory.get(shop.stale).superseded_by).content == "VAT rates come from the tax service."
