"""The embedding models in use, and the queue of memories that each has yet to embed."""

from collections.abc import Sequence
from typing import NamedTuple

from trinitas import times
from trinitas.store.database import NO_LIMIT, Namespaces, Transaction
from trinitas.store.filters import Filter

DELETE_BATCH = 50_000
NEWEST_LOOKED_AT = 2000
CLAIM_MS = 20_000
CLAIM_MS_PER_CHARACTER = 0.25  # several times what a laptop needs


class Job(NamedTuple):
    """One memory that one model has to embed."""

    ticket: int
    key: int
    size: int


def find_model(tx: Transaction, fingerprint: str) -> int | None:
    """The number of the model with this fingerprint, if it is in use."""
    found: int | None = tx.value("SELECT number FROM models WHERE fingerprint = ?", (fingerprint,))
    return found


def models(tx: Transaction) -> list[int]:
    """The numbers of the models in use."""
    return tx.column("SELECT number FROM models")


def add_model(tx: Transaction, name: str, fingerprint: str) -> int:
    """Start to use a model, with a job for every memory, and return its number."""
    if known := find_model(tx, fingerprint):
        return known
    model = tx.insert("INSERT INTO models (name, fingerprint) VALUES (?, ?)", (name, fingerprint), "number")
    tx.execute(
        "INSERT INTO backlog (model, key, size) SELECT ?, key, length(content) FROM memories", (model,)
    )
    return model


def remove_some_of_other_models(tx: Transaction, keep: int | None) -> bool:
    """Delete a batch of other models' vectors and jobs. Return True once those models are gone."""
    if not tx.vectors.remove_some(keep):
        return False
    some = "SELECT ticket FROM backlog WHERE model IS DISTINCT FROM ? LIMIT ?"
    if tx.execute(f"DELETE FROM backlog WHERE ticket IN ({some})", (keep, DELETE_BATCH)) == DELETE_BATCH:
        return False
    tx.execute("DELETE FROM models WHERE number IS DISTINCT FROM ?", (keep,))
    return True


def add(tx: Transaction, sizes: dict[int, int]) -> None:
    """Ask every model to embed these memories. `sizes` has the length of each key's content."""
    if tx.is_remote:  # asking for the models would be a round trip
        insert = "INSERT INTO backlog (model, key, size) SELECT number, ?, ? FROM models"
        tx.execute_many(insert, sizes.items())
        return
    # Row by row: a statement that may write several opens a savepoint, at which FTS5 flushes a segment.
    for model in models(tx):
        rows = [(model, key, size) for key, size in sizes.items()]
        tx.execute_many("INSERT INTO backlog (model, key, size) VALUES (?, ?, ?)", rows)


def restart(tx: Transaction, key: int, size: int) -> None:
    """Drop the vectors and jobs of a memory whose text has changed, and ask for new ones."""
    # The jobs go first. That waits for a process that is just storing their vectors, which then go too.
    tx.execute("DELETE FROM backlog WHERE key = ?", (key,))
    tx.vectors.remove(key)
    add(tx, {key: size})


def count_pending(tx: Transaction, name: str) -> int:
    """How many memories have no vector from the model of this name, which need not be loaded."""
    model = tx.value("SELECT max(number) FROM models WHERE name = ?", (name,))
    where, values = Filter.in_any_state().sql(tx)
    if model is None:
        return int(tx.value(f"SELECT count(*) FROM memories WHERE {where}", values))
    if tx.visible is None:
        return int(tx.value("SELECT count(*) FROM backlog WHERE model = ?", (model,)))
    query = f"""
        SELECT count(*) FROM backlog CROSS JOIN memories
        WHERE memories.key = backlog.key AND model = ? AND {where}
    """
    return int(tx.value(query, (model, *values)))


def waiting(
    tx: Transaction,
    model: int,
    limit: int,
    *,
    unclaimed: bool,
    through: int = NO_LIMIT,
    within: Namespaces = None,
) -> list[Job]:
    """A model's newest jobs, up to the ticket `through`.

    With `within`, only the jobs of those namespaces that are among the `NEWEST_LOOKED_AT` of all.
    """
    query = """
        SELECT ticket, key, size FROM backlog WHERE model = ? AND ticket <= ? AND claimed_until <= ?
        ORDER BY ticket DESC LIMIT ?
    """
    claimed_until = times.now_ms() if unclaimed else NO_LIMIT
    values: list[object] = [model, through, claimed_until]
    if within is not None:
        query = f"""
            SELECT * FROM ({query}) AS newest
            WHERE (SELECT ns FROM memories WHERE key = newest.key) IN ? ORDER BY ticket DESC LIMIT ?
        """
        values += [NEWEST_LOOKED_AT, within]
    return [Job(*row) for row in tx.rows(query, (*values, limit))]


def claim(tx: Transaction, jobs: Sequence[Job]) -> None:
    """Have other processes leave these jobs alone for as long as they should take."""
    until = times.now_ms() + CLAIM_MS + int(sum(job.size for job in jobs) * CLAIM_MS_PER_CHARACTER)
    _set_claim(tx, jobs, until)


def release(tx: Transaction, jobs: Sequence[Job]) -> None:
    """Let any process take these jobs again."""
    _set_claim(tx, jobs, 0)


def complete(tx: Transaction, jobs: Sequence[Job]) -> set[Job]:
    """Take jobs off the queue. Return those whose memories were not edited or deleted in the meantime."""
    delete = "DELETE FROM backlog WHERE ticket IN ? RETURNING ticket"
    tickets = set(tx.column(delete, ([job.ticket for job in jobs],)))
    return {job for job in jobs if job.ticket in tickets}


def _set_claim(tx: Transaction, jobs: Sequence[Job], until: int) -> None:
    # One statement locks the rows in the same order as `complete` does, so the two cannot deadlock.
    tickets = [job.ticket for job in jobs]
    tx.execute_many("UPDATE backlog SET claimed_until = ? WHERE ticket IN ?", [(until, tickets)])
