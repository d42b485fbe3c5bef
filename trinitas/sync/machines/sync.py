"""One sync of a store with its folder, and the background job that repeats it."""

import contextlib
import logging
import time
from collections.abc import Iterator

import msgspec

from trinitas import times
from trinitas.errors import StoreError
from trinitas.memory import Memory
from trinitas.memory.scoped_store import ScopedStore
from trinitas.scheduler import Pauses
from trinitas.store import sync_tables
from trinitas.store.sync_tables import File
from trinitas.sync.machines import forgetting, projects, sending, setup
from trinitas.sync.machines.folder import Folder, Unreadable
from trinitas.sync.machines.items import Entry
from trinitas.sync.machines.receiving import Receiver
from trinitas.sync.machines.recording import Recorder

log = logging.getLogger(__name__)

EVERY_SECONDS = 15.0
PATIENCE_SECONDS = 600.0
REPLACED_WITHIN_MS = 86_400_000
"""When another machine's file goes, the one that replaces it may take this long to come."""


class Report(msgspec.Struct):
    """What a sync did, counted in memories."""

    sent: int = 0
    received: int = 0
    erased: int = 0
    conflicts: int = 0
    backups: list[str] = []
    """Those that the user made here, and that still hold what was forgotten elsewhere."""
    problems: list[str] = []
    """A sentence on each file that could not be read. It is tried again at the next sync."""


def sync(memory: Memory) -> Report:
    """Take in what the other machines have written, and write what has changed here."""
    store, report = memory.store.as_stored().scoped(author="user"), Report()
    with alone(store):
        own = setup.running(store.settings)
        store.mask_old_secrets()
        shared = own.open()
        listing = shared.listing()
        with store.write(durable=False) as tx:
            sync_tables.create(tx)  # the database may be new, or from a backup
            known = sync_tables.files(tx)
        new = unread(listing, known)
        order, signs = _agree_on_projects(store, shared, list(new), report)
        recorder = Recorder(own.name, signs)
        _record(store, recorder)

        receiver, unreadable = Receiver(store, recorder), new.keys() - order
        for name in order:
            with contextlib.suppress(Unreadable):  # its machine has just removed it
                parcel = shared.read(name)
                size = sum(one.size for one in (*parcel.projects, *parcel.entries))
                file = File(name, parcel.machine == own.machine, *new[name], None, size)
                if failure := receiver.receive(file, parcel):
                    report.problems.append(
                        f"{shared.path / name} has a memory that was not stored: {failure}"
                    )
                if len(parcel.entries) > 100:
                    store.yield_to_writers()
        report.received, report.conflicts = len(receiver.received), len(receiver.in_conflict)
        report.erased, report.backups = forgetting.erase_doomed(store, recorder)
        projects.gather_strays(store)
        _record(store, recorder)

        lost = _note_missing(store, listing.keys() - unreadable)
        report.sent = sending.send(store, own, shared)
        shared.remove([name for name in lost if name in unreadable and known[name].is_own])
        setup.note_run(store.settings)
    return report


def unread(listing: dict[str, tuple[int, int] | None], known: dict[str, File]) -> dict[str, tuple[int, int]]:
    """Return the size and time of each file that is new, or has changed or come back."""
    versions = {one.name: (one.size, one.modified) for one in known.values() if not one.missing_since}
    return {name: version for name, version in listing.items() if version and version != versions.get(name)}


@contextlib.contextmanager
def alone(store: ScopedStore) -> Iterator[None]:
    """Wait until no other process syncs this store, and keep them from it until the block ends."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with store.claim("syncing") as is_ours:
            if is_ours:
                yield
                return
        time.sleep(0.1)
    raise StoreError("Another process is still syncing this store. Try again later.")


def _agree_on_projects(
    store: ScopedStore, shared: Folder, names: list[str], report: Report
) -> tuple[list[str], dict[str, str]]:
    """Take in what some files say of projects. Return the readable files, oldest first, and the signs."""
    written, mentioned = {}, set()
    entries: list[Entry] = []
    for name in names:
        try:
            parcel = shared.read(name)
        except Unreadable as error:
            report.problems += [str(error)] if (shared.path / name).exists() else []
            continue
        written[name] = (min(parcel.at, times.now_ms()), parcel.machine, parcel.machine_name)
        entries += [msgspec.structs.replace(one, changes=one.changes.copy()) for one in parcel.projects]
        mentioned.update(parcel.namespaces)
    with store.write(durable=False) as tx:
        for at, machine, machine_name in written.values():
            sync_tables.note_heard(tx, machine, machine_name, at)
    return sorted(written, key=written.__getitem__), projects.agree(store, entries, mentioned)


def _record(store: ScopedStore, recorder: Recorder) -> None:
    while True:
        with store.write(durable=False, bulk=True) as tx:
            if not recorder.record_some(tx):
                return
        store.yield_to_writers()


def _note_missing(store: ScopedStore, present: set[str]) -> list[str]:
    """Note which known files are not `present`. Return those that are given up, and so are written again."""
    lost, now = [], times.now_ms()
    with store.write(durable=False) as tx:
        for file in sync_tables.files(tx).values():
            since = None if file.name in present else file.missing_since or now
            if since and (file.is_own or abs(now - since) > REPLACED_WITHIN_MS):
                lost.append(file.name)
            elif since != file.missing_since:
                sync_tables.review(tx, sync_tables.put_file(tx, file._replace(missing_since=since)))
        sync_tables.drop_files(tx, lost, are_lost=True)
    return lost


def keep_in_step(memory: Memory) -> Pauses:
    """Sync again and again, whenever the store is set up for it. Each problem is logged once."""
    logged: list[str] = []
    while True:
        found = setup.find(memory.settings)
        if found and not found.is_stopped:
            done = sync(memory)
            for problem in (one for one in done.problems if one not in logged):
                log.warning("A file was not synced: %r", problem)
            for backup in done.backups:
                log.warning("%r still holds forgotten text. Run `trinitas forget --purge-backups`.", backup)
            logged = done.problems
        yield EVERY_SECONDS
