"""Vectors, the models that made them, and the backlog of memories that have none yet."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trinitas import times
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

CHUNK = 50_000
CLAIM_MS = 20_000
CLAIM_MS_A_CHARACTER = 0.25  # several times what a laptop needs


class Job(NamedTuple):
    ticket: int
    key: int
    size: int


def find_model(tx: Transaction, fingerprint: str) -> int | None:
    found: int | None = tx.execute("SELECT number FROM models WHERE fingerprint = ?", (fingerprint,)).get
    return found


def add_model(tx: Transaction, name: str, fingerprint: str) -> int:
    """Start to keep vectors for a model: every memory joins its backlog."""
    if known := find_model(tx, fingerprint):
        return known
    tx.execute("INSERT INTO models (name, fingerprint) VALUES (?, ?)", (name, fingerprint))
    model = tx.last_insert_rowid()
    tx.execute(
        "INSERT INTO backlog (model, key, size) SELECT ?, key, length(content) FROM memories", (model,)
    )
    return model


def drop_some_of_other_models(tx: Transaction, keep: int | None) -> bool:
    """True once nothing of them is left."""
    for table in ("vectors", "backlog"):
        some = f"SELECT rowid FROM {table} WHERE model IS NOT ? LIMIT {CHUNK}"
        tx.execute(f"DELETE FROM {table} WHERE rowid IN ({some})", (keep,))
        if tx.changes() == CHUNK:
            return False
    tx.execute("DELETE FROM models WHERE number IS NOT ?", (keep,))
    return True


def drop(tx: Transaction, key: int) -> None:
    tx.execute("DELETE FROM vectors WHERE key = ?; DELETE FROM backlog WHERE key = ?", (key, key))


def enqueue(tx: Transaction, sized: Sequence[tuple[int, int]]) -> None:
    """Ask every model for the vectors of these memories, each a key and a size."""
    # Row by row: a statement that may write several opens a savepoint, at which FTS5 flushes a segment.
    for (model,) in tx.execute("SELECT number FROM models").fetchall():
        rows = [(model, key, size) for key, size in sized]
        tx.executemany("INSERT INTO backlog (model, key, size) VALUES (?, ?, ?)", rows)


def pending(tx: Transaction, name: str, namespaces: Sequence[str] | None) -> int:
    """How many memories have no vector from the model of this name, which need not be loaded."""
    model = tx.execute("SELECT max(number) FROM models WHERE name = ?", (name,)).get
    where, values = Filter.in_any_state(namespaces).sql()
    if model is None:
        return int(tx.execute(f"SELECT count(*) FROM memories WHERE {where}", values).get)
    source = "backlog" if namespaces is None else "backlog CROSS JOIN memories USING (key)"
    return int(tx.execute(f"SELECT count(*) FROM {source} WHERE model = ? AND {where}", (model, *values)).get)


def waiting(
    tx: Transaction, model: int, limit: int, *, unclaimed: bool, through: int | None = None
) -> list[Job]:
    """The newest jobs, up to the ticket `through`."""
    query = """
        SELECT ticket, key, size FROM backlog
        WHERE model = ?1 AND ticket <= coalesce(?2, 1 << 62) AND claimed_until <= coalesce(?3, claimed_until)
        ORDER BY ticket DESC LIMIT ?4
    """
    return [
        Job(*row) for row in tx.execute(query, (model, through, times.now_ms() if unclaimed else None, limit))
    ]


def claim(tx: Transaction, jobs: Sequence[Job]) -> None:
    until = times.now_ms() + CLAIM_MS + int(sum(job.size for job in jobs) * CLAIM_MS_A_CHARACTER)
    tx.executemany(
        "UPDATE backlog SET claimed_until = ? WHERE ticket = ?", [(until, job.ticket) for job in jobs]
    )


def release(tx: Transaction, jobs: Sequence[Job]) -> None:
    tx.executemany("UPDATE backlog SET claimed_until = 0 WHERE ticket = ?", [(job.ticket,) for job in jobs])


def save(tx: Transaction, model: int, job: Job, codes: bytes, bits: bytes) -> None:
    """Keep a job's vectors, unless its memory was edited or deleted meanwhile."""
    tx.execute("DELETE FROM backlog WHERE ticket = ?", (job.ticket,))
    if tx.changes():
        tx.execute("INSERT INTO vectors (key, model, codes) VALUES (?, ?, ?)", (job.key, model, codes))
        tx.execute("INSERT INTO sketches VALUES (?, ?, ?)", (tx.last_insert_rowid(), model, bits))


def head(tx: Transaction) -> int:
    return int(tx.execute("SELECT max(seq) FROM sketches").get or 0)


def sketches(tx: Transaction, model: int, after: int, through: int) -> Iterator[bytes]:
    query = (
        "SELECT CAST(group_concat(bits, '') AS BLOB) FROM sketches WHERE seq > ? AND seq <= ? AND model = ?"
    )
    for start in range(after, through, CHUNK):
        yield tx.execute(query, (start, start + CHUNK, model)).get or b""


def codes(tx: Transaction, model: int, keys: Sequence[int]) -> tuple[str, str, bytes]:
    """For those of `keys` that have vectors: their places in `keys`, their sizes, and all their codes."""
    query = """
        SELECT group_concat(wanted.key), group_concat(length(codes)), CAST(group_concat(codes, '') AS BLOB)
        FROM json_each(?) AS wanted CROSS JOIN vectors ON vectors.key = wanted.value AND model = ?
    """
    places, sizes, joined = tx.execute(query, (json.dumps(keys), model)).get
    return places or "", sizes or "", joined or b""
