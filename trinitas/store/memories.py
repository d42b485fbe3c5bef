"""The memories themselves: rows in, records out."""

import contextlib
import hashlib
import json
from collections.abc import Generator, Sequence
from typing import Any

import msgspec

from trinitas import times
from trinitas.records import Record
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.links import DERIVED_FROM

Position = tuple[int, int]
"""A place in the order of time: when a memory was created, and its key."""

_FIELDS = Record.__struct_fields__
_TIMES = ("created_at", "updated_at", "expires_at")
_JSON = ("tags", "refs", "metadata", "details")
_WRITTEN = [*_FIELDS[:-1], "digest"]  # the key comes last, and is SQLite's to give
_TIME_PLACES, _JSON_PLACES = ([_FIELDS.index(name) for name in names] for names in (_TIMES, _JSON))
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM memories"
_INSERT = f"INSERT INTO memories ({', '.join(_WRITTEN)}) VALUES ({', '.join('?' * len(_WRITTEN))})"
_UPDATE = f"UPDATE memories SET {', '.join(f'{name} = ?' for name in _WRITTEN)} WHERE key = ?"


def insert(tx: Transaction, record: Record) -> None:
    """Store a new record, and set its key."""
    tx.execute(_INSERT, _row(record))
    record.key = tx.last_insert_rowid()


def update(tx: Transaction, record: Record) -> None:
    tx.execute(_UPDATE, [*_row(record), record.key])


def delete(tx: Transaction, key: int) -> bool:
    """Its history, links, tags and vectors go with it."""
    tx.execute("DELETE FROM memories WHERE key = ?", (key,))
    return tx.changes() > 0


def by_keys(tx: Transaction, keys: Sequence[int]) -> list[Record]:
    """In the order of `keys`."""
    rows = tx.execute(f"{_SELECT} WHERE key IN (SELECT value FROM json_each(?))", (json.dumps(keys),))
    found = {record.key: record for record in map(_record, rows)}
    return [found[key] for key in keys if key in found]


def newest(
    tx: Transaction, wanted: Filter, limit: int = -1, *, offset: int = 0, before: Position | None = None
) -> Generator[Record, None, None]:
    """Read lazily. A caller that stops early closes the generator, or the snapshot would outlive it."""
    where, values = wanted.sql()
    if before is not None:
        where, values = f"{where} AND (created_at, key) < (?, ?)", [*values, *before]
    rows = tx.execute(
        f"{_SELECT} WHERE {where} ORDER BY created_at DESC, key DESC LIMIT ? OFFSET ?",
        (*values, limit, offset),
    )
    with contextlib.closing(rows):
        yield from map(_record, rows)


def oldest(tx: Transaction, wanted: Filter) -> Record:
    where, values = wanted.sql()
    return _record(tx.execute(f"{_SELECT} WHERE {where} ORDER BY created_at, key LIMIT 1", values).get)


def after_key(tx: Transaction, key: int, limit: int, wanted: Filter | None = None) -> list[Record]:
    """Every memory in the order of writing, a page at a time."""
    where, values = wanted.sql() if wanted else ("1", [])
    query = f"{_SELECT} NOT INDEXED WHERE key > ? AND {where} ORDER BY key LIMIT ?"
    return list(map(_record, tx.execute(query, (key, *values, limit))))


def by_id(tx: Transaction, id: str) -> Record | None:
    """In whichever namespace: the caller must check that it may be seen."""
    return next(map(_record, tx.execute(f"{_SELECT} WHERE id = ?", (id,)).fetchall()), None)


def has_id(tx: Transaction, id: str) -> bool:
    return bool(tx.execute("SELECT count(*) FROM memories WHERE id = ?", (id,)).get)


def undescribed(tx: Transaction, limit: int) -> list[Record]:
    """Entries of Minds that have no summary yet, newest first."""
    query = f"""
        {_SELECT} INDEXED BY memories_to_describe
        WHERE origin IN ('vault', 'note') AND json_extract(details, '$.summary') IS NULL
        ORDER BY key DESC LIMIT ?
    """
    return list(map(_record, tx.execute(query, (limit,))))


def count_after_key(tx: Transaction, key: int) -> int:
    return int(tx.execute("SELECT count(*) FROM memories WHERE key > ?", (key,)).get)


def keys(tx: Transaction, wanted: Filter) -> list[int]:
    where, values = wanted.sql()
    found: list[int] = msgspec.json.decode(
        tx.execute(f"SELECT json_group_array(key) FROM memories WHERE {where}", values).get
    )
    return found


def keys_holding(tx: Transaction, wanted: Filter, text: str, limit: int) -> list[int]:
    """The newest memories that hold exactly this text. It reads them all, so it is a last resort."""
    where, values = wanted.sql()
    holds = "(instr(content, ?) OR instr(title, ?))"
    query = f"SELECT key FROM memories WHERE {where} AND {holds} ORDER BY created_at DESC LIMIT ?"
    return [key for (key,) in tx.execute(query, (*values, text, text, limit))]


def twin(tx: Transaction, record: Record, *, of_its_type: bool = False) -> Record | None:
    """A current memory of the namespace with the same content, unless its title is another.

    A summary or a merge never counts: it would take the new memory with it when its source is forgotten.
    `of_its_type` is for a record that is itself derived: any memory of its type counts, and no other.
    """
    where, values = Filter(namespaces=[record.ns], types=(record.type,) * of_its_type).sql()
    query = f"""
        {_SELECT} INDEXED BY memories_by_digest WHERE digest = ? AND {where}
        AND coalesce(title = ? COLLATE NOCASE, 1)
        AND NOT EXISTS (SELECT 1 FROM links WHERE source = key AND relation = ?) LIMIT 1
    """
    rows = tx.execute(
        query, (_digest(record), *values, record.title, None if of_its_type else DERIVED_FROM)
    ).fetchall()
    return next(map(_record, rows), None)


def _digest(record: Record) -> bytes | None:
    if record.is_turn or record.status or record.type == "task_note":  # saying a thing twice is no repeat
        return None
    return hashlib.sha256(record.content.strip().encode()).digest()[:16]


def _row(record: Record) -> list[Any]:
    row = list(msgspec.structs.astuple(record))
    for place in _TIME_PLACES:
        row[place] = row[place] and times.to_ms(row[place])
    for place in _JSON_PLACES:
        row[place] = msgspec.json.encode(row[place]).decode()
    row[-1] = _digest(record)
    return row


def _record(values: tuple[Any, ...]) -> Record:
    row = dict(zip(_FIELDS, values, strict=True))
    for name in _TIMES:
        row[name] = None if row[name] is None else times.from_ms(row[name])
    for name in _JSON:
        row[name] = msgspec.json.decode(row[name])
    row["pinned"], row["archived"] = bool(row["pinned"]), bool(row["archived"])
    return Record(**row)
