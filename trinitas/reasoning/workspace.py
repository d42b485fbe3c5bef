"""What the three workflows share: their runs in the store, and the memories that ground them."""

from datetime import timedelta
from typing import ClassVar

import msgspec

from trinitas import times
from trinitas.errors import NotFound
from trinitas.memory import checks, writing
from trinitas.memory.notes import Notes
from trinitas.records import Record
from trinitas.store import runs
from trinitas.store.database import Transaction
from trinitas.store.runs import Run

KEY_WORDS = 25
READ_FOR_KEY_WORDS = 50_000


class Workspace(Notes):
    KIND: ClassVar[str]
    LIFETIME: ClassVar[timedelta]
    """How long a run that nobody carries on is kept."""
    MISSING: ClassVar[str]
    """The error for an id that names none."""

    def _begin(self, tx: Transaction, ns: str, state: msgspec.Struct, session_id: str | None = None) -> Run:
        runs.delete_expired(tx)
        run = Run(
            id=writing.new_id(),
            kind=self.KIND,
            ns=ns,
            session_id=session_id,
            created_at=times.now(),
            state={},
        )
        return self._save(tx, run, state)

    def _save(self, tx: Transaction, run: Run, state: msgspec.Struct) -> Run:
        """Once it has an outcome, it lasts as long as that memory does."""
        run.state = msgspec.to_builtins(state)
        run.expires_at = None if run.outcome else times.now() + self.LIFETIME
        runs.put(tx, run)
        return run

    def _run(self, tx: Transaction, id: str, argument: str) -> Run:
        for run in runs.find(tx, self.KIND, self.scope.allowed, id=checks.name(id, argument)):
            return run
        raise NotFound(f"{argument} {id!r} {self.MISSING}")

    def _bearing_on(
        self, text: str, ns: str, limit: int, types: tuple[str, ...] | None = None
    ) -> list[Record]:
        """A long text is searched for by the words that it dwells on."""
        from trinitas.search.query import LONGEST_QUERY
        from trinitas.search.sentences import key_words

        if len(text) > LONGEST_QUERY // 4:
            text = " ".join(key_words("", text[:READ_FOR_KEY_WORDS], KEY_WORDS))
        return list(self.search(text, ns=ns, limit=limit, type=types, rerank=False)) if text.strip() else []
