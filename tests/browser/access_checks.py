"""Signing in, on this machine and on a team's server."""

from playwright.sync_api import expect

from tests.browser.pages import button, cards, choose, notice, pane, start_editing
from tests.clients import run
from trinitas.access import Access


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    button(page, "Sign in").click()


def test_a_new_token_can_be_entered_and_the_draft_survives(memory, view, browse):
    id = memory.capture("We deploy on Tuesdays.").id
    viewer = view("--edit")
    page = browse(f"{viewer.link}#/memories?id={id}")
    start_editing(page).fill("We deploy on Mondays.")
    token = Access(memory).rotate()
    sign_in(page, "a-wrong-one")
    expect(page.get_by_role("dialog")).to_contain_text("not accepted")
    sign_in(page, token)
    button(page, "Save").click()
    expect(notice(page)).to_contain_text("Saved")
    assert memory.get(id).content == "We deploy on Mondays."
    assert token not in str(page.context.cookies())

    from_a_bookmark = browse(f"{viewer.link}#/memories")  # with the old token, and no cookie
    sign_in(from_a_bookmark, token)
    expect(cards(from_a_bookmark)).to_contain_text(["Mondays"])


def test_a_teams_server_shows_each_caller_what_they_may_see(memory, listen, browse):
    id = memory.capture("Of the shop.", ns="shop").id
    memory.capture("Of the payroll.", ns="payroll")
    access = Access(memory)
    reader, writer = access.create("reader", ["shop"], True), access.create("writer", ["shop"], False)
    page = browse(listen("--http", "0").url("http").replace("/mcp", "/viewer"))
    sign_in(page, reader)
    expect(page.get_by_label("Project").locator("option")).to_have_text(["All projects", "shop"])
    choose(page, "Memories").get_by_text("Of the shop.").click()
    expect(pane(page)).to_contain_text("Of the shop.")
    expect(button(page, "Edit")).to_have_count(0)

    button(page, "Sign out").click()
    sign_in(page, writer)
    start_editing(page).fill("Of our shop.")
    button(page, "Save").click()
    expect(cards(page)).to_contain_text(["Of our shop."])
    assert memory.get(id).content == "Of our shop."
    assert page.context.cookies() == []
    assert run("token", "revoke", "writer").returncode == 0
    expect(page.get_by_role("dialog", name="Sign in")).to_be_visible()
