"""Store what a session has said and done since the last event, or keep it off the record.

`turns` is imported only where it is used, because most prompts do not need it and the user is waiting.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trinitas.exchange import opt_out
from trinitas.hooks.state import Position, SessionState
from trinitas.hooks.tool_events import ToolEvent
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import HookInput
from trinitas.memory.spool import Turn
from trinitas.records import COMPACTION
from trinitas.settings import Settings

if TYPE_CHECKING:
    from trinitas.exchange.items import ImportedRecord


class Listener:
    """Reads one event and its transcript. It saves `state` after each step, since a hook may be cut off."""

    def __init__(
        self,
        host: Host,
        event: HookInput,
        settings: Settings,
        state: SessionState,
        state_file: Path,
        record: Callable[[list[Turn]], object],
    ) -> None:
        self._host, self._event, self._settings = host, event, settings
        self._state, self._state_file = state, state_file
        self._record = record
        self._transcript = None
        if host.hooks_read_transcripts and event.transcript_path:
            self._transcript = Path(event.transcript_path).expanduser()

    def store_prompt(self, prompt: str) -> None:
        """Store an event's prompt, if no transcript will have it."""
        if self._transcript is None and self._event.entries is None and not self._event.is_unrecorded:
            from trinitas.hooks import turns

            self._record(turns.from_prompt(self._event.session_id, prompt, self._event.prompt_id))

    def store_tool(self, tool: ToolEvent, folder: Path, root: Path) -> None:
        """Store a command or a change, if no transcript will have it. A subagent's steps are left out."""
        is_private = self._state.is_off_the_record and self._state.has_private_prompt
        if self._host.hooks_read_transcripts or self._event.agent_id or is_private:
            return
        if tool.is_work():
            from trinitas.hooks import turns

            self._record(turns.from_tool(tool, self._event.session_id, str(folder), str(root)))

    def store_new_events(self) -> None:
        """Store the unread end of the transcript, and a reply or a summary that only the event has."""
        from trinitas.hooks import turns

        session_id, state = self._event.session_id, self._state
        if self._transcript is not None and not self._transcript.exists():
            return  # the user told the host to keep no record
        ledgers = [opt_out.Ledger.of_marked(self._settings), opt_out.Ledger.of_hooks_off(self._settings)]
        ledgers = [ledger for ledger in ledgers if not ledger.is_empty()]
        for batch, position in self._unread(wait_for_results=True):
            if batch:
                stand_in = batch[-1].stand_in
                state.last_reply = stand_in.hex() if stand_in else None
            was_compacted = any(one.record.type == COMPACTION for one in batch)
            if was_compacted and not self._host.hook_protocol.starts_again_after_compaction:
                state.briefing_due = "compact"
            allowed = [one for one in batch if not any(ledger.has(one) for ledger in ledgers)]
            self._record(list(map(turns.as_turn, allowed)))
            state.read_to = position
            state.save(self._state_file)
        for reply in turns.from_reply(session_id, self._event.last_assistant_message):
            name = opt_out.name_of_text(session_id, reply.role, reply.content)
            if reply.source != state.last_reply and not any(ledger.has_any([name]) for ledger in ledgers):
                self._record([reply])
        if not (self._host.hooks_read_transcripts or state.was_ever_off):  # a summary may quote anything
            self._record(turns.from_summary(session_id, self._event.summary))

    def keep_off_the_record(self, *, stay_off: bool, is_prompt: bool) -> None:
        """Enter all that is new in a ledger, so that it is never stored, whoever reads it later."""
        from trinitas.hooks import turns

        event, state = self._event, self._state
        ledger_of = opt_out.Ledger.of_marked if state.was_marked else opt_out.Ledger.of_hooks_off
        ledger = ledger_of(self._settings)
        # The event may carry text that the transcript does not have yet.
        carried = turns.from_reply(event.session_id, event.last_assistant_message)
        if is_prompt and event.prompt:
            carried += turns.from_prompt(event.session_id, event.prompt, event.prompt_id)
        ledger.add(opt_out.name_of_text(event.session_id, turn.role, turn.content) for turn in carried)

        state.is_off_the_record = state.was_ever_off = True
        state.has_private_prompt = is_prompt
        state.save(self._state_file)
        for batch, position in self._unread(wait_for_results=False):
            ledger.add(name for imported in batch for name in opt_out.names_of(imported))
            state.read_to = position
            state.save(self._state_file)
        if not stay_off:
            state.is_off_the_record = False
            state.save(self._state_file)

    def _unread(self, *, wait_for_results: bool) -> Iterator[tuple[list["ImportedRecord"], Position]]:
        """Yield the transcript's new records in batches, each with the position to go on from."""
        from trinitas.exchange.formats.transcripts import Transcript
        from trinitas.hooks import turns

        event, start = self._event, self._state.read_to
        if not self._host.hooks_read_transcripts:
            return
        transcript = Transcript(self._host, event.session_id, event.cwd)
        if event.entries is not None:
            yield turns.from_entries(transcript, event.entries), start
        elif self._transcript is not None:
            yield from turns.from_transcript(
                transcript, self._transcript, start, wait_for_results=wait_for_results
            )
