"""Keep distilled memories true to their sources."""

from collections.abc import Sequence

from trinitas.records import FIX, QUOTATION, RULE_TYPES, SESSION, Record
from trinitas.store import distilled, links, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

LAYERS = ("persona", "scenario", "atom")
"""The types of distilled memories, from the highest down."""


def made_from(tx: Transaction, record: Record) -> list[Record]:
    """The memories that were distilled from this one, directly or not, and those that quote it."""
    wanted = Filter(namespaces=[record.ns], types=(*LAYERS, SESSION, FIX, QUOTATION), archived=None)
    keys = links.with_dependants(tx, [record.key], (links.DERIVED_FROM,), wanted)
    return memories.by_keys(tx, [key for key in keys if key != record.key])


def reopen(tx: Transaction, keys: Sequence[int]) -> None:
    """Have these scenarios and personas, which are about to go, distilled again from their other sources.

    Raw memories are not read again: that could bring back an atom that was forgotten by its id.
    """
    sources = links.targets_of(tx, keys, links.DERIVED_FROM)
    distilled.unmark(tx, memories.keys(tx, Filter.in_any_state(keys=sources, types=(*LAYERS, *RULE_TYPES))))
