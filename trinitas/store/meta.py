"""Named numbers that a store keeps about itself: counters, flags and the progress of long jobs."""

from trinitas.store.database import LAST_CHARACTER, Transaction

LAST_RESTORE = "restore"
"""A random number that changes with each restore. What a process remembers of the store is then wrong."""
UNFINISHED_COPY = "unfinished_copy"
"""Not 0 while the store is a copy that lacks some of its original."""
COPY_REVISION = "copy_revision"
"""In such a copy: its state after the last copied write. Any other state means that somebody else wrote."""
INDEX_RULES = "index_rules"
"""The version of the rules under which the keyword index was built."""
REINDEXED_THROUGH = "reindexed_through"
"""The last key that an unfinished reindex has done."""
UPGRADED_FROM = "upgraded_from"
"""The lowest key that an unfinished upgrade of the index has done."""
LAST_OLD_KEY, MASKED_THROUGH = "last_old_key", "masked_through"
"""The last key that format 1 or 2 gave out, and the last that `memory/old_secrets.py` has looked at."""
MASKED_AT_REVISION = "masked_at_revision"
"""In a backup of format 1 or 2: the revision of its catalog when its secrets were masked."""
HISTORIES_CHECKED = "histories_checked"
"""Not 0 once the hosts' transcripts have been searched for what format 1 had forgotten."""
ERASURES_OWED, ERASURES_DONE = "erasures_owed", "erasures_done"
REWRITES_OWED, REWRITES_DONE = "rewrites_owed", "rewrites_done"
"""The counters of `sqlite/erasure.py`."""
HAS_SYNC_TABLES = "has_ledger"
"""Not 0 once the store has the tables of `sync_tables.py`."""
SYNC_HAS_FORGOTTEN, SYNC_HAS_CUT_OFFS = "sync_has_forgotten", "sync_has_cut_offs"
"""Not 0 while a sync has yet to clear the folder of earlier texts, or the store of forgotten sessions."""
SYNC_REVIVED_THROUGH = "sync_revived_through"
"""The last key of a backup that was restored with what was forgotten, until the next sync."""

_ABOUT_ONE_DATABASE = (
    *(HAS_SYNC_TABLES, SYNC_HAS_FORGOTTEN, SYNC_HAS_CUT_OFFS, SYNC_REVIVED_THROUGH),
    *(LAST_RESTORE, UNFINISHED_COPY, COPY_REVISION, INDEX_RULES, REINDEXED_THROUGH, UPGRADED_FROM),
    *(ERASURES_OWED, ERASURES_DONE, REWRITES_OWED, REWRITES_DONE, HISTORIES_CHECKED),
)


def get(tx: Transaction, name: str) -> int:
    """The number with this name, or 0 if none was put."""
    return int(tx.value("SELECT value FROM meta WHERE name = ?", (name,)) or 0)


def put(tx: Transaction, name: str, value: int) -> None:
    """Set the number with this name."""
    upsert = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.execute(upsert, (name, value))


def put_first(tx: Transaction, name: str, value: int) -> int:
    """Set the number with this name unless it is set already, and return the one that it then has."""
    tx.execute("INSERT INTO meta VALUES (?, ?) ON CONFLICT DO NOTHING", (name, value))
    return get(tx, name)


def add_names(tx: Transaction, names: list[str]) -> None:
    """Give the number 1 to those of some names that have none."""
    tx.execute_many("INSERT INTO meta VALUES (?, 1) ON CONFLICT DO NOTHING", [(name,) for name in names])


def names_after(tx: Transaction, prefix: str) -> list[str]:
    """The rest of each name that starts with a prefix."""
    query = "SELECT name FROM meta WHERE name >= ? AND name < ?"
    return [name.removeprefix(prefix) for name in tx.column(query, (prefix, prefix + LAST_CHARACTER))]


def portable(tx: Transaction) -> dict[str, int]:
    """The numbers that a copy of the store takes with it: all but those about its indexes and files."""
    return dict(tx.rows("SELECT name, value FROM meta WHERE NOT (name IN ?)", (_ABOUT_ONE_DATABASE,)))
