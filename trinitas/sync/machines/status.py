"""How the sync between the user's machines stands. Nothing here writes, to the store or to the folder."""

from datetime import datetime, timedelta
from typing import Literal

import msgspec

from trinitas import times
from trinitas.errors import TrinitasError
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import memories, sources, sync_tables
from trinitas.store.database import Transaction
from trinitas.sync.machines import exclusions, items, setup, sync
from trinitas.sync.machines.folder import Unreadable

LONG_SILENCE = timedelta(days=14)
MOST_COUNTED = 1000

Reach = Literal["off", "stays", "left_out", "waits", "sent", "sent_earlier"]


class Machine(msgspec.Struct):
    """A machine that has written to the folder."""

    name: str
    heard_at: datetime
    is_this: bool
    is_silent: bool


class Problem(msgspec.Struct):
    """Something that keeps files from being read."""

    finding: str
    advice: str = ""


class Status(msgspec.Struct):
    """The sync of a store that has been set up for it."""

    name: str
    folder: str
    is_stopped: bool
    last_run: datetime | None
    machines: list[Machine] = []
    left_out: list[str] = []
    to_send: int = 0
    """How many memories have changed here since, or were forgotten."""
    has_more_to_send: bool = False
    to_read: int = 0
    """How many files have come since."""
    fault: str | None = None
    """Why nothing can be synced."""
    problems: list[Problem] = []


def of_store(store: ScopedStore) -> Status | None:
    """Return how a store's sync stands, or None if it was never set up."""
    own = setup.find(store.settings)
    if own is None:
        return None
    status, known = Status(own.name, own.folder, own.is_stopped, setup.last_run(store.settings)), {}
    if own.is_stopped:
        return status
    with store.as_stored().read() as tx:
        if sync_tables.exists(tx):
            known, left_out = sync_tables.files(tx), sync_tables.left_out(tx)
            status.left_out = sorted(filter(tx.sees, left_out))
            for machine, name, at_ms in sync_tables.heard(tx):
                at, is_this = times.from_ms(at_ms), (machine, name) == (own.machine, own.name)
                status.machines.append(Machine(name, at, is_this, times.now() - at >= LONG_SILENCE))
            keys = sync_tables.unsent(tx, MOST_COUNTED + 1)
            status.to_send = sum(_is_to_send(tx, key, left_out) for key in keys[:MOST_COUNTED])
            status.has_more_to_send = len(keys) > MOST_COUNTED
    try:
        _look_at_folder(status, own, known)
    except (TrinitasError, OSError) as error:
        status.fault = str(error)
    return status


def of_memory(store: ScopedStore, record: Record) -> Reach:
    """Return whether the user's other machines get a memory. It `stays` if it is the copy of a file."""
    own = setup.find(store.settings)
    if own is None:
        return "off"
    with store.as_stored().read() as tx:
        has_tables = sync_tables.exists(tx)
        is_sent = has_tables and sync_tables.is_in_folder(tx, record.key)
        if own.is_stopped:
            return "sent_earlier" if is_sent else "off"
        if not items.travels(memories.as_stored(tx, record.key)):
            return "stays"
        if record.ns in exclusions.opted_out(tx) or (has_tables and record.ns in sync_tables.left_out(tx)):
            return "left_out"
    return "sent" if is_sent else "waits"


def _is_to_send(tx: Transaction, key: int, left_out: set[str]) -> bool:
    """Return whether the folder is to hear of a memory that has changed, or was forgotten."""
    for record in memories.by_keys(tx, [key]):
        return items.travels(record) and record.ns not in left_out
    shared = (item for item in sync_tables.items(tx, "key", [key]) if item.ns not in left_out)
    return any(sources.tombstone(tx, item.id_name or b"") for item in shared)


def _look_at_folder(status: Status, own: setup.Setup, known: dict[str, sync_tables.File]) -> None:
    shared = own.open()
    listing = shared.listing()
    if away := [name for name, version in listing.items() if version is None and name not in known]:
        finding = f"Files that iCloud has not downloaded: {len(away):,}."
        status.problems.append(Problem(finding, "Choose Keep Downloaded for the folder."))
    for name in sync.unread(listing, known):
        try:
            shared.read(name)
        except Unreadable as error:
            advice = "If it stays so, delete it. Its machine writes it again."
            status.problems.append(Problem(str(error), advice))
            continue
        if name in known and not known[name].modified:
            finding = f"{shared.path / name} has a memory that was not stored."
            status.problems.append(Problem(finding, "`trinitas sync` says why."))
        else:
            status.to_read += 1
