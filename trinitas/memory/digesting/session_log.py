"""One session's turns and activity, as the store has them, and the memories that are made from those."""

import contextlib
import itertools
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.events.readers import prompts
from trinitas.memory import writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import parts
from trinitas.records import FIX, SESSION, Record
from trinitas.store import expiry, history, links, memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text.query import count_subject_words

MOST_EVENTS = 1200
LEAST_SUBJECT_WORDS = 3
KEPT_AT_EACH_END = 3000
WRITTEN = "written"
"""The key in `details` for a hash of the text that was last put into a memory that has former versions."""


class Exchange(NamedTuple):
    """A prompt, and all that followed until the next one."""

    prompt: Record | None
    events: list[Record]
    has_lost_its_prompt: bool = False

    @property
    def closing_reply(self) -> Record | None:
        """The assistant's last words."""
        return next((event for event in reversed(self.events) if event.role == "assistant"), None)

    def of_type(self, type: str) -> list[Record]:
        return [event for event in self.events if event.type == type]


def open_part(tx: Transaction, ns: str, session_id: str) -> tuple[bytes, datetime | None]:
    """Return the source of the digest that a session's new events go to, and when its part began.

    That is the whole session, unless events have expired. Their digest is then sealed, and another follows.
    """

    def name_of(number: int) -> bytes:
        return sources.foreign(SESSION, f"{session_id} {number}" if number else session_id)

    since = None
    for number in itertools.count():
        known = sources.find(tx, ns, name_of(number))
        digest = next(iter(memories.by_keys(tx, [known.key])), None) if known and known.key else None
        if digest and expiry.is_sealed(digest):
            since = digest.created_at + times.MILLISECOND
        elif digest or not (known and sources.find(tx, ns, name_of(number + 1))):
            break
    return name_of(number), since


def read(tx: Transaction, ns: str, session_id: str, **period: datetime | None) -> list[Record]:
    """Return a session's first turn and its latest events, oldest first, without the middle of long texts.

    A silenced or replaced event still happened, so it is among them. `period` has `since` and `until`.
    """
    wanted = replace(Filter(namespaces=[ns], session_id=session_id), archived=None, superseded=None, **period)
    with contextlib.closing(memories.stream_newest(tx, wanted, MOST_EVENTS)) as records:
        events = [_clipped(record) for record in records]
    if len(events) == MOST_EVENTS:
        events.append(_clipped(memories.oldest(tx, wanted)))
    steps = (one for one in reversed(events) if one.is_turn or (one.is_activity and one.type != FIX))
    return [one for one in steps if not one.is_planted]


def may_quote(event: Record) -> bool:
    """Return whether an event is neither silenced nor replaced."""
    return not (event.archived or event.superseded_by)


def exchanges(events: Sequence[Record]) -> list[Exchange]:
    """Split a session at each of the user's turns, and leave out the events that may not be quoted."""
    found: list[Exchange] = []
    for event in events:
        if event.role == "user":
            found.append(Exchange(event, []) if may_quote(event) else Exchange(None, [], True))
        elif not may_quote(event):
            continue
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

    It takes its time, branch and session from `last`. One that was forgotten, or that somebody has
    reworded, silenced or replaced, is left alone.
    """
    known = sources.find(tx, last.ns, name)
    if known is not None and known.key is None and known.stamp != sources.REWRITABLE:
        return
    record = store.new_record(last.ns, created_at=last.created_at, session_id=last.session_id, **fields)
    record.branch = last.branch
    if known and known.key:
        (old,) = memories.by_keys(tx, [known.key])
        is_same = (old.content, old.refs) == (record.content, record.refs) and may_quote(old)
        has_moved = (old.ns, old.type) != (record.ns, record.type)
        if is_same or has_moved or expiry.is_sealed(old) or not may_rewrite(tx, old):
            return
        key = _rewrite(store, tx, old, record).key
    else:
        key = writing.insert(tx, writing.prepare(record, store.settings)).key
        sources.put(tx, last.ns, name, None, key)
    for source in made_from:
        links.add(tx, key, source.key, links.DERIVED_FROM)


def is_reworded(tx: Transaction, made: Record) -> bool:
    """Return whether somebody has changed the text of a digest or a fix. A pin or a tag does not count."""
    if made.version == 1:
        return False
    first = [parts.digest(one.content) for one in history.versions(tx, made.key, 1)]
    return parts.digest(made.content) not in (made.details.get(WRITTEN), *first)


def may_rewrite(tx: Transaction, made: Record) -> bool:
    """Return whether a digest or a fix can take a new text without undoing somebody's change to it."""
    if made.version == 1:
        return True
    if made.archived and not links.targets_of(tx, [made.key], links.SILENCED_WITH):
        return False
    if made.superseded_by:  # by a correction of what it quotes, or else by somebody's choice
        quoted = memories.by_keys(tx, links.targets_of(tx, [made.key], links.DERIVED_FROM))
        return any(made.superseded_by in (one.id, one.superseded_by) for one in quoted)
    return not is_reworded(tx, made)


def _rewrite(store: ScopedStore, tx: Transaction, old: Record, new: Record) -> Record:
    """Give a digest or a fix its new text, and take off the links that no longer hold."""
    if old.version == 1:
        links.remove_from(tx, old.key)
        return writing.overwrite(tx, old, writing.prepare(new, store.settings))
    # It keeps its pin and its tags. Its former versions quote its former sources, so those links stay.
    links.remove_from(tx, old.key, links.SILENCED_WITH)
    renewed = ("content", "refs", "details", "created_at", "branch", "archived", "superseded_by", "author")
    draft = writing.prepare(replace(old, **{name: getattr(new, name) for name in renewed}), store.settings)
    draft.record.details = draft.record.details | {WRITTEN: parts.digest(draft.record.content)}
    return writing.overwrite(tx, old, draft)


def _clipped(record: Record) -> Record:
    if len(record.content) > 2 * KEPT_AT_EACH_END:
        record.content = f"{record.content[:KEPT_AT_EACH_END]}\n\n{record.content[-KEPT_AT_EACH_END:]}"
    return record
