import contextlib
import os
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from tests.clients import run, tool_call
from trinitas import Memory, StoreError
from trinitas.store import migrations


def sql(path, statement):
    with contextlib.closing(apsw.Connection(str(path))) as connection:
        return connection.execute(statement).get


@pytest.fixture
def path(tmp_path):
    with Memory(tmp_path / "data" / "m.db") as memory:
        for number in range(30):
            memory.capture(f"fact number {number} " * 40)
    return tmp_path / "data" / "m.db"


def test_a_commit_asks_the_drive_to_flush_even_on_macos(memory):
    with memory.store.write() as tx:
        assert (tx.value("PRAGMA synchronous"), tx.value("PRAGMA fullfsync")) == (2, 1)


def make_foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE theirs (x)")


def overwrite_middle(path):
    data = bytearray(path.read_bytes())
    data[8192:40_960] = b"\xa5" * 32_768
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer Trinitas"),
        (make_foreign, "another program's database"),
        (lambda path: path.write_text("My diary\n" * 100), "not a Trinitas database"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (overwrite_middle, "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_by_name_and_left_alone(path, spoil, cause):
    spoil(path)
    before = path.read_bytes()
    done = run("serve", "--db", path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert str(path) in done.stderr
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_an_older_file_is_backed_up_and_migrated(path, monkeypatch):
    monkeypatch.setattr(
        migrations, "STEPS", [*migrations.STEPS, "ALTER TABLE memories ADD COLUMN extra TEXT"]
    )
    with Memory(path) as memory:
        assert len(memory.search("fact", limit=50)) == 30
    (backup,) = path.parent.glob("*.bak")
    assert sql(path, "SELECT count(extra) FROM memories") == 0
    assert sql(path, "PRAGMA user_version") == sql(backup, "PRAGMA user_version") + 1
    assert sql(backup, "SELECT count(*) FROM memories") == 30


def test_a_migration_that_fails_changes_nothing(path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="could not be migrated"):
        patch.setattr(migrations, "STEPS", [*migrations.STEPS, "DELETE FROM memories", "not SQL"])
        Memory(path)
    with Memory(path) as memory:
        assert len(memory.search("fact", limit=50)) == 30


def test_a_running_server_stops_writing_once_a_newer_one_has_migrated(path, start):
    server = start("--db", path)
    server.call("capture", content="before")
    sql(path, "PRAGMA user_version = 99")
    assert "Upgrade Trinitas" in server.refusal("capture", content="after")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_files_are_for_their_owner_only(server, home):
    server.call("capture", content="private")
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in [home, *home.iterdir()]}
    assert {"memory.db", "memory.db-wal"} < modes.keys()
    assert not any(mode & 0o077 for mode in modes.values())


def test_other_sqlite_tools_can_read_it(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("SELECT count(*) FROM words('fact*') WHERE rowid > 0").fetchone() == (30,)


@pytest.mark.slow
def test_eight_processes_share_a_new_file(start):
    def write(server):
        for number in range(50):
            server.call("store_dialog_turn", session_id="s", role="user", content=str(number))
        return server.call("capture", content="the same for all")

    servers = [start() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        captures = list(pool.map(write, servers))
    assert servers[0].call("get_session_stats", session_id="s")["turn_count"] == 400
    assert len({saved["id"] for saved in captures}) == 1
    assert sum(not saved["duplicate"] for saved in captures) == 1


def test_acknowledged_writes_survive_a_kill(start, home):
    acknowledged = set()
    for kill_after in (1, 17, 40):
        server = start()
        for number in range(60):
            server.send(
                tool_call("store_dialog_turn", number, session_id="s", role="user", content="x " * 50)
            )
        acknowledged |= {server.receive()["result"]["structuredContent"]["id"] for _ in range(kill_after)}
        server.process.kill()
    with Memory() as memory:
        assert acknowledged <= {turn.id for turn in memory.recent_turns("s", 1000)}
    assert sql(home / "memory.db", "PRAGMA integrity_check") == "ok"


def test_a_held_lock_gives_a_clear_error_while_reads_go_on(path):
    with Memory(path, lock_timeout=0.1) as memory, contextlib.closing(apsw.Connection(str(path))) as other:
        memory.search("fact")
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked by another process"):
            memory.capture("blocked")
        assert memory.search("fact")
        other.execute("COMMIT")
        assert not memory.capture("blocked").duplicate
