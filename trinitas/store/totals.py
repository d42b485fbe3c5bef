"""Counts over the memories."""

from typing import Literal

from trinitas import times
from trinitas.records import ACTIVITY_TYPES, SESSION, Stats
from trinitas.store import expiry, memories
from trinitas.store.database import NO_LIMIT, Namespaces, Transaction
from trinitas.store.filters import Filter

MOST_LISTED = 20
_FEW_MEMORIES = 20_000
_BYTES_OF_SHORT_FIELDS = 150

Field = Literal["type", "tag", "ns", "agent"]


def by(tx: Transaction, field: Field, wanted: Filter, limit: int = NO_LIMIT) -> dict[str, int]:
    """How many memories have each value of a field, most first."""
    where, values = wanted.sql(tx)
    column = "coalesce(agent_id, client)" if field == "agent" else field
    table = "memories"
    if field == "tag":  # in the order of the memories, so that each of their pages is read once
        table = "(SELECT tag, key AS tagged FROM tags /*index tags_by_memory*/) AS tags CROSS JOIN memories"
        where += " AND key = tagged"
    query = f"""
        SELECT {column}, count(*) FROM {table} WHERE {column} IS NOT NULL AND {where}
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?
    """
    return dict(tx.rows(query, (*values, limit)))


def by_tag(tx: Transaction, namespaces: Namespaces, limit: int) -> dict[str, int]:
    """As `by`, for the tags of whole namespaces. If few memories lie outside them, only indexes are read."""
    wanted = Filter.in_any_state(namespaces).within(tx.visible)
    inside = wanted.namespaces
    outside = [] if inside is None else [ns for ns in memories.distinct(tx, "ns") if ns not in inside]
    others = "SELECT key FROM memories WHERE ns IN ?"
    if tx.value(f"{others} LIMIT 1 OFFSET ?", (outside, _FEW_MEMORIES)):
        return by(tx, "tag", wanted, limit)
    query = f"SELECT tag, count(*) FROM tags WHERE key NOT IN ({others}) GROUP BY 1"
    return dict(tx.rows(f"{query} ORDER BY 2 DESC, 1 LIMIT ?", (outside, limit)))


def stats(tx: Transaction, wanted: Filter) -> Stats:
    """The totals of the memories that pass a filter."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT count(*), sum(archived), count(superseded_by), count(*) FILTER (WHERE expires_at <= ?),
            sum(pinned), count(DISTINCT session_id), sum(octet_length(content)),
            min(created_at), max(created_at)
        FROM memories WHERE {where}
    """
    ((*counts, first, last),) = tx.rows(query, (times.now_ms(), *values))
    total, archived, superseded, expired, pinned, sessions, content_bytes = (count or 0 for count in counts)
    return Stats(
        total=total,
        archived=archived,
        superseded=superseded,
        expired=expired,
        pinned=pinned,
        sessions=sessions,
        types=by(tx, "type", wanted, MOST_LISTED),
        tags=by(tx, "tag", wanted, MOST_LISTED),
        namespaces=by(tx, "ns", wanted, MOST_LISTED),
        agents=by(tx, "agent", wanted, MOST_LISTED),
        first_at=times.from_ms(first) if total else None,
        last_at=times.from_ms(last) if total else None,
        content_bytes=content_bytes,
    )


def room(tx: Transaction) -> dict[str, int]:
    """How many bytes of the database each kind of thing takes. The kinds of memory share a table by size."""
    query = f"""
        SELECT CASE WHEN {expiry.IS_TALK_OR_STEP} THEN 'talk'
                WHEN origin = 'git' OR (session_id IS NOT NULL AND type IN ?) THEN 'work' ELSE 'notes' END,
            sum(octet_length(content) + octet_length(details) + octet_length(refs) + {_BYTES_OF_SHORT_FIELDS})
        FROM memories GROUP BY 1
    """
    kinds = {kind: int(size) for kind, size in tx.rows(query, ((*ACTIVITY_TYPES, SESSION),))}
    tables = tx.table_bytes()
    scale = tables["memories"] / sum(kinds.values()) if kinds and "memories" in tables else 1
    sizes = {kind: int(kinds.get(kind, 0) * scale) for kind in ("talk", "work", "notes")}
    sizes["history"] = tables.get("history", 0)
    sizes["vectors"] = tables.get("vectors", 0) + tables.get("sketches", 0)
    sizes["sync"] = sum(size for name, size in tables.items() if name.startswith("sync_"))
    sizes["logs"] = tables.get("audit", 0)
    sizes["unused"] = tables.get("", 0)
    return sizes | {"indexes": max(tx.database_bytes() - sum(sizes.values()), 0)}


def by_period(tx: Transaction, wanted: Filter, length_ms: int) -> list[tuple[int, int]]:
    """Each period that has memories, such as a day or an hour, counted from 1970, with how many it has."""
    where, values = wanted.sql(tx)
    query = f"SELECT created_at / ?, count(*) FROM memories WHERE {where} GROUP BY 1 ORDER BY 1"
    return tx.rows(query, (length_ms, *values))


def revision(tx: Transaction) -> object:
    """A value that changes when a memory is written, a link is added or an unfinished run moves on."""
    query = """
        SELECT (SELECT count(*) FROM links), count(*), sum(octet_length(state))
        FROM runs WHERE outcome IS NULL
    """
    return tx.catalog.revision(), tx.rows(query)
