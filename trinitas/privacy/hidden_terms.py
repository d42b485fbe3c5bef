"""The terms by which a session's repeats of what was kept out are recognised.

`text/distinctive.py` finds a text's terms. A term is not hidden if the user types it openly. Unless it is
private, it is not hidden either if it was on the record before, or is one of the `project_words.py`. One that
only the agent said is free again once it names a file that the agent works on.

`HiddenTerms` are in RAM, and a later hook gets them from the transcript again. `SavedTerms` are for hosts
that have no transcript. No file holds a term, only its keyed digest. The key is in the user's cache, so
nothing in the data folder or in a copy of it lets anyone test a guess.
"""

import contextlib
import functools
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from trinitas import environment
from trinitas.events.event import Event
from trinitas.files import ledger
from trinitas.files.private_files import make_folder, open_private
from trinitas.files.text_files import path_digest
from trinitas.privacy.opt_out import OptOuts
from trinitas.privacy.plans import is_plan
from trinitas.records import ANSWER, PLAN, REPORT
from trinitas.redaction import private_sections
from trinitas.store import sources
from trinitas.text import distinctive

LONGEST_TEXT = 200_000
"""The terms of a text are taken from so many of its characters."""
LONGEST_OPEN_TEXT = 10_000
"""For a text on the record fewer will do, since its terms only let more be kept."""

Digest = Callable[[str], str]
WithTombstones = Callable[[list[bytes]], set[bytes]]
"""Asks the store which of some names were forgotten."""


def keyed_digest(session_id: str, key_folder: Path | None = None) -> Digest:
    """Return the function that makes a session's digests. The default folder is this process's own."""
    key = functools.cache(lambda: hashlib.sha256(f"{_key_in(key_folder)} {session_id!a}".encode()).digest())
    return lambda text: hashlib.blake2s(text.encode(errors="replace"), key=key(), digest_size=6).hexdigest()


def folder_of_key() -> Path:
    """Return where the user's key is kept: in a place that outlasts a restart, if one can be written."""
    folder = environment.home() / ".cache" / "trinitas"
    with contextlib.suppress(OSError):
        make_folder(folder)
        if any(folder.glob("key-*")) or os.access(folder, os.W_OK):
            return folder
    return ledger.temporary_folder(create=True)


def _key_in(folder: Path | None) -> str:
    """Return the user's key, which is the name of an empty file so that a full disk can take it."""
    new = f"key-{os.urandom(16).hex()}"
    with contextlib.suppress(OSError):
        folder = folder or folder_of_key()
        if not any(folder.glob("key-*")):
            os.close(open_private(folder / new, os.O_WRONLY | os.O_CREAT))
        return min(file.name for file in folder.glob("key-*"))
    return new


def is_prose(event: Event) -> bool:
    """Return whether an event has the agent's own sentences."""
    return event.role == "assistant" or event.type in (PLAN, REPORT, ANSWER) or is_plan(event)


def is_typed(event: Event) -> bool:
    """Return whether an event is a prompt that the user wrote."""
    return event.role == "user" and not is_plan(event)


def terms_of_outputs(event: Event) -> set[str]:
    """Return the terms of what was printed by the calls that came with an event."""
    return {term for call in event.unstored for term in distinctive.terms(call.whole_output, shortest=5)}


def terms_of(event: Event) -> set[str]:
    """Return the terms of an event that was opted out or forgotten. An agent has more set phrases."""
    text = event.content[:LONGEST_TEXT]
    if is_typed(event) or event.type == ANSWER:
        return distinctive.terms(text, shortest=3, phrase=3)
    return distinctive.terms(text, shortest=4, phrase=5 if is_prose(event) else 0)


class HiddenTerms:
    """One session's terms. Open text is looked at only once something has been kept out."""

    def __init__(self, digest: Digest = str) -> None:
        """The terms are kept in the form that `digest` gives."""
        self.hidden: set[str] = set()
        self.private: set[str] = set()
        """Those of the hidden terms that are from private sections."""
        self._users: set[str] = set()
        """Those that the user said, or that are from an opted-out folder."""
        self._file_names: set[str] = set()
        self._unread_files: set[str] = set()
        self.are_lost = False
        """Whether there are hidden terms that it no longer has."""
        self._digest = digest
        self._typed: set[str] = set()
        self._said: set[str] = set()
        self._unread_prompts: list[str] = []
        self._unread_others: list[str] = []

    def add_open(self, text: str) -> None:
        """Take in a reply, a command or an output that is on the record."""
        self._unread_others.append(text)

    def add_turn(self, turn: Event) -> None:
        """Take in a turn that is on the record."""
        unread = self._unread_prompts if is_typed(turn) else self._unread_others
        unread.append(private_sections.strip(turn.content))

    def add_files(self, paths: Iterable[str]) -> None:
        """Take in the files that the agent read, changed or ran on the record."""
        self._unread_files.update(paths)

    def hide(self, terms: Iterable[str], *, are_agents: bool = False) -> None:
        """Hide those of some terms that were not on the record before."""
        new = self._digests(terms) - self.said()
        self.hidden |= new
        if not are_agents:
            self._users |= new

    def hide_private(self, section: str) -> None:
        """Hide all the terms of a private section."""
        self.private |= self._digests(distinctive.terms_of_secret(section[:LONGEST_TEXT]))
        self.hidden |= self.private

    def are_repeated_in(self, text: str, is_projects: Callable[[str], bool] = lambda term: False) -> bool:
        """Return whether a text has a hidden term. `is_projects` tells which belong to the project."""
        if not self.hidden:
            return False
        found = {self._digest(piece): piece for piece in set(distinctive.pieces(text))}
        repeated = (found.keys() & self.hidden) - self.typed()
        if repeated & self.private:
            return True
        while repeated and self._unread_files:
            self._file_names.update(distinctive.pieces(self._unread_files.pop()))
        return not all(
            (found[one] in self._file_names and one not in self._users) or is_projects(found[one])
            for one in repeated
        )

    def found_in(self, text: str) -> set[str]:
        """Return the hidden terms that a text has, unless the user has typed them."""
        hidden = self.hidden - self.typed()
        return {piece for piece in set(distinctive.pieces(text)) if self._digest(piece) in hidden}

    def are_private_in(self, text: str) -> bool:
        """Return whether a text has a term of a private section."""
        return bool(self.private and (self._digests(distinctive.pieces(text)) & self.private) - self.typed())

    def typed(self) -> set[str]:
        """Return the terms that the user has typed openly."""
        while self._unread_prompts:
            self._typed |= self._digests(
                distinctive.vocabulary(self._unread_prompts.pop()[:LONGEST_OPEN_TEXT])
            )
        return self._typed

    def said(self) -> set[str]:
        """Return the terms of all else that is on the record."""
        while self._unread_others:
            text = self._unread_others.pop()[:LONGEST_OPEN_TEXT]
            self._said |= self._digests(distinctive.terms(text, shortest=4))
        return self._said

    def _digests(self, terms: Iterable[str]) -> set[str]:
        return set(map(self._digest, set(terms)))


class SavedTerms(HiddenTerms):
    """Terms that last from hook to hook, in a ledger.

    Each `save` adds one step, as codes of the form `step.kind.value`. A step has the source and the terms of
    its turn, so that those can be hidden if the turn is forgotten. If the key is gone, or the ledger was
    deleted for its age, the hidden terms are lost.
    """

    def __init__(self, opt_outs: OptOuts, session_id: str, with_tombstones: WithTombstones) -> None:
        super().__init__(keyed_digest(session_id))
        self._ledger = ledger.Ledger(opt_outs.home, f"hooks/{path_digest(session_id, 16)}.terms")
        self._key_id = self._digest("")
        self._turns: list[Event] = []
        self.progress = ""
        """What the screen has saved with them."""

        steps: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for code in self._ledger.codes:
            number, kind, value = [*code.split("."), "", ""][:3]
            if number.isdecimal() and (kind != "source" or len(value) % 2 == 0):  # a full disk cuts a code
                steps[int(number)][kind].add(value)
        self.are_lost = not steps and opt_outs.has_session(session_id)
        turns = [bytes.fromhex(source) for step in steps.values() for source in step["source"]]
        has_forgotten_part = turns and with_tombstones([sources.of_part_of_session(session_id)])
        forgotten = {name.hex() for name in with_tombstones(turns)} if has_forgotten_part else set()
        for _, step in sorted(steps.items()):
            self._replay(step, is_forgotten=bool(step["source"] & forgotten))
        self._last_step = max(steps, default=0)
        self._saved = {kind: set(terms) for kind, terms in self._growing_sets().items()}

    def add_turn(self, turn: Event) -> None:
        super().add_turn(turn)
        self._turns.append(turn)

    def save(self, progress: str) -> None:
        """Add what is new as one step. `progress` has only letters and digits."""
        step = {kind: terms - self._saved[kind] for kind, terms in self._growing_sets().items()}
        step |= {"source": set(), "own": set(), "typed": set()}
        for turn in self._turns:
            text = private_sections.strip(turn.content)[:LONGEST_OPEN_TEXT]
            step["source"].add(turn.source_name.hex())
            step["own"] |= self._digests(terms_of(Event("", turn.role, text, "")))
            step["typed"] |= self._digests(distinctive.vocabulary(text) if is_typed(turn) else ())
        if any(step.values()) or progress != self.progress:
            step |= {"key": {"lost" if self.are_lost else self._key_id}, "progress": {progress}}
            self._last_step += 1
            self._ledger.add(f"{self._last_step}.{kind}.{value}" for kind in step for value in step[kind])
        self._saved = {kind: set(terms) for kind, terms in self._growing_sets().items()}
        self._turns, self.progress = [], progress

    def _growing_sets(self) -> dict[str, set[str]]:
        return {"hidden": self.hidden, "private": self.private, "users": self._users, "said": self.said()}

    def _replay(self, step: dict[str, set[str]], *, is_forgotten: bool) -> None:
        has_other_key = step["key"] != {self._key_id}
        self.are_lost |= "lost" in step["key"] or (has_other_key and bool(step["hidden"] or is_forgotten))
        self.hidden |= step["hidden"]
        self.private |= step["private"]
        self._users |= step["users"]
        if is_forgotten:
            self.hidden |= step["own"] - self._said
            self._users |= step["own"] if step["typed"] else set()
        else:
            self._typed |= step["typed"]
            self._said |= step["said"]
        self.progress = max(step["progress"], default=self.progress)
