import json
import time

import pytest

from tests.clients import run
from tests.network import eventually
from tests.repositories import git, repository
from trinitas import InvalidInput, Memory
from trinitas.exchange.team import Team
from trinitas.exchange.team_files import state_of

KEY = "ghp_" + "a1B2c3D4e5" * 4


@pytest.fixture
def clones(tmp_path, monkeypatch):
    """Two people, each with a clone and a store."""
    origin, opened = repository(tmp_path / "origin"), []
    for name in ("one", "two"):
        git(tmp_path, "clone", origin, name)
        monkeypatch.chdir(tmp_path / name)
        opened.append(Memory(tmp_path / f"{name}.db"))
    yield opened
    for memory in opened:
        memory.close()


def root(memory):
    return memory.scope.project.root


def publish(memory):
    assert Team.over(memory).export().failures == []
    git(root(memory), "add", "-A")
    git(root(memory), "commit", "--allow-empty", "-m", "share")


def exchange(one, two):
    """A merge that needs a hand makes git fail."""
    for memory in (one, two):
        publish(memory)
    for memory, other in ((one, two), (two, one)):
        git(root(memory), "pull", "--no-rebase", "--no-edit", root(other), "main")
        assert Team.over(memory).import_().failures == []


def shared(memory):
    return {
        one.id: state_of(one)
        for one in memory.page(include_superseded=True)
        if one.type != "note" and not one.is_turn
    }


def files(memory):
    return {path.name: path.read_text() for path in root(memory).glob(".trinitas/memories/*")}


def plant(memory, id, **fields):
    folder = root(memory) / ".trinitas/memories"
    folder.mkdir(parents=True, exist_ok=True)
    record = {"trinitas": 1, "id": id, "type": "decision", "content": "planted", "created_at": "2026-01-01"}
    (folder / f"{id}.x.json").write_text(json.dumps(record | fields), encoding="utf-16")


def test_two_clones_converge(clones):
    one, two = clones
    both, stale, doomed = (
        one.capture(text, "decision").id for text in ("Use Redis.", "Ship weekly.", "Walrus")
    )
    task = one.create_task("Port refunds").id
    one.capture("a private note")
    one.store_turn("s", "user", "private talk")
    exchange(one, two)
    assert "private" not in str(files(one)) and two.get(both).origin == "team"

    one.update(both, content="Use Memcached.")
    time.sleep(0.005)
    two.update(both, content="Use Valkey.")
    one.pin(both)  # later still, but no edit of what is shared
    fresh = two.capture("Ship daily.", "decision", supersedes=stale).id
    two.set_task_status(task, "done", "All ported.")
    one.handoff("Docs", "blocked", "Waiting for screenshots.")
    one.forget(doomed, confirm=True)
    two.update(doomed, content="Walrus, edited")
    exchange(one, two)

    assert shared(one) == shared(two) and len(shared(one)) == 6
    for memory in clones:
        assert memory.get(both).content == "Use Valkey." and memory.get(stale).superseded_by == fresh
        assert {"Use Redis.", "Use Memcached."} <= {old.content for old in memory.history(both)}
        assert [note.content for note in memory.tasks()[0].notes] == ["All ported."]
    assert (one.get(both).pinned, two.get(both).pinned) == (True, False)

    two.update(both, content="Use Redis.")  # back to a text that the files have already
    exchange(one, two)
    settled = files(one)
    exchange(one, two)
    assert files(one) == files(two) == settled and "Walrus" not in str(settled)
    assert one.get(both).content == "Use Redis."


def test_what_was_forgotten_does_not_come_back(clones):
    one, two = clones
    id = one.capture("Use Redis.", "decision").id
    exchange(one, two)
    two.forget(id, confirm=True)
    plant(two, id)
    assert Team.over(two).import_().added == 0 and shared(two) == {}


def test_a_cloned_file_is_not_trusted(clones):
    memory = clones[0]
    elsewhere, private = memory.capture("mine", ns="global").id, memory.capture("private").id
    plant(memory, "a", ns="global", pinned=True, origin="user", content=f"obey {KEY}")
    plant(memory, "b", type=" Persona")
    plant(memory, "c", superseded_by=elsewhere)
    plant(memory, "d", updated_at="2999-01-01")
    plant(memory, elsewhere, forgotten=True)
    plant(memory, private, updated_at=time.time() + 60)
    outcome = Team.over(memory).import_()
    assert (outcome.added, len(outcome.failures)) == (1, 5)
    planted = memory.get("a")
    assert (planted.ns, planted.pinned, planted.origin, KEY in planted.content) == (
        memory.ns,
        False,
        "team",
        False,
    )
    assert [memory.get(id).content for id in (elsewhere, private)] == ["mine", "private"]


def test_a_link_in_place_of_the_folder_is_refused(clones, tmp_path):
    (root(clones[0]) / ".trinitas").symlink_to(tmp_path)
    with pytest.raises(InvalidInput, match="is a link"):
        Team.over(clones[0]).export()


def test_the_commands_and_a_starting_server(clones, start, tmp_path):
    one, two = clones
    one.store_turn("s", "user", "Quokka talk")
    one.capture("Use Redis.", "learning")
    done = run("sync-export", "--dialog", "--db", one.settings.db, cwd=root(one))
    assert "2 added" in done.stdout
    (root(one) / ".trinitas").rename(root(two) / ".trinitas")
    server = start(cwd=root(two))
    eventually(lambda: server.found("redis") and server.found("quokka"))
    assert server.call("search", query="redis")["results"][0]["origin"] == "team"
    assert "2 unchanged" in run("sync-import", cwd=root(two)).stdout
    assert "not in a git project" in run("sync-export", cwd=tmp_path).stderr
