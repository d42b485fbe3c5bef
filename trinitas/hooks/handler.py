"""Answer one event from a host: `capture.py` stores what happened, and `speaking.py` says what helps."""

import contextlib
import itertools
import os
from pathlib import Path
from typing import Any

import msgspec

from trinitas import hosts, times
from trinitas.events import opt_out
from trinitas.events.spool import Spool
from trinitas.files.private_files import open_private
from trinitas.git import project
from trinitas.hooks import callers, fast_path, injections, precedence
from trinitas.hooks.backends import Backend, LocalStore, TeamServer
from trinitas.hooks.capture import Capture, Destination
from trinitas.hooks.places import hooks_folder, last_run_file
from trinitas.hooks.speaking import Speaker, Speech
from trinitas.hooks.state import SessionState, delete_old_states
from trinitas.hooks.tool_events import ToolEvent
from trinitas.hosts.hook_protocol import Action, HookInput
from trinitas.results.budget import count_tokens
from trinitas.settings import Settings

_SESSION_ACTIONS = ("brief", "remind", "prompt", "store", "compact")
_PROMPT_ACTIONS = ("remind", "prompt")
_STORING_ACTIONS = ("store", "compact")
MOST_FILES_TOLD = 3
"""Of those that one call of a tool is about."""


class Hook:
    """One run of `trinitas hook`."""

    def __init__(self, payload: dict[str, Any], options: dict[str, str]) -> None:
        """`payload` is the host's input, and `options` maps each flag, such as `--db`, to its value."""
        self._payload, self._options = payload, options
        url = options.get("--url")
        self._host = hosts.get(callers.caller(payload, options))
        self._event = event = self._host.hook_protocol.parse_event(payload)
        self._settings = settings = Settings.load(db=options.get("--db"))

        variable = self._host.hook_protocol.project_variable
        named_folder = os.environ.get(variable) if variable else None
        self._folder = Path(named_folder or event.cwd or os.curdir).absolute()
        os.environ["CLAUDE_PROJECT_DIR"] = str(self._folder)  # the store finds its project by this too
        self._project = project.current()
        self._root = self._project.root if self._project else self._folder
        self._ns = settings.ns or (self._project.name if self._project else None)
        self._place = None if self._ns else project.place_of(str(self._folder))

        self._backend: Backend
        if url:
            self._backend = TeamServer(url, settings, self._project, self._place)
            spool = Spool(settings, f"{url} {self._ns}")
        else:
            self._backend = LocalStore(settings, self._host.id, self._folder, self._place)
            spool = Spool(settings)
        destination = Destination(self._backend, spool, settings, self._project, self._ns, self._place)

        self._action = self._host.hook_protocol.action_for(event)
        session = f"{url or settings.db} {event.session_id}"
        # A subagent has not heard what its parent was told, so it has a state of its own.
        is_subagent = event.agent_id and self._action not in _SESSION_ACTIONS
        agent = f"{session} {event.agent_id}" if is_subagent else session
        self._state_file = hooks_folder(settings) / f"{project.place_of(agent)}.json"
        self._log = hooks_folder(settings) / f"{project.place_of(session)}.injected"
        self._state = SessionState.load(self._state_file)
        self._capture = Capture(self._host, event, settings, self._state, self._state_file, destination)

    def answer(self) -> str:
        """Handle the event, and return what to print."""
        action = self._action
        if action is None or not precedence.is_chosen(self._host, self._options, self._folder, self._root):
            return ""
        if action in _SESSION_ACTIONS:
            self._note_run()
        if self._is_off_the_record(action):
            return ""
        if action in _STORING_ACTIONS:
            self._store(is_compaction=action == "compact")
            return ""
        speech = self._speech(action)
        if action in _SESSION_ACTIONS or speech.text:
            self._state.save(self._state_file)
        if not speech.text:
            return ""
        self._log_injection(speech)
        return self._host.hook_protocol.format_output(self._payload, speech.text)

    def _store(self, *, is_compaction: bool) -> None:
        self._capture.drain_spool()
        self._capture.store_new_events()
        if is_compaction:
            self._state.briefing_due = "compact"
            self._state.save(self._state_file)
        if self._state.briefing_due:  # without the list, the next file gets past `fast_path.py`
            self._list_of_files().unlink(missing_ok=True)

    def _speech(self, action: Action) -> Speech:
        event = self._event
        speaker = self._speaker(event)
        if action == "brief":
            self._capture.drain_spool()
            delete_old_states(self._state_file.parent)
            self._start_list_of_files(afresh=event.source != "resume")
            if self._host.hook_protocol.briefs_with_first_prompt:
                self._state.briefing_due = self._state.briefing_due or event.source or "startup"
                return Speech()
            return speaker.at_session_start()
        if action == "brief subagent":
            return speaker.at_subagent_start()
        if action == "tool":
            return self._about_tool(speaker)
        if not event.prompt or _is_command(event.prompt):
            return Speech()
        self._capture.store_prompt(event.prompt)
        if action == "prompt":
            return Speech()
        return _joined([self._late_briefing(), speaker.at_prompt(event.prompt)])

    def _about_tool(self, speaker: Speaker) -> Speech:
        tool = ToolEvent(self._payload)
        self._capture.store_tool(tool, Path(self._event.cwd or self._folder), self._root)
        speeches = [self._late_briefing()]
        if tool.shows_failure():
            speeches.append(speaker.at_failure(tool.output))
        else:
            new_files = filter(self._is_new_file, tool.files)
            speeches += map(speaker.at_file, itertools.islice(new_files, MOST_FILES_TOLD))
        return _joined(speeches)

    def _late_briefing(self) -> Speech:
        """Return the briefing if one is due that had to wait for a prompt or a tool."""
        source = self._state.briefing_due
        if not source:
            return Speech()
        speech = self._speaker(msgspec.structs.replace(self._event, source=source)).at_session_start()
        self._state.briefing_due = None
        self._state.save(self._state_file)
        return speech

    def _speaker(self, event: HookInput) -> Speaker:
        return Speaker(self._host, event, self._backend, self._state, self._root)

    def _is_off_the_record(self, action: Action) -> bool:
        """Return whether the hooks are off here, and keep what was said while they were out of the store."""
        is_marked = opt_out.is_marked(self._folder, self._project)
        is_off = is_marked or not self._settings.hooks
        if action not in _SESSION_ACTIONS:
            return is_off
        ends_opt_out = action not in _STORING_ACTIONS or self._state.has_private_prompt
        if is_off:
            self._state.was_marked = is_marked
            self._capture.keep_off_the_record(stay_off=True, is_prompt=action in _PROMPT_ACTIONS)
        elif self._state.is_off_the_record and ends_opt_out:
            # What was said since the last event is still from before the opt-out ended.
            self._capture.keep_off_the_record(stay_off=False, is_prompt=False)
        return is_off

    def _list_of_files(self) -> Path:
        return Path(fast_path.files_list(self._settings.home, self._payload, self._options))

    def _start_list_of_files(self, *, afresh: bool) -> Path:
        """Return the list that `fast_path.py` reads, which is made if need be."""
        path = self._list_of_files()
        if afresh or not path.exists():
            is_remote = "--url" in self._options or self._settings.uses_postgres
            database = "" if is_remote else self._settings.db_path
            with contextlib.suppress(OSError), open(path, "w", encoding="utf-8", opener=open_private) as file:
                print(database, file=file)
        return path

    def _is_new_file(self, name: str) -> bool:
        """Return whether the agent meets a file for the first time, and note that it has."""
        path, line = self._start_list_of_files(afresh=False), fast_path.line_for(self._payload, name)
        with contextlib.suppress(OSError):
            if line in path.read_text(encoding="utf-8").splitlines():
                return False
        with contextlib.suppress(OSError), path.open("a", encoding="utf-8") as file:
            print(line, file=file)
        return True

    def _note_run(self) -> None:
        """Touch the file that shows the doctor when this host last ran a hook."""
        with contextlib.suppress(OSError):
            path = last_run_file(self._settings, self._host.id if self._host.id in hosts.IDS else "other")
            os.close(open_private(path, os.O_WRONLY | os.O_CREAT))
            path.touch()

    def _log_injection(self, speech: Speech) -> None:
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


def _joined(speeches: list[Speech]) -> Speech:
    return Speech(
        "\n".join(speech.text for speech in speeches if speech.text),
        tuple(item for speech in speeches for item in speech.items),
        any(speech.asks_to_capture for speech in speeches),
    )


def _is_command(prompt: str) -> bool:
    """Return whether a prompt is for the host or the shell, and asks the agent nothing."""
    return prompt.startswith("<bash-input>") or (prompt.startswith("/") and " " not in prompt)
