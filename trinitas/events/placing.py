"""Decide which project each event of a session belongs to. Hooks, `learn` and import share this rule.

- A change, a read or a command belongs to the project of its files, or of the folder that it ran in.
- A prompt and all else that is said about it go together, to the project that was changed most. The one
  that the prompt was typed in comes first, if it was changed at all.
- If nothing was changed, they go to the project that the agent ended up in. In a folder that only holds
  projects, that is the one it looked at, or else the one it last worked in.
- A summary tells of the whole session. If that was in several projects, it stays with the plain folder in
  which the session began. If it began in a repository, the summary is left out.
- A team's server gets no talk and no summary that may be about a project which has not joined it. Such talk
  goes to that other project. Nor does it get what was typed outside the project, unless that changed it.
"""

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from trinitas.errors import InvalidInput
from trinitas.events import places
from trinitas.events.event import Event
from trinitas.events.work_folders import WorkFolders
from trinitas.git import folders, identity, past_folders
from trinitas.git.project import Project
from trinitas.records import COMMAND, COMMIT, COMPACTION, EDIT, READ

MIXED_SUMMARIES = "summaries of sessions that went from one project to another, whose turns are kept"

Placed = tuple[Event, Project | None]


class Trail(msgspec.Struct):
    """Where a session has been. A hook keeps it for the next."""

    first_folder: str | None = None
    tops: list[str] = []
    """The top folder of each project that it has talked in, the latest last."""
    visited: list[str] = []
    """The top folder of each project that has any of its events."""
    open_prompt: tuple[str, str] | None = None
    """The source and the top folder of a prompt in a plain folder, whose work may yet lead elsewhere."""
    read_in: list[str] = []
    """The tops outside its team in which it has read a file since its last reply. That leaves no event."""
    named: list[str] = []
    """The tops outside its team that the transcript has named since the last prompt."""
    changed: list[str] = []
    """The tops of the projects that were changed since the last prompt."""


class Placer:
    """Places the events of one session. Give them in their order."""

    def __init__(
        self,
        trail: Trail,
        folder: str,
        *,
        is_past: bool = False,
        server_of: Callable[[Project | None], str | None] = lambda project: None,
    ) -> None:
        """`folder` is for events that name none. If it `is_past`, its folders may have changed hands.

        `server_of` gives the URL of the team's server that a project's events are sent to, if any.
        """
        self._server_of = functools.cache(server_of)
        trail.first_folder = trail.first_folder or folder
        self._trail, self._folder, self.is_past = trail, folder, is_past
        self.folders = WorkFolders(trail.first_folder)
        self.late_prompts: list[tuple[str, Project | None, Project | None]] = []
        """Each open prompt that has turned out to belong elsewhere: its source, where it is, and where to."""
        self._asked: set[tuple[str, str | None]] = set()
        self._projects: dict[str, Project | None] = {}
        self._first_event: Event | None = None
        """Its time tells who had a folder in a past session, where no other event does."""

    def place(self, events: Sequence[Event]) -> list[Placed]:
        """Return events with their projects, without the summaries that belong to none."""
        placed: list[Placed] = []
        exchange: list[Event] = []
        self._first_event = self._first_event or next((one for one in events if not one.is_withdrawal), None)
        for event in events:
            if exchange and (event.role == "user" or event.is_withdrawal):
                placed += self._exchange(exchange)
                exchange = []
            if event.is_withdrawal:  # it holds no text, and what it takes back may be in any of them
                here = map(self.folders.top_of, (self._folder, self._folder_of(event)))
                tops = dict.fromkeys([*self._trail.visited, *here])
                placed += [(event, self.project_at(top)) for top in tops]
            else:
                exchange.append(event)
        placed += self._exchange(exchange) if exchange else []
        if any(event.role == "assistant" for event in events):
            self._trail.read_in = []
        return placed

    def open_file(self, name: str) -> tuple[Project | None, str, str] | None:
        """Note that the agent opens a file. Return its project, that one's top, and its path from there."""
        found = self.folders.file(name, self._folder, anywhere=True)
        if found is None:
            return None
        (path, top), here = found, self.folders.top_of(self._folder)
        if self._outside_team(here, [top]) and self._is_users_repository(top, here):
            self._trail.read_in = list(dict.fromkeys([*self._trail.read_in, top]))
        return self.project_at(top), top, path

    def place_of_command(self, command: str, ran_in: str) -> tuple[Project | None, str]:
        """Return the project that a command is about, and a folder of that. `ran_in` may be relative."""
        here = self.folders.top_of(self._folder)
        top = self._top_of_command(
            command, self._folder, self.folders.other_top(ran_in, self._folder) or here
        )
        return (self.present_project(), self._folder) if top == here else (self.project_at(top), top)

    def present_project(self) -> Project | None:
        """Return the project that a prompt is taken to be about, before anything is done for it."""
        here = self.folders.top_of(self._folder)
        carried_on = self._carried_on(here)
        return self.project_at(here if self._outside_team(carried_on, [here]) else carried_on)

    def first_project(self) -> Project | None:
        """Return the project in which the session began."""
        return self.project_at(self.folders.top_of(self.folders.first_folder))

    def project_at(self, top: str, event: Event | None = None) -> Project | None:
        """Return the project with this top folder. An event that happened there may help to find it."""
        known, branch = self._projects.get(top), event.branch if event else None
        has_evidence = event and (event.branch or event.remote)
        # What was taken for a plain folder may turn out to be a removed worktree.
        may_be_found_now = has_evidence and known and not known.has_git and (top, branch) not in self._asked
        if top not in self._projects or may_be_found_now:
            self._asked.add((top, branch))
            dated = event or self._first_event
            self._projects[top] = past_folders.project_of(
                top,
                branch=branch,
                remote=event.remote if event and top == self.folders.top_of(self._folder_of(event)) else None,
                time=_time_of(dated) if dated and self.is_past else None,
            )
        found = self._projects[top]
        if found is None or found.has_git:
            return found
        if found.is_past and not (self.is_past or identity.holder_of(found.root)):
            return self._renamed_to() or found
        if event:
            identity.note_used(found.root)
        return found

    def _renamed_to(self) -> Project | None:
        """Return the hook's project, to stand for a folder that was gone before any hook had seen it."""
        here = self.folders.top_of(self._folder)
        return self.project_at(here) if os.path.isdir(here) and not self._server_at(here) else None  # noqa: PTH112

    def _exchange(self, events: Sequence[Event]) -> list[Placed]:
        """Place a prompt and what followed it, or the rest of that."""
        tops = [self._top_of(event) for event in events]
        for event, top in zip(events, tops, strict=True):
            self.project_at(top, event)
        if events[0].role == "user":
            self._trail.open_prompt, self._trail.named, self._trail.changed = None, [], []
            # Some hosts hand over a prompt at once. Nothing shows yet which project it is about.
            if len(events) == 1 and not (self.is_past or self._has_git(tops[0])):
                self._trail.open_prompt = events[0].source, tops[0]
                self._trail.visited = list(dict.fromkeys([*self._trail.visited, tops[0]]))
                return [(events[0], self.project_at(tops[0]))]
        talk = self._top_of_talk(events, tops)
        named = self.repositories_outside_team(sorted(events[0].places or ()), talk)
        self._trail.named = list(dict.fromkeys([*self._trail.named, *named]))
        others = self._outside_team(talk, self._places_of_work(events, tops, talk))
        # No team may hear of another's project, so talk of two teams' projects belongs to neither.
        talk = next((top for top in others if not self._server_at(top)), talk)
        talks_project = None if others and self._server_at(talk) else self.project_at(talk)
        self._trail.tops = [*(top for top in self._trail.tops if top != talk), talk]
        self._trail.visited = list(dict.fromkeys([*self._trail.visited, *tops, *others, talk]))
        self._settle_open_prompt(talk, has_reply=any(event.role for event in events), has_work=talk in tops)
        placed: list[Placed] = []
        for event, top in zip(events, tops, strict=True):
            has_own_place = event.type in (EDIT, READ) or (
                event.type in (COMMAND, COMMIT) and self._has_git(top)
            )
            if event.type != COMPACTION:
                placed.append((event, self.project_at(top) if has_own_place else talks_project))
            elif summarys_top := self._top_of_summary(talk):
                placed.append((event, self.project_at(summarys_top)))
        for event, found in placed:
            if found and found.has_git and not self._is_in(found, self._folder_of(event)):
                event.branch = None  # the host reports that of its own working folder
        return placed

    def _top_of_summary(self, talk: str) -> str | None:
        top = talk
        if len(set(map(self._name_at, self._trail.tops))) > 1:
            top = self.folders.top_of(self.folders.first_folder)
            if self._has_git(top):
                return None
        visited = [one for one in self._trail.visited if self._has_git(one) or one in self._trail.tops]
        return None if self._outside_team(top, visited) else top

    def _places_of_work(self, events: Sequence[Event], tops: list[str], talk: str) -> list[str]:
        """Return the tops that an exchange may be about. A plain folder counts only as a place to work in."""
        changed = [top for event, top in zip(events, tops, strict=True) if event.type in (EDIT, COMMIT)]
        self._trail.changed = list(dict.fromkeys([*self._trail.changed, *changed]))
        worked_in = [self.folders.top_of(self._folder_of(event)) for event in events]
        if talk in self._trail.changed:  # a plain folder above it only holds projects
            worked_in = [top for top in worked_in if self._has_git(top) or not Path(talk).is_relative_to(top)]
        return [*changed, *worked_in, *filter(self._has_git, tops), *self._trail.read_in, *self._trail.named]

    def _outside_team(self, top: str, others: list[str]) -> list[str]:
        """If a project has joined a team's server, return those of some others that have not."""
        server = self._server_at(top)
        return [other for other in others if self._server_at(other) != server] if server else []

    def _server_at(self, top: str) -> str | None:
        return self._server_of(self.project_at(top))

    def _settle_open_prompt(self, talk: str, *, has_reply: bool, has_work: bool) -> None:
        """Let an open prompt follow its work. A team gets it only once it is known to be about no other."""
        if self._trail.open_prompt is None or self._trail.open_prompt[1] == talk:
            return
        if self._server_at(talk):
            repositories = list(filter(self._has_git, self._trail.visited))
            may_follow = has_reply and not self._outside_team(talk, repositories)
        else:
            may_follow = has_reply or has_work
        if may_follow:
            source, top = self._trail.open_prompt
            self.late_prompts.append((source, self.project_at(top), self.project_at(talk)))
            self._trail.open_prompt = None

    def _is_in(self, found: Project, folder: str) -> bool:
        return self.project_at(self.folders.top_of(folder)) == found

    def _top_of_talk(self, events: Sequence[Event], tops: list[str]) -> str:
        typed_in = self.folders.top_of(self._folder_of(events[0]))
        is_new = events[0].role == "user" or self._trail.open_prompt or not self._trail.tops
        here = typed_in if is_new else self._trail.tops[-1]
        changed = Counter(
            top
            for event, top in zip(events, tops, strict=True)
            if event.type in (EDIT, COMMIT)
            for _ in event.refs or [top]
        )
        if len(changed) > 1 and not self._has_git(here):
            del changed[here]
        if changed:
            return here if here in changed else changed.most_common(1)[0][0]
        ended_in = self.folders.top_of(self._folder_of(events[-1]))
        if ended_in != typed_in and (self._has_git(ended_in) or not self._has_git(typed_in)):
            return ended_in
        if self._has_git(typed_in):
            return here
        looked_at = Counter(top for top in tops if top != typed_in)
        return looked_at.most_common(1)[0][0] if looked_at else self._carried_on(typed_in)

    def _carried_on(self, top: str) -> str:
        """Return the project last worked in, if the session is in a plain folder above it, or else `top`."""
        last = self._trail.tops[-1] if self._trail.tops else top
        return last if Path(last).is_relative_to(top) and not self._has_git(top) else top

    def _top_of(self, event: Event) -> str:
        folder = self._folder_of(event)
        if event.type in (EDIT, READ) and event.worked_in:
            return event.worked_in
        other = self.folders.other_top(event.worked_in, folder) if event.worked_in else None
        top = other or self.folders.top_of(folder)
        return self._top_of_command(event.content, folder, top) if event.type == COMMAND else top

    def _top_of_command(self, command: str, folder: str, top: str) -> str:
        """Return the `top` that a command ran in, or a repository outside its team that it names."""
        named = places.named_in(command, folder) if self._server_at(top) else ()
        return next(iter(self.repositories_outside_team(named, top)), top)

    def repositories_outside_team(self, paths: Iterable[str], top: str) -> list[str]:
        """If a project has joined a team's server, return the repositories of some paths that have not."""
        if not self._server_at(top):
            return []
        targets = (target for path in filter(None, paths) for target in (path, os.path.dirname(path)))  # noqa: PTH120
        named = dict.fromkeys(self.folders.other_top(target, top) for target in targets)
        return self._outside_team(top, [one for one in named if one and self._is_users_repository(one, top)])

    def _is_users_repository(self, top: str, beside: str) -> bool:
        """Return whether a top is a repository that the user works in, unlike that of Homebrew, say."""
        parents = filter(None, (folders.home(), Path(beside).parent))
        return self._has_git(top) and any(map(Path(top).is_relative_to, parents))

    def _folder_of(self, event: Event) -> str:
        return event.folder or self._folder

    def _has_git(self, top: str) -> bool:
        found = self.project_at(top)
        return bool(found and found.has_git)

    def _name_at(self, top: str) -> str | None:
        found = self.project_at(top)
        return found.name if found else None


def _time_of(event: Event) -> float | None:
    try:
        return event.time.timestamp()
    except InvalidInput:  # it is reported when the event is stored
        return None
