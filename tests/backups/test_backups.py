import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.clients import run
from tests.network import eventually
from trinitas import Memory
from trinitas.backups import archive

pytestmark = pytest.mark.slow


def back_up(*arguments):
    return Path(json.loads(run("backup", "--json", *arguments).stdout)["path"])


def test_a_backup_is_whole_while_a_server_writes(server, tmp_path):
    acknowledged, stop = [server.call("capture", content="the first")["id"]], threading.Event()

    def write():
        while not stop.is_set():
            acknowledged.append(server.call("memory_create", content="more")["id"])

    (writer := threading.Thread(target=write)).start()
    before = list(acknowledged)
    folder = back_up(tmp_path / "safe")
    stop.set()
    writer.join()
    assert {path.name for path in folder.iterdir()} == {
        "audit.jsonl",
        "manifest.json",
        "memory.db.zst",
        "ids.zst",
    }
    assert run("restore", folder, "--db", "other.db").returncode == 0
    with Memory("other.db") as copy:
        assert all(copy.get(id) for id in before)


def test_a_restore_under_a_running_server_keeps_what_it_replaces(model, server):
    server.call("capture", content="The kitchen is painted yellow.")
    token = run("token", "create", "leaked").stdout
    folder = back_up()
    run("token", "revoke", "leaked")
    server.call("capture", content="Invoices go out monthly.")
    assert server.found("when do we bill?")[0] == "Invoices go out monthly."

    kept = json.loads(run("restore", folder, "--json").stdout)["kept"]
    server.call("capture", content="Our dog is a beagle.", ns="pets")  # under the key that the invoices had
    assert server.found("invoices") == []
    assert server.found("which breed is the puppy?", ns="pets") == ["Our dog is a beagle."]
    assert token
    assert "leaked" not in run("token", "list").stdout
    run("restore", kept)
    assert server.found("invoices") == ["Invoices go out monthly."]


def test_a_damaged_backup_is_refused_and_a_damaged_store_is_kept(home):
    run("remember", "precious")
    good, bad = back_up(), back_up()
    (bad / "memory.db.zst").write_bytes((bad / "memory.db.zst").read_bytes()[:-100])
    assert "damaged since" in run("restore", bad).stderr
    assert f"Did you mean {bad}" in run("restore", good.parent).stderr

    (home / "memory.db").write_bytes(b"rubbish" * 1000)
    assert run("backup").returncode == 1
    assert set(filter(Path.is_dir, good.parent.iterdir())) == {good, bad}
    kept = json.loads(run("restore", good, "--json").stdout)["kept"]
    assert "precious" in run("search", "precious").stdout
    assert Path(kept, "memory.db").read_bytes().startswith(b"rubbish")


def test_daily_backups_rotate_and_spare_others(memory, start, home):
    memory.store_turn("s", "user", "hello", created_at="2026-01-01")
    manual, _ = archive.back_up(memory.settings)

    def daily():
        return sorted(manual.parent.glob("daily-*"))

    start()
    eventually(daily)
    first = daily()
    archive.keep_daily(memory.settings)
    assert daily() == first
    for _ in range(4):
        os.utime(daily()[-1], (time.time() - 90_000,) * 2)
        archive.keep_daily(memory.settings)
    assert len(daily()) == 3
    assert first[0] not in daily()
    assert manual.exists()


def test_a_backup_from_a_wrong_clock_displaces_no_real_one(memory, home):
    memory.store_turn("s", "user", "hello")
    for _ in range(2):
        archive.keep_daily(memory.settings)
        real = max(home.glob("backups/daily-*"))
        os.utime(real, (time.time() - 90_000,) * 2)
    ahead = shutil.copytree(real, real.with_name(f"{real.name[:13]}21000101-000000-000Z"))
    os.utime(ahead, (time.time() + 400 * 86_400,) * 2)
    before = set(home.glob("backups/daily-*"))
    for _ in range(3):
        archive.keep_daily(memory.settings)
    after = set(home.glob("backups/daily-*"))
    assert len(after - before) == 1
    assert before - after == {ahead}


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("command", [("backup", "out"), ("export", "out/all.json"), ("export", "out/")])
def test_a_command_that_is_terminated_leaves_nothing(memory, tmp_path, command):
    for text in ("one", "two"):
        memory.capture(text)
    # The signal comes once the first file has been made.
    program = """
import os, signal, trinitas.cli
def open_and_signal(path, *arguments, open=os.open, **options):
    descriptor = open(path, *arguments, **options)
    if "out" in str(path).split(os.sep):
        os.open = open
        signal.raise_signal(signal.SIGTERM)
    return descriptor
os.open = open_and_signal
trinitas.cli.main()
"""
    assert subprocess.run([sys.executable, "-c", program, *command], capture_output=True).returncode == 143
    assert list(tmp_path.glob("out/*")) == []
