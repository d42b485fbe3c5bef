"""Answer one event from a host: `listening.py` stores what happened, and `speaking.py` says what helps."""

import contextlib
import os
from pathlib import Path
from typing import Any

from trinitas import times
from trinitas.exchange import opt_out
from trinitas.files.private_files import open_private
from trinitas.hosts import known
from trinitas.hosts.hooks import fast_path, injections
from trinitas.hosts.hooks.backends import Backend, LocalStore, TeamServer
from trinitas.hosts.hooks.listening import Listener
from trinitas.hosts.hooks.places import PROJECT_HOOK_ARGUMENTS, hooks_folder
from trinitas.hosts.hooks.recorder import Recorder
from trinitas.hosts.hooks.speaking import Speaker, Speech
from trinitas.hosts.hooks.state import SessionState, delete_old_states
from trinitas.hosts.known.hook_protocol import Action
from trinitas.memory import project
from trinitas.memory.spool import Spool, SpooledTurns, Turn
from trinitas.results.budget import count_tokens
from trinitas.settings import Settings

_SESSION_ACTIONS = ("brief", "remind", "store")


class Hook:
    """One run of `trinitas hook`."""

    def __init__(self, payload: dict[str, Any], options: dict[str, str]) -> None:
        """`payload` is the host's input, and `options` maps each flag, such as `--db`, to its value."""
        self._payload, self._options = payload, options
        url = options.get("--url")
        self._host = known.get(options.get("--host", known.DEFAULT_ID))
        self._event = event = self._host.hook_protocol.parse_event(payload)
        self._settings = settings = Settings.load(db=options.get("--db"))

        self._folder = Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd or os.curdir).absolute()
        os.environ["CLAUDE_PROJECT_DIR"] = str(self._folder)  # the store finds its project by this too
        self._project = project.current()
        self._ns = settings.ns or (self._project.name if self._project else None)
        self._place = None if self._ns else project.place_of(str(self._folder))

        self._backend: Backend
        if url:
            self._backend = TeamServer(url, settings, self._project, self._place)
            spool = Spool(settings, f"{url} {self._ns}")
        else:
            self._backend = LocalStore(settings, self._host.id, self._folder, self._place)
            spool = Spool(settings)
        self._recorder = Recorder(self._backend, spool, settings)

        # A subagent has not heard what its parent was told, so it has a state of its own.
        self._action = self._host.hook_protocol.actions.get(event.hook_event_name)
        session = f"{url or settings.db} {event.session_id}"
        agent = (
            f"{session} {event.agent_id}"
            if event.agent_id and self._action not in _SESSION_ACTIONS
            else session
        )
        self._state_file = hooks_folder(settings) / f"{project.place_of(agent)}.json"
        self._log = hooks_folder(settings) / f"{project.place_of(session)}.injected"
        self._state = SessionState.load(self._state_file)
        self._listener = Listener(self._host, event, settings, self._state, self._state_file, self._record)

    def answer(self) -> str:
        """Handle the event, and return what to print."""
        action = self._action
        if action is None or self._is_replaced_by_project_hook() or self._is_off_the_record(action):
            return ""
        if action == "store":
            self._recorder.drain_spool()
            self._listener.store_new_events()
            return ""
        speech = self._speech(action)
        if action in _SESSION_ACTIONS or speech.text:
            self._state.save(self._state_file)
        if not speech.text:
            return ""
        self._note(speech)
        return self._host.hook_protocol.format_output(self._event, speech.text)

    def _speech(self, action: Action) -> Speech:
        event, root = self._event, self._project.root if self._project else self._folder
        speaker = Speaker(self._host, event, self._backend, self._state, root)
        file = fast_path.file_in(self._payload)
        if action == "brief":
            self._recorder.drain_spool()
            delete_old_states(self._state_file.parent)
            self._start_list_of_files(afresh=event.source != "resume")
            return speaker.at_session_start()
        if action == "brief subagent":
            return speaker.at_subagent_start()
        if action == "remind" and event.prompt and not _is_command(event.prompt):
            self._listener.store_prompt(event.prompt)
            return speaker.at_prompt(event.prompt)
        if action == "file" and file and self._is_new_file():
            return speaker.at_file(file)
        if action == "failure" and event.error and not self._payload.get("is_interrupt"):
            return speaker.at_failure(event.error)
        return Speech()

    def _is_replaced_by_project_hook(self) -> bool:
        """Return whether this is the user's hook, in a project that has its own.

        Hosts run both, and the two may write to different stores.
        """
        hooks_file = self._host.project_paths.hooks
        if "--scope" in self._options or hooks_file is None:
            return False
        try:
            config = (self._folder / hooks_file).read_bytes()
        except OSError:
            return False
        return PROJECT_HOOK_ARGUMENTS.encode() in config and b"trinitas" in config

    def _is_off_the_record(self, action: Action) -> bool:
        """Return whether the hooks are off here, and keep what was said while they were out of the store."""
        is_marked = opt_out.is_marked(self._folder, self._project)
        is_off = is_marked or not self._settings.hooks
        if action not in _SESSION_ACTIONS:
            return is_off
        if is_off:
            self._state.was_marked = is_marked
            self._listener.keep_off_the_record(stay_off=True, is_prompt=action == "remind")
        elif self._state.is_off_the_record and (action != "store" or self._state.has_private_prompt):
            # What was said since the last event is still from before the opt-out ended.
            self._listener.keep_off_the_record(stay_off=False, is_prompt=False)
        return is_off

    def _start_list_of_files(self, *, afresh: bool) -> Path:
        """Return the list that `fast_path.py` reads, which is made if need be."""
        path = Path(fast_path.files_list(self._settings.home, self._payload, self._options))
        if afresh or not path.exists():
            database = "" if "--url" in self._options else self._settings.db_path
            with contextlib.suppress(OSError), open(path, "w", encoding="utf-8", opener=open_private) as file:
                print(database, file=file)
        return path

    def _is_new_file(self) -> bool:
        """Return whether the agent meets the event's file for the first time, and note that it has."""
        path, line = self._start_list_of_files(afresh=False), fast_path.line_for(self._payload)
        with contextlib.suppress(OSError), path.open("r+", encoding="utf-8") as file:
            if line in file.read().splitlines():
                return False
        with contextlib.suppress(OSError), path.open("a", encoding="utf-8") as file:
            print(line, file=file)
        return True

    def _note(self, speech: Speech) -> None:
        event = self._event
        injection = injections.Injection(
            time=times.iso(times.now()),
            session_id=event.session_id,
            event=event.hook_event_name,
            tokens=count_tokens(speech.text),
            reasons=[(item["id"], item.get("why", "")) for item in speech.items],
            ns=self._ns,
            agent_id=event.agent_id,
            asked_to_capture=speech.asks_to_capture,
        )
        injections.append(self._log, injection)

    def _record(self, turns: list[Turn]) -> None:
        self._recorder.record(
            SpooledTurns(self._event.session_id, turns, self._host.id, self._ns, self._place)
        )


def _is_command(prompt: str) -> bool:
    """Return whether a prompt is for the host or the shell, and asks the agent nothing."""
    return prompt.startswith("<bash-input>") or (prompt.startswith("/") and " " not in prompt)
