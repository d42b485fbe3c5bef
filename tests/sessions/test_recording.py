"""A session is stored alike whichever way it comes, and what is refused is reported."""

import json

import pytest
from msgspec.structs import replace

from tests.clients import run
from tests.hosts.events import HOOK, Session
from tests.repositories import repository
from tests.stores import everything, locked
from trinitas import Memory
from trinitas.events import withdrawals
from trinitas.events.event import Batch, Event, batches
from trinitas.events.report import Report
from trinitas.events.spool import Spool
from trinitas.privacy.markers import MARKER
from trinitas.sessions import recording

KEY = "ghp_" + "a1B2c3D4e5" * 4
TALK = [
    "Carried over from the plan",
    "Port the refunds gateway with [REDACTED:github] today.",
    " ".join(["word"] * 200),
    "The gateway is ported, and a half \ufffd pair is kept.",
]


def said(number, text, **fields):
    event = Event(f"66{number:030}", "user", text, "2026-03-14", session_id="s", origin="codex")
    return replace(event, **fields)


@pytest.fixture
def session(tmp_path, monkeypatch):
    """A session with something of each kind that must be masked, cut or left out."""
    monkeypatch.chdir(shop := repository(tmp_path / "shop"))
    monkeypatch.setenv("TRINITAS_MAX_CONTENT_LENGTH", "1000")
    (shop / "payroll").mkdir()
    (shop / "payroll" / MARKER).touch()
    session = Session(shop, "one")
    session.transcript = tmp_path / ".claude/projects/shop/one.jsonl"
    session.transcript.parent.mkdir(parents=True)
    session.say("user", TALK[0], sessionId="earlier", cwd=str(shop), gitBranch="refunds")
    session.say("user", f"Port the refunds gateway with {KEY} <private>or walrusq </private>today.")
    session.say("user", "<private>All of this walrusq.</private>")
    session.say("assistant", "The walrusq earns most.", cwd=str(shop / "payroll"))
    session.say("user", "word " * 500, cwd=str(shop))
    session.use("Bash", "OperationalError: no such table: refunds", failed=True, command="make check")
    session.use("Edit", "Done", file_path="refunds.py")
    session.use("Bash", "ok", command="make check")
    session.say("assistant", "The gateway is ported, and a half \ud83d pair is kept.")
    return session


def stored(path=None):
    """What a store has from sessions, without what is random or names the caller's token."""
    with Memory(path) as memory:
        records = [one for one in memory.page(ns="*", limit=100) if one.session_id]
    alike = [replace(one, id="", key=0, token_name=None) for one in records]
    return sorted(alike, key=lambda one: (one.created_at, one.type))


@pytest.mark.parametrize(
    ("capture", "types"),
    [("all", {"turn", "command", "edit", "fix", "session"}), ("talk", {"turn", "session"})],
)
@pytest.mark.sqlite_only
@pytest.mark.slow
def test_every_road_gives_the_same_store(session, home, tmp_path, listen, monkeypatch, capture, types):
    monkeypatch.setenv("TRINITAS_CAPTURE", capture)
    by = {road: tmp_path / f"{road}.db" for road in ("import", "learn", "hook", "team")}
    run("import", "--mine", session.transcript, "--db", by["import"])
    run("learn", "--db", by["learn"])
    session.command = f"{HOOK} --db '{by['hook']}'"
    session.send("Stop")
    team = listen("--http", "0", "--db", str(by["team"]))
    session.command, session.env = f"{HOOK} --url {team.url('http')}", {"TRINITAS_TOKEN": team.token}
    session.send("Stop")
    session.command, session.env = HOOK, {}
    with locked(home):
        session.send("Stop")
    session.transcript.unlink()
    session.send("Stop")  # which drains the spool

    expected = stored(by["import"])
    assert [one.content.strip() for one in expected if one.is_turn] == TALK
    assert {one.type for one in expected} == types
    assert stored(by["learn"]) == expected
    assert stored(by["hook"]) == expected
    assert stored(by["team"]) == expected
    assert stored() == expected


def test_an_import_says_what_it_cut_and_left_out_and_a_dry_run_says_the_same(session):
    dry = json.loads(run("import", session.transcript, "--json", "--dry-run").stdout)
    assert everything() == []
    report = json.loads(run("import", session.transcript, "--json").stdout)
    assert (report["added"], report["private"]) == (7, 2)
    assert report["left_out"] == {recording.LONG_ENDS: {"count": 1, "places": ["one.jsonl, line 5"]}}
    assert dry == report | {"dry_run": True}


def test_who_spoke_and_the_project_go_through_the_spool(memory):
    event = said(1, "Who signs off refunds?", speaker="Ann", ns="billing", folder="/home/ann/billing")
    spool = Spool(memory.settings)
    screened = recording.sendable([event], memory.settings, Report())
    for batch in batches(screened, "shop"):
        spool.put(batch)
    assert [one.folder for one in spool.events()] == [None]
    spool.drain(lambda batch: recording.record_batch(memory.store, batch).failures, 60)
    assert [(one.speaker, one.ns) for one in memory.page(ns="*", types=["turn"])] == [("Ann", "billing")]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"role": "narrator"}, "It needs a role"),
        ({"role": "", "type": "decision"}, "It needs a role"),
        ({"source": "not hex"}, "digest in hex"),
        ({"stand_in": "not hex"}, "digest in hex"),
        ({"created_at": "soon"}, "is not a time"),
        ({"content": " "}, "content is empty"),
        ({"origin": "vault"}, "must name a host"),
    ],
)
def test_a_wrong_event_is_reported_and_costs_no_other(memory, wrong, cause):
    report = recording.record(memory.store, [replace(said(1, "Wrong"), **wrong), said(2, "Right")])
    (failure,) = report.failures
    assert cause in failure
    assert everything() == ["Right"]


def test_a_teams_server_says_what_it_refused(server):
    turn = {"source": "66" * 16, "role": "narrator", "content": "Hello", "created_at": "2026-03-14"}
    call = {"session_id": "s", "origin": "codex"}
    (cause,) = server.call("session_record", turns=[turn], **call)["refused"]
    assert "It needs a role" in cause
    assert "Unknown argument" in server.refusal("session_record", turns=[turn | {"folder": "/"}], **call)


def test_a_hook_leaves_word_of_an_entry_that_it_cannot_read(session, home):
    session.say("user", "When was this?", timestamp="soon")
    session.send("Stop")
    assert "timestamp is not a time" in (home / "hooks/last-error.txt").read_text()
    assert TALK[1] in everything()


def test_a_spool_file_with_a_refused_event_is_kept_and_blocks_no_other(memory, home):
    spool = Spool(memory.settings)
    for event in (said(1, "Wrong", role="narrator"), said(2, "Right")):
        spool.put(Batch("s", [event], "codex", None))
    (cause,) = spool.drain(lambda batch: recording.record_batch(memory.store, batch).failures, 60)
    (kept,) = home.glob("hooks/spool-*/*")
    assert kept.suffix == ".refused"
    assert kept.name in cause
    assert everything() == ["Right"]


def test_an_id_with_half_a_character_can_be_spooled(memory):
    turn = said(1, "Hello.", fork="cut \ud83d", forked_from="cut \ud83d")
    events = recording.sendable([turn, withdrawals.of(turn, "cut \ud83d")], memory.settings, Report())
    spool = Spool(memory.settings)
    for batch in batches(events, "shop"):
        spool.put(batch)
    assert {event.session_id for event in spool.events()} == {"s", "cut \ufffd"}
