"""Store what has changed in the files that a namespace mirrors. The package `mirrors` explains the whole.

This runs before each search and briefing, so it starts no git and writes only when a file has changed.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.code.checker import MAIN_BRANCHES
from trinitas.errors import Forbidden, InvalidInput, StoreError
from trinitas.files import note_links
from trinitas.git.project import Project
from trinitas.memory import layers, mirror_checks, removal, writing
from trinitas.memory.forgetting import made_private
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import copies, parts, places, registry
from trinitas.mirrors.copies import Copy
from trinitas.mirrors.parts import Files, Part, PrivateText, Unreadable, Version
from trinitas.mirrors.registry import Registry, StoredFile
from trinitas.privacy import markers
from trinitas.records import Record
from trinitas.search import indexing
from trinitas.store import backups, history, links, memories, sources
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

READING_SECONDS = 0.5
"""Of processor time. The next call goes on with the files that are left."""
LOCK_TIMEOUT_SECONDS = 0.05
VERSIONS_COMPARED = 20


class Outcome(msgspec.Struct):
    """What a look at the files came to."""

    added: Counter[str] = msgspec.field(default_factory=Counter)
    updated: int = 0
    gone: int = 0
    known: int = 0
    forgotten: int = 0
    failures: list[str] = []
    present: set[str] = set()
    """The ids of the memories that are in the files that were read."""
    unindexed: list[tuple[int, str]] = []
    """The key and the text of each memory that reads otherwise in this checkout than in the store."""


def follow(store: ScopedStore, within: Namespaces) -> list[tuple[int, str]]:
    """Store what has changed in the files of some namespaces, if they were learnt. Return `unindexed`."""
    scope, unindexed = store.scope, []
    if scope.project is None and scope.told_commit:  # the client has the files
        return []
    for ns in filter(scope.sees, within or [scope.ns]):
        if not ((scope.project and ns == scope.ns) or registry.file_of(store.settings, ns).exists()):
            continue
        with store.read() as tx:
            checker = mirror_checks.Checker(store, tx)
            known = checker.registry_of(ns)
            if not known.is_learnt:
                continue
            checkout = checker.checkout_of(ns)
        impatient = store.scoped()
        impatient.settings = replace(store.settings, lock_timeout=LOCK_TIMEOUT_SECONDS)
        unindexed += _Copier(impatient, ns, known, checkout, may_write=not scope.read_only).run().unindexed
    return unindexed


def learn(
    store: ScopedStore,
    ns: str,
    checkout: Project | None,
    listed: Mapping[str, datetime | None],
    note_folders: list[str],
    *,
    dry_run: bool,
) -> Outcome:
    """Copy some files, and follow them from now on. `listed` has when each was committed, if it was."""
    with store.read() as tx:
        known = Registry.load(tx, store.settings, ns)
    before = {id for file in known.stored.values() for id in file.contents}
    known = replace(known, is_learnt=True, stored={}, notes=sorted({*known.notes, *note_folders}))
    if not dry_run:
        with store.write() as tx:
            known.note_write(tx, ns)
    outcome = _Copier(store, ns, known, checkout, may_write=not dry_run, listed=listed).run()
    if not dry_run:
        with contextlib.suppress(StoreError):  # a background job finishes it
            store.finish_erasure()
    if checkout and checkout.root == checkout.main_root:  # a linked worktree lacks the untracked files
        with store.read() as tx:
            outcome.gone = len(memories.keys(tx, Filter(ids=list(before - outcome.present))))
    return outcome


def _has(record: Record, private: PrivateText, *, by_word: bool = True) -> bool:
    return private.is_in(
        record.title, record.content, *record.tags, *record.metadata.values(), by_word=by_word
    )


class _Plan(NamedTuple):
    """What to do about one part of a file."""

    old: Record | None = None
    """The memory that the store has of it."""
    new: Record | None = None
    """What to write in its place."""
    source_names: tuple[bytes, ...] = ()
    """The sources to write. With no memory they are tombstones."""
    is_forgotten: bool = False
    drops_private_text: bool = False


class _Copier:
    """One look at one namespace's files. Only `learn` has `listed`, and only it waits for the store."""

    def __init__(
        self,
        store: ScopedStore,
        ns: str,
        known: Registry,
        checkout: Project | None,
        *,
        may_write: bool,
        listed: Mapping[str, datetime | None] | None = None,
    ) -> None:
        self._store, self._ns, self._registry, self._checkout = store, ns, known, checkout
        self._may_write, self._is_learning, self._listed = may_write, listed is not None, listed or {}
        self._files = Files(checkout.root if checkout else None, redacts=store.settings.redact_secrets)
        self._outcome = Outcome()
        self._wrote_a_note = False

    def run(self) -> Outcome:
        known, checkout, changed = self._registry, self._checkout, self._changed_files()
        is_known = not checkout or (checkout.name in known.projects and known.root == str(checkout.main_root))
        if is_known and not (changed or self._is_learning):
            return self._outcome
        before, deadline = msgspec.json.encode(known), time.thread_time() + READING_SECONDS
        if checkout:
            known.projects, known.root = sorted({*known.projects, checkout.name}), str(checkout.main_root)
            self._may_write &= not markers.is_marked(checkout.root, checkout)
        if self._is_learning:
            known.add_places(changed)
        for file, version in changed.items():
            if not self._is_learning and time.thread_time() > deadline:
                break
            try:
                self._copy_file(file, version)
            except Unreadable as error:
                self._outcome.failures.append(str(error))
            except (InvalidInput, Forbidden) as error:
                self._outcome.failures.append(f"{file}: {error}")
        if self._wrote_a_note:
            with contextlib.suppress(StoreError), self._store.write(durable=False) as tx:
                self._link_notes(tx)
        if self._may_write and (self._is_learning or msgspec.json.encode(known) != before):
            known.save(self._store.settings, self._ns)
        return self._outcome

    def _changed_files(self) -> dict[str, Version]:
        """Return the files whose state is not known to be stored. Of those with one text, only one counts."""
        files, stored = {*self._listed, *self._notes()}, self._registry.stored
        if self._checkout:
            files.update(places.in_known_places(self._checkout.root, self._registry.parents))
        by_text: dict[str, tuple[str, Version, StoredFile | None]] = {}
        for file in sorted(files):
            try:
                version = self._files.version(file)
            except Unreadable as error:
                self._outcome.failures.append(str(error))
                continue
            last = stored.get(parts.name_digest(file))
            if version and (version.digest not in by_text or (last and not by_text[version.digest][2])):
                by_text[version.digest] = file, version, last
        return {file: now for file, now, last in by_text.values() if not last or last.digest != now.digest}

    def _notes(self) -> list[str]:
        return [file for folder in self._registry.notes for file in places.notes_in(folder)]

    def _copy_file(self, file: str, version: Version) -> None:
        """Store what the store lacks of one file, and note what it then has."""
        its_parts = self._files.parts(file)
        with self._store.read() as tx:
            plans = [self._plan(tx, part, version) for part in its_parts]
            is_stored = not (any(plan.source_names for plan in plans) or any(self._made_private(tx, file)))
        records = [plan.old for plan in plans]
        if self._may_write and not is_stored:
            try:
                records, is_stored = self._write(file, version), True
            except StoreError:  # it is locked, full or read-only
                if self._is_learning:
                    raise
                self._may_write = False
        with self._store.read() as tx:
            for part, plan, record in zip(its_parts, plans, records, strict=True):
                self._count(part, plan)
                if record and (text := self._unindexed_text(tx, record, part)):
                    self._outcome.unindexed.append((record.key, text))
                    is_stored = False
        contents = {record.id: parts.digest(record.content) for record in records if record}
        self._outcome.present.update(contents)
        if is_stored:
            self._registry.stored[parts.name_digest(file)] = StoredFile(version.digest, contents)

    def _unindexed_text(self, tx: Transaction, record: Record, part: Part) -> str | None:
        """Return the text to search a memory by, if it reads otherwise beside this part than in the store."""
        copy = self._registry.copy_of(tx, record)
        shown = mirror_checks.as_in_file(record, copy, part) if copy else record
        if shown is record:
            return None
        return f"{indexing.searched_text(shown)} {shown.details.get(copies.FILE_TEXT, '')}"

    def _count(self, part: Part, plan: _Plan) -> None:
        if plan.is_forgotten:
            self._outcome.forgotten += 1
        elif plan.new and not plan.old:
            self._outcome.added[part.type] += 1
        elif plan.new and plan.old and plan.old.content != part.content:
            self._outcome.updated += 1
        elif plan.old:
            self._outcome.known += 1

    # What to write

    def _plan(self, tx: Transaction, part: Part, version: Version) -> _Plan:
        names = self._files.source_names(part)
        known = [sources.find(tx, self._ns, name) for name in names]
        place, text = known[:2]
        old, copy = (None, None) if place and not place.key else self._memory_of(tx, part, known)
        if old is None:
            is_forgotten = any(source and not source.key for source in known)
            if is_forgotten or (places.is_note(part.file) and sources.tombstone(tx, names[1])):
                # Under all its names, so that it stays out after a rename or an edit.
                unknown = tuple(name for name, source in zip(names, known, strict=True) if source is None)
                return _Plan(source_names=unknown, is_forgotten=True)
            return _Plan() if self._is_ignored(part.file) else _Plan(None, self._new(part, version), names)
        if copy is None or old.ns != self._ns:
            return _Plan(old)
        if text and not text.key and part.content != old.content:
            return _Plan(is_forgotten=True)
        new = copies.updated(old, copy, self._new(part, version))
        private = self._files.private_text(part.file)
        if not copy.edited and _has(old, private):  # whichever branch has made it private
            tags = [tag for tag in new.tags if not private.is_in(tag, by_word=False)]
            metadata = {
                name: one for name, one in new.metadata.items() if not private.is_in(one, by_word=False)
            }
            without = replace(new, tags=tags, metadata=metadata | (part.metadata or {}))
            if any(
                getattr(without, name) != getattr(old, name) for name in (*copies.SHOWN, "tags", "metadata")
            ):
                return _Plan(old, without, names, drops_private_text=True)
        differs = any(getattr(new, name) != getattr(old, name) for name in (*copies.SHOWN, "refs"))
        is_placed = place is not None and place.key == old.key
        if differs and not self._may_replace(tx, old, copy, part, version):
            with_its_place = replace(old, details=old.details | copy.at(part.place).as_details())
            return _Plan(old) if is_placed else _Plan(old, with_its_place, names)
        is_complete = is_placed and all(known) and Copy.in_details(old) and set(new.tags) <= set(old.tags)
        return _Plan(old) if is_complete and not differs else _Plan(old, new, names)

    def _new(self, part: Part, version: Version) -> Record:
        changed_at = self._listed.get(part.file) or version.modified_at
        copy = Copy([part.place], is_from_main=self._is_main(part.file), arrived_at=version.arrived_at)
        return copies.new(writing.new_id(), self._ns, part, copy, changed_at)

    def _memory_of(
        self, tx: Transaction, part: Part, known: list[sources.Source | None]
    ) -> tuple[Record | None, Copy | None]:
        """Return the memory that has a part's place, or else the one that has moved there."""
        for record in memories.by_keys(tx, [source.key for source in known if source and source.key]):
            copy = self._registry.copy_of(tx, record)
            if copy is None and record.content == part.content:  # the user has written the same
                return record, None
            with contextlib.suppress(Unreadable):
                if copy and (not copy.places or copy.find(self._files) in (None, part)):
                    return record, copy
        return None, None

    def _may_replace(self, tx: Transaction, old: Record, copy: Copy, part: Part, version: Version) -> bool:
        """Return whether this checkout's text is to replace the stored one.

        A main branch beats any other, and among equals the later text wins. Switching branches makes an old
        text look late, so a side branch never brings back one that was stored before.
        """
        is_main = self._is_main(part.file)
        if (is_main, version.arrived_at) < (copy.is_from_main, copy.arrived_at):
            return False
        former = [] if is_main else history.versions(tx, old.key, old.version, VERSIONS_COMPARED)
        return part.content == old.content or all(one.content != part.content for one in former)

    def _is_main(self, file: str) -> bool:
        checkout = self._checkout
        if places.is_note(file) or checkout is None or checkout.git_folder is None:
            return True
        return checkout.branch in {*MAIN_BRANCHES, checkout.default_branch} - {None}

    def _is_ignored(self, file: str) -> bool:
        if places.is_note(file) or file.endswith("CLAUDE.local.md") or file in self._listed:
            return False
        from trinitas.mirrors import folder  # slow to import

        return self._checkout is not None and folder.is_ignored(self._checkout.root, file)

    def _made_private(self, tx: Transaction, file: str) -> tuple[list[Record], list[Record]]:
        """Return the memories, and the former versions, that have text which a file has since made private.

        A copy whose part is still in the file is not among them, since it gets the new text. Nor is an edit.
        """
        private = self._files.private_text(file)
        if not private.lines:
            return [], []
        if places.is_note(file):
            keys = list(filter(None, [self._key_of_note(tx, file)]))
        else:
            keys = memories.keys_of_origin(tx, self._ns, parts.REPOSITORY, parts.TYPES)
        whole, former = [], []
        for record in memories.by_keys(tx, keys):
            copy = self._registry.copy_of(tx, record)
            if copy is None or file not in copy.files:
                continue
            whole += [one for one in layers.made_from(tx, record) if _has(one, private, by_word=False)]
            if not (copy.edited or copy.find(self._files)) and _has(
                record, private, by_word=not copy.is_kept
            ):
                whole.append(record)
            for one in history.versions(tx, record.key, record.version):
                then = Copy.in_details(one)
                if _has(one, private, by_word=not (then and then.of(one).edited)):
                    former.append(replace(one, key=record.key))
        return whole, former

    def _erase_private_text(self, tx: Transaction, file: str) -> bool:
        """Erase what a file has made private, and return whether there was any."""
        whole, former = self._made_private(tx, file)
        made_private.note(tx, whole, former)
        for version in former:
            history.erase(tx, version)
        removal.remove_with_sources(tx, whole)  # they return if made public again
        return bool(whole or former)

    def _key_of_note(self, tx: Transaction, file: str) -> int | None:
        source = sources.find(tx, self._ns, self._files.place_source(file, ""))
        return source.key if source else None

    # The writes

    def _write(self, file: str, version: Version) -> list[Record | None]:
        """Store one file, and return the memory of each of its parts."""
        records = []
        self._registry.stored.pop(parts.name_digest(file), None)
        with self._store.write(durable=self._is_learning, bulk=True) as tx:
            erased = self._erase_private_text(tx, file)
            for part in self._files.parts(file):
                plan = self._plan(tx, part, version)  # again: another process may have been quicker
                record = self._save(tx, plan.old, plan.new, plan.drops_private_text) if plan.new else plan.old
                for name in plan.source_names:
                    source = sources.find(tx, self._ns, name)
                    if source is None or source.key:  # a tombstone stays
                        sources.put(tx, self._ns, name, sources.MIRRORED, record.key if record else None)
                records.append(record)
            erased |= self._erase_private_text(tx, file)  # from the versions that were just replaced
            self._registry.note_write(tx, self._ns)
        if erased:
            from trinitas.memory.forgetting import backup_purging

            backups.request_purge(self._store.settings)  # a search cannot wait for it
            backup_purging.note_tombstones(self._store, [])
        self._wrote_a_note |= places.is_note(file)
        return records

    def _save(self, tx: Transaction, old: Record | None, new: Record, drops_private_text: bool) -> Record:
        changed = [name for name in copies.SHOWN if old is None or getattr(new, name) != getattr(old, name)]
        if old and (changed or drops_private_text):  # backups know that text by its version
            history.add(tx, old)
            updated_at = max(new.updated_at, old.updated_at + times.MILLISECOND)
            author = new.default_author() if "content" in changed else new.author
            new = replace(new, version=old.version + 1, updated_at=updated_at, author=author)
        elif old and (Copy.in_details(old) or old.version > 1):  # version 0.2 knew no file's date
            new = replace(new, updated_at=old.updated_at)
        draft = writing.prepare(new, self._store.settings)
        if copy := Copy.in_details(draft.record):  # the write path may have trimmed a field, which is no edit
            draft.record.details |= copy.with_written(draft.record, changed).as_details()
        if old is None:
            return writing.insert(tx, draft)
        record = writing.overwrite(tx, old, draft)
        writing.retire_distilled(tx, old, record, self._store.settings)
        return record

    def _link_notes(self, tx: Transaction) -> None:
        """Make the links that Claude Code's notes ask for. A new note may be the target of an old one's."""
        targets: note_links.Targets[int] = note_links.Targets()
        notes: list[tuple[int, Part]] = []
        for file in self._notes():
            with contextlib.suppress(Unreadable):
                if key := self._key_of_note(tx, file):
                    notes += [(key, part) for part in self._files.parts(file)]
        for key, part in notes:
            targets.add(key, part.file, [part.title])
        for key, part in notes:
            for name, relation in part.links:
                target = targets.find(name, part.file)
                if target and target != key:
                    links.add(tx, key, target, relation)
