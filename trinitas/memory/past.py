"""What held at an earlier time: the versions of then, including those that were superseded since."""

import contextlib
import itertools
from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import asdict, replace

from trinitas import times
from trinitas.git.runner import GitFailed
from trinitas.memory import old_secrets
from trinitas.memory.mirror_checks import Checker, as_in_file
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import statuses
from trinitas.mirrors.copies import Copy
from trinitas.mirrors.parts import Unreadable
from trinitas.records import Detail, Hit, Mode, Record, Results
from trinitas.search import indexing
from trinitas.store import history, memories, minds
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import Query, parse

MOST_EDITED = 2000
FORMER_WORDS = "words of a former version"
DEPTHS = (2, 10, 50)
"""How many hits are read for each that is wanted: at first, and if too few of them held then."""


def version_at(tx: Transaction, checker: Checker, record: Record, time: datetime) -> Record | None:
    """Return a memory as it was at a time, or None if it was not in force then."""
    then = _stored_version_at(tx, record, time)
    if then and then.version != record.version:
        then = old_secrets.shown(tx, then, checker.settings)
    if then and record.origin == minds.VAULT:  # it has no former versions, and is dated by its file
        now = checker.current(then)
        return next((one for one in (now, then) if one and one.updated_at <= time), None) if now else None
    copy = checker.copy_of(then) if then else None
    if then and copy:
        with contextlib.suppress(Unreadable, GitFailed):
            return _copy_at(checker, record, then, copy, time)
        return then if _is_dated(then, time) else None
    return then


def _copy_at(checker: Checker, record: Record, then: Record, copy: Copy, time: datetime) -> Record | None:
    """Return the copy of a file with its text at a time: by the file, by git, or else by the store."""
    copy.places = (checker.copy_of(record) or copy).places
    files = checker.files_of(record.ns)
    if "content" in copy.edited:
        return then
    found = copy.find(files)
    if not any(map(files.counts, copy.files)):
        return None
    version = files.version(found.file) if found else None
    if found and version and version.modified_at <= time:
        return as_in_file(then, copy, found)
    is_dated, was_there = _is_dated(then, time), found is not None
    for file, section in copy.places:
        commits = files.commits_of(file)
        latest = next(((commit, at) for commit, at in commits if at <= time), None)
        if latest and not (is_dated and latest[1] <= then.updated_at):
            for part in files.parts_in(latest[0], file):
                if part.section == section:
                    return as_in_file(then, copy, part)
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
    store: ScopedStore,
    text: str,
    wanted: Filter,
    mode: Mode,
    limit: int,
    time: datetime,
    *,
    detail: Detail,
    longest: int,
) -> Results:
    """Return the hits that held at a time. Former wordings have no vectors, so they match by keywords."""
    wanted = _in_any_state(wanted, time)
    query = parse(text, times.now()).with_texts(_reworded_since(store, wanted, time))
    for depth in DEPTHS:
        found = store.search(query, wanted, mode, limit * depth, detail=detail, longest=longest)
        with store.read() as tx:
            checker = Checker(store, tx)
            versions = (_hit_at(tx, checker, hit, query, time) for hit in found)
            held = [hit.cut(longest) for hit in itertools.islice(filter(None, versions), limit)]
        if len(held) == limit or len(found) < limit * depth:
            break
    return Results(held, found.mode, found.note)


def _hit_at(tx: Transaction, checker: Checker, hit: Hit, query: Query, time: datetime) -> Hit | None:
    """Return a hit with its whole memory as that was at a time, unless it did not hold or match then."""
    for record in memories.by_keys(tx, [hit.key]):
        then = version_at(tx, checker, record, time)
        if then and then.content == record.content:
            offset = hit.excerpt[0] if hit.excerpt else 0
            passage = (offset + hit.passage[0], offset + hit.passage[1])
            return replace(hit, **asdict(then), passage=passage, excerpt=None)
        if then and any(query.counts_in(indexing.searched_text(then))):
            passage = passages.best_for(then.content, query)
            return replace(hit, **asdict(then), passage=passage, excerpt=None, why=FORMER_WORDS)
    return None


def _reworded_since(store: ScopedStore, wanted: Filter, time: datetime) -> Iterator[tuple[int, str]]:
    """Yield the key of each memory that has been reworded since a time, with its text of then."""
    with store.read() as tx:
        checker = Checker(store, tx)
        for key in history.keys_edited_after(tx, wanted, time, MOST_EDITED):
            (record,) = memories.by_keys(tx, [key])
            then = version_at(tx, checker, record, time)
            if then and then.content != record.content:
                yield key, indexing.searched_text(then)


def _in_any_state(wanted: Filter, time: datetime) -> Filter:
    """Widen a filter to the memories that existed at a time, whatever has become of them since."""
    until = min(wanted.until or time, time)
    return replace(wanted, until=until, archived=None, expired=None, superseded=None)
