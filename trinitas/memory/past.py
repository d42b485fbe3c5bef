"""What held at an earlier time: the versions of then, including those that were superseded since."""

import contextlib
import itertools
from datetime import datetime

from msgspec.structs import asdict, replace

from trinitas import times
from trinitas.git.runner import GitFailed
from trinitas.memory.mirror_checks import Checker, as_in_file
from trinitas.memory.mirroring import hit_by_words
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import statuses
from trinitas.mirrors.copies import Copy, Question
from trinitas.mirrors.parts import Unreadable
from trinitas.records import Detail, Hit, Mode, Record, Results
from trinitas.store import history, memories, minds
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.text.query import parse

MOST_EDITED = 2000
DEPTHS = (2, 10, 50)
"""How many hits are read for each that is wanted: at first, and if too few of them held then."""


def version_at(tx: Transaction, checker: Checker, record: Record, time: datetime) -> Record | None:
    """Return a memory as it was at a time, or None if it was not in force then."""
    then = _stored_version_at(tx, record, time)
    if then and record.origin == minds.VAULT:
        return _entry_at(checker, then, time)
    copy = checker.copy_of(then) if then else None
    if then and copy:
        with contextlib.suppress(Unreadable, GitFailed):
            return _copy_at(checker, record, then, copy, time)
        return then if _is_dated(then, time) else None
    return then


def _entry_at(checker: Checker, entry: Record, time: datetime) -> Record | None:
    """Return a Mind's entry if its text is known to be that of a time. It has no former versions."""
    place = checker.file_of_entry(entry)
    with contextlib.suppress(OSError):
        if place and place[0].joinpath(place[1]).stat().st_mtime <= time.timestamp():
            return checker.current(entry)
    return entry if entry.updated_at <= time and checker.current(entry) else None


def _copy_at(checker: Checker, record: Record, then: Record, copy: Copy, time: datetime) -> Record | None:
    """Return the copy of a file with its text at a time: by the file, by git, or else by the store."""
    copy.places = (checker.copy_of(record) or copy).places
    files, question = checker.files_of(record.ns), Question.about(then, copy)
    if "content" in question.edited:
        return then
    found = copy.find(files)
    if not any(files.counts(file) for file, _ in copy.places):
        return None
    version = files.version(found[0]) if found else None
    if found and version and version.modified_at <= time:
        return as_in_file(then, question, *found)
    is_dated, was_there = _is_dated(then, time), found is not None
    for file, section in copy.places:
        commits = files.commits_of(file)
        latest = next(((commit, at) for commit, at in commits if at <= time), None)
        if latest and not (is_dated and latest[1] <= then.updated_at):
            for part in files.parts_in(latest[0], file):
                if part.section == section:
                    return as_in_file(then, question, file, part)
            is_dated = False
        was_there |= latest is not None and latest != commits[0]
    # When an uncommitted file went, nobody knows.
    return then if is_dated and was_there else None


def _is_dated(version: Record, time: datetime) -> bool:
    """Return whether a copy's text is known to be as old as a time. Version 0.2 took a record's own date."""
    has_own_date = version.type == "decision" and version.version == 1 and not Copy.in_details(version)
    return version.updated_at <= time and not has_own_date


def _stored_version_at(tx: Transaction, record: Record, time: datetime) -> Record | None:
    if record.created_at > time:
        return None
    then = record
    while then.updated_at > time:
        former = history.versions(tx, record.key, then.version - 1, limit=1)
        if not former:
            break
        then = replace(former[0], key=record.key)
    is_recorded = then.updated_at <= time and record.version > 1
    if record.superseded_by and not is_recorded:  # imported or backdated, so only its successor has the time
        successor = memories.by_id(tx, record.superseded_by)
        was_superseded = successor is None or successor.created_at <= time
        then = replace(then, superseded_by=record.superseded_by if was_superseded else None)
    has_expired = then.expires_at is not None and then.expires_at <= time
    return None if then.superseded_by or then.archived or has_expired else then


def newest(
    tx: Transaction, checker: Checker, wanted: Filter, limit: int = NO_LIMIT, *, time: datetime
) -> list[Record]:
    """Return the versions that passed a filter and were in force at a time, newest first."""
    candidates = replace(_in_any_state(wanted, time), pinned=None)
    with contextlib.closing(memories.stream_newest(tx, candidates)) as records:
        versions = filter(None, (version_at(tx, checker, record, time) for record in records))
        passing = (one for one in versions if wanted.pinned in (None, one.pinned))
        return list(itertools.islice((one for one in passing if statuses.in_force([one])), limit))


def search(
    store: ScopedStore, text: str, wanted: Filter, mode: Mode, limit: int, detail: Detail, time: datetime
) -> Results:
    """Return the hits that held at a time, in no order. Former wordings are matched without the index."""
    wanted = _in_any_state(wanted, time)
    query = parse(text, times.now())
    for depth in DEPTHS:
        found = store.search(text, wanted, mode, limit * depth, detail=detail)
        with store.read() as tx:
            checker = Checker(store, tx)
            versions = [(hit, version_at(tx, checker, _as_record(hit), time)) for hit in found]
        hits = [
            replace(hit, **asdict(then)) for hit, then in versions if then and then.content == hit.content
        ]
        if len(hits) >= limit or len(found) < limit * depth:
            break
    best_score = found[0].score if found else 1.0
    reworded = {then.id: then for hit, then in versions if then and then.content != hit.content}
    reworded |= {then.id: then for then in _reworded_since(store, wanted, time)}
    former = (hit_by_words(one, query, best_score, "words of a former version") for one in reworded.values())
    return Results(hits + list(filter(None, former)), found.mode, found.note)


def _reworded_since(store: ScopedStore, wanted: Filter, time: datetime) -> list[Record]:
    """Return the versions of a time whose wording has been edited since."""
    versions = []
    with store.read() as tx:
        checker = Checker(store, tx)
        for key in history.keys_edited_after(tx, wanted, time, MOST_EDITED):
            (record,) = memories.by_keys(tx, [key])
            then = version_at(tx, checker, record, time)
            if then and then.content != record.content:
                versions.append(then)
    return versions


def _in_any_state(wanted: Filter, time: datetime) -> Filter:
    """Widen a filter to the memories that existed at a time, whatever has become of them since."""
    until = min(wanted.until or time, time)
    return replace(wanted, until=until, archived=None, expired=None, superseded=None)


def _as_record(hit: Hit) -> Record:
    return Record(**{name: getattr(hit, name) for name in Record.__struct_fields__})
