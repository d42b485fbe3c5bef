"""Remember what was kept out, so that it stays out once the marker file is gone.

A hook that runs during an opt-out writes a digest of each new event into a ledger. So that a fork which
begins with nothing but a summary is known too, the ledger also gets the digest of each session and project in
which something was kept out. It stays on this machine, holds no text, and never expires.
"""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from trinitas.events.event import Event, name_of_saying
from trinitas.files.ledger import Ledger
from trinitas.git import project
from trinitas.privacy.markers import Markers
from trinitas.settings import Settings
from trinitas.store import sources

SHORTEST_UNIQUE_PROMPT = 16
SHORTEST_UNIQUE_REPLY = 30


class OptOuts:
    """The marker files and the ledgers. Make a new one for each hook or import.

    The ledger `opted-out` has what nothing may store. `hooks-off` has what was said while the `hooks` setting
    was off: hooks leave that out, and an import may read it.
    """

    def __init__(self, settings: Settings, *, for_hooks: bool = False, dry_run: bool = False) -> None:
        self.markers, self.home = Markers(), Path(settings.home)
        self.for_hooks, self._dry_run = for_hooks, dry_run
        self._for_all = Ledger(self.home, "opted-out")
        self._for_hooks = Ledger(self.home, "hooks-off") if for_hooks else self._for_all

    def has_any(self) -> bool:
        """Whether anything was ever entered. If not, no digest need be made."""
        return bool(self._for_all.codes or self._for_hooks.codes)

    def has_session(self, session_id: str) -> bool:
        """Whether something was kept out of a session."""
        return self.has(name_of_session(session_id))

    def has(self, name: bytes, *, even_for_import: bool = False) -> bool:
        """Whether a digest was entered."""
        code = name.hex()
        return code in self._for_all.codes or (not even_for_import and code in self._for_hooks.codes)

    def has_event(self, event: Event, *, even_for_import: bool = False) -> bool:
        """Whether an event was entered, by itself or by its text."""
        if not self.has_any():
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


def name_of_summary(summary: str) -> bytes:
    """The digest of a summary that was left out, by which it is known at the start of a fork."""
    return sources.foreign("unrecorded summary", " ".join(summary.split()))


def name_of_session(session_id: str) -> bytes:
    """The digest which says that something was kept out of a session."""
    return sources.foreign("unrecorded session", session_id)


def name_of_project(folder: str | None) -> bytes:
    """The digest which says that something was kept out of a session in this folder's project."""
    return sources.foreign("unrecorded project", str(folder and (project.root_around(folder) or folder)))


def names_of_origin(session_id: str, folder: str | None) -> list[bytes]:
    """The digests to enter when something is kept out of a session."""
    return [name_of_session(session_id), name_of_project(folder)]
