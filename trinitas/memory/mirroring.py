"""Bring the store's copies of a project's files up to date, once `learn` has made the first ones.

This runs before each search and briefing, so it starts no git and writes only when a file has changed. A copy
outlasts its file, which another branch may have. Where checkouts differ, the store keeps the text of
a main branch, and among equals the latest. `mirror_checks.py` gives each checkout its own.
"""

import contextlib
import functools
import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.code.checker import MAIN_BRANCHES
from trinitas.errors import Forbidden, InvalidInput, StoreError
from trinitas.files import note_links
from trinitas.git.project import Project
from trinitas.memory import mirror_checks, mirror_registry, removal, writing
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.mirror_registry import Registry, Taken
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import copies, parts, places
from trinitas.mirrors.copies import Copy, Question
from trinitas.mirrors.parts import Files, Part, Unreadable, Version
from trinitas.privacy import opt_out
from trinitas.records import INSTRUCTION, Hit, Record
from trinitas.store import history, links, memories, sources
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import Query
from trinitas.text.words import terms

READING_SECONDS = 0.5
"""Of processor time. The next call goes on with the files that are left."""
LOCK_TIMEOUT_SECONDS = 0.05
MOST_FORMER_PLACES = 5
VERSIONS_COMPARED = 20
LEAST_SHARE_OF_QUERY = 0.3
RARITY_OF_A_TERM = 0.5
"""What a term counts for in a text that is not indexed."""


class Outcome(msgspec.Struct):
    """What a look at the files came to."""

    added: Counter[str] = msgspec.field(default_factory=Counter)
    updated: int = 0
    gone: int = 0
    known: int = 0
    forgotten: int = 0
    failures: list[str] = []
    unindexed: list[Record] = []
    """The memories whose text in this checkout is not the one that the store has."""


def follow(store: ScopedStore, within: Namespaces) -> list[Record]:
    """Store what has changed in the files of some namespaces, if they were learnt. Return `unindexed`."""
    quick = store.scoped()
    quick.settings = replace(store.settings, lock_timeout=LOCK_TIMEOUT_SECONDS)
    unindexed = []
    for ns in [one for one in within or [store.scope.ns] if store.scope.sees(one)]:
        if store.scope.project is None and store.scope.told_commit:  # the client has the files
            break
        if not (store.scope.project and ns == store.scope.ns) and not mirror_registry.exists(store, ns):
            continue
        with store.read() as tx:
            checker = Checker(store, tx)
            registry = checker.registry_of(ns)
            checkout = checker.checkout_of(ns) if registry.is_learnt else None
        if registry.is_learnt:
            may_write = not (
                store.scope.read_only or (checkout and opt_out.is_marked(checkout.root, checkout))
            )
            follower = _Follower(quick, ns, registry, checkout, may_write=may_write)
            follower.run(time.thread_time() + READING_SECONDS)
            unindexed += follower.outcome.unindexed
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
        registry = mirror_registry.load(store, tx, ns)
    registry.notes = sorted({*registry.notes, *note_folders})
    before = {id for taken in registry.taken.values() for id in taken.contents}
    registry.is_learnt, registry.taken = True, {}
    follower = _Follower(store, ns, registry, checkout, may_write=not dry_run, listed=listed)
    if not dry_run:
        with store.write() as tx:
            mirror_registry.note_write(tx, ns, registry)
    follower.run(deadline=None)
    if checkout and checkout.root == checkout.main_root:  # a linked worktree lacks the untracked files
        with store.read() as tx:
            follower.outcome.gone = len(memories.keys(tx, Filter(ids=list(before - follower.present))))
    return follower.outcome


def with_unindexed(
    store: ScopedStore, found: list[Hit], unindexed: list[Record], query: Query, wanted: Filter
) -> list[Hit]:
    """Return hits by score, with those of `unindexed` that pass a filter and match by their present words."""
    keys = [record.key for record in unindexed if wanted.keys is None or record.key in wanted.keys]
    if not keys:
        return found
    with store.read() as tx:
        passing = set(memories.keys(tx, replace(wanted, keys=keys)))
    best_score = max((hit.score for hit in found), default=1.0)
    tried = (
        hit_by_words(one, query, best_score, "words of its file") for one in unindexed if one.key in passing
    )
    hits = [hit for hit in tried if hit and all(one.score < hit.score for one in found if one.id == hit.id)]
    ids = {hit.id for hit in hits}
    return sorted(hits + [hit for hit in found if hit.id not in ids], key=lambda hit: -hit.score)


def hit_by_words(record: Record, query: Query, best_score: float, why: str) -> Hit | None:
    """Return a hit for a text that the index lacks, scored by its share of the query's terms."""
    its_terms = set(
        terms(f"{record.title or ''} {record.content} {record.details.get(copies.FILE_TEXT, '')}")
    )
    count = sum(its_terms.issuperset(term.parts) for term in query.terms)
    share = count / max(len(query.terms), 1)
    if share < LEAST_SHARE_OF_QUERY:
        return None
    score, passage = round(best_score * share**0.5, 3), passages.best_for(record.content, query)
    return Hit.of(
        record, score=score, why=why, passage=passage, coverage=share, rarity=count * RARITY_OF_A_TERM
    )


class _Step(NamedTuple):
    """What the store has of one part of a file, and the write that it needs."""

    record: Record | None = None
    write: Callable[[Transaction], Record | None] | None = None
    is_forgotten: bool = False


class _Follower:
    """One look at one namespace's files."""

    def __init__(
        self,
        store: ScopedStore,
        ns: str,
        registry: Registry,
        checkout: Project | None,
        *,
        may_write: bool,
        listed: Mapping[str, datetime | None] | None = None,
    ) -> None:
        self.outcome = Outcome()
        self.present: set[str] = set()
        """The ids of the memories that it found in the files that it read."""
        self._store, self._ns, self._registry, self._checkout = store, ns, registry, checkout
        self._may_write, self._listed = may_write, listed
        self._files = Files(checkout.root if checkout else None, redacts=store.settings.redact_secrets)
        self._written_notes: dict[str, int] = {}

    def run(self, deadline: float | None) -> None:
        registry, checkout = self._registry, self._checkout
        before = None if self._listed is not None else msgspec.json.encode(registry)
        if checkout:
            registry.projects = sorted({*registry.projects, checkout.name})
            registry.root = str(checkout.main_root)
        for file, version in self._versions().items():
            taken = registry.taken.get(parts.digest(file))
            if taken and taken.digest == version.digest:
                continue
            if deadline and time.thread_time() > deadline:
                break
            try:
                self._take(file, version)
            except (Unreadable, InvalidInput, Forbidden) as error:
                self.outcome.failures.append(
                    str(error) if isinstance(error, Unreadable) else f"{file}: {error}"
                )
        if self._written_notes:
            with contextlib.suppress(StoreError), self._store.write(durable=False) as tx:
                self._link_notes(tx)
        if self._may_write and msgspec.json.encode(registry) != before:
            mirror_registry.save(self._store, self._ns, registry)

    def _versions(self) -> dict[str, Version]:
        """Return the state of each file. Of files with the same text, only one is taken."""
        names = {
            *(self._listed or ()),
            *(file for one in self._registry.notes for file in places.notes_in(one)),
        }
        if self._checkout:
            names.update(places.in_known_places(self._checkout.root, self._registry.parents))
        found: dict[str, tuple[str, Version]] = {}
        for file in sorted(names, key=lambda one: (parts.digest(one) not in self._registry.taken, one)):
            try:
                if version := self._files.version(file):
                    found.setdefault(version.digest, (file, version))
            except Unreadable as error:
                self.outcome.failures.append(str(error))
        if self._listed is not None:
            self._registry.add_places(file for file, _ in found.values())
        return dict(found.values())

    def _take(self, file: str, version: Version) -> None:
        """Store what the store lacks of one file."""
        its_parts = self._files.parts(file)
        with self._store.read() as tx:
            steps = [self._step(tx, file, part, version) for part in its_parts]
            now_private = self._made_private(tx, file)
        records = [step.record for step in steps]
        is_pending = bool(now_private) or any(step.write for step in steps)
        if is_pending and self._may_write:
            try:
                records, is_pending = self._write(file, its_parts, version), False
            except StoreError:  # it is locked, full or read-only
                if self._listed is not None:
                    raise
                self._may_write = False
        unindexed = []
        with self._store.read() as tx:
            for part, step, record in zip(its_parts, steps, records, strict=True):
                self._count(part, step)
                copy = record and mirror_registry.copy_of(tx, record, self._registry)
                if record and copy:
                    shown = mirror_checks.as_in_file(record, Question.about(record, copy), file, part)
                    unindexed += [shown] if shown is not record else []
        self.present.update(record.id for record in records if record)
        self.outcome.unindexed += unindexed
        if not (is_pending or unindexed):
            contents = {record.id: parts.digest(record.content) for record in records if record}
            self._registry.taken[parts.digest(file)] = Taken(version.digest, contents)

    def _write(self, file: str, its_parts: list[Part], version: Version) -> list[Record | None]:
        records = []
        self._registry.taken.pop(parts.digest(file), None)
        with self._store.write(durable=self._listed is not None, bulk=True) as tx:
            self._erase(tx, self._made_private(tx, file))
            for part in its_parts:
                step = self._step(tx, file, part, version)  # again: another process may have been quicker
                records.append(step.write(tx) if step.write else step.record)
            mirror_registry.note_write(tx, self._ns, self._registry)
        return records

    def _count(self, part: Part, step: _Step) -> None:
        if step.is_forgotten:
            self.outcome.forgotten += 1
        elif step.write and step.record is None:
            self.outcome.added[part.type] += 1
        elif step.write and step.record and step.record.content != part.content:
            self.outcome.updated += 1
        elif step.record:
            self.outcome.known += 1

    # What to write

    def _step(self, tx: Transaction, file: str, part: Part, version: Version) -> _Step:
        names = self._sources_of(file, part)
        known = [sources.find(tx, self._ns, name) for name in names]
        place, text = known[:2]
        record, copy = self._memory_of(tx, file, part, known)
        is_forgotten = any(source and source.key is None for source in known)
        if record is None and (is_forgotten or (places.is_note(file) and sources.tombstone(tx, names[1]))):
            # Under all its names, so that it stays out after a rename or an edit.
            unknown = [name for name, source in zip(names, known, strict=True) if source is None]
            write = functools.partial(self._note_sources, names=unknown, record=None)
            return _Step(write=write if unknown else None, is_forgotten=True)
        if record is None:
            if self._is_ignored(file):
                return _Step()
            return _Step(write=functools.partial(self._insert, file=file, part=part, version=version))
        if copy is None or record.ns != self._ns:
            return _Step(record)
        if text and text.key is None and part.content != record.content:
            return _Step(is_forgotten=True)
        new = self._updated(record, copy, file, part, version)
        compared = (*copies.FOLLOWED, "status", "refs")
        differs = any(getattr(new, name) != getattr(record, name) for name in compared)
        is_placed = place is not None and place.key == record.key
        if differs and not self._outranks(tx, record, copy, file, part, version):
            if is_placed:
                return _Step(record)
            new = replace(record, details=record.details | _at(copy, file, part).as_details())
        has_its_notes = is_placed and all(known) and Copy.in_details(record)
        if not differs and has_its_notes and set(new.tags) <= set(record.tags):
            return _Step(record)
        return _Step(record, functools.partial(self._update, old=record, new=new, file=file, part=part))

    def _made_private(self, tx: Transaction, file: str) -> list[Record]:
        """Return the unedited copies of a file whose whole text is now in one of its private sections."""
        hidden = self._files.hidden(file)
        if not hidden:
            return []
        if places.is_note(file):
            source = sources.find(tx, self._ns, self._files.place_source(file, ""))
            keys = [source.key] if source and source.key else []
        else:
            keys = memories.keys_of_origin(tx, self._ns, parts.REPOSITORY, (INSTRUCTION, "decision"))
        found = []
        for record in memories.by_keys(tx, keys):
            copy = mirror_registry.copy_of(tx, record, self._registry)
            is_hidden = any(record.content.strip() in text for text in hidden)
            if copy and is_hidden and file in dict(copy.places) and not copy.edited_in(record):
                found += [] if copy.find(self._files) else [record]
        return found

    def _sources_of(self, file: str, part: Part) -> list[bytes]:
        """Return the names of a part's place and of its text, and of a decision by its title."""
        names = [
            self._files.place_source(file, part.section),
            parts.text_source(file, part.title, part.content),
        ]
        if places.is_decision_record(file):
            names.append(sources.foreign("decision record", f"{file.rpartition('/')[2]} {part.title}"))
        return names

    def _memory_of(
        self, tx: Transaction, file: str, part: Part, known: list[sources.Source | None]
    ) -> tuple[Record | None, Copy | None]:
        """Return the memory that has a part's place, or else the one that has moved there."""
        if known[0] and known[0].key is None:
            return None, None
        for record in memories.by_keys(tx, [source.key for source in known if source and source.key]):
            copy = mirror_registry.copy_of(tx, record, self._registry)
            if copy is None and record.content == part.content:  # the user has written the same
                return record, None
            with contextlib.suppress(Unreadable):
                if copy and (not copy.places or copy.find(self._files) in (None, (file, part))):
                    return record, copy
        return None, None

    def _outranks(
        self, tx: Transaction, record: Record, copy: Copy, file: str, part: Part, version: Version
    ) -> bool:
        """Return whether this checkout's text is to replace the stored one. No two take turns at that."""
        is_main = self._is_main(file)
        if (is_main, version.arrived_at) < (copy.is_from_main, copy.arrived_at):
            return False
        if is_main or part.content == record.content:
            return True
        former = history.versions(tx, record.key, record.version, VERSIONS_COMPARED)
        return all(one.content != part.content for one in former)

    def _is_main(self, file: str) -> bool:
        checkout = self._checkout
        if places.is_note(file) or checkout is None or checkout.git_folder is None:
            return True
        return checkout.branch in {*MAIN_BRANCHES, checkout.default_branch} - {None}

    def _is_ignored(self, file: str) -> bool:
        if places.is_note(file) or file.endswith("CLAUDE.local.md") or file in (self._listed or ()):
            return False
        from trinitas.mirrors import folder  # slow to import

        return self._checkout is not None and folder.is_ignored(self._checkout.root, file)

    def _as_record(self, file: str, part: Part, version: Version) -> Record:
        """Return a part as a new memory. Its `updated_at` is when the file got this text."""
        is_note = places.is_note(file)
        changed_at = (self._listed or {}).get(file) or version.modified_at
        created_at = part.created_at or changed_at
        record = Record(
            id=writing.new_id(),
            ns=self._ns,
            type=part.type,
            title=part.title,
            content=part.content,
            status=part.status,
            tags=list(part.tags),
            metadata=part.metadata or {},
            refs=[] if is_note else [file],
            origin=parts.MARKDOWN if is_note else parts.REPOSITORY,
            created_at=created_at,
            updated_at=max(changed_at, min(created_at, times.now())),
        )
        digests, rank = copies.digests_of(record), (self._is_main(file), version.arrived_at)
        record.details = Copy([(file, part.section)], digests, digests["content"], *rank).as_details()
        return record

    def _updated(self, old: Record, copy: Copy, file: str, part: Part, version: Version) -> Record:
        """Return a memory with what its file says now, and with all that the user has given it."""
        fresh = self._as_record(file, part, version)
        digests = copies.digests_of(fresh)
        edited = [name for name in copy.edited_in(old) if getattr(old, name) != getattr(fresh, name)]
        noted = replace(
            _at(copy, file, part),
            written=digests | {name: copy.written.get(name, "") for name in edited},
            file_text=copy.file_text if "content" in edited else digests["content"],
            is_from_main=self._is_main(file),
            arrived_at=version.arrived_at,
        )
        return replace(
            old,
            **{name: getattr(fresh, name) for name in (*copies.FOLLOWED, "status") if name not in edited},
            tags=old.tags if digests.get("tags") == copy.written.get("tags") else old.tags + fresh.tags,
            metadata=old.metadata | fresh.metadata,
            refs=[file if ref in dict(copy.places) else ref for ref in old.refs],
            details=old.details | noted.as_details(),
            updated_at=fresh.updated_at,
        )

    # The writes

    def _insert(self, tx: Transaction, file: str, part: Part, version: Version) -> Record:
        draft = writing.prepare(self._as_record(file, part, version), self._store.settings)
        return self._stored(tx, writing.insert(tx, _as_written(draft, copies.FOLLOWED)), file, part)

    def _update(self, tx: Transaction, old: Record, new: Record, file: str, part: Part) -> Record:
        followed = tuple(name for name in copies.FOLLOWED if getattr(new, name) != getattr(old, name))
        if followed or new.status != old.status:
            history.add(tx, old)
            time = max(new.updated_at, old.updated_at + times.MILLISECOND)
            new = replace(new, version=old.version + 1, updated_at=time)
        elif Copy.in_details(old) or old.version > 1:
            new = replace(new, updated_at=old.updated_at)
        if "content" in followed:
            new = replace(new, author=new.default_author())
        draft = _as_written(writing.prepare(new, self._store.settings), followed)
        record = writing.overwrite(tx, old, draft)
        writing.retire_distilled(tx, old, record, self._store.settings)
        return self._stored(tx, record, file, part)

    def _erase(self, tx: Transaction, records: list[Record]) -> None:
        """Remove copies without a tombstone, so that they come back if their text is made public again."""
        for record in records:
            for name in sources.of_memory(tx, record.key):
                sources.remove(tx, self._ns, name)
        removal.remove(tx, removal.Plan([record.key for record in records]), sources.LAPSED)

    def _stored(self, tx: Transaction, record: Record, file: str, part: Part) -> Record:
        self._note_sources(tx, self._sources_of(file, part), record)
        if places.is_note(file):
            self._written_notes[file] = record.key
        return record

    def _note_sources(self, tx: Transaction, names: list[bytes], record: Record | None) -> None:
        for name in names:
            known = sources.find(tx, self._ns, name)
            if known is None or known.key:  # a tombstone stays
                sources.put(tx, self._ns, name, sources.MIRRORED, record.key if record else None)

    def _link_notes(self, tx: Transaction) -> None:
        """Make the links that Claude Code's notes ask for. A new note may be the target of an old one's."""
        targets: note_links.Targets[int] = note_links.Targets()
        notes = []
        for file in (file for folder in self._registry.notes for file in places.notes_in(folder)):
            with contextlib.suppress(Unreadable):
                source = sources.find(tx, self._ns, self._files.place_source(file, ""))
                for part in self._files.parts(file):
                    if source and source.key:
                        targets.add(source.key, file, [part.title])
                        notes.append((source.key, file, part))
        for key, file, part in notes:
            for name, relation in part.links:
                target = targets.find(name, file)
                if target and target != key:
                    links.add(tx, key, target, relation)


def _at(copy: Copy, file: str, part: Part) -> Copy:
    """Return a copy that has this as its first place."""
    return replace(
        copy, places=list(dict.fromkeys([(file, part.section), *copy.places]))[:MOST_FORMER_PLACES]
    )


def _as_written(draft: writing.Draft, followed: tuple[str, ...]) -> writing.Draft:
    """Note these fields as they are stored. The write path may have trimmed them, which is no edit."""
    record = draft.record
    if copy := Copy.in_details(record):
        written = copy.written | {name: parts.digest(getattr(record, name)) for name in followed}
        record.details = record.details | replace(copy, written=written).as_details()
    return draft
