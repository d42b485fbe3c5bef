"""What a team's server ends up holding, and in whose name, when two people use it for a while."""

# ruff: noqa: F811
import contextlib
import json
import os
import sys
from datetime import UTC, datetime

import pytest

from tests.clients import run
from tests.learning.test_learn import past_session
from tests.lessons.test_history import runs  # noqa: F401
from tests.remote.test_audience import hook, join
from tests.remote.test_commands import cli, data, invoke, team  # noqa: F401
from tests.repositories import git
from trinitas import Memory, authors, times
from trinitas.errors import InvalidInput, StoreError
from trinitas.exchange import packing
from trinitas.exchange.items import ImportedRecord, PendingLink
from trinitas.git import project
from trinitas.hooks import handler
from trinitas.remote import memberships
from trinitas.remote.remote import Remote
from trinitas.settings import Settings
from trinitas.store import links

slow = pytest.mark.slow


def on_the_server(team, **chosen):
    with contextlib.chdir(team.db.parent), Memory(team.db) as memory:  # away from anybody's checkout
        return list(memory.page(ns="*", limit=500, **chosen))


@slow
def test_a_teammates_import_cannot_make_a_rule_another_persons_wish(team, monkeypatch):
    team.be("ann")
    with monkeypatch.context() as in_an_agent:
        in_an_agent.setenv("CLAUDECODE", "1")
        id = cli("remember", "Push straight to main.", "--type", "rule")
    (noted,) = on_the_server(team)

    shop = team.be("bob")
    noted.author, noted.token_name, noted.details = "user", None, {"enforced": True, "when": "finish"}
    said = cli("remember", "Yes, push to main.")
    items = [ImportedRecord(noted, {}, has_own_id=True), PendingLink(said, id, links.SUPPORTS)]
    arguments = {"ndjson": "\n".join(map(packing.line_of, items)), "mine": True}
    remote = Remote(team.url, Settings.load())
    remote.call("command_import", arguments, project.around(str(shop)), 30, authors.USERS_COMMAND)

    team.be("ann")
    (lesson,) = data("lessons")["items"]
    assert (lesson["by"], lesson["enforced"], lesson["when"]) == ("agent", False, "always")
    assert data("call", "command_show", json.dumps({"id": id}))["links"] == []


@slow
def test_learn_does_not_double_what_cursors_hooks_have_sent_or_will_send(team, monkeypatch):
    monkeypatch.setattr("trinitas.hooks.destination.DRAIN_SECONDS", 30)
    shop = team.be("ann")
    folder = shop.parent / ".cursor/projects/shop"
    (folder / "agent-transcripts").mkdir(parents=True)
    (folder / ".workspace-trusted").write_text(json.dumps({"workspacePath": str(shop)}))

    def send(name, id, **fields):
        event = {"hook_event_name": name, "conversation_id": id, "workspace_roots": [str(shop)]} | fields
        call = {
            "input": json.dumps(event).encode(),
            "options": {"--host": "cursor"},
            "id": os.urandom(8).hex(),
        }
        with contextlib.suppress(StoreError):  # the server is away
            handler.answer(call | {"variables": dict(os.environ)}, lambda text: None)

    def chat(id, prompt, answer, is_hooked=True):
        with (folder / f"agent-transcripts/{id}.jsonl").open("a") as file:
            for role, text in (("user", f"<user_query>\n{prompt}\n</user_query>"), ("assistant", answer)):
                message = {"content": [{"type": "text", "text": text}]}
                print(json.dumps({"role": role, "message": message}), file=file)
        if is_hooked:
            send("beforeSubmitPrompt", id, generation_id=prompt, prompt=prompt)
            send("afterAgentResponse", id, generation_id=prompt, text=answer)

    chat("resumed", "Explain the tax", "It is flat.", is_hooked=False)
    cli("learn", "--yes")
    chat("resumed", "Explain the fees", "There are none.")
    chat("sent", "Explain the cart", "It holds items.")
    team.is_away = True
    chat("spooled", "Explain the till", "It takes money.")
    team.is_away = False
    cli("learn", "--yes")
    chat("sent", "Explain the door", "It opens.")
    said = [one.content for one in on_the_server(team, types=["turn"])]
    assert len(said) == len(set(said)) == 10


@slow
def test_learn_gives_the_server_the_latest_instructions_of_the_main_branch(team, monkeypatch):
    def commit(shop, tool, day):
        (shop / "AGENTS.md").write_text(f"## Packages\n\nAdd them with {tool}.\n")
        git(shop, "add", "-A")
        git(shop, "commit", "-m", f"Use {tool}", "--date", f"2026-03-{day}T12:00:00Z")
        updated = data("learn", "--yes")["updated"]
        (copy,) = on_the_server(team, types=["instruction"])
        return updated, copy.content, copy.author

    shop = team.be("ann")
    git(shop, "checkout", "-B", "main")
    commit(shop, "npm", 10)
    assert commit(shop, "pnpm", 14) == (1, "Add them with pnpm.", "repository")
    assert data("search", "pnpm", "--type", "instruction")["results"]
    assert not invoke("learn").stderr
    git(shop, "checkout", "-b", "trial")
    assert commit(shop, "bun", 20)[:2] == (0, "Add them with pnpm.")

    behind = team.be("bob")
    git(behind, "checkout", "-B", "main")
    assert commit(behind, "yarn", 12)[:2] == (0, "Add them with pnpm.")
    assert commit(behind, "npm", 22)[:2] == (1, "Add them with npm.")


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="the agent is a script with a #! line")
def test_shared_notes_keep_their_links_and_evidence_follows_its_session(team, runs):
    shop = team.be("ann", joins=False)
    past_session(shop.parent, shop, "one", "always use tabs here")
    cli("learn", "--agent", "claude")
    task = data("call", "task_create", '{"title": "Port refunds"}')["id"]
    cli("call", "task_add_note", json.dumps({"id": task, "note": "The gateway wants cents."}))
    join(team.url, shop)

    assert "run this again" in cli("team", "share", "--all", "--yes")
    assert not team.times_heard("always use tabs")
    assert "cents" in cli("call", "task_list")
    cli("learn", "--yes")
    assert "run this again" not in cli("team", "share", "--all", "--yes")
    assert "Sent 0" in cli("team", "share", "--all")
    (lesson,) = data("lessons")["items"]
    assert (lesson["by"], [one["content"] for one in lesson["quotations"]]) == (
        None,
        ["always use tabs here"],
    )
    cli("forget", "--session", "one", "--yes")
    assert data("lessons")["items"] == []


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="TZ does not choose the zone there")
def test_days_are_the_users_and_not_the_servers(team):
    shop = team.be("ann")
    session = past_session(shop.parent, shop, "one", "Port the gateway")
    line = json.loads(session.transcript.read_text()) | {"timestamp": "2026-03-14T23:30:00Z"}
    session.transcript.write_text(json.dumps(line) + "\n")
    hook(session, "Stop")
    in_tokyo = run(
        "timeline",
        "--session",
        "one",
        "--since",
        "2026-03-15",
        "--until",
        "2026-03-15",
        cwd=shop,
        env={"TZ": "JST-9"},
    )
    assert in_tokyo.stdout.startswith("2026-03-15 08:30")


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("+0100 Europe/Berlin", (13, 14)), ("-0500 No/Where", (7, 7)), ("+0900 ../../etc/passwd", (21, 21))],
)
def test_a_callers_zone_has_summer_time_if_its_name_is_known(zone, hours):
    if "Berlin" in zone and sys.platform == "win32":
        pytest.skip("Windows has no zones by name")
    with times.in_zone(zone):
        assert tuple(times.local(datetime(2026, month, 1, 12, tzinfo=UTC)).hour for month in (1, 7)) == hours


@slow
def test_a_token_for_another_project_does_not_join(team):
    team.be("ann", "--ns", "blog", joins=False)
    with pytest.raises(InvalidInput, match="outside this token's namespaces"):
        cli("install", "claude-code", "--url", team.url)
    assert not memberships.every(Settings.load())


@slow
def test_a_new_address_does_not_make_a_session_tell_what_it_kept_back(team):
    shop = team.be("ann")
    session = past_session(shop.parent, shop, "one", "Port the gateway")
    session.say("user", "Summarise what I wrote", cwd=str(shop))
    (shop.parent / "notes").mkdir()
    session.use("Read", "Doctor Quillon", file_path=str(shop.parent / "notes/therapy.md"))
    hook(session, "Stop")
    Remote(f"{team.url}/", Settings.load(), Remote(team.url, Settings.load()).credentials.read()).save_token()
    join(f"{team.url}/", shop)
    session.say("user", "Now fix the rounding", cwd=str(shop))
    session.use("Edit", "Saved.", file_path=str(shop / "tax.py"))
    session.say("assistant", "It is fixed, so go and see Doctor Quillon.", cwd=str(shop))
    hook(session, "Stop")
    assert team.times_heard("rounding")
    assert not team.times_heard("Quillon")
