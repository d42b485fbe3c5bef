"""Where a hook's memories are: the store on this machine, or a team's server."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from trinitas.errors import InvalidInput, StoreError
from trinitas.events import spool
from trinitas.events.event import Batch, Event
from trinitas.events.spool import Spool
from trinitas.git.project import Project
from trinitas.hooks import last_error
from trinitas.memory import Memory, related_namespaces
from trinitas.memory.scope import DEFAULT, GLOBAL
from trinitas.memory.staleness import HOOK_TIMEOUT_SECONDS
from trinitas.remote import memberships, personal_terms, preferences
from trinitas.remote.memberships import Membership
from trinitas.results.budget import Json
from trinitas.sessions import known_lessons, old_opt_outs, recording, store_screen
from trinitas.sessions.known_lessons import IsWanted, KnownLesson
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions
from trinitas.settings import Settings
from trinitas.sync.team import checkout

LOCK_TIMEOUT_SECONDS = 0.05
SERVER_TIMEOUT_SECONDS = 1.5
MAX_SEEN_IDS_SENT = 500
LONGEST_NOTE = 1000
_HELD = (
    "Tell the user that their team's server will not take {:,} of their turns. `trinitas doctor` says why."
)


class Backend(Protocol):
    """What a hook asks of a store. Each method raises `StoreError` if that is locked or cannot be reached."""

    spool: Spool
    """Where its events wait while it is locked or down."""
    advice: str | None
    """What the user must do before their team's server is used again."""

    def briefing(self) -> list[Json]:
        """Return the memories that a session starts with."""

    def lessons(self, is_wanted: IsWanted, outlines: dict[str, list[KnownLesson]]) -> list[KnownLesson]:
        """Return the wanted lessons of the project and of the person, the most repeated first.

        `outlines` is the session's `team_lessons`. Once a server has filled it, it is asked again only if
        one of those is wanted. So between prompts, `is_wanted` must not go by a wording or a topic.
        """

    def due_to_learn(self) -> int:
        """Return how many of the user's messages are unread, or 0 if no batch is due."""

    def waiting(self) -> int:
        """Return how many notes need a look. Call it after `briefing`."""

    def note(self) -> str | None:
        """Return where else the project's memories are. Call it after `briefing`."""

    def reminders(self, prompt: Prompt, seen: list[str]) -> list[Json]:
        """Return the memories that match a prompt, except those whose ids are in `seen`."""

    def about_file(self, path: str, seen: list[str]) -> list[Json]:
        """Return the notes on a file. Those whose ids are in `seen` leave room for others."""

    def about_failure(self, lines: list[str]) -> list[Json]:
        """Return what fixed a failure with these error lines before."""

    def stored_prompt(self, source: str) -> Event | None:
        """Return the prompt with this source, if it is on this machine in the project's namespace."""

    def set_namespace(self, batch: Batch) -> None:
        """Settle a new batch's namespace, so that whoever drains the spool puts it in the right one."""

    def record(self, batch: Batch) -> list[str]:
        """Store a batch of events, and return why any were refused."""

    def with_tombstones(self, names: list[bytes]) -> set[bytes]:
        """Return those of some names of events or sessions that were forgotten."""

    def note_old_opt_outs(self, transcripts: list[Path]) -> None:
        """Enter in the ledger what version 0.1 passed over in these transcripts, if that can be told."""


class Backends(NamedTuple):
    """Chooses the backend for each project that a hook meets."""

    settings: Settings
    client: str
    url: str | None
    """The hook's `--url`, if it has one. At most, it stands for the project in which the session began."""
    leaders: Memory | None
    """The leader's open store, if the leader handles the event."""
    first: Project | None = None
    """The project in which the session began."""

    def server_of(self, project: Project | None) -> str | None:
        """Return the URL of the team's server that a project uses, if any."""
        membership = memberships.of_project(self.settings, project, self._flag_for(project))
        return membership.url if membership else None

    def servers(self) -> set[str]:
        """Return the URL of each team's server that any project may use."""
        urls = {self.url} if self.url else set()
        with contextlib.suppress(InvalidInput):  # then no project has joined
            urls.update(membership.url for membership in memberships.every(self.settings).values())
        return urls

    def here(self, project: Project | None) -> "LocalStore":
        """Return a project's part of the store on this machine, even if it has joined a server."""
        return LocalStore(self.settings, self.client, project, self.leaders)

    def of_project(self, project: Project | None) -> Backend:
        """Return where a project's memories are."""
        settings, local = self.settings, self.here(project)
        ns, flag = self._name_of(project), self._flag_for(project)
        membership = memberships.of_project(settings, project, flag)
        if membership:
            return TeamServer(
                membership, settings, project, local, spool.for_server(settings, membership.url, ns)
            )
        if flag:  # an earlier release sent every folder there
            with contextlib.suppress(OSError):
                spool.keep_here(settings, flag, [ns, None])
            local.advice = memberships.advice_on(flag, settings)
        return local

    def _flag_for(self, project: Project | None) -> str | None:
        return self.url if self._name_of(project) == self._name_of(self.first) else None

    def _name_of(self, project: Project | None) -> str | None:
        return self.settings.ns or (project.name if project else None)


class LocalStore:
    """The store on this machine: as the leader has it open, or else opened on first use."""

    def __init__(
        self, settings: Settings, client: str, project: Project | None, leaders: Memory | None
    ) -> None:
        self._settings = settings
        self._client = client
        self._project = project
        self._leaders = leaders
        self.spool = Spool(settings)
        self.advice: str | None = None

    def briefing(self) -> list[Json]:
        return self._sessions.briefing(by_meaning=self._may_use_model())

    def lessons(self, is_wanted: IsWanted, outlines: dict[str, list[KnownLesson]]) -> list[KnownLesson]:
        return self._sessions.lessons(is_wanted)

    def personal_lessons(self, is_wanted: IsWanted) -> list[KnownLesson]:
        """Return the wanted lessons of `global` alone. A store that fails has none."""
        with contextlib.suppress(StoreError):
            return self._sessions.lessons(is_wanted, GLOBAL) if self.exists() else []
        return []

    def due_to_learn(self) -> int:
        from trinitas.reasoning.distilling import backlog  # few events need it

        return backlog.of(self._memory.store).due_messages

    def waiting(self) -> int:
        return self._sessions.waiting()

    def note(self) -> str | None:
        return related_namespaces.advice(self._memory.store)

    def reminders(self, prompt: Prompt, seen: list[str]) -> list[Json]:
        return self._sessions.reminders(prompt, seen, by_meaning=self._may_use_model())

    def about_file(self, path: str, seen: list[str]) -> list[Json]:
        return self._sessions.about_file(path, seen=seen, by_meaning=self._may_use_model())

    def about_failure(self, lines: list[str]) -> list[Json]:
        return self._sessions.about_failure(lines, by_meaning=self._may_use_model())

    def stored_prompt(self, source: str) -> Event | None:
        return recording.stored_prompt(self._memory.store, source)

    def set_namespace(self, batch: Batch) -> None:
        batch.ns = batch.ns or DEFAULT  # this stands if the next line cannot open the store
        batch.ns = self._memory.ns

    def record(self, batch: Batch) -> list[str]:
        return recording.record_batch(self._memory.store, batch).failures

    def has_word(self, event: Event, word: str) -> bool:
        return store_screen.has_word(self._memory.store, event, word)

    def with_former_source(self, event: Event) -> Event:
        return store_screen.with_former_source(self._memory.store, event) if event.former_source else event

    def exists(self) -> bool:
        """Return whether there is a store to read, without making one."""
        return self._settings.uses_postgres or self._settings.db_path.exists()

    def forgotten_in(self, batch: Batch) -> set[str]:
        """Return the sources of a batch's events that were forgotten in this store."""
        return recording.forgotten_in(self._memory.store, batch) if self.exists() else set()

    def preferences(self, prompt: Prompt | None = None, seen: Sequence[str] = ()) -> list[Json]:
        """Return the briefing from `global` alone, or its reminders. A store that fails has none."""
        with contextlib.suppress(StoreError):
            if not self.exists():
                return []
            if prompt is None:
                return self._sessions.briefing(GLOBAL, by_meaning=self._may_use_model())
            return self._sessions.reminders(prompt, seen, GLOBAL, by_meaning=self._may_use_model())
        return []

    def personal_terms(self, ids: Sequence[str]) -> set[str]:
        """Return the terms of `global`, and of those of some memories that are not the project's."""
        return personal_terms.of_memories(self._memory, ids) if self.exists() else set()

    def with_tombstones(self, names: list[bytes]) -> set[bytes]:
        return store_screen.with_tombstones(self._memory.store, names)

    def note_old_opt_outs(self, transcripts: list[Path]) -> None:
        old_opt_outs.enter(self._memory.store, transcripts)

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
            memory = self._leaders.as_opened_with(settings, self._project)
        else:  # there is no time to load a model
            memory = Memory(
                self._settings.db, embeddings="off", lock_timeout=LOCK_TIMEOUT_SECONDS, use="brief"
            )
        return memory.in_project(self._project).scoped(client=self._client)

    @functools.cached_property
    def _sessions(self) -> Sessions:
        checkout.follow(self._memory)
        return Sessions(self._memory)


class ServerFailed(StoreError):
    """A team's server cannot be reached, or has refused."""


class TeamServer:
    """A team's server, reached through its tools, with the user's preferences from this machine."""

    advice: str | None = None

    def __init__(
        self,
        membership: Membership,
        settings: Settings,
        project: Project | None,
        local: LocalStore,
        spool: Spool,
    ) -> None:
        self._membership, self.url = membership, membership.url
        self._settings = settings
        self._project = project
        self._local = local
        self._waiting = 0
        self._note: str | None = None
        self._lessons: list[KnownLesson] | None = None
        self._is_down = False
        self.spool = spool

    def briefing(self) -> list[Json]:
        own = self._local.preferences()
        result = self._context_beside(own, {})
        self._note = str(result.get("note", ""))[:LONGEST_NOTE]
        self._waiting = result.get("waiting", 0) + sum("stale" in item for item in result["items"])
        return preferences.mixed(own, result["items"])

    def lessons(self, is_wanted: IsWanted, outlines: dict[str, list[KnownLesson]]) -> list[KnownLesson]:
        own, name = self._local.personal_lessons(is_wanted), self.spool.folder.name
        if self._lessons is None and (name not in outlines or any(map(is_wanted, outlines[name]))):
            self._lessons = self._fetch_lessons()
            outlines[name] = [lesson.outline() for lesson in self._lessons]
        said = {lesson.wording for lesson in own}
        teams = [one for one in self._lessons or () if is_wanted(one) and one.wording not in said]
        return sorted(own + teams, key=lambda lesson: -lesson.sessions)

    def _fetch_lessons(self) -> list[KnownLesson]:
        """Return the server's lessons, or none if it fails: the user's own are still told."""
        if self._is_down:  # a hook waits for one timeout
            return []
        try:
            items = self._call("session_context", {"lessons": True})["items"]
        except ServerFailed as error:
            self._is_down = True
            last_error.save(str(error))
            return []
        return list(map(known_lessons.from_item, items))

    def due_to_learn(self) -> int:
        return int(self._call("session_context", {"unread": True}).get("unread", 0))

    def waiting(self) -> int:
        return self._waiting

    def note(self) -> str | None:
        held = self.spool.held()
        return f"{_HELD.format(len(held))} {self._note or ''}".strip() if held else self._note

    def reminders(self, prompt: Prompt, seen: list[str]) -> list[Json]:
        arguments = {
            "prompt": prompt.text,
            "seen": seen[-MAX_SEEN_IDS_SENT:],
            "session_id": prompt.session_id,
            "follow_up": prompt.is_follow_up,
        }
        own = self._local.preferences(prompt, seen)
        return preferences.mixed(own, self._context_beside(own, arguments)["items"])

    def about_file(self, path: str, seen: list[str]) -> list[Json]:
        return list(self._context_beside([], {"file": path, "seen": seen[-MAX_SEEN_IDS_SENT:]})["items"])

    def about_failure(self, lines: list[str]) -> list[Json]:
        return list(self._context_beside([], {"failure": lines})["items"])

    def stored_prompt(self, source: str) -> Event | None:
        return None

    def set_namespace(self, batch: Batch) -> None:
        """Keep this machine's name for it, which it needs if the project leaves before it is sent."""

    def record(self, batch: Batch) -> list[str]:
        forgotten = self._local.forgotten_in(batch)
        # The server settles the namespace, by the project that the request names.
        turns = [msgspec.structs.replace(one, ns=None) for one in batch.turns if one.source not in forgotten]
        arguments = msgspec.to_builtins(msgspec.structs.replace(batch, turns=turns, ns=None))
        return list(self._call("session_record", arguments).get("refused", []))

    def _context_beside(self, own: list[Json], arguments: Json) -> Json:
        """Return what the server has to tell. If it fails, the user's own memories are still told."""
        if self._is_down:
            return {"items": []}
        try:
            return self._call("session_context", arguments)
        except ServerFailed as error:
            if not (own or self._local.personal_lessons(lambda lesson: True)):
                raise
            self._is_down = True
            last_error.save(str(error))
            return {"items": []}

    def forgotten_here(self, names: list[bytes]) -> set[bytes]:
        """Return those of some names that were forgotten in the store on this machine."""
        return self._local.with_tombstones(names) if self._local.exists() else set()

    def with_tombstones(self, names: list[bytes]) -> set[bytes]:
        result = self._call("session_context", {"forgotten": [name.hex() for name in names]})
        return {name for name in names if name.hex() in result.get("forgotten", ())}

    def note_old_opt_outs(self, transcripts: list[Path]) -> None:
        """Keep their summaries out, since only the server's store shows which turns were passed over."""
        old_opt_outs.enter_sessions(self._settings, transcripts)

    def _call(self, tool: str, arguments: dict[str, Any]) -> Json:
        from trinitas.remote.code_checks import check_result
        from trinitas.remote.remote import Remote

        remote = Remote(self._membership.url, self._settings, ns=self._membership.ns)
        try:
            result = remote.call(tool, arguments, self._project, SERVER_TIMEOUT_SECONDS)
        except StoreError as error:
            raise ServerFailed(str(error)) from error
        if self._project:
            check_result(result, self._project, self._settings, HOOK_TIMEOUT_SECONDS)
        return result
