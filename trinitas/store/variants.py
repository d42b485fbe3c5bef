"""How each checkout shows the memories that a team shares through git, and the user's edits of those.

A memory has one row. A checkout whose files say something else has a variant of it, which a transaction
takes in the row's place (`Transaction.shown`). `sync/team` works the variants out.
"""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.records import Record
from trinitas.store.database import Shown, Transaction


class Variant(NamedTuple):
    """One memory in one checkout."""

    record: Record | None
    """None if the checkout hides it."""
    files: list[str]
    """The names of the files that it was made from."""
    stamp: str | None = None
    """A digest of their state. None means that they must be read again."""
    unseen: Any = None
    """The row's values that the checkout neither shows nor has in a file, as a list of rivals in JSON."""


class _Extras(msgspec.Struct):
    """What a variant's JSON has besides the fields of its record."""

    unseen: Any = None


class Edit(msgspec.Struct):
    """A change that the user made to a shared memory, as they were shown it."""

    before: Record
    after: Record
    seen: list[str]
    """The files that their checkout had."""
    row_version: int = 0
    """The version that the memory's row had. It differs from `before` if that was a variant."""
    file: str | None = None
    place: str | None = None
    """The file that it was exported to, and a digest of that checkout and its branch."""


def roots(tx: Transaction, root: bytes | None) -> dict[str, bytes]:
    """The checkout that counts for each namespace in sight: the caller's, or else the one read last."""
    rows = [row for row in tx.rows("SELECT ns, root FROM checkouts ORDER BY read_at") if tx.sees(row[0])]
    return dict(rows) | {ns: one for ns, one in rows if one == root}


def shown(tx: Transaction, root: bytes | None) -> Shown:
    """The memories that read otherwise in a checkout."""
    query = "SELECT key, record FROM variants WHERE root = ? AND record IS NOT NULL"
    found = (row for one in roots(tx, root).values() for row in tx.rows(query, (one,)))
    return {key: _decoded(text) for key, text in found}


def of(tx: Transaction, stored: Record) -> dict[bytes, Variant]:
    """A memory in each checkout that knows it, by the checkout's root. The last was read last."""
    query = """
        SELECT root, record, files, stamp FROM variants JOIN checkouts USING (root)
        WHERE key = ? ORDER BY read_at
    """
    return {
        root: Variant(_decoded(text) if text else stored, files.split(), stamp, _unseen_in(text))
        for root, text, files, stamp in tx.rows(query, (stored.key,))
    }


def put(tx: Transaction, stored: Record, by_root: dict[bytes, Variant]) -> None:
    """Replace all the variants of a memory. One that differs from its row counts as the next version."""
    tx.execute_many("DELETE FROM variants WHERE key = ?", [(stored.key,)])
    rows = []
    for root, (record, files, stamp, unseen) in by_root.items():
        is_same = record and replace(record, version=stored.version) == stored
        given = record and msgspec.to_builtins(replace(record, version=stored.version + 1))
        text = None if is_same else _encoded(given | {"unseen": unseen} if given and unseen else given)
        rows.append((root, stored.key, stamp, " ".join(files), text))
    tx.execute_many("INSERT INTO variants VALUES (?, ?, ?, ?, ?)", rows)


def in_files(tx: Transaction, ids: list[str]) -> set[str]:
    """Those of some memories whose text is in the files of any checkout."""
    query = "SELECT id FROM memories JOIN variants USING (key) WHERE id IN ? AND files <> ''"
    return set(tx.column(query, (ids,)))


def stamps(tx: Transaction, root: bytes) -> dict[int, str | None]:
    """The stamp of each memory that a checkout knows."""
    return dict(tx.rows("SELECT key, stamp FROM variants WHERE root = ?", (root,)))


def keep_only(tx: Transaction, root: bytes, keys: list[int]) -> None:
    """Drop a checkout's variants of all other memories."""
    tx.execute("DELETE FROM variants WHERE root = ? AND NOT (key IN ?)", (root, keys))


def hidden_everywhere(tx: Transaction) -> list[int]:
    """The keys of the memories that every checkout of their project hides."""
    return tx.column(
        "SELECT key FROM variants GROUP BY key HAVING count(*) FILTER (WHERE record = 'null') = count(*)"
    )


def checkouts(tx: Transaction, ns: str) -> dict[bytes, str | None]:
    """The roots of a namespace's checkouts, each with its state when it was read, unless that is outdated."""
    query = """
        SELECT root, CASE WHEN root NOT IN (SELECT root FROM variants WHERE stamp IS NULL) THEN state END
        FROM checkouts WHERE ns = ?
    """
    return dict(tx.rows(query, (ns,)))


def read_at(tx: Transaction, root: bytes) -> datetime | None:
    """When a checkout's files were last read."""
    at = tx.value("SELECT read_at FROM checkouts WHERE root = ?", (root,))
    return times.from_ms(at) if at else None


def put_checkout(tx: Transaction, root: bytes, ns: str, state: str | None) -> None:
    """Record the state in which a checkout was read. None means that the reading has only begun."""
    tx.execute("DELETE FROM checkouts WHERE root = ? AND ns <> ?", (root, ns))
    if state is None:  # so that a memory which cannot be read does not keep it outdated for ever
        tx.execute("UPDATE variants SET stamp = '' WHERE root = ? AND stamp IS NULL", (root,))
    upsert = """
        INSERT INTO checkouts VALUES (?, ?, ?, ?)
        ON CONFLICT (root) DO UPDATE SET state = excluded.state, read_at = excluded.read_at
    """
    tx.execute(upsert, (root, ns, state, times.now_ms()))


def outdate_checkouts(tx: Transaction, ns: str) -> None:
    """Have a namespace's checkouts read again, even if their files are the same."""
    tx.execute("UPDATE checkouts SET state = NULL WHERE ns = ?", (ns,))


def remove_checkout(tx: Transaction, root: bytes) -> None:
    """Drop a checkout with its variants."""
    tx.execute("DELETE FROM checkouts WHERE root = ?", (root,))
    tx.schedule_erasure()


def edits(tx: Transaction, key: int) -> list[Edit]:
    """The user's edits of a shared memory, oldest first."""
    text = tx.value("SELECT edits FROM shared_edits WHERE key = ?", (key,))
    return msgspec.json.decode(text or "[]", type=list[Edit])


def edited(tx: Transaction) -> list[int]:
    """The keys of the memories that have edits."""
    return tx.column("SELECT key FROM shared_edits")


def put_edits(tx: Transaction, key: int, kept: list[Edit]) -> None:
    """Replace a memory's edits."""
    tx.execute_many("DELETE FROM shared_edits WHERE key = ?", [(key,)])
    tx.execute_many("INSERT INTO shared_edits VALUES (?, ?)", [(key, _encoded(kept))] if kept else [])


def _encoded(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _unseen_in(text: str | None) -> Any:
    return msgspec.json.decode(text, type=_Extras).unseen if text and text != "null" else None


def _decoded(text: str) -> Record | None:
    return None if text == "null" else msgspec.json.decode(text, type=Record)
