"""Run the screen of `privacy/screening.py` on whole transcripts, and answer what it asks of the store.

`hooks/session_screen.py` does the same for a session that is still going on.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from trinitas import authors
from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.events.report import Report
from trinitas.memory.forgetting import clues, erasing, tombstones
from trinitas.memory.scoped_store import ScopedStore
from trinitas.privacy import screening, session_secrets
from trinitas.privacy.opt_out import OptOuts
from trinitas.sessions import injection_log
from trinitas.store import memories, sources


def screened(
    store: ScopedStore,
    events: Iterable[Event],
    report: Report,
    *,
    revive: bool,
    dry_run: bool = False,
    on_servers: Callable[[list[bytes]], set[bytes]] | None = None,
) -> Iterator[Event]:
    """Yield the events that pass the screen. If they are for teams, `on_servers` tells what those forgot."""

    def ask(names: list[bytes]) -> set[bytes]:
        return with_tombstones(store, names) | (on_servers(names) if on_servers else set())

    def find_forgotten(transcript: list[Event]) -> set[str]:
        return set() if revive else screening.forgotten_among(transcript, ask)

    opt_outs = OptOuts(store.settings, dry_run=dry_run)
    secrets = session_secrets.Followers()
    events = injection_log.with_ids_told(store.settings, events)
    events = (with_former_source(store, event) for event in events)
    heard = secrets.hearing(events) if store.settings.redact_secrets else events
    lookups = screening.Lookups(find_forgotten, lambda *word: not on_servers and has_word(store, *word), ask)
    private_quotes: list[Event] = []
    for event, reason in screening.judge_all(heard, opt_outs, lookups, private_quotes):
        if reason:
            report.count_private(reason)
        else:
            yield secrets.masked(event)
    if keys := _own_keys_of(store, private_quotes):  # an earlier release stored such events
        report.erased += len(keys)
        if not dry_run:
            erasing.erase_repeats(store, keys)


def is_stored(store: ScopedStore, event: Event) -> bool:
    """Return whether any namespace has an event."""
    with store.read() as tx:
        return any(sources.holder(tx, name) for name in (event.source_name, event.stand_in_name) if name)


def with_tombstones(store: ScopedStore, names: Iterable[bytes]) -> set[bytes]:
    """Return those of some names of events or sessions that were forgotten."""
    with store.read() as tx:
        if not sources.has_tombstones(tx):
            return set()
        return {name for name in names if sources.tombstone(tx, name)}


def has_word(store: ScopedStore, event: Event, word: str) -> bool:
    """Return whether an event's namespace has a word in a note, or in another session that is whole."""
    with store.read() as tx:
        holders = clues.Index(tx, [event.ns or store.scope.ns]).holders(clues.terms_of(word))
        others = {one.session_id for one in holders} - {event.session_id}
        return any(id is None or not tombstones.has_forgotten_part(tx, id) for id in others)


def with_former_source(store: ScopedStore, event: Event) -> Event:
    """Return an event under the source that an earlier release gave it, if the store knows it by that."""
    if not event.former_source:
        return event
    former = replace(event, source=event.former_source, former_source=None)
    with store.read() as tx:
        is_known = sources.holder(tx, former.source_name) or sources.tombstone(tx, former.source_name)
    return former if is_known else event


def _own_keys_of(store: ScopedStore, events: list[Event]) -> list[int]:
    """Return the keys of the memories that the caller has stored of some events, unless they are pinned."""
    names: list[bytes] = []
    for event in events:
        with contextlib.suppress(InvalidInput):  # no such event can have been stored
            names += filter(None, [event.source_name, event.stand_in_name, *event.former_names()])
    with store.read() as tx:
        keys = {held.key for name in names if (held := sources.holder(tx, name))}
        found = memories.by_keys(tx, sorted(keys))
    return [one.key for one in found if authors.is_own(one, store.scope) and not one.pinned]
