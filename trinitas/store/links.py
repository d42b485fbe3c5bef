"""Typed links between memories."""

import json
from collections.abc import Sequence

from trinitas.records import Link
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

DERIVED_FROM = "derived_from"
NOTE_ON = "note_on"
SUPERSEDES = "supersedes"


def add(tx: Transaction, source: int, target: int, relation: str) -> None:
    tx.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (source, target, relation))


def drop_from(tx: Transaction, source: int) -> None:
    tx.execute("DELETE FROM links WHERE source = ?", (source,))


def of(tx: Transaction, key: int, visible: Filter, *, only_earlier: bool = False) -> list[Link]:
    """With `only_earlier` each link of a store is given once, by the end that was written last."""
    where, values = visible.sql()
    query = f"""
        SELECT id, relation, direction, coalesce(title, substr(content, 1, 60)) FROM (
            SELECT target AS other, relation, 'out' AS direction FROM links WHERE source = ?
            UNION ALL SELECT source, relation, 'in' FROM links WHERE target = ?
        ) CROSS JOIN memories ON key = other WHERE {where} AND other < ? ORDER BY key, direction, relation
    """
    return [Link(*row) for row in tx.execute(query, (key, key, *values, key if only_earlier else 2**62))]


def pointing_at(tx: Transaction, key: int, relation: str) -> list[int]:
    query = "SELECT source FROM links WHERE target = ? AND relation = ? ORDER BY source"
    return [source for (source,) in tx.execute(query, (key, relation))]


def pointed_at(tx: Transaction, keys: Sequence[int], relation: str) -> list[int]:
    query = (
        "SELECT DISTINCT target FROM links WHERE source IN (SELECT value FROM json_each(?)) AND relation = ?"
    )
    return [target for (target,) in tx.execute(query, (json.dumps(keys), relation))]


def neighbours(tx: Transaction, keys: Sequence[int], visible: Filter, limit: int) -> list[int]:
    where, values = visible.sql()
    query = f"""
        SELECT key FROM (
            SELECT target AS other FROM links WHERE source IN (SELECT value FROM json_each(?))
            UNION SELECT source FROM links WHERE target IN (SELECT value FROM json_each(?))
        ) CROSS JOIN memories ON key = other WHERE {where} LIMIT ?
    """
    return [key for (key,) in tx.execute(query, (json.dumps(keys), json.dumps(keys), *values, limit))]


def newest_sources(tx: Transaction, wanted: Filter, limit: int) -> list[int]:
    where, values = wanted.sql()
    query = f"SELECT DISTINCT source FROM links CROSS JOIN memories ON key = source WHERE {where}"
    return [key for (key,) in tx.execute(f"{query} ORDER BY source DESC LIMIT ?", (*values, limit))]


def among(tx: Transaction, keys: Sequence[int]) -> list[tuple[int, int, str]]:
    chosen = "(SELECT value FROM json_each(?1))"
    return list(
        tx.execute(
            f"SELECT * FROM links WHERE source IN {chosen} AND +target IN {chosen}", (json.dumps(keys),)
        )
    )


def with_dependants(
    tx: Transaction, keys: Sequence[int], relations: Sequence[str], visible: Filter
) -> list[int]:
    """These memories, and all that point at them by one of `relations`, at any remove."""
    where, values = visible.sql()
    query = f"""
        WITH RECURSIVE reached (found) AS (
            SELECT value FROM json_each(?)
            UNION SELECT source FROM reached
            CROSS JOIN links ON target = found CROSS JOIN memories ON key = source
            WHERE relation IN (SELECT value FROM json_each(?)) AND {where}
        ) SELECT found FROM reached
    """
    return [key for (key,) in tx.execute(query, (json.dumps(keys), json.dumps(relations), *values))]


def predecessors(tx: Transaction, keys: Sequence[int], wanted: Filter) -> list[int]:
    """The memories that these replaced, and those that they replaced in turn."""
    where, values = wanted.sql()
    query = f"""
        WITH RECURSIVE reached (found) AS (
            SELECT value FROM json_each(?)
            UNION SELECT target FROM reached
            CROSS JOIN links ON source = found CROSS JOIN memories ON key = target
            WHERE relation = ? AND superseded_by IS NOT NULL AND {where}
        ) SELECT found FROM reached EXCEPT SELECT value FROM json_each(?)
    """
    return [key for (key,) in tx.execute(query, (json.dumps(keys), SUPERSEDES, *values, json.dumps(keys)))]
