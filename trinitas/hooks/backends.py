"""Where a hook's memories are: the store on this machine, or a team's server."""

import contextlib
import functools
from typing import Any, NamedTuple, Protocol

import msgspec

from trinitas.errors import TrinitasError
from trinitas.events.event import Batch
from trinitas.events.spool import Spool
from trinitas.git.project import Project
from trinitas.memory import Memory
from trinitas.memory.scope import DEFAULT
from trinitas.memory.staleness import HOOK_TIMEOUT_SECONDS
from trinitas.redaction import masking
from trinitas.results.budget import Json
from trinitas.sessions import recording
from trinitas.sessions.prompt import Prompt, Reminders
from trinitas.sessions.reminding import Sessions
from trinitas.settings import Settings
from trinitas.team_sync import checkout

LOCK_TIMEOUT_SECONDS = 0.05
SERVER_TIMEOUT_SECONDS = 1.5
MAX_SEEN_IDS_SENT = 500


class Backend(Protocol):
    """What a hook asks of a store. Each method raises `StoreError` if that is locked or cannot be reached.

    `session_id` names the session whose own memories are left out, since the agent still has them.
    """

    spool: Spool
    """Where its events wait while it is locked or down."""

    def briefing(self) -> list[Json]:
        """Return the memories that a session starts with."""

    def waiting(self) -> int:
        """Return how many notes need a look. Call it after `briefing`."""

    def reminders(self, prompt: Prompt, seen: list[str]) -> Reminders:
        """Return the memories that match a prompt, except those whose ids are in `seen`."""

    def about_file(self, path: str, session_id: str) -> list[Json]:
        """Return the decisions about a file, and its last change."""

    def about_failure(self, lines: list[str]) -> list[Json]:
        """Return what fixed a failure with these error lines before."""

    def set_namespace(self, batch: Batch) -> None:
        """Settle a new batch's namespace, so that whoever drains the spool puts it in the right one."""

    def record(self, batch: Batch) -> list[str]:
        """Store a batch of events, and return why any were refused."""


class Backends(NamedTuple):
    """Chooses the backend for each project that a hook meets."""

    settings: Settings
    client: str
    url: str | None
    """Of the team's server, if the hook names one."""
    leaders: Memory | None

    def of_project(self, project: Project | None, place: str | None) -> Backend:
        """Return where a project's memories are."""
        if self.url:
            return TeamServer(self.url, self.settings, project, place)
        return LocalStore(self.settings, self.client, place, self.leaders)


class LocalStore:
    """The store on this machine: as the leader has it open, or else opened on first use."""

    def __init__(self, settings: Settings, client: str, place: str | None, leaders: Memory | None) -> None:
        self._settings = settings
        self._client = client
        self._place = place
        self._leaders = leaders
        self.spool = Spool(settings)

    def briefing(self) -> list[Json]:
        self._follow_team()
        return self._sessions.briefing(place=self._place, by_meaning=self._may_use_model())

    def waiting(self) -> int:
        return self._sessions.waiting()

    def reminders(self, prompt: Prompt, seen: list[str]) -> Reminders:
        return self._sessions.reminders(prompt, seen, by_meaning=self._may_use_model())

    def about_file(self, path: str, session_id: str) -> list[Json]:
        return self._sessions.about_file(path, None, session_id, by_meaning=self._may_use_model())

    def about_failure(self, lines: list[str]) -> list[Json]:
        return self._sessions.about_failure(lines, by_meaning=self._may_use_model())

    def set_namespace(self, batch: Batch) -> None:
        batch.ns = batch.ns or DEFAULT  # this stands if the next line cannot open the store
        batch.ns = self._memory.ns

    def record(self, batch: Batch) -> list[str]:
        return recording.record_batch(self._memory.store, batch).failures

    def _follow_team(self) -> None:
        """Read the team's files if the checkout has changed, since a server that is starting has not yet."""
        store, project = self._memory.store, self._memory.scope.project
        if not (project and store.settings.team_sync and checkout.has_team(store, project)):
            return
        if not checkout.is_followed(store, project):
            from trinitas.team_sync.sync import Team

            with contextlib.suppress(TrinitasError):  # an older briefing is better than none
                Team(self._memory).import_()

    def _may_use_model(self) -> bool:
        """Return whether to use the leader's model. Only a service that the hook names gets its prompt."""
        if self._leaders is None or not self._settings.embeds:
            return False
        leaders = self._leaders.settings
        return not leaders.embeds_remotely or leaders.embeddings == self._settings.embeddings

    @functools.cached_property
    def _memory(self) -> Memory:
        if self._leaders:
            settings = msgspec.structs.replace(self._settings, lock_timeout=LOCK_TIMEOUT_SECONDS)
            memory = self._leaders.as_opened_with(settings)
        else:  # there is no time to load a model
            memory = Memory(
                self._settings.db, embeddings="off", lock_timeout=LOCK_TIMEOUT_SECONDS, use="brief"
            )
        return memory.scoped(client=self._client)

    @property
    def _sessions(self) -> Sessions:
        return Sessions(self._memory)


class TeamServer:
    """A team's server, reached through its tools. All text is masked before it is sent."""

    def __init__(self, url: str, settings: Settings, project: Project | None, place: str | None) -> None:
        self._url = url
        self._settings = settings
        self._project = project
        self._waiting = 0
        self._place = place
        self.spool = Spool(settings, f"{url} {settings.ns or (project.name if project else None)}")

    def briefing(self) -> list[Json]:
        result = self._call("session_context", {"place": self._place})
        self._waiting = result.get("waiting", 0) + sum("stale" in item for item in result["items"])
        return list(result["items"])

    def waiting(self) -> int:
        return self._waiting

    def reminders(self, prompt: Prompt, seen: list[str]) -> Reminders:
        arguments = {
            "prompt": masking.masked(prompt.text, self._settings),
            "seen": seen[-MAX_SEEN_IDS_SENT:],
            "session_id": prompt.session_id,
            "follow_up": prompt.is_follow_up,
        }
        return msgspec.convert(self._call("session_context", arguments), Reminders)

    def about_file(self, path: str, session_id: str) -> list[Json]:
        return self._session_context(file=path, session_id=session_id)

    def about_failure(self, lines: list[str]) -> list[Json]:
        return self._session_context(failure=masking.masked(lines, self._settings))

    def set_namespace(self, batch: Batch) -> None:
        """Do nothing, since the server settles it."""

    def record(self, batch: Batch) -> list[str]:
        return list(self._call("session_record", msgspec.to_builtins(batch)).get("refused", []))

    def _session_context(self, **arguments: object) -> list[Json]:
        return list(self._call("session_context", arguments)["items"])

    def _call(self, tool: str, arguments: dict[str, Any]) -> Json:
        from trinitas.remote.code_checks import check_result
        from trinitas.remote.remote import Remote

        remote = Remote(self._url, self._settings)
        result = remote.call(tool, arguments, self._project, SERVER_TIMEOUT_SECONDS)
        if self._project:
            check_result(result, self._project, self._settings, HOOK_TIMEOUT_SECONDS)
        return result
