"""Where the backups of a store are, and what a backup's folder holds."""

import contextlib
import glob
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from trinitas.errors import StoreError
from trinitas.files import text_files
from trinitas.files.compressed import zstd
from trinitas.files.private_files import atomic_write, make_folder, open_private
from trinitas.settings import Settings

PACKED = "memory.db.zst"
"""A backup's database, compressed with Zstandard."""
DATABASE = "memory.db"
"""The same unpacked, which is how versions 0.1 and 0.2 left it."""
IDS = "ids.zst"
"""The ids of a packed database's memories and runs, so that `forget` need not unpack it to look for one."""
MANIFEST = "manifest.json"
DAILY, BEFORE_RESTORE = "daily", "before-restore"
"""How the names start of the backups that Trinitas makes by itself."""
PURGE_DRAFT, RESTORE_DRAFT = ".purge-", ".restore-"
"""How the name starts of a folder in which a backup is purged, or made ready to be restored."""
ABANDONED_SECONDS = 3600
_USUAL_COMPRESSION = 4
_PURGE_DUE = ".purge-due-"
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


@contextlib.contextmanager
def lock(settings: Settings, timeout: float = -1) -> Iterator[None]:
    """Hold the lock for making, changing or restoring a backup, or raise `TimeoutError`.

    Drafts exist only under this lock. Any that are there already were left by a crash, and are deleted.
    """
    from filelock import FileLock  # slow to import, and seldom needed

    make_folder(usual_folder(settings))
    with FileLock(usual_folder(settings) / ".lock", timeout=timeout, mode=0o600):
        for draft in drafts(settings):
            with contextlib.suppress(OSError):
                # A folder that the user has named may be shared with another machine, whose lock this is not.
                is_ours = draft.parent in (usual_folder(settings), settings.db_path.parent)
                last_written = max(path.stat().st_mtime for path in (draft, *draft.iterdir()))
                is_idle = time.time() - last_written > ABANDONED_SECONDS
                if is_ours or is_idle or draft.name.startswith(PURGE_DRAFT):
                    shutil.rmtree(draft)
        yield


def drafts(settings: Settings) -> list[Path]:
    """The hidden folders of the backups that are being made, purged or restored. Each may hold all text."""
    beside, parents = settings.db_path.parent, folders(settings)
    found = list(beside.glob(f"{RESTORE_DRAFT}*"))
    found += [draft for parent in parents for draft in parent.glob(f".*-{'[0-9]' * 8}-*[0-9]Z-*")]
    for folder in {beside, *parents, *(backup for parent in parents for backup in inside(parent))}:
        found += folder.glob(f"{PURGE_DRAFT}*")
    # A folder of the user's own may have such a name.
    names = {DATABASE, glob.escape(settings.db_path.name)}
    return [draft for draft in found if any(any(draft.glob(f"*{name}*")) for name in names)]


def is_automatic(database: Path) -> bool:
    """Whether Trinitas made a copy of the database without being asked to."""
    return database.suffix == ".bak" or database.parent.name.startswith((f"{DAILY}-", f"{BEFORE_RESTORE}-"))


def request_purge(settings: Settings) -> None:
    """Ask for a later purge of the automatic backups. Each request is a file, so none is lost during one."""
    if not settings.uses_postgres:
        with contextlib.suppress(OSError):
            Path(f"{settings.db_path}{_PURGE_DUE}{os.urandom(4).hex()}").touch(0o600)


def purge_requests(settings: Settings) -> list[Path]:
    """The files that `request_purge` has left."""
    return list(settings.db_path.parent.glob(f"{glob.escape(settings.db_path.name)}{_PURGE_DUE}*"))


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
    found = of_migrations(live)
    for parent in folders(settings):
        found += map(database_in, inside(parent))
    found += [folder / live.name for folder in usual_folder(settings).glob("damaged-*")]
    return sorted(file for file in set(found) if file.is_file() and not file.samefile(live))


def of_migrations(live: Path) -> list[Path]:
    """The copies that were made of a database before its format was changed."""
    return [file for file in live.parent.glob("*.format*.bak") if file.name.startswith(f"{live.name}.")]


def inside(folder: Path) -> list[Path]:
    """The backups in a folder, or the folder itself if it is one."""
    return sorted(
        manifest.parent for name in (MANIFEST, f"[!.]*/{MANIFEST}") for manifest in folder.glob(name)
    )


def database_in(folder: Path) -> Path:
    """The database of a backup, packed or not. An unpacked copy that a user has left beside it is not it."""
    manifest = read_manifest(folder)
    is_packed = PACKED in manifest.sha256 if manifest else (folder / PACKED).exists()
    return folder / (PACKED if is_packed else DATABASE)


def pack(database: Path, packed: Path) -> None:
    """Compress a database, and check that it unpacks to the same bytes."""
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    with (
        database.open("rb") as plain,
        atomic_write(packed) as file,
        zstd.ZstdFile(file, "w", options=options) as packing,
    ):
        shutil.copyfileobj(plain, packing)
    with contextlib.suppress(zstd.ZstdError, EOFError), zstd.ZstdFile(packed) as unpacked:
        if hashlib.file_digest(unpacked, "sha256").hexdigest() == digest(database):
            return
    raise StoreError(f"{packed} does not read back as it was written. Check its disk.")


def unpack(database: Path, copy: Path) -> None:
    """Make a plain copy of a backup's database."""
    opened = zstd.ZstdFile(database) if database.name == PACKED else database.open("rb")
    try:
        with opened, atomic_write(copy, durable=False) as file:
            shutil.copyfileobj(opened, file)
    except (zstd.ZstdError, EOFError):
        raise StoreError(f"{database} is damaged.") from None


def unpacked_bytes(database: Path) -> int:
    """About how large `unpack` would make it."""
    return database.stat().st_size * (_USUAL_COMPRESSION if database.name == PACKED else 1)


def write_ids(folder: Path, ids: Iterable[str]) -> None:
    """Write or replace a backup's list of ids."""
    with atomic_write(folder / IDS) as file:
        file.write(zstd.compress(msgspec.json.encode(list(ids))))


def read_ids(folder: Path) -> list[str]:
    """The ids of a packed backup's memories and runs. It raises `StoreError` if their list cannot be read."""
    try:
        return msgspec.json.decode(zstd.decompress((folder / IDS).read_bytes()), type=list[str])
    except (OSError, zstd.ZstdError, msgspec.DecodeError):
        raise StoreError(f"{folder / IDS} is missing or damaged.") from None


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
