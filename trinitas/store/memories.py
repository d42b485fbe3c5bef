"""Read and write the `memories` table, as `Record`s."""

import contextlib
import hashlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from trinitas import times
from trinitas.records import Record
from trinitas.store.database import NO_LIMIT, Namespaces, Row, Transaction, Values
from trinitas.store.filters import Filter
from trinitas.store.links import DERIVED_FROM

Position = tuple[int, int]
"""A place in the order of time: when a memory was created, and its key."""

_BATCH_BYTES = 100_000
_BYTES_BESIDES_TEXT = 500

_FIELDS = Record.__struct_fields__
_TIME_FIELDS = ("created_at", "updated_at", "expires_at")
_JSON_FIELDS = ("tags", "refs", "metadata", "details")
_TIME_COLUMNS = [_FIELDS.index(name) for name in _TIME_FIELDS]
_JSON_COLUMNS = [_FIELDS.index(name) for name in _JSON_FIELDS]
_WRITTEN = [*_FIELDS[:-1], "digest"]  # the key comes last, and the database assigns it
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM memories"
_INSERT = f"INSERT INTO memories ({', '.join(_WRITTEN)}) VALUES ({', '.join('?' * len(_WRITTEN))})"
_UPDATE = f"UPDATE memories SET {', '.join(f'{name} = ?' for name in _WRITTEN)} WHERE key = ?"


def position_of(record: Record) -> Position:
    """A memory's place in the order of time."""
    return times.to_ms(record.created_at), record.key


def insert(tx: Transaction, record: Record) -> None:
    """Store a new record, and set its key."""
    tx.check_sees(record.ns)
    record.key = tx.insert(_INSERT, _to_row(record), "key")


def update(tx: Transaction, record: Record) -> None:
    """Overwrite the stored record that has this one's key."""
    tx.check_sees(record.ns)
    tx.execute(_UPDATE, [*_to_row(record), record.key])


def clear_authors(tx: Transaction, keys: Sequence[int]) -> None:
    """Leave these memories without an author, as the older formats have them."""
    tx.execute("UPDATE memories SET author = NULL WHERE key IN ?", (keys,))


def delete(tx: Transaction, key: int) -> None:
    """Delete a memory with its history, links, tags and vectors."""
    where, values = Filter.in_any_state(keys=[key]).sql(tx)
    tx.execute(f"DELETE FROM memories WHERE {where}", values)


def by_keys(tx: Transaction, keys: Sequence[int]) -> list[Record]:
    """The memories with these keys, in the same order. Those that do not exist are left out."""
    records = _records(tx, tx.rows(f"{_SELECT} WHERE key IN ?", (keys,)))
    found = {record.key: record for record in records if tx.sees(record.ns)}
    return [found[key] for key in keys if key in found]


def have_authors(tx: Transaction) -> bool:
    """Whether the memories have that column. In a backup of format 1 or 2 they do not."""
    return "author" in tx.columns_of("memories")


def by_keys_in_any_format(tx: Transaction, keys: Sequence[int]) -> list[Record]:
    """The rows with these keys, in the order of their keys. It can read a backup."""
    select = _SELECT if have_authors(tx) else _SELECT.replace("author", "NULL")
    return list(map(_to_record, tx.rows(f"{select} WHERE key IN ? ORDER BY key", (keys,))))


def update_in_old_format(tx: Transaction, record: Record) -> None:
    """As `update`, in a backup of format 1 or 2."""
    row = [value for name, value in zip(_WRITTEN, _to_row(record), strict=True) if name != "author"]
    tx.execute(_UPDATE.replace("author = ?, ", ""), [*row, record.key])


def by_id(tx: Transaction, id: str) -> Record | None:
    """The memory with this id, in any state."""
    record = next(_records(tx, tx.rows(f"{_SELECT} WHERE id = ?", (id,))), None)
    return record if record and tx.sees(record.ns) else None


def as_stored(tx: Transaction, key: int) -> Record:
    """A memory's row, whatever the caller's checkout shows."""
    return _to_record(tx.rows(f"{_SELECT} WHERE key = ?", (key,))[0])


def namespace_of(tx: Transaction, id: str) -> str | None:
    """The namespace in which an id is taken, even one that the transaction does not see."""
    found: str | None = tx.value("SELECT ns FROM memories WHERE id = ?", (id,))
    return found


def newest(
    tx: Transaction, wanted: Filter, limit: int = NO_LIMIT, *, before: Position | None = None
) -> list[Record]:
    """The memories that pass a filter, newest first."""
    return list(stream_newest(tx, wanted, limit, before=before))


def stream_newest(
    tx: Transaction, wanted: Filter, limit: int = NO_LIMIT, *, offset: int = 0, before: Position | None = None
) -> Generator[Record, None, None]:
    """As `newest`, one at a time. Close the generator if you stop early."""
    where, values = wanted.sql(tx)
    if before is not None:
        where += " AND (created_at, key) < (?, ?)"
        values += before
    # Only the keys are sorted. A sort of whole rows would hold all their text.
    query = f"FROM memories WHERE {where} ORDER BY created_at DESC, key DESC"
    if tx.is_remote and (limit, offset) == (1, 0):  # each stored turn asks this, so it takes one round trip
        yield from _records(tx, tx.rows(f"{_SELECT} WHERE key = (SELECT key {query} LIMIT 1)", values))
        return
    query += " LIMIT ? OFFSET ?"
    if tx.is_remote:
        yield from _stream_in_batches(tx, query, (*values, limit, offset))
        return
    with contextlib.closing(tx.stream(f"SELECT key {query}", (*values, limit, offset))) as rows:
        for row in rows:
            yield from _records(tx, tx.rows(f"{_SELECT} WHERE key = ?", row))


def oldest(tx: Transaction, wanted: Filter) -> Record:
    """The oldest memory that passes a filter. There must be one."""
    where, values = wanted.sql(tx)
    return next(_records(tx, tx.rows(f"{_SELECT} WHERE {where} ORDER BY created_at, key LIMIT 1", values)))


def oldest_after(tx: Transaction, wanted: Filter, after: Position, limit: int) -> list[Record]:
    """The memories that pass a filter and come after a position, oldest first."""
    return by_keys(tx, keys_after(tx, wanted, after, limit))


def keys_after(tx: Transaction, wanted: Filter, after: Position, limit: int) -> list[int]:
    """As `oldest_after`, with only the keys."""
    where, values = wanted.sql(tx)
    query = f"SELECT key FROM memories WHERE {where} AND (created_at, key) > (?, ?)"
    query += " ORDER BY created_at, key LIMIT ?"
    return tx.column(query, (*values, *after, limit))


def after_key(tx: Transaction, key: int, limit: int) -> list[Record]:
    """The next page of memories in the order in which they were written."""
    where, values = Filter.in_any_state().sql(tx)
    query = f"{_SELECT} /*no index*/ WHERE key > ? AND {where} ORDER BY key LIMIT ?"
    return list(_records(tx, tx.rows(query, (key, *values, limit))))


def stream_after_key(tx: Transaction, key: int, wanted: Filter) -> Generator[Record, None, None]:
    """Yield the memories after a key that pass a filter, in order. Close the generator if you stop early."""
    where, values = wanted.sql(tx)
    if tx.is_remote:
        yield from _stream_in_batches(
            tx, f"FROM memories WHERE key > ? AND {where} ORDER BY key", (key, *values)
        )
        return
    query = f"{_SELECT} /*no index*/ WHERE key > ? AND {where} ORDER BY key"
    with contextlib.closing(tx.stream(query, (key, *values))) as rows:
        yield from _records(tx, rows)


def keys_before(tx: Transaction, key: int, limit: int) -> list[int]:
    """The highest keys below this one, in any namespace and state, from the highest down."""
    return tx.column("SELECT key FROM memories WHERE key < ? ORDER BY key DESC LIMIT ?", (key, limit))


def count_after_key(tx: Transaction, key: int) -> int:
    """How many memories were written after this one."""
    where, values = Filter.in_any_state().sql(tx)
    return int(tx.value(f"SELECT count(*) FROM memories WHERE key > ? AND {where}", (key, *values)))


def keys(tx: Transaction, wanted: Filter) -> list[int]:
    """The keys of the memories that pass a filter."""
    where, values = wanted.sql(tx)
    return tx.column(f"SELECT key FROM memories WHERE {where}", values)


def keys_named(tx: Transaction, wanted: Filter, ids: Sequence[str]) -> list[int]:
    """The keys of the memories with these ids. A session's id names its digest and its first memory."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM (
            SELECT key, 0 AS place FROM memories /*no index*/
            WHERE key IN (SELECT key FROM memories WHERE id IN ?) AND {where}
            UNION ALL SELECT min(key), CASE WHEN type = 'session' THEN 1 ELSE 2 END
            FROM memories /*index memories_by_session*/
            WHERE session_id IN ? AND {where} GROUP BY session_id, 2
        ) AS named ORDER BY place, key
    """
    return tx.column(query, (ids, *values, ids, *values))


def commit_keys(tx: Transaction, wanted: Filter, short_hashes: Sequence[str]) -> list[int]:
    """The keys of the commits whose hashes start with any of these seven digits."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM memories /*index memories_by_type*/
        WHERE type = 'commit' AND substr(json_extract(details, '$.commit'), 1, 7) IN ? AND {where}
    """
    return tx.column(query, (short_hashes, *values))


def activity_without(tx: Transaction, type: str, detail: str, after: int, limit: int) -> list[int]:
    """The next keys of sessions' unedited memories of a type whose `details` lack a field."""
    query = """
        SELECT key FROM memories /*index memories_by_type*/ WHERE type = ? AND key > ? AND version = 1
        AND session_id IS NOT NULL AND json_extract(details, ?) IS NULL ORDER BY key LIMIT ?
    """
    return tx.column(query, (type, after, f"$.{detail}", limit))


def keys_of_origin(
    tx: Transaction, ns: str, origin: str, types: tuple[str, ...], limit: int = NO_LIMIT
) -> list[int]:
    """The keys of a namespace's newest memories of some types that came from one origin, in any state."""
    where, values = Filter.in_any_state([ns], types=types).sql(tx)
    query = f"SELECT key FROM memories /*index memories_by_type*/ WHERE {where} AND origin = ?"
    return tx.column(f"{query} ORDER BY key DESC LIMIT ?", (*values, origin, limit))


def keys_and_ids(tx: Transaction, wanted: Filter) -> list[tuple[int, str]]:
    """The key and the id of each memory that passes a filter."""
    where, values = wanted.sql(tx)
    return tx.rows(f"SELECT key, id FROM memories WHERE {where}", values)


def newest_refs(tx: Transaction, wanted: Filter, limit: int) -> list[tuple[str, datetime, list[str]]]:
    """The namespace, time and refs of the newest memories that pass a filter."""
    where, values = wanted.sql(tx)
    newest_keys = f"SELECT key FROM memories WHERE {where} ORDER BY created_at DESC LIMIT ?"
    query = f"SELECT ns, created_at, refs FROM memories WHERE key IN ({newest_keys}) ORDER BY 2 DESC"
    rows = tx.rows(query, (*values, limit))
    return [(ns, times.from_ms(time), msgspec.json.decode(refs)) for ns, time, refs in rows]


def any_with_ref(tx: Transaction, wanted: Filter, ref: str) -> bool:
    """Whether a memory that passes a filter has just this ref."""
    where, values = wanted.sql(tx)
    query = f"SELECT 1 FROM memories WHERE {where} AND replace(refs, ?, '') <> refs LIMIT 1"
    return bool(tx.value(query, (*values, msgspec.json.encode(ref).decode())))


def statuses(tx: Transaction, wanted: Filter) -> list[tuple[Position, str | None]]:
    """The position and the status of each memory that passes a filter on types, newest first."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT created_at, key, status FROM memories /*index memories_by_type*/
        WHERE {where} ORDER BY 1 DESC, 2 DESC
    """
    rows = tx.rows(query, values)
    return [((time, key), getattr(tx.shown.get(key), "status", status)) for time, key, status in rows]


def types(tx: Transaction) -> list[str]:
    """Every type in the store, whoever may see it."""
    return distinct(tx, "type")


def namespaces(tx: Transaction) -> list[str]:
    """The namespaces in sight that have any memory, in order."""
    return list(filter(tx.sees, distinct(tx, "ns")))


def distinct(tx: Transaction, column: Literal["type", "ns"]) -> list[str]:
    """A column's values, whoever may see them. It hops through an index, so size does not matter."""
    query = f"""
        WITH RECURSIVE found (name) AS (
            SELECT min({column}) FROM memories
            UNION ALL
            SELECT (SELECT min({column}) FROM memories WHERE {column} > name)
            FROM found WHERE name IS NOT NULL
        ) SELECT name FROM found WHERE name IS NOT NULL
    """
    return tx.column(query)


def count_up_to(tx: Transaction, namespaces: Namespaces, most: int) -> int:
    """How many memories these namespaces have, or `most` if they have more."""
    where, values = Filter.in_any_state(namespaces).sql(tx)
    query = f"SELECT count(*) FROM (SELECT 1 FROM memories WHERE {where} LIMIT ?) AS few"
    return int(tx.value(query, (*values, most)))


def branches(tx: Transaction, wanted: Filter) -> list[str]:
    """The branches of the memories that pass a filter, the last used first."""
    where, values = wanted.sql(tx)
    query = f"SELECT branch FROM memories WHERE {where} AND branch IS NOT NULL GROUP BY branch"
    return tx.column(f"{query} ORDER BY max(created_at) DESC", values)


def keys_containing(tx: Transaction, wanted: Filter, text: str, limit: int) -> list[int]:
    """The newest memories that contain exactly this text. It reads them all, so it is a last resort."""
    where, values = wanted.sql(tx)
    contains = "(instr(content, ?) > 0 OR instr(title, ?) > 0)"
    query = f"SELECT key FROM memories WHERE {where} AND {contains} ORDER BY created_at DESC LIMIT ?"
    return tx.column(query, (*values, text, text, limit))


def without_summary(tx: Transaction, limit: int) -> list[Record]:
    """Entries of Minds that have no summary yet, newest first."""
    where, values = Filter.in_any_state().sql(tx)
    query = f"""
        {_SELECT} /*index memories_to_describe*/
        WHERE origin IN ('vault', 'note') AND json_extract(details, '$.summary') IS NULL AND {where}
        ORDER BY key DESC LIMIT ?
    """
    return list(_records(tx, tx.rows(query, (*values, limit))))


def duplicate_of(tx: Transaction, record: Record, *, is_derived: bool = False) -> Record | None:
    """The first of `duplicates_of`."""
    return next(iter(duplicates_of(tx, record, is_derived=is_derived, limit=1)), None)


def duplicates_of(
    tx: Transaction, record: Record, *, is_derived: bool = False, limit: int = 100
) -> list[Record]:
    """The current memories of the same namespace with the same content, and no different title.

    A summary or a merge never counts: it would take the new memory with it when its source is forgotten.
    Nor does the copy of a file, which changes with that file.
    For a record that `is_derived` itself, any memory of its type counts, and no other.
    """
    where, values = Filter(namespaces=[record.ns], types=(record.type,) if is_derived else ()).sql(tx)
    if record.title is not None:
        where += " AND (title IS NULL OR lower(title) = lower(?))"
        values.append(record.title)
    where += " AND coalesce(origin, '') != 'repository' AND json_extract(details, '$.mirror') IS NULL"
    if not is_derived:
        where += " AND NOT EXISTS (SELECT 1 FROM links WHERE source = key AND relation = ?)"
        values.append(DERIVED_FROM)
    query = f"{_SELECT} /*index memories_by_digest*/ WHERE digest = ? AND {where} LIMIT ?"
    found = _records(tx, tx.rows(query, (_digest(record), *values, limit)))
    return [one for one in found if one.key not in tx.shown or _digest(one) == _digest(record)]


def _stream_in_batches(tx: Transaction, query: str, values: Values) -> Generator[Record, None, None]:
    """Yield the memories of a query that starts at FROM. Each round trip fetches a bounded amount of text."""
    batch: list[int] = []
    size = 0
    sizes = f"SELECT key, octet_length(content) + octet_length(metadata) + octet_length(details) {query}"
    with contextlib.closing(tx.stream(sizes, values)) as rows:
        for key, length in rows:
            batch.append(key)
            size += length + _BYTES_BESIDES_TEXT
            if size >= _BATCH_BYTES:
                yield from by_keys(tx, batch)
                batch, size = [], 0
    if batch:
        yield from by_keys(tx, batch)


def _digest(record: Record) -> bytes | None:
    """What duplicates are found by. None where saying a thing twice is not a duplicate."""
    is_event = record.is_turn or record.is_activity or record.origin == "git"
    if is_event or record.status or record.type == "task_note":
        return None
    return hashlib.sha256(record.content.strip().encode()).digest()[:16]


def _records(tx: Transaction, rows: Iterable[Row]) -> Iterator[Record]:
    """Yield memories as the caller's checkout shows them. One that it hides is given as archived."""
    for record in map(_to_record, rows):
        if record.key in tx.shown:
            variant = tx.shown[record.key]
            yield msgspec.structs.replace(variant or record, archived=variant.archived if variant else True)
        else:
            yield record


def _to_row(record: Record) -> list[Any]:
    row = list(msgspec.structs.astuple(record))
    for column in _TIME_COLUMNS:
        if row[column] is not None:
            row[column] = times.to_ms(row[column])
    for column in _JSON_COLUMNS:
        row[column] = msgspec.json.encode(row[column]).decode()
    row[-1] = _digest(record)
    return row


def _to_record(row: Row) -> Record:
    fields = dict(zip(_FIELDS, row, strict=True))
    for name in _TIME_FIELDS:
        if fields[name] is not None:
            fields[name] = times.from_ms(fields[name])
    for name in _JSON_FIELDS:
        fields[name] = msgspec.json.decode(fields[name])
    fields["pinned"] = bool(fields["pinned"])
    fields["archived"] = bool(fields["archived"])
    return Record(**fields)
