"""Namespaces' numbers, and the projects that use another namespace than their own name."""

import hashlib

from trinitas.store.database import Namespaces, Transaction
from trinitas.store.indexes import NamespaceNumbers


def digest(name: str) -> str:
    """What stands for a namespace in the names of locks and counters, which may outlast its memories."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]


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
    """Whether any namespace with memories or unfinished runs starts with this character."""
    query = """
        SELECT name FROM namespaces WHERE substr(name, 1, 1) = ?
        UNION SELECT ns FROM runs WHERE outcome IS NULL AND substr(ns, 1, 1) = ?
    """
    return bool(tx.column(query, (initial, initial)))


def every(tx: Transaction) -> list[str]:
    """The names of the namespaces in sight, oldest first."""
    return list(filter(tx.sees, tx.column("SELECT name FROM namespaces ORDER BY number")))


def of_project(tx: Transaction, project: str) -> str | None:
    """The namespace that a project was assigned, if any."""
    found: str | None = tx.value("SELECT ns FROM projects WHERE name = ?", (project,))
    return found


def assignments(tx: Transaction) -> dict[str, str]:
    """The namespace of each project that was assigned one."""
    return dict(tx.rows("SELECT name, ns FROM projects"))


def in_use_by(tx: Transaction, project: str) -> str | None:
    """The namespace that a project was assigned, or else its own name if that has memories."""
    query = """
        SELECT coalesce(
            (SELECT ns FROM projects WHERE name = ?), (SELECT ns FROM memories WHERE ns = ? LIMIT 1)
        )
    """
    found: str | None = tx.value(query, (project, project))
    return found


def assigned_to(tx: Transaction, ns: str) -> list[str]:
    """The other projects that were assigned this namespace."""
    return tx.column("SELECT name FROM projects WHERE ns = ? AND name <> ns", (ns,))


def was_written_with(tx: Transaction, ns: str, token_name: str | None) -> bool:
    """Whether a namespace has a memory that was stored with this token."""
    query = "SELECT 1 FROM memories WHERE ns = ? AND coalesce(token_name, '') = ? LIMIT 1"
    return bool(tx.value(query, (ns, token_name or "")))


def is_from_before_format_3(tx: Transaction, ns: str) -> bool:
    """Whether all of a namespace's memories were stored by earlier versions, which set no author."""
    return not tx.value("SELECT 1 FROM memories WHERE ns = ? AND author IS NOT NULL LIMIT 1", (ns,))


def of_session(tx: Transaction, session_id: str) -> list[str]:
    """The namespaces in sight that have a part of a session."""
    found = tx.column("SELECT DISTINCT ns FROM memories WHERE session_id = ?", (session_id,))
    return list(filter(tx.sees, found))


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


def redirect_sources(tx: Transaction, source: str, target: str, keys: list[int]) -> None:
    """Give `target` what `source` knows of where some memories came from. What it has already wins."""
    update = """
        UPDATE sources SET ns = ? WHERE ns = ? AND key = ?
        AND NOT EXISTS (SELECT 1 FROM sources AS there WHERE there.ns = ? AND there.source = sources.source)
    """
    tx.execute_many(update, [(target, source, key, target) for key in keys])


def remove_unused(tx: Transaction) -> None:
    """Delete the names of the namespaces that have no memories."""
    tx.execute("DELETE FROM namespaces WHERE NOT EXISTS (SELECT 1 FROM memories WHERE ns = name)")
