"""The Sync screen, and what cards and the pane say of whose a memory is and who can see it."""

import time

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import settled
from tests.browser.pages import button, cards, go, notice, pane
from tests.browser.usability_checks import OUT_OF_REACH, PHONE, serious_findings
from tests.repositories import git
from tests.sync.machines.driver import Machine
from tests.sync.team import teams
from tests.sync.team.conftest import clones  # noqa: F401
from trinitas.memory.lessons import choices
from trinitas.sync.machines import setup, sync


@pytest.fixture
def ann(clones, tmp_path):  # noqa: F811
    """A user in conflict with their desktop and with Bob, who has also forgotten a rule of theirs."""
    ann, bob = clones
    for memory, name in ((ann, "Ann"), (bob, "Bob")):
        git(teams.root(memory), "config", "user.name", name)
    key = setup.start(ann.store, tmp_path / "carried", name="laptop").key
    desktop = Machine(tmp_path / "desktop", tmp_path / "carried", key)
    note = ann.capture("Refunds over 500 need approval.").id
    decision = ann.capture("The cache is Redis.", "decision").id
    rule = ann.capture("Never push on Fridays.", "rule").id
    choices.change(ann.store, rule, choices.Change(shared=True))
    teams.exchange(ann, bob)
    for memory in (ann, desktop.memory):
        sync.sync(memory)
    for memory, id, text in (
        (ann, note, "Refunds over 200 need approval."),
        (desktop.memory, note, "Refunds over 300 need a lead's approval."),
        (ann, decision, "The cache is Memcached."),
        (bob, decision, "The cache is Valkey."),
    ):
        time.sleep(0.005)
        memory.update(id, content=text)
    bob.forget(rule, confirm=True)
    teams.exchange(ann, bob)
    for memory in (desktop.memory, ann):
        sync.sync(memory)
    desktop.memory.close()
    return ann


@pytest.fixture
def open_as(ann, visit):
    def open_screen(place, *flags, **options):
        return visit(place, "--db", ann.settings.db, *flags, cwd=teams.root(ann), **options)

    return open_screen


def side(page, name):
    return page.get_by_role("group", name=name)


def test_a_conflict_is_settled_either_way_or_merged_and_that_is_undone(ann, open_as):
    page = open_as("sync", "--edit")
    expect(side(page, "Your machine desktop")).to_contain_text("In use")
    expect(side(page, "This machine, laptop").locator("ins")).to_have_text(["200"])
    for name, text in (
        ("This machine, laptop", "Refunds over 200 need approval."),
        ("Bob", "The cache is Valkey."),
    ):
        button(side(page, name), "Keep this").click()
        expect(cards(page)).to_have_count(1)
        assert text in teams.current(ann)
        button(notice(page), "Undo").click()
        expect(cards(page)).to_have_count(2)

    button(cards(page).filter(has_text="Valkey"), "Write a merged text…").click()
    expect(page.get_by_label("Merged text")).to_be_focused()
    page.get_by_label("Merged text").fill("Valkey, and Memcached for pages.")
    button(page, "Keep this text").click()
    expect(notice(page)).to_contain_text("The next sync-export passes it on.")
    expect(page.locator("#view")).to_contain_text("1 edited")
    assert "Valkey, and Memcached for pages." in teams.current(ann)


def test_it_says_what_happened_and_who_sees_what(ann, open_as):
    page = open_as(f"tidy?ns={ann.ns}")
    page.get_by_role("link", name="Settle those under Sync").click()
    expect(button(settled(page), "Keep this")).to_have_count(0)
    expect(page.locator("#view")).to_contain_text("Your rule was forgotten in the folder")
    page.get_by_role("link", name="Never push on Fridays.").click()
    expect(pane(page)).to_contain_text("this copy stays yours")

    go(page, "memories")
    expect(cards(page).filter(has_text="In the team's folder")).to_contain_text(["by Bob"])
    page.get_by_label("Author").select_option("The repository")
    expect(cards(page)).to_have_count(1)
    cards(page).get_by_role("link").click()
    for words in ("Bob", "So says its file", "Your other machines", "Everyone who has the repository"):
        expect(pane(page)).to_contain_text(words)


def test_with_no_sync_it_says_how_to_begin(memory, visit):
    page = visit(f"sync?id={memory.capture('Mine.').id}")
    expect(page.get_by_role("heading", name="Not set up")).to_have_count(2)
    expect(pane(page)).to_contain_text("Only this machine.")


@pytest.mark.parametrize("look", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE}])
def test_it_is_accessible_and_fits(open_as, look):
    page = open_as("sync", "--edit", **look)
    button(page, "Write a merged text…").first.click()
    assert serious_findings(settled(page)) + page.evaluate(OUT_OF_REACH) == []


def test_the_dropped_side_can_be_had_even_after_the_choice_was_exported(ann, open_as):
    page = open_as("sync", "--edit")
    button(side(page, "Bob"), "Keep this").click()
    expect(cards(page)).to_have_count(1)
    teams.publish(ann)
    button(notice(page), "Undo").click()
    expect(notice(page)).to_contain_text("The conflict stays settled")
    expect(cards(settled(page))).to_have_count(1)
    cards(go(page, "decisions")).click()
    button(pane(page), "Use this text").click()
    expect(pane(page).locator(".content")).to_have_text("The cache is Memcached.")
