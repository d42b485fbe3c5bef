"""Counts over the memories."""

from trinitas import times
from trinitas.records import Stats
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_LISTED = 20


def by(tx: Transaction, column: str, wanted: Filter, limit: int = -1) -> dict[str, int]:
    """How many memories have each value of a column, most first."""
    where, values = wanted.sql()
    source = "tags CROSS JOIN memories USING (key)" if column == "tag" else "memories"
    query = f"""
        SELECT {column}, count(*) FROM {source} WHERE {column} IS NOT NULL AND {where}
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?
    """
    return dict(tx.execute(query, (*values, limit)))


def stats(tx: Transaction, wanted: Filter) -> Stats:
    where, values = wanted.sql()
    query = f"""
        SELECT count(*), total(archived), count(superseded_by), total(expires_at <= ?), total(pinned),
            count(DISTINCT session_id), total(octet_length(content)), min(created_at), max(created_at)
        FROM memories WHERE {where}
    """
    *counts, first, last = tx.execute(query, (times.now_ms(), *values)).get
    total, archived, superseded, expired, pinned, sessions, content_bytes = map(int, counts)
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
        agents=by(tx, "coalesce(agent_id, client)", wanted, MOST_LISTED),
        first_at=times.from_ms(first) if total else None,
        last_at=times.from_ms(last) if total else None,
        content_bytes=content_bytes,
    )


def file_bytes(tx: Transaction) -> int:
    return int(tx.pragma("page_count") * tx.pragma("page_size"))


def unindexed(tx: Transaction) -> int:
    query = """
        SELECT count(*) FROM memories
        WHERE key NOT IN (SELECT key FROM catalog) OR key NOT IN (SELECT rowid FROM words)
    """
    return int(tx.execute(query).get)


def by_day(tx: Transaction, wanted: Filter, zone_ms: int) -> list[tuple[int, int]]:
    """Each day that has any, counted from 1970 in a zone so far east of UTC, with its count."""
    where, values = wanted.sql()
    query = f"SELECT (created_at + ?) / {times.DAY_MS}, count(*) FROM memories WHERE {where} GROUP BY 1"
    return list(tx.execute(query, (zone_ms, *values)))
