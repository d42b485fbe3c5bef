"""Know which folders are opted out now, and what was said while one was.

A hook that runs during an opt-out writes a digest of each new event into a ledger. The ledger stays on this
machine, holds no text, and never expires. `screening.py` decides what follows from it.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from trinitas import environment
from trinitas.events.event import Event, name_of_saying
from trinitas.files.ledger import Ledger
from trinitas.git import folders, past_folders, project
from trinitas.git.project import Project
from trinitas.settings import Settings
from trinitas.store import sources

MARKER = ".trinitas-no-hooks"
SHORTEST_UNIQUE_PROMPT = 16
SHORTEST_UNIQUE_REPLY = 30
MOST_FOLDERS_DEEP = 100


def is_marked(folder: Path, found: Project | None) -> bool:
    """Whether a folder, one above it, or its repository's main working tree has the marker file."""
    markers = Markers()
    return markers.cover(str(folder)) or bool(found and markers.cover(str(found.main_root)))


class Markers:
    """Looks for marker files, once in each folder."""

    def __init__(self) -> None:
        self._covered: dict[str, bool] = {}
        self._was_covered: dict[tuple[str, str | None, str | None], bool] = {}
        self._marked: dict[Path, bool] = {}

    def cover(self, path: str | None) -> bool:
        """Whether a file or folder is opted out now. It need not exist."""
        if not path or path.count("/") + path.count("\\") > MOST_FOLDERS_DEEP:
            return False
        if path not in self._covered:
            try:
                whole = environment.folder() / path
                forms = {os.path.normpath(whole), os.path.realpath(whole)}
                self._covered[path] = any(self._is_marked(Path(form)) for form in forms)
            except (OSError, ValueError):  # a transcript may name a path that cannot exist here
                self._covered[path] = False
        return self._covered[path]

    def cover_past(self, folder: str | None, branch: str | None = None, remote: str | None = None) -> bool:
        """Whether a working folder is opted out now, or is gone and belonged to a project that is."""
        if not folder or self.cover(folder):
            return bool(folder)
        key = (folder, branch, remote)
        if key not in self._was_covered:
            path = folders.real(folder) if os.path.isabs(folder) else None  # noqa: PTH117
            found = past_folders.former_project(path, branch=branch, remote=remote) if path else None
            self._was_covered[key] = bool(found and self.cover(str(found.main_root)))
        return self._was_covered[key]

    def _is_marked(self, folder: Path) -> bool:
        if folder not in self._marked:
            self._marked[folder] = False  # the top folder is its own parent
            self._marked[folder] = (
                os.path.lexists(folder / MARKER)
                or self._is_marked(folder.parent)
                or self._is_worktree_of_marked(folder)
            )
        return self._marked[folder]

    def _is_worktree_of_marked(self, folder: Path) -> bool:
        found = project.around(str(folder)) if os.path.isfile(folder / ".git") else None  # noqa: PTH113
        return bool(found and self._is_marked(found.main_root))


class OptOuts:
    """The marker files and the ledgers. Make a new one for each hook or import.

    The ledger `opted-out` has what nothing may store. `hooks-off` has what was said while the `hooks` setting
    was off: hooks leave that out, and an import may read it.
    """

    def __init__(self, settings: Settings, *, for_hooks: bool = False, dry_run: bool = False) -> None:
        self.markers = Markers()
        self.for_hooks, self._dry_run = for_hooks, dry_run
        self._for_all = Ledger(Path(settings.home), "opted-out")
        self._for_hooks = Ledger(Path(settings.home), "hooks-off") if for_hooks else self._for_all

    def has(self, name: bytes, *, even_for_import: bool = False) -> bool:
        """Whether a digest was entered."""
        code = name.hex()
        return code in self._for_all.codes or (not even_for_import and code in self._for_hooks.codes)

    def has_event(self, event: Event, *, even_for_import: bool = False) -> bool:
        """Whether an event was entered, by itself or by its text."""
        if not (self._for_all.codes or self._for_hooks.codes):
            return False
        names = [*names_of(event), *event.former_names()]
        if not self.has(name_of_retyping(event)):
            texts = {event.content, event.former_content or event.content}
            names += [name_of_text(replace(event, content=text)) for text in texts]
        return any(self.has(name, even_for_import=even_for_import) for name in names)

    def enter(self, names: Iterable[bytes], *, only_for_hooks: bool = False, lasting: bool = True) -> None:
        """Enter digests. Unless they are `lasting`, only this object knows them."""
        ledger, codes = self._for_hooks if only_for_hooks else self._for_all, map(bytes.hex, names)
        if self._dry_run or not lasting:
            ledger.codes.update(codes)
        else:
            ledger.add(codes)


def names_of(event: Event) -> list[bytes]:
    """The digests by which an event is recognised, in its own transcript and in a fork that gives new ids."""
    return [event.source_name, name_of_saying(event.role, event.time, event.content)]


def name_of_text(event: Event) -> bytes:
    """The digest of an event by its text alone, for one that the transcript has not given an id yet.

    It is known in forks too, unless it is so short that it may be said again on the record.
    """
    may_recur = len(event.content) < (
        SHORTEST_UNIQUE_PROMPT if event.role == "user" else SHORTEST_UNIQUE_REPLY
    )
    return sources.foreign(
        "unrecorded", f"{event.session_id} {event.content}" if may_recur else event.content
    )


def name_of_retyping(prompt: Event) -> bytes:
    """The digest which says that a prompt's text was typed again in its session, this time on the record."""
    return sources.foreign("recorded again", f"{prompt.session_id} {prompt.content}")


def name_of_commit(message: str) -> bytes:
    """The digest of a commit that was left out of its session, by which `learn` knows it in git's log."""
    return sources.foreign("unrecorded commit", " ".join(message.split())[:200])
