"""The state of an item: as the store keeps it, as a file has it, and as the fields of a memory."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

import msgspec

from trinitas.authors import TEAM
from trinitas.mirrors import copies
from trinitas.records import Record
from trinitas.store import links, meta, minds, pairs, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.sync_tables import Item
from trinitas.sync import fields
from trinitas.sync.changes import Change, merge

ROAD = "machines"

# A memory travels with these fields besides its record's. `LINK` and `SOURCE` start the names of several.
ID, VERSION, UPDATED, DISTILLED, LINK, SOURCE = "id", "version", "updated_at", "distilled", "link/", "source/"
DESPITE = "despite"
"""The cut-off that its session had when it came into its namespace. That forgetting does not apply to it."""
SHARED_IN = "shared_in"
"""The namespace whose team has had it in git. There, a notice that it was forgotten is believed."""

_NAME = rf"(?s)^({sync_tables.TOMBSTONE}([0-9a-f]{{2}})+ |[^{sync_tables.TOMBSTONE}].)"
"""A tombstone's name has its source in hex."""
_NO_CHANGES = b"[]"
_ENCODER = msgspec.json.Encoder(order="sorted")
_DECODER = msgspec.json.Decoder(list[Change])


class Entry(msgspec.Struct, array_like=True):
    """An item in a file. `Item` describes the fields."""

    name: Annotated[str, msgspec.Meta(pattern=_NAME)]
    life: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    ns: str
    value: str | None
    changes: msgspec.Raw

    @classmethod
    def of(cls, item: Item) -> "Entry":
        is_held = item.name[0] == sync_tables.MEMORY and not item.is_gone
        changes = item.changes if is_held else None
        value = None if is_held else item.value
        return cls(item.name, item.life, item.ns, value, msgspec.Raw(changes or _NO_CHANGES))

    @property
    def stamp(self) -> int:
        """A digest that is the same on every machine for the same state."""
        return _digest(f"{self.life} {self.value!a} ".encode() + bytes(self.changes))

    @property
    def size(self) -> int:
        return len(self.changes) + len(self.name) + len(self.ns) + 20


def travels(record: Record) -> bool:
    """Return whether a memory is the user's, and not the copy of a file on this machine."""
    return record.origin not in (TEAM, "repository", minds.VAULT) and copies.KEY not in record.details


def link_travels(relation: str) -> bool:
    """Return whether a link is shared. Each machine finds for itself which pairs are still to be judged."""
    return not relation.startswith(links.PAIR) or relation in pairs.JUDGED


def links_in(given: fields.Fields) -> set[tuple[str, str]]:
    """Return the relation and the target's name of each link among some fields."""
    parts = (name.removeprefix(LINK).rpartition("/") for name in given if name.startswith(LINK))
    return {(relation, target) for relation, _, target in parts}


def decoded(changes: bytes | msgspec.Raw | None) -> list[Change]:
    """Return the changes of an item or an entry."""
    return _DECODER.decode(changes) if changes else []


def shared_in(item: Item) -> str | None:
    """Return the namespace in which any of the user's machines has shared a memory through git."""
    return merge(decoded(item.changes)).fields.get(SHARED_IN)


def words_of(changes: Sequence[Change]) -> int:
    """Return a digest that changes with a memory's text, or 0 if there is none."""
    names = sorted(one.name for one in changes if fields.TEXT in one.sets or "title" in one.sets)
    return _digest(" ".join(names).encode()) if names else 0


def names_in(changes: Sequence[Change]) -> set[str]:
    """Return the names of some changes, and of those that they replace."""
    replaced = (name for one in changes for names in one.replaces.values() for name in names)
    return {*(one.name for one in changes), *replaced}


def stamped(item: Item) -> Item:
    """Give an item the stamp of its state, and return it."""
    item.stamp = Entry.of(item).stamp
    return item


def set_changes(item: Item, changes: Sequence[Change]) -> Item:
    """Give the item of a memory some trimmed changes, and return it."""
    item.changes = _ENCODER.encode(sorted(changes, key=lambda one: one.name))
    item.heard_of, words = " ".join(names_in(changes)), words_of(changes)
    item.is_strict = item.is_strict and (words == item.words or not item.words)
    item.value, item.words = None, words
    return stamped(item)


def set_gone(tx: Transaction, item: Item, reason: str, life: int | None = None) -> Item:
    """End the life of a memory's item, and return it. If it still has a `key`, that is to be erased."""
    item.life, item.value = life or item.life | 1, reason
    item.ns, item.changes, item.heard_of, item.words, item.is_strict = "", None, "", 0, True
    if reason in sync_tables.FORGOTTEN:
        meta.put(tx, meta.SYNC_HAS_FORGOTTEN, 1)
    return stamped(item)


def _digest(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:7])
