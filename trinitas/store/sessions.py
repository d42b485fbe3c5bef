"""Dialog turns, seen as conversations."""

from typing import Any

from trinitas import times
from trinitas.records import Record, SessionStats
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


def turn_before(tx: Transaction, turn: Record) -> int:
    """The key of the turn that came before this one, or 0."""
    query = """
        SELECT key FROM memories
        WHERE session_id = ? AND +ns = ? AND role IS NOT NULL AND (created_at, key) < (?, ?)
        ORDER BY created_at DESC, key DESC LIMIT 1
    """
    return int(tx.execute(query, (turn.session_id, turn.ns, times.to_ms(turn.created_at), turn.key)).get or 0)


def around(tx: Transaction, turn: Record, count: int) -> list[int]:
    """The keys of so many current turns before this one and after it, in order."""
    where, values = Filter(namespaces=[turn.ns], session_id=turn.session_id, turns=True).sql()
    query = f"""
        SELECT key FROM memories WHERE {where} AND (created_at, key) {{0}} (?, ?)
        ORDER BY created_at {{1}}, key {{1}} LIMIT ?
    """
    bindings = (*values, times.to_ms(turn.created_at), turn.key, count)
    before, after = (
        [key for (key,) in tx.execute(query.format(*way), bindings)] for way in (("<", "DESC"), (">", "ASC"))
    )
    return before[::-1] + after


def stats(tx: Transaction, session_id: str, turns: Filter) -> SessionStats:
    where, values = turns.sql()
    by_role: list[Any] = tx.execute(
        f"SELECT role, count(*), min(created_at), max(created_at) FROM memories WHERE {where} GROUP BY role",
        values,
    ).fetchall()
    visible, values = Filter.in_any_state(turns.namespaces).sql()
    reviews = f"SELECT count(*) FROM runs WHERE kind = 'review' AND session_id = ? AND {visible}"
    return SessionStats(
        session_id=session_id,
        turn_count=sum(row[1] for row in by_role),
        roles={row[0]: row[1] for row in by_role},
        first_at=times.from_ms(min(row[2] for row in by_role)) if by_role else None,
        last_at=times.from_ms(max(row[3] for row in by_role)) if by_role else None,
        review_count=tx.execute(reviews, (session_id, *values)).get,
    )


def revision(tx: Transaction, turns: Filter) -> tuple[int, ...]:
    """A value that changes when a turn is added, edited or removed."""
    where, values = turns.sql()
    return tuple(
        tx.execute(f"SELECT count(*), total(version), total(key) FROM memories WHERE {where}", values).get
    )


def ids_starting(tx: Transaction, wanted: Filter, prefix: str, limit: int) -> list[str]:
    where, values = wanted.sql()
    query = f"""
        SELECT DISTINCT session_id FROM memories INDEXED BY memories_by_session
        WHERE session_id BETWEEN ? AND ? AND {where} ORDER BY session_id LIMIT ?
    """
    return [name for (name,) in tx.execute(query, (prefix, prefix + "\U0010ffff", *values, limit))]


def newest(tx: Transaction, turns: Filter, limit: int, offset: int) -> list[tuple[str, int, int]]:
    """Sessions by their last turn: each one's id, its number of turns, and that turn's time."""
    where, values = turns.sql()
    query = f"""
        SELECT session_id, count(*), max(created_at) FROM memories WHERE session_id IS NOT NULL AND {where}
        GROUP BY 1 ORDER BY 3 DESC LIMIT ? OFFSET ?
    """
    return list(tx.execute(query, (*values, limit, offset)))
