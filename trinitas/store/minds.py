"""The namespaces that were added as Minds."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from trinitas.store.database import Transaction

VAULT = "vault"
"""The origin of an entry that mirrors a file."""
NOTE = "note"
"""The origin of a note that was added to a Mind with no folder."""


class Mind(NamedTuple):
    ns: str
    folder: str | None = None
    folder_id: str | None = None
    read_only: bool = False
    selected: bool = False


def every(tx: Transaction) -> list[Mind]:
    rows = tx.execute("SELECT ns, folder, folder_id, read_only, selected FROM minds ORDER BY ns")
    return [Mind(ns, folder, id, bool(locked), bool(selected)) for ns, folder, id, locked, selected in rows]


def find(tx: Transaction, ns: str) -> Mind | None:
    return next((mind for mind in every(tx) if mind.ns == ns), None)


def is_read_only(tx: Transaction, ns: str) -> bool:
    return bool(tx.execute("SELECT read_only FROM minds WHERE ns = ?", (ns,)).get)


def put(tx: Transaction, mind: Mind) -> None:
    tx.execute("INSERT OR REPLACE INTO minds VALUES (?, ?, ?, ?, ?)", mind)


def select(tx: Transaction, ns: str | None) -> None:
    tx.execute("UPDATE minds SET selected = ns IS ?", (ns,))


def remove(tx: Transaction, ns: str) -> None:
    tx.execute("DELETE FROM minds WHERE ns = ?", (ns,))


def outlines(tx: Transaction, ns: str) -> list[tuple[int, str, str | None, str, str]]:
    """Of each entry that has a file: its key, path and title, and its aliases and links as JSON."""
    query = """
        SELECT key, coalesce(json_extract(refs, '$[0]'), ''), title,
            coalesce(json_extract(details, '$.aliases'), '[]'),
            coalesce(json_extract(details, '$.links'), '[]')
        FROM memories WHERE ns = ? AND origin = ? ORDER BY 2
    """
    return list(tx.execute(query, (ns, VAULT)))


def drop_links(tx: Transaction, key: int, relations: Sequence[str]) -> None:
    """Those that an entry's own text may have made."""
    query = """
        DELETE FROM links WHERE source = ? AND relation IN (SELECT value FROM json_each(?))
        AND (SELECT origin FROM memories WHERE key = target) = ?
    """
    tx.execute(query, (key, json.dumps(relations), VAULT))
