"""Write what the folder lacks, and remove the files that it should not keep."""

from collections import defaultdict

from trinitas import times
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import meta, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.sync_tables import File, Item
from trinitas.sync.machines import folder, projects
from trinitas.sync.machines.folder import Folder, Parcel
from trinitas.sync.machines.items import Entry
from trinitas.sync.machines.setup import Setup

MOST_ENTRIES = 2000
MOST_BYTES = 2_000_000
"""A file is full with so many entries or bytes. Another machine stores it in one write."""
MERGED_AT_ONCE = 4
LARGEST_SPARE_SHARE = 0.3
HEARTBEAT_MS = 86_400_000


def send(store: ScopedStore, setup: Setup, shared: Folder) -> int:
    """Bring the folder up to date, and return how many memories' states were new to it."""
    with store.write(durable=False) as tx:
        if meta.get(tx, meta.SYNC_HAS_FORGOTTEN):
            sync_tables.ban_earlier_texts(tx)
            meta.put(tx, meta.SYNC_HAS_FORGOTTEN, 0)
        count, leaving = sync_tables.count_due_memories(tx), _to_remove(tx)
        sync_tables.drop_files(tx, leaving, are_lost=False)
        is_silent = _is_silent(tx, setup)
    while True:
        with store.read() as tx:
            due = sync_tables.due(tx, MOST_ENTRIES, MOST_BYTES)
        if not (due or is_silent):
            break
        _write(store, setup, shared, due)
        is_silent = False
    # Last, so that all that is needed of them is in other files. After a kill they are read as new.
    shared.remove(leaving)
    return count


def _is_silent(tx: Transaction, setup: Setup) -> bool:
    """Return whether this machine must write a file even with no news, so that the others hear of it."""
    written_at = [at for *machine, at in sync_tables.heard(tx) if machine == [setup.machine, setup.name]]
    has_a_file = any(one.is_own for one in sync_tables.files(tx).values())
    return not has_a_file or times.now_ms() - max(written_at, default=0) > HEARTBEAT_MS


def _to_remove(tx: Transaction) -> list[str]:
    """Return any machine's files that hold what must go, and our own that are wasteful or small."""
    unneeded, leaving = sync_tables.unneeded(tx), []
    by_size = defaultdict(list)
    for file in sync_tables.files(tx).values():
        must_go, spare_bytes = unneeded.get(file.name, (False, 0))
        is_ours_to_tidy = file.is_own and file.modified  # and all of it could be stored
        if must_go or (is_ours_to_tidy and spare_bytes > LARGEST_SPARE_SHARE * file.content_bytes):
            leaving.append(file.name)
        elif is_ours_to_tidy and file.content_bytes < MOST_BYTES / 16:
            # Only files of like size are merged, so that an entry is written again only a few times.
            doublings = (file.content_bytes // (2 * folder.SMALLEST_BYTES)).bit_length()
            by_size[(doublings + 1) // 2].append(file.name)
    return leaving + [name for alike in by_size.values() if len(alike) >= MERGED_AT_ONCE for name in alike]


def _write(store: ScopedStore, setup: Setup, shared: Folder, due: list[Item]) -> None:
    entries, now = [Entry.of(item) for item in due], times.now_ms()
    parcel = Parcel(
        folder.FORMAT, setup.machine, setup.name, now, sorted({one.ns for one in entries}), [], []
    )
    parcel.is_masked = store.settings.redact_secrets
    for entry in entries:
        (parcel.projects if entry.name[0] in projects.KINDS else parcel.entries).append(entry)
    name = shared.write(parcel)
    copies = [(one.name, one.stamp, one.words, entry.size) for one, entry in zip(due, entries, strict=True)]
    file = File(name, True, *shared.version_of(name), None, sum(one.size for one in entries))
    with store.write(durable=False, bulk=True) as tx:
        sync_tables.review(tx, sync_tables.put_file(tx, file, copies))
        sync_tables.note_heard(tx, setup.machine, setup.name, now)
