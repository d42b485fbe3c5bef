"""Keep a screen's knowledge between the hooks of a session that has no transcript to read again.

Each term is kept as a keyed digest. The key is in the temporary folder, so nothing in the data folder or in a
copy of it lets anyone test a guess. If the key is gone, as after a restart, the hidden terms are lost, and
the screen leaves out all that the agent says in that session.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from trinitas.files import ledger
from trinitas.files.private_files import open_private
from trinitas.files.text_files import path_digest
from trinitas.privacy.screening import Knowledge, Stage
from trinitas.settings import Settings


class KeptTerms(Knowledge):
    """Knowledge in a ledger. A code is a kind, the key's id and a digest, or else a number and a stage."""

    def __init__(self, settings: Settings, session_id: str, *, has_kept_out: bool) -> None:
        super().__init__()
        self._ledger = ledger.Ledger(Path(settings.home), f"hooks/{path_digest(session_id, 16)}.terms")
        self._key = key_of(session_id)
        self._key_id = self._digest("")[:4]
        self._sets = {"h": self.hidden, "t": self.typed, "s": self.said}
        if not self._ledger.codes:  # it is new, or was deleted for its age
            self._ledger.add(["h.lost.0" if has_kept_out else "x.0.0"])
        stages = [(0, 0)]
        for code in self._ledger.codes:
            kind, _, rest = code.partition(".")
            first, _, second = rest.partition(".")
            if kind == "x" and first.isdecimal() and second.isdecimal():
                stages.append((int(first), int(second)))
            elif kind in self._sets and first == self._key_id:
                self._sets[kind].add(second)
            elif kind == "h" and second:
                self.is_lost = True
        self._saved_number, stage = max(stages)
        self.stage = self._saved_stage = Stage(stage)

    def coded(self, terms: Iterable[str]) -> set[str]:
        return set(map(self._digest, set(terms)))

    def save(self) -> None:
        self.read_open_texts()
        codes = [f"{kind}.{self._key_id}.{term}" for kind, terms in self._sets.items() for term in terms]
        if self.stage != self._saved_stage:
            self._saved_number, self._saved_stage = self._saved_number + 1, self.stage
            codes.append(f"x.{self._saved_number}.{int(self.stage)}")
        self._ledger.add(codes)

    def _digest(self, term: str) -> str:
        return hashlib.blake2s(term.encode(), key=self._key, digest_size=6).hexdigest()


def key_of(session_id: str) -> bytes:
    """Return the key for the digests of a session's hidden terms and secrets."""
    return hashlib.sha256(_key() + session_id.encode()).digest()


def _key() -> bytes:
    """Return the user's key, which is the name of an empty file so that a full disk can take it."""
    new = f"key-{os.urandom(16).hex()}"
    with contextlib.suppress(OSError):
        folder = ledger.temporary_folder(create=True)
        if not any(folder.glob("key-*")):
            os.close(open_private(folder / new, os.O_WRONLY | os.O_CREAT))
        return min(file.name for file in folder.glob("key-*")).encode()
    return new.encode()
