"""Hold the agent up for the lessons that the user has made checks.

A check speaks only after `claim` has noted on the disk that it does. So none can loop, whatever else fails.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from trinitas.errors import StoreError
from trinitas.events.readers.hook_requests import CHECK
from trinitas.git import runner
from trinitas.git.project import Project
from trinitas.hooks import lesson_block
from trinitas.hooks.context import Injected
from trinitas.hooks.destination import Destination
from trinitas.hooks.state import SessionState
from trinitas.hooks.tool_events import ToolEvent
from trinitas.privacy.markers import Markers
from trinitas.results.budget import count_tokens
from trinitas.sessions.injection_log import LESSON
from trinitas.sessions.known_lessons import IsWanted, KnownLesson

_REFUSED = "This call was not run. If it already keeps to that, repeat it: it is refused only once."
_SENT_BACK = "Do whatever of that is still missing, and then give your final answer again."


class Checks:
    """The checks for one event. `claim` returns True for only one event that gives it a name."""

    def __init__(self, destination: Destination, state: SessionState, claim: Callable[[str], bool]) -> None:
        self._destination, self._placer = destination, destination.placer
        self._state, self._claim = state, claim

    def before_tool(self, tool: ToolEvent, cwd: Path) -> Injected:
        """Return why a command or an edit is refused. Each lesson does that once for each agent."""
        due: list[KnownLesson] = []
        if line := tool.command_line:
            found, _ = self._placer.place_of_command(line, tool.folder)
            folder = _from_root(cwd / tool.folder, found)
            due += self._find(found, lambda one: one.trigger.matches_command(line) and _covers(one, folder))
        paths: dict[Project | None, list[str]] = {}
        for found, _, path in filter(None, map(self._placer.open_file, tool.files if tool.is_edit else ())):
            paths.setdefault(found, []).append(path)
        for found, some in paths.items():
            due += self._for_files(found, some)
        return self._said([one for one in due if self._claim(one.id)], "refused", _REFUSED)

    def _for_files(self, found: Project | None, paths: list[str]) -> list[KnownLesson]:
        return self._find(
            found, lambda one: any(one.trigger.matches_file(path) and _covers(one, path) for path in paths)
        )

    def before_finishing(self) -> Injected:
        """Return why the agent is sent back. That happens once for a prompt, if it has changed something."""
        progress, found = self._state.progress, self._placer.present_project()
        if progress.began is None or progress.is_learning or not (progress.has_edited or progress.has_worked):
            return Injected()
        due = self._find(found, lambda one: one.trigger.kind == "finish")
        if due and (not progress.has_edited or any(one.part for one in due)):
            changed = _changed_since(found.root, progress.began) if found else []
            changed += [""] if progress.has_edited else []
            due = [one for one in due if any(_covers(one, path) for path in changed)]
        is_first = bool(due) and self._claim(f"finish {progress.began}")
        return self._said(due if is_first else [], "sent back", _SENT_BACK)

    def _find(self, found: Project | None, applies: IsWanted) -> list[KnownLesson]:
        if found and Markers().cover(str(found.root)):
            return []
        with contextlib.suppress(StoreError):
            backend = self._destination.backend_of(found)
            return backend.lessons(lambda one: one.is_enforced and applies(one), self._state.team_lessons)
        return []

    def _said(self, lessons: list[KnownLesson], why: str, advice: str) -> Injected:
        if not lessons:
            return Injected()
        self._state.seen += [one.id for one in lessons if one.id not in self._state.seen]
        lines = [f"{CHECK} {lesson_block.line(one, has_heading=one.when == 'finish')}" for one in lessons]
        text = "\n".join([*lines, advice])
        items = tuple(one.item | {"why": f"{LESSON}, {why}"} for one in lessons)
        return Injected(text, items, count_tokens(text), holds_up=True)


def _covers(lesson: KnownLesson, path: str) -> bool:
    """Return whether a lesson holds at a path from the project's root."""
    return PurePosixPath(path).is_relative_to((lesson.part or "").strip("/"))


def _from_root(folder: Path, found: Project | None) -> str:
    with contextlib.suppress(ValueError, OSError):
        return folder.resolve().relative_to(found.root.resolve()).as_posix() if found else ""
    return ""


def _changed_since(root: Path, time: float) -> list[str]:
    """Return the files that git shows to be changed or committed since a time. Commands change files too."""
    try:
        listed = runner.run(root, "status", "--porcelain", "-z", "--no-renames", "-uall", timeout=1)
        log = runner.run(
            root, "log", f"--since=@{int(time) + 1}", "--format=", "--name-only", "-z", timeout=1
        )
    except runner.GitFailed:
        return []
    pending = [entry[3:] for entry in listed.split("\0") if entry]
    return [path for path in pending if _time_of(root / path) >= time] + list(filter(None, log.split("\0")))


def _time_of(path: Path) -> float:
    """Return when a file was last changed. Deleting one changes its folder."""
    for place in (path, *path.parents):
        with contextlib.suppress(OSError):
            return os.lstat(place).st_mtime
    return 0
