"""Mask a session's turns and store them, or spool them if the store is locked or down."""

from trinitas.errors import StoreError
from trinitas.hooks.backends import Backend
from trinitas.memory.spool import Spool, SpooledTurns
from trinitas.redaction import masking
from trinitas.settings import Settings

DRAIN_SECONDS = 0.25


class Recorder:
    """Stores batches of turns. After a failure it spools the rest, so a hook waits for only one timeout."""

    def __init__(self, backend: Backend, spool: Spool, settings: Settings) -> None:
        self._backend = backend
        self._spool = spool
        self._settings = settings
        self._has_failed = False

    def drain_spool(self) -> None:
        """Store what earlier hooks had to spool, for a short while."""
        try:
            self._spool.drain(self._backend.record, DRAIN_SECONDS)
        except StoreError:
            self._has_failed = True

    def record(self, batch: SpooledTurns) -> None:
        """Store or spool a batch. Its turns are masked in place."""
        if self._settings.capture == "talk":
            batch.turns = [turn for turn in batch.turns if turn.role]
        for turn in batch.turns:
            turn.refs = masking.masked(turn.refs, self._settings)
            turn.content = self._masked(turn.content)
        batch.turns = [turn for turn in batch.turns if turn.content]
        if not batch.turns or self._settings.read_only:
            return
        try:
            self._backend.set_namespace(batch)
            if not self._has_failed:
                self._backend.record(batch)
        except StoreError:
            self._has_failed = True
        if self._has_failed:
            self._spool.put(batch)

    def _masked(self, text: str) -> str:
        longest = self._settings.max_content_length
        valid_text = masking.shortened(text, longest).encode(errors="replace").decode()
        return masking.masked(valid_text, self._settings)[:longest]  # a mask may be longer than its secret
