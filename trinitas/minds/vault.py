"""Bring a Mind's index into line with its folder. The files are the truth, and are only ever read."""

import contextlib
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from trinitas.errors import InvalidInput
from trinitas.files import note_links
from trinitas.memory import removal, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import documents, folder
from trinitas.records import Record
from trinitas.redaction import private_sections
from trinitas.store import links, memories, minds, sources
from trinitas.store.database import Transaction
from trinitas.store.minds import Mind
from trinitas.store.sources import Source

BATCH_FILES = 200
BATCH_CHARACTERS = 1_000_000
SCAN_PAUSE_FACTOR = 1000
"""Without a sign of change, scans are this many times as far apart as one takes."""
FORGOTTEN = "forgotten"

Progress = Callable[[int], object]
"""Called with the number of files that are left."""


@dataclass
class Synced:
    """How many files a sync found in each state."""

    added: int = 0
    updated: int = 0
    renamed: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Each path with the reason."""
    missing: bool = False
    """The folder is not there just now, so nothing was changed."""


class _File(NamedTuple):
    path: str
    stamp: str


class Vault:
    """The folder of one Mind.

    Each file has a row in `sources`. Its stamp has two parts: the file's own stamp, which shows that it has
    changed, and a digest of its text, by which it is recognised after a rename.
    """

    def __init__(self, store: ScopedStore, mind: Mind) -> None:
        self._store = store
        self._mind, self._root = mind, Path(str(mind.folder))
        self._unsuitable: dict[_File, str] = {}
        """Files that cannot be indexed, with the reason, so that they are not read again."""
        self._vanished: dict[str, list[bytes]] = {}
        """The sources whose files are gone, by the digest of their text."""
        self._forgotten_digests: set[str] = set()
        self._last_listing: folder.Listing | None = None
        self._next_scan = 0.0

    def sync_if_changed(self) -> None:
        """Sync if the folder differs from the last sync's.

        Mostly this only compares times. It scans now and then too, since some file systems do not change a
        folder's time when a file is added.
        """
        last = self._last_listing
        if last is not None and time.monotonic() < self._next_scan and last.looks_unchanged():
            return
        started = time.thread_time()
        with contextlib.suppress(OSError):
            listing = folder.scan(self._root)
            self._next_scan = time.monotonic() + SCAN_PAUSE_FACTOR * (time.thread_time() - started)
            if listing == last:
                self._last_listing = listing
            else:
                self.sync()

    def sync(self, progress: Progress = lambda left: None, *, revive: bool = False) -> Synced:
        """Index the new and changed files, and drop the deleted ones. `revive` indexes forgotten ones too."""
        ns = self._mind.ns
        # Read before the scan, so that a note that another process adds during it does not look deleted.
        with self._store.read() as tx:
            known, mind = sources.of_kind(tx, ns, sources.VAULT), minds.find(tx, ns) or self._mind
        try:
            listing = folder.scan(self._root)
        except OSError:
            return Synced(missing=True)
        # Where a disk is not mounted, its mount point is an empty folder, but not the same one.
        is_another_folder = listing.identity != mind.folder_id
        if not listing.files and known and is_another_folder:
            return Synced(missing=True)

        forgotten = {_digest(one) for one in known.values() if one.key is None}
        self._forgotten_digests = set() if revive else forgotten
        report, changed = Synced(skipped=dict(listing.skipped)), []
        for path, stamp in sorted(listing.files.items()):
            source = known.pop(sources.vault_file(path), None)
            # A forgotten file that has changed is read too, so that it is still recognised after a rename.
            if source is None or _file_stamp(source) != stamp or (revive and source.key is None):
                changed.append(_File(path, stamp))
            elif source.key is None:
                report.skipped[path] = FORGOTTEN
            else:
                report.unchanged += 1
        self._vanished = {}
        for name, source in self._without_unreadable(known, listing.unreadable).items():
            self._vanished.setdefault(_digest(source), []).append(name)

        self._index(changed, report, progress, revive)
        self._remove([name for names in self._vanished.values() for name in names], report)
        if report.added or report.updated or report.renamed or report.removed or is_another_folder:
            self._link_entries(listing.identity)
        self._last_listing = listing
        return report

    def refresh(self, path: str) -> None:
        """Index one file now, if it has changed."""
        stamp = folder.stamp((self._root / path).lstat())
        with self._store.read() as tx:
            source = sources.find(tx, self._mind.ns, sources.vault_file(path))
        if source is None or _file_stamp(source) != stamp:
            self._index([_File(path, stamp)], Synced(), lambda left: None, revive=False)
            self._link_entries(None)

    def _without_unreadable(
        self, unlisted: dict[bytes, Source], unreadable: list[str]
    ) -> dict[bytes, Source]:
        """Leave out the sources inside folders that could not be read, since their files may still exist."""
        if not unreadable:
            return unlisted
        with self._store.read() as tx:
            outlines = minds.outlines(tx, self._mind.ns)
        kept = {entry.key for entry in outlines if entry.path.startswith(tuple(unreadable))}
        return {name: source for name, source in unlisted.items() if source.key not in kept}

    def _index(self, files: list[_File], report: Synced, progress: Progress, revive: bool) -> None:
        batch: list[tuple[_File, writing.Draft]] = []
        size = 0
        for number, file in enumerate(files, 1):
            if draft := self._read(file, report):
                batch.append((file, draft))
                size += len(draft.record.content)
            if batch and (len(batch) == BATCH_FILES or size > BATCH_CHARACTERS or number == len(files)):
                with self._store.write() as tx:
                    if self._current_mind(tx) is None:
                        return
                    for ready, draft in batch:
                        self._store_entry(tx, ready, draft, report, revive)
                batch, size = [], 0
            progress(len(files) - number)

    def _read(self, file: _File, report: Synced) -> writing.Draft | None:
        """A file as a draft, or None with the reason in the report."""
        path, settings = file.path, self._store.settings
        try:
            if file in self._unsuitable:
                raise documents.Unsuitable(self._unsuitable[file])
            fields, is_cut = documents.read(self._root, path, settings.max_content_length)
            if is_cut:
                report.skipped[path] = f"all after the first {settings.max_content_length:,} characters"
            elif private_sections.loses_text(fields["content"]):
                report.skipped[path] = private_sections.LEFT_OUT
            record = Record(id=writing.new_id(), ns=self._mind.ns, origin=minds.VAULT, refs=[path], **fields)
            return writing.prepare(record, settings)
        except OSError as error:  # what was indexed of it stays, since this may pass
            report.skipped[path] = f"unreadable ({error.strerror})"
        except (documents.Unsuitable, InvalidInput) as error:
            report.skipped[path] = self._unsuitable[file] = str(error)
            self._remove([sources.vault_file(path)], report)
        return None

    def _store_entry(
        self, tx: Transaction, file: _File, draft: writing.Draft, report: Synced, revive: bool
    ) -> None:
        ns, name = self._mind.ns, sources.vault_file(file.path)
        digest = hashlib.sha256(draft.record.content.encode()).hexdigest()[:16]
        source = sources.find(tx, ns, name)
        is_renamed = source is None and bool(self._vanished.get(digest))
        if is_renamed:
            former_name = self._vanished[digest].pop()
            source = sources.find(tx, ns, former_name)
            sources.remove(tx, ns, former_name)
        key = source.key if source else None
        if key is None and (digest in self._forgotten_digests or (source and not revive)):
            report.skipped[file.path] = FORGOTTEN
        elif key is None:
            key = writing.insert(tx, draft).key
            report.added += 1
        elif source and _has_current_rules(source) and _digest(source) == digest and not is_renamed:
            report.unchanged += 1
        else:
            (old,) = memories.by_keys(tx, [key])
            writing.overwrite(tx, old, draft._replace(record=replace(draft.record, version=old.version + 1)))
            minds.remove_links(tx, key, [relation for _, relation in old.details.get("links", ())])
            if is_renamed:
                report.renamed += 1
            else:
                report.updated += 1
        sources.put(tx, ns, name, f"{file.stamp} {digest}", key)

    def _remove(self, names: list[bytes], report: Synced) -> None:
        """Remove the entries of these sources. Tombstones stay: a change of branch may bring a file back."""
        with self._store.read() as tx:
            indexed = list(self._entry_keys(tx, names))
        for start in range(0, len(indexed), removal.BATCH):
            with self._store.write() as tx:
                # Looked up again: another process may have seen by now that a file was only renamed.
                keys = self._entry_keys(tx, indexed[start : start + removal.BATCH])
                for name in keys:
                    sources.remove(tx, self._mind.ns, name)
                report.removed += len(removal.remove(tx, removal.Plan(list(keys.values())), sources.LAPSED))
            self._store.yield_to_writers()

    def _entry_keys(self, tx: Transaction, names: list[bytes]) -> dict[bytes, int]:
        found = {name: sources.find(tx, self._mind.ns, name) for name in names}
        keys = {name: source.key for name, source in found.items() if source and source.key}
        return {name: key for name, key in keys.items() if not _is_linked_by_hand(tx, key)}

    def _link_entries(self, folder_id: str | None) -> None:
        """Make the links that all the notes ask for, since a new note may be the target of an old one's."""
        with self._store.write() as tx:
            mind = self._current_mind(tx)
            if mind is None:
                return
            minds.put(tx, mind._replace(folder_id=folder_id or mind.folder_id))
            outlines = minds.outlines(tx, mind.ns)
            targets: note_links.Targets[int] = note_links.Targets()
            for entry in outlines:
                targets.add(entry.key, entry.path, [entry.title, *entry.aliases])
            file_names = {entry.key: note_links.file_name_in(entry.path) for entry in outlines}
            for entry in outlines:
                _link_entry(tx, entry, targets, file_names)

    def _current_mind(self, tx: Transaction) -> Mind | None:
        """The Mind as it is stored now, or None if it was removed or given another folder."""
        mind = minds.find(tx, self._mind.ns)
        return mind if mind and mind.folder == self._mind.folder else None


def _is_linked_by_hand(tx: Transaction, key: int) -> bool:
    """Whether an entry has a link that no file made. It then waits, out of sight, for its file to return."""
    others = (
        memories.by_id(tx, link.id) for link in links.of(tx, key) if link.relation != links.DERIVED_FROM
    )
    return any(other and other.origin != minds.VAULT for other in others)


def _link_entry(
    tx: Transaction, entry: minds.Outline, targets: note_links.Targets[int], file_names: dict[int, str]
) -> None:
    """Make one note's links. If a nearer note now has a target's name, the link moves to that one."""
    names = {note_links.file_name_in(name) for name, _ in entry.links}
    by_relation: dict[str, set[int]] = {}
    for name, relation in entry.links:
        target = targets.find(name, entry.path)
        if target and target != entry.key:
            by_relation.setdefault(relation, set()).add(target)
    for relation, wanted in by_relation.items():
        linked = set(links.targets_of(tx, [entry.key], relation))
        for target in wanted - linked:
            links.add(tx, entry.key, target, relation)
        for target in linked - wanted:
            if file_names.get(target) in names:
                links.remove(tx, entry.key, target, relation)


def _has_current_rules(source: Source) -> bool:
    """Whether a file was last read by today's `READING_RULES`."""
    return _file_stamp(source).startswith(folder.READING_RULES)


def _file_stamp(source: Source) -> str:
    return (source.stamp or "").partition(" ")[0]


def _digest(source: Source) -> str:
    return (source.stamp or "").partition(" ")[2]
