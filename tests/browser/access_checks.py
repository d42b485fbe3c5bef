"""Signing in, on this machine and on a team's server."""

import contextlib
import json
import time

from playwright.sync_api import expect

from tests.browser.pages import button, cards, choose, notice, pane, start_editing
from tests.browser.usability_checks import PHONE, serious_findings
from tests.clients import run
from tests.network import free_port
from tests.remote.providers import Refusal, Standard
from tests.viewer.shop import log_injection
from trinitas import Memory, times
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
    expect(from_a_bookmark.get_by_role("alert")).to_contain_text("link was refused")
    expect(browse(f"{viewer.base}/").get_by_role("alert", include_hidden=True)).to_be_empty()
    sign_in(from_a_bookmark, token)
    expect(cards(from_a_bookmark)).to_contain_text(["Mondays"])


def test_a_teams_server_shows_each_caller_what_they_may_see(memory, listen, browse):
    id = memory.capture("Of the shop.", ns="shop").id
    memory.capture("Of the payroll.", ns="payroll")
    access = Access(memory)
    reader, writer = access.create("reader", ["shop"], True), access.create("writer", ["shop"], False)
    page = browse(listen("--http", "0").url("http").replace("/mcp", "/viewer/?token=wrong"))
    expect(page.get_by_role("dialog")).to_contain_text("token was refused")
    page.goto(page.url.partition("/viewer")[0] + "/viewer")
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


def test_a_person_signs_on_at_the_provider_and_is_told_when_the_login_ends(memory, listen, browse):
    def sign_on():
        button(page, "Sign in with your team's account").click()

    def let_the_token_expire():
        old = provider.token(exp=int(time.time()) - 120)
        login = json.loads(page.evaluate("sessionStorage.login")) | {"access_token": old}
        page.evaluate("login => sessionStorage.login = JSON.stringify(login)", login)

    def refuse(asked):
        raise Refusal("access_denied", "<b>Not in the team</b>")

    id, port = memory.capture("Of the shop.", ns="shop").id, free_port()
    memory.capture("Of the payroll.", ns="payroll")
    with contextlib.closing(Standard()) as provider:
        provider.more_claims, site = {"groups": ["web"]}, f"http://127.0.0.1:{port}"
        listen(
            "--http",
            str(port),
            env=provider.settings(public_url=f"{site}/mcp", oauth_groups='{"web": ["shop"]}'),
        )
        stray = browse(f"{site}/viewer/?code=stray&state=other", color_scheme="dark", viewport=PHONE)
        expect(stray.get_by_role("dialog")).to_contain_text("not started in this tab")
        assert (serious_findings(stray), provider.count("/token")) == ([], 0)

        page = browse(f"{site}/viewer/#/memories?id={id}", provider)
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("Use a token")
        assert serious_findings(page) == []
        provider.check_request = refuse
        sign_on()
        expect(dialog).to_contain_text("<b>Not in the team</b>")
        del provider.check_request
        sign_on()
        expect(pane(page)).to_contain_text("Of the shop.")
        expect(page.get_by_label("Project").locator("option")).to_have_text(["All projects", "shop"])
        assert page.url == f"{site}/viewer/#/memories?id={id}"

        let_the_token_expire()
        page.reload()
        start_editing(page).fill("Of our shop.")
        assert provider.count("/token") == 2
        provider.grants.clear()
        let_the_token_expire()
        expect(page.get_by_role("dialog", name="Your login has ended")).to_contain_text(
            "invalid refresh token"
        )
        assert serious_findings(page) == []
        sign_on()
        expect(dialog).to_have_count(0)
        button(page, "Save").click()
        expect(notice(page)).to_contain_text("Saved")
        assert memory.get(id).content == "Of our shop."

        choose(page, "Decisions").locator("#search").fill("a search that the next person should not find")
        choose(page, "Memories")
        button(page, "Sign out").click()
        expect(page.get_by_role("dialog", name="Sign in")).to_be_visible()
        assert (provider.grants, page.evaluate("sessionStorage.length"), page.context.cookies()) == (
            {},
            0,
            [],
        )
        sign_on()
        button(page, "Sign out").click()
        assert [asked.get("prompt") for asked in provider.asked] == [None, None, None, "login"]
        button(page, "Use a token").click()
        sign_in(page, Access(memory).create("t", ["payroll"], True))
        expect(cards(page)).to_contain_text(["Of the payroll."])


def test_through_a_local_viewer_sessions_have_names_and_changes_are_undone(
    memory, listen, view, browse, project, tmp_path, monkeypatch
):
    team = tmp_path / "team"
    server = listen("--http", "0", env={"TRINITAS_HOME": str(team), "TRINITAS_DB": str(team / "memory.db")})
    monkeypatch.setenv("TRINITAS_NS", "shop")
    with Memory(team / "memory.db") as theirs:
        id = theirs.capture("Refunds need approval.").id
        theirs.store_turn("s", "user", "Speed up the orders page.")
        login = {"TRINITAS_TOKEN": Access(theirs).create("ann", ["shop"], read_only=False)}
        log_injection(memory, "s", times.now(), "SessionStart", 40, [(id, "briefing")])
        page = browse(view("--url", server.url("http"), "--edit", env=login).link + "#/told?ns=shop")
        expect(page.locator(".told-session h2")).to_have_text("Speed up the orders page.")
        button(page, "Silence").click()
        expect(notice(page)).to_contain_text("Archived")
        assert theirs.get(id).archived
        button(notice(page), "Undo").click()
        expect(notice(page)).to_contain_text("Undone")
        assert not theirs.get(id).archived
