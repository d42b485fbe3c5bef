"""Backups: a folder with the database, the audit log, and a manifest of their digests."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from trinitas import times
from trinitas.access import audit
from trinitas.errors import InvalidInput, StoreError
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.memory import personas
from trinitas.settings import Settings
from trinitas.store.backends import backend_for
from trinitas.store.database import DamagedStore

DATABASE, AUDIT_LOG, MANIFEST = "memory.db", "audit.jsonl", "manifest.json"
DAY_SECONDS = 86_400


class Manifest(msgspec.Struct):
    trinitas: int
    made_at: str
    memories: int
    sha256: dict[str, str]


def usual_folder(settings: Settings) -> Path:
    """The folder that backups go to unless another is named."""
    return Path(settings.home, "backups")


def back_up(settings: Settings, parent: Path | None = None, label: str = "trinitas") -> tuple[Path, Manifest]:
    """Make a backup, and return its folder and manifest. The folder is named only once it is verified."""
    if not settings.db_path.is_file():
        raise InvalidInput(f"{settings.db_path} does not exist, so there is nothing to back up.")
    with _new_folder(parent or usual_folder(settings), label) as (draft, final):
        backend_for(settings.db_path).copy_to(draft / DATABASE)
        try:
            count = backend_for(draft / DATABASE).verify()
        except DamagedStore as error:
            raise DamagedStore(str(error).replace(str(draft / DATABASE), str(settings.db_path))) from None
        for suffix, log in audit.files(settings).items():
            with contextlib.suppress(FileNotFoundError):
                _copy(log, draft / f"{AUDIT_LOG}{suffix}")
        digests = {file.name: _digest(file) for file in sorted(draft.iterdir())}
        manifest = Manifest(1, times.iso(times.now()), count, digests)
        with atomic_write(draft / MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    return final, manifest


def restore(settings: Settings, folder: Path) -> tuple[Manifest, Path | None]:
    """Put a backup in place of the store. Return its manifest, and the folder that keeps the old store."""
    manifest, live = _checked_manifest(folder), settings.db_path
    kept: list[Path] = []
    make_folder(live.parent)
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=live.parent) as scratch:
        staged = Path(scratch, DATABASE)
        _copy(folder / DATABASE, staged)
        backend_for(staged).verify()
        is_new = not live.exists()

        def keep_old() -> None:
            if is_new:
                return
            try:
                kept.append(back_up(settings, label="before-restore")[0])
            except DamagedStore:
                kept.append(_keep_damaged(settings, _copy_in_another_process))

        try:
            backend_for(live).restore_from(staged, keep_old)
        except DamagedStore:  # so badly that SQLite cannot even write over it
            kept.append(_keep_damaged(settings, shutil.move))
            backend_for(live).restore_from(staged, lambda: None)
    for suffix, log in audit.files(settings).items():
        if (name := f"{AUDIT_LOG}{suffix}") in manifest.sha256:
            if is_new and log.exists():  # nothing else has kept it
                _copy(log, log.with_name(f"{log.name}.before-restore"))
            _copy(folder / name, log)
    with contextlib.closing(backend_for(live).open(settings.lock_timeout)) as database:
        personas.mirror(database, settings)
    return manifest, kept[0] if kept else None


def keep_daily(settings: Settings) -> None:
    """Make today's backup if it is due, and drop the oldest. Of several servers, one does it."""
    from filelock import FileLock, Timeout

    parent = usual_folder(settings)
    label = (
        f"daily-{hashlib.sha256(os.fsencode(settings.db_path)).hexdigest()[:6]}"  # a home may serve several
    )
    make_folder(parent)
    with contextlib.suppress(Timeout), FileLock(parent / ".lock", timeout=0, mode=0o600):
        for abandoned in parent.glob(f".{label}-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        earlier = sorted(parent.glob(f"{label}-*"))
        if earlier and 0 <= time.time() - earlier[-1].stat().st_mtime < DAY_SECONDS:
            return
        if shutil.disk_usage(parent).free < 3 * settings.db_path.stat().st_size:
            raise StoreError(f"The disk of {parent} has too little room for the daily backup.")
        back_up(settings, parent, label)
        for old in earlier[: max(len(earlier) + 1 - (settings.backups or 1), 0)]:
            shutil.rmtree(old)


@contextlib.contextmanager
def _new_folder(parent: Path, label: str) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder and its final name, which it gets if the block succeeds."""
    make_folder(parent)
    moment = times.now()
    final = parent / f"{label}-{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03}Z"
    draft = Path(tempfile.mkdtemp(prefix=f".{final.name}-", dir=parent))
    try:
        yield draft, final
        draft.rename(final)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _checked_manifest(folder: Path) -> Manifest:
    """A backup's manifest, once every file has been checked against it."""
    try:
        manifest = msgspec.json.decode(text_files.decode((folder / MANIFEST).read_bytes()), type=Manifest)
    except (OSError, ValueError, msgspec.DecodeError):
        inner = sorted(path.parent for path in folder.glob(f"[!.]*/{MANIFEST}"))
        hint = f" Did you mean {inner[-1]}?" if inner else " Name a folder that `trinitas backup` made."
        raise InvalidInput(f"{folder} is not a backup: it has no readable {MANIFEST}.{hint}") from None
    for name in {DATABASE, *manifest.sha256}:
        file = folder / Path(name).name
        if not file.is_file() or _digest(file) != manifest.sha256.get(name):
            raise InvalidInput(
                f"{file} is missing, or damaged since the backup was made. Nothing was restored."
            )
    return manifest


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
    if subprocess.run(
        [sys.executable, "-I", "-c", program, source, target], stdin=subprocess.DEVNULL
    ).returncode:
        raise StoreError(f"{source} could not be copied to {target}. Nothing was restored.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
