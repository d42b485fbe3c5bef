"""Give a hook the screen of `privacy/screening.py`, knowing all that earlier hooks of its session knew."""

import functools
import io
from collections.abc import Callable, Iterable
from pathlib import Path

from trinitas.events.event import Event
from trinitas.events.readers.base import TranscriptReader
from trinitas.files import json_values
from trinitas.hooks import injection_log
from trinitas.hooks.state import SessionState
from trinitas.hosts.hook_protocol import HookInput
from trinitas.privacy import left_out, opt_out, screening
from trinitas.privacy.hidden_terms import KeptTerms
from trinitas.privacy.screening import Screen, Stage
from trinitas.records import COMMIT, COMPACTION
from trinitas.redaction import private_sections
from trinitas.settings import Settings
from trinitas.store import sources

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
        with_tombstones: Callable[[list[bytes]], set[bytes]],
    ) -> None:
        """`with_tombstones` asks the store which of some names were forgotten."""
        self._input, self._settings, self._state = hook_input, settings, state
        self._transcript, self._new_reader, self._with_tombstones = transcript, new_reader, with_tombstones
        self._opt_outs = opt_out.OptOuts(settings, for_hooks=True)
        self.markers = self._opt_outs.markers
        self._has_heard_the_past = self._has_forgotten_part = False

    def passed(self, events: list[Event]) -> list[Event]:
        """Return those of the session's next events that may be kept."""
        if not events:
            return []
        for event in events:
            if event.type == COMPACTION:
                event.draws_on = injection_log.ids_told(self._settings, self._input.session_id)
        forgotten: set[str] = set()
        if self._transcript is not None:
            forgotten = self._forgotten_among(events)
            if not self._has_heard_the_past and (forgotten or self._needs_past(events)):
                self._hear_the_past(self._transcript)
        judged = list(self._screen.judge(events, forgotten))
        self._screen.knowledge.save()
        self._state.is_all_open = not self._screen.has_kept_out
        left_out.add(self._settings, judged)
        return [event for event, reason in judged if not reason]

    def keep_out(self, events: list[Event], *, is_marked: bool, by_text: bool = False) -> None:
        """Enter events that are off the record in a ledger. Those of a hook's input are known `by_text`."""
        if not events:
            return
        names = [opt_out.name_of_commit(event.content) for event in events if event.type == COMMIT]
        for event in filter(lambda event: event.content, events):
            names += [opt_out.name_of_text(event)] if by_text else []
            names += opt_out.names_of(event)
        self._opt_outs.enter(names, only_for_hooks=not is_marked)
        self.note_kept_out(only_for_hooks=not is_marked)
        if self._transcript is None:  # this is its only chance to hear them
            self.passed(events)
        elif not by_text:
            left_out.add(self._settings, [(event, screening.Reason.OPTED_OUT) for event in events])

    def note_prompt(self, prompt: Event) -> None:
        """Take note of a prompt that is typed on the record, before any transcript has it."""
        if private_sections.hidden(prompt.content):
            self.note_kept_out()
        if self._opt_outs.has(opt_out.name_of_text(prompt)):
            self._opt_outs.enter([opt_out.name_of_retyping(prompt)])

    def repeats(self, text: str) -> bool:
        """Return whether a text repeats something that was kept out. Ask after `passed`."""
        return self._screen.knowledge.is_repeated_in(text)

    def go_off_the_record(self) -> None:
        """Keep the rest of this exchange out, in a session that has no transcript."""
        knowledge = self._screen.knowledge
        knowledge.stage |= Stage.OFF if Stage.ASKED in knowledge.stage else Stage.VISITED

    def note_kept_out(self, *, only_for_hooks: bool = False) -> None:
        """Enter in a ledger that something was kept out of this session."""
        self._screen.knowledge.save()  # first, or it would take its terms for lost
        names = screening.names_of_origin(self._input.session_id, self._input.cwd)
        self._opt_outs.enter(names, only_for_hooks=only_for_hooks)

    def has_kept_out(self) -> bool:
        return screening.has_kept_out(self._opt_outs, self._input.session_id)

    @functools.cached_property
    def _screen(self) -> Screen:
        if self._transcript:
            return Screen(self._opt_outs)
        kept = KeptTerms(self._settings, self._input.session_id, has_kept_out=self.has_kept_out())
        return Screen(self._opt_outs, kept)

    def _needs_past(self, events: list[Event]) -> bool:
        is_all_open = self._state.is_all_open and not (self._has_forgotten_part or self.has_kept_out())
        return not is_all_open or self._screen.needs_past(events)

    def _hear_the_past(self, transcript: Path) -> None:
        """Start the screen again, on all that was read before."""
        self._has_heard_the_past = True
        self._screen = Screen(self._opt_outs)
        text = io.TextIOWrapper(
            io.BytesIO(_lines_to_hear(transcript, self._state.read_to.offset)), "utf-8", "replace"
        )
        items = self._new_reader().read(json_values.values(text, named_as_lines=True))
        if events := [item for _, item in items if isinstance(item, Event)]:
            self._screen.hear(events, self._forgotten_among(events) if self._has_forgotten_part else ())

    def _forgotten_among(self, events: list[Event]) -> set[str]:
        """Return the sources of the events that were forgotten, and learn whether any of the session was."""
        part = sources.of_part_of_session(self._input.session_id)

        def ask(names: Iterable[bytes]) -> set[bytes]:
            found = self._with_tombstones([part, *names])
            self._has_forgotten_part |= bool(found)
            return found

        return screening.forgotten_among([one for one in events if not self._opt_outs.has_event(one)], ask)


def _lines_to_hear(transcript: Path, end: int) -> bytes:
    """Return the last lines before an offset. Of the others, only the first and those with a private tag."""
    lines, offset = [], 0
    with transcript.open("rb") as file:
        while offset < end and (line := file.readline(end - offset)):
            if offset == 0 or offset > end - HEARD_BYTES or b"<private" in line.lower():
                lines.append(line)
            offset += len(line)
    return b"".join(lines)
