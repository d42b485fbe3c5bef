"""Find the backups that still hold forgotten memories, and erase those memories from them."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from trinitas.errors import StoreError
from trinitas.memory import removal, tombstones
from trinitas.memory.scoped_store import ScopedStore
from trinitas.settings import Settings
from trinitas.store import backups, memories, runs, sessions, sources
from trinitas.store.backends import backend_for
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


def holding(settings: Settings, ids: Sequence[str]) -> list[Path]:
    """The backups that hold any of these memories. One that cannot be read may do so, and is listed too."""
    if not ids:
        return []
    found = []
    for file in backups.databases(settings):
        with contextlib.suppress(StoreError), backend_for(file).read_copy() as copy:
            if not memories.keys(copy, Filter.in_any_state(ids=ids)):
                continue
        found.append(_name_of(file))
    return found


def purge(store: ScopedStore) -> tuple[list[Path], list[Path]]:
    """Erase what was forgotten from every backup. Return those that changed, and those that failed."""
    purged, failed = [], []
    for file in backups.databases(store.settings):
        try:
            with store.read() as tx, backend_for(file).read_copy() as copy:
                keys, run_ids = _forgotten_memories(tx, copy), _forgotten_runs(tx, copy)
            if keys or run_ids:
                _replace_with_purged(file, keys, run_ids)
                purged.append(_name_of(file))
        except (StoreError, OSError):
            failed.append(_name_of(file))
    return purged, failed


def _forgotten_memories(tx: Transaction, copy: Transaction) -> list[int]:
    """The keys, in a backup, of the memories that the live store has forgotten."""
    cut_off = _turns_before_cut_offs(tx, copy)
    keys = []
    for key, id in memories.keys_and_ids(copy, Filter.in_any_state()):
        # Format 1 left no tombstone for an id, only for a source.
        names = [sources.of_id(id), *sources.of_memory(copy, key)]
        is_forgotten = key in cut_off or any(sources.tombstone(tx, name) for name in names)
        if is_forgotten and memories.namespace_of(tx, id) is None:
            keys.append(key)
    return keys


def _turns_before_cut_offs(tx: Transaction, copy: Transaction) -> set[int]:
    """The keys of a backup's turns in forgotten sessions. Those that had lapsed before have no tombstone."""
    keys: set[int] = set()
    for ns, session_id in sessions.matching(copy, Filter.in_any_state()):
        if through := tombstones.cut_off(tx, session_id, ns, is_unique=False):
            turns = Filter.in_any_state([ns], session_id=session_id, turns=True, until=through)
            keys.update(memories.keys(copy, turns))
    return keys


def _forgotten_runs(tx: Transaction, copy: Transaction) -> list[str]:
    """The ids of a backup's unfinished runs that the live store has forgotten."""
    return [id for id in runs.unfinished(copy, None, None) if sources.tombstone(tx, sources.of_id(id))]


def _replace_with_purged(file: Path, keys: list[int], run_ids: list[str]) -> None:
    """Purge a copy of the file and then put it in place, so that the backup is whole at every moment."""
    manifest = backups.read_manifest(file.parent) if file.name == backups.DATABASE else None
    if file.suffix != ".bak" and not (manifest and backups.is_intact(file, manifest)):
        raise StoreError(f"{file} is damaged.")  # a new digest would hide that
    folder_status = file.parent.stat()
    with tempfile.TemporaryDirectory(prefix=".purge-", dir=file.parent) as scratch:
        draft = Path(shutil.copy(file, scratch))
        with backend_for(draft).edit_copy() as copy:
            removal.remove(copy, removal.with_all_derived(copy, keys))
            for id in run_ids:
                runs.delete(copy, id)
        count = backend_for(draft).verify()
        if manifest:
            digests = manifest.sha256 | {file.name: backups.digest(draft)}
            updated = replace(manifest, memories=count, sha256=digests, before_purge=backups.digest(file))
            backups.write_manifest(file.parent, updated)
        draft.replace(file)
    if manifest:  # the folder's time is the backup's age
        os.utime(file.parent, ns=(folder_status.st_atime_ns, folder_status.st_mtime_ns))


def _name_of(file: Path) -> Path:
    """What users call a backup: its folder, unless it is a single file."""
    return file if file.suffix == ".bak" else file.parent
