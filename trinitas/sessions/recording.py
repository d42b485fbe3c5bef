"""Record sessions' events. Hooks, `learn`, import, the spool and a team's server all call `record`.

An event goes through these steps, and the report says at which one any stopped:

1. `store_screen.py` leaves out what the user keeps out, and all that may be made from it. What an
   earlier release stored though it quotes a private section is erased. `_Filter` leaves out what is not
   to be captured, and `second_copies.py` what came by another way.
2. `_masked` checks it, cuts it and masks it. That is the slow part, so no lock is held.
3. `_store` skips what is known, has expired or was forgotten, and writes the rest.
4. Each session's digest is brought up to date.

Before a hook lets events out of its hands, to the spool or a server, it takes them through the first two
steps, with its own screen and `sendable`. So `record_batch` does not screen them again.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from trinitas import authors, redaction, times
from trinitas.errors import Forbidden, InvalidInput
from trinitas.events.event import ANY_MEMORY, Batch, Event, MaskedBatch
from trinitas.events.report import LeftOut, Report
from trinitas.memory import validation, writing
from trinitas.memory.digesting import digests
from trinitas.memory.forgetting import arrivals, tombstones
from trinitas.memory.scoped_store import ScopedStore
from trinitas.privacy import screening
from trinitas.records import COMPACTION, Record
from trinitas.redaction import masking, private_sections
from trinitas.sessions import second_copies, store_screen
from trinitas.sessions.earlier_namespaces import EarlierNamespaces
from trinitas.sessions.old_turns import OldTurns
from trinitas.sessions.revisions import Revisions
from trinitas.settings import Settings
from trinitas.store import expiry, memories, minds, sources
from trinitas.store.database import Transaction

T = TypeVar("T")

MOST_IN_A_WRITE = 2000
MOST_CHARACTERS_IN_A_WRITE = 1_000_000
ACTIVITY = "commands, edits and other activity, since TRINITAS_CAPTURE is not `all`"
LONG_ENDS = "the ends of texts that are longer than TRINITAS_MAX_CONTENT_LENGTH"
_COPIED_FIELDS = {*Event.__struct_fields__} & {*Record.__struct_fields__} - {"role", "created_at", "ns"}
"""Those that an event and its record have in the same form."""


def record(
    store: ScopedStore,
    events: Iterable[Event],
    report: Report | None = None,
    *,
    copies: bool = False,
    revive: bool = False,
) -> Report:
    """Store the events that are new and may be kept, and update their sessions' digests.

    An event that is wrong is reported, and the others are still stored. One that another namespace has
    already stays there, unless `copies` are wanted. `revive` lets forgotten events come back.
    """
    report = report or Report()
    old_turns = OldTurns(store)
    passed = store_screen.screened(store, old_turns.noting_all(events), report, revive=revive)
    new = second_copies.without(store, old_turns.noting(passed), report, revive=revive)
    return _record(store, new, report, old_turns, copies, revive)


def _record(
    store: ScopedStore,
    events: Iterable[Event],
    report: Report,
    old_turns: OldTurns,
    copies: bool = False,
    revive: bool = False,
    is_masked: bool = False,
) -> Report:
    store.scope.check_writable()
    preparation = _Preparation(store, report, copies, may_write=True, is_masked=is_masked, revive=revive)
    revisions = Revisions(store)
    for drafts, offered in preparation.drafts(revisions.without_withdrawals(events)):
        namespaces = {one.draft.record.ns for one in drafts}
        with store.write(bulk=True, within=namespaces.pop() if len(namespaces) == 1 else None) as tx:
            forgotten = set() if revive else arrivals.among(tx, offered, note=True)
            _store(tx, drafts, forgotten, report, revive)
    revisions.apply()
    for (ns, session_id), first in preparation.sessions.items():
        with contextlib.suppress(Forbidden, InvalidInput):  # its events were refused, and reported, too
            old_turns.correct(ns, session_id)
            if report.skipped:
                old_turns.claim(ns, session_id)
            digests.refresh(store.scoped(client=_checked_origin(first.origin)), ns, session_id)
    return report


def record_batch(store: ScopedStore, batch: Batch) -> Report:
    """Record what a hook has sent or spooled. Raise if the caller may store none of it."""
    store.scope.to_write(batch.ns)
    validation.name(batch.session_id, "session_id")
    is_masked = isinstance(batch, MaskedBatch)
    old_turns = OldTurns(store)
    return _record(store, old_turns.noting(batch.events()), Report(), old_turns, is_masked=is_masked)


def sendable(events: Iterable[Event], settings: Settings, report: Report) -> list[Event]:
    """Return those of some screened events that are wanted, masked just as they would be stored."""
    wanted, safe = _Filter(settings, report), []
    for event in events:
        try:
            if event.is_withdrawal:
                safe.append(_with_checked_ids(event))
            elif wanted.admits(event):
                masked = _masked(event, "", settings)
                fields = {name: getattr(masked, name) for name in _COPIED_FIELDS}
                safe.append(_with_checked_ids(replace(event, **fields)))
        except InvalidInput as error:
            report.fail(_where(event), error)
    return safe


def _with_checked_ids(event: Event) -> Event:
    """Return an event with its sessions' ids as the store would have them, so that they can be sent."""
    return replace(
        event,
        session_id=validation.name(event.session_id, "session_id"),
        fork=validation.optional_name(event.fork, "fork"),
        forked_from=validation.optional_name(event.forked_from, "forked_from"),
    )


def preview(
    store: ScopedStore, events: Iterable[Event], report: Report, *, copies: bool = False, revive: bool = False
) -> None:
    """Count what `record` would do, and store nothing."""
    counted: set[tuple[str, bytes]] = set()
    events = store_screen.screened(store, events, report, revive=revive, dry_run=True)
    events = second_copies.without(store, events, report, revive=revive)
    preparation = _Preparation(store, report, copies, may_write=False, revive=revive)
    for drafts, offered in preparation.drafts(one for one in events if not one.is_withdrawal):
        with store.read() as tx:
            forgotten = set() if revive else arrivals.among(tx, offered, note=False)
            for event, draft in drafts:
                ns, source = draft.record.ns, event.source_name
                if (ns, source) in counted or _key_of(tx, ns, source):
                    report.skipped += 1
                elif event.source in forgotten:
                    report.count_forgotten()
                elif not revive and _may_quote_forgotten(tx, event):
                    report.count_private(screening.Reason.SUMMARY)
                elif _key_of(tx, ns, event.stand_in_name):
                    report.skipped += 1
                else:
                    try:
                        writing.check_open(tx, ns)
                    except Forbidden as error:
                        report.fail(_where(event), error)
                    else:
                        report.count_added(draft.record)
                        counted.add((ns, source))


def stored_prompt(store: ScopedStore, source: str) -> Event | None:
    """Return the prompt that the caller's namespace has from a source, as an event that can be recorded."""
    prompt = Event(source, "user", "", "")
    with store.read() as tx:
        key = _key_of(tx, store.scope.ns, prompt.source_name)
        found = memories.by_keys(tx, [key]) if key else []
    for one in found:
        fields = {name: getattr(one, name) for name in _COPIED_FIELDS}
        return replace(prompt, created_at=times.iso(one.created_at), **fields)
    return None


def in_writes(items: Iterable[T], characters_in: Callable[[T], int], most: int = 0) -> Iterator[list[T]]:
    """Split items into writes that are short enough for other writers to come between."""
    part: list[T] = []
    characters = 0
    for item in items:
        part.append(item)
        characters += characters_in(item)
        if len(part) == MOST_IN_A_WRITE or characters > (most or MOST_CHARACTERS_IN_A_WRITE):
            yield part
            part, characters = [], 0
    if part:
        yield part


def forgotten_in(store: ScopedStore, batch: Batch) -> set[str]:
    """Return the sources of the events that a store would refuse as forgotten, so that none is sent on."""
    with store.read() as tx:
        if not sources.has_tombstones(tx):
            return set()
    events = [event for event in batch.events() if not event.is_withdrawal]
    found: set[str] = set()
    for drafts, offered in _Preparation(store, Report(), True, may_write=False).drafts(events):
        with store.read() as tx:
            found |= arrivals.among(tx, offered, note=False)
            found |= {event.source for event, _ in drafts if _may_quote_forgotten(tx, event)}
    return found


# Before the write


class _Filter(NamedTuple):
    """Decides which events are wanted at all, and reports the others."""

    settings: Settings
    report: Report

    def admits(self, event: Event) -> bool:
        """Return whether an event is wanted. Ask before it is masked."""
        public = private_sections.strip(event.content)
        if event.content and not public:
            self.report.count_private(screening.Reason.PRIVATE)
            return False
        event.check()
        if not event.role and self.settings.capture != "all":
            self.report.leave_out(_where(event), LeftOut(ACTIVITY))
            return False
        if len(public) > self.settings.max_content_length:
            self.report.leave_out(_where(event), LeftOut(LONG_ENDS))
        if private_sections.loses_text(public):
            self.report.leave_out(_where(event), LeftOut(private_sections.LEFT_OUT))
        return True


class _Drafted(NamedTuple):
    event: Event
    draft: writing.Draft


class _Preparation:
    """Makes drafts of the events that are wanted and not stored yet."""

    def __init__(
        self,
        store: ScopedStore,
        report: Report,
        copies: bool,
        *,
        may_write: bool,
        is_masked: bool = False,
        revive: bool = False,
    ) -> None:
        self._revive = revive
        self._masking = replace(store.settings, redact_secrets=False) if is_masked else store.settings
        self._store, self._report, self._may_write = store, report, may_write
        self._earlier = None if copies else EarlierNamespaces()
        self._filter = _Filter(store.settings, report)
        self._expired_through: dict[str, datetime | None] = {}
        self._namespaces: dict[tuple[str | None, str], str] = {}
        self.sessions: dict[tuple[str, str], Event] = {}
        """The first wanted event of each session, by its namespace and id."""

    def drafts(self, events: Iterable[Event]) -> Iterator[tuple[list[_Drafted], arrivals.Offered]]:
        """Yield the drafts for one write at a time, with all the events that they were among."""
        # Looking events up before they are masked pays only while some turn out to be known.
        expects_known = True
        for part in in_writes(events, lambda event: len(event.content)):
            if self._may_write:
                arrivals.prepare(self._store, part)
            skipped_before = self._report.skipped
            with self._store.read() as tx:
                records = [(event, self._new_record(tx, event, expects_known)) for event in part]
            if drafts := [_Drafted(event, writing.analysed(one)) for event, one in records if one]:
                yield drafts, records
            expects_known = self._report.skipped > skipped_before

    def _new_record(self, tx: Transaction, event: Event, may_be_known: bool) -> Record | None:
        try:
            if not self._filter.admits(event):
                return None
            ns = self._namespace_of(event, self._earlier.of(tx, event) if self._earlier else None)
            known = sources.find(tx, ns, event.source_name) if may_be_known else None
            if (known and known.key) or self._has_expired(tx, event, known):
                self._report.skipped += 1
                return None
            new = _masked(event, ns, self._masking)
        except (InvalidInput, Forbidden) as error:
            self._report.fail(_where(event), error)
            return None
        new.token_name = self._store.scope.token_name
        return new

    def _has_expired(self, tx: Transaction, event: Event, known: sources.Source | None) -> bool:
        """Return whether an event has expired, or is in the part of its session that has, by any name."""
        if self._revive or not (event.role or event.type in expiry.STEPS):
            return False
        if event.session_id not in self._expired_through:
            self._expired_through[event.session_id] = expiry.through(tx, event.session_id)
        end = self._expired_through[event.session_id]
        return (end is not None and event.time <= end) or bool(known and known.stamp == sources.LAPSED)

    def _namespace_of(self, event: Event, stored_in: str | None) -> str:
        """Return the namespace that an event goes to. Its session is checked and noted the first time."""
        named = (stored_in or event.ns, event.session_id)
        if named not in self._namespaces:
            ns = self._store.scope.to_write(named[0])
            writing.refuse_secret(ns, "ns")
            self.sessions.setdefault((ns, validation.name(event.session_id, "session_id")), event)
            self._namespaces[named] = ns
        return self._namespaces[named]


def _masked(event: Event, ns: str, settings: Settings) -> Record:
    """Return an event as it may be stored: checked, cut to the limit, and with nothing private or secret."""
    longest, time = settings.max_content_length, event.time
    fields: dict[str, Any] = {name: getattr(event, name) for name in _COPIED_FIELDS}
    fields |= {
        "content": masking.shortened(event.content, longest),
        "branch": validation.optional_name(event.branch, "branch"),
    }
    raw = Record(
        id=writing.new_id(), ns=ns, role=event.role or None, created_at=time, updated_at=time, **fields
    )
    safe, _ = writing.sanitized(raw, settings)
    safe.content = safe.content[:longest]  # a mask may be longer than its secret
    safe.origin = safe.client = _checked_origin(event.origin)
    safe.author = authors.least(safe.default_author(), event.author or "user")
    return safe


@functools.lru_cache(maxsize=64)
def _checked_origin(origin: str) -> str:
    if origin.strip() == minds.VAULT:  # it would be let into a read-only Mind
        raise InvalidInput(f"origin must name a host, and {minds.VAULT!r} is none.")
    return redaction.redact_known(validation.name(origin, "origin"))


def _where(event: Event) -> str:
    return event.location or f"An event of {event.created_at[:40]!r}"


# Inside the write


def _store(
    tx: Transaction, drafts: list[_Drafted], forgotten: set[str], report: Report, revive: bool
) -> None:
    unindexed: list[writing.Draft] = []
    for event, draft in drafts:
        turn, source, stand_in = draft.record, event.source_name, event.stand_in_name
        if _key_of(tx, turn.ns, source):  # another process may have been quicker
            report.skipped += 1
        elif event.source in forgotten:
            report.count_forgotten()
        elif not revive and _may_quote_forgotten(tx, event):
            report.count_private(screening.Reason.SUMMARY)
            tombstones.add_part(tx, event.session_id)  # its later summaries are made from this one
        elif stand_in and (key := _key_of(tx, turn.ns, stand_in)):
            # It now has its real source, and the same words may be said again.
            sources.remove(tx, turn.ns, stand_in)
            sources.put(tx, turn.ns, source, None, key)
            report.skipped += 1
        else:
            try:
                key = writing.insert(tx, draft, unindexed).key
            except (InvalidInput, Forbidden) as error:
                report.fail(_where(event), error)
                continue
            if revive:
                for name in tombstones.names_of(event, turn):
                    sources.remove_tombstones(tx, name)
            sources.put(tx, turn.ns, source, None, key)
            report.count_added(turn)
    writing.index_all(tx, unindexed)


def _may_quote_forgotten(tx: Transaction, event: Event) -> bool:
    """Return whether an event is a summary that may be made from something forgotten."""
    return event.type == COMPACTION and (
        (ANY_MEMORY in event.draws_on and sources.has_forgotten(tx))
        or tombstones.has_forgotten_part(tx, event.session_id)
        or any(sources.tombstone(tx, sources.of_id(id)) for id in event.draws_on)
    )


def _key_of(tx: Transaction, ns: str, source: bytes | None) -> int | None:
    """Return the key of the memory that was made from a source, if the store has it."""
    found = sources.find(tx, ns, source) if source else None
    return found.key if found else None
