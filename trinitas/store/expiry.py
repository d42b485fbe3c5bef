"""Which of a session's events expire with age, and how far each session has expired."""

from datetime import datetime

from trinitas import times
from trinitas.records import ANSWER, COMMAND, COMPACTION, READ, REPORT, Record
from trinitas.store import links, meta, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

STEPS = (READ, COMMAND, ANSWER, REPORT, COMPACTION)
"""The activity that expires, as turns do. Edits, commits and plans are the past of the code, and stay."""
IS_TALK_OR_STEP = f"(role IS NOT NULL OR (session_id IS NOT NULL AND type IN {STEPS}))"
"""A condition on the `memories` table."""
SEALED = "sources_expired"
"""The key in `details` that marks a digest or a fix whose events have expired, so it cannot be made again."""


def due(tx: Transaction, wanted: Filter) -> list[tuple[int, str, str, str]]:
    """The key, id, namespace and session of the talk and steps that nobody has edited, marked or linked."""
    where, values = wanted.sql(tx)
    by_hand = (
        f"relation <> '{links.DERIVED_FROM}' AND substr(relation, 1, {len(links.PAIR)}) <> '{links.PAIR}'"
    )
    query = f"""
        SELECT key, id, ns, session_id FROM memories
        WHERE {where} AND {IS_TALK_OR_STEP} AND version = 1 AND pinned = 0
            AND NOT EXISTS (SELECT 1 FROM links WHERE source = key AND {by_hand})
            AND NOT EXISTS (SELECT 1 FROM links WHERE target = key AND {by_hand})
        ORDER BY created_at, key
    """
    return tx.rows(query, values)


def note(tx: Transaction, wanted: Filter) -> None:
    """Record that the sessions of some events have expired as far as those."""
    where, values = wanted.sql(tx)
    query = f"SELECT session_id, max(created_at) FROM memories WHERE {where} GROUP BY session_id"
    for session_id, time in tx.rows(query, values):
        name = _name(str(session_id))
        meta.put(tx, name, max(time, meta.get(tx, name)))


def through(tx: Transaction, session_id: str) -> datetime | None:
    """The time of a session's last event that has expired in this store, if any has."""
    time = meta.get(tx, _name(session_id))
    return times.from_ms(time) if time else None


def has_expired(tx: Transaction, record: Record) -> bool:
    """Whether a record that arrives is in the part of its session that has expired here."""
    may_expire = (record.is_turn or record.type in STEPS) and record.version == 1 and not record.pinned
    end = through(tx, record.session_id) if may_expire and record.session_id else None
    return end is not None and record.created_at <= end


def is_sealed(made: Record) -> bool:
    """Whether a digest or a fix was made from events that have since expired."""
    return SEALED in made.details


def _name(session_id: str) -> str:
    return f"expired {sources.of_part_of_session(session_id).hex()}"
