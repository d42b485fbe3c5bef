"""Reviews, reasoning loops and distilling jobs: work that any process may carry on."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from trinitas import times
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


class Run(msgspec.Struct, kw_only=True):
    id: str
    kind: str
    ns: str
    session_id: str | None = None
    outcome: str | None = None
    """The id of the memory that it ended in. The run is forgotten with it."""
    created_at: datetime
    expires_at: datetime | None = None
    state: dict[str, Any]


def put(tx: Transaction, run: Run) -> None:
    tx.execute(
        "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, (SELECT key FROM memories WHERE id = ?), ?, ?, ?)",
        (
            *(run.id, run.kind, run.ns, run.session_id, run.outcome, times.to_ms(run.created_at)),
            times.to_ms(run.expires_at) if run.expires_at else None,
            msgspec.json.encode(run.state).decode(),
        ),
    )


def find(
    tx: Transaction,
    kind: str,
    namespaces: Sequence[str] | None,
    *,
    id: str | None = None,
    session_id: str | None = None,
    outcome: int | None = None,
    limit: int = -1,
) -> list[Run]:
    """Those that have not expired, newest first."""
    wanted = Filter(
        namespaces=namespaces, ids=[id] if id else None, session_id=session_id, archived=None, superseded=None
    )
    where, values = wanted.sql()
    # A review goes where its outcome is moved.
    query = f"""
        SELECT id, kind, ns, session_id, memory, created_at, expires_at, state FROM (
            SELECT runs.id, kind, coalesce(memories.ns, runs.ns) AS ns, runs.session_id, outcome,
                memories.id AS memory, runs.created_at, runs.expires_at, state
            FROM runs LEFT JOIN memories ON key = outcome
        ) WHERE {where} AND kind = ? AND {"outcome = ?" if outcome else "? IS NULL"}
        ORDER BY created_at DESC, id LIMIT ?
    """
    return list(map(_run, tx.execute(query, (*values, kind, outcome, limit))))


def is_taken(tx: Transaction, id: str) -> bool:
    return bool(tx.execute("SELECT count(*) FROM runs WHERE id = ?", (id,)).get)


def delete(tx: Transaction, id: str) -> None:
    tx.execute("DELETE FROM runs WHERE id = ?", (id,))


def delete_unfinished(tx: Transaction, namespaces: Sequence[str] | None, session_id: str | None) -> None:
    where, values = Filter.in_any_state(namespaces, session_id=session_id).sql()
    tx.execute(f"DELETE FROM runs WHERE outcome IS NULL AND {where}", values)


def has_expired(tx: Transaction) -> bool:
    return bool(tx.execute("SELECT count(*) FROM runs WHERE expires_at <= ?", (times.now_ms(),)).get)


def delete_expired(tx: Transaction) -> None:
    tx.execute("DELETE FROM runs WHERE expires_at <= ?", (times.now_ms(),))


def _run(row: tuple[Any, ...]) -> Run:
    id, kind, ns, session_id, outcome, created, expires, state = row
    return Run(
        id=id,
        kind=kind,
        ns=ns,
        session_id=session_id,
        outcome=outcome,
        created_at=times.from_ms(created),
        expires_at=None if expires is None else times.from_ms(expires),
        state=msgspec.json.decode(state),
    )
