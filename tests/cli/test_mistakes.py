"""What commands say and do after a slip of the hand, or with a backup that is not whole."""

import sys

import pytest
from click.testing import CliRunner

from tests.stores import everything
from trinitas.access import audit
from trinitas.backups import archive
from trinitas.cli.group import commands
from trinitas.errors import InvalidInput, StoreError
from trinitas.settings import Settings
from trinitas.store import backups
from trinitas.store.backends import backend_of

pytestmark = pytest.mark.sqlite_only


def said(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def backup(home):
    said("remember", "The walrus is ill.")
    folder, _ = archive.back_up(Settings.load())
    said("remember", "It is well again.")
    return folder


def test_a_damaged_log_does_not_keep_the_memories_from_being_restored(backup):
    (backup / "audit.jsonl").write_text("rubbish")
    output = said("restore", backup)
    assert "audit.jsonl is missing or damaged" in output
    assert "Restored 1 memory " in output
    assert everything() == ["The walrus is ill."]
    assert "rubbish" not in audit.files(Settings.load())[""].read_text()


def test_a_backup_without_its_manifest_can_be_rescued_as_the_message_says(backup):
    (backup / "manifest.json").write_text('{"trinitas": 1, "ma')
    with pytest.raises(InvalidInput, match=r"trinitas backup --db memory\.db"):
        said("restore", backup)
    backups.unpack(backup / "memory.db.zst", backup / "memory.db")
    said("restore", said("backup", "--db", backup / "memory.db").splitlines()[-1])
    assert everything() == ["The walrus is ill."]


def test_a_near_miss_leads_to_the_backup(backup):
    for command, path, message in [
        ("restore", backup / "memory.db.zst", f"Did you mean {backup}?"),
        ("restore", backup.with_name("nothing"), "does not exist"),
        ("import", backup, "`trinitas restore`"),
    ]:
        with pytest.raises(InvalidInput) as refusal:
            said(command, path)
        assert message in str(refusal.value)


def test_cleanup_says_why_it_removed_nothing(home):
    assert "kept for ever" in said("cleanup", "--yes")
    assert "not a valid number of days" in said("cleanup", "--days", "ninety")
    with pytest.raises(InvalidInput, match="no namespace 'shpo'"):
        said("cleanup", "--days", "90", "--ns", "shpo")


def test_a_missing_library_is_installed_by_its_own_name_and_into_this_environment(monkeypatch):
    monkeypatch.setitem(sys.modules, "trinitas.store.postgres.backend", None)
    with pytest.raises(StoreError, match=r"pip install .*psycopg-pool") as refusal:
        backend_of(Settings.load(db="postgresql://127.0.0.1/memory"))
    assert sys.executable in str(refusal.value)


@pytest.mark.parametrize(
    "command",
    [
        *("search walrus {}", "list {}", "export {}", "forget --type note --yes {}", "stats {}", "audit {}"),
        *("cleanup {}", "viewer {}", "lessons {}", "lessons {} restore abc", "token {} list", "mind list {}"),
        "doctor {}",
    ],
)
def test_a_command_that_stores_nothing_refuses_a_database_that_does_not_exist(tmp_path, command):
    with pytest.raises(InvalidInput, match=r"typo\.db does not exist"):
        said(*command.format("--db typo.db").split())
    assert not list(tmp_path.rglob("typo.db*"))


@pytest.mark.parametrize("command", ["remember walrus {}", "token {} create ada", "mind add notes {}"])
def test_a_command_that_stores_makes_the_database(command):
    said(*command.format("--db new.db").split())
    assert said("stats", "--db", "new.db")


def test_ones_own_database_may_be_named_before_it_is_made():
    assert said("stats", "--db", Settings.load().db_path)
