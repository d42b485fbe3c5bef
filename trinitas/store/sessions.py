"""Queries on sessions: the order of their turns and activity, their digests and their totals."""

import itertools
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trinitas import times
from trinitas.records import ACTIVITY_TYPES, FIX, SESSION, Record, SessionStats
from trinitas.store.database import LAST_CHARACTER, Transaction
from trinitas.store.filters import Filter
from trinitas.store.memories import Position, position_of

MOST_REPLIES = 200


class Tally(NamedTuple):
    """How much a session holds, and when it ran."""

    by_type: dict[str, int]
    first_at: datetime
    last_at: datetime


def turn_before(tx: Transaction, turn: Record) -> int:
    """The key of the turn that came before this one, or 0."""
    query = """
        SELECT key FROM memories
        WHERE session_id = ? AND /*unindexed*/ns = ? AND role IS NOT NULL AND (created_at, key) < (?, ?)
        ORDER BY created_at DESC, key DESC LIMIT 1
    """
    return int(tx.value(query, (turn.session_id, turn.ns, *position_of(turn))) or 0)


def prompts_before(tx: Transaction, step: Record, count: int) -> list[int]:
    """The keys of the user's last turns before a step of a session, newest first."""
    where, values = Filter(namespaces=[step.ns], session_id=step.session_id).sql(tx)
    query = f"""
        SELECT key FROM memories WHERE {where} AND role = 'user' AND (created_at, key) < (?, ?)
        ORDER BY created_at DESC, key DESC LIMIT ?
    """
    return tx.column(query, (*values, *position_of(step), count))


def replies_to(tx: Transaction, turn: Record) -> list[int]:
    """The keys of the assistant's turns that follow a prompt, or else of the next turn."""
    where, values = Filter.in_any_state([turn.ns], session_id=turn.session_id, turns=True).sql(tx)
    query = f"""
        SELECT key, role FROM memories WHERE {where} AND (created_at, key) > (?, ?)
        ORDER BY created_at, key LIMIT ?
    """
    rows = tx.rows(query, (*values, *position_of(turn), MOST_REPLIES))
    if turn.role == "user" and not turn.speaker:
        rows = list(itertools.takewhile(lambda row: row[1] != "user", rows))
        return [key for key, role in rows if role == "assistant"]
    return [key for key, _ in rows[:1]]


def has_prompt(tx: Transaction, session_id: str, after_key: int = 0) -> bool:
    """Whether any namespace has a turn of the user's in a session, or one stored after a key."""
    query = """
        SELECT 1 FROM memories /*index memories_by_session*/
        WHERE session_id = ? AND role = 'user' AND /*unindexed*/key > ? LIMIT 1
    """
    return bool(tx.value(query, (session_id, after_key)))


def around(tx: Transaction, turn: Record, count: int) -> list[int]:
    """The keys of up to `count` current turns on each side of this one, in order."""
    where, values = Filter(namespaces=[turn.ns], session_id=turn.session_id, turns=True).sql(tx)
    values += [*position_of(turn), count]
    select = f"SELECT key FROM memories WHERE {where} AND (created_at, key)"
    before = tx.column(f"{select} < (?, ?) ORDER BY created_at DESC, key DESC LIMIT ?", values)
    after = tx.column(f"{select} > (?, ?) ORDER BY created_at, key LIMIT ?", values)
    return before[::-1] + after


def stats(tx: Transaction, session_id: str, turns: Filter) -> SessionStats:
    """Count a session's turns and reviews."""
    where, values = turns.sql(tx)
    by_role = tx.rows(
        f"SELECT role, count(*), min(created_at), max(created_at) FROM memories WHERE {where} GROUP BY role",
        values,
    )
    where, values = Filter.in_any_state(turns.namespaces, session_id=session_id).sql(tx)
    return SessionStats(
        session_id=session_id,
        turn_count=sum(count for _, count, _, _ in by_role),
        roles={role: count for role, count, _, _ in by_role},
        first_at=times.from_ms(min(first for _, _, first, _ in by_role)) if by_role else None,
        last_at=times.from_ms(max(last for _, _, _, last in by_role)) if by_role else None,
        review_count=tx.value(f"SELECT count(*) FROM runs WHERE kind = 'review' AND {where}", values),
    )


def revision(tx: Transaction, turns: Filter) -> object:
    """A value that changes when one of these turns is added, edited or removed."""
    where, values = turns.sql(tx)
    return tx.rows(f"SELECT count(*), sum(version), sum(key) FROM memories WHERE {where}", values)[0]


def ids_starting(tx: Transaction, prefix: str, limit: int) -> list[str]:
    """The session ids that start with `prefix`, in alphabetical order."""
    where, values = Filter().sql(tx)
    query = f"""
        SELECT DISTINCT session_id FROM memories /*index memories_by_session*/
        WHERE session_id BETWEEN ? AND ? AND {where} AND (role IS NOT NULL OR /*unindexed*/type = '{SESSION}')
        ORDER BY session_id LIMIT ?
    """
    return tx.column(query, (prefix, prefix + LAST_CHARACTER, *values, limit))


def latest_of_each(
    tx: Transaction, wanted: Filter, before: Position | None, limit: int, *, with_others: bool
) -> list[int]:
    """The key of each session's last memory that passes a filter, newest first.

    `with_others` puts the memories that belong to no session among them.
    """
    where, values = wanted.sql(tx)
    if not with_others:
        where += " AND /*unindexed*/session_id IS NOT NULL"
    position = "AND (created_at, key) < (?, ?)" if before else ""
    query = f"""
        SELECT key FROM memories WHERE {where} {position} AND NOT EXISTS (
            SELECT 1 FROM memories AS later /*index memories_by_session*/
            WHERE later.session_id = memories.session_id AND later.ns = memories.ns AND {where}
                AND later.created_at >= memories.created_at
                AND (later.created_at > memories.created_at OR later.key > memories.key)
        ) ORDER BY created_at DESC, key DESC LIMIT ?
    """
    return tx.column(query, (*values, *(before or ()), *values, limit))


def digests_of(tx: Transaction, events: Filter, limit: int) -> dict[int, int]:
    """The keys of the digests of the latest sessions with such events, each with the time of the last.

    Of a session's several digests, it is the one whose part has that event.
    """
    where, values = events.sql(tx)
    are_digests, more_values = Filter(namespaces=events.namespaces, types=(SESSION,)).sql(tx)
    query = f"""
        SELECT key, last_at FROM (
            SELECT key, last_at, row_number() OVER (
                PARTITION BY ns, session_id ORDER BY created_at < last_at, abs(created_at - last_at)
            ) AS nearness FROM (
                SELECT ns, session_id, max(created_at) AS last_at FROM memories
                WHERE {where} AND /*unindexed*/session_id IS NOT NULL
                    AND (role IS NOT NULL OR /*unindexed*/type IN ?)
                GROUP BY ns, session_id
            ) AS ran JOIN (SELECT key, ns, session_id, created_at FROM memories WHERE {are_digests})
                AS digests USING (ns, session_id)
        ) AS paired WHERE nearness = 1 ORDER BY last_at DESC, key DESC LIMIT ?
    """
    return dict(tx.rows(query, (*values, (*ACTIVITY_TYPES, SESSION), *more_values, limit)))


def tally(tx: Transaction, session: Filter) -> Tally:
    """Count the memories of one session. It must have some."""
    where, values = session.sql(tx)
    query = f"""
        SELECT CASE WHEN role IS NULL THEN type ELSE 'turn' END, count(*), min(created_at), max(created_at)
        FROM memories WHERE {where} GROUP BY 1
    """
    types, counts, firsts, lasts = zip(*tx.rows(query, values), strict=True)
    return Tally(dict(zip(types, counts, strict=True)), times.from_ms(min(firsts)), times.from_ms(max(lasts)))


def latest(tx: Transaction, wanted: Filter, limit: int) -> list[str]:
    """The ids of the sessions in which memories that pass a filter were stored last."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT session_id FROM memories WHERE session_id IS NOT NULL AND {where}
        GROUP BY session_id ORDER BY max(key) DESC LIMIT ?
    """
    return tx.column(query, (*values, limit))


def matching(tx: Transaction, wanted: Filter) -> list[tuple[str, str]]:
    """The namespace and id of each session that has a memory which passes a filter."""
    where, values = wanted.sql(tx)
    return tx.rows(
        f"SELECT DISTINCT ns, session_id FROM memories WHERE session_id IS NOT NULL AND {where}", values
    )


class StoredEvent(NamedTuple):
    """A turn or an action, under one of its sources."""

    source: bytes
    key: int
    type: str
    role: str | None
    origin: str | None
    time: int
    is_old_command: bool
    """Whether it is a command that an older release stored, and nobody has edited."""


def stored_events(tx: Transaction, session_id: str, token_name: str | None) -> list[StoredEvent]:
    """The events that one token, or a caller with none, has recorded of a session, in that order."""
    where, values = Filter.in_any_state(session_id=session_id).sql(tx)
    query = f"""
        SELECT source, key, type, role, origin, created_at, is_old FROM sources JOIN (
            SELECT key, type, role, origin, created_at,
                type = 'command' AND version = 1 AND json_extract(details, '$.folders') IS NULL AS is_old
            FROM memories WHERE {where} AND coalesce(token_name, '') = ? AND NOT (type IN ?)
        ) AS events USING (key) WHERE stamp IS NULL ORDER BY key
    """
    return [StoredEvent(*row) for row in tx.rows(query, (*values, token_name or "", (SESSION, FIX)))]


def starts(tx: Transaction, keys: Sequence[int]) -> dict[str, Position]:
    """For each session, the earliest time and the lowest key of its turns and activity among these."""
    query = """
        SELECT session_id, min(created_at), min(key) FROM memories
        WHERE key IN ? AND /*unindexed*/session_id IS NOT NULL
            AND (role IS NOT NULL OR /*unindexed*/type IN ?)
        GROUP BY session_id
    """
    return {session_id: (time, key) for session_id, time, key in tx.rows(query, (keys, ACTIVITY_TYPES))}


def events_of_type(tx: Transaction, type: str) -> list[tuple[int, int, str]]:
    """The key, the time in milliseconds and the session of all activity of one type."""
    where, values = Filter.in_any_state(types=(type,), activity=True).sql(tx)
    return tx.rows(f"SELECT key, created_at, session_id FROM memories WHERE {where}", values)


def keys_at_the_same_times(tx: Transaction, keys: Sequence[int]) -> list[int]:
    """The keys of the events from transcripts that share their millisecond with one of another session.

    Only the times of these memories are looked at.
    """
    where, values = Filter.in_any_state().sql(tx)
    of_transcripts = f"/*unindexed*/session_id IS NOT NULL AND origin IS NOT NULL AND {where}"
    query = f"""
        SELECT key FROM memories /*index memories_by_time*/ WHERE {of_transcripts} AND created_at IN (
            SELECT created_at FROM memories /*index memories_by_time*/
            WHERE {of_transcripts} AND created_at IN (
                SELECT created_at FROM memories WHERE key IN ? AND origin IS NOT NULL
            ) GROUP BY created_at HAVING count(DISTINCT session_id) > 1
        )
    """
    return tx.column(query, (*values, *values, keys))
