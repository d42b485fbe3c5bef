"""One session's turns and activity, as the store has them, and the memories that are made from those."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from trinitas.events.readers import prompts
from trinitas.memory import writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import FIX, Record
from trinitas.store import links, memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text.query import count_subject_words

MOST_EVENTS = 1200
LEAST_SUBJECT_WORDS = 3
KEPT_AT_EACH_END = 3000


class Exchange(NamedTuple):
    """A prompt, and all that followed until the next one."""

    prompt: Record | None
    events: list[Record]

    @property
    def closing_reply(self) -> Record | None:
        """The assistant's last words."""
        return next((event for event in reversed(self.events) if event.role == "assistant"), None)

    def of_type(self, type: str) -> list[Record]:
        return [event for event in self.events if event.type == type]


def read(tx: Transaction, ns: str, session_id: str) -> list[Record]:
    """Return a session's first turn and its latest events, oldest first, without the middle of long texts."""
    wanted = Filter(namespaces=[ns], session_id=session_id)
    with contextlib.closing(memories.stream_newest(tx, wanted, MOST_EVENTS)) as records:
        events = [_clipped(record) for record in records]
    if len(events) == MOST_EVENTS:
        events.append(_clipped(memories.oldest(tx, wanted)))
    return [event for event in reversed(events) if event.is_turn or (event.is_activity and event.type != FIX)]


def exchanges(events: Sequence[Record]) -> list[Exchange]:
    """Split a session at each of the user's turns."""
    found: list[Exchange] = []
    for event in events:
        if event.role == "user":
            found.append(Exchange(event, []))
        elif found:
            found[-1].events.append(event)
        else:
            found.append(Exchange(None, [event]))
    return found


def names_a_subject(prompt: Record | None) -> bool:
    """Return whether a prompt is more than a greeting, a go-ahead or thanks."""
    return (
        prompt is not None
        and count_subject_words(prompts.request_in(prompt.content)[:400]) >= LEAST_SUBJECT_WORDS
    )


def put_derived(
    store: ScopedStore, tx: Transaction, name: bytes, last: Record, made_from: Sequence[Record], **fields: Any
) -> None:
    """Store or update a memory that quotes others of a session, and is forgotten with any of them.

    It takes its time, branch and session from `last`. An edited or forgotten one is left alone.
    """
    known = sources.find(tx, last.ns, name)
    if known is not None and known.key is None and known.stamp != sources.REWRITABLE:
        return
    record = store.new_record(last.ns, created_at=last.created_at, session_id=last.session_id, **fields)
    record.branch = last.branch
    if known and known.key:
        (old,) = memories.by_keys(tx, [known.key])
        is_same = (old.content, old.refs, old.archived) == (record.content, record.refs, False)
        if old.version > 1 or is_same:
            return
        key = writing.overwrite(tx, old, writing.prepare(record, store.settings)).key
        links.remove_from(tx, key)
    else:
        key = writing.insert(tx, writing.prepare(record, store.settings)).key
        sources.put(tx, last.ns, name, None, key)
    for source in made_from:
        links.add(tx, key, source.key, links.DERIVED_FROM)


def _clipped(record: Record) -> Record:
    if len(record.content) > 2 * KEPT_AT_EACH_END:
        record.content = f"{record.content[:KEPT_AT_EACH_END]}\n\n{record.content[-KEPT_AT_EACH_END:]}"
    return record
