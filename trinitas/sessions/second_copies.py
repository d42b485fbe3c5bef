"""Leave out what the store has already of a session, though it got that by another way and under other names.

Cursor's hooks store what their events carry, with no id or time that its history has too. claude-mem has the
prompts of sessions that `learn` may have read. So these are compared with the stored session by their words.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from trinitas.errors import InvalidInput
from trinitas.events.event import Event, exchanges
from trinitas.events.report import Report
from trinitas.events.spool import Spool
from trinitas.memory import transcripts
from trinitas.memory.forgetting import tombstones
from trinitas.memory.forgetting.forgotten_sessions import as_stored
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMAND, COMMIT, EDIT, Record
from trinitas.settings import Settings
from trinitas.store import memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

ORIGINS = ("cursor", "claude-mem")
_Gist = tuple[str, str]
"""A role or a type, and the words by which an event is recognised."""


def without(store: ScopedStore, events: Iterable[Event], report: Report, *, revive: bool) -> Iterator[Event]:
    """Yield the events that are no such copies. They are screened already, since the screen must hear all."""
    for (origin, id), run in itertools.groupby(events, lambda event: (event.origin, event.session_id)):
        if origin not in ORIGINS:
            yield from run
            continue
        session = list(run)
        try:
            kept = _new_among(store, id, session, report, revive)
        except InvalidInput as error:
            report.fail(session[0].location, error)
        else:
            yield from kept


def _new_among(
    store: ScopedStore, id: str, session: list[Event], report: Report, revive: bool
) -> list[Event]:
    waiting = Spool(store.settings).events()  # read first, since these may move to the store meanwhile
    spooled = [_as_record(one, store.settings) for one in waiting if one.session_id == id]
    with store.read() as tx:
        held = {one.source: holder.key for one in session if (holder := sources.holder(tx, one.source_name))}
        own_keys = set(held.values())
        stored = memories.newest(tx, Filter.in_any_state(session_id=id))
        others = [one for one in (*stored, *spooled) if _gists(one) and one.key not in own_keys]
        has_another_way = bool(others) or transcripts.was_seen_by_hooks(store.settings, id)
        is_closed = not revive and _may_hold_forgotten(tx, id, session, has_another_way)
    new = [event for event in session if event.source not in held]
    if is_closed:
        for _ in new:
            report.count_forgotten()
        return [event for event in session if event.source in held]
    if not (others and new):
        return session
    copies = _copies_among(new, others, store.settings)
    report.skipped += len(copies)
    return [event for event in session if event.source not in copies]


def _may_hold_forgotten(tx: Transaction, id: str, session: list[Event], has_another_way: bool) -> bool:
    """Return whether something that came the other way was forgotten. Nothing shows which event it was."""
    if any(event.stand_in_name and sources.tombstone(tx, event.stand_in_name) for event in session):
        return True
    if not tombstones.has_forgotten_part(tx, id):
        return False
    return has_another_way or not any(sources.tombstone(tx, event.source_name) for event in session)


def _copies_among(events: list[Event], others: list[Record], settings: Settings) -> set[str]:
    """Return the sources of the events that are among some records. Each record stands for one event."""
    gists = {one.source: _gists(_as_record(one, settings)) for one in events}
    left = Counter(gist for one in others for gist in _gists(one))
    replies = "\n".join(words for kind, words in left if kind == "assistant")
    copies = set()

    def match(event: Event) -> bool:
        is_copy = bool(gists[event.source]) and all(left[gist] > 0 for gist in gists[event.source])
        if is_copy:
            left.subtract(gists[event.source])
            copies.add(event.source)
        return is_copy

    # Hooks may have been installed in the middle of a chat, so of equal prompts the latest is theirs.
    latest_first = [events[part] for part in reversed(exchanges(events))]
    matched = [(one, one[0].role == "user" and match(one[0])) for one in latest_first]
    for exchange, has_prompt in sorted(matched, key=lambda pair: not pair[1]):
        for event in (one for one in reversed(exchange) if one.role != "user"):
            is_copy = match(event)
            if event.role and is_copy and exchange[0].role == "user":
                copies.add(exchange[0].source)  # hooks heard it, even if it has since been edited
            elif event.role and has_prompt and gists[event.source][0][1] in replies:
                copies.add(event.source)  # they may get several replies as one
    return copies


def _as_record(event: Event, settings: Settings) -> Record:
    return replace(as_stored(event, settings), refs=event.refs)


def _gists(record: Record) -> list[_Gist]:
    """Return what hooks and a history agree on. Hooks store each edit by itself, and no command's purpose."""
    if record.type == EDIT:
        return [(EDIT, path) for path in record.refs]
    if record.type == COMMAND:
        return [(COMMAND, line) for line in re.findall(r"(?m)^\$ .*", record.content)[:1]]
    is_compared = record.role or record.type == COMMIT
    return [(record.role or record.type, " ".join(record.content.split()))] if is_compared else []
