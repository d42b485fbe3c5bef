"""Turns and tools while a team's server is away, has moved, or stands behind a proxy that refuses some."""

# ruff: noqa: F811
import os
import time

import pytest

from tests.clients import run
from tests.endpoints import reply
from tests.hosts.events import Session
from tests.remote.test_audience import TOKEN, hook, join, kept_here, shop, team  # noqa: F401
from trinitas.events import spool
from trinitas.events.event import Batch, Event
from trinitas.git import project
from trinitas.hooks import backends, destination
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

PAGE = b"<html><h1>No</h1></html>"


@pytest.fixture(autouse=True)
def _patient_hooks(monkeypatch):
    monkeypatch.setattr(backends, "SERVER_TIMEOUT_SECONDS", 30)
    monkeypatch.setattr("trinitas.remote.forgetting.HOOK_SECONDS", 30)
    monkeypatch.setattr(destination, "DRAIN_SECONDS", 30)


class Gate:
    """Stands in for a server. It answers with `fault` while a turn `is_refused`, and keeps the others."""

    def __init__(self, endpoint, fault, is_refused=lambda text: "POISON" in text):
        self.fault, self.is_refused, self.turns = fault, is_refused, []
        self.url = endpoint(self._answer).url

    def _answer(self, request):
        texts = [turn["content"] for turn in request.body["params"]["arguments"].get("turns", [])]
        if self.is_refused(" ".join(texts)):
            return self.fault
        self.turns += texts
        return reply(body={"result": {"structuredContent": {"items": []}}})


def say(folder, id, *texts):
    session = Session(folder, id)
    for text in texts:
        session.say("user", text)
    hook(session, "Stop")


def start_a_session(folder):
    return hook(Session(folder, os.urandom(4).hex()), "SessionStart")


def refusal(text):
    return reply(body={"result": {"isError": True, "content": [{"text": text}]}})


@pytest.mark.parametrize(
    "fault",
    [reply(413, PAGE), reply(403, PAGE), reply(500), refusal("Bad turn."), lambda handler: None],
    ids=["too large", "a firewall", "a crash", "invalid", "a reset"],
)
def test_a_refused_turn_holds_up_no_other_and_is_not_lost(endpoint, shop, home, fault):
    gate = Gate(endpoint, fault)
    join(gate.url, shop)
    say(shop, "one", "First", "Second", "POISON", "Third", "Fourth")
    say(shop, "two", "Later")
    assert gate.turns == ["First", "Second", "Third", "Fourth", "Later"]
    assert "Tell the user" in start_a_session(shop)
    (held,) = home.glob("hooks/spool-*/*")
    assert str(held) in (home / "hooks/last-error.txt").read_text()

    gate.is_refused = lambda text: False
    start_a_session(shop)
    assert "POISON" not in gate.turns  # not every hook tries it
    os.utime(held, (0, time.time() - spool.HOLD_SECONDS - 1))
    assert "Tell the user" not in start_a_session(shop)
    assert gate.turns[-1] == "POISON"
    assert list(home.glob("hooks/spool-*/*")) == []


@pytest.mark.parametrize("fault", [reply(503), reply(401), reply(403, PAGE), refusal("It is read-only.")])
def test_a_server_that_takes_nothing_leaves_the_spool_as_it_is(endpoint, shop, home, fault):
    gate = Gate(endpoint, fault, lambda text: True)
    join(gate.url, shop)
    say(shop, "one", "First", "Second")
    say(shop, "two", "Third")
    assert [file.suffix for file in home.glob("hooks/spool-*/*")] == [".json"] * 2
    gate.is_refused = lambda text: False
    start_a_session(shop)
    assert gate.turns == ["First", "Second", "Third"]


@pytest.mark.slow
def test_a_batch_that_is_too_slow_to_send_is_split(endpoint, shop, monkeypatch):
    gate = Gate(endpoint, lambda handler: time.sleep(2), lambda text: len(text) > 70_000)
    join(gate.url, shop)
    monkeypatch.setattr(backends, "SERVER_TIMEOUT_SECONDS", 1)
    say(shop, "one", "Очень долго. " * 4000, "Тоже долго. " * 4000)
    start_a_session(shop)
    assert len(gate.turns) == 2


@pytest.mark.slow
def test_a_real_server_behind_a_limit_of_one_megabyte_gets_all_that_fits(team, endpoint, shop, home):
    def limit(request):
        return (
            reply(413, PAGE) if int(request.headers["content-length"]) > 1 << 20 else team._pass_on(request)
        )

    url, fits = f"{endpoint(limit).url}/mcp", "Очень длинный текст. " * 11_500
    Remote(url, Settings.load(), TOKEN).save_token()
    join(url, shop)
    say(shop, "one", fits, "Ещё длиннее, чем можно. " * 26_000, "After the paste")
    say(shop, "two", "Later")
    assert team.contents() == {fits.strip(), "After the paste", "Later"}
    assert len(spool.all_held(Settings.load())) == 1
    assert "will not take: 1" in run("doctor", cwd=shop).stdout


@pytest.mark.slow
def test_turns_for_a_wrong_or_old_address_arrive_at_the_right_one(team, endpoint, shop, tmp_path):
    wrong, old = (endpoint(lambda request: reply(404)).url for _ in "ab")
    for url in (wrong, old):
        Remote(url, Settings.load(), TOKEN).save_token()
    join(wrong, shop)
    say(shop, "one", "Said to the wrong address")
    name, turn = project.around(str(shop)).name, Event("66" * 16, "user", "From version 0.2", "2026-03-14")
    spool.for_server(Settings.load(), old, name).put(Batch("old", [turn], "claude-code", name))
    entry = (
        f'{{"mcpServers": {{"trinitas": {{"command": "trinitas", "args": ["serve", "--url", "{old}"]}}}}}}'
    )
    (tmp_path / ".claude.json").write_text(entry)

    said = run("install", "claude-code", "--url", team.url, cwd=shop).stdout
    start_a_session(shop)
    assert team.contents() == {"Said to the wrong address", "From version 0.2"}
    assert kept_here() == set()
    assert "go there" in said


@pytest.mark.slow
def test_turns_for_one_team_do_not_reach_another(team, endpoint, shop):
    former = endpoint(lambda request: reply(503)).url
    Remote(former, Settings.load(), "the former team's token").save_token()
    join(former, shop)
    say(shop, "one", "Said to the former team")
    assert "stay on this machine" in run("install", "claude-code", "--url", team.url, cwd=shop).stdout
    start_a_session(shop)
    start_a_session(shop.parent)
    assert not team.heard("former team")
    assert "Said to the former team" in kept_here()


@pytest.mark.slow
def test_a_session_forgotten_in_an_outage_is_erased_at_the_new_address(team, endpoint, shop):
    is_gone = []
    old = endpoint(lambda request: reply(503) if is_gone else team._pass_on(request)).url + "/mcp"
    Remote(old, Settings.load(), TOKEN).save_token()
    join(old, shop)
    say(shop, "one", "A regret")
    is_gone.append(True)
    assert run("forget", "--session", "one", "--yes", cwd=shop).returncode == 1
    assert team.contents() == {"A regret"}
    run("install", "claude-code", "--url", team.url, cwd=shop)
    say(shop, "two", "Later")
    assert team.contents() == {"Later"}


@pytest.mark.slow
def test_a_host_that_starts_during_an_outage_has_its_tools_afterwards(endpoint, start, shop):
    def tools_of(agent):
        return {tool["name"] for tool in agent.ask("tools/list")["result"]["tools"]}

    result = {"tools": [{"name": "export_import"}], "structuredContent": {"ok": True}, "content": []}
    is_up = False
    join(endpoint(lambda request: reply(body={"result": result}) if is_up else reply(503)).url, shop)
    first = start(cwd=shop)
    usual = tools_of(first)
    assert {"capture", "search"} <= usual
    assert "503" in first.ask("tools/call", {"name": "ping_mcp"})["error"]["message"]
    is_up = True
    assert first.call("ping_mcp")["ok"]
    assert tools_of(first) - usual == {"export_import"}

    is_up = False  # a host lists its tools only once
    assert tools_of(start(cwd=shop)) - usual == {"export_import"}


def test_only_the_refused_turn_of_a_batch_is_kept(home):
    waiting = spool.Spool(Settings.load())
    turns = [Event(f"0{number}", "user", text, "") for number, text in enumerate(["a", "b", "POISON", "c"])]
    waiting.put(Batch("one", turns, "claude-code", "shop"))
    refusals = waiting.drain(lambda batch: ["No." for one in batch.turns if one.content == "POISON"], 30)
    assert len(refusals) == 1
    assert [event.content for event in waiting.events()] == ["POISON"]


@pytest.mark.slow
@pytest.mark.parametrize("is_in_the_project", [True, False])
def test_an_agents_forget_reaches_the_turns_that_wait(team, start, shop, tmp_path, is_in_the_project):
    join(team.url, shop)
    waiting = spool.for_server(Settings.load(), team.url, project.around(str(shop)).name)
    for id in ("one", "two"):
        waiting.put(Batch(id, [Event("0a", "user", id, "2026-01-01T00:00:00Z")], "claude-code", "shop"))
    agent = start(cwd=shop if is_in_the_project else tmp_path)
    agent.call("forget", filter={"session_id": "one"})
    assert len(list(waiting.events())) == 2
    agent.call("forget", filter={"session_id": "one"}, confirm=True)
    assert [event.content for event in waiting.events()] == ["two"]
