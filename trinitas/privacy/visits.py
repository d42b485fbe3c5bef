"""Follow a session's visits to opted-out folders, so that each is still known once the marker is gone.

A prompt's or a tool's hook cannot tell which exchange of the transcript it belongs to. It only notes the
opted-out folder in the session's `pending_visits`. When the transcript is next screened, the visit is entered
in the ledger under its exchange, and that list is cleared. A visit that no hook saw is known by its time.
"""

import contextlib
import os
import time
from pathlib import Path

from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.events.places import Places
from trinitas.files.ledger import Ledger
from trinitas.files.text_files import path_digest
from trinitas.privacy.markers import MARKER
from trinitas.privacy.opt_out import OptOuts
from trinitas.redaction import private_sections
from trinitas.store import sources


def pending_visits(home: Path, session_id: str) -> Ledger:
    """Return the digests of the opted-out folders that a session was in since it was last screened."""
    name = session_id.encode(errors="replace").decode()  # a damaged transcript's id may hold half a character
    return Ledger(home, f"hooks/visits/{path_digest(name, 16)}")


def digest_of(folder: str) -> str:
    """Return a folder as `pending_visits` has it."""
    return path_digest(os.path.realpath(folder), 16)


class MarkedTimes:
    """When each folder had a marker that some hook has seen. Its codes are `digest-start` and `...-end`."""

    def __init__(self, home: Path) -> None:
        self._ledger = Ledger(home, "marked-times")
        self._spans: dict[str, list[tuple[int, int]]] = {}

    def note(self, folder: str) -> None:
        """Note the marker that a folder has now."""
        with contextlib.suppress(OSError):  # a worktree has none of its own
            self._ledger.add([f"{digest_of(folder)}-{Path(folder, MARKER).lstat().st_ctime_ns // 10**6}"])

    def ended(self, place: str) -> list[tuple[int, int]]:
        """Return the start and end, in milliseconds, of each opt-out over a place that has ended."""
        if not self._ledger.codes:
            return []
        for folder in (place, *map(str, Path(place).parents)):
            if folder not in self._spans:
                self._spans[folder] = []
                with contextlib.suppress(OSError, ValueError):
                    self._spans[folder] = self._ended_in(folder)
        return [span for folder in (place, *map(str, Path(place).parents)) for span in self._spans[folder]]

    def _ended_in(self, folder: str) -> list[tuple[int, int]]:
        digest = digest_of(folder)
        codes = [code.split("-")[1:] for code in sorted(self._ledger.codes) if code.startswith(f"{digest}-")]
        ends = {code[0]: code[1] for code in reversed(codes) if len(code) == 2}
        unended = {code[0] for code in codes} - ends.keys()
        if unended and not os.path.lexists(Path(folder, MARKER)):
            # Its removal changed the folder, so it was no later than the folder's last change.
            end = Path(folder).stat().st_mtime_ns if Path(folder).exists() else time.time_ns()
            ends |= dict.fromkeys(unended, str(end // 10**6))
            self._ledger.add(f"{digest}-{start}-{ends[start]}" for start in unended)
        return [(int(start), int(end)) for start, end in ends.items()]


class Visits:
    """Tells which of the places in one transcript are opted out."""

    def __init__(self, opt_outs: OptOuts) -> None:
        self._opt_outs, self._markers = opt_outs, opt_outs.markers
        self._exchange = os.urandom(8).hex()
        """What stands for the exchange in any copy of the transcript, once its prompt is known."""
        self._pending: set[str] = set()
        self._marked_times = MarkedTimes(opt_outs.home)

    def load_pending(self, events: list[Event]) -> None:
        """Take the folders that hooks have noted for these events' sessions as opted out, from here on."""
        for id in {id for event in events for id in (event.session_id, event.forked_from) if id}:
            self._pending |= pending_visits(self._opt_outs.home, id).codes

    def start_exchange(self, prompt: Event) -> None:
        self._exchange = f"{prompt.created_at} {private_sections.strip(prompt.content)[:100]}"

    def opted_out(self, event: Event, places: Places) -> set[str]:
        """Return those of an event's places that are opted out, or were then. Enter them in the ledger."""
        seen = places.all | places.listed
        found = set(filter(self._markers.cover, seen))
        found.update(one for one in (event.folder, event.worked_in) if one and self.is_marked(event, one))
        with contextlib.suppress(InvalidInput):  # an event with a wrong time will be refused
            for place in seen:
                spans = self._marked_times.ended(place)
                found.update(place for start, end in spans if start <= event.time.timestamp() * 1000 < end)
        if self._pending:
            found.update(place for place in seen if _is_in(place, self._pending))
        if self._opt_outs.has_any() and self._opt_outs.has(self._name_of("")):  # "" is the exchange itself
            found.update(place for place in seen if self._opt_outs.has(self._name_of(place)))
        if found:
            self._opt_outs.enter(map(self._name_of, ["", *found]), lasting=self._opt_outs.for_hooks)
        return found

    def is_marked(self, event: Event, folder: str | None) -> bool:
        """Return whether a folder that an event was done in is opted out now, even if it is gone."""
        remote = event.remote if folder == event.folder else None
        return self._markers.cover_past(folder, event.branch, remote)

    def _name_of(self, place: str) -> bytes:
        return sources.foreign("visit", f"{self._exchange} {place}")


def _is_in(place: str, folders: set[str]) -> bool:
    try:
        return any(digest_of(str(one)) in folders for one in (place, *Path(place).parents))
    except ValueError:  # no file can have that name
        return False
