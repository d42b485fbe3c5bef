"""What was forgotten leaves the automatic backups, and no restore brings it back unasked."""

import contextlib
import gzip
import os
import shutil
from pathlib import Path

import apsw
import pytest

from tests.clients import run
from tests.stores import everything, traces
from trinitas import Memory, Reviews
from trinitas.access.authentication import Access
from trinitas.backups import archive, jobs
from trinitas.install import doctor
from trinitas.memory.forgetting import backup_purging, erasing
from trinitas.settings import Settings
from trinitas.store import backups

pytestmark = pytest.mark.sqlite_only
SAMPLES = Path(__file__).parents[1] / "promises"


def unpack(sample, folder):
    shutil.copytree(SAMPLES / sample, folder, ignore=shutil.ignore_patterns("team", "export.*"))
    packed = folder / "memory.db.gz"
    (folder / "memory.db").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    return folder


def forget_the_beagle():
    with Memory() as memory:
        return memory.forget(memory.search("beagle", ns="*")[0].id, confirm=True)


HARMS = {
    "none": lambda home: None,
    "damaged": lambda home: (home / "memory.db").write_bytes(b"rubbish" * 1000),
    "missing": lambda home: (home / "memory.db").unlink(),
    "begun again": lambda home: ((home / "memory.db").unlink(), Memory().close()),
    "folder lost": shutil.rmtree,
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.slow
def test_a_restore_keeps_out_what_was_forgotten(home, tmp_path, harm):
    with Memory() as memory:
        memory.capture("The rest stays.")
        id = memory.capture("The walrusq is ill.").id
        memory.summarize(id)
        folder, _ = archive.back_up(memory.settings, tmp_path / "disk")
        memory.forget(id, confirm=True)
    HARMS[harm](home)
    assert archive.restore(Settings.load(), folder).kept_out == 2
    assert everything() == ["The rest stays."]
    assert traces(home, "walrusq") == []


def test_a_token_that_was_revoked_stays_so_when_the_database_is_lost(home):
    with Memory() as memory:
        Access(memory).create("leaked", [], False)
        folder, _ = archive.back_up(memory.settings)
        Access(memory).revoke("leaked")
    (home / "memory.db").unlink()
    archive.restore(Settings.load(), folder)
    with Memory() as memory:
        assert Access(memory).named() == []


def test_what_was_revived_is_not_forgotten_again_by_a_later_restore(home):
    with Memory() as memory:
        id = memory.capture("Forgotten by mistake.").id
        folder, _ = archive.back_up(memory.settings)
        memory.forget(id, confirm=True)
    archive.restore(Settings.load(), folder, revive=True)
    later, _ = archive.back_up(Settings.load())
    (home / "memory.db").unlink()
    archive.restore(Settings.load(), later)
    assert everything() == ["Forgotten by mistake."]


def test_a_review_stays_out_that_was_unfinished_in_the_backup(memory):
    id = memory.capture("The harbour discount is eleven percent.", type="decision").id
    reviews = Reviews.over(memory)
    review = reviews.begin("discount = 0.2", "Review the harbour discount")
    folder, _ = archive.back_up(memory.settings)
    for name in review.pending:
        reviews.submit(review.id, name, {"findings": [{"severity": "high", "summary": "It must be eleven."}]})
    memory.forget(id, confirm=True)
    archive.restore(memory.settings, folder)
    assert reviews.find() == []


def test_automatic_backups_are_purged_and_ones_own_are_named(memory, home, tmp_path):
    memory.capture("The rest stays.")
    id = memory.capture("The walrusq is ill.").id
    own, _ = archive.back_up(memory.settings, tmp_path / "disk")
    archive.keep_daily(memory.settings)
    archive.restore(memory.settings, own)
    assert memory.forget(id, confirm=True).backups == [str(own)]
    assert traces(home, "walrusq") == []
    archive.restore(memory.settings, next(home.glob("backups/daily-*")))
    assert everything() == ["The rest stays."]


@pytest.mark.parametrize("reason", ["limited", "large"])
@pytest.mark.slow
def test_a_daily_backup_that_is_large_is_purged_later_but_not_for_a_limited_token(
    memory, home, monkeypatch, reason
):
    id = memory.capture("The walrusq is ill.").id
    archive.keep_daily(memory.settings)
    if reason == "large":
        monkeypatch.setattr(backup_purging, "MOST_BYTES_AT_ONCE", 1000)
    memory.scoped(allowed=(memory.ns,) if reason == "limited" else None).forget(id, confirm=True)
    assert traces(home / "backups", "walrusq") == ["walrusq"]
    next(filter(None, jobs.purge_large_backups(memory)))  # up to its first rest
    assert traces(home / "backups", "walrusq") == (["walrusq"] if reason == "limited" else [])


@pytest.mark.parametrize("sample", ["format1", "format2"])
@pytest.mark.slow
def test_the_copy_of_a_migration_is_purged_and_an_old_backup_brings_nothing_back(home, tmp_path, sample):
    home.mkdir()
    backup = unpack(sample, tmp_path / "backup")
    shutil.copy(backup / "memory.db", home)
    assert forget_the_beagle().purged == [str(home / f"memory.db.{sample}.bak")]
    with contextlib.closing(apsw.Connection(str(home / f"memory.db.{sample}.bak"))) as copy:
        # Its release reads the catalog as one array, so every row must have that release's length.
        assert copy.execute("SELECT DISTINCT length(facts) FROM catalog").fetchall() == [(50,)]
    archive.restore(Settings.load(), backup)
    assert traces(home, "beagle") == []


@pytest.mark.slow
def test_a_backup_in_a_folder_that_was_never_noted_can_be_named(home, tmp_path):
    home.mkdir()
    shutil.copy(unpack("format1", tmp_path / "disk/backup") / "memory.db", home)
    forget_the_beagle()
    assert "--backups-in DIR" in run("forget", "--purge-backups").stderr
    assert "holds no backup" in run("forget", "--purge-backups", "--backups-in", home).stderr
    assert "Purged" in run("forget", "--purge-backups", "--backups-in", tmp_path / "disk").stdout
    assert traces(tmp_path, "beagle") == []


def test_forgetting_erases_what_a_crash_has_left(memory, home):
    id = memory.capture("The walrusq is ill.").id
    archive.keep_daily(memory.settings)
    daily = next(home.glob("backups/daily-*"))
    left = [
        home / ".restore-k3j9x0aa/memory.db",
        home / "backups/.trinitas-20260101-120000-000Z-k3j9x0aa/memory.db",
        home / "backups/.before-restore-20260101-120000-000Z-k3j9x0aa/.memory.db.zst.0a0a0a0a.partial",
        daily / ".purge-k3j9x0aa/memory.db",
        home / "memory-personas/.shop.md.0a0a0a0a.partial",
        home / "hooks/spool-0a/.1.json.0a0a0a0a.partial",
    ]
    users_own = home / ".restore-scripts/run.sh"
    for file in (*left, users_own):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("walrusq" if file in left else "true")
    for file in left[-2:]:
        os.utime(file, (0, 0))
    memory.forget(id, confirm=True)
    assert traces(home, "walrusq") == []
    assert users_own.exists()


def test_forgetting_leaves_a_backup_that_is_being_made(memory, home, monkeypatch):
    monkeypatch.setattr(backup_purging, "LOCK_SECONDS", 0)
    id = memory.capture("The walrusq is ill.").id
    pack = backups.pack
    monkeypatch.setattr(backups, "pack", lambda *files: (memory.forget(id, confirm=True), pack(*files)))
    assert archive.back_up(memory.settings)[1].memories == 1


def test_doctor_names_ones_own_backups_while_they_hold_forgotten_text(memory, tmp_path):
    def warnings():
        return [str(one) for one in doctor._check_database(memory.settings) if "forgotten" in str(one)]

    id = memory.capture("The walrusq is ill.").id
    own, _ = archive.back_up(memory.settings, tmp_path / "disk")
    assert warnings() == []
    memory.forget(id, confirm=True)
    archive.back_up(memory.settings, tmp_path / "disk")
    assert [own.name in one for one in warnings()] == [True]
    memory.purge_backups()
    assert warnings() == []


@pytest.mark.slow
def test_the_copy_of_a_migration_loses_the_private_sections_that_the_store_loses(home, tmp_path):
    home.mkdir()
    shutil.copy(unpack("format1", tmp_path / "old") / "memory.db", home)
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as old:
        key, id = old.execute("SELECT key, id FROM memories WHERE role = 'user'").fetchall()[0]
        old.execute("UPDATE memories SET content = 'Ask <private>walrusq</private>' WHERE key = ?", (key,))
    with Memory() as memory:
        erasing.erase_former_copies(memory.store, [id])
    (home / "copy").mkdir()
    copy = shutil.copy(home / "memory.db.format1.bak", home / "copy/memory.db")
    assert traces(home / "copy", "walrusq") == []
    with Memory(copy) as memory:
        assert memory.get(id).content.startswith("Ask")
