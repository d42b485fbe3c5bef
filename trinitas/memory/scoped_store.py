"""The open store as one caller sees it. Every feature reads and writes through this."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from msgspec.structs import replace

from trinitas import authors, times
from trinitas.authors import Author
from trinitas.errors import ModelError
from trinitas.git import identity
from trinitas.memory import old_fixes, old_secrets, personas, writing
from trinitas.memory.engine import Engine
from trinitas.memory.scope import Scope
from trinitas.records import Detail, Hit, Mode, PromptHits, Record, Results
from trinitas.scheduler import Job
from trinitas.search import indexing
from trinitas.search.backlog import Backlog
from trinitas.settings import Settings
from trinitas.store import embedding_jobs, variants
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import Query, parse

ERASURE_SECONDS = 0.5
TEAM_FOLDER = ".trinitas"

Progress = Callable[[Literal["keywords", "vectors"], int], object]
"""Called with the stage, and how many memories it has left."""


class Fields(TypedDict, total=False):
    """What a caller may say of a new memory. `Record` describes each field."""

    type: str
    content: str
    title: str | None
    tags: Sequence[str] | None
    refs: Sequence[str] | None
    metadata: dict[str, Any] | None
    details: dict[str, Any] | None
    importance: float | None
    pinned: bool
    status: str | None
    agent_id: str | None
    session_id: str | None
    role: str | None
    speaker: str | None
    origin: str | None
    author: Author
    created_at: datetime | None
    expires_at: datetime | None


class ScopedStore:
    """An engine with a caller's scope. Its transactions and searches see only that caller's namespaces."""

    def __init__(self, engine: Engine, scope: Scope, settings: Settings) -> None:
        self._engine = engine
        self.scope = scope
        self.settings = settings

    def scoped(self, **changes: Any) -> "ScopedStore":
        """The same store with these fields of the scope changed."""
        return ScopedStore(self._engine, replace(self.scope, **changes), self.settings)

    @property
    def default_detail(self) -> Detail:
        """The `detail` that the tools `search` and `recall` use when a call gives none."""
        return self.scope.detail or self.settings.detail

    def as_stored(self) -> "ScopedStore":
        """The same store with each memory as its row has it, whatever a checkout's team files say."""
        return self.scoped(sees_rows=True)

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        """Open a snapshot of the caller's namespaces."""
        with self._engine.database.read(self.scope.allowed) as tx:
            yield self._in_checkout(tx)

    @contextlib.contextmanager
    def write(
        self, *, durable: bool = True, bulk: bool = False, within: str | None = None
    ) -> Iterator[Transaction]:
        """Open a write to the caller's namespaces. Raises `Forbidden` if the caller is read-only.

        `Database.write` describes the options.
        """
        self.scope.check_writable()
        with self._engine.database.write(
            self.scope.allowed, durable=durable, bulk=bulk, within=within, timeout=self.settings.lock_timeout
        ) as tx:
            yield self._in_checkout(tx)
        if self.backlog is not None:
            self.backlog.note_write()

    @property
    def shows_variants(self) -> bool:
        """Whether its transactions look for the variants of a team's shared memories."""
        if self.scope.sees_rows or not self.settings.uses_postgres:
            return not self.scope.sees_rows
        here = self.scope.project  # to ask would cost every caller a round trip
        return here is not None and (here.root / TEAM_FOLDER).is_dir()

    def _in_checkout(self, tx: Transaction) -> Transaction:
        """Make a transaction show a team's shared memories as the caller's checkout has them."""
        if self.shows_variants:
            tx.checkout = bytes(self.scope.project.root) if self.scope.project else b""
            tx.shown = variants.shown(tx, tx.checkout)
        return tx

    def _with_variants(self, query: Query) -> Query:
        """A query that finds shared memories by the words that the caller's checkout has."""
        if not self.shows_variants:
            return query
        with self.read() as tx:
            texts = [(key, indexing.searched_text(one)) for key, one in tx.shown.items() if one]
        return replace(query.with_texts(texts), shown=tx.shown) if tx.shown else query

    def new_record(self, ns: str | None, **fields: Any) -> Record:
        """A new memory that is signed by this caller. A field that is None keeps its default.

        An `author` counts only if it is less trusted than the one that the memory would get.
        """
        given: dict[str, Any] = {"created_at": times.now(), "content": None}
        given |= {name: value for name, value in fields.items() if value is not None}
        record = Record(
            id=writing.new_id(),
            ns=self.scope.to_write(ns),
            updated_at=given["created_at"],
            client=self.scope.client,
            token_name=self.scope.token_name,
            branch=self.scope.branch,
            **given,
        )
        writer = authors.least(self.scope.author, given.get("author", "user"))
        record.author = authors.least(writer, record.default_author(writer))
        return record

    def draft(self, ns: str | None, **fields: Unpack[Fields]) -> writing.Draft:
        """A `new_record` that is checked, redacted and ready for `writing.insert`."""
        record, found = self.new_record(ns, **fields), self.scope.project
        if found and not found.has_git and record.ns == self.scope.ns:
            identity.note_used(found.root)
        return writing.prepare(record, self.settings)

    def search(
        self,
        query: Query,
        wanted: Filter,
        mode: Mode,
        limit: int,
        *,
        rerank: bool = False,
        detail: Detail = "full",
        longest: int = NO_LIMIT,
    ) -> Results:
        """The best matches among the caller's memories that pass a filter."""
        searcher = self._engine.searcher
        search = searcher.search_and_rerank if rerank else searcher.search
        return search(
            self._with_variants(query), wanted.within(self.scope.allowed), mode, limit, detail, longest
        )

    def for_prompt(
        self, query: Query, wanted: Filter, except_session: str | None, *, by_meaning: bool, most_notes: int
    ) -> PromptHits:
        """The best notes and past work for a prompt. `by_meaning` uses the model too, if it is loaded."""
        wanted = wanted.within(self.scope.allowed)
        return self._engine.searcher.for_prompt(
            self._with_variants(query), wanted, except_session, by_meaning=by_meaning, most_notes=most_notes
        )

    def notes_near(self, note: Record, query: Query, wanted: Filter, **options: bool) -> list[Hit]:
        """As `for_prompt`, for the notes other than one. `Searcher.notes_near` has the options."""
        wanted = wanted.within(self.scope.allowed)
        return self._engine.searcher.notes_near(note, self._with_variants(query), wanted, **options)

    def similar(self, record: Record, wanted: Filter, limit: int) -> list[Record]:
        """The caller's memories that pass a filter and say much the same as this one."""
        query = self._with_variants(parse(passages.to_embed(record)[0], times.now()))
        return self._engine.searcher.similar(record, query, wanted.within(self.scope.allowed), limit)

    # Upkeep of the whole store. None of it shows or changes what a memory says.

    @property
    def backlog(self) -> Backlog | None:
        """The embedding model and its queue, or None if embeddings are off."""
        return self._engine.backlog

    def run_in_background(self, job: Job[Any]) -> None:
        """Run a job until the store is closed, unless it is running already."""
        self._engine.scheduler.start(job)

    def yield_to_writers(self) -> None:
        """Let waiting writers in. A long job calls this between its writes."""
        self._engine.database.yield_to_writers()

    def claim(self, work: str) -> contextlib.AbstractContextManager[bool]:
        """Try to become the only process that does some work until the block ends. It gives True if so."""
        return self._engine.database.claim(work)

    def change_mark(self) -> object:
        """A value that stays the same only while nothing is known to have changed."""
        return self._engine.database.change_mark()

    def optimise(self) -> None:
        """Build the indexes that only large namespaces need."""
        self._engine.database.optimise()

    def finish_erasure(self, timeout: float = ERASURE_SECONDS) -> None:
        """Wipe the traces of deleted text. Raise `StoreError` with the cause if that is not possible yet."""
        self._engine.database.finish_erasure(timeout)

    def mirror_personas(self, *, create: bool = False) -> None:
        """Update the personas' Markdown files. `create` makes their folder if there is none."""
        personas.mirror(self._engine.database, self.settings, create=create)

    def embedder_state(self) -> str:
        """The embedding model's name, followed by the reason if it is not loaded."""
        backlog = self.backlog
        if backlog is None:
            return "off"
        return backlog.name if backlog.loader.model else f"{backlog.name}: {backlog.loader.state}"

    def pending_embeddings(self) -> int:
        """How many memories have no vector yet."""
        if self.backlog is None:
            return 0
        with self.read() as tx:
            return embedding_jobs.count_pending(tx, self.backlog.name)

    def reindex(self, all_vectors: bool, progress: Progress) -> None:
        """Rebuild the keyword index, shrink the file, drop other models' vectors, and embed what has none."""
        self.scope.check_writable()
        indexing.rebuild(self._engine.database, lambda left: progress("keywords", left))
        self._engine.database.release_space()
        backlog = self.backlog
        if backlog is None:
            return
        embedder = backlog.loader.wait()
        if embedder is None:
            raise ModelError(
                f"The embedding model is {backlog.loader.state}. Keyword search works without it."
            )
        keep = None if all_vectors else backlog.model_number(embedder)
        while True:  # in short writes, so that other processes are not locked out
            with self.write(durable=False) as tx:
                if embedding_jobs.remove_some_of_other_models(tx, keep):
                    break
            self.yield_to_writers()
        backlog.finish(embedder, lambda: progress("vectors", self.pending_embeddings()))

    def upgrade_index(self) -> bool:
        """Bring a little more of an older release's data up to date. Return True once it all is."""
        database = self._engine.database
        is_masked = old_secrets.mask_some(database, self._engine.settings, old_fixes.LOCK_TIMEOUT_SECONDS)
        return is_masked and indexing.upgrade(database) and old_fixes.correct_some_commands(database)

    def mask_old_secrets(self) -> None:
        """Finish masking what an older release missed. Call it before memories leave in bulk."""
        old_secrets.mask_some(self._engine.database, self._engine.settings, math.inf)

    def is_usable(self) -> bool:
        """Whether a new connection could use the database now."""
        return self._engine.database.is_usable()


def is_in_team_folder(path: str) -> bool:
    """Return whether a path, as git lists it, is one of the files through which a team shares memories."""
    return TEAM_FOLDER in path.split("/")[:-1]
