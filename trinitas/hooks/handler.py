"""Answer one event from a host: store what has happened, and tell the agent what helps.

The leading server and a hook that found no leader both call `answer`. A leader may be killed at any moment,
and the hook then repeats the event, so each step must be harmless to do twice.
"""

import contextlib
import itertools
import json
import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trinitas import environment, hosts, times
from trinitas.errors import StoreError
from trinitas.events.placing import Placer
from trinitas.events.readers import hook_requests
from trinitas.files.private_files import open_private
from trinitas.git import project
from trinitas.git.project import Project
from trinitas.hooks import context, last_error, learning, parallel_edits, precedence, transcript_tail
from trinitas.hooks.backends import Backends, TeamServer
from trinitas.hooks.capture import Capture
from trinitas.hooks.checks import Checks
from trinitas.hooks.context import Injected, joined
from trinitas.hooks.destination import Destination
from trinitas.hooks.injector import Injector, private_note
from trinitas.hooks.lesson_teller import LessonTeller
from trinitas.hooks.paths import digest_of, last_run_file
from trinitas.hooks.rewinds import Rewinds
from trinitas.hooks.state import StateFile, claim, delete_idle_files, locked
from trinitas.hooks.tool_events import ToolEvent
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import PROMPT_ACTIONS, SESSION_ACTIONS, STORING_ACTIONS, Action, HookInput
from trinitas.memory import Memory
from trinitas.memory.unused import Tallies
from trinitas.privacy import live_sessions
from trinitas.results.budget import count_tokens
from trinitas.sessions import injection_log
from trinitas.settings import Settings

MOST_FILES_TOLD = 3
"""How many of a tool's files get their notes told."""
MOST_FILES_MATCHED = 50
"""How many of a tool's files are matched against lessons and other sessions' edits."""

_File = tuple[Project | None, str]
"""A file's project, and its path from there."""


class Call(msgspec.Struct):
    """One run of `trinitas hook`."""

    input: bytes
    options: dict[str, str]
    """The value of each flag, such as `--db`."""
    variables: dict[str, str]
    id: str
    """Random. It names what has no id of its own, so that a repeat stores nothing twice."""
    time: float = 0
    """When the event came, by `time.time()`."""
    folder: str = os.curdir


class Leader(NamedTuple):
    """What differs when a leader handles an event. The defaults are for a hook's own process."""

    deadline: float = math.inf
    """When the hook stops waiting and does the work itself, by `time.time()`."""
    memory: Memory | None = None
    accepts: Callable[[Settings], bool] = lambda settings: True


def answer(fields: dict[str, Any], send: Callable[[str], None], leader: Leader | None = None) -> None:
    """Handle an event in its own environment, and send what the hook must print. `fields` are a `Call`'s."""
    call, leader = msgspec.convert(fields, Call), leader or Leader()
    # Cursor on Windows may send two byte order marks.
    payload = json.loads(
        call.input.decode(json.detect_encoding(call.input), "surrogatepass").lstrip("\ufeff")
    )
    with environment.use(call.variables, call.folder):
        if precedence.is_needless_plugin():
            return send("")
        settings = Settings.load(db=call.options.get("--db"))
        if not leader.accepts(settings):
            return None
        host = precedence.caller(payload, call.options)
        given = _read_input(host, payload, call)
        variable = host.hook_protocol.project_variable
        folder = environment.absolute((variable and environment.get(variable)) or given.cwd or os.curdir)
    # The store finds its project by this variable.
    with environment.use(call.variables | {"CLAUDE_PROJECT_DIR": str(folder)}, call.folder):
        return Hook(call, payload, host, given, settings, folder, leader).answer(send)


def _read_input(host: Host, payload: dict[str, Any], call: Call) -> HookInput:
    """Return an event's input, once the transcript can be expected to have the last reply."""
    protocol = host.hook_protocol
    given = protocol.parse_event(payload)
    is_storing = protocol.action_for(given) in STORING_ACTIONS
    if is_storing and given.transcript_path and "last_assistant_message" not in payload:
        path = environment.absolute(given.transcript_path)
        transcript_tail.wait_for_write(path, call.time, protocol.transcript_lag)
        given = protocol.parse_event(payload)  # it may look at the transcript
    given.call_id = call.id
    return given


class Hook:
    """One event, with its host, its project and its session's state."""

    def __init__(
        self,
        call: Call,
        payload: dict[str, Any],
        host: Host,
        event: HookInput,
        settings: Settings,
        folder: Path,
        leader: Leader,
    ) -> None:
        self._call, self._payload, self._host, self._event = call, payload, host, event
        self._settings, self._folder, self._deadline = settings, folder, leader.deadline
        self._root = project.root_around(str(folder)) or folder
        self._action = host.hook_protocol.action_for(event)
        self._cwd = environment.absolute(event.cwd) if event.cwd else folder

        url = call.options.get("--url")
        self._backends = Backends(settings, host.id, url, leader.memory)

        session = f"{url or settings.db} {event.session_id}"
        # A subagent has not heard what its parent was told, so it has a state of its own.
        is_subagent = event.agent_id and self._action not in SESSION_ACTIONS
        agent = f"{session} {event.agent_id}" if is_subagent else session
        self._state_path = settings.hooks_folder / f"{digest_of(agent)}.json"
        self._log = settings.hooks_folder / f"{digest_of(session)}.injected"

    def answer(self, send: Callable[[str], None]) -> None:
        """Handle the event, and send what to print."""
        action, options = self._action, self._call.options
        if action is None or not precedence.is_chosen(self._host, options, self._folder, self._root):
            return send("")
        with locked(self._state_path) if action in ("tool", "check") else contextlib.nullcontext():
            self._check_deadline()
            self._state_file = StateFile(self._state_path)
            self._state = self._state_file.state
            self._state.trail.first_folder = self._state.trail.first_folder or str(self._folder)
            if self._backends.url:
                self._backends = self._backends._replace(first=project.around(self._state.trail.first_folder))
            self._placer = Placer(self._state.trail, str(self._cwd), server_of=self._backends.server_of)
            self._destination = Destination(self._backends, self._placer, self._event.session_id, self._state)
            self._capture = Capture(
                self._host,
                self._event,
                self._settings,
                self._state_file,
                self._destination,
                self._check_deadline,
            )
            injected = self._handle(action)
            self._check_deadline()
            send(injected.text and self._output(injected))
            # Only now, or a repeat of this event would take it all as told.
            self._state_file.save()
            if injected.text:
                self._log_injection(injected)
                self._watch_for_use(injected)
        return None

    def _output(self, injected: Injected) -> str:
        protocol = self._host.hook_protocol
        if not injected.holds_up:
            return protocol.format_output(self._payload, injected.text)
        is_stop = protocol.is_stop(self._payload)
        return protocol.format_request(injected.text) if is_stop else protocol.format_refusal(injected.text)

    def _handle(self, action: Action) -> Injected:
        protocol = self._host.hook_protocol
        self._state.progress.note_input(protocol, action, self._event, self._payload, self._call.time)
        if action in SESSION_ACTIONS:
            self._note_run()
        if action in ("brief", *PROMPT_ACTIONS):
            self._state.team_lessons = {}
        with _if_the_disk_allows():
            self._capture.watch(action, self._payload, self._folder, self._cwd)
        if self._capture.is_off_the_record(action, self._folder):
            if action == "tool":
                self._capture.keep_tool_out(ToolEvent(self._payload), self._cwd)
            return Injected()
        with _if_the_disk_allows():
            if action == "brief":
                self._destination.send(self._rewinds().in_latest_sessions())
                self._capture.drain_spool()
            elif action in PROMPT_ACTIONS:
                self._destination.send(self._rewinds().in_this_session())
        if action not in STORING_ACTIONS:
            return self._inject(action)
        self._capture.drain_spool()
        self._capture.store_new_events()
        self._rewinds().watch(self._host, self._event)
        if action == "compact":
            self._state.briefing_due = "compact"
        if not protocol.is_stop(self._payload) or self._event.agent_id:
            return Injected()
        sent_back = self._checks().before_finishing()
        return sent_back if sent_back.text else self._request_to_learn()

    def _checks(self) -> Checks:
        return Checks(self._destination, self._state, self._claim)

    def _claim(self, name: str) -> bool:
        return claim(self._state_path.with_suffix(f".{digest_of(name)}.once"), self._call.id)

    def _request_to_learn(self) -> Injected:
        """Ask for a batch, if one is due in the project that the agent's tools work in."""
        settings, host, found = self._settings, self._host, self._placer.first_project()
        may_ask = settings.learn_in_session and not (settings.read_only or self._event.is_unrecorded)
        is_good_moment = may_ask and learning.is_good_moment(host, self._state)
        if not is_good_moment or self._destination.has_failed(found):
            return Injected()
        if found != self._placer.present_project() or not self._capture.may_look_up(self._cwd, is_sent=True):
            return Injected()
        with contextlib.suppress(StoreError, OSError):
            unread = self._destination.backend_of(found).due_to_learn()
            requests = learning.Requests(settings, self._backends.server_of(found), self._ns(), unread)
            requests.settle()
            is_due = unread and learning.has_the_tools(host, settings, [self._folder, self._root])
            if is_due and requests.add(host.id, self._call.id, self._call.time, lambda: self._claim("learn")):
                self._state.progress.is_learning = True
                return Injected(hook_requests.TO_LEARN, holds_up=True)
        return Injected()

    def _rewinds(self) -> Rewinds:
        return Rewinds(self._state_path, digest_of(f"{self._backends.url or self._settings.db} {self._ns()}"))

    def _ns(self) -> str | None:
        found = self._placer.present_project()
        return self._settings.ns or (found.name if found else None)

    def _check_deadline(self) -> None:
        """Stop a leader that is late. The hook has taken over, and the session may have moved on."""
        if time.time() > self._deadline:
            raise TimeoutError

    def _inject(self, action: Action) -> Injected:
        if action in ("tool", "check"):
            tool = ToolEvent(self._payload)
            refusal = self._checks().before_tool(tool, self._cwd) if tool.is_before else Injected()
            return refusal if refusal.text or action == "check" else self._about_tool(tool)
        event = self._event
        injector = self._injector(event, self._placer.present_project())
        if action == "brief":
            self._delete_old_files()
            if self._host.hook_protocol.briefs_with_first_prompt:
                self._state.briefing_due = self._state.briefing_due or event.source or "startup"
                return Injected()
            return injector.at_session_start(may_capture=not self._settings.read_only)
        if action == "brief subagent":
            return injector.at_subagent_start()
        if not event.prompt or _is_command(event.prompt) or hook_requests.is_one(event.prompt):
            return Injected()
        masked = self._capture.masked_prompt(event.prompt) if action != "prompt" else ""
        with _if_the_disk_allows():
            self._capture.store_prompt(event.prompt)
        if action == "prompt":
            return Injected()
        injector = self._injector(event, self._placer.present_project(), event.prompt)
        told = [self._late_briefing(), injector.at_prompt(masked)]
        return joined([*told, private_note(event.prompt), self._where_tools_go()])

    def _delete_old_files(self) -> None:
        """Clear out what earlier sessions have left in the data folder."""
        delete_idle_files(self._state_path.parent)
        delete_idle_files(Path(self._settings.home, "checkouts"))  # a cache for each worktree, gone or not
        live_sessions.delete_lapsed(self._settings)
        Tallies(self._settings).delete_lapsed()
        parallel_edits.delete_old(self._settings, self._call.time)

    def _where_tools_go(self) -> Injected:
        """Name the project if the session has moved to another store's. Tools may not follow it there."""
        present, first = self._placer.present_project(), self._placer.first_project()
        if present is None or self._backends.server_of(present) == self._backends.server_of(first):
            return Injected()
        line = f'This project is kept in another store. Pass ns "{present.name}" to the memory tools.'
        return Injected(context.block([context.escaped(line)]))

    def _about_tool(self, tool: ToolEvent) -> Injected:
        with _if_the_disk_allows():
            self._capture.store_tool(tool, self._cwd)
        parts = [self._late_briefing()]
        files = [
            (found, path)
            for found, top, path in filter(None, map(self._placer.open_file, tool.files[:MOST_FILES_MATCHED]))
            if self._capture.may_look_up(Path(top, path), is_sent=False)
        ]
        parts += [self._other_sessions_at(tool, files), *self._lessons_at(tool, files)]
        if tool.shows_failure():
            parts.append(self._about_failure(tool))
        else:
            new_files = filter(self._is_new_file, tool.files)
            parts += map(self._about_file, itertools.islice(new_files, MOST_FILES_TOLD))
        return joined(parts)

    def _other_sessions_at(self, tool: ToolEvent, opened: list[_File]) -> Injected:
        """Note a tool's edits for other sessions, and tell of theirs."""
        files = [(found, path) for found, path in opened if found]
        event, heard = self._event, self._state.parallel_edits
        edits = parallel_edits.ParallelEdits(self._settings, event.session_id, heard, self._call.time)
        if tool.is_edit and (tool.is_before or tool.changes_files) and not event.is_unrecorded:
            edits.note(files)
        return edits.notices(files)

    def _lessons_at(self, tool: ToolEvent, opened: list[_File]) -> Iterator[Injected]:
        """Yield each project's lessons for a tool. No path or command is sent anywhere to find them."""
        paths: dict[Project | None, list[str]] = {}
        for found, path in opened:
            paths.setdefault(found, []).append(path)
        if tool.command_line:
            found, folder = self._placer.place_of_command(tool.command_line, tool.folder)
            if self._capture.may_look_up(Path(folder), is_sent=False):
                paths.setdefault(found, [])
        for found, some in paths.items():
            yield self._teller(found).at_tool(some, tool.command_line, is_edit=tool.is_edit)

    def _about_file(self, name: str) -> Injected:
        opened = self._placer.open_file(name)
        if opened is None:
            return Injected()
        found, top, path = opened
        if not self._may_ask(found, Path(top, path)):
            return Injected()
        return self._injector(self._event, found).at_file(path)

    def _about_failure(self, tool: ToolEvent) -> Injected:
        found, folder = self._placer.place_of_command(tool.command or "", tool.folder)
        if not self._may_ask(found, Path(folder)):
            return Injected()
        injector = self._injector(self._event, found, f"{tool.command}\n{tool.output}")
        return injector.at_failure(self._capture.masked_output(tool), tool.command)

    def _may_ask(self, found: Project | None, place: Path) -> bool:
        """Return whether a tool's path or error may be looked up, which sends it to a team's server."""
        return self._capture.may_look_up(
            place, is_sent=isinstance(self._destination.backend_of(found), TeamServer)
        )

    def _late_briefing(self) -> Injected:
        """Return the briefing if one is due that had to wait for a prompt or a tool."""
        source = self._state.briefing_due
        if not source:
            return Injected()
        event = msgspec.structs.replace(self._event, source=source)
        injector = self._injector(event, self._placer.present_project())
        injected = injector.at_session_start(may_capture=not self._settings.read_only)
        self._state.briefing_due = None
        return injected

    def _injector(self, event: HookInput, found: Project | None, query: str = "") -> Injector:
        backend, is_prompt = self._destination.backend_of(found), self._action in PROMPT_ACTIONS
        if query:
            backend = self._destination.backend_to_ask(found, query, str(self._cwd), is_prompt=is_prompt)
        root = found.root if found else self._root
        return Injector(
            self._host, event, backend, self._state, root, self._teller(found), Tallies(self._settings)
        )

    def _teller(self, found: Project | None) -> LessonTeller:
        backend, root = self._destination.backend_of(found), found.root if found else self._root
        return LessonTeller(self._host, backend, self._state, root, self._cwd)

    def _is_new_file(self, name: str) -> bool:
        """Return whether the agent meets a file for the first time, and note that it has."""
        digest = digest_of(name)
        if digest in self._state.files:
            return False
        self._state.files.append(digest)
        return True

    def _note_run(self) -> None:
        """Touch the file that shows the doctor when this host last ran a hook."""
        with contextlib.suppress(OSError):
            path = last_run_file(self._settings, self._host.id if self._host.id in hosts.IDS else "other")
            os.close(open_private(path, os.O_WRONLY | os.O_CREAT))
            path.touch()

    def _watch_for_use(self, injected: Injected) -> None:
        """Start to watch whether the agent uses what it was told. That takes a person, and a transcript."""
        if self._host.transcript_reader and not (self._event.agent_id or self._state.progress.is_unattended):
            trigger = f"{self._event.prompt} {self._payload.get('tool_input')} {self._payload.get('error')}"
            self._capture.uptake.note_told(injected.items, trigger, self._ns(), self._call.time)

    def _log_injection(self, injected: Injected) -> None:
        event = self._event
        injection = injection_log.Injection(
            time=times.iso(times.now()),
            session_id=event.session_id,
            event=event.hook_event_name,
            tokens=count_tokens(injected.text),
            reasons=[(item["id"], item.get("why", "")) for item in injected.items],
            ns=self._ns(),
            agent_id=event.agent_id,
            lesson_tokens=injected.lesson_tokens,
            notices=list(injected.notices),
        )
        injection_log.append(self._log, injection)


@contextlib.contextmanager
def _if_the_disk_allows() -> Iterator[None]:
    """Report that events could be neither stored nor spooled, and go on to tell the agent what helps."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # a leader's `TimeoutError`
            raise
        last_error.report(f"Nothing was stored: {error.strerror}.")


def _is_command(prompt: str) -> bool:
    """Return whether a prompt is for the host or the shell, and asks the agent nothing."""
    return prompt.startswith("<bash-input>") or (prompt.startswith("/") and " " not in prompt)
