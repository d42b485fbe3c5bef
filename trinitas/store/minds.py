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
    """A namespace of notes, and the folder that it mirrors if it has one."""

    ns: str
    folder: str | None = None
    folder_id: str | None = None
    read_only: bool = False
    selected: bool = False


class Outline(NamedTuple):
    """What is needed of a vault's entry to resolve the links between entries."""

    key: int
    path: str
    title: str | None
    aliases: list[str]
    links: list[tuple[str, str]]
    """Each target's name, with the relation."""


def every(tx: Transaction) -> list[Mind]:
    """All Minds that the transaction sees, by name."""
    rows = tx.rows("SELECT ns, folder, folder_id, read_only, selected FROM minds ORDER BY ns")
    return [
        Mind(ns, folder, folder_id, bool(read_only), bool(selected))
        for ns, folder, folder_id, read_only, selected in rows
        if tx.sees(ns)
    ]


def find(tx: Transaction, ns: str) -> Mind | None:
    """The Mind of this namespace, if it was added as one."""
    return next((mind for mind in every(tx) if mind.ns == ns), None)


def is_read_only(tx: Transaction, ns: str) -> bool:
    """Whether a namespace is a Mind that takes no writes."""
    return bool(tx.value("SELECT read_only FROM minds WHERE ns = ?", (ns,)))


def put(tx: Transaction, mind: Mind) -> None:
    """Add a Mind, or replace the one of its namespace."""
    remove(tx, mind.ns)
    tx.execute("INSERT INTO minds VALUES (?, ?, ?, ?, ?)", mind)


def select(tx: Transaction, ns: str | None) -> None:
    """Make one Mind the selected one, or with None, none."""
    tx.execute("UPDATE minds SET selected = CASE WHEN ns = ? THEN 1 ELSE 0 END", (ns,))


def remove(tx: Transaction, ns: str) -> None:
    """Stop treating a namespace as a Mind. Its memories stay."""
    tx.check_sees(ns)
    tx.execute("DELETE FROM minds WHERE ns = ?", (ns,))


def outlines(tx: Transaction, ns: str) -> list[Outline]:
    """The outline of each entry that mirrors a file, by path."""
    tx.check_sees(ns)
    query = """
        SELECT key, coalesce(json_extract(refs, '$[0]'), ''), title,
            coalesce(json_extract(details, '$.aliases'), '[]'),
            coalesce(json_extract(details, '$.links'), '[]')
        FROM memories WHERE ns = ? AND origin = ? ORDER BY 2
    """
    return [
        Outline(key, path, title, json.loads(aliases), json.loads(links))
        for key, path, title, aliases, links in tx.rows(query, (ns, VAULT))
    ]


def remove_links(tx: Transaction, key: int, relations: Sequence[str]) -> None:
    """Delete the links from an entry to other files that its own text may have made."""
    query = """
        DELETE FROM links WHERE source = ? AND relation IN ?
        AND (SELECT origin FROM memories WHERE key = target) = ?
    """
    tx.execute(query, (key, relations, VAULT))
