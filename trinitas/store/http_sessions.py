"""The Streamable HTTP sessions that replicas share. Each belongs to a holder: a token or a person."""

from trinitas import times
from trinitas.store.database import NO_LIMIT, Transaction


def put(tx: Transaction, holder: str, id: str, expires_ms: int, state: str) -> None:
    """Store a session, or replace it."""
    upsert = """
        INSERT INTO http_sessions VALUES (?, ?, ?, ?)
        ON CONFLICT (holder, id) DO UPDATE SET expires_at = excluded.expires_at, state = excluded.state
    """
    tx.execute(upsert, (holder, id, expires_ms, state))


def find(tx: Transaction, holder: str, id: str) -> tuple[int, str] | None:
    """A session's time of expiry and its state, or None if it has ended."""
    query = "SELECT expires_at, state FROM http_sessions WHERE holder = ? AND id = ? AND expires_at > ?"
    rows = tx.rows(query, (holder, id, times.now_ms()))
    return (rows[0][0], rows[0][1]) if rows else None


def remove(tx: Transaction, holder: str, id: str) -> None:
    """Delete a session."""
    tx.execute("DELETE FROM http_sessions WHERE holder = ? AND id = ?", (holder, id))


def keep_newest(tx: Transaction, holder: str, count: int) -> None:
    """Delete all of a holder's sessions but those that were used last."""
    statement = """
        DELETE FROM http_sessions WHERE holder = ? AND id IN
            (SELECT id FROM http_sessions WHERE holder = ? ORDER BY expires_at DESC LIMIT ? OFFSET ?)
    """
    tx.execute(statement, (holder, holder, NO_LIMIT, count))


def remove_expired(tx: Transaction) -> None:
    """Delete the sessions that have been idle for too long."""
    tx.execute("DELETE FROM http_sessions WHERE expires_at <= ?", (times.now_ms(),))
