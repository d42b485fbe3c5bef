"""Find the backups that still hold what was forgotten, made private or masked, and erase it from them."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from trinitas.errors import StoreError
from trinitas.memory import layers, removal
from trinitas.memory.forgetting import backup_masking, made_private, tombstones
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION
from trinitas.redaction import private_sections
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import backups, history, memories, namespaces, runs, sessions, sources, tombstone_files
from trinitas.store.backends import backend_for
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.sources import Tombstone

LOCK_SECONDS = 60
MOST_BYTES_AT_ONCE = 500 * 10**6
"""Purging rewrites each backup. If they are larger together, a server does that in the background."""
MOST_BYTES_UNASKED = 50 * 10**6
"""The same limit for a command that was not run in order to erase anything."""
_IN_A_FOLDER = (backups.PACKED, backups.DATABASE)


class Forgettings:
    """What a store has forgotten, as it applies to a copy of that store in any format."""

    def __init__(self, known: Iterable[Tombstone], is_in_the_store: Callable[[str], bool]) -> None:
        """`is_in_the_store` takes a memory's or a run's id. What was revived can have old tombstones."""
        self.tombstones = [one for one in known if one.stamp not in (sources.LAPSED, sources.REWRITABLE)]
        self._is_in_the_store = is_in_the_store
        # A file's name stands for another file in each namespace.
        self._stamps = {
            (one.ns if one.source[:1] in (sources.VAULT, sources.TEAM) else None, one.source): one.stamp
            for one in self.tombstones
        }

    def found_in(self, copy: Transaction) -> "Found":
        """Return what a copy holds of it."""
        before_cut_offs = self._turns_before_cut_offs(copy)
        # Format 1 left no tombstone for an id, only for a source.
        of_sources = {
            key
            for ns, source, key in sources.with_memories(copy)
            if (None, source) in self._stamps or (ns, source) in self._stamps
        }
        keys = [
            key
            for key, id in memories.keys_and_ids(copy, Filter.in_any_state())
            if (key in before_cut_offs or key in of_sources or self._has_id(id))
            and not self._is_in_the_store(id)
        ]
        versions = made_private.versions_in(copy, self._stamps)
        private = {key for key, _, is_current in versions if is_current} | self._private_memories(copy)
        former = [(key, version) for key, version, is_current in versions if not is_current]
        run_ids = list(filter(self.covers, runs.unfinished(copy, None, None)))
        return Found(keys, run_ids, sorted(private.difference(keys)), former)

    def covers(self, id: str) -> bool:
        """Return whether the memory or the run with this id is forgotten."""
        return self._has_id(id) and not self._is_in_the_store(id)

    def add_to(self, copy: Transaction) -> None:
        """Give a copy the tombstones, but for those of what it holds."""
        held = {source for _, source, _ in sources.with_memories(copy)}
        held.update(sources.of_id(id) for _, id in memories.keys_and_ids(copy, Filter.in_any_state()))
        held.update(map(sources.of_id, runs.unfinished(copy, None, None)))
        for ns, source, stamp in self.tombstones:
            if source not in held:
                sources.put(copy, ns, source, stamp, None)

    def _has_id(self, id: str) -> bool:
        return (None, sources.of_id(id)) in self._stamps

    def _private_memories(self, copy: Transaction) -> set[int]:
        return {
            key
            for key, id in memories.keys_and_ids(copy, Filter.in_any_state())
            if (None, made_private.name_of(id)) in self._stamps and not self._is_in_the_store(id)
        }

    def _turns_before_cut_offs(self, copy: Transaction) -> set[int]:
        """The keys of the events in forgotten sessions. Those that had lapsed may have no tombstone."""
        keys: set[int] = set()
        for ns, session_id in sessions.matching(copy, Filter.in_any_state()):
            through = tombstones.cut_off_in(self._stamps.get((None, sources.of_session(session_id, ns))))
            if through and (None, sources.of_mark(session_id, tombstones.READ)) not in self._stamps:
                before = Filter.in_any_state([ns], session_id=session_id, until=through)
                for events in (replace(before, turns=True), replace(before, activity=True)):
                    keys.update(memories.keys(copy, events))
        return keys


class Found(NamedTuple):
    """What a copy of a store must no longer hold."""

    keys: list[int]
    run_ids: list[str]
    private: list[int]
    """The keys of the memories that have text which was made private. Their files are read again."""
    private_versions: list[tuple[int, int]]
    """The key and the number of each former version that has."""

    def erase(self, copy: Transaction) -> int:
        """Erase them with what was made from them, and return how many forgotten memories that was.

        It reads no record, since those of older formats have other fields.
        """
        keys = removal.with_all_derived(copy, self.keys).keys
        for digest in memories.keys(copy, Filter.in_any_state(keys=keys, types=(SESSION,))):
            # If it was forgotten itself, `add_to` says so.
            sources.set_stamp(copy, digest, sources.REWRITABLE)
        copy.execute_many("DELETE FROM history WHERE key = ? AND version = ?", self.private_versions)
        for key, _ in self.private_versions:
            history.erase_original(copy, key)
        private = [key for key in self.private if key not in keys]
        copy.execute("DELETE FROM sources WHERE key IN ?", (private,))  # so that they leave no tombstone
        forgotten, keys = len(keys), keys + private
        layers.reopen(copy, keys)
        indexing.remove(copy, keys)
        for key in keys:
            memories.delete(copy, key)
        for id in self.run_ids:
            runs.delete(copy, id)
        namespaces.remove_unused(copy)
        return forgotten


def holding(settings: Settings, ids: Sequence[str], run_ids: Sequence[str]) -> list[Path]:
    """The backups' databases that hold any of these. One that cannot be read may do so, and is listed too."""
    if not settings.uses_postgres and backups.drafts(settings):
        # Taking the lock deletes what a crash has left, or waits for a backup that is being made.
        with contextlib.suppress(OSError), backups.lock(settings, LOCK_SECONDS):
            pass
    if not (ids or run_ids):
        return []
    return [file for file in backups.databases(settings) if _may_hold(file, [*ids, *run_ids])]


def own_with_forgotten(store: ScopedStore) -> list[Path]:
    """The backups that the user has made, and that hold a memory or a run which was forgotten since."""
    own = [file for file in backups.databases(store.settings) if not backups.is_automatic(file)]
    found = []
    for file in own:
        with contextlib.suppress(StoreError), store.read() as tx:
            forgettings = Forgettings(_known(store.settings, tx), functools.partial(_is_in, tx))
            found += [backups.name_of(file)] if any(map(forgettings.covers, _ids_of(file))) else []
    return found


def _may_hold(file: Path, ids: list[str]) -> bool:
    with contextlib.suppress(StoreError):
        return not set(ids).isdisjoint(_ids_of(file))
    return True


def _ids_of(file: Path) -> list[str]:
    if file.name == backups.PACKED:
        return backups.read_ids(file.parent)
    with backend_for(file).read_copy() as copy:
        return ids_in(copy)


def ids_in(copy: Transaction) -> list[str]:
    """The ids of the memories and runs in a copy of a store."""
    return copy.column("SELECT id FROM memories UNION ALL SELECT id FROM runs")


def to_purge_now(settings: Settings, holders: list[Path]) -> list[Path]:
    """Return the automatic ones among some backups' databases, unless they are left to `purge_in_steps`."""
    automatic = [file for file in holders if backups.is_automatic(file)]
    if sum(map(backups.unpacked_bytes, automatic)) <= MOST_BYTES_AT_ONCE:
        return automatic
    backups.request_purge(settings)
    return []


def purge_if_requested(store: ScopedStore) -> None:
    """Do a requested purge at once, unless that takes long or has failed before. A server does the rest."""
    if store.settings.read_only:
        return
    with contextlib.suppress(StoreError, OSError):
        untried = [file for file in backups.purge_requests(store.settings) if not file.stat().st_size]
        for file in untried:
            file.write_text("tried")
        automatic = filter(backups.is_automatic, backups.databases(store.settings) if untried else ())
        if untried and sum(map(backups.unpacked_bytes, automatic)) <= MOST_BYTES_UNASKED:
            list(purge_in_steps(store))


def purge_in_steps(store: ScopedStore) -> Iterator[None]:
    """Purge the automatic backups if that was requested. Yield after each."""
    requests = backups.purge_requests(store.settings)
    if not requests:
        return
    failed = []
    for file in filter(backups.is_automatic, backups.databases(store.settings)):
        failed += purge(store, [file])[1]
        yield
    if failed:
        raise StoreError(f"{backups.name_of(failed[0])} holds forgotten text, and could not be purged.")
    for request in requests:
        request.unlink(missing_ok=True)


def purge(store: ScopedStore, files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Erase from backups' databases what they must not hold. Return those changed, and those that failed."""
    purged, failed = [], []
    for file in files:
        try:
            with backups.lock(store.settings, LOCK_SECONDS), _readable(store.settings, file) as plain:
                with store.read() as tx, backend_for(plain).read_copy() as copy:
                    forgettings = Forgettings(_known(store.settings, tx), functools.partial(_is_in, tx))
                    found, has_private = forgettings.found_in(copy), bool(_private_prompts(copy))
                    secrets = backup_masking.found_in(copy) if store.settings.redact_secrets else None
                if any(found) or has_private or any(secrets or ()):
                    _replace_with_purged(file, plain, found, forgettings, secrets)
                    purged.append(file)
        except (StoreError, OSError):
            if file.exists():  # a daily backup may just have been dropped
                failed.append(file)
    return purged, failed


def note_tombstones(store: ScopedStore, files: Sequence[Path]) -> None:
    """Put the tombstones beside the live database and beside these backups' databases, where that works."""
    if store.settings.uses_postgres:
        from trinitas.memory.forgetting import restored_dumps  # it imports this module

        with contextlib.suppress(StoreError):  # a background job does it later
            restored_dumps.update(store)
        return
    with store.read() as tx:
        known = sources.every_tombstone(tx)
    in_folders = (file.with_name(backups.DATABASE) for file in files if file.name in _IN_A_FOLDER)
    for file in (store.settings.db_path, *in_folders):
        with contextlib.suppress(OSError), _keeping_age(file):
            tombstone_files.add(tombstone_files.beside(file), known)


def _private_prompts(copy: Transaction) -> dict[int, str]:
    """The public text of each prompt with a private section, by its key. Version 0.1 stored those whole."""
    query = "SELECT key, content FROM memories WHERE role = 'user' AND content LIKE '%<private%'"
    return {
        key: private_sections.strip(text) for key, text in copy.rows(query) if private_sections.hidden(text)
    }


def _known(settings: Settings, tx: Transaction) -> list[Tombstone]:
    return tombstone_files.read(tombstone_files.beside(settings.db_path)) + sources.every_tombstone(tx)


def _is_in(tx: Transaction, id: str) -> bool:
    return memories.namespace_of(tx, id) is not None or runs.is_taken(tx, id)


@contextlib.contextmanager
def _readable(settings: Settings, file: Path) -> Iterator[Path]:
    """Yield a backup's database, or if it is packed, a copy in the data folder. Its own may be read-only."""
    if file.name != backups.PACKED:
        yield file
        return
    with _scratch_folder(backups.usual_folder(settings)) as scratch:
        backups.unpack(file, Path(scratch, backups.DATABASE))
        yield Path(scratch, backups.DATABASE)


def _replace_with_purged(
    file: Path, plain: Path, found: Found, forgettings: Forgettings, secrets: backup_masking.Secrets | None
) -> None:
    """Purge a copy of the file and then put it in place, so that the backup is whole at every moment."""
    manifest = backups.read_manifest(file.parent) if file.name in _IN_A_FOLDER else None
    if file.suffix != ".bak" and not (manifest and backups.is_intact(file, manifest)):
        raise StoreError(f"{file} is damaged.")  # a new digest would hide that
    with _keeping_age(file), _scratch_folder(file.parent) as scratch:
        draft = Path(shutil.copy(file, scratch)) if plain == file else plain
        with backend_for(draft).edit_copy() as copy:
            if secrets:
                secrets.mask(copy)
            found.erase(copy)
            for key, public in _private_prompts(copy).items():
                indexing.remove(copy, [key])
                copy.execute("UPDATE memories SET content = ? WHERE key = ?", (public, key))
            forgettings.add_to(copy)
            if secrets:
                backup_masking.mark_as_masked(copy)
            ids = ids_in(copy)
        count = backend_for(draft).verify()
        if plain != file:
            draft = Path(scratch, file.name)
            backups.pack(plain, draft)
        if manifest:
            digests = manifest.sha256 | {file.name: backups.digest(draft)}
            updated = replace(manifest, memories=count, sha256=digests, before_purge=backups.digest(file))
            backups.write_manifest(file.parent, updated)
        draft.replace(file)
        if plain != file:  # last, so that it never lacks an id that the database has
            backups.write_ids(file.parent, ids)


def _scratch_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=backups.PURGE_DRAFT, dir=parent)


@contextlib.contextmanager
def _keeping_age(file: Path) -> Iterator[None]:
    """Leave the time of a backup's folder as it is, since that is the backup's age."""
    status = file.parent.stat()
    try:
        yield
    finally:
        if (file.parent / backups.MANIFEST).exists():
            os.utime(file.parent, ns=(status.st_atime_ns, status.st_mtime_ns))
