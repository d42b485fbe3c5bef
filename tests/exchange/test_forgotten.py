"""What was forgotten does not come back, by any route, unless the user asks."""

import json
from pathlib import Path

import pytest

from tests.clients import run
from tests.hosts.events import Session
from tests.repositories import git, repository
from tests.stores import everything, locked, traces
from trinitas import Forbidden, Memory


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "shop"))
    return Session(tmp_path / "shop", "one")


@pytest.mark.parametrize("target", ["all.json", "all.ndjson", "all.md", "folder/"])
@pytest.mark.slow
def test_an_older_export_brings_nothing_back(target):
    with Memory() as memory:
        doomed = [memory.capture("The walrus is ill.").id, memory.store_turn("s", "user", "Walrus!").id]
        memory.capture("The rest stays.")
        run("export", target)
        for id in doomed:
            memory.forget(id, confirm=True)
    for flags in ((), ("--ns", "another")):
        assert "2 had been forgotten" in run("import", target, *flags).stdout
        assert everything() == ["The rest stays."]
    assert "2 added" in run("import", target, "--revive").stdout
    assert len(everything()) == 3


def test_the_import_tool_restores_what_was_deleted_and_not_what_was_forgotten(server):
    deleted, forgotten = (server.call("capture", content=text)["id"] for text in ("deleted", "forgotten"))
    dump = server.call("export_dump")["ndjson"]
    server.call("memory_delete", id=deleted, hard=True)
    server.call("forget", id=forgotten, confirm=True)
    assert server.call("export_import", ndjson=dump)["forgotten"] == 1
    assert everything() == ["deleted"]
    server.call("export_import", ndjson=dump, revive=True)
    assert everything() == ["deleted", "forgotten"]


def test_a_session_stays_forgotten_when_its_project_gets_another_name(session, tmp_path):
    session.say("user", "The walrus is ill.", cwd=str(session.folder))
    session.send("Stop")
    run("forget", "--session", "one", "--yes")
    git(session.folder, "remote", "add", "origin", "https://example.invalid/shop.git")
    assert "1 had been forgotten" in run("import", session.transcript).stdout
    assert everything() == []


@pytest.mark.parametrize("flags", [("--session", "one"), ("--type", "turn"), ("--before", "2100-01-01")])
@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_spool_and_unread_turns_are_forgotten_too(session, home, flags):
    session.say("user", "The walrusq is ill.")
    with locked(home):
        session.send("Stop")
    session.say("user", "No hook has read this narwhalq yet.")
    assert traces(home, "walrusq")
    assert json.loads(run("forget", *flags, "--yes", "--json").stdout)["erased"]
    assert traces(home, "walrusq") == []
    session.send("Stop", last_assistant_message="A late answer about the walrusq.")
    run("import", session.transcript)
    session.fork("two", keeps_ids=False).send("Stop")
    assert everything() == []
    assert traces(home, "walrusq", "narwhalq") == []


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_fork_of_a_forgotten_session_gives_only_what_is_new(session, keeps_ids):
    session.say("user", "The walrus is ill.")
    session.send("Stop")
    session.say("assistant", "No hook has read this.")
    run("forget", "--session", "one", "--yes")
    fork = session.fork("two", keeps_ids)
    fork.say("user", "Something new", timestamp="2100-01-01")
    fork.send("Stop")
    assert everything() == ["Something new"]


@pytest.mark.slow
def test_a_name_that_another_graph_also_uses_is_another_memory():
    def take(ns, fact):
        entity = {"type": "entity", "name": "Alice", "entityType": "person", "observations": [fact]}
        Path("graph.jsonl").write_text(json.dumps(entity))
        return run("import", "graph.jsonl", "--ns", ns).stdout

    take("a", "Keeps a walrus.")
    run("forget", "--ns", "a", "--yes")
    assert "1 had been forgotten" in take("b", "Keeps a walrus.")
    assert "1 added" in take("b", "Writes Rust.")


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_forget_names_the_backups_that_hold_the_text_and_can_purge_them(memory, home, tmp_path):
    memory.capture("The rest stays.")
    too_early = run("backup").stdout.strip()
    id = memory.capture("The walrusq is ill.").id
    memory.update(id, content="The narwhalq is ill.")
    memory.summarize(id)
    holders = [run("backup", *folder).stdout.strip() for folder in ((), (tmp_path / "disk",))]

    said = run("forget", id, "--yes").stdout
    assert all(holder in said for holder in holders)
    assert too_early not in said
    assert "--purge-backups" in said
    assert traces(tmp_path, "walrusq", "narwhalq") == ["walrusq", "narwhalq"]
    with pytest.raises(Forbidden, match="cannot purge"):
        memory.scoped(allowed=(memory.ns,)).purge_backups()

    assert sorted(json.loads(run("forget", "--purge-backups", "--json").stdout)["purged"]) == sorted(holders)
    assert traces(tmp_path, "walrusq", "narwhalq") == []
    assert run("restore", holders[1]).returncode == 0
    assert everything() == ["The rest stays."]


@pytest.mark.sqlite_only
def test_a_damaged_backup_is_not_passed_off_as_purged(memory):
    id = memory.capture("The walrus is ill.").id
    folder = Path(run("backup").stdout.strip())
    with (folder / "memory.db.zst").open("ab") as file:
        file.write(b"\0" * 4096)
    done = run("forget", id, "--purge-backups")
    assert done.returncode == 1
    assert "Erased 1" in done.stdout
    assert str(folder) in done.stderr


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_restore_that_revives_keeps_out_what_was_forgotten_and_is_not_in_the_backup(memory, session):
    id = memory.capture("Forgotten by mistake.").id
    backup = run("backup").stdout.strip()
    session.say("user", "The walrus is ill.")
    session.send("Stop")
    run("forget", "--session", "one", "--yes")
    run("forget", id)
    assert "1 more had been forgotten" in run("restore", backup).stdout
    run("restore", backup, "--revive")
    assert "1 had been forgotten" in run("import", session.transcript).stdout
    assert everything() == ["Forgotten by mistake."]
    assert json.loads(run("forget", "--purge-backups", "--json").stdout).get("purged", []) == []


@pytest.mark.sqlite_only
def test_a_purge_reaches_the_turns_of_a_forgotten_session_that_had_lapsed(home):
    with Memory(use="brief", turn_retention_days=30) as memory:
        memory.store_turn("s", "user", "The walrusq is ill.", created_at="2001-01-01")
        memory.store_turn("another", "user", "The narwhalq is well.", created_at="2001-01-01")
        run("backup")
        assert memory.cleanup().removed == 2
    run("forget", "--session", "s", "--yes", "--purge-backups")
    assert traces(home, "walrusq", "narwhalq") == ["narwhalq"]
