"""Capture what a session has said and done since the last hook, or keep it off the record.

Events come from the unread end of the transcript, and from the hook's own input where no transcript has them.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trinitas import environment
from trinitas.events import unstored, withdrawals
from trinitas.events.event import Event, Unstored, reply_stand_in
from trinitas.events.readers import prompts
from trinitas.events.readers.activity_log import LONGEST_TEXT, ActivityLog
from trinitas.events.readers.base import Entry, Read, TranscriptReader, without_injections
from trinitas.events.report import Report
from trinitas.files import json_values
from trinitas.hooks import transcript_tail
from trinitas.hooks.destination import Destination
from trinitas.hooks.hook_secrets import HookSecrets
from trinitas.hooks.session_screen import SessionScreen
from trinitas.hooks.state import Position, StateFile
from trinitas.hooks.tool_events import ToolEvent
from trinitas.hooks.uptake import Uptake
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import PROMPT_ACTIONS, SESSION_ACTIONS, STORING_ACTIONS, Action, HookInput
from trinitas.memory import transcripts
from trinitas.records import COMPACTION
from trinitas.redaction import masking, private_sections
from trinitas.sessions import old_opt_outs
from trinitas.settings import Settings
from trinitas.store import sources

LONG_TEXT = 200_000
MOST_TRIES = 4
"""How often hooks try to store a long text. One event may take two tries: the leader's and the hook's."""


class Capture:
    """Finds the events for one run of a hook. It saves the state after each step, as it may be cut off."""

    def __init__(
        self,
        host: Host,
        hook_input: HookInput,
        settings: Settings,
        state_file: StateFile,
        destination: Destination,
        check_deadline: Callable[[], None],
    ) -> None:
        """`check_deadline` raises if the event has been handled by another process meanwhile."""
        self._host, self._input, self._settings = host, hook_input, settings
        self._state, self._state_file = state_file.state, state_file
        self._destination, self._check_deadline = destination, check_deadline
        self._is_scripted = host.hook_protocol.is_scripted()
        """Whether the session is a one-shot run, for the texts that only the hook's input has."""
        self._transcript = None
        if host.transcript_reader and hook_input.transcript_path:
            self._transcript = environment.absolute(hook_input.transcript_path)
        if not settings.read_only and (self._transcript or not host.transcript_reader):
            transcripts.note(settings, host, hook_input.session_id, self._transcript)
        self._screen = SessionScreen(
            hook_input,
            settings,
            self._state,
            self._transcript,
            self._new_reader,
            destination.with_tombstones,
            destination.has_word,
        )
        self._secrets = HookSecrets(settings, hook_input.session_id, self._state)
        self.uptake = Uptake(settings, state_file.path.with_suffix(".uptake"))

    def drain_spool(self) -> None:
        """Store what earlier hooks had to spool, for a short while."""
        self._destination.drain_spool(self._destination.placer.present_project())

    def masked_prompt(self, prompt: str) -> str:
        """Return a prompt without the session's secrets, to search with. Call it before `store_prompt`."""
        return self._secrets.masked_prompt(prompt, self._transcript, self._latest_events)

    def masked_output(self, tool: ToolEvent) -> str:
        """Return a tool's output without the session's secrets, to search with."""
        return self._secrets.masked_output(tool.command, tool.output)

    def _latest_events(self) -> list[Event]:
        return [event for events, _ in self._unread(wait_for_results=False) for event in events]

    def store_prompt(self, prompt: str) -> None:
        """Store the input's prompt, if no transcript will have it."""
        for event in self._prompt(prompt):
            self._screen.note_prompt(event)
        if self._transcript is None and self._input.entries is None and not self._input.is_unrecorded:
            events = self._prompt(prompt)
            self._state.last_prompt = events[0].source if events else None
            self._send(events)

    def store_tool(self, tool: ToolEvent, folder: Path) -> None:
        """Store a command or a change, if no transcript will have it. A subagent's steps are left out."""
        if self._host.transcript_reader:
            return
        events = self._tool_events(tool, folder)
        self._state.progress.note_events(events)
        self._destination.overhear(events)
        kept = self._secrets.masked(events, self._screen.passed)  # of every call
        if self._state.last_prompt and self._screen.has_opted_out_work():  # so the prompt was about that
            first_folder = self._destination.placer.folders.first_folder
            prompt = Event(self._state.last_prompt, "user", "", "", origin=self._host.id, folder=first_folder)
            self._destination.send([withdrawals.of(prompt, self._input.session_id)])
            self._state.last_prompt = None
        if tool.is_work() and not self._input.agent_id:
            self._check_deadline()
            self._destination.send(kept, self._screen.repeats)

    def _tool_events(self, tool: ToolEvent, folder: Path) -> list[Event]:
        log = ActivityLog()
        at = Entry(self._host.id, self._input.call_id, self._input.session_id, folder=str(folder))
        if tool.command:
            command, output = without_injections(tool.command), without_injections(tool.output)
            log.ran(at, command, "", output, failed=tool.failed, call=tool.arguments)
        else:
            folders = self._destination.placer.folders
            for number, name in enumerate(tool.files):
                if found := folders.file(name, str(folder), anywhere=True):
                    log.touched(at.keyed(f"{at.key}/{number}"), *found, changed=tool.changes_files)
        events = log.take() or [unstored.carrier(self._input.session_id, str(folder))]
        events[0].unstored.append(_unstored_in(tool.payload))
        return events

    def store_new_events(self) -> None:
        """Store the unread end of the transcript, and a reply or a summary that only the input has."""
        state = self._state
        if self._transcript is not None and not self._transcript.exists():
            return  # the user told the host to keep no record
        for events, position in self._unread(wait_for_results=True):
            if events:
                state.last_reply = events[-1].stand_in
                self._is_scripted = events[-1].is_scripted
            was_compacted = any(event.type == COMPACTION for event in events)
            if was_compacted and not self._host.hook_protocol.starts_again_after_compaction:
                state.briefing_due = "compact"
            longest = self._longest_to_try(events)
            self._send(events, longest)
            state.read_to = position
            if longest == math.inf:  # otherwise the long texts that follow are not tried either
                state.tries = 0
            self._save()
        self._clear_screened_visits()
        if not (state.progress.is_learning or (state.read_to.checkpoint or {}).get("is_learning")):
            self._send([reply for reply in self._reply() if reply.source != state.last_reply])
        if not (self._host.transcript_reader or state.was_ever_off):
            self._send(self._summary())

    # Keeping things out

    def watch(self, action: Action, payload: dict[str, Any], folder: Path, cwd: Path) -> None:
        """Let the screen see a prompt or a tool's call at once, before the agent can act on it."""
        prompts = self._prompt(self._input.prompt or "") if action in PROMPT_ACTIONS else []
        event = prompts[0] if prompts else unstored.carrier(self._input.session_id, None)
        event.folder, event.unstored = str(cwd), [_unstored_in(payload)] if action == "tool" else []
        is_off = not self._settings.hooks or self._screen.markers.cover(str(folder))
        call = ToolEvent(payload) if action == "tool" and not is_off else None
        changed = call.files if call and call.changes_files else []
        self._screen.watch(action, event, self._destination.placer, changed, is_off=is_off)

    def is_off_the_record(self, action: Action, folder: Path) -> bool:
        """Return whether the hooks are off here, and keep what was said while they were out of the store."""
        self._note_old_opt_outs(action)
        state, screen = self._state, self._screen
        is_marked = screen.markers.cover(str(folder))
        is_off = is_marked or not self._settings.hooks
        if action not in SESSION_ACTIONS:
            return is_off
        if is_off:
            state.was_marked = is_marked
            self._keep_off_the_record(stay_off=True, is_prompt=action in PROMPT_ACTIONS)
            return True
        if state.is_off_the_record and (action not in STORING_ACTIONS or state.has_private_prompt):
            # What was said since the last event is still from before the opt-out ended.
            self._keep_off_the_record(stay_off=False, is_prompt=False)
        if action in STORING_ACTIONS or not screen.markers.cover(self._input.cwd):
            return False
        # The session has moved there. The screen tells which of the events to store were there.
        screen.keep_out(self._prompt(self._input.prompt or ""), is_marked=True, by_text=True)
        return True

    def may_look_up(self, place: Path, *, is_sent: bool) -> bool:
        """Return False in an opted-out place, or if a query that is sent may repeat what was kept out."""
        return not (self._screen.markers.cover(str(place)) or (is_sent and self._screen.has_kept_out()))

    def keep_tool_out(self, tool: ToolEvent, folder: Path) -> None:
        """Let the screen hear a call that was made off the record, if no transcript will have it."""
        if not self._host.transcript_reader:
            self._screen.keep_rest_of_exchange_out()
            self._screen.keep_out(self._tool_events(tool, folder), is_marked=self._settings.hooks)

    def _keep_off_the_record(self, *, stay_off: bool, is_prompt: bool) -> None:
        """Enter all that is new in a ledger, so that it is never stored, whoever reads it later."""
        state, prompt = self._state, self._prompt(self._input.prompt or "")
        # The input may carry text that the transcript does not have yet.
        carried = self._reply() + (prompt if is_prompt else [])
        self._screen.keep_out(carried, is_marked=state.was_marked, by_text=True)

        state.is_off_the_record = state.was_ever_off = True
        if stay_off:  # otherwise a repeat of this event must find it as it was
            state.has_private_prompt = is_prompt
        self._save()
        for events, position in self._unread(wait_for_results=False):
            self._check_deadline()
            if not stay_off and prompt and events and events[-1].content == prompt[0].content:
                self._screen.keep_out(events[:-1], is_marked=state.was_marked)
                break  # the host has already written the prompt that is on the record
            self._screen.keep_out(events, is_marked=state.was_marked)
            state.read_to = position
            self._save()
        self._clear_screened_visits()
        if not stay_off:
            state.is_off_the_record = state.has_private_prompt = False
            self._save()

    def _clear_screened_visits(self) -> None:
        """Clear the pending visits, unless a call that the transcript has is still to be read."""
        transcript = self._transcript
        if not (
            transcript and transcript.is_file() and transcript.stat().st_size > self._state.read_to.offset
        ):
            self._screen.pending_visits.clear()

    def _note_old_opt_outs(self, action: Action) -> None:
        """Read what version 0.1 noted of this session, or of the one that it is a fork of."""
        if self._transcript is None or self._host.id != "claude-code":
            return
        if old_opt_outs.state_in(self._state_file.path):
            self._destination.note_old_opt_outs([self._transcript])
            return
        is_first_read = action in STORING_ACTIONS and not self._state.read_to.offset
        if is_first_read and (originals := old_opt_outs.originals_of(self._transcript, self._settings)):
            self._destination.note_old_opt_outs(originals)

    def _longest_to_try(self, events: list[Event]) -> float:
        """Count a try at long texts. On a machine that is too slow for them, they must not block the rest."""
        long_texts = sum(len(event.content) > LONG_TEXT for event in events)
        if not long_texts:
            return math.inf
        self._state.tries += 1
        self._save()
        if self._state.tries <= MOST_TRIES:
            return math.inf
        self._destination.report(
            ["A text was too long to store in time. `trinitas learn` stores it."] * long_texts
        )
        return LONG_TEXT

    def _send(self, events: list[Event], longest: float = math.inf) -> None:
        self._check_deadline()
        self._state.progress.note_events(events)
        self._destination.overhear(events)
        self.uptake.hear(events)
        kept = self._secrets.masked(events, self._screen.passed)
        self._check_deadline()
        self._destination.send([one for one in kept if len(one.content) <= longest], self._screen.repeats)

    def _save(self) -> None:
        self._check_deadline()
        self._state_file.save()

    def _new_reader(self) -> TranscriptReader:
        assert self._host.transcript_reader
        reader = self._host.transcript_reader(self._input.session_id, self._input.cwd)
        reader.path, reader.has_had_a_start_event = self._transcript, self._state.progress.has_started
        return reader

    def _unread(self, *, wait_for_results: bool) -> Iterator[tuple[list[Event], Position]]:
        """Yield the transcript's new events in parts, each with the position to go on from."""
        if self._host.transcript_reader is None:
            return
        reader, start = self._new_reader(), self._state.read_to
        if self._input.entries is not None:
            yield self._events_in(reader.read(json_values.numbered(self._input.entries))), start
        elif self._transcript is not None:
            parts = transcript_tail.read(reader, self._transcript, start, wait_for_results=wait_for_results)
            for items, position in parts:
                yield self._events_in(items), position

    def _events_in(self, items: Iterable[tuple[str, Read]]) -> list[Event]:
        """Return the events among what a reader gave, and report the entries that it could not read."""
        read = [item for _, item in items]
        where = f"An entry of {self._transcript or self._host.name}"
        report = Report()
        for item in read:
            if isinstance(item, json_values.Problem):
                report.fail(where, item.cause)
        if not self._state.is_off_the_record:  # a cause may quote the entry
            self._destination.report(report.failures)
        events = [item for item in read if isinstance(item, Event)]
        if self._screen.markers.cover(self._input.cwd):  # for entries that name no folder
            for event in events:
                event.folder = event.folder or self._input.cwd
        return events

    # Each of these returns the event for a text in the hook's input, or none if that is empty.

    def _prompt(self, prompt: str) -> list[Event]:
        text = prompts.in_hook_input(prompt)
        public = private_sections.strip(text)  # a short secret could be guessed from a digest
        name = f"{self._input.session_id} {self._input.prompt_id or self._input.call_id} {public}"
        return self._carried(sources.foreign("prompt", name).hex(), "user", text)

    def _reply(self) -> list[Event]:
        text = without_injections(self._input.last_assistant_message or "")
        return self._carried(reply_stand_in(self._input.session_id, text), "assistant", text)

    def _summary(self) -> list[Event]:
        text = masking.shortened(without_injections(self._input.summary or ""), LONGEST_TEXT)
        source = sources.foreign(COMPACTION, f"{self._input.session_id} {private_sections.strip(text)}")
        return self._carried(source.hex(), "", text, COMPACTION)

    def _carried(self, source: str, role: str, text: str, type: str = "turn") -> list[Event]:
        if not text:
            return []
        at = Entry(
            self._host.id, "", self._input.session_id, folder=self._input.cwd, is_scripted=self._is_scripted
        )
        return [replace(at.event(role, text, type=type), source=source, stand_in=None)]


def _unstored_in(payload: dict[str, Any]) -> Unstored:
    # Cursor names the command's own folder beside the tool's input.
    return unstored.in_entry(payload | {"args": {"cwd": payload.get("cwd")}})
