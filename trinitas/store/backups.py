"""Where the backups of a store are, and what a backup's folder holds."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from trinitas.files import text_files
from trinitas.files.private_files import atomic_write, make_folder, open_private
from trinitas.settings import Settings

DATABASE = "memory.db"
MANIFEST = "manifest.json"
DAILY, BEFORE_RESTORE = "daily", "before-restore"
"""How the names start of the backups that Trinitas makes by itself."""
_OTHER_FOLDERS = "backup-folders"
"""A file in the data folder with a line for each folder that a user has named for a backup."""


class Manifest(msgspec.Struct, omit_defaults=True):
    """What a backup's folder says of itself, with each file's digest."""

    trinitas: int
    made_at: str
    memories: int
    sha256: dict[str, str]
    before_purge: str | None = None
    """The database's former digest. It counts too, in case a purge was cut off halfway."""


def usual_folder(settings: Settings) -> Path:
    """The folder that backups go to unless another is named."""
    return Path(settings.home, "backups")


def lock(settings: Settings, timeout: float) -> contextlib.AbstractContextManager[object]:
    """The lock for making the daily backup, and for changing any. It raises `TimeoutError`."""
    from filelock import FileLock  # slow to import, and seldom needed

    make_folder(usual_folder(settings))
    return FileLock(usual_folder(settings) / ".lock", timeout=timeout, mode=0o600)


def is_automatic(database: Path) -> bool:
    """Whether Trinitas made a copy of the database without being asked to."""
    return database.suffix == ".bak" or database.parent.name.startswith((f"{DAILY}-", f"{BEFORE_RESTORE}-"))


def name_of(database: Path) -> Path:
    """What users call a backup: its folder, unless it is a single file."""
    return database if database.suffix == ".bak" else database.parent


def remember_folder(settings: Settings, parent: Path) -> None:
    """Note that backups are kept in this folder, so that `forget` looks there too."""
    if parent not in folders(settings):
        make_folder(Path(settings.home))
        with open(Path(settings.home, _OTHER_FOLDERS), "ab", opener=open_private) as file:
            file.write(os.fsencode(parent) + b"\n")


def databases(settings: Settings) -> list[Path]:
    """Every copy of a database that Trinitas has made and can still find, including those for migrations."""
    if settings.uses_postgres:  # Trinitas makes none of those
        return []
    live = settings.db_path
    found = [file for file in live.parent.glob("*.format*.bak") if file.name.startswith(f"{live.name}.")]
    for parent in folders(settings):
        found += [folder / DATABASE for folder in inside(parent)]
    found += [folder / live.name for folder in usual_folder(settings).glob("damaged-*")]
    return sorted(file for file in set(found) if file.is_file() and not file.samefile(live))


def inside(folder: Path) -> list[Path]:
    """The backups in a folder, or the folder itself if it is one."""
    return sorted(
        manifest.parent for name in (MANIFEST, f"[!.]*/{MANIFEST}") for manifest in folder.glob(name)
    )


def read_manifest(folder: Path) -> Manifest | None:
    """A backup's manifest, or None if the folder has no readable one."""
    try:
        return msgspec.json.decode(text_files.decode((folder / MANIFEST).read_bytes()), type=Manifest)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write or replace a backup's manifest."""
    with atomic_write(folder / MANIFEST) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def is_intact(file: Path, manifest: Manifest) -> bool:
    """Whether a backup's file is there, with the digest that its manifest gives."""
    return file.is_file() and digest(file) in (manifest.sha256.get(file.name), manifest.before_purge)


def digest(file: Path) -> str:
    """A file's SHA-256."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def folders(settings: Settings) -> list[Path]:
    """The folders in which backups are known to be."""
    lines = []
    with contextlib.suppress(FileNotFoundError):
        lines = Path(settings.home, _OTHER_FOLDERS).read_bytes().splitlines()
    return list(dict.fromkeys([usual_folder(settings), *(Path(os.fsdecode(line)) for line in lines if line)]))
