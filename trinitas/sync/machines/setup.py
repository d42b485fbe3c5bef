"""Which folder a store is synced through, and the key to it. Both are private files beside the database."""

import contextlib
import os
import platform
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from trinitas.errors import InvalidInput
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.memory.scoped_store import ScopedStore
from trinitas.settings import Settings
from trinitas.store import sync_tables
from trinitas.sync.machines import exclusions, folder
from trinitas.sync.machines.folder import Folder

LARGEST_KEY_FILE_BYTES = 65_536
_HOW_TO_JOIN = "Run `trinitas sync key` on a machine that syncs, and give that key here with --key-file."


class Setup(msgspec.Struct):
    """A store's part in a sync."""

    folder: str
    key: str
    machine: str
    """A random id, by which it knows its own files."""
    given_name: str | None = None
    is_stopped: bool = False
    """The key is kept after a stop, since it may be the only copy."""

    @property
    def name(self) -> str:
        return self.given_name or platform.node().partition(".")[0] or "unnamed"

    def open(self) -> Folder:
        return Folder(Path(self.folder), self.key)


def find(settings: Settings) -> Setup | None:
    """Return a store's setup, if it has ever had one."""
    file = sync_tables.setup_file(settings.db_path)
    try:
        found = msgspec.json.decode(file.read_bytes(), type=Setup)
        key_in(found.key.encode())
    except FileNotFoundError:
        return None
    except ValueError:
        raise InvalidInput(
            f"{file} is damaged. Delete it, and set up the sync again. {_HOW_TO_JOIN}"
        ) from None
    return found


def running(settings: Settings) -> Setup:
    """Return the setup of a store that is synced, or raise."""
    found = find(settings)
    if found is None or found.is_stopped:
        raise InvalidInput("This machine does not sync. `trinitas sync setup FOLDER` starts that.")
    return found


def key_in(data: bytes) -> str:
    """Return the key in a file as people save it: in any encoding, and with or without comments."""
    pyrage = folder.load_age()
    keys = set(re.findall(r"(?im)^[\s\"']*(AGE-SECRET-KEY-1\w+)", text_files.decode(data, "replace")))
    if len(keys) != 1 or len(data) > LARGEST_KEY_FILE_BYTES:
        raise InvalidInput(
            f"The key file must hold one line that starts with AGE-SECRET-KEY-1. {_HOW_TO_JOIN}"
        )
    try:
        return str(pyrage.x25519.Identity.from_str(keys.pop().upper()))
    except pyrage.IdentityError:
        raise InvalidInput("The key has a wrong or missing character. Copy it again.") from None


def start(
    store: ScopedStore,
    path: Path,
    key: str | None = None,
    name: str | None = None,
    excluded: Sequence[str] = (),
) -> Setup:
    """Begin a sync in a folder, or join the one that is there. Nothing is changed if the key does not fit."""
    pyrage = folder.load_age()
    settings, path = store.settings, path.resolve()
    store.scope.check_writable()
    path = path.parent if path.name == folder.NAME else path
    _check_place(settings, path)
    before = find(settings)
    chosen = key or (before.key if before else str(pyrage.x25519.Identity.generate()))
    machine = before.machine if before else os.urandom(8).hex()
    setup = Setup(str(path / folder.NAME), chosen, machine, name or (before.given_name if before else None))
    _check_key(setup.open(), is_given=key is not None, is_new=not (key or before))
    Path(setup.folder).mkdir(parents=True, exist_ok=True)
    with store.write() as tx:
        sync_tables.create(tx)
        sync_tables.drop_files(tx, list(sync_tables.files(tx)), are_lost=True)
        for ns in excluded:
            exclusions.exclude(tx, ns)
    _save(settings, setup)
    return setup


def stop(settings: Settings) -> Setup:
    """End the syncing of a store. Its memories and the folder stay as they are."""
    setup = running(settings)
    setup.is_stopped = True
    _save(settings, setup)
    return setup


def note_run(settings: Settings) -> None:
    """Note that a sync has just ended. A file's time holds that, so an idle store is not written to."""
    _mark_of_last_run(settings).touch(0o600)


def last_run(settings: Settings) -> datetime | None:
    """Return when a sync last ran to its end."""
    with contextlib.suppress(FileNotFoundError):
        return datetime.fromtimestamp(_mark_of_last_run(settings).stat().st_mtime, UTC)
    return None


def _mark_of_last_run(settings: Settings) -> Path:
    return sync_tables.setup_file(settings.db_path).with_suffix(".synced")


def _save(settings: Settings, setup: Setup) -> None:
    with atomic_write(sync_tables.setup_file(settings.db_path)) as file:
        file.write(msgspec.json.encode(setup))


def _check_place(settings: Settings, path: Path) -> None:
    if settings.uses_postgres:
        raise InvalidInput("A PostgreSQL store is not synced through a folder. Connect each machine to it.")
    if any(one.resolve().is_relative_to(path) for one in (settings.db_path, Path(settings.home))):
        raise InvalidInput(
            f"{path} holds the live database or the key, which must not be synced. Choose another."
        )
    if not (path.is_dir() or (path.parent.is_dir() and not path.exists())):
        raise InvalidInput(f"{path} is not a folder. Name one that is carried between your machines.")


def _check_key(shared: Folder, *, is_given: bool, is_new: bool) -> None:
    """Raise if a folder has a sync that the key does not open."""
    names = shared.listing() if shared.path.is_dir() else {}
    is_wrong = is_new and bool(names)
    for name in names:
        with contextlib.suppress(folder.Unreadable):
            try:
                shared.read(name)
                return
            except folder.WrongKey:
                is_wrong = True
    if is_wrong:
        problem = "This is the wrong key for the sync in" if is_given else "There is a sync already in"
        raise InvalidInput(f"{problem} {shared.path.parent}, so nothing was changed. {_HOW_TO_JOIN}")
