"""Setting up, the key, the commands, the doctor and the server's job."""

import json
import os
import time

import pyrage
import pytest

from tests.clients import run
from tests.stores import traces
from trinitas import redaction
from trinitas.backups import archive
from trinitas.errors import InvalidInput
from trinitas.install import machine_checks
from trinitas.sync.machines import setup

pytestmark = pytest.mark.sqlite_only

KEY = str(pyrage.x25519.Identity.generate())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_key_file_is_read_as_people_save_it(encoding):
    text = f"# created: 2026-03-14T09:30:00Z\r\n# public key: age1xyz\r\n  {KEY} \r\n"
    assert setup.key_in(text.encode(encoding)) == setup.key_in(KEY.encode(encoding)) == KEY


@pytest.mark.parametrize("cut", [slice(0), slice(-1), slice(1, None)])
def test_a_bad_key_is_refused_without_being_repeated(cut):
    with pytest.raises(InvalidInput, match="key") as error:
        setup.key_in(KEY[cut].encode())
    assert KEY[20:40] not in str(error.value)


def test_the_key_is_private_and_masked(laptop, tmp_path):
    laptop.sync()
    backup, _ = archive.back_up(laptop.memory.settings, tmp_path / "backups")
    assert traces(backup, laptop.setup.key) == traces(laptop.folder, laptop.setup.key) == []
    assert os.name == "nt" or laptop.db.with_name("memory.db.sync").stat().st_mode & 0o077 == 0
    assert KEY[20:] not in redaction.redact(f"It printed {KEY} twice.")


@pytest.mark.parametrize(
    ("key", "message"), [(None, "a sync already.*--key-file"), (KEY, "wrong key")], ids=["no", "wrong"]
)
def test_joining_needs_the_key(machine, laptop, key, message):
    laptop.sync()
    desktop, files = machine("desktop", joins=False), laptop.files()
    with pytest.raises(InvalidInput, match=message):
        desktop.join(key)
    assert setup.find(desktop.memory.settings) is None
    assert laptop.files() == files


def test_a_folder_that_holds_the_database_is_refused(machine):
    with pytest.raises(InvalidInput, match="live database"):
        machine("laptop", "laptop")


def test_the_doctor_says_when_each_machine_was_heard_and_names_a_damaged_file(laptop, desktop):
    for one in (desktop, laptop):
        one.sync()
    laptop.files()[0].with_name("bad.age").write_bytes(b"x")
    checks = list(machine_checks.check(laptop.memory.settings))
    assert ["bad.age" in one.finding for one in checks if one.state != "ok"] == [True]
    heard = [one.finding.partition(" was last heard at 20")[0] for one in checks[-2:]]
    assert heard == ["desktop", "laptop (this machine)"]


@pytest.mark.slow
def test_two_machines_from_setup_to_stop(memory, tmp_path):
    memory.capture("Deploy on Mondays.", ns="shop")
    memory.capture("The quokka is late.", ns="hush")
    folder, there = tmp_path / "shared folder", ("--db", tmp_path / "other/memory.db")
    assert "sync setup" in run("sync").stderr
    assert "no namespace 'hsuh'" in run("sync", "setup", folder, "--exclude", "hsuh").stderr
    assert run("sync", "setup", folder, "--exclude", "hush").returncode == 0
    key = run("sync", "key").stdout
    joined = run("sync", "setup", folder, "--key-file", "-", "--json", *there, stdin=key.encode())
    assert json.loads(joined.stdout)["received"] == 1
    assert "sent: 1" in run("sync", "include", "hush").stdout

    (folder / "trinitas-sync/bad.age").write_bytes(b"x")
    done = run("sync", *there)
    assert (done.returncode, "Received: 1" in done.stdout, "bad.age" in done.stderr) == (1, True, True)
    assert run("sync", *there, "stop").returncode == 0
    assert "does not sync" in run("sync", *there).stderr
    assert not setup.running(memory.settings).is_stopped


@pytest.mark.slow
def test_setup_refuses_a_key_inside_the_folder_and_says_when_a_folder_is_empty(home, tmp_path):
    (folder := tmp_path / "carried").mkdir()
    (key := folder / "key.txt").write_text(KEY)
    assert "inside the folder" in run("sync", "setup", folder, "--key-file", key).stderr
    assert list(folder.iterdir()) == [key]
    assert "check its path" in run("sync", "setup", tmp_path / "misspelt", "--key-file", key).stderr


@pytest.mark.slow
def test_a_sync_names_the_backups_that_hold_what_was_forgotten_elsewhere(laptop, desktop, tmp_path):
    id = laptop.memory.capture("The quokka is late.").id
    for one in (laptop, desktop):
        one.sync()
    backup, _ = archive.back_up(desktop.memory.settings, tmp_path / "backups")
    laptop.memory.forget(id, confirm=True)
    laptop.sync()
    said = run("sync", "--db", desktop.db).stdout
    assert "--purge-backups" in said
    assert backup.name in said


@pytest.mark.slow
def test_the_leading_server_syncs_by_itself(laptop, desktop, start):
    laptop.memory.capture("Deploy on Mondays.")
    laptop.sync()
    start("--db", desktop.db)
    deadline = time.monotonic() + 30
    while not desktop.texts() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert desktop.texts() == ["Deploy on Mondays."]
