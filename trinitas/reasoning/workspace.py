"""Where reviews, reasoning loops and distilling jobs keep their runs, and find memories to ground them."""

from datetime import timedelta

import msgspec

from trinitas import times
from trinitas.errors import NotFound
from trinitas.memory import checks, searching, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import runs
from trinitas.store.database import Transaction
from trinitas.store.runs import Run

KEY_WORDS = 25
READ_FOR_KEY_WORDS = 50_000


class Workspace(msgspec.Struct, frozen=True):
    """The runs of one kind."""

    kind: str
    lifetime: timedelta
    """How long a run that nobody carries on is kept."""
    not_found: str
    """The end of the error message for an id that names no run."""

    def begin(self, tx: Transaction, ns: str, state: msgspec.Struct, session_id: str | None = None) -> Run:
        """Store a new run."""
        writing.check_open(tx, ns)
        runs.delete_expired(tx)
        run = Run(
            id=writing.new_id(),
            kind=self.kind,
            ns=ns,
            session_id=session_id,
            created_at=times.now(),
            state={},
        )
        return self.save(tx, run, state)

    def save(self, tx: Transaction, run: Run, state: msgspec.Struct) -> Run:
        """Store a run's new state. Once it has an outcome, it lasts as long as that memory does."""
        run.state = msgspec.to_builtins(state)
        run.expires_at = None if run.outcome else times.now() + self.lifetime
        runs.put(tx, run)
        return run

    def find(self, tx: Transaction, id: str, argument: str) -> Run:
        """The run with this id. `argument` is the id's name in the error if there is none."""
        found = runs.find(tx, self.kind, id=checks.name(id, argument))
        if not found:
            raise NotFound(f"{argument} {id!r} {self.not_found}")
        return found[0]


def related_memories(
    store: ScopedStore, text: str, ns: str, limit: int, types: tuple[str, ...] | None = None
) -> list[Record]:
    """The memories that are about a text. A long text is searched for by its key words."""
    from trinitas.search.query import LONGEST_QUERY
    from trinitas.search.sentences import key_words

    if len(text) > LONGEST_QUERY // 4:
        text = " ".join(key_words("", text[:READ_FOR_KEY_WORDS], KEY_WORDS))
    if not text.strip():
        return []
    return list(searching.search(store, text, ns=ns, limit=limit, type=types, rerank=False))
