"""The sync's tables: what a store shares with the user's other machines, and which files hold it.

The tables are made when syncing is set up, on SQLite only, so other stores pay nothing for the triggers.
"""

import contextlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from trinitas.store import meta
from trinitas.store.database import LAST_CHARACTER, Row, Transaction

_TABLES = """
    CREATE TABLE sync_items (
        name TEXT PRIMARY KEY, life INTEGER, ns TEXT, value TEXT, key INTEGER UNIQUE, id_name BLOB,
        heard_of TEXT, stamp INTEGER, words INTEGER, is_strict INTEGER, is_foreign INTEGER, changes BLOB
    ) STRICT;
    CREATE INDEX sync_items_by_id ON sync_items (id_name) WHERE key IS NOT NULL;
    CREATE INDEX sync_items_doomed ON sync_items (key) WHERE life % 2 AND key IS NOT NULL;
    CREATE TABLE sync_files (
        name TEXT PRIMARY KEY, is_own INTEGER, size INTEGER, modified INTEGER, missing_since INTEGER,
        content_bytes INTEGER
    ) STRICT;
    -- An item as a file has it. `use` is 0 while that is needed, 1 once it is spare, and 2 if it must go.
    CREATE TABLE sync_copies (
        item TEXT, file TEXT, stamp INTEGER, words INTEGER, size INTEGER, use INTEGER DEFAULT 0,
        PRIMARY KEY (item, file)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX sync_copies_unneeded ON sync_copies (file, use, size) WHERE use > 0;
    CREATE INDEX sync_copies_by_file ON sync_copies (file);
    CREATE TABLE sync_due (name TEXT UNIQUE) STRICT;
    CREATE TABLE sync_left_out (ns TEXT PRIMARY KEY) STRICT;
    CREATE TABLE sync_heard (machine TEXT, name TEXT, at INTEGER, PRIMARY KEY (machine, name)) STRICT;
    -- Links that have arrived before their targets.
    CREATE TABLE sync_links (
        source INTEGER REFERENCES memories ON DELETE CASCADE, target TEXT, relation TEXT,
        PRIMARY KEY (source, target, relation)
    ) STRICT, WITHOUT ROWID;
    -- What has changed here since the last sync. `catalog` has no links, marks or tombstones.
    CREATE TABLE sync_changed (key INTEGER PRIMARY KEY) STRICT;
    CREATE TABLE sync_changed_tombstones (ns TEXT, source BLOB, PRIMARY KEY (ns, source)) STRICT;
    INSERT INTO sync_changed SELECT key FROM memories;
    INSERT INTO sync_changed_tombstones SELECT ns, source FROM sources WHERE key IS NULL;
    -- No text outlives its memory, here or in a backup.
    CREATE TRIGGER sync_wipe AFTER DELETE ON memories BEGIN
        UPDATE sync_items SET changes = NULL WHERE key = old.key;
    END;
    CREATE TRIGGER sync_wipe_earlier AFTER UPDATE ON memories WHEN old.content <> new.content BEGIN
        UPDATE sync_items SET changes = CAST(
            replace(CAST(changes AS TEXT), '"content":' || json_quote(old.content), '"content":""') AS BLOB
        ) WHERE key = old.key;
    END;
"""
_WATCHED = {"memories": "key", "links": "source", "distilled": "key", "sources": "key"}
_ROWS_OF_EVENTS = {"INSERT": ("new",), "UPDATE": ("old", "new"), "DELETE": ("old",)}

MEMORY, TOMBSTONE, PROJECT, SIGN, EXCLUSION = "mtpsx"
"""The first letter of an item's name is its kind."""
NAMED, MATCHED, REPEAT, DELETED, WITHDRAWN = "named", "matched", "repeat", "deleted", "withdrawn"
"""Why a memory went: it was forgotten by id, by a filter or as a repeat, was deleted, or was taken back."""
FORGOTTEN = (NAMED, MATCHED, REPEAT)

_HAS_LAPSED = f"(substr(item.name, 1, 1) = '{MEMORY}' AND item.life % 2 = 0 AND item.changes IS NULL)"
_IS_LEFT_OUT = "item.ns IN (SELECT ns FROM sync_left_out)"
_CURRENT_COPIES = """
    SELECT 1 FROM sync_copies AS other JOIN sync_files AS holder ON holder.name = other.file
    WHERE other.item = item.name AND other.stamp = item.stamp
"""


class Item(msgspec.Struct):
    """One thing that the machines share, as this store knows it."""

    name: str
    life: int = 0
    """The higher one wins. It is odd while a memory is gone, or a tombstone or an exclusion holds."""
    ns: str = ""
    value: str | None = None
    """Why a memory went, a tombstone's stamp, a project's namespace, or what an exclusion covers."""
    key: int | None = None
    id_name: bytes | None = None
    """`sources.of_id` for its memory."""
    heard_of: str = ""
    """The names of all its changes. They outlast a memory that lapses, so that it does not come back."""
    stamp: int = 0
    words: int = 0
    """Digests of all that it says, and of its text alone."""
    is_strict: bool = False
    """Whether no file may keep an earlier text of it."""
    is_foreign: bool = False
    """Whether its text was written on another machine."""
    changes: bytes | None = None

    @property
    def is_gone(self) -> bool:
        return self.life % 2 == 1


class File(NamedTuple):
    """A file in the folder that has been read or written."""

    name: str
    is_own: bool
    size: int
    modified: int
    missing_since: int | None
    content_bytes: int


def setup_file(database: Path) -> Path:
    """The file that exists while a store is synced. It lies outside, so that a restore leaves it alone."""
    return database.with_name(f"{database.name}.sync")


def exists(tx: Transaction) -> bool:
    """Whether the store has the tables."""
    return bool(meta.get(tx, meta.HAS_SYNC_TABLES))


def create(tx: Transaction) -> None:
    """Make the tables unless they exist, with everything in the store counted as changed."""
    if exists(tx):
        return
    tx.execute(_TABLES)
    for table, column in _WATCHED.items():
        for event, rows in _ROWS_OF_EVENTS.items():
            steps = [f"sync_changed SELECT {row}.{column} WHERE {row}.{column} IS NOT NULL" for row in rows]
            for row in rows if table == "sources" else ():
                steps.append(f"sync_changed_tombstones SELECT {row}.ns, {row}.source WHERE {row}.key IS NULL")
            body = " ".join(f"INSERT INTO {step} ON CONFLICT DO NOTHING;" for step in steps)
            tx.execute(f"CREATE TRIGGER sync_{table}_{event} AFTER {event} ON {table} BEGIN {body} END")
    meta.put(tx, meta.HAS_SYNC_TABLES, 1)


# Items


def items(tx: Transaction, column: str, values: Collection[object]) -> list[Item]:
    """The items with any of these names or keys."""
    return _items(tx, f"{column} IN ?", list(values))


def of_kind(tx: Transaction, kind: str) -> dict[str, Item]:
    """The items of one kind, by name."""
    return {one.name: one for one in _items(tx, "name >= ? AND name < ?", kind, kind + LAST_CHARACTER)}


def holding_id(tx: Transaction, id_name: bytes) -> Item | None:
    """The item of the memory with an id."""
    return next(iter(_items(tx, "id_name = ? AND key IS NOT NULL", id_name)), None)


def doomed(tx: Transaction) -> list[Item]:
    """The items that are gone, but whose memories are still here."""
    return _items(tx, "life % 2 AND key IS NOT NULL ORDER BY key")


def due(tx: Transaction, limit: int, most_bytes: int) -> list[Item]:
    """The next items to write into the folder."""
    query = "SELECT item.* FROM sync_due CROSS JOIN sync_items AS item USING (name)"
    # The triggers have wiped the text of one that changed a moment ago. It waits for the next sync.
    query += " WHERE NOT EXISTS (SELECT 1 FROM sync_changed WHERE key = item.key) ORDER BY sync_due.rowid"
    found = []
    with contextlib.closing(tx.stream(f"{query} LIMIT ?", (limit,))) as rows:
        for row in rows:
            found.append(Item(*row))
            most_bytes -= len(found[-1].changes or b"")
            if most_bytes < 0:
                break
    return found


def count_due_memories(tx: Transaction) -> int:
    """How many memories' states the folder lacks."""
    return int(tx.value("SELECT count(*) FROM sync_due WHERE substr(name, 1, 1) = ?", (MEMORY,)))


def is_in_folder(tx: Transaction, key: int) -> bool:
    """Whether the folder has any state of a memory."""
    query = "SELECT 1 FROM sync_items JOIN sync_copies ON item = name WHERE key = ? LIMIT 1"
    return bool(tx.value(query, (key,)))


def _items(tx: Transaction, where: str, *values: object) -> list[Item]:
    return [Item(*row) for row in tx.rows(f"SELECT * FROM sync_items WHERE {where}", values)]


def put(tx: Transaction, some: Collection[Item]) -> None:
    """Store items, and work out what that means for the folder."""
    insert = f"INSERT OR REPLACE INTO sync_items VALUES ({', '.join('?' * len(Item.__struct_fields__))})"
    tx.execute_many(insert, map(msgspec.structs.astuple, some))
    review(tx, [one.name for one in some])


def note_reason(tx: Transaction, keys: Sequence[int], reason: str) -> None:
    """Note why some memories are about to go, so that the other machines remove them in the same way."""
    if exists(tx):
        tx.execute("UPDATE sync_items SET value = ? WHERE key IN ? AND life % 2 = 0", (reason, keys))


def written_elsewhere(tx: Transaction, keys: Sequence[int]) -> set[int]:
    """Those of some memories whose text is from another machine."""
    return set(tx.column("SELECT key FROM sync_items WHERE key IN ? AND is_foreign", (keys,)))


def review(tx: Transaction, names: list[str]) -> None:
    """Work out which copies of some items are needed, and which items have none."""
    # Of equal copies the one in the first file is needed, so two machines never each rely on the other's.
    update = f"""
        UPDATE sync_copies AS copy SET use = CASE
            WHEN {_IS_LEFT_OUT} THEN 2
            WHEN is_strict AND copy.words <> item.words AND (file.is_own OR NOT {_HAS_LAPSED}) THEN 2
            ELSE copy.stamp <> item.stamp OR {_HAS_LAPSED}
                OR EXISTS ({_CURRENT_COPIES} AND other.file < copy.file AND holder.missing_since IS NULL)
        END FROM sync_items AS item, sync_files AS file
        WHERE copy.item IN ? AND item.name = copy.item AND file.name = copy.file
    """
    tx.execute(update, (names,))
    tx.execute("DELETE FROM sync_due WHERE name IN ?", (names,))
    _make_due(tx, names, f"NOT EXISTS ({_CURRENT_COPIES})")


def _make_due(tx: Transaction, names: list[str], condition: str) -> None:
    insert = f"""
        INSERT OR IGNORE INTO sync_due SELECT name FROM sync_items AS item
        WHERE name IN ? AND stamp <> 0 AND NOT {_IS_LEFT_OUT} AND NOT {_HAS_LAPSED} AND {condition}
        ORDER BY key
    """
    tx.execute(insert, (names,))


def ban_earlier_texts(tx: Transaction) -> None:
    """Have every replaced text taken out of the folder. Any of them may quote what was just forgotten."""
    update = """
        UPDATE sync_items SET is_strict = 1 FROM sync_copies AS copy
        WHERE use = 1 AND name = copy.item AND copy.words <> sync_items.words RETURNING name
    """
    review(tx, tx.column(update))


def left_out(tx: Transaction) -> set[str]:
    """The namespaces that stay out of the folder."""
    return set(tx.column("SELECT ns FROM sync_left_out"))


def leave_out(tx: Transaction, namespaces: set[str]) -> None:
    """Set the namespaces that stay out of the folder."""
    if changed := namespaces ^ left_out(tx):
        tx.execute("DELETE FROM sync_left_out")
        tx.execute_many("INSERT INTO sync_left_out VALUES (?)", [(ns,) for ns in namespaces])
        review(tx, tx.column("SELECT name FROM sync_items WHERE ns IN ?", (list(changed),)))


# What has changed here


def take_changed(tx: Transaction, limit: int) -> tuple[list[int], list[tuple[str, bytes]]]:
    """Take some keys of memories, and some namespaces and names of tombstones, off the lists of changes."""
    take = "DELETE FROM {0} WHERE rowid IN (SELECT rowid FROM {0} ORDER BY rowid LIMIT ?) RETURNING *"
    keys = sorted(tx.column(take.format("sync_changed"), (limit,)))
    return keys, tx.rows(take.format("sync_changed_tombstones"), (limit,))


def unsent(tx: Transaction, limit: int) -> list[int]:
    """The keys of some memories that have changed since the last sync, or that it left to be written."""
    query = """
        SELECT key FROM sync_changed
        UNION SELECT key FROM sync_due CROSS JOIN sync_items USING (name) WHERE key IS NOT NULL LIMIT ?
    """
    return tx.column(query, (limit,))


def attached(tx: Transaction, keys: list[int]) -> tuple[list[Row], list[Row], list[int]]:
    """The links and the sources of some memories, each after its key, and the keys of the distilled ones."""
    return (
        tx.rows("SELECT source, target, relation FROM links WHERE source IN ?", (keys,)),
        tx.rows("SELECT key, source, stamp FROM sources WHERE key IN ? ORDER BY source", (keys,)),
        tx.column("SELECT key FROM distilled WHERE key IN ?", (keys,)),
    )


def await_links(tx: Transaction, source: int, wanted: Iterable[tuple[str, str]]) -> None:
    """Set the relations and the names of the targets that a memory is still to be linked to."""
    tx.execute("DELETE FROM sync_links WHERE source = ?", (source,))
    tx.execute_many("INSERT INTO sync_links VALUES (?, ?, ?)", [(source, to, how) for how, to in wanted])


def take_links(tx: Transaction) -> list[tuple[int, str, str]]:
    """Take the source, the target's name and the relation of each awaited link whose target has come."""
    has_come = "SELECT 1 FROM sync_items WHERE name = target AND (key IS NOT NULL OR life % 2)"
    return tx.rows(f"DELETE FROM sync_links WHERE EXISTS ({has_come}) RETURNING *")


# Files


def files(tx: Transaction) -> dict[str, File]:
    """The known files, by name."""
    return {row[0]: File(*row) for row in tx.rows("SELECT * FROM sync_files")}


def put_file(tx: Transaction, file: File, copies: Iterable[tuple[str, int, int, int]] = ()) -> list[str]:
    """Note a file, with the name, stamp, words and size of its items. Return their names, for `review`."""
    tx.execute("INSERT OR REPLACE INTO sync_files VALUES (?, ?, ?, ?, ?, ?)", file)
    insert = "INSERT OR REPLACE INTO sync_copies (file, item, stamp, words, size) VALUES (?, ?, ?, ?, ?)"
    tx.execute_many(insert, [(file.name, *copy) for copy in copies])
    return tx.column("SELECT item FROM sync_copies WHERE file = ?", (file.name,))


def drop_files(tx: Transaction, names: list[str], *, are_lost: bool) -> None:
    """Give up some files. What they were needed for is due, or if they `are_lost`, what no other has."""
    copies = tx.rows("DELETE FROM sync_copies WHERE file IN ? RETURNING item, use", (names,))
    tx.execute("DELETE FROM sync_files WHERE name IN ?", (names,))
    review(tx, [item for item, _ in copies])
    is_uncovered = f"NOT EXISTS ({_CURRENT_COPIES} AND holder.missing_since IS NULL)"
    _make_due(tx, [item for item, use in copies if not use], is_uncovered if are_lost else "1")


def unneeded(tx: Transaction) -> dict[str, tuple[bool, int]]:
    """For the files with unneeded copies, whether any of those must go, and their size."""
    query = (
        "SELECT file, max(use) = 2, sum(size) FROM sync_copies /*index sync_copies_unneeded*/ WHERE use > 0"
    )
    return {file: (must_go, size) for file, must_go, size in tx.rows(f"{query} GROUP BY file")}


def heard(tx: Transaction) -> list[tuple[str, str, int]]:
    """The id and name of each machine, and when it last wrote a file."""
    return tx.rows("SELECT * FROM sync_heard ORDER BY name, at")


def note_heard(tx: Transaction, machine: str, name: str, at: int) -> None:
    """Note that a machine wrote a file at a time."""
    insert = "INSERT INTO sync_heard VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)"
    tx.execute(insert, (machine, name, at))
