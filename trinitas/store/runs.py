"""Reviews, reasoning loops and distilling jobs: work that any process may carry on."""

from datetime import datetime
from typing import Any

import msgspec

from trinitas import times
from trinitas.store.database import NO_LIMIT, Namespaces, Row, Transaction
from trinitas.store.filters import Filter


class Run(msgspec.Struct, kw_only=True):
    """One review, reasoning loop or distilling job. What `state` holds depends on its `kind`."""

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
    """Store a run, or replace the one with its id."""
    tx.check_sees(run.ns)
    delete(tx, run.id)
    created_at = times.to_ms(run.created_at)
    expires_at = times.to_ms(run.expires_at) if run.expires_at else None
    state = msgspec.json.encode(run.state).decode()
    tx.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?, (SELECT key FROM memories WHERE id = ?), ?, ?, ?)",
        (run.id, run.kind, run.ns, run.session_id, run.outcome, created_at, expires_at, state),
    )


def find(
    tx: Transaction,
    kind: str,
    namespaces: Namespaces = None,
    *,
    id: str | None = None,
    session_id: str | None = None,
    outcome: int | None = None,
    finished: bool | None = None,
    limit: int = NO_LIMIT,
    offset: int = 0,
) -> list[Run]:
    """The runs of a kind that have not expired, newest first. `outcome` is a memory's key."""
    where, values = Filter.in_any_state(namespaces, ids=[id] if id else None, session_id=session_id).sql(tx)
    where += " AND (expires_at IS NULL OR expires_at > ?)"
    values.append(times.now_ms())
    if outcome:
        where += " AND outcome = ?"
        values.append(outcome)
    if finished is not None:
        where += " AND outcome IS NOT NULL" if finished else " AND outcome IS NULL"
    # A run follows its outcome into another namespace.
    query = f"""
        SELECT id, kind, ns, session_id, memory, created_at, expires_at, state FROM (
            SELECT runs.id, kind, coalesce(memories.ns, runs.ns) AS ns, runs.session_id, outcome,
                memories.id AS memory, runs.created_at, runs.expires_at, state
            FROM runs LEFT JOIN memories ON key = outcome
        ) AS placed WHERE {where} AND kind = ? ORDER BY created_at DESC, id LIMIT ? OFFSET ?
    """
    return list(map(_to_run, tx.rows(query, (*values, kind, limit, offset))))


def is_taken(tx: Transaction, id: str) -> bool:
    """Whether any run has this id."""
    return bool(tx.value("SELECT count(*) FROM runs WHERE id = ?", (id,)))


def namespace_of(tx: Transaction, id: str) -> str | None:
    """The namespace that the run with this id began in, if there is one."""
    found: str | None = tx.value("SELECT ns FROM runs WHERE id = ?", (id,))
    return found


def delete(tx: Transaction, id: str) -> None:
    """Delete one run."""
    tx.execute("DELETE FROM runs WHERE id = ?", (id,))


def unfinished(tx: Transaction, namespaces: Namespaces, session_id: str | None) -> list[str]:
    """The id of each run with no outcome in these namespaces, or only of one session."""
    where, values = Filter.in_any_state(namespaces, session_id=session_id).sql(tx)
    return tx.column(f"SELECT id FROM runs WHERE outcome IS NULL AND {where}", values)


def ending_in(tx: Transaction, key: int) -> list[str]:
    """The ids of the runs whose outcome is this memory."""
    return tx.column("SELECT id FROM runs WHERE outcome = ?", (key,))


def has_expired(tx: Transaction) -> bool:
    """Whether any run was abandoned."""
    return bool(tx.value("SELECT count(*) FROM runs WHERE expires_at <= ?", (times.now_ms(),)))


def delete_expired(tx: Transaction) -> None:
    """Delete the abandoned runs of every namespace. No caller can reach them any more."""
    tx.execute("DELETE FROM runs WHERE expires_at <= ?", (times.now_ms(),))


def _to_run(row: Row) -> Run:
    id, kind, ns, session_id, outcome, created_at, expires_at, state = row
    return Run(
        id=id,
        kind=kind,
        ns=ns,
        session_id=session_id,
        outcome=outcome,
        created_at=times.from_ms(created_at),
        expires_at=None if expires_at is None else times.from_ms(expires_at),
        state=msgspec.json.decode(state),
    )
