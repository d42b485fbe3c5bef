"""What held at an earlier time: the versions of then, including those that were superseded since."""

import contextlib
import itertools
from datetime import datetime

from msgspec.structs import asdict, replace

from trinitas import times
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Detail, Hit, Mode, Record, Results
from trinitas.store import history, memories
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import Query, parse
from trinitas.text.words import terms

MOST_EDITED = 2000
DEPTHS = (2, 10, 50)
"""How many hits are read for each that is wanted: at first, and if too few of them held then."""
LEAST_SHARE_OF_QUERY = 0.3


def version_at(tx: Transaction, record: Record, time: datetime) -> Record | None:
    """Return a memory as it was at a time, or None if it was not in force then."""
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


def newest(tx: Transaction, wanted: Filter, limit: int = NO_LIMIT, *, time: datetime) -> list[Record]:
    """Return the versions that passed a filter at a time, newest first."""
    candidates = replace(_in_any_state(wanted, time), pinned=None)
    with contextlib.closing(memories.stream_newest(tx, candidates)) as records:
        versions = filter(None, (version_at(tx, record, time) for record in records))
        passing = (one for one in versions if wanted.pinned in (None, one.pinned))
        return list(itertools.islice(passing, limit))


def search(
    store: ScopedStore, text: str, wanted: Filter, mode: Mode, limit: int, detail: Detail, time: datetime
) -> Results:
    """Return the hits that held at a time, in no order. Former wordings are matched without the index."""
    wanted = _in_any_state(wanted, time)
    query = parse(text, times.now())
    for depth in DEPTHS:
        found = store.search(text, wanted, mode, limit * depth, detail=detail)
        with store.read() as tx:
            versions = [(hit, version_at(tx, _as_record(hit), time)) for hit in found]
        hits = [
            replace(hit, **asdict(then)) for hit, then in versions if then and then.content == hit.content
        ]
        if len(hits) >= limit or len(found) < limit * depth:
            break
    hits += _reworded_since(store, query, wanted, time, best_score=found[0].score if found else 1.0)
    return Results(hits, found.mode, found.note)


def _reworded_since(
    store: ScopedStore, query: Query, wanted: Filter, time: datetime, best_score: float
) -> list[Hit]:
    """Return hits for the former wordings that match, each scored by its share of the query's terms."""
    hits = []
    with store.read() as tx:
        for key in history.keys_edited_after(tx, wanted, time, MOST_EDITED):
            (record,) = memories.by_keys(tx, [key])
            then = version_at(tx, record, time)
            if then is None or then.content == record.content:
                continue
            its_terms = set(terms(f"{then.title or ''} {then.content}"))
            share = sum(its_terms.issuperset(term.parts) for term in query.terms) / max(len(query.terms), 1)
            if share >= LEAST_SHARE_OF_QUERY:
                score, passage = round(best_score * share**0.5, 3), passages.best_for(then.content, query)
                hits.append(Hit.of(then, score=score, why="words of a former version", passage=passage))
    return hits


def _in_any_state(wanted: Filter, time: datetime) -> Filter:
    """Widen a filter to the memories that existed at a time, whatever has become of them since."""
    until = min(wanted.until or time, time)
    return replace(wanted, until=until, archived=None, expired=None, superseded=None)


def _as_record(hit: Hit) -> Record:
    return Record(**{name: getattr(hit, name) for name in Record.__struct_fields__})
