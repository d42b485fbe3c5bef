"""Tell an agent that another running session is changing the file that it reads or edits.

Each edit leaves a `_Mark` in a folder that is named by a digest of the project and the file. So a hook
usually finds no folder, or only its own mark. Only another live session's mark makes it ask git.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from trinitas.events.event import name_of_saying
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.git import project, runner
from trinitas.git.project import Project
from trinitas.hooks import context
from trinitas.hooks.context import Injected
from trinitas.memory import transcripts
from trinitas.privacy import live_sessions
from trinitas.privacy.markers import Markers
from trinitas.settings import Settings

RECENT_SECONDS = 2 * 3600
"""A session that crashed sends no end, so this also limits how long one is taken to be at work."""
MOST_TOLD = 3


class _Mark(msgspec.Struct):
    """A session's latest edit of a file, in the working tree at `root`."""

    session_id: str
    root: bytes
    time: float


class ParallelEdits:
    """One session's view of the edits that running sessions make."""

    def __init__(self, settings: Settings, session_id: str, heard: list[str], now: float) -> None:
        """`heard` has a digest for each file and session that the agent was told of, and is added to."""
        self._settings, self._id, self._heard, self._now = settings, session_id, heard, now

    def note(self, files: list[tuple[Project, str]]) -> None:
        """Note that this session edits some files, unless its exchange has been in an opted-out folder."""
        live = live_sessions.load(self._settings, self._id)
        for found, path in files if live and not live.is_opted_out else ():
            file = self._folder_of(found, path) / path_digest(self._id, 16)
            with contextlib.suppress(OSError), atomic_write(file, durable=False) as mark:
                mark.write(msgspec.json.encode(_Mark(self._id, os.fsencode(found.root), self._now)))

    def notices(self, files: list[tuple[Project, str]]) -> Injected:
        """Return a line for each other session that is changing one of some files, once."""
        lines: list[str] = []
        logged = []
        for found, path in files:
            for file in _listed(self._folder_of(found, path)):
                name = path_digest(file, 16)
                if file.name == path_digest(self._id, 16) or name in self._heard or len(lines) == MOST_TOLD:
                    continue
                with contextlib.suppress(OSError, msgspec.DecodeError, runner.GitFailed):
                    mark = msgspec.json.decode(file.read_bytes(), type=_Mark)
                    if line := self._line(mark, found, path):
                        self._heard.append(name)
                        lines.append(context.escaped(line))
                        logged.append(f"Session {mark.session_id} was changing {path} too.")
        return Injected(context.block(lines), notices=tuple(logged)) if lines else Injected()

    def _line(self, mark: _Mark, here: Project, path: str) -> str | None:
        age, root = self._now - mark.time, Path(os.fsdecode(mark.root))
        live = live_sessions.load(self._settings, mark.session_id) if age < RECENT_SECONDS else None
        if live is None or Markers().cover(str(root / path)):
            return None
        there = here if root == here.root else project.around(str(root))
        if there is None or there.root != root or (there.has_git and not _is_uncommitted(root, path, mark)):
            return None
        if self._origins(self._id) & self._origins(mark.session_id):
            return None
        # A shell command may have undone or copied the edit, so nothing is said of whose the changes are.
        when = f"{int(age // 60)} min ago" if age >= 60 else "just now"
        start = f"Another running session edited {path} {when}"
        if root == here.root:
            state = " The file has uncommitted changes." if here.has_git else ""
            advice = "" if self._heard else " Take care not to undo that session's work or take it for yours."
            return f"{start}, in this same checkout.{state}{advice}"
        return f"{start}, {_place(there, live.hides)}. The file has uncommitted changes there."

    def _origins(self, session_id: str) -> set[object]:
        """Return what a session has in common with its forks: the ids of its ancestors, and its opening."""
        transcript = transcripts.noted(self._settings, session_id)
        events = transcript.first_events() if transcript else []
        ids = {session_id, *(id for one in events for id in (one.session_id, one.forked_from) if id)}
        # Sessions that a script starts together have the same prompt, so it takes the agent's first step too.
        opening = tuple(name_of_saying(one.role, one.time, one.content) for one in events[:2])
        return {*ids, opening or session_id}

    def _folder_of(self, found: Project, path: str) -> Path:
        return self._settings.hooks_folder / "edits" / path_digest(f"{found.name} {path}", 16)


def delete_old(settings: Settings, now: float) -> None:
    """Delete the marks that are no longer recent, and the folders that this leaves empty."""
    for folder in _listed(settings.hooks_folder / "edits"):
        with contextlib.suppress(OSError):
            for file in folder.iterdir():
                if now - file.stat().st_mtime > RECENT_SECONDS:
                    file.unlink()
            folder.rmdir()


def _is_uncommitted(root: Path, path: str, mark: _Mark) -> bool:
    """Return whether a file has changes, and has had no commit since. After one, they are somebody else's."""

    def ask(*question: str) -> str:
        return runner.run(root, "--literal-pathspecs", *question, "--", path, timeout=runner.QUICK_SECONDS)

    since = f"--max-age={int(mark.time) + 1}"
    return bool(ask("status", "--porcelain", "-uall")) and not ask(
        "rev-list", "-1", since, "--ignore-missing", "HEAD"
    )


def _place(there: Project, is_private: Callable[[str], bool]) -> str:
    """Name another working tree and its branch, unless they are named after something that was kept out."""
    branch = there.branch
    if is_private(f"{branch or ''} {there.root.name}"):
        return "in another worktree"
    return f"in the worktree {there.root.name}" + (f" on the branch {branch}" if branch else "")


def _listed(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(one for one in folder.iterdir() if not one.name.startswith("."))
    return []
