"""Namespaces' numbers, and the git projects that use another namespace than their own name."""

from trinitas.store.database import Namespaces, Transaction
from trinitas.store.indexes import NamespaceNumbers


def number(tx: Transaction, name: str) -> int:
    """The namespace's number, which it is given on first use."""
    return known_number(tx, name) or tx.insert("INSERT INTO namespaces (name) VALUES (?)", (name,), "number")


def known_number(tx: Transaction, name: str) -> int | None:
    """The namespace's number, if it is in use."""
    found: int | None = tx.value("SELECT number FROM namespaces WHERE name = ?", (name,))
    return found


def numbers(tx: Transaction, names: Namespaces) -> NamespaceNumbers:
    """The numbers of those of these namespaces that are in use and in sight. None stands for all."""
    if names is None:
        names = tx.visible
    if names is None:
        return None
    return sorted(tx.column("SELECT number FROM namespaces WHERE name IN ?", (list(filter(tx.sees, names)),)))


def in_use(tx: Transaction, except_initial: str) -> list[str]:
    """The names of the namespaces that have memories or unfinished runs, but for those with this initial."""
    query = """
        SELECT name FROM namespaces WHERE substr(name, 1, 1) <> ?
        UNION SELECT ns FROM runs WHERE outcome IS NULL AND substr(ns, 1, 1) <> ?
    """
    return tx.column(query, (except_initial, except_initial))


def any_with_initial(tx: Transaction, initial: str) -> bool:
    """Whether there is a namespace that `in_use` would leave out for this initial."""
    query = """
        SELECT name FROM namespaces WHERE substr(name, 1, 1) = ?
        UNION SELECT ns FROM runs WHERE outcome IS NULL AND substr(ns, 1, 1) = ?
    """
    return bool(tx.column(query, (initial, initial)))


def of_project(tx: Transaction, project: str) -> str | None:
    """The namespace that a project was assigned, if any."""
    found: str | None = tx.value("SELECT ns FROM projects WHERE name = ?", (project,))
    return found


def is_assigned(tx: Transaction, ns: str) -> bool:
    """Whether any project was assigned this namespace."""
    return bool(tx.value("SELECT count(*) FROM projects WHERE ns = ?", (ns,)))


def assign(tx: Transaction, project: str, ns: str) -> None:
    """Make a project use this namespace."""
    upsert = "INSERT INTO projects VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET ns = excluded.ns"
    tx.execute(upsert, (project, ns))


def redirect(tx: Transaction, source: str, target: str) -> None:
    """Give `target` all that belongs to `source` besides its memories. What `target` has already wins."""
    for table in ("projects", "runs"):
        tx.execute(f"UPDATE {table} SET ns = ? WHERE ns = ?", (target, source))
    tx.execute(
        "UPDATE sources SET ns = ? WHERE ns = ? AND source NOT IN (SELECT source FROM sources WHERE ns = ?)",
        (target, source, target),
    )
    tx.execute(
        "UPDATE minds SET ns = ? WHERE ns = ? AND NOT EXISTS (SELECT 1 FROM minds WHERE ns = ?)",
        (target, source, target),
    )
    assign(tx, source, target)


def remove_unused(tx: Transaction) -> None:
    """Delete the names of the namespaces that have no memories."""
    tx.execute("DELETE FROM namespaces WHERE NOT EXISTS (SELECT 1 FROM memories WHERE ns = name)")
