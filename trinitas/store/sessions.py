"""Dialog turns, seen as conversations."""

from datetime import datetime
from typing import NamedTuple

from trinitas import times
from trinitas.records import Record, SessionStats
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


class Activity(NamedTuple):
    """One conversation in a list of them."""

    session_id: str
    turn_count: int
    last_at: datetime


def turn_before(tx: Transaction, turn: Record) -> int:
    """The key of the turn that came before this one, or 0."""
    query = """
        SELECT key FROM memories
        WHERE session_id = ? AND /*unindexed*/ns = ? AND role IS NOT NULL AND (created_at, key) < (?, ?)
        ORDER BY created_at DESC, key DESC LIMIT 1
    """
    return int(tx.value(query, (turn.session_id, turn.ns, times.to_ms(turn.created_at), turn.key)) or 0)


def around(tx: Transaction, turn: Record, count: int) -> list[int]:
    """The keys of up to `count` current turns on each side of this one, in order."""
    where, values = Filter(namespaces=[turn.ns], session_id=turn.session_id, turns=True).sql(tx)
    values += [times.to_ms(turn.created_at), turn.key, count]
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
    where, values = Filter(turns=True).sql(tx)
    query = f"""
        SELECT DISTINCT session_id FROM memories /*index memories_by_session*/
        WHERE session_id BETWEEN ? AND ? AND {where} ORDER BY session_id LIMIT ?
    """
    return tx.column(query, (prefix, prefix + "\U0010ffff", *values, limit))


def newest(tx: Transaction, turns: Filter, limit: int, offset: int) -> list[Activity]:
    """Conversations, the most recently active first."""
    where, values = turns.sql(tx)
    query = f"""
        SELECT session_id, count(*), max(created_at) FROM memories WHERE session_id IS NOT NULL AND {where}
        GROUP BY 1 ORDER BY 3 DESC LIMIT ? OFFSET ?
    """
    rows = tx.rows(query, (*values, limit, offset))
    return [Activity(session_id, count, times.from_ms(last)) for session_id, count, last in rows]


def matching(tx: Transaction, wanted: Filter) -> list[tuple[str, str]]:
    """The namespace and id of each session that has a memory which passes a filter."""
    where, values = wanted.sql(tx)
    return tx.rows(
        f"SELECT DISTINCT ns, session_id FROM memories WHERE session_id IS NOT NULL AND {where}", values
    )
