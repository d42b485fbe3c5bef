"""Keep out what was said while a project was opted out, whether a hook or an import reads it later.

A hook that runs during an opt-out writes a digest of each new turn into a ledger. The ledger stays on this
machine, holds no text, and never expires.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from trinitas.files.private_files import open_private
from trinitas.git.project import Project
from trinitas.memory import tombstones
from trinitas.settings import Settings
from trinitas.store import sources

if TYPE_CHECKING:
    from trinitas.exchange.items import ImportedRecord

MARKER = ".trinitas-no-hooks"
SHORTEST_UNIQUE_PROMPT = 16


def is_marked(folder: Path, project: Project | None) -> bool:
    """Whether a folder, one above it, or its repository's main working tree has the marker file."""
    folders = [folder, *folder.parents]
    if project:
        folders.append(project.main_root)
    with contextlib.suppress(OSError, ValueError):  # a transcript may name a folder that cannot exist here
        return any((one / MARKER).exists() for one in folders)
    return False


def names_of(imported: "ImportedRecord") -> list[bytes]:
    """The digests by which a turn is recognised, in its own transcript and in a fork that gives new ids."""
    return [*imported.sources, tombstones.of_turn(imported.record)]


def name_of_text(session_id: str, role: str, text: str) -> bytes:
    """The digest of a turn that an event carries, before the transcript has given it an id.

    It is known in forks too, unless it is a prompt so short that the user may type it again on the record.
    """
    may_recur = role == "user" and len(text) < SHORTEST_UNIQUE_PROMPT
    return sources.foreign("unrecorded", f"{session_id} {text}" if may_recur else text)


class Ledger:
    """A file of digests, one to a line. It is read on first use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: set[bytes] | None = None
        self._in_private_exchange: set[str | None] = set()

    @classmethod
    def of_marked(cls, settings: Settings) -> "Ledger":
        """What was said in a folder with the marker file. Nothing may store it."""
        return cls(Path(settings.home, "opted-out"))

    @classmethod
    def of_hooks_off(cls, settings: Settings) -> "Ledger":
        """What was said while the `hooks` setting was off. Hooks leave it out, and an import may read it."""
        return cls(Path(settings.home, "hooks-off"))

    def add(self, names: Iterable[bytes]) -> None:
        """Append digests in one write, so that those of several hooks never mix."""
        data = b"".join(b"\n" + name.hex().encode() for name in names)
        if data:
            with open(self._path, "ab", buffering=0, opener=open_private) as file:
                file.write(data)
            self._lines = None

    def is_empty(self) -> bool:
        return not self._read()

    def has(self, imported: "ImportedRecord") -> bool:
        """Whether an event of a transcript was entered, or answers a prompt that was. Ask in their order."""
        turn = imported.record
        by_text = name_of_text(str(turn.session_id), str(turn.role), turn.content)
        is_entered = self.has_any([*names_of(imported), by_text])
        if turn.role == "user" and is_entered:
            self._in_private_exchange.add(turn.session_id)
        elif turn.role == "user":
            self._in_private_exchange.discard(turn.session_id)
        return is_entered or turn.session_id in self._in_private_exchange

    def has_any(self, names: Iterable[bytes]) -> bool:
        return any(name.hex().encode() in self._read() for name in names)

    def _read(self) -> set[bytes]:
        if self._lines is None:
            self._lines = set(self._path.read_bytes().split()) if self._path.exists() else set()
        return self._lines
