"""Keep distilled memories true to their sources."""

from collections.abc import Sequence

from trinitas.records import FIX, QUOTATION, RULE_TYPES, SESSION, Record
from trinitas.store import distilled, links, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import structure

LAYERS = ("persona", "scenario", "atom")
"""The types of distilled memories, from the highest down."""
SUMMARY = "summary"


def made_from(tx: Transaction, record: Record, *, superseded: bool = False) -> list[Record]:
    """The memories that were distilled from this one, directly or not, and those that quote it.

    A merge is not among them, since it is made to stand in for its sources.
    """
    types = (*LAYERS, SESSION, FIX, QUOTATION, SUMMARY)
    wanted = Filter(namespaces=[record.ns], types=types, archived=None, superseded=superseded)
    keys = links.with_dependants(tx, [record.key], (links.DERIVED_FROM,), wanted)
    return memories.by_keys(tx, [key for key in keys if key != record.key])


def outlasts(item: Record, old: Record, new: Record) -> bool:
    """Whether a memory is a summary of `old` that has no sentence which an edit took out."""
    if item.type != SUMMARY or new.superseded_by:
        return False
    gone = (one.strip() for one in structure.sentences(old.content) if one.strip() not in new.content)
    return not any(sentence in item.content for sentence in gone)


def reopen(tx: Transaction, keys: Sequence[int]) -> None:
    """Have these scenarios and personas, which are about to go, distilled again from their other sources.

    Raw memories are not read again: that could bring back an atom that was forgotten by its id.
    """
    sources = links.targets_of(tx, keys, links.DERIVED_FROM)
    distilled.unmark(tx, memories.keys(tx, Filter.in_any_state(keys=sources, types=(*LAYERS, *RULE_TYPES))))
