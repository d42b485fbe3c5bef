"""Count the sessions that were told a memory and did not use it, and say which memories have gone quiet.

The counts are files on this machine, not rows. So no hook waits for a store, and a person's silence reaches
no teammate. `hooks/uptake.py` decides what a use is.
"""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec

from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.records import DECISION_TAGS, RULE_TYPES, SESSION, STATE, TRAP
from trinitas.results.budget import Json
from trinitas.settings import Settings

SESSIONS_TO_GO_QUIET = 4
LAPSE_SECONDS = 60 * 86_400
_NEVER_QUIET = {*RULE_TYPES, *DECISION_TAGS, STATE, TRAP, "persona", "task", "handoff"}
"""Heeding a rule, a decision or a warning leaves no trace, and open work stays open during other work."""


class Tally(msgspec.Struct):
    """What became of one edition of a memory. It holds no text."""

    id: str
    project: str | None
    edition: str
    unused_in: dict[str, set[str]] = {}
    """A digest of each session, by moment. What a briefing wastes may be just right for a prompt."""
    was_used: bool = False
    is_kept: bool = False
    """Whether the user has brought it back."""

    @property
    def quiet_in(self) -> list[str]:
        """The moments at which it is no longer told."""
        many = [moment for moment, some in self.unused_in.items() if len(some) >= SESSIONS_TO_GO_QUIET]
        return [] if self.was_used or self.is_kept else sorted(many)


def moment_of(item: Json) -> str:
    return "briefings" if item.get("why") == "briefing" else "reminders"


def edition_of(item: Json) -> str:
    return str(item.get("updated_at") or item["created_at"])


def may_go_quiet(item: Json) -> bool:
    """Return whether a memory, as a hook is given it, was told unasked and is of a kind whose use shows."""
    kinds = {item["type"], *(item.get("tags", ()) if item["type"] == "atom" else ())}
    is_needed = item.get("why") in ("prompt, by an id", "later note") or "is_due" in item
    # There a digest is its branch's state, which sessions on other branches have no use for.
    is_needed |= item["type"] == SESSION and moment_of(item) == "briefings"
    return not (kinds & _NEVER_QUIET or item.get("pinned") or is_needed)


class Tallies:
    """The tallies of this machine, a file for each memory. One that cannot be read is none."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.hooks_folder / "unused"

    def without_quiet(self, items: list[Json]) -> list[Json]:
        """Leave the quiet memories out. One that may correct another stays, so none is told without that."""
        needed = {id for item in items for id in (*item.get("later", ()), item.get("newer"))}
        return [one for one in items if one["id"] in needed or moment_of(one) not in self.quiet_in(one)]

    def quiet_in(self, item: Json) -> list[str]:
        tally = self.get(item["id"]) if may_go_quiet(item) else None
        return tally.quiet_in if tally and tally.edition == edition_of(item) else []

    def start(self, item: Json, project: str | None) -> None:
        """Begin to count for a memory that is told, or begin again if it has been edited."""
        old = self.get(item["id"])
        if old is None or not (old.is_kept or old.edition == edition_of(item)):
            self.put(Tally(item["id"], project, edition_of(item)))

    def get(self, id: str) -> Tally | None:
        return _read(self._folder / path_digest(id, 16))

    def put(self, tally: Tally) -> None:
        with atomic_write(self._folder / path_digest(tally.id, 16), durable=False) as file:
            file.write(msgspec.json.encode(tally))

    def every(self) -> list[Tally]:
        return list(filter(None, map(_read, self._folder.glob("[!.]*"))))

    def remove(self, ids: Iterable[str]) -> None:
        for id in ids if self._folder.exists() else ():
            with contextlib.suppress(OSError):
                (self._folder / path_digest(id, 16)).unlink()

    def delete_lapsed(self) -> None:
        """Give each memory whose tally has long been the same a new start, unless the user has kept it."""
        for path in self._folder.glob("*"):
            with contextlib.suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > LAPSE_SECONDS
                if is_old and not ((tally := _read(path)) and tally.is_kept):
                    path.unlink()


def _read(path: Path) -> Tally | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Tally)
    return None
