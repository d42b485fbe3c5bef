"""Give a caller each copy of a file as its own checkout has it. The package `mirrors` explains the whole."""

import contextlib
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import asdict, replace

from trinitas.authors import TEAM
from trinitas.git import project
from trinitas.git.project import Project
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import copies, old_copies, parts, statuses
from trinitas.mirrors.copies import Copy
from trinitas.mirrors.parts import Files, Part, Unreadable
from trinitas.mirrors.registry import Registry
from trinitas.records import Hit, Marked, Record
from trinitas.store import memories, minds, namespaces, sources
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages

R = TypeVar("R", bound=Record)

_ORIGINS = (parts.REPOSITORY, parts.MARKDOWN, minds.VAULT, TEAM)
"""Only a memory from one of these may be a copy."""


def current(store: ScopedStore, records: Iterable[R], wanted: Filter | None = None) -> list[R]:
    """Return memories as their files have them, without those that are gone unless `wanted` takes them."""
    records = list(records)
    if not any(record.origin in _ORIGINS for record in records):
        return records
    with store.read() as tx:
        checker = Checker(store, tx)
        return list(filter(None, (checker.current(record, wanted) for record in records)))


class Checker:
    """Checks memories during one transaction, and reads each file at most once."""

    def __init__(self, store: ScopedStore, tx: Transaction) -> None:
        self._store, self._tx, self.settings = store, tx, store.settings
        self._registries: dict[str, Registry] = {}
        self._files: dict[str, Files] = {}

    def current(self, record: R, wanted: Filter | None = None) -> R | None:
        """Return a memory as its file has it now. One that is gone is `wanted` only with superseded ones."""
        checked, is_in_sight = self.check(record)
        takes_the_gone = wanted is not None and (wanted.superseded is not False or wanted.archived)
        return checked if is_in_sight or takes_the_gone else None

    def stream_newest(
        self, wanted: Filter, limit: int, *, offset: int = 0, before: memories.Position | None = None
    ) -> Generator[Record, None, None]:
        """As `memories.stream_newest`, with each memory `current`."""
        while limit > 0:
            records = memories.stream_newest(self._tx, wanted, limit, offset=offset, before=before)
            unread, offset = limit, 0
            with contextlib.closing(records):
                for record in records:
                    unread, before = unread - 1, memories.position_of(record)
                    if checked := self.current(record, wanted):
                        limit -= 1
                        yield checked
            if unread:
                return

    def newest_in_force(self, wanted: Filter, limit: int = NO_LIMIT) -> list[Record]:
        """Return the newest memories that pass a filter, without decision records that are not accepted."""
        depth = limit
        while True:
            found = list(self.stream_newest(wanted, depth))
            in_force = statuses.in_force(found)
            if len(in_force) >= limit or len(found) < depth:
                return in_force[:limit]
            depth *= 4

    def check(self, record: R) -> tuple[R, bool]:
        """Return a memory as its file has it now, and whether it is still to be listed."""
        if isinstance(record, Hit) and record.excerpt and record.origin in _ORIGINS:
            return self._check_excerpt(record)
        if record.origin == minds.VAULT:
            from trinitas.mirrors import entries  # slow to import

            changes = entries.changes(self._tx, record, self._store.scope.project, self._store.settings)
            return _with(record, **changes) if changes else record, "stale" not in changes
        copy = self.copy_of(record)
        if copy is None:
            return record, True
        scope = self._store.scope
        if scope.project is None and scope.told_commit and record.ns == scope.ns:
            anchor = {copies.KEY: msgspec.to_builtins(copy)}
            return _with(record, unchecked="the server does not have its file", anchor=anchor), True
        try:
            if self._is_as_stored(record, copy):
                return record, True
            found = copy.find(self.files_of(record.ns))
        except Unreadable as error:
            return _with(record, unchecked=str(error)), True
        if found is None or self._was_forgotten(record, found):
            return _with(record, stale=copy.gone), copy.is_kept
        return as_in_file(record, copy, found), True

    def copy_of(self, record: Record) -> Copy | None:
        """Return where a memory was copied from, unless it mirrors no file or is a Mind's."""
        return self.registry_of(record.ns).copy_of(self._tx, record) if record.origin in _ORIGINS else None

    def details_after_edit(self, record: Record, content: str) -> dict[str, Any]:
        """Return what a memory that gets a new text must note of its file: what that says at this time."""
        copy = self.copy_of(record)
        if copy is None:
            return {}
        with contextlib.suppress(Unreadable):
            if found := copy.find(self.files_of(record.ns)):
                copy.file_text = parts.digest(found.content)
        if parts.digest(content) == copy.file_text:
            copy.written["content"] = copy.file_text
        return copy.as_details()

    def registry_of(self, ns: str) -> Registry:
        if ns not in self._registries:
            self._registries[ns] = Registry.load(self._tx, self._store.settings, ns)
        return self._registries[ns]

    def files_of(self, ns: str) -> Files:
        """Return the files that a namespace's memories are held against."""
        if ns not in self._files:
            self._files[ns] = self._files_in(self.checkout_of(ns))
        return self._files[ns]

    def checkout_of(self, ns: str) -> Project | None:
        """Return the caller's checkout if it is of a namespace's project, or else the one that was learnt."""
        here, registry = self._store.scope.project, self.registry_of(ns)
        if here and (here.name in registry.projects or self._belongs_to(here, ns)):
            return here
        learnt = project.around(registry.root) if registry.root and Path(registry.root).is_dir() else None
        return learnt if learnt and learnt.name in registry.projects else None

    def _belongs_to(self, here: Project, ns: str) -> bool:
        """Return whether a namespace is a project's own, or one that version 0.2 learnt that project into."""
        is_callers, registry = ns == self._store.scope.ns, self.registry_of(ns)
        if is_callers and not self._store.settings.ns:
            return True
        if ns in (here.name, namespaces.of_project(self._tx, here.name)):
            return True
        is_unplaced = is_callers and bool(registry.parents) and not registry.projects
        return is_unplaced and old_copies.are_from(self._tx, ns, self._files_in(here))

    def _files_in(self, checkout: Project | None) -> Files:
        return Files(checkout.root if checkout else None, redacts=self._store.settings.redact_secrets)

    def _check_excerpt(self, hit: R) -> tuple[R, bool]:
        """As `check`, for a hit that has only a passage. That would look like an edit."""
        for whole in memories.by_keys(self._tx, [hit.key]):
            checked, is_in_sight = self.check(whole)
            changes = {
                name: new for name, new in asdict(checked).items() if new != getattr(whole, name, None)
            }
            return _with(hit, **changes), is_in_sight
        return hit, False

    def _is_as_stored(self, record: Record, copy: Copy) -> bool:
        """Return whether the registry shows a memory to be up to date. That spares parsing its file."""
        file = copy.files[0] if copy.places else ""
        stored = self.registry_of(record.ns).stored.get(parts.name_digest(file))
        if stored is None or stored.contents.get(record.id) != parts.digest(record.content):
            return False
        version = self.files_of(record.ns).version(file)
        return version is not None and version.digest == stored.digest

    def _was_forgotten(self, record: Record, part: Part) -> bool:
        """Return whether a forgotten text has taken a memory's place in its file."""
        if part.content == record.content:
            return False
        source = sources.find(self._tx, record.ns, part.text_source)
        return source is not None and source.key is None


def as_in_file(record: R, copy: Copy, part: Part) -> R:
    """Return a memory as it reads beside this part of a file."""
    changes = copy.changes(part)
    changes["refs"] = [part.file if ref in copy.files else ref for ref in record.refs]
    if part.content == record.content:
        changes.pop("stale", None)
    if all(getattr(record, name, None) == value for name, value in changes.items()):
        return record
    shown = _with(record, **changes)
    # So that a second check does not take the file's text for an edit.
    shown.details = record.details | copy.with_written(shown, changes).as_details()
    if "stale" in changes:
        shown.details[copies.FILE_TEXT] = part.content
    elif shown.content != record.content:
        shown.author = record.default_author()
    return shown


def _with(record: R, **changes: Any) -> R:
    """Return a memory with other fields or marks. A hit with another text shows the start of that."""
    if isinstance(record, Hit) and changes.get("content", record.content) != record.content:
        changes |= {"passage": passages.spans(changes["content"])[0], "excerpt": None}
    return cast(R, replace(record if isinstance(record, Marked) else Marked.of(record), **changes))
