"""Decide which of a session's events may be kept. Hooks, `learn` and import ask before they store or send.

The user keeps things out in three ways: with `<private>` tags, with an opt-out, and by forgetting. The agent
has still heard them, so whatever it says later may be made from them. A `Screen` therefore reads a session in
order, one exchange at a time. An exchange is a prompt with all that answers it.

| What was kept out | What goes with it in its exchange | What goes in the rest of the session |
|---|---|---|
| A private section | The agent's prose from there on | Repeats, and summaries |
| A prompt off the record | Everything | Repeats, and summaries |
| Work in an opted-out folder | The prompt and all prose | Repeats, and summaries |
| A forgotten event | Nothing here: the store refuses it | Repeats. The store refuses summaries |

Prose and summaries may paraphrase, so nobody can tell what they hold. A *repeat* is an event of the agent's
that has one of the session's `hidden_terms.py`. A plan that the host sends as a prompt is the agent's too. It
goes with the exchange in which it was made, and its session goes on from the one that made it.
"""

import enum
import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from trinitas.errors import InvalidInput
from trinitas.events import places
from trinitas.events.event import ANY_MEMORY, Event, Unstored, name_of_saying
from trinitas.events.unstored import memory_ids_in
from trinitas.privacy import opt_out, plans
from trinitas.privacy.hidden_terms import (
    LONGEST_TEXT,
    HiddenTerms,
    WithTombstones,
    is_prose,
    is_typed,
    terms_of,
    terms_of_outputs,
)
from trinitas.privacy.opt_out import OptOuts
from trinitas.privacy.project_words import IsStored, ProjectWords
from trinitas.privacy.visits import Visits
from trinitas.records import ANSWER, COMMAND, COMMIT, COMPACTION, EDIT, READ
from trinitas.redaction import private_sections
from trinitas.store import sources
from trinitas.text import distinctive


class Reason(enum.StrEnum):
    """Why events are left out, in the words that users see."""

    PRIVATE = "were all inside <private> tags"
    OPTED_OUT = "were said or done during an opt-out, or in a folder that is opted out"
    ANSWERS = "answered something private"
    REPEATS = "repeated something that was private, opted out or forgotten"
    SUMMARY = "were summaries that may quote something that was private, opted out or forgotten"
    UNKNOWN = "may have repeated something private, and could not be checked"


Judged = tuple[Event, Reason | None]
"""An event, and why it is left out if it is."""


class Lookups(NamedTuple):
    """What a screen asks the store. The defaults are for when there is none to ask."""

    find_forgotten: Callable[[list[Event]], Collection[str]] = lambda events: ()
    """Returns the sources of the events that were forgotten."""
    is_stored: IsStored = lambda event, word: False
    with_tombstones: WithTombstones = lambda names: set()


class Exchange(msgspec.Struct):
    """What has happened so far in the present exchange."""

    is_session_start: bool = True
    """Whether the session has had no event at all."""
    has_prompt: bool = False
    is_unanswered: bool = False
    is_off_the_record: bool = False
    has_private_section: bool = False
    has_opted_out_work: bool = False
    shell_is_in_opted_out_folder: bool = False


class Screen:
    """Judges the events of one transcript, which may come in several parts."""

    def __init__(
        self, opt_outs: OptOuts, terms: HiddenTerms | None = None, lookups: Lookups | None = None
    ) -> None:
        self._lookups = lookups or Lookups()
        self._project_words = ProjectWords(opt_outs.markers, self._lookups.is_stored)
        self.terms = terms or HiddenTerms()
        self.exchange = Exchange()
        self.has_kept_out = False
        self._opt_outs, self._visits = opt_outs, Visits(opt_outs)
        self._private_sections: set[str] = set()
        self.memory_ids: set[str] = set()
        """Of the memories that the agent was told or found."""
        self.private_quotes: list[Event] = []
        """Those of the events left out that repeat a private section, or are summaries made after one."""
        self._ids_passed_on: set[str] = set()
        self._places: set[str] = set()
        """All that the exchange has named."""
        self._last_folder: str | None = None
        self._shell_folder: str | None = None
        self._reason_for_plans: Reason | None = None
        """Why a plan stays out, if it was made in the agent's last exchange."""
        self._summaries_of_private: set[str] = set()
        self._plan_sources: set[Path] = set()

    def judge(self, events: list[Event], forgotten: Collection[str] = ()) -> Iterator[Judged]:
        """Yield each event with its verdict. `forgotten` has the sources of those that were forgotten."""
        self._visits.load_pending(events)
        yield from ((event, None) for event in events if event.is_withdrawal)
        for exchange in _exchanges(events):
            for event, reason in self._read_exchange(exchange, forgotten):
                is_projects = functools.partial(self._project_words.has, event)
                if not (reason or is_typed(event)) and event.source not in forgotten:
                    reason = check_for_repeats(event, self.terms, is_projects)
                if reason is Reason.PRIVATE or (reason and self._quotes_private_section(event)):
                    self.private_quotes.append(event)
                if reason and event.type == COMMIT:
                    self._enter_beside_session(event, opt_out.name_of_commit(event.content))
                if event.branch and self.terms.are_repeated_in(event.branch, is_projects):
                    event.branch = None
                if event.source or event.content:
                    yield self._to_pass_on(event, is_kept=not reason), reason

    def _quotes_private_section(self, event: Event) -> bool:
        if event.type == COMPACTION:
            return event.source in self._summaries_of_private
        return not is_typed(event) and self.terms.are_private_in(_wording_of(event))

    def hear(self, events: Iterable[Event], forgotten: Collection[str] = ()) -> None:
        """Take in events that were judged before."""
        for exchange in _exchanges(events):
            self._read_exchange(exchange, forgotten)

    def needs_past(self, events: list[Event]) -> bool:
        """Return whether these events can be judged only after all before them, though those were open."""
        self._visits.load_pending(events)
        return any(
            event.type == COMPACTION
            or plans.is_plan(event)
            or private_sections.hidden(event.content)
            or any(unstored.private for unstored in event.unstored)
            or self._is_off_the_record(event)
            or self._visits.opted_out(event, places.of(event))
            for event in events
        )

    def _read_exchange(self, events: list[Event], forgotten: Collection[str]) -> list[Judged]:
        """Learn what an exchange keeps out, and return the verdicts that need no look at the wording."""
        if is_prompt(events[0]):
            self._hear_source_of(events[0])
            self._start_exchange(events[0])
        judged = [(event, self._read_event(event, event.source in forgotten)) for event in events]
        if self.exchange.has_opted_out_work:  # even what was said before the agent went there is about it
            judged = [(one, Reason.OPTED_OUT if one.role or is_prose(one) else why) for one, why in judged]
        for event, reason in judged:
            if reason is Reason.OPTED_OUT or event.source in forgotten:
                is_users = is_typed(event) or event.type == ANSWER
                self.terms.hide(terms_of(event), are_agents=not (is_users or self._has_been_elsewhere()))
        for event, reason in judged:
            if not reason and event.source not in forgotten:
                self.terms.add_files(_files_used_by(event))
                if event.role:
                    self.terms.add_turn(event)
        if not all(map(is_typed, events)):
            is_off = self.exchange.is_off_the_record or self.exchange.has_opted_out_work
            is_private = self.exchange.has_private_section
            self._reason_for_plans = Reason.OPTED_OUT if is_off else Reason.ANSWERS if is_private else None
        if events[-1].role and not self.exchange.has_prompt:  # no prompt will come to end it
            self.exchange = Exchange(is_session_start=False)
        return judged

    def _start_exchange(self, prompt: Event) -> None:
        last = self.exchange
        stays_private = last.has_private_section and last.is_unanswered
        self.exchange = Exchange(last.is_session_start, has_prompt=True, has_private_section=stays_private)
        self._visits.start_exchange(prompt)
        self._places, self._shell_folder = set(), None

    def _read_event(self, event: Event, is_forgotten: bool) -> Reason | None:
        exchange = self.exchange
        is_opted_out, names_opted_out_place = self._follow_opt_outs(event)
        # What brings a section of its own is no answer to it.
        is_source = not exchange.has_private_section and (
            event.type == ANSWER or private_sections.hidden(event.content)
        )
        self._hide_private_sections(event, [one for one in event.unstored if not one.is_later])
        if event.type == COMPACTION:
            reason = self._read_summary(event, is_opted_out)
        elif is_opted_out:
            reason = Reason.OPTED_OUT
        elif event.content and not private_sections.strip(event.content):
            reason = Reason.PRIVATE
        elif exchange.has_private_section and is_prose(event) and not is_source:
            reason = Reason.ANSWERS
        else:
            reason = self._reason_for_plans if plans.is_plan(event) else None
        self._hide_private_sections(event, [one for one in event.unstored if one.is_later])

        if exchange.is_off_the_record or exchange.has_opted_out_work:
            if is_opted_out or names_opted_out_place or not event.refs:
                self.terms.hide(terms_of_outputs(event), are_agents=not self._has_been_elsewhere())
        elif not (reason or is_forgotten):
            outputs = [unstored.output for unstored in event.unstored if unstored.output]
            for text in outputs if event.role else [event.content, *outputs]:
                self.terms.add_open(text)
        self.memory_ids.update(id for id in event.draws_on if id != ANY_MEMORY)
        if not (is_opted_out or names_opted_out_place):  # what looks like an id may be its text
            self.memory_ids.update(memory_ids_in(event))
        self.has_kept_out |= is_forgotten
        exchange.is_session_start, exchange.is_unanswered = False, event.role == "user"
        return reason

    def _hide_private_sections(self, event: Event, unstored: list[Unstored]) -> None:
        """Hide the private sections in an event, and in what came with it."""
        own = private_sections.hidden(event.content)
        for section in [*own, *(section for one in unstored for section in one.private)]:
            # Hosts echo a prompt in later entries. A text about the tags has no more than "..." between them.
            is_new = section not in self._private_sections and distinctive.terms_of_secret(section)
            if is_new or (event.role == "user" and section in own):
                self._private_sections.add(section)
                self.terms.hide_private(section)
                self.exchange.has_private_section = True
                self._note_kept_out(event)

    def _to_pass_on(self, event: Event, *, is_kept: bool) -> Event:
        """Return an event without what only the screen may see, and with what later steps need of that."""
        ids = {*event.draws_on, *self.memory_ids}
        draws_on = sorted(ids if event.type == COMPACTION else ids - self._ids_passed_on)
        if is_kept and event.role:  # activity may not be captured
            self._ids_passed_on |= ids
        event = replace(event, unstored=[], is_first=False, draws_on=draws_on, places=self._places)
        return plans.as_stored(event) if is_kept else event

    # Opt-outs

    def _follow_opt_outs(self, event: Event) -> tuple[bool, bool]:
        """Note where the agent is. Return whether an event is opted out, and whether any place of it is."""
        exchange, where = self.exchange, places.of(event, self._shell_folder)
        self._places |= where.all
        is_off, opted_out = self._is_off_the_record(event), self._visits.opted_out(event, where)
        if is_off and event.role == "user":
            exchange.is_off_the_record = True
        elif is_off or opted_out:
            exchange.has_opted_out_work = True
        if is_off or opted_out:
            is_by_marker = bool(opted_out) or self._is_off_the_record(event, even_for_import=True)
            self._note_kept_out(event, only_for_hooks=not is_by_marker)

        if where.entered:
            self._shell_folder = where.entered[-1]
            exchange.shell_is_in_opted_out_folder = where.entered[-1] in opted_out
        elif event.folder != self._last_folder and self._opt_outs.markers.cover(self._last_folder):
            exchange.shell_is_in_opted_out_folder = False  # the host says that it is back
        self._last_folder = event.folder

        if event.type == COMMIT:  # its command is among what came with it
            was_there = exchange.shell_is_in_opted_out_folder or bool(opted_out)
        elif event.type == COMMAND:
            was_there = exchange.shell_is_in_opted_out_folder or bool(
                opted_out & {*where.own, *where.entered}
            )
        else:
            was_there = bool(opted_out & where.own)
        return is_off or exchange.is_off_the_record or was_there, bool(opted_out)

    def _has_been_elsewhere(self) -> bool:
        """Return whether the exchange was in an opted-out folder, and not just held during an opt-out."""
        if self.exchange.is_off_the_record:
            return any(map(self._opt_outs.markers.cover, self._places))
        return self.exchange.has_opted_out_work

    def _is_off_the_record(self, event: Event, *, even_for_import: bool = False) -> bool:
        """Return whether an event was entered in a ledger, or is a prompt typed in an opted-out folder."""
        try:
            is_entered = self._opt_outs.has_event(event, even_for_import=even_for_import)
        except InvalidInput:  # it will be refused
            return False
        return is_entered or (event.role == "user" and self._visits.is_marked(event, event.folder))

    # Plans and summaries

    def _hear_source_of(self, plan: Event) -> None:
        """Take in the session in which a plan was made. Without its transcript, the ledger must do."""
        source = plans.source_of(plan)
        if not plans.is_plan(plan) or source in self._plan_sources:
            return
        if source:
            self._plan_sources.add(source)
            if past := plans.events_before(plan, source):
                self._visits.load_pending(past)
                self.hear(past, self._lookups.find_forgotten(past))
                return
            has_forgotten_part = self._lookups.with_tombstones([sources.of_part_of_session(source.stem)])
            may_quote = self._opt_outs.has_session(source.stem) or bool(has_forgotten_part)
        else:
            project = opt_out.name_of_project(plan.folder)
            may_quote = self.exchange.is_session_start and self._opt_outs.has(project)
        if may_quote:
            self._reason_for_plans = Reason.SUMMARY
            self._hide_all_of(plan)

    def _hide_all_of(self, event: Event) -> None:
        """Hide the rare words of a text that is all that is left of something kept out."""
        self.terms.hide(distinctive.terms(event.content[:LONGEST_TEXT], shortest=3))
        self.has_kept_out = True

    def _read_summary(self, summary: Event, is_opted_out: bool) -> Reason | None:
        opt_outs, own_name = self._opt_outs, opt_out.name_of_summary(summary.content)
        lineage = filter(None, (summary.session_id, summary.forked_from, summary.fork))
        names = [own_name, *map(opt_out.name_of_session, lineage)]
        if self.exchange.is_session_start:  # it may be of any session of the project, and quote any memory
            summary.draws_on = [ANY_MEMORY]
            names.append(opt_out.name_of_project(summary.folder))
        has_heard_it = self.has_kept_out or self.terms.hidden or self.terms.are_lost
        if not (is_opted_out or has_heard_it or any(map(opt_outs.has, names))):
            return None
        if self._private_sections:
            self._summaries_of_private.add(summary.source)
        if not has_heard_it:
            self._hide_all_of(summary)
        is_for_all = any(opt_outs.has(name, even_for_import=True) for name in names)
        self._note_kept_out(summary, only_for_hooks=not is_for_all)
        self._enter_beside_session(summary, own_name)
        return Reason.SUMMARY

    # The ledgers

    def _note_kept_out(self, event: Event, *, only_for_hooks: bool = False) -> None:
        self.has_kept_out = True
        self._enter(opt_out.names_of_origin(event.session_id, event.folder), only_for_hooks)

    def _enter_beside_session(self, event: Event, name: bytes) -> None:
        """Enter the name of an event that was left out, in the ledger that has its session."""
        has, session = self._opt_outs.has, opt_out.name_of_session(event.session_id)
        self._enter([name], only_for_hooks=has(session) and not has(session, even_for_import=True))

    def _enter(self, names: list[bytes], only_for_hooks: bool) -> None:
        # An import must not make an opt-out last: once the marker is gone, the user may import again.
        is_lasting = self._opt_outs.for_hooks or bool(self._private_sections)
        self._opt_outs.enter(names, only_for_hooks=only_for_hooks, lasting=is_lasting)


def check_for_repeats(
    event: Event, terms: HiddenTerms, is_projects: Callable[[str], bool] = lambda term: False
) -> Reason | None:
    """Return why an event of the agent's must stay out for its wording, if it must."""
    if terms.are_lost:
        return Reason.UNKNOWN
    if not terms.hidden:
        return None
    if len(private_sections.strip(event.content)) > LONGEST_TEXT:
        return Reason.UNKNOWN
    return Reason.REPEATS if terms.are_repeated_in(_wording_of(event), is_projects) else None


def _files_used_by(event: Event) -> list[str]:
    """Return the files that an event read or changed, or the programs that it ran."""
    if event.type == COMMAND:
        return re.findall(r"(?m)(?:^\$|&&|\|) ([\w./-]+)", event.content)
    return event.refs if event.type in (READ, EDIT) else []


def _wording_of(event: Event) -> str:
    details = re.sub(r"\b[0-9a-f]{7,}\b", "", str(event.details))  # a digest may hold any number
    return "\n".join([private_sections.strip(event.content)[:LONGEST_TEXT], *event.refs, details])


def judge_all(
    events: Iterable[Event], opt_outs: OptOuts, lookups: Lookups, private_quotes: list[Event]
) -> Iterator[Judged]:
    """Judge the events of many transcripts. One that opens with a summary waits until its source was read.

    Each screen's `private_quotes` are added to that list.
    """

    def judge(transcript: list[Event]) -> Iterator[Judged]:
        screen = Screen(opt_outs, lookups=lookups)
        yield from screen.judge(transcript, lookups.find_forgotten(transcript))
        private_quotes.extend(screen.private_quotes)

    waiting = []
    for transcript in _split(events, lambda event: event.is_first):
        first = transcript[0]
        if first.is_first and (first.type == COMPACTION or _is_plan_without_source(first)):
            waiting.append(transcript)
        else:
            yield from judge(transcript)
    for transcript in waiting:
        yield from judge(transcript)


def _is_plan_without_source(event: Event) -> bool:
    return plans.is_plan(event) and not plans.source_of(event)


def forgotten_among(events: list[Event], with_tombstones: WithTombstones) -> set[str]:
    """Return the sources of the events that were forgotten. `with_tombstones` asks the store, once."""
    found = with_tombstones([name for event in events for name in _names_in_store(event)])
    if not found:
        return set()
    return {event.source for event in events if found.intersection(_names_in_store(event))}


def _names_in_store(event: Event) -> list[bytes]:
    """Return the names of an event that say nothing of a private section in it."""
    public = private_sections.strip(event.content)
    if not public:
        return []
    try:
        return [event.source_name, name_of_saying(event.role, event.time, public)]
    except InvalidInput:  # it will be refused
        return []


def _exchanges(events: Iterable[Event]) -> Iterator[list[Event]]:
    return _split((event for event in events if not event.is_withdrawal), is_prompt)


def is_prompt(event: Event) -> bool:
    """Return whether an event starts an exchange, which a refusal or a queued prompt does not."""
    return event.role == "user" and not any(one.is_mid_turn and not one.is_later for one in event.unstored)


def _split(events: Iterable[Event], is_start: Callable[[Event], bool]) -> Iterator[list[Event]]:
    part: list[Event] = []
    for event in events:
        if part and is_start(event):
            yield part
            part = []
        part.append(event)
    if part:
        yield part
