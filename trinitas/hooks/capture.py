"""Capture what a session has said and done since the last hook, or keep it off the record.

Events come from the unread end of the transcript, and from the hook's own input where no transcript has them.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from trinitas import environment, times
from trinitas.events import opt_out
from trinitas.events.event import Event, reply_stand_in
from trinitas.events.readers.activity_log import LONGEST_TEXT, ActivityLog
from trinitas.events.readers.base import Entry, Read, message_text, without_injections
from trinitas.events.report import Report
from trinitas.files import json_values
from trinitas.git import project
from trinitas.hooks import transcript_tail
from trinitas.hooks.destination import Destination
from trinitas.hooks.state import Position, StateFile
from trinitas.hooks.tool_events import ToolEvent
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import PROMPT_ACTIONS, SESSION_ACTIONS, STORING_ACTIONS, Action, HookInput
from trinitas.memory import transcripts
from trinitas.records import COMPACTION
from trinitas.redaction import masking
from trinitas.settings import Settings
from trinitas.store import sources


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
        self._transcript = None
        if host.transcript_reader and hook_input.transcript_path:
            self._transcript = environment.absolute(hook_input.transcript_path)
        if not settings.read_only and (self._transcript or not host.transcript_reader):
            transcripts.note(settings, host, hook_input.session_id, self._transcript)

    def drain_spool(self) -> None:
        """Store what earlier hooks had to spool, for a short while."""
        self._destination.drain_spool()

    def store_prompt(self, prompt: str) -> None:
        """Store the input's prompt, if no transcript will have it."""
        if self._transcript is None and self._input.entries is None and not self._input.is_unrecorded:
            self._send(self._prompt(prompt))

    def store_tool(self, tool: ToolEvent, folder: Path) -> None:
        """Store a command or a change, if no transcript will have it. A subagent's steps are left out."""
        is_private = self._state.is_off_the_record and self._state.has_private_prompt
        if self._host.transcript_reader or self._input.agent_id or is_private or not tool.is_work():
            return
        log = ActivityLog()
        at = Entry(self._host.id, self._input.call_id, self._input.session_id, folder=str(folder))
        if tool.command:
            command, output = without_injections(tool.command), without_injections(tool.output)
            log.ran(at, command, "", output, failed=tool.failed, call=tool.arguments)
        else:
            folders = self._destination.placer.folders
            for number, name in enumerate(tool.files):
                if found := folders.file(name, str(folder), anywhere=True):
                    log.touched(at.keyed(f"{at.key}/{number}"), *found, changed=True)
        self._send(log.take())

    def store_new_events(self) -> None:
        """Store the unread end of the transcript, and a reply or a summary that only the input has."""
        state = self._state
        if self._transcript is not None and not self._transcript.exists():
            return  # the user told the host to keep no record
        for events, position in self._unread(wait_for_results=True):
            if events:
                state.last_reply = events[-1].stand_in
            was_compacted = any(event.type == COMPACTION for event in events)
            if was_compacted and not self._host.hook_protocol.starts_again_after_compaction:
                state.briefing_due = "compact"
            self._send(events)
            state.read_to = position
            self._save()
        self._send([reply for reply in self._reply() if reply.source != state.last_reply])
        if not (self._host.transcript_reader or state.was_ever_off):  # a summary may quote anything
            self._send(self._summary())

    def is_off_the_record(self, action: Action, folder: Path) -> bool:
        """Return whether the hooks are off here, and keep what was said while they were out of the store."""
        is_marked = opt_out.is_marked(folder, project.around(str(folder)))
        is_off = is_marked or not self._settings.hooks
        if action not in SESSION_ACTIONS:
            return is_off
        ends_opt_out = action not in STORING_ACTIONS or self._state.has_private_prompt
        if is_off:
            self._state.was_marked = is_marked
            self._keep_off_the_record(stay_off=True, is_prompt=action in PROMPT_ACTIONS)
        elif self._state.is_off_the_record and ends_opt_out:
            # What was said since the last event is still from before the opt-out ended.
            self._keep_off_the_record(stay_off=False, is_prompt=False)
        return is_off

    def _keep_off_the_record(self, *, stay_off: bool, is_prompt: bool) -> None:
        """Enter all that is new in a ledger, so that it is never stored, whoever reads it later."""
        state = self._state
        ledger_of = opt_out.Ledger.of_marked if state.was_marked else opt_out.Ledger.of_hooks_off
        ledger = ledger_of(self._settings)
        # The input may carry text that the transcript does not have yet.
        ledger.add_texts(self._reply() + (self._prompt(self._input.prompt or "") if is_prompt else []))

        state.is_off_the_record = state.was_ever_off = True
        if stay_off:  # otherwise a repeat of this event must find it as it was
            state.has_private_prompt = is_prompt
        self._save()
        for events, position in self._unread(wait_for_results=False):
            self._check_deadline()
            ledger.add(events)
            state.read_to = position
            self._save()
        if not stay_off:
            state.is_off_the_record = state.has_private_prompt = False
            self._save()

    def _send(self, events: list[Event]) -> None:
        self._check_deadline()
        self._destination.send(events)

    def _save(self) -> None:
        self._check_deadline()
        self._state_file.save()

    def _unread(self, *, wait_for_results: bool) -> Iterator[tuple[list[Event], Position]]:
        """Yield the transcript's new events in parts, each with the position to go on from."""
        if self._host.transcript_reader is None:
            return
        reader, start = (
            self._host.transcript_reader(self._input.session_id, self._input.cwd),
            self._state.read_to,
        )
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
        return [item for item in read if isinstance(item, Event)]

    # Each of these returns the event for a text in the hook's input, or none if that is empty.

    def _prompt(self, prompt: str) -> list[Event]:
        text = message_text("user", prompt)
        name = f"{self._input.session_id} {self._input.prompt_id or self._input.call_id} {text}"
        return self._carried(sources.foreign("prompt", name).hex(), "user", text)

    def _reply(self) -> list[Event]:
        text = without_injections(self._input.last_assistant_message or "")
        return self._carried(reply_stand_in(self._input.session_id, text), "assistant", text)

    def _summary(self) -> list[Event]:
        text = masking.shortened(without_injections(self._input.summary or ""), LONGEST_TEXT)
        source = sources.foreign(COMPACTION, f"{self._input.session_id} {text}")
        return self._carried(source.hex(), "", text, COMPACTION)

    def _carried(self, source: str, role: str, text: str, type: str = "turn") -> list[Event]:
        if not text:
            return []
        now, session_id = times.iso(times.now()), self._input.session_id
        return [Event(source, role, text, now, type, session_id=session_id, origin=self._host.id)]
