"""Keep the indexes in step with the memories."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trinitas import times
from trinitas.records import SESSION, Record
from trinitas.search import words
from trinitas.search.periods import Period, periods
from trinitas.store import embedding_jobs, memories, meta, namespaces, sessions, tags
from trinitas.store.database import Database, Transaction
from trinitas.store.indexes import Facts, Flag, KeywordEntry

RULES = 1
"""Raise this when the same memory would get other terms or facts. Every store then reindexes itself."""

REBUILD_BATCH = 500
NEVER = 2**63 - 1
_OPENING = 2000  # as much of a text as is read for its date and its script


class Entry(NamedTuple):
    """What is worked out from a memory's text. That takes time, so it is done before a write begins."""

    terms: list[str]
    about: Period


def analyse(record: Record) -> Entry:
    """The terms of a memory, in which its title counts twice, and the period that it speaks of."""
    kind = None if record.type in ("note", "turn") else record.type
    labels = [record.speaker, record.title, record.title, kind, record.status, *record.tags, *record.refs]
    text = "\n".join([record.content, *filter(None, labels), *_values(record.metadata)])
    named = periods(record.content[:_OPENING], record.created_at)
    return Entry(words.terms(text), named[0] if named else Period(0, 0))


def add(tx: Transaction, analysed: Sequence[tuple[Record, Entry]]) -> None:
    """Index new memories, and queue them for embedding."""
    _put(tx, analysed)
    embedding_jobs.add(tx, {record.key: len(record.content) for record, _ in analysed})


def update(tx: Transaction, old: Record, new: Record, entry: Entry) -> None:
    """Index a memory's new version. Its vectors are dropped if the text that they stand for has changed."""
    tx.keywords.remove([new.key])
    tags.remove(tx, [new.key])
    _put(tx, [(new, entry)])
    if (old.content, old.title, old.speaker) != (new.content, new.title, new.speaker):
        embedding_jobs.restart(tx, new.key, len(new.content))


def refresh(tx: Transaction, records: Sequence[Record]) -> None:
    """Index memories again whose text has not changed. They keep their vectors."""
    keys = [record.key for record in records]
    tx.keywords.remove(keys)
    tags.remove(tx, keys)
    _put(tx, [(record, analyse(record)) for record in records])


def remove(tx: Transaction, keys: Sequence[int]) -> None:
    """Take memories out of the keyword index and the catalog. Their tags and vectors go with their rows."""
    tx.keywords.remove(keys)
    tx.catalog.put([Facts(key) for key in keys])


def speaker_code(term: str) -> int:
    """The number that stands for a speaker's name in the catalog."""
    return zlib.crc32(term.encode()) or 1


def is_outdated(tx: Transaction) -> bool:
    """Whether the index was built under older `RULES`."""
    return (meta.get(tx, "index_rules") or 1) < RULES


def rebuild(database: Database, report: Callable[[int], object] = lambda left: None) -> None:
    """Index every memory anew, in short writes that others can come between. It resumes where it stopped."""
    with database.read() as tx:
        left = memories.count_after_key(tx, meta.get(tx, "reindexed_through"))
    while True:
        report(max(left, 0))
        with database.write(durable=False) as tx:
            batch = memories.after_key(tx, meta.get(tx, "reindexed_through"), REBUILD_BATCH)
            refresh(tx, batch)
            meta.put(tx, "reindexed_through", batch[-1].key if batch else 0)
            if not batch:
                meta.put(tx, "index_rules", RULES)
                return
        left -= len(batch)
        database.yield_to_writers()


def _put(tx: Transaction, analysed: Sequence[tuple[Record, Entry]]) -> None:
    numbers = {ns: namespaces.number(tx, ns) for ns in dict.fromkeys(record.ns for record, _ in analysed)}
    tx.keywords.add(
        [
            KeywordEntry(record.key, numbers[record.ns], entry.terms, _is_curated(record))
            for record, entry in analysed
        ]
    )
    tags.add(tx, [record for record, _ in analysed])
    tx.catalog.put([_facts(tx, record, entry, numbers[record.ns]) for record, entry in analysed])


def _is_curated(record: Record) -> bool:
    return not (record.is_turn or record.type in (SESSION, "conversation"))


def _facts(tx: Transaction, record: Record, entry: Entry, ns: int) -> Facts:
    ending = record.content[-200:]
    flags = (
        Flag.EXISTS
        | Flag.ARCHIVED * record.archived
        | Flag.SUPERSEDED * (record.superseded_by is not None)
        | Flag.PINNED * record.pinned
        | Flag.TURN * record.is_turn
        | Flag.NOT_LATIN * (not words.is_latin(record.content[:_OPENING]))
        | Flag.ASKS * ("?" in ending or "？" in ending)
    )
    name = words.terms(record.speaker) if record.speaker else None
    return Facts(
        key=record.key,
        ns=ns,
        flags=flags,
        importance=round(100 * (0.5 if record.importance is None else record.importance)),
        length=len(entry.terms),
        previous=sessions.turn_before(tx, record) if record.is_turn else 0,
        session=zlib.crc32(f"{ns} {record.session_id}".encode()) if record.is_turn else 0,
        speaker=speaker_code(name[0]) if name else 0,
        created=times.to_ms(record.created_at),
        expires=times.to_ms(record.expires_at) if record.expires_at else NEVER,
        about_start=entry.about.start,
        about_end=entry.about.end,
    )


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
