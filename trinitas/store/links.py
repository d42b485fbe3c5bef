"""Typed links between memories."""

from collections.abc import Sequence

from trinitas.records import Link
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter

DERIVED_FROM = "derived_from"
NOTE_ON = "note_on"
SILENCED_WITH = "silenced_with"
"""From a memory to an archived one that it was made from. It is archived until that one is restored."""
SUPERSEDES = "supersedes"
SUPPORTS = "quoted_for"
"""From a quotation to its lesson."""
PAIR = "pair:"
"""Starts the relations of `pairs.py`. Only an export shows those."""

_IS_SHOWN = f"substr(relation, 1, {len(PAIR)}) <> '{PAIR}'"
_ANY = Filter.in_any_state()


def add(tx: Transaction, source: int, target: int, relation: str) -> None:
    """Link two memories, unless they have this link already."""
    tx.execute_many("INSERT INTO links VALUES (?, ?, ?) ON CONFLICT DO NOTHING", [(source, target, relation)])


def remove(tx: Transaction, source: int, target: int, relation: str) -> None:
    """Delete one link."""
    query = "DELETE FROM links WHERE source = ? AND target = ? AND relation = ?"
    tx.execute(query, (source, target, relation))


def remove_to(tx: Transaction, target: int, relation: str) -> None:
    """Delete the links of one relation that end at a memory."""
    tx.execute("DELETE FROM links WHERE target = ? AND relation = ?", (target, relation))


def remove_from(tx: Transaction, source: int, relation: str | None = None) -> None:
    """Delete every link that starts at a memory, or those of one relation."""
    if relation:
        tx.execute("DELETE FROM links WHERE source = ? AND relation = ?", (source, relation))
    else:
        tx.execute("DELETE FROM links WHERE source = ?", (source,))


def of(tx: Transaction, key: int, wanted: Filter = _ANY, *, only_earlier: bool = False) -> list[Link]:
    """A memory's links, in both directions, to memories that pass a filter.

    With `only_earlier`, each link of a store is returned once, even a pair: for the end written last.
    """
    where, values = wanted.sql(tx)
    query = f"""
        SELECT id, relation, direction, coalesce(title, substr(content, 1, 60)) FROM (
            SELECT target AS other, relation, 'out' AS direction FROM links WHERE source = ?
            UNION ALL SELECT source, relation, 'in' FROM links WHERE target = ?
        ) AS ends CROSS JOIN memories
        WHERE key = other AND {where} AND other < ? AND {"1 = 1" if only_earlier else _IS_SHOWN}
        ORDER BY key, direction, relation
    """
    return [Link(*row) for row in tx.rows(query, (key, key, *values, key if only_earlier else NO_LIMIT))]


def sources_of(tx: Transaction, target: int, relation: str) -> list[int]:
    """The keys of the memories that point at this one."""
    query = "SELECT source FROM links WHERE target = ? AND relation = ? ORDER BY source"
    return tx.column(query, (target, relation))


def targets_of(tx: Transaction, sources: Sequence[int], relation: str) -> list[int]:
    """The keys of the memories that these point at."""
    return tx.column(
        "SELECT DISTINCT target FROM links WHERE source IN ? AND relation = ?", (sources, relation)
    )


def neighbours(tx: Transaction, keys: Sequence[int], wanted: Filter, limit: int) -> list[int]:
    """The keys of the memories that are linked to these, in either direction."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM (
            SELECT target AS other FROM links WHERE source IN ? AND {_IS_SHOWN}
            UNION SELECT source FROM links WHERE target IN ? AND {_IS_SHOWN}
        ) AS ends CROSS JOIN memories WHERE key = other AND {where} LIMIT ?
    """
    return tx.column(query, (keys, keys, *values, limit))


def newest_sources(tx: Transaction, wanted: Filter, limit: int) -> list[int]:
    """The keys of the newest memories that point at any other."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT DISTINCT source FROM links CROSS JOIN memories
        WHERE key = source AND {where} AND {_IS_SHOWN} ORDER BY source DESC LIMIT ?
    """
    return tx.column(query, (*values, limit))


def among(tx: Transaction, keys: Sequence[int]) -> list[tuple[int, int, str]]:
    """The source, target and relation of each link that has both ends in `keys`."""
    query = "SELECT source, target, relation FROM links WHERE source IN ? AND /*unindexed*/target IN ?"
    return tx.rows(f"{query} AND {_IS_SHOWN}", (keys, keys))


def with_dependants(
    tx: Transaction, keys: Sequence[int], relations: Sequence[str], wanted: Filter = _ANY
) -> list[int]:
    """These keys, then those of all memories that point at them by one of `relations`, at any distance."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT source FROM links CROSS JOIN memories
        WHERE target IN ? AND key = source AND relation IN ? AND {where}
    """
    return _follow(tx, keys, query, (relations, *values))


def predecessors(tx: Transaction, keys: Sequence[int], wanted: Filter = _ANY) -> list[int]:
    """The keys of the memories that these superseded, and of those that they superseded in turn."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT target FROM links CROSS JOIN memories
        WHERE source IN ? AND key = target AND relation = ? AND superseded_by IS NOT NULL AND {where}
    """
    return sorted(set(_follow(tx, keys, query, (SUPERSEDES, *values))).difference(keys))


def _follow(tx: Transaction, start: Sequence[int], step: str, values: Sequence[object]) -> list[int]:
    """The keys that a query leads to when it is run on its own results, nearest first, from `start` on."""
    reached = dict.fromkeys(start)
    frontier = list(reached)
    while frontier:
        frontier = [key for key in dict.fromkeys(tx.column(step, (frontier, *values))) if key not in reached]
        reached.update(dict.fromkeys(frontier))
    return list(reached)
