import os
import shutil
import time

import pytest

from tests.stores import everything, traces
from trinitas.backups import archive
from trinitas.errors import StoreError
from trinitas.files.compressed import zstd
from trinitas.store import backups


def daily(memory, home):
    """Make the next day's backup, and return its folder."""
    for folder in home.glob("backups/daily-*"):
        os.utime(folder, (time.time() - 90_000,) * 2)
    archive.keep_daily(memory.settings)
    return max(home.glob("backups/daily-*"))


def as_version_0_2_made_it(folder):
    backups.unpack(folder / "memory.db.zst", folder / "memory.db")
    manifest = backups.read_manifest(folder)
    manifest.sha256 = {"memory.db": backups.digest(folder / "memory.db")}
    backups.write_manifest(folder, manifest)
    for name in ("memory.db.zst", "ids.zst"):
        (folder / name).unlink()
    return folder


def test_a_backup_is_a_smaller_file_that_any_zstandard_tool_unpacks(memory):
    memory.capture("The walrusq is ill.")
    folder, _ = archive.back_up(memory.settings)
    packed = (folder / "memory.db.zst").read_bytes()
    assert zstd.decompress(packed).startswith(b"SQLite format 3")
    assert 3 * len(packed) < len(zstd.decompress(packed))


def test_a_backup_is_restored_over_one_that_was_unpacked_into_place(memory):
    memory.capture("The walrusq is ill.")
    earlier, _ = archive.back_up(memory.settings)
    memory.capture("The walrusq is well.")
    later, _ = archive.back_up(memory.settings)
    memory.close()
    backups.unpack(later / "memory.db.zst", memory.settings.db_path)
    archive.restore(memory.settings, earlier)
    assert everything() == ["The walrusq is ill."]


@pytest.mark.slow
def test_backups_of_both_kinds_are_purged_restored_and_rotated(memory, home):
    memory.capture("The rest stays.")
    id = memory.capture("The walrusq is ill.").id
    old, new = as_version_0_2_made_it(daily(memory, home)), daily(memory, home)
    assert traces(old, "walrusq") == traces(new, "walrusq") == ["walrusq"]
    assert memory.forget(id, confirm=True).purged == [str(old), str(new)]
    assert traces(home, "walrusq") == []
    for folder in (old, new):
        archive.restore(memory.settings, folder, revive=True)
        assert everything() == ["The rest stays."]
    kept = [new, daily(memory, home), daily(memory, home)]
    assert sorted(home.glob("backups/daily-*")) == kept


def test_a_backup_that_is_cut_short_is_made_again_and_displaces_no_good_one(memory, home):
    memory.capture("precious")
    first, second, cut = (daily(memory, home) for _ in range(3))
    os.truncate(cut / "memory.db.zst", 100)
    archive.keep_daily(memory.settings)
    *older, today = sorted(home.glob("backups/daily-*"))
    assert (older, today > cut) == ([first, second], True)


def test_a_backup_that_does_not_read_back_is_not_kept(memory, home, monkeypatch):
    memory.capture("precious")
    monkeypatch.setattr(shutil, "copyfileobj", lambda source, target: target.write(source.read(4096)))
    with pytest.raises(StoreError, match="does not read back"):
        archive.back_up(memory.settings)
    assert [file.name for file in home.glob("backups/*")] == [".lock"]


def test_forget_names_only_the_backups_that_may_hold_the_memory(memory, tmp_path):
    memory.capture("The rest stays.")
    archive.back_up(memory.settings, tmp_path)
    unknown, _ = archive.back_up(memory.settings, tmp_path)
    (unknown / "ids.zst").write_bytes(b"")
    id = memory.capture("The walrusq is ill.").id
    holding, _ = archive.back_up(memory.settings, tmp_path)
    assert memory.forget(id, confirm=True).backups == [str(unknown), str(holding)]
