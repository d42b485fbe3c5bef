"""Namespaces' numbers, and the git projects that go by an earlier name."""

import json
from collections.abc import Sequence

from trinitas.store.database import Transaction


def number(tx: Transaction, name: str) -> int:
    """The namespace's number, which it is given on first use."""
    if known := tx.execute("SELECT number FROM namespaces WHERE name = ?", (name,)).get:
        return int(known)
    tx.execute("INSERT INTO namespaces (name) VALUES (?)", (name,))
    return tx.last_insert_rowid()


def numbers(tx: Transaction, names: Sequence[str]) -> list[int]:
    """The numbers of those that have been used."""
    query = "SELECT number FROM namespaces WHERE name IN (SELECT value FROM json_each(?))"
    return [found for (found,) in tx.execute(query, (json.dumps(list(names)),))]


def of_project(tx: Transaction, name: str) -> str | None:
    found: str | None = tx.execute("SELECT ns FROM projects WHERE name = ?", (name,)).get
    return found


def is_taken_over(tx: Transaction, ns: str) -> bool:
    return bool(tx.execute("SELECT count(*) FROM projects WHERE ns = ?", (ns,)).get)


def assign(tx: Transaction, project: str, ns: str) -> None:
    tx.execute("INSERT OR REPLACE INTO projects VALUES (?, ?)", (project, ns))


def redirect(tx: Transaction, source: str, target: str) -> None:
    """Hand what belongs to a namespace, besides its memories, to another."""
    for table in ("projects", "sources", "runs", "minds"):
        tx.execute(f"UPDATE OR IGNORE {table} SET ns = ? WHERE ns = ?", (target, source))
    assign(tx, source, target)


def drop_unused(tx: Transaction) -> None:
    tx.execute("DELETE FROM namespaces WHERE NOT EXISTS (SELECT 1 FROM memories WHERE ns = name)")
