"""Erase what went on another machine, by the same path as it went there.

A memory that both machines knew goes because its item is gone. One that only this machine had is recognised
by the tombstones. Either way its item is first *doomed*: it is gone, but still has a key. So an erasure that
is interrupted is finished by the next sync.
"""

import contextlib

from trinitas import times
from trinitas.errors import NotFound
from trinitas.memory import removal
from trinitas.memory.digesting import digests
from trinitas.memory.forgetting import erasing, tombstones
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION, Forgotten, Record
from trinitas.store import memories, meta, sessions, sources, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.sync_tables import Item
from trinitas.sync import changes
from trinitas.sync.fields import Fields
from trinitas.sync.machines import items
from trinitas.sync.machines.items import Entry
from trinitas.sync.machines.recording import Recorder


def receive_tombstone(tx: Transaction, entry: Entry) -> None:
    """Add or remove a tombstone, and doom the memory that it names."""
    item = next(iter(sync_tables.items(tx, "name", [entry.name])), Item(entry.name, ns=entry.ns))
    if _rank(entry.life, entry.value) <= _rank(item.life, item.value) and item.stamp:
        return
    item.life, item.value = entry.life, entry.value
    sync_tables.put(tx, [items.stamped(item)])
    source = bytes.fromhex(entry.name[1:].partition(" ")[0])
    row = sources.find(tx, item.ns, source)
    held = (
        sync_tables.items(tx, "key", [row.key]) if row and row.key else [sync_tables.holding_id(tx, source)]
    )
    if item.is_gone:
        reason = _reason_in(item.value)
        sync_tables.put(tx, [items.set_gone(tx, one, reason) for one in held if one and one.life == 0])
    if row and row.key:
        return
    if not item.is_gone:
        sources.remove(tx, item.ns, source)
    else:
        sources.put(tx, item.ns, source, item.value, None)
        if source[:1] == sources.SESSION and item.value:
            meta.put(tx, meta.SYNC_HAS_CUT_OFFS, 1)


def _rank(life: int, stamp: str | None) -> tuple[int, int, bool, str]:
    """Order the states of a tombstone. A session is forgotten as far as any machine has forgotten it."""
    through = tombstones.cut_off_in(stamp)
    return life, times.to_ms(through) if through else 0, stamp != tombstones.DELETED, stamp or ""


def _reason_in(stamp: str | None) -> str:
    return sync_tables.DELETED if stamp == tombstones.DELETED else sync_tables.REPEAT


def reason_to_erase(tx: Transaction, item: Item, record: Record, given: Fields) -> str | None:
    """Return why a memory must go, if the tombstones say that it was forgotten before it came."""
    if not sources.has_tombstones(tx):
        return None
    if item.life == 0:  # a later life began knowingly
        if tombstone := sources.tombstone(tx, sources.of_id(record.id)):
            return _reason_in(tombstone.stamp)
        for name in (one.removeprefix(items.SOURCE) for one in given if one.startswith(items.SOURCE)):
            for one in sync_tables.items(tx, "name", [f"{sync_tables.TOMBSTONE}{name} {record.ns}"]):
                if one.is_gone:
                    return _reason_in(one.value)
    return sync_tables.MATCHED if _is_cut_off(tx, record, given) else None


def _is_cut_off(tx: Transaction, record: Record, given: Fields) -> bool:
    """Return whether a memory is in the forgotten part of its session. If all went, no clock is asked."""
    if not (record.session_id and (record.is_turn or record.is_activity)):
        return False
    # Not `tombstones.cut_off`, which also counts the namespaces that were merged into this one.
    places = [record.ns, None] if record.origin else [record.ns]
    found = (sources.tombstone(tx, sources.of_session(record.session_id, ns)) for ns in places)
    despite = times.from_ms(given.get(items.DESPITE, 0))
    through = max((tombstones.cut_off_in(one.stamp) or despite for one in found if one), default=despite)
    if through <= despite:
        return False
    whole = sources.tombstone(tx, sources.of_mark(record.session_id, tombstones.WHOLE))
    if whole and (tombstones.cut_off_in(whole.stamp) or despite) > despite:
        return True
    return record.is_turn and record.created_at <= through


def doom_derived(tx: Transaction, key: int) -> None:
    """Doom a memory that was made from a forgotten one, unless it may have been revived along with that."""
    (record,) = memories.by_keys(tx, [key])
    found = [one for one in sync_tables.items(tx, "key", [key]) if one.life == 0 or record.type == SESSION]
    sync_tables.put(tx, [items.set_gone(tx, one, sync_tables.REPEAT) for one in found if not one.is_gone])


def erase_doomed(store: ScopedStore, recorder: Recorder) -> tuple[int, list[str]]:
    """Erase the memories that went elsewhere. Return their number, and the backups that still hold some."""
    with store.write() as tx:
        _doom_cut_off(tx)
        _spare_revived(tx, recorder)
        doomed = sync_tables.doomed(tx)
        keys = [one.key for one in doomed if one.key]
        lost_digests = sessions.matching(tx, Filter.in_any_state(keys=keys, types=(SESSION,))) if keys else []

    def gone_as(reason: str) -> list[int]:
        with store.read() as tx:
            wanted = [one.key for one in doomed if one.key and one.value == reason]
            return memories.keys(tx, Filter.in_any_state(keys=wanted)) if wanted else []

    backups: set[str] = set()
    for reason in (sync_tables.NAMED, sync_tables.MATCHED):
        if found := gone_as(reason):
            outcome = erasing.forget(store, Filter.in_any_state(keys=found), False, reason)
            lost_digests += outcome.lost_digests
            backups.update(outcome.backups)
    if found := gone_as(sync_tables.REPEAT):
        erasing.erase_repeats(store, found)
    for key in gone_as(sync_tables.DELETED):
        with store.read() as tx:
            ids = [one.id for one in memories.by_keys(tx, [key])]
        with contextlib.suppress(NotFound):
            for id in ids:
                erasing.delete(store, id)
    if found := gone_as(sync_tables.WITHDRAWN):
        with store.write() as tx:
            removal.remove_with_sources(tx, memories.by_keys(tx, found))
    digests.rewrite(store, Forgotten(removed=0, matched=0, lost_digests=list(dict.fromkeys(lost_digests))))
    return len(doomed), sorted(backups)


def _doom_cut_off(tx: Transaction) -> None:
    """Doom what is left of the sessions that were forgotten elsewhere."""
    if not meta.get(tx, meta.SYNC_HAS_CUT_OFFS):
        return
    for ns, session_id in sessions.matching(tx, Filter.in_any_state()):
        if tombstones.cut_off(tx, session_id, ns):
            records = {
                one.key: one for one in memories.newest(tx, Filter.in_any_state([ns], session_id=session_id))
            }
            for item in sync_tables.items(tx, "key", records):
                given = changes.merge(items.decoded(item.changes)).fields
                if item.key and given and _is_cut_off(tx, records[item.key], given):
                    sync_tables.put(tx, [items.set_gone(tx, item, sync_tables.MATCHED)])
    meta.put(tx, meta.SYNC_HAS_CUT_OFFS, 0)


def _spare_revived(tx: Transaction, recorder: Recorder) -> None:
    """After `restore --revive`, give a new life to the backup's memories that the folder says are gone."""
    if last_key := meta.get(tx, meta.SYNC_REVIVED_THROUGH):
        revived = {one.key: one for one in sync_tables.doomed(tx) if one.key and one.key <= last_key}
        keys = memories.keys(tx, Filter.in_any_state(keys=list(revived)))
        for item in (revived[key] for key in keys):
            item.life += 1
            sync_tables.put(tx, [item])
            sources.remove_tombstones(tx, item.id_name or b"")
        recorder.record_memories(tx, keys)
        meta.put(tx, meta.SYNC_REVIVED_THROUGH, 0)
