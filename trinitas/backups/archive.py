"""Backups: a folder with the compressed database, the audit log, the list of projects and a manifest."""

import contextlib
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from trinitas import times
from trinitas.access import audit
from trinitas.errors import InvalidInput, StoreError
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.files.text_files import path_digest
from trinitas.git import registry
from trinitas.memory import old_secrets, personas
from trinitas.memory.forgetting import backup_masking
from trinitas.memory.forgetting.backup_purging import Forgettings, ids_in
from trinitas.settings import Settings
from trinitas.store import backups, memories, meta, sources, sync_tables, tables, tombstone_files
from trinitas.store.backends import backend_for
from trinitas.store.backups import DATABASE, MANIFEST, Manifest, usual_folder
from trinitas.store.database import NO_LIMIT, DamagedStore

AUDIT_LOG = "audit.jsonl"
DAY_SECONDS = 86_400


class Restored(NamedTuple):
    """The result of a restore."""

    made_at: str
    memories: int
    kept_out: int
    """How many of the backup's memories and unfinished runs had been forgotten since."""
    kept: Path | None
    """The folder that keeps the old store."""
    damaged: list[Path]
    """The files beside the backup's database that failed their check, and were left out."""


def back_up(settings: Settings, parent: Path | None = None) -> tuple[Path, Manifest]:
    """Make a backup, and return its folder and manifest. The folder is named only once it is verified."""
    _refuse_postgres(settings)
    if not settings.db_path.is_file():
        raise InvalidInput(f"{settings.db_path} does not exist, so there is nothing to back up.")
    with backups.lock(settings):
        return _back_up(settings, parent or usual_folder(settings), "trinitas")


def _back_up(settings: Settings, parent: Path, label: str) -> tuple[Path, Manifest]:
    with _new_folder(parent, label) as (draft, final):
        backups.remember_folder(settings, final.parent)  # first, so that a draft is found after a crash
        backend_for(settings.db_path).copy_to(draft / DATABASE)
        try:
            count = backend_for(draft / DATABASE).verify()
        except DamagedStore as error:
            raise DamagedStore(str(error).replace(str(draft / DATABASE), str(settings.db_path))) from None
        if settings.redact_secrets and backups.is_automatic(final / DATABASE):
            _mask_old_secrets(draft / DATABASE)
        with backend_for(draft / DATABASE).read_copy() as copy:
            ids, known = ids_in(copy), sources.every_tombstone(copy)  # those of older releases too
        backups.pack(draft / DATABASE, draft / backups.PACKED)
        (draft / DATABASE).unlink()
        for suffix, log in audit.files(settings).items():
            with contextlib.suppress(FileNotFoundError):
                _copy(log, draft / f"{AUDIT_LOG}{suffix}")
        with contextlib.suppress(FileNotFoundError):
            _copy(registry.file(), draft / registry.FILE)
        digests = {file.name: backups.digest(file) for file in sorted(draft.iterdir())}
        manifest = Manifest(1, times.iso(times.now()), count, digests)
        backups.write_manifest(draft, manifest)
        backups.write_ids(draft, ids)  # a restore does not need it, so the manifest leaves it out
        tombstone_files.add(tombstone_files.beside(settings.db_path), known)
    return final, manifest


def _mask_old_secrets(file: Path) -> None:
    """Take out of a new backup the secrets that the store keeps out of sight, or has yet to mask."""
    with backend_for(file).read_copy() as copy:
        secrets = backup_masking.found_in(copy)
    if any(secrets):
        with backend_for(file).edit_copy() as copy:
            secrets.mask(copy)
            backup_masking.mark_as_masked(copy)


def restore(settings: Settings, folder: Path, *, revive: bool = False) -> Restored:
    """Put a backup in place of the store, without what was forgotten since, unless told to `revive` that."""
    _refuse_postgres(settings)
    manifest, live = _checked_manifest(folder), settings.db_path
    kept: list[Path] = []
    make_folder(live.parent)
    with (
        backups.lock(settings),
        tempfile.TemporaryDirectory(prefix=backups.RESTORE_DRAFT, dir=live.parent) as scratch,
    ):
        staged = Path(scratch, DATABASE)
        backups.unpack(backups.database_in(folder), staged)
        backend_for(staged).verify()
        kept_out, known = _apply_forgettings(settings, folder, staged, revive)
        _tell_next_sync(live, staged, revive)
        if kept_out:
            backend_for(staged).verify()
        with contextlib.closing(backend_for(staged).open(settings.lock_timeout)) as migrated:
            old_secrets.mask_some(migrated, settings, math.inf)  # before anybody can read them
            with migrated.read() as tx:
                count = tables.count(tx, tables.MEMORIES)
        is_new = not live.exists()

        def keep_old() -> None:
            if is_new:
                return
            try:
                kept.append(_back_up(settings, usual_folder(settings), backups.BEFORE_RESTORE)[0])
            except DamagedStore:
                kept.append(_keep_damaged(settings, _copy_in_another_process))

        try:
            backend_for(live).restore_from(staged, keep_old)
        except DamagedStore:  # so badly that SQLite cannot even write over it
            kept.append(_keep_damaged(settings, shutil.move))
            backend_for(live).restore_from(staged, lambda: None)
    if known or revive:
        tombstone_files.replace(tombstone_files.beside(live), known)
    if folder.absolute().parent not in backups.folders(settings):
        backups.remember_folder(settings, folder.absolute())
    damaged = _restore_other_files(settings, folder, manifest, is_new)
    with contextlib.closing(backend_for(live).open(settings.lock_timeout)) as database:
        personas.mirror(database, settings)
    return Restored(manifest.made_at, count, kept_out, kept[0] if kept else None, damaged)


def _restore_other_files(settings: Settings, folder: Path, manifest: Manifest, is_new: bool) -> list[Path]:
    """Restore the audit log and the list of projects. Return the files that are too damaged for that."""
    files = {folder / Path(name).name for name in manifest.sha256} - {backups.database_in(folder)}
    intact = {file for file in files if backups.is_intact(file, manifest)}
    for suffix, log in audit.files(settings).items():
        if (saved := folder / f"{AUDIT_LOG}{suffix}") in intact:
            if is_new and log.exists():  # nothing else has kept it
                _copy(log, log.with_name(f"{log.name}.before-restore"))
            _copy(saved, log)
    if folder / registry.FILE in intact:
        registry.add_from(folder / registry.FILE)
    return sorted(files - intact)


def _tell_next_sync(live: Path, staged: Path, revive: bool) -> None:
    """Keep the user's other machines from erasing again what a restore revives."""
    if revive and sync_tables.setup_file(live).exists():
        with backend_for(staged).edit_copy() as copy:
            last_key = max(memories.keys_before(copy, NO_LIMIT, 1), default=0)
            meta.put(copy, meta.SYNC_REVIVED_THROUGH, last_key)


def _apply_forgettings(
    settings: Settings, folder: Path, staged: Path, revive: bool
) -> tuple[int, list[sources.Tombstone]]:
    """Take what was forgotten out of a backup's copy. Return how much that was, and the copy's tombstones."""
    rows, ids = backend_for(settings.db_path).salvage()
    files = map(tombstone_files.beside, (folder / DATABASE, settings.db_path))
    known = [one for file in files for one in tombstone_files.read(file)]
    known += [sources.Tombstone(*row) for row in rows]
    forgettings = Forgettings(known, ids.__contains__)
    private = Forgettings([one for one in known if one.source[:1] == sources.PRIVATE], ids.__contains__)
    with backend_for(staged).read_copy() as copy:
        found = (private if revive else forgettings).found_in(copy)
    if not forgettings.tombstones:
        return 0, []
    with backend_for(staged).edit_copy() as copy:
        kept_out = found.erase(copy) + len(found.run_ids)
        forgettings.add_to(copy)
        return kept_out, sources.every_tombstone(copy)


def keep_daily(settings: Settings) -> None:
    """Make today's backup if it is due, and drop the oldest. Of several servers, one does it."""
    parent = usual_folder(settings)
    # Several stores may share one folder of backups.
    label = f"{backups.DAILY}-{path_digest(settings.db_path, 6)}"
    with contextlib.suppress(TimeoutError), backups.lock(settings, timeout=0):
        earlier = list(parent.glob(f"{label}-*"))
        if any(_age(folder) < DAY_SECONDS and _counts(folder) for folder in earlier):
            return
        earlier.sort(key=lambda folder: (_counts(folder), folder.name))
        if shutil.disk_usage(parent).free < 3 * settings.db_path.stat().st_size:
            raise StoreError(f"The disk of {parent} has too little room for the daily backup.")
        _back_up(settings, parent, label)
        for old in earlier[: max(len(earlier) + 1 - (settings.backups or 1), 0)]:
            shutil.rmtree(old)


def _counts(folder: Path) -> bool:
    """Whether a daily backup is worth its place. One that is damaged, or dated by a wrong clock, is not."""
    manifest = backups.read_manifest(folder)
    return _age(folder) >= 0 and bool(manifest and backups.is_intact(backups.database_in(folder), manifest))


def _refuse_postgres(settings: Settings) -> None:
    if settings.uses_postgres:
        raise InvalidInput(
            f"{settings.db_name} is in PostgreSQL, whose backups are the job of pg_dump and pg_restore. "
            "`trinitas copy` can also copy it to or from a SQLite file."
        )


def _age(folder: Path) -> float:
    """A backup's age in seconds. It is negative if the backup is dated in the future."""
    if folder.name[-len("YYYYMMDD-HHMMSS-000Z") :] > _time_in_name():
        return -1
    return time.time() - folder.stat().st_mtime


def _time_in_name() -> str:
    now = times.now()
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}Z"


@contextlib.contextmanager
def _new_folder(parent: Path, label: str) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder and its final name, which it gets if the block succeeds."""
    make_folder(parent)
    final = parent / f"{label}-{_time_in_name()}"
    draft = Path(tempfile.mkdtemp(prefix=f".{final.name}-", dir=parent))
    try:
        yield draft, final
        draft.rename(final)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _checked_manifest(folder: Path) -> Manifest:
    """A backup's manifest, once its database has been checked against it."""
    manifest, database = backups.read_manifest(folder), backups.database_in(folder)
    if manifest is None:
        raise InvalidInput(_why_no_backup(folder))
    if not backups.is_intact(database, manifest):
        raise InvalidInput(
            f"{database} is missing, or damaged since the backup was made. Nothing was restored."
        )
    return manifest


def _why_no_backup(folder: Path) -> str:
    """Say why a path has no readable manifest, and what to try."""
    if not folder.exists():
        return f"{folder} does not exist."
    if (folder / backups.PACKED).exists():
        return (
            f"{folder / MANIFEST} is missing or damaged, so nothing was restored. To rescue the memories, "
            f"unpack {backups.PACKED} with `zstd -d`, run `trinitas backup --db {DATABASE}`, "
            "and restore the backup that it makes."
        )
    near = [*folder.parent.glob(MANIFEST), *sorted(folder.glob(f"[!.]*/{MANIFEST}"))]
    hint = f"Did you mean {near[-1].parent}?" if near else "Name a folder that `trinitas backup` made."
    return f"{folder} is not a backup. {hint}"


def _keep_damaged(settings: Settings, take: Callable[[Path, Path], object]) -> Path:
    """Keep a damaged store byte for byte, for whoever can still read something out of it."""
    kept = usual_folder(settings) / f"damaged-{times.now():%Y%m%d-%H%M%S-%f}"
    make_folder(kept)
    for suffix, log in audit.files(settings).items():
        if log.exists():
            _copy(log, kept / f"{AUDIT_LOG}{suffix}")
    for file in backend_for(settings.db_path).files():
        take(file, kept / file.name)
    return kept


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, atomic_write(target) as copy:
        shutil.copyfileobj(original, copy)


def _copy_in_another_process(source: Path, target: Path) -> None:
    """Copy a database's file. Closing it here would drop every lock that this process holds on it."""
    program = "import shutil, sys; shutil.copy(*sys.argv[1:])"
    done = subprocess.run([sys.executable, "-I", "-c", program, source, target], stdin=subprocess.DEVNULL)
    if done.returncode:
        raise StoreError(f"{source} could not be copied to {target}. Nothing was restored.")
