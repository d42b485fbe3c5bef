"""Answer one event from a host: inject memories, or store what was said.

`turns` is imported only where it is used, because most prompts do not need it and the user is waiting.
"""

import hashlib
import os
from pathlib import Path
from typing import Any

from trinitas.exchange import opt_out
from trinitas.hosts import known
from trinitas.hosts.hooks import PROJECT_HOOK_ARGUMENTS, context, hooks_folder
from trinitas.hosts.hooks.backends import Backend, LocalStore, TeamServer
from trinitas.hosts.hooks.recorder import Recorder
from trinitas.hosts.hooks.state import SessionState, delete_old_states
from trinitas.memory import project, writing
from trinitas.memory.spool import Spool, SpooledTurns, Turn
from trinitas.results.budget import Json
from trinitas.settings import Settings

MAX_PROMPT_LENGTH = 4000


class Hook:
    """One run of `trinitas hook`."""

    def __init__(self, payload: dict[str, Any], options: dict[str, str]) -> None:
        """`payload` is the host's input, and `options` maps each flag, such as `--db`, to its value."""
        db, url = options.get("--db"), options.get("--url")
        self._is_project_hook = "--scope" in options
        self._host = known.get(options.get("--host", known.DEFAULT_ID))
        self._event = self._host.hook_protocol.parse_event(payload)
        self._settings = settings = Settings.load(db=db)

        self._folder = Path(os.environ.get("CLAUDE_PROJECT_DIR") or self._event.cwd or os.curdir).absolute()
        os.environ["CLAUDE_PROJECT_DIR"] = str(self._folder)  # the store finds its project by this too
        self._project = project.current()
        self._ns = settings.ns or (self._project.name if self._project else None)
        # Folders outside any project share a namespace, and this keeps their sessions apart.
        self._place = None if self._ns else _digest(str(self._folder))

        self._backend: Backend
        if url:
            self._backend = TeamServer(url, settings, self._project, self._place)
            spool = Spool(settings, f"{url} {self._ns}")
        else:
            self._backend = LocalStore(db, self._host.id, self._place)
            spool = Spool(settings)
        self._recorder = Recorder(self._backend, spool, settings)

        state_name = _digest(f"{url or settings.db} {self._event.session_id}")
        self._state_file = hooks_folder(settings) / f"{state_name}.json"
        self._state = SessionState.load(self._state_file)

    def answer(self) -> str:
        """Handle the event, and return what to print."""
        if self._is_replaced_by_project_hook():
            return ""
        action = self._host.hook_protocol.actions.get(self._event.hook_event_name)
        is_marked = opt_out.is_marked(self._folder, self._project)
        if is_marked or not self._settings.hooks:
            self._state.was_marked = is_marked
            self._keep_off_the_record(stay_off=True, is_prompt=action == "remind")
            return ""
        # What was said since the last event may still be from before the opt-out ended.
        if self._state.is_off_the_record and (action != "store" or self._state.has_private_prompt):
            self._keep_off_the_record(stay_off=False, is_prompt=False)
        if action == "store":
            self._store_new_turns()
        if action == "brief":
            return self._inject(self._on_session_start())
        if action == "remind":
            return self._inject(self._on_prompt())
        return ""

    def _is_replaced_by_project_hook(self) -> bool:
        """Return whether this is the user's hook, in a project that has its own.

        Hosts run both, and the two may write to different stores.
        """
        hooks_file = self._host.project_paths.hooks
        if self._is_project_hook or hooks_file is None:
            return False
        try:
            config = (self._folder / hooks_file).read_bytes()
        except OSError:
            return False
        return PROJECT_HOOK_ARGUMENTS.encode() in config and b"trinitas" in config

    def _keep_off_the_record(self, *, stay_off: bool, is_prompt: bool) -> None:
        """Enter all that is new in a ledger, so that it is never stored, whoever reads it later."""
        from trinitas.hosts.hooks import turns

        event, state, path = self._event, self._state, self._transcript_path()
        ledger_of = opt_out.Ledger.of_marked if state.was_marked else opt_out.Ledger.of_hooks_off
        ledger = ledger_of(self._settings)
        # The event may carry text that the transcript does not have yet.
        carried = turns.from_reply(event.session_id, event.last_assistant_message)
        if is_prompt and event.prompt:
            carried += turns.from_prompt(event.session_id, event.prompt, event.prompt_id)
        ledger.add(opt_out.name_of_text(event.session_id, turn.role, turn.content) for turn in carried)

        state.is_off_the_record, state.has_private_prompt = True, is_prompt
        state.save(self._state_file)
        if path is not None:
            for batch, position in turns.from_transcript(self._host, path, event.session_id, state.read_to):
                ledger.add(name for imported in batch for name in opt_out.names_of(imported))
                state.read_to = position
                state.save(self._state_file)
        if not stay_off:
            state.is_off_the_record = False
            state.save(self._state_file)

    def _transcript_path(self) -> Path | None:
        """Return the transcript's path, or None if a hook cannot read this host's format."""
        reader = self._host.transcript_reader
        if reader is None or not reader.can_resume or not self._event.transcript_path:
            return None
        return Path(self._event.transcript_path).expanduser()

    def _on_session_start(self) -> list[Json]:
        """Return the briefing."""
        self._recorder.drain_spool()
        delete_old_states(self._state_file.parent)
        briefing = self._backend.briefing(self._state.seen)
        if self._event.source != "resume":
            return briefing
        # A resumed session still has what was injected before, and needs no summary of itself.
        excluded = {*self._state.seen, self._event.session_id}
        return [item for item in briefing if excluded.isdisjoint((item["id"], item.get("session_id")))]

    def _on_prompt(self) -> list[Json]:
        """Return the memories that match the prompt. Store the prompt too, if no transcript will have it."""
        prompt = self._event.prompt
        if not prompt or _is_bare_slash_command(prompt):
            return []
        if self._transcript_path() is None:
            from trinitas.hosts.hooks import turns

            self._record(turns.from_prompt(self._event.session_id, prompt, self._event.prompt_id))
        return self._backend.reminders(writing.shortened(prompt, MAX_PROMPT_LENGTH), self._state.seen)

    def _inject(self, memories: list[Json]) -> str:
        """Return the output that shows memories to the model, and note which ones it has seen."""
        protocol = self._host.hook_protocol
        text, ids = context.render(memories, protocol.max_context_length)
        if not ids:
            return ""
        self._state.seen += ids
        self._state.save(self._state_file)
        return protocol.format_output(self._event, text)

    def _store_new_turns(self) -> None:
        from trinitas.hosts.hooks import turns

        self._recorder.drain_spool()
        session_id, state, path = self._event.session_id, self._state, self._transcript_path()
        ledgers = [opt_out.Ledger.of_marked(self._settings), opt_out.Ledger.of_hooks_off(self._settings)]
        ledgers = [ledger for ledger in ledgers if not ledger.is_empty()]
        if path is not None:
            if not path.exists():  # the user told the host to keep no record
                return
            for batch, position in turns.from_transcript(self._host, path, session_id, state.read_to):
                if batch:
                    stand_in = batch[-1].stand_in
                    state.last_reply = stand_in.hex() if stand_in else None
                allowed = [one for one in batch if not any(ledger.has(one) for ledger in ledgers)]
                self._record(list(map(turns.as_turn, allowed)))
                state.read_to = position
                state.save(self._state_file)
        # The event can carry a reply that the transcript does not have yet.
        for reply in turns.from_reply(session_id, self._event.last_assistant_message):
            name = opt_out.name_of_text(session_id, reply.role, reply.content)
            if reply.source != state.last_reply and not any(ledger.has_any([name]) for ledger in ledgers):
                self._record([reply])

    def _record(self, turns: list[Turn]) -> None:
        batch = SpooledTurns(self._event.session_id, turns, self._host.id, self._ns, self._place)
        self._recorder.record(batch)


def _is_bare_slash_command(prompt: str) -> bool:
    return prompt.startswith("/") and " " not in prompt


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
