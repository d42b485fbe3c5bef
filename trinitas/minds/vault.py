"""Bring a Mind's index into line with its folder. The files are the truth, and are only ever read."""

import contextlib
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from trinitas.errors import InvalidInput
from trinitas.files import markdown
from trinitas.memory import removal, writing
from trinitas.memory.core import Core
from trinitas.minds import documents, folder
from trinitas.records import Record
from trinitas.store import links, memories, minds, sources
from trinitas.store.database import Transaction
from trinitas.store.minds import Mind
from trinitas.store.sources import Source

BATCH_FILES = 200
BATCH_CHARACTERS = 1_000_000
FORGOTTEN = "forgotten"


@dataclass
class Synced:
    added: int = 0
    updated: int = 0
    renamed: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Each path with the reason."""
    missing: bool = False
    """The folder is not there just now, so nothing was changed."""


class Vault:
    """A source's stamp is the file's stamp, then a digest of its text, by which a renamed file is known."""

    def __init__(self, memory: Core, mind: Mind) -> None:
        self._database, self._settings = memory.engine.database, memory.settings
        self._mind, self._root = mind, Path(str(mind.folder))
        self._unsuitable: dict[tuple[str, str], str] = {}
        self._vanished: dict[str, list[bytes]] = {}
        self._forgotten: set[str] = set()
        self._last: folder.Listing | None = None

    def sync_if_changed(self) -> None:
        with contextlib.suppress(OSError):
            if folder.scan(self._root) != self._last:
                self.sync()

    def sync(self, progress: Callable[[int], object] = lambda left: None, *, revive: bool = False) -> Synced:
        """`revive` indexes again the files that were forgotten."""
        ns = self._mind.ns
        # Read before the scan, so that a note that another process adds meanwhile does not look deleted.
        with self._database.read() as tx:
            known, mind = sources.of_kind(tx, ns, sources.VAULT), minds.find(tx, ns) or self._mind
        try:
            listing = folder.scan(self._root)
        except OSError:
            return Synced(missing=True)
        # Where a disk is not mounted, its mount point is an empty folder, but not the same one.
        if not listing.files and known and listing.identity != mind.folder_id:
            return Synced(missing=True)

        self._forgotten = set() if revive else {_parts(one)[1] for one in known.values() if one.key is None}
        report, changed = Synced(skipped=dict(listing.skipped)), []
        for path, stamp in sorted(listing.files.items()):
            source = known.pop(sources.vault_file(path), None)
            if source is None or _parts(source)[0] != stamp or (revive and source.key is None):
                changed.append(
                    (path, stamp)
                )  # a forgotten one too, so that it is still known if it is renamed
            elif source.key is None:
                report.skipped[path] = FORGOTTEN
            else:
                report.unchanged += 1
        self._vanished = {}
        for name, source in self._outside(listing.unreadable, known).items():
            self._vanished.setdefault(_parts(source)[1], []).append(name)

        self._index(changed, report, progress, revive)
        self._remove([name for names in self._vanished.values() for name in names], report)
        if report.added or report.updated or report.renamed or listing.identity != mind.folder_id:
            self._finish(listing.identity)
        self._last = listing
        return report

    def refresh(self, path: str) -> None:
        """Index one file now, if it has changed."""
        stamp = folder.stamp((self._root / path).lstat())
        with self._database.read() as tx:
            source = sources.find(tx, self._mind.ns, sources.vault_file(path))
        if source is None or _parts(source)[0] != stamp:
            self._index([(path, stamp)], Synced(), lambda left: None, revive=False)
            self._finish(None)

    def _outside(self, unreadable: list[str], vanished: dict[bytes, Source]) -> dict[bytes, Source]:
        if not unreadable:
            return vanished
        with self._database.read() as tx:
            kept = {
                key
                for key, path, *_ in minds.outlines(tx, self._mind.ns)
                if path.startswith(tuple(unreadable))
            }
        return {name: source for name, source in vanished.items() if source.key not in kept}

    def _index(
        self, files: list[tuple[str, str]], report: Synced, progress: Callable[[int], object], revive: bool
    ) -> None:
        batch: list[tuple[str, str, writing.Draft]] = []
        size = 0
        for number, (path, stamp) in enumerate(files, 1):
            if draft := self._draft(path, stamp, report):
                batch.append((path, stamp, draft))
                size += len(draft.record.content)
            if batch and (len(batch) == BATCH_FILES or size > BATCH_CHARACTERS or number == len(files)):
                with self._database.write() as tx:
                    if not self._is_still_added(tx):
                        return
                    for one in batch:
                        self._store(tx, *one, report, revive)
                batch, size = [], 0
            progress(len(files) - number)

    def _draft(self, path: str, stamp: str, report: Synced) -> writing.Draft | None:
        longest = self._settings.max_content_length
        try:
            if reason := self._unsuitable.get((path, stamp)):
                raise documents.Unsuitable(reason)
            fields = documents.read(self._root, path, longest)
            if len(fields["content"]) == longest:
                report.skipped[path] = f"all after the first {longest:,} characters"
            record = Record(id=writing.new_id(), ns=self._mind.ns, origin=minds.VAULT, refs=[path], **fields)
            return writing.prepare(record, self._settings)
        except OSError as error:  # what was indexed of it stays, since this may pass
            report.skipped[path] = f"unreadable ({error.strerror})"
        except (documents.Unsuitable, InvalidInput) as error:
            report.skipped[path] = self._unsuitable[path, stamp] = str(error)
            self._remove([sources.vault_file(path)], report)
        return None

    def _store(
        self, tx: Transaction, path: str, stamp: str, draft: writing.Draft, report: Synced, revive: bool
    ) -> None:
        ns, name = self._mind.ns, sources.vault_file(path)
        digest = hashlib.sha256(draft.record.content.encode()).hexdigest()[:16]
        source = sources.find(tx, ns, name)
        is_renamed = source is None and bool(self._vanished.get(digest))
        if is_renamed:
            source = sources.find(tx, ns, former := self._vanished[digest].pop())
            sources.drop(tx, ns, former)
        key = source.key if source else None
        if key is None and (digest in self._forgotten or (source and not revive)):
            report.skipped[path] = FORGOTTEN
        elif key is None:
            key = writing.insert(tx, draft).key
            report.added += 1
        elif source and _parts(source)[1] == digest and not is_renamed:
            report.unchanged += 1
        else:
            (old,) = memories.by_keys(tx, [key])
            writing.rewrite(tx, old, draft._replace(record=replace(draft.record, version=old.version + 1)))
            minds.drop_links(tx, key, [relation for _, relation in old.details.get("links", ())])
            report.renamed += is_renamed
            report.updated += not is_renamed
        sources.put(tx, ns, name, f"{stamp} {digest}", key)

    def _remove(self, names: list[bytes], report: Synced) -> None:
        """Tombstones stay: a forgotten file may come back, as with a change of branch."""
        ns = self._mind.ns
        with self._database.read() as tx:
            live = [
                (name, found.key) for name in names if (found := sources.find(tx, ns, name)) and found.key
            ]
        for start in range(0, len(live), removal.BATCH):
            some = live[start : start + removal.BATCH]
            with self._database.write() as tx:
                # Another process may have seen meanwhile that a file was only renamed.
                keys = [key for name, key in some if sources.find(tx, ns, name)]
                for name, _ in some:
                    sources.drop(tx, ns, name)
                report.removed += removal.remove_within(tx, keys)
            self._database.give_way()

    def _finish(self, identity: str | None) -> None:
        """Make the links that the notes ask for. A new note may be the target of an old one's."""
        with self._database.write() as tx:
            if not (mind := self._is_still_added(tx)):
                return
            minds.put(tx, mind._replace(folder_id=identity or mind.folder_id))
            outlines = minds.outlines(tx, mind.ns)
            targets: markdown.Targets[int] = markdown.Targets()
            for key, path, title, aliases, _ in outlines:
                targets.add(key, path, [title, *json.loads(aliases)])
            for key, *_, wanted in outlines:
                for name, relation in json.loads(wanted):
                    if (target := targets.find(name)) and target != key:
                        links.add(tx, key, target, relation)

    def _is_still_added(self, tx: Transaction) -> Mind | None:
        mind = minds.find(tx, self._mind.ns)
        return mind if mind and mind.folder == self._mind.folder else None


def _parts(source: Source) -> tuple[str, str]:
    stamp, _, digest = (source.stamp or "").partition(" ")
    return stamp, digest
