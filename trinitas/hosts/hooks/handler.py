"""Answer one event from a host: inject memories, or store what was said.

`turns` is imported only where it is used, because most prompts do not need it and the user is waiting.
"""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

from trinitas.hosts import known
from trinitas.hosts.hooks import PROJECT_HOOK_ARGUMENTS, context, hooks_folder
from trinitas.hosts.hooks.backends import Backend, LocalStore, TeamServer
from trinitas.hosts.hooks.recorder import Recorder
from trinitas.hosts.hooks.spool import Spool, SpooledTurns
from trinitas.hosts.hooks.state import START, SessionState, delete_old_states
from trinitas.hosts.sessions import Turn
from trinitas.memory import project
from trinitas.results.budget import Json
from trinitas.settings import Settings

OPT_OUT_FILE = ".trinitas-no-hooks"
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
        if self._is_opted_out():
            self._skip_transcript(stay_off=True)
            return ""
        action = self._host.hook_protocol.actions.get(self._event.hook_event_name)
        if action == "store":
            self._store_new_turns()
            return ""
        if self._state.is_off_the_record:
            self._skip_transcript(stay_off=False)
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

    def _is_opted_out(self) -> bool:
        if not self._settings.hooks:
            return True
        folders = [self._folder, *self._folder.parents]
        if self._project:
            folders.append(self._project.main_root)
        return any((folder / OPT_OUT_FILE).exists() for folder in folders)

    def _skip_transcript(self, *, stay_off: bool) -> None:
        """Mark the whole transcript as read, so that what was said with hooks off is never stored."""
        from trinitas.hosts.hooks import turns

        path = self._transcript_path()
        with contextlib.suppress(OSError):
            self._state.read_to = turns.end_position(path) if path else START
        self._state.is_off_the_record = stay_off
        self._state.save(self._state_file)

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
        return self._backend.reminders(prompt[:MAX_PROMPT_LENGTH], self._state.seen)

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
        if path is not None:
            if not path.exists():  # the user told the host to keep no record
                return
            for batch, position in turns.from_transcript(self._host, path, session_id, state.read_to):
                self._record(batch)
                state.read_to = position
                if batch:
                    state.last_reply = batch[-1].stand_in
                state.save(self._state_file)
        # The event can carry a reply that the transcript does not have yet.
        reply = turns.from_reply(session_id, self._event.last_assistant_message)
        self._record([turn for turn in reply if turn.source != state.last_reply])

    def _record(self, turns: list[Turn]) -> None:
        batch = SpooledTurns(self._event.session_id, turns, self._host.id, self._ns, self._place)
        self._recorder.record(batch)


def _is_bare_slash_command(prompt: str) -> bool:
    return prompt.startswith("/") and " " not in prompt


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
