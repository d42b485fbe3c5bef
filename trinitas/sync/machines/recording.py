"""Turn what has changed in this store into new states of its items."""

from collections import defaultdict
from collections.abc import Mapping

from trinitas import times
from trinitas.memory import conflicts
from trinitas.memory.forgetting import tombstones
from trinitas.records import Record
from trinitas.store import memories, sources, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.sync_tables import Item
from trinitas.sync import changes, fields
from trinitas.sync.fields import Fields
from trinitas.sync.machines import items

BATCH = 1000
_SHARED_TOMBSTONES = (sources.FOREIGN, sources.EXPORT, sources.SESSION, sources.PHRASE)
_OF_THIS_MACHINE = (sources.LAPSED, sources.REWRITABLE, sources.MIRRORED, tombstones.READ)


class Recorder:
    """Records the changes of one machine."""

    def __init__(self, machine_name: str, signs: Mapping[str, str]) -> None:
        """`signs` has for some namespaces what every machine knows their project by."""
        self.machine_name, self._signs = machine_name, signs

    def record_some(self, tx: Transaction) -> bool:
        """Record a batch of changes, and return whether there may be more."""
        keys, names = sync_tables.take_changed(tx, BATCH)
        if keys:
            self.record_memories(tx, keys)
        if names:
            _record_tombstones(tx, names)
        return BATCH in (len(keys), len(names))

    def record_memories(self, tx: Transaction, keys: list[int]) -> None:
        """Record how these memories differ from their items, or that they went."""
        its_links, its_sources, distilled = sync_tables.attached(tx, keys)
        its_links = [link for link in its_links if items.link_travels(link[2])]
        known = {
            one.key: one for one in sync_tables.items(tx, "key", {*keys, *(link[1] for link in its_links)})
        }
        records = {one.key: one for one in memories.by_keys(tx, keys)}
        staying = {key for key, record in records.items() if items.travels(record)}
        went = [known.pop(key) for key in keys if key in known and key not in staying]
        sync_tables.put(tx, [_without_memory(tx, item) for item in went])

        # A link names its target's item, so that is needed even if its turn has not come.
        targets = memories.by_keys(tx, list({link[1] for link in its_links} - known.keys() - records.keys()))
        extras: dict[int, Fields] = defaultdict(dict, {key: {items.DISTILLED: True} for key in distilled})
        for key, source, stamp in its_sources + sync_tables.attached(tx, [one.key for one in targets])[1]:
            if source[:1] == sources.FOREIGN:
                extras[key][items.SOURCE + source.hex()] = [stamp]
            elif source[:1] == sources.TEAM and key in records and sources.find(tx, records[key].ns, source):
                extras[key][items.SHARED_IN] = records[key].ns
        self._give_items(tx, [*records.values(), *targets], known, extras)
        for key, target, relation in its_links:
            if target in known:
                extras[key][f"{items.LINK}{relation}/{known[target].name}"] = True

        for key, record in records.items():
            if key in known and not known[key].is_gone:
                self._record(tx, known[key], record, extras[key])
        sync_tables.put(tx, list(known.values()))

    def _give_items(
        self, tx: Transaction, records: list[Record], known: dict[int | None, Item], extras: dict[int, Fields]
    ) -> None:
        """Add to `known` an item for each memory that travels and has none."""
        left_out = sync_tables.left_out(tx)
        for record in records:
            item = known.get(record.key)
            if item and item.changes and record.ns in left_out and item.ns not in left_out:
                known.pop(record.key).key = None  # the others cannot be told where it has moved
                sync_tables.put(tx, [items.set_gone(tx, item, sync_tables.WITHDRAWN)])
        new = [one for one in records if one.key not in known and items.travels(one)]
        names = {one.key: self._name(one, extras[one.key]) for one in new}
        by_name = {one.name: one for one in sync_tables.items(tx, "name", names.values())}
        for record in new:
            item = by_name.setdefault(names[record.key], Item(names[record.key]))
            if item.key or (item.is_gone and record.ns in left_out):  # such as a copy in another namespace
                item = Item(_item_name(item.name, record.id, str(record.key)))
            item.life += item.is_gone  # it has been revived, or a digest has been written again
            item.key, item.id_name, item.ns = record.key, sources.of_id(record.id), record.ns
            known[record.key] = item

    def _name(self, record: Record, extras: Fields) -> str:
        """Return the name of a new item. Machines that learn the same thing give it the same name."""
        found = [name for name in extras if name.startswith(items.SOURCE)]
        if not found:
            return _item_name(record.id)
        source = min(found, key=lambda name: extras[name] != [None])  # a fork's share in it has a stamp
        is_unique = record.is_turn or record.is_activity
        return _item_name(source, "" if is_unique else self._signs.get(record.ns, record.ns))

    def _record(self, tx: Transaction, item: Item, record: Record, extras: Fields) -> None:
        before = items.decoded(item.changes)
        now = fields.of(record) | extras
        now |= {
            items.ID: record.id,
            items.VERSION: record.version,
            items.UPDATED: times.iso(record.updated_at),
        }
        if before:
            now = _kept_from(tx, changes.merge(before).fields) | now
        if record.session_id and (not before or record.ns != item.ns):
            through = tombstones.cut_off(tx, record.session_id, record.ns)
            now |= {items.DESPITE: times.to_ms(through)} if through else {}
        unsettled = conflicts.unsettled(record, items.ROAD)
        if change := changes.next_change(
            before, now, self.machine_name, record.updated_at, unsettled=unsettled
        ):
            item.ns, item.is_foreign = record.ns, item.is_foreign and fields.TEXT not in change.sets
            every = [*before, change]
            if before and unsettled:  # the user may have undone a settlement
                rivals = [one for one in conflicts.rivals(record) if one.road == items.ROAD]
                every += changes.reopening(every, rivals)
            items.set_changes(item, changes.trimmed(every) if before else every)


def _item_name(*parts: str) -> str:
    return sync_tables.MEMORY + sources.name(b"", *parts).hex()[:20]


def _kept_from(tx: Transaction, before: Fields) -> Fields:
    """Return the fields that the store cannot show, such as links to what has lapsed or has yet to come."""
    its_links = items.links_in(before)
    targets = sync_tables.items(tx, "name", [target for _, target in its_links]) if its_links else []
    # An item keeps the key of a memory that has lapsed until its own turn comes to be recorded.
    keys = [one.key for one in targets if one.key]
    here = set(memories.keys(tx, Filter.in_any_state(keys=keys))) if keys else set()
    settled = {one.name for one in targets if one.key in here or one.is_gone}
    kept: Fields = {f"{items.LINK}{how}/{target}": True for how, target in its_links if target not in settled}
    return kept | {name: value for name, value in before.items() if name in (items.DESPITE, items.SHARED_IN)}


def _without_memory(tx: Transaction, item: Item) -> Item:
    """Note that an item's memory went. If it only lapsed, the other machines keep theirs."""
    item.key, item.changes, item.words = None, None, 0
    if item.is_gone:
        return item
    if item.value == sync_tables.WITHDRAWN:
        return items.set_gone(tx, item, sync_tables.WITHDRAWN)
    if tombstone := sources.tombstone(tx, item.id_name or b""):
        was_deleted = tombstone.stamp == tombstones.DELETED
        return items.set_gone(
            tx, item, sync_tables.DELETED if was_deleted else item.value or sync_tables.REPEAT
        )
    return item


def _record_tombstones(tx: Transaction, changed: list[tuple[str, bytes]]) -> None:
    """Record the tombstones that have come, have gone or have another stamp."""
    shared = {f"{sync_tables.TOMBSTONE}{one[1].hex()} {one[0]}": one for one in changed}
    known = {one.name: one for one in sync_tables.items(tx, "name", shared)}
    found = []
    for name, (ns, source) in shared.items():
        row, item = sources.find(tx, ns, source), known.get(name, Item(name, ns=ns))
        holds = row is not None and row.key is None and row.stamp not in _OF_THIS_MACHINE
        holder = sync_tables.holding_id(tx, source)  # an import may bring a tombstone for what is kept here
        if source[:1] not in _SHARED_TOMBSTONES or (holds and holder and holder.changes):
            continue
        stamp = row.stamp if row and holds else None
        if (holds, stamp) != (item.is_gone, item.value):
            item.life, item.value = item.life + (2 if holds == item.is_gone else 1), stamp
            found.append(items.stamped(item))
    sync_tables.put(tx, found)
