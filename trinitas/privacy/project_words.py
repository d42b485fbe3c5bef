"""Tell which words belong to a project, so that its work goes on after one exchange was kept out."""

from collections.abc import Callable
from pathlib import Path

from trinitas.events.event import Event
from trinitas.git import project, runner
from trinitas.privacy.markers import Markers
from trinitas.text import distinctive

IsStored = Callable[[Event, str], bool]
"""Asks the store whether an event's project has a word from another session or a note."""


class ProjectWords:
    """The names of a project's folder and tracked files, and the words that its memories have."""

    def __init__(self, markers: Markers, is_stored: IsStored) -> None:
        self._markers, self._is_stored = markers, is_stored
        self._files: dict[Path, list[tuple[str, str]]] = {}
        """By a working tree's root, each tracked path with its form as a term."""
        self._answers: dict[tuple[str | None, str], bool] = {}

    def has(self, event: Event, term: str) -> bool:
        """Return whether a term belongs to the project in which an event happened."""
        key = (event.folder, term)
        if key not in self._answers:
            is_name = bool(event.folder) and self._is_in_a_path(str(event.folder), term)
            self._answers[key] = is_name or (term.isalpha() and self._is_stored(event, term))
        return self._answers[key]

    def _is_in_a_path(self, folder: str, term: str) -> bool:
        if term in distinctive.pieces(folder):
            return True
        root = project.root_around(folder)
        return root is not None and any(
            term in joined and term in distinctive.pieces(path) and not self._markers.cover(str(root / path))
            for path, joined in self._tracked_in(root)
        )

    def _tracked_in(self, root: Path) -> list[tuple[str, str]]:
        if root not in self._files:
            try:
                paths = runner.run(root, "ls-files", "-z", timeout=runner.QUICK_SECONDS).split("\0")
            except runner.GitFailed:
                paths = []
            self._files[root] = [(path, "".join(filter(str.isalnum, path.casefold()))) for path in paths]
        return self._files[root]
