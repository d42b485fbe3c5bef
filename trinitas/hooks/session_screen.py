"""Give a hook the screen of `privacy/screening.py`, knowing all that earlier hooks of its session knew."""

import functools
from collections.abc import Callable
from pathlib import Path

import msgspec

from trinitas.events import places
from trinitas.events.event import Batch, Event
from trinitas.events.placing import Placer
from trinitas.events.readers.base import TranscriptReader
from trinitas.hooks.state import SessionState
from trinitas.hosts.hook_protocol import PROMPT_ACTIONS, STORING_ACTIONS, Action, HookInput
from trinitas.memory import transcripts
from trinitas.privacy import left_out, live_sessions, opt_out, plans, screening, visits
from trinitas.privacy.hidden_terms import HiddenTerms, SavedTerms, WithTombstones, is_typed, keyed_digest
from trinitas.privacy.live_sessions import LiveSession
from trinitas.privacy.project_words import IsStored
from trinitas.privacy.screening import Exchange, Lookups, Screen
from trinitas.records import COMMIT, COMPACTION, REPORT
from trinitas.redaction import private_sections
from trinitas.sessions import injection_log
from trinitas.settings import Settings
from trinitas.store import sources
from trinitas.text import distinctive

MOST_IDS = 200
HEARD_BYTES = 16 * 2**20
"""No agent remembers so much of its transcript. What lies further back reaches it only through summaries."""


class SessionScreen:
    """The screen for one run of a hook. It reads the transcript again only if that may matter."""

    def __init__(
        self,
        hook_input: HookInput,
        settings: Settings,
        state: SessionState,
        transcript: Path | None,
        new_reader: Callable[[], TranscriptReader],
        with_tombstones: WithTombstones,
        is_stored: IsStored,
    ) -> None:
        self._input, self._id = hook_input, hook_input.session_id
        self._settings, self._state = settings, state
        self._transcript, self._new_reader, self._with_tombstones = transcript, new_reader, with_tombstones
        self._opt_outs = opt_out.OptOuts(settings, for_hooks=True)
        self.markers = self._opt_outs.markers
        self.pending_visits = visits.pending_visits(self._opt_outs.home, self._id)
        self._lookups = Lookups(self._forgotten_among, is_stored, with_tombstones)
        self._digest = keyed_digest(self._id)
        self._has_heard_the_past = self._has_forgotten_part = self._is_off = False

    def passed(self, events: list[Event]) -> list[Event]:
        """Return those of the session's next events that may be kept."""
        if not events:
            return []
        for event in events:
            if event.type in (COMPACTION, REPORT):  # the log has what subagents were told too
                event.draws_on = injection_log.ids_told(self._settings, self._id)
        forgotten: set[str] = set()
        if self._transcript is not None:
            forgotten = self._forgotten_among(events)
            if not self._has_heard_the_past and (forgotten or self._needs_past(events)):
                self._hear_the_past(self._transcript)
        self._screen.memory_ids.update(self._state.ever_seen, self._state.seen)
        judged = list(self._screen.judge(events, forgotten))
        ids = dict.fromkeys([*self._state.ever_seen, *self._screen.memory_ids])
        self._state.ever_seen = list(ids)[-MOST_IDS:]
        self._save_terms()
        self._state.is_all_open = not self._screen.has_kept_out
        left_out.add(self._settings, judged)
        if self._screen.terms.hidden and (live := live_sessions.load(self._settings, self._id)):
            live.add_terms(self._screen.terms)
            live_sessions.save(self._settings, live)
        return [event for event, reason in judged if not reason]

    def repeats(self, text: str) -> bool:
        """Return whether a text repeats something that was kept out. Ask after `passed`."""
        return self._screen.terms.are_repeated_in(text)

    def has_opted_out_work(self) -> bool:
        """Return whether the present exchange has been in an opted-out folder. Ask after `passed`."""
        return self._screen.exchange.has_opted_out_work

    def has_kept_out(self) -> bool:
        return self._opt_outs.has_session(self._id)

    # Before the transcript has it

    def watch(
        self, action: Action, event: Event, placer: Placer, changed: list[str], *, is_off: bool
    ) -> None:
        """Tell the tools and the next screening what a hook's input shows.

        `event` is its prompt or call, and `changed` the files that the call has changed.
        """
        self._is_off = is_off or self.markers.cover(event.folder)
        if self._input.hook_event_name.lower() == "sessionend":
            live_sessions.end(self._settings, self._id)
            return
        saved = live_sessions.load(self._settings, self._id)
        live = saved or LiveSession(self._id)
        if action in PROMPT_ACTIONS or not live.is_working:
            live.works_in, live.changed, live.is_opted_out = set(), set(), False
        if "compact" not in f"{self._input.hook_event_name} {self._input.source}".lower():
            live.is_working = action not in ("brief", *STORING_ACTIONS)

        if (source := plans.source_of(event)) and self._opt_outs.has_session(source.stem):
            self._note_kept_out(only_for_hooks=True)  # so that no server is asked about the plan

        where = places.of(event)
        marked = set(filter(None, map(self.markers.folder_over, where.all | where.listed)))
        marked_times = visits.MarkedTimes(self._opt_outs.home)
        for folder in marked:
            marked_times.note(folder)
        for place in where.all:  # so that an opt-out's end is known before the agent changes the folder
            marked_times.ended(place)
        is_visit = not self._state.is_off_the_record if action == "tool" else event.role and not is_off
        if is_visit:
            self.pending_visits.add(map(visits.digest_of, marked))
        first = placer.folders.top_of(placer.folders.first_folder)
        live.began_in.add(first)
        if marked:
            live.is_opted_out = True
        else:
            live.works_in.add(placer.folders.top_of(event.folder or first))
            live.works_in.update(() if is_off else placer.repositories_outside_team(where.all, first))
            files = (placer.folders.file(name, event.folder or first, anywhere=True) for name in changed)
            live.changed.update(top for _, top in filter(None, files))
            live.is_in = str(present.root) if not is_off and (present := placer.present_project()) else ""

        if action not in STORING_ACTIONS:
            live.add_terms(*self._terms_with(event, is_resumed=not saved or action == "brief"))
        live_sessions.save(self._settings, live)

    def _terms_with(self, event: Event, *, is_resumed: bool) -> list[HiddenTerms]:
        """Return the terms of a prompt or a call, and if those will not do, the terms of all before it."""
        terms = HiddenTerms(self._digest)
        sections = private_sections.hidden(event.content)
        sections += [section for unstored in event.unstored for section in unstored.private]
        for section in filter(distinctive.terms_of_secret, sections):
            terms.hide_private(section)
        if event.role:
            terms.add_turn(event)
        if not (terms.hidden or is_resumed or plans.is_plan(event)):
            return [terms]
        if self._transcript is None:
            return [terms, self._screen.terms] if self.has_kept_out() or terms.hidden else [terms]
        lines = _lines_to_hear(self._transcript) if self._transcript.is_file() else b""
        past = Screen(
            opt_out.OptOuts(self._settings, for_hooks=True, dry_run=True), HiddenTerms(self._digest)
        )
        if terms.hidden or self.has_kept_out() or b"<private" in lines.lower():
            past.hear(self._new_reader().events_in(lines) + ([event] if plans.is_plan(event) else []))
        return [terms, past.terms]

    def note_prompt(self, prompt: Event) -> None:
        """Take note of a prompt that is typed on the record."""
        if private_sections.hidden(prompt.content):
            self._note_kept_out()
        if self._opt_outs.has(opt_out.name_of_text(prompt)):
            self._opt_outs.enter([opt_out.name_of_retyping(prompt)])

    # Off the record

    def keep_out(self, events: list[Event], *, is_marked: bool, by_text: bool = False) -> None:
        """Enter events that are off the record in a ledger. Those of a hook's input are known `by_text`."""
        if not events:
            return
        names = [opt_out.name_of_commit(event.content) for event in events if event.type == COMMIT]
        for event in filter(lambda event: event.content, events):
            names += [opt_out.name_of_text(event)] if by_text else []
            names += opt_out.names_of(event)
        self._opt_outs.enter(names, only_for_hooks=not is_marked)
        self._note_kept_out(only_for_hooks=not is_marked)
        if self._transcript is None:  # this is its only chance to hear them
            self.passed(events)
        elif not by_text:
            left_out.add(self._settings, [(event, screening.Reason.OPTED_OUT) for event in events])

    def keep_rest_of_exchange_out(self) -> None:
        """Keep the rest of the present exchange off the record, in a session that has no transcript."""
        exchange = self._screen.exchange
        if exchange.has_prompt:
            exchange.is_off_the_record = True
        else:
            exchange.has_opted_out_work = True

    def _note_kept_out(self, *, only_for_hooks: bool = False) -> None:
        self._save_terms()  # first, or they would be taken for lost
        self._opt_outs.enter(
            opt_out.names_of_origin(self._id, self._input.cwd), only_for_hooks=only_for_hooks
        )

    # What earlier hooks knew

    @functools.cached_property
    def _screen(self) -> Screen:
        if self._transcript:
            return Screen(self._opt_outs, HiddenTerms(self._digest), self._lookups)
        terms = SavedTerms(
            self._opt_outs, self._id, (lambda names: set()) if self._is_off else self._with_tombstones
        )
        screen = Screen(self._opt_outs, terms, self._lookups)
        screen.exchange = Exchange(*(flag == "1" for flag in terms.progress))
        return screen

    def _save_terms(self) -> None:
        if isinstance(self._screen.terms, SavedTerms):
            flags = msgspec.structs.astuple(self._screen.exchange)
            self._screen.terms.save("".join(str(int(flag)) for flag in flags))

    def _needs_past(self, events: list[Event]) -> bool:
        is_all_open = self._state.is_all_open and not (self._has_forgotten_part or self.has_kept_out())
        return not is_all_open or self._screen.needs_past(events)

    def _hear_the_past(self, transcript: Path) -> None:
        """Start the screen again, on all that was read before."""
        self._has_heard_the_past = True
        self._screen = Screen(self._opt_outs, HiddenTerms(self._digest), self._lookups)
        if events := self._new_reader().events_in(_lines_to_hear(transcript, self._state.read_to.offset)):
            self._screen.hear(events, self._forgotten_among(events) if self._has_forgotten_part else ())

    def _forgotten_among(self, events: list[Event]) -> set[str]:
        """Return the sources of the events that were forgotten, and learn whether any of the session was."""
        part = sources.of_part_of_session(self._id)

        def ask(names: list[bytes]) -> set[bytes]:
            found = self._with_tombstones([part, *names])
            self._has_forgotten_part |= bool(found)
            return found

        return screening.forgotten_among([one for one in events if not self._opt_outs.has_event(one)], ask)


def without_forgotten(batch: Batch, settings: Settings, with_tombstones: WithTombstones) -> Batch:
    """Return a batch without what repeats a forgotten event. It was spooled when its server could not say."""
    id, opt_outs = batch.session_id, opt_out.OptOuts(settings, for_hooks=True, dry_run=True)
    part = sources.of_part_of_session(id)
    if not (with_tombstones([part]) or screening.forgotten_among(batch.turns, with_tombstones)):
        return batch
    noted = transcripts.noted(settings, id)
    if noted and noted.host.transcript_reader and noted.source.path.is_file():
        events = noted.host.transcript_reader(id, None).events_in(_lines_to_hear(noted.source.path))
        screen = Screen(opt_outs)
        screen.hear(events, screening.forgotten_among(events, with_tombstones))
        terms = screen.terms
    else:
        terms = SavedTerms(opt_outs, id, with_tombstones)

    def may_be_sent(event: Event) -> bool:
        is_agents = not (is_typed(event) or event.is_withdrawal)
        return not (event.type == COMPACTION or (is_agents and screening.check_for_repeats(event, terms)))

    return msgspec.structs.replace(batch, turns=list(filter(may_be_sent, batch.turns)))


def _lines_to_hear(transcript: Path, end: int | None = None) -> bytes:
    """Return the last lines before an offset. Of the others, only the first and those with a private tag."""
    lines, offset, end = [], 0, transcript.stat().st_size if end is None else end
    with transcript.open("rb") as file:
        while offset < end and (line := file.readline(end - offset)):
            if offset == 0 or offset > end - HEARD_BYTES or b"<private" in line.lower():
                lines.append(line)
            offset += len(line)
    return b"".join(lines)
