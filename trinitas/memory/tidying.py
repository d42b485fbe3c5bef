"""List the notes that need a look, and settle them: stale ones, conflicts and duplicates."""

import contextlib
import heapq
import itertools
import zlib
from collections.abc import Iterator
from typing import Any

from trinitas.errors import InvalidInput
from trinitas.memory import capturing, conflicts, editing, later_notes, lookup, staleness, validation, writing
from trinitas.memory.digesting import digests
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Concern, Marked, Record, Saved
from trinitas.search import markers
from trinitas.store import memories, pairs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_NOTES = 5000
"""The newest so many are looked at."""
NOTES_IN_A_QUICK_LOOK = 100
TIMEOUT_SECONDS = 30.0
COEXISTS_WITH = "coexists_with"
"""The key in a note's `details` that lists the later notes which someone has said may stay beside it."""


def concerns(store: ScopedStore, ns: str | None, most_notes: int = MOST_NOTES) -> list[Concern]:
    """Return what needs a look in one namespace: stale notes, then conflicts, then duplicates.

    For a client on another machine, every note that names code is listed as stale, for the client to check.
    """
    with store.read() as tx:
        notes = _notes(tx, store.scope.to_write(ns), most_notes)
    checked = staleness.marked(store, notes, TIMEOUT_SECONDS)
    found = [Concern("stale", one) for one in checked if one.stale or _names_code(one)]
    found += [Concern("conflicting", *pair) for pair in _conflicts(store, checked)]
    found += [Concern("conflicting", one) for one in checked if conflicts.rivals(one)]
    return found + [Concern("duplicate", *pair) for pair in _duplicates(checked)]


def has_more_notes(store: ScopedStore, ns: str | None, count: int) -> bool:
    """Return whether a namespace has more than so many notes to look at."""
    with store.read() as tx:
        return len(_notes(tx, store.scope.to_write(ns), count + 1)) > count


def count_waiting(store: ScopedStore, ns: str | None) -> int:
    """Return how many of the newest notes need a look. It is quick enough for a hook."""
    with store.read() as tx:
        notes = _notes(tx, store.scope.to_write(ns), NOTES_IN_A_QUICK_LOOK)
    checked = staleness.marked(store, notes, staleness.HOOK_TIMEOUT_SECONDS)
    return sum(bool(one.stale) for one in checked) + len([*_conflicts(store, checked), *_duplicates(checked)])


def confirm(store: ScopedStore, id: str) -> Record:
    """Record that a memory still holds: whatever the code has lost, and beside other notes and edits."""
    with store.write() as tx:
        record = lookup.find(tx, id)
        notes = [Marked.of(note) for note in _notes(tx, record.ns, MOST_NOTES)]
        details = staleness.confirmed_here(store, conflicts.with_rivals(record, []))
        record = writing.edit(tx, record, store.settings, details=details)
        for key in pairs.judged_with(tx, record.key, [pairs.CORRECTS]):
            pairs.put(tx, record.key, key, pairs.COMPATIBLE)
        for earlier, later in _duplicates(notes):
            if record.id in (earlier.id, later.id):
                _let_coexist(store, tx, lookup.find(tx, earlier.id), later)
        return lookup.find(tx, id)


def dismiss(store: ScopedStore, id: str, kind: str, later_id: str | None) -> None:
    """As `confirm`, for only one concern about a memory. `later_id` is that concern's other note, if any."""
    validation.one_of(kind, "kind", ("stale", "conflicting", "duplicate"))
    with store.write() as tx:
        record = lookup.find(tx, id)
        if kind == "stale":
            writing.edit(tx, record, store.settings, details=staleness.confirmed_here(store, record))
        elif kind == "conflicting" and not later_id:
            writing.edit(tx, record, store.settings, details=conflicts.with_rivals(record, []).details)
        elif kind == "duplicate":
            _let_coexist(store, tx, record, lookup.find(tx, later_id or "", "later"))
        else:
            later = lookup.find(tx, later_id or "", "later")
            if pairs.state(tx, later.key, record.key) == pairs.CORRECTS:
                pairs.put(tx, later.key, record.key, pairs.COMPATIBLE)


def _let_coexist(store: ScopedStore, tx: Transaction, earlier: Record, later: Record) -> None:
    kept = {COEXISTS_WITH: [*_coexisting(earlier), _fingerprint(later)]}
    writing.edit(tx, earlier, store.settings, details=earlier.details | kept)


def replace(
    store: ScopedStore,
    id: str,
    content: str | None,
    by: str | None,
    expected: dict[str, Any] | None = None,
    title: str | None = None,
) -> Saved:
    """Supersede a memory, either by a new one with this content or by one that exists.

    A new one keeps the title, unless another or an empty one is given. Raise `Conflict` if the memory no
    longer has the `expected` values.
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
        if title is None and old.title != old.content:  # a task's title is its text
            title = old.title
        draft = store.draft(
            old.ns,
            content=content,
            title=title,
            type=old.type,
            tags=old.tags,
            refs=refs,
            importance=old.importance,
        )
        return capturing.capture(store, draft, id, expected)
    with store.write() as tx:
        old, new = lookup.find(tx, id), lookup.latest(tx, by, "by")
        writing.check_may_change(old, store.scope)
        editing.check_unchanged(store, tx, old, expected or {})
        if old.id == new.id:
            raise InvalidInput("by leads back to this memory. Name one that replaces it.")
        writing.supersede(tx, old, new, store.settings)
    digests.follow_replacement(store, old, new)
    return Saved(id=new.id)


def _refs_that_hold(store: ScopedStore, record: Record) -> list[str]:
    """Return a memory's refs, without the files that a check finds to be gone."""
    stale = staleness.marked(store, [record])[0].stale or ""
    return [ref for ref in record.refs if not any(path in stale for path in markers.files_in_refs([ref]))]


def _conflicts(store: ScopedStore, notes: list[Marked]) -> list[tuple[Marked, Marked]]:
    """Return the earlier and the later note of each pair that was judged not to hold together."""
    by_key = {note.key: note for note in notes}
    with store.read() as tx:
        found = pairs.find(tx, Filter(keys=list(by_key)), [pairs.CORRECTS]) if notes else []
    at_odds = [(by_key[earlier], by_key[later]) for later, earlier in found if later in by_key]
    return [(earlier, later) for earlier, later in at_odds if earlier.unmerged or not later.unmerged]


def _notes(tx: Transaction, ns: str, most: int) -> list[Record]:
    """Return the newest memories that state something lasting and can be edited here."""
    with contextlib.ExitStack() as stack:
        by_type = []
        for type in set(memories.types(tx)) - later_notes.NOT_NOTES:  # one at a time, so an index skips turns
            found = memories.stream_newest(tx, Filter(namespaces=[ns], types=(type,)), most)
            by_type.append(stack.enter_context(contextlib.closing(found)))
        newest = heapq.merge(*by_type, key=lambda note: (note.created_at, note.key), reverse=True)
        return list(itertools.islice(filter(later_notes.is_note, newest), most))


def _names_code(record: Marked) -> bool:
    """Return whether a note has files or symbols for a client on another machine to check."""
    return record.anchor is not None and bool(record.anchor.get("files") or record.anchor.get("symbols"))


def _duplicates(notes: list[Marked]) -> Iterator[tuple[Marked, Marked]]:
    """Yield each note that a later one repeats, with the latest such one. `notes` come newest first."""
    latest: dict[tuple[str, str], Marked] = {}
    for note in notes:
        if note.unmerged:
            continue
        later = latest.setdefault((_wording(note.title or ""), _wording(note.content)), note)
        if later is not note and _fingerprint(later) not in _coexisting(note):
            yield note, later


def _wording(text: str) -> str:
    """Return a text without its spacing, the punctuation after words, and the case of plain words.

    Any other difference may change the meaning, as one figure or one "not" does.
    """
    words = (word.rstrip(".,;:!\u3002") or word for word in text.split())
    return " ".join(word.casefold() if word.isalpha() else word for word in words)


def _coexisting(note: Record) -> list[str]:
    """Return the fingerprints of the later notes which someone has said may stay beside this one."""
    fingerprints = note.details.get(COEXISTS_WITH)
    return fingerprints if isinstance(fingerprints, list) else []


def _fingerprint(note: Record) -> str:
    """Return a note's id with a checksum of its text, so that a confirmation ends when it is reworded."""
    return f"{note.id}:{zlib.crc32(note.content.encode()):x}"
