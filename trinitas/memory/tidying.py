"""List the notes that need a look, and settle them: stale, conflicting and nearly duplicate ones."""

import collections
import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trinitas.errors import InvalidInput
from trinitas.files.private_files import open_private
from trinitas.memory import capturing, editing, lookup, staleness, validation, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import (
    COMMAND,
    COMMIT,
    COMPACTION,
    EDIT,
    INSTRUCTION,
    READ,
    SESSION,
    Concern,
    Marked,
    Record,
    Saved,
)
from trinitas.search import conflicts, markers, newer, statements
from trinitas.store import memories, minds
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_NOTES = 5000
"""The newest so many are looked at."""
NOTES_IN_A_QUICK_LOOK = 100
TIMEOUT_SECONDS = 30.0
MOST_COMPARED = 4
"""Each note is compared with so many later ones: those that share most of its terms."""
MOST_NOTES_WITH_A_TERM = 60
DUPLICATE_SHARE = 0.8
_RECORDS_OF_WORK = {"turn", "conversation", SESSION, READ, EDIT, COMMAND, COMMIT, COMPACTION, INSTRUCTION}
_NOT_NOTES = _RECORDS_OF_WORK | {"task", "task_note", "handoff", "review", "summary", "persona"}
_MIRRORS_OF_FILES = (minds.VAULT, "repository")


def concerns(store: ScopedStore, ns: str | None, most_notes: int = MOST_NOTES) -> list[Concern]:
    """Return what needs a look in one namespace: stale notes, then conflicts, then duplicates.

    For a client on another machine, every note that names code is listed as stale, for the client to check.
    """
    with store.read() as tx:
        notes = _notes(tx, store.scope.to_write(ns), most_notes)
    checked = staleness.marked(store, notes, TIMEOUT_SECONDS)
    found = [Concern("stale", one) for one in checked if one.stale or _names_code(one)]
    return found + sorted(_pairs([one for one in checked if not one.unmerged]), key=lambda one: one.kind)


def has_more_notes(store: ScopedStore, ns: str | None, count: int) -> bool:
    """Return whether a namespace has more than so many notes to look at."""
    with store.read() as tx:
        return len(_notes(tx, store.scope.to_write(ns), count + 1)) > count


def count_waiting(store: ScopedStore, ns: str | None) -> int:
    """Return how many of the newest notes need a look. It is quick enough for a hook."""
    ns = store.scope.to_write(ns)
    with store.read() as tx:
        notes = _notes(tx, ns, NOTES_IN_A_QUICK_LOOK)
    checked = staleness.marked(store, notes, staleness.HOOK_TIMEOUT_SECONDS)
    merged = [one for one in checked if not one.unmerged]
    return sum(bool(one.stale) for one in checked) + _count_pairs(store, ns, merged)


def _count_pairs(store: ScopedStore, ns: str, notes: list[Marked]) -> int:
    """Count the pairs among some notes. The count is kept in a file until one of them changes."""
    if len(notes) < 2:
        return 0
    file = Path(store.settings.home, "checkouts", f"{zlib.crc32(ns.encode()):x}.pairs")
    state = zlib.crc32(str([(note.id, note.version) for note in notes]).encode())
    with contextlib.suppress(OSError, ValueError):
        counted_state, count = map(int, file.read_bytes().split())
        if counted_state == state:
            return count
    count = len(list(_pairs(notes)))
    with contextlib.suppress(OSError), open(file, "wb", opener=open_private) as opened:
        opened.write(f"{state} {count}".encode())
    return count


def confirm(store: ScopedStore, id: str) -> Record:
    """Record that a memory still holds: whatever the code has lost so far, and beside the notes like it."""
    with store.write() as tx:
        record = lookup.find(tx, id)
        notes = [Marked.of(note) for note in _notes(tx, record.ns, MOST_NOTES)]
        record = writing.edit(tx, record, store.settings, details=staleness.confirmed_here(store, record))
        for pair in _pairs(notes, only=record.id):
            assert pair.other
            earlier = lookup.find(tx, pair.memory.id)
            settled = [*newer.settled_with(earlier), newer.fingerprint(pair.other)]
            writing.edit(tx, earlier, store.settings, details=earlier.details | {newer.SETTLED: settled})
        return lookup.find(tx, id)


def replace(
    store: ScopedStore, id: str, content: str | None, by: str | None, expected: dict[str, Any] | None = None
) -> Saved:
    """Supersede a memory, either by a new one with this content or by one that exists.

    Raise `Conflict` if it no longer has the `expected` values.
    """
    if (content is None) == (by is None):
        raise InvalidInput("To replace a memory, give either its new content or the id of another in by.")
    if by is None:
        with store.read() as tx:
            old = lookup.find(tx, id)
        content = validation.text(content, "content", store.settings.max_content_length)
        if content.strip() == old.content.strip():
            raise InvalidInput("content is what the memory says already. If it still holds, confirm it.")
        refs = _refs_that_hold(store, old)
        kept = {"type": old.type, "tags": old.tags, "refs": refs, "importance": old.importance}
        return capturing.capture(store, old.ns, id, expected, content=content, **kept)
    with store.write() as tx:
        old, new = lookup.find(tx, id), lookup.latest(tx, by, "by")
        editing.check_unchanged(tx, old, expected or {})
        if old.id == new.id:
            raise InvalidInput("by leads back to this memory. Name one that replaces it.")
        return Saved(id=writing.supersede(tx, old, new, store.settings).id)


def _refs_that_hold(store: ScopedStore, record: Record) -> list[str]:
    """Return a memory's refs, without the files that a check finds to be gone."""
    stale = staleness.marked(store, [record])[0].stale or ""
    return [ref for ref in record.refs if not any(path in stale for path in markers.files_in_refs([ref]))]


def _notes(tx: Transaction, ns: str, most: int) -> list[Record]:
    """Return the newest memories that state something lasting and can be edited here."""
    notes = []
    for type in set(memories.types(tx)) - _NOT_NOTES:  # one at a time, so that an index skips the turns
        found = memories.newest(tx, Filter(namespaces=[ns], types=(type,)), most)
        notes += [one for one in found if one.is_curated and one.origin not in _MIRRORS_OF_FILES]
    return sorted(notes, key=lambda note: (note.created_at, note.key), reverse=True)[:most]


def _names_code(record: Marked) -> bool:
    """Return whether a note has files or symbols for a client on another machine to check."""
    return record.anchor is not None and bool(record.anchor.get("files") or record.anchor.get("symbols"))


def _pairs(notes: list[Marked], only: str | None = None) -> Iterator[Concern]:
    """Yield each note that a later one repeats or corrects. `notes` come newest first."""
    terms = [{term for one in statements.of(note.content) for term in one.subject} for note in notes]
    later_with = collections.defaultdict[str, list[int]](list)
    for place, note in enumerate(notes):
        shared = collections.Counter(
            other for term in terms[place] for other in later_with[term][-MOST_NOTES_WITH_A_TERM:]
        )
        for other in sorted(shared, key=lambda other: (-shared[other], other))[:MOST_COMPARED]:
            later = notes[other]
            if only not in (None, note.id, later.id) or newer.coexist(later, note):
                continue
            if conflicts.corrects(later.content, note.content):
                yield Concern("conflicting", note, later)
            elif shared[other] >= DUPLICATE_SHARE * len(terms[place] | terms[other]) and _agree(note, later):
                yield Concern("duplicate", note, later)
        for term in terms[place]:
            later_with[term].append(place)


def _agree(one: Record, other: Record) -> bool:
    """Return whether two texts give the same figures, and are both affirmative or both negative."""

    def facts(record: Record) -> tuple[set[tuple[str, str]], bool]:
        said = statements.of(record.content)
        figures = {value for statement in said for value in statement.values if value[0] != "name"}
        return figures, any(statement.is_negative for statement in said)

    return facts(one) == facts(other)
