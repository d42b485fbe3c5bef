"""Keep out what was said while a project was opted out, whether a hook or an import reads it later.

A hook that runs during an opt-out writes a digest of each new turn into a ledger. The ledger stays on this
machine, holds no text, and never expires.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from trinitas.events.event import Event, name_of_saying
from trinitas.files.private_files import open_private
from trinitas.git import past_folders
from trinitas.git.project import Project
from trinitas.settings import Settings
from trinitas.store import sources

MARKER = ".trinitas-no-hooks"
SHORTEST_UNIQUE_PROMPT = 16


def is_marked(folder: Path, found: Project | None) -> bool:
    """Whether a folder, one above it, or its repository's main working tree has the marker file."""
    folders = [folder, *folder.parents]
    if found:
        folders.append(found.main_root)
    with contextlib.suppress(OSError, ValueError):  # a transcript may name a folder that cannot exist here
        return any((one / MARKER).exists() for one in folders)
    return False


class OptOuts:
    """All that keeps events out: marker files, and the ledgers. Make a new one for each hook or import."""

    def __init__(self, settings: Settings, *, for_hooks: bool = False) -> None:
        self._ledgers = [Ledger.of_marked(settings)]
        if for_hooks:
            self._ledgers.append(Ledger.of_hooks_off(settings))
        self._marked: dict[str, bool] = {}

    def covers(self, event: Event) -> bool:
        """Whether an event's project is opted out now, or was when it happened. Ask in their order."""
        entered = [ledger.has(event) for ledger in self._ledgers]  # each ledger must see every prompt
        return any(entered) or self.covers_folder(event.folder) or self.covers_folder(event.worked_in)

    def covers_folder(self, folder: str | None) -> bool:
        """Whether a folder is opted out now."""
        if not folder:
            return False
        if folder not in self._marked:
            self._marked[folder] = is_marked(Path(folder), past_folders.project_of(folder))
        return self._marked[folder]


class Ledger:
    """A file of digests, one to a line. It is read on first use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: set[bytes] | None = None
        self._in_private_exchange: set[str] = set()

    @classmethod
    def of_marked(cls, settings: Settings) -> "Ledger":
        """What was said in a folder with the marker file. Nothing may store it."""
        return cls(Path(settings.home, "opted-out"))

    @classmethod
    def of_hooks_off(cls, settings: Settings) -> "Ledger":
        """What was said while the `hooks` setting was off. Hooks leave it out, and an import may read it."""
        return cls(Path(settings.home, "hooks-off"))

    def add(self, events: Iterable[Event]) -> None:
        """Enter events of a transcript."""
        self._append(name for event in events for name in _names_of(event))

    def add_texts(self, events: Iterable[Event]) -> None:
        """Enter turns that a hook's input carries, before the transcript has given them ids."""
        self._append(map(_name_of_text, events))

    def has(self, event: Event) -> bool:
        """Whether an event was entered, or answers a prompt that was. Ask in their order."""
        lines = self._read()
        if not lines:
            return False
        is_entered = any(name.hex().encode() in lines for name in [*_names_of(event), _name_of_text(event)])
        if event.role == "user" and is_entered:
            self._in_private_exchange.add(event.session_id)
        elif event.role == "user":
            self._in_private_exchange.discard(event.session_id)
        return is_entered or event.session_id in self._in_private_exchange

    def _append(self, names: Iterable[bytes]) -> None:
        """Append digests in one write, so that those of several hooks never mix."""
        data = b"".join(b"\n" + name.hex().encode() for name in names)
        if data:
            with open(self._path, "ab", buffering=0, opener=open_private) as file:
                file.write(data)
            self._lines = None

    def _read(self) -> set[bytes]:
        if self._lines is None:
            self._lines = set(self._path.read_bytes().split()) if self._path.exists() else set()
        return self._lines


def _names_of(event: Event) -> list[bytes]:
    """The digests by which an event is recognised, in its own transcript and in a fork that gives new ids."""
    return [event.source_name, name_of_saying(event.role, event.time, event.content)]


def _name_of_text(turn: Event) -> bytes:
    """The digest of a turn by its text alone.

    It is known in forks too, unless it is a prompt so short that the user may type it again on the record.
    """
    may_recur = turn.role == "user" and len(turn.content) < SHORTEST_UNIQUE_PROMPT
    return sources.foreign("unrecorded", f"{turn.session_id} {turn.content}" if may_recur else turn.content)
