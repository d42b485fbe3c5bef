"""Which memories have been read to make the layer above them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from trinitas import times
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

_IS_UNREAD = "NOT EXISTS (SELECT 1 FROM distilled WHERE distilled.key = memories.key)"
_IS_FIRST_HAND = "(origin IS NOT NULL OR coalesce(author, '') = 'user')"
"""Of a turn: it is from a transcript or from the user, and not what an agent reported through a tool."""


class Prompt(NamedTuple):
    key: int
    session_id: str
    time: datetime


def mark(tx: Transaction, keys: Sequence[int]) -> None:
    """Note that these memories have been read."""
    tx.execute_many("INSERT INTO distilled VALUES (?) ON CONFLICT DO NOTHING", [(key,) for key in keys])


def unmark(tx: Transaction, keys: Sequence[int]) -> None:
    """Have these memories read again."""
    tx.execute_many("DELETE FROM distilled WHERE key = ?", [(key,) for key in keys])


def is_marked(tx: Transaction, key: int) -> bool:
    """Whether a memory has been read."""
    return bool(tx.value("SELECT count(*) FROM distilled WHERE key = ?", (key,)))


def waiting(
    tx: Transaction, wanted: Filter, except_types: Sequence[str], except_ids: Collection[str], limit: int
) -> list[int]:
    """The keys of the oldest unread memories, without the turns that `unread_prompts` stands for.

    A vault's files are left out too, since they keep changing.
    """
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM memories WHERE {where} AND {_IS_UNREAD}
        AND NOT (role IS NOT NULL AND {_IS_FIRST_HAND})
        AND NOT (type IN ?) AND NOT (id IN ?) AND origin IS DISTINCT FROM 'vault'
        ORDER BY created_at, key LIMIT ?
    """
    return tx.column(query, (*values, except_types, list(except_ids), limit))


def unread_prompts(tx: Transaction, turns: Filter, among_newest: int) -> list[Prompt]:
    """The unread prompts among the newest of some turns, newest first."""
    where, values = turns.sql(tx)
    query = f"""
        SELECT key, session_id, created_at FROM (
            SELECT key, session_id, created_at, role, origin, author FROM memories WHERE {where}
            ORDER BY created_at DESC LIMIT ?
        ) AS memories WHERE role = 'user' AND author IS DISTINCT FROM 'tool'
        AND {_IS_FIRST_HAND} AND {_IS_UNREAD}
        ORDER BY created_at DESC, key DESC
    """
    rows = tx.rows(query, (*values, among_newest))
    return [Prompt(key, session_id, times.from_ms(time)) for key, session_id, time in rows]
