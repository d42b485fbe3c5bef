"""What every part of `Memory` stands on: the open store, the caller's scope and the way to write."""

import contextlib
import copy
import os
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from trinitas import times
from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.memory import checks, project, writing
from trinitas.memory.engine import Engine, Use
from trinitas.memory.scope import EVERY, Scope
from trinitas.records import Record, Saved
from trinitas.settings import Settings
from trinitas.store import links, memories, namespaces, vectors
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter

ELSEWHERE = "elsewhere"

Records = TypeVar("Records", bound=Sequence[Record])


class Core:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        ns: str | None = None,
        download_patience: float = 60.0,
        use: Use = "lasting",
        **settings: object,
    ) -> None:
        """Open the store at `path`, or the user's own.

        `ns` defaults to the git project around the working folder. Other keywords are settings, such as
        `embeddings="off"`. A search waits `download_patience` seconds for a model that is still downloading.
        """
        self.settings = Settings.load(db=path and os.fspath(path), ns=ns, **settings)
        home = checks.optional_name(self.settings.ns, "ns")
        if home == EVERY:
            raise InvalidInput('ns "*" cannot be the default namespace. Name one.')
        self.engine = Engine(self.settings, download_patience, use)
        here = project.current()
        if home is None and here is not None:
            home = namespace_of(here, self.engine.database)
        self.scope = Scope(home=home, project=here, read_only=self.settings.read_only)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.close()

    @property
    def ns(self) -> str:
        """The namespace that memories go to unless another is named."""
        return self.scope.ns

    def scoped(self, **changes: Any) -> Self:
        """The same open store as another caller sees it. The keywords are fields of `Scope`."""
        view = copy.copy(self)
        view.scope = replace(self.scope, **changes)
        return view

    @classmethod
    def over(cls, other: "Core") -> Self:
        """Another's open store and scope, with this class's methods: `Minds.over(memory)`."""
        view = cls.__new__(cls)
        view.settings, view.engine, view.scope = other.settings, other.engine, other.scope
        return view

    def embedder_state(self) -> str:
        """The model's name once it is loaded. Until then, why it is not."""
        if (backlog := self.engine.backlog) is None:
            return "off"
        return backlog.name if backlog.loader.model else f"{backlog.name}: {backlog.loader.state}"

    def pending_embeddings(self) -> int:
        if (backlog := self.engine.backlog) is None:
            return 0
        with self._read() as tx:
            return vectors.pending(tx, backlog.name, self.scope.allowed)

    def _read(self) -> contextlib.AbstractContextManager[Transaction]:
        return self.engine.database.read()

    @contextlib.contextmanager
    def _write(self) -> Iterator[Transaction]:
        self.scope.check_writable()
        with self.engine.database.write() as tx:
            yield tx
        if self.engine.backlog is not None:
            self.engine.backlog.nudge()

    def _draft(self, ns: str | None, **fields: Any) -> writing.Draft:
        return writing.prepare(self._record(ns, **fields), self.settings)

    def _record(self, ns: str | None, **fields: Any) -> Record:
        """A new memory of this caller's. A field that is None keeps its default."""
        scope = self.scope
        given: dict[str, Any] = {"created_at": times.now(), "content": None}
        given |= {name: value for name, value in fields.items() if value is not None}
        return Record(
            id=writing.new_id(),
            ns=scope.to_write(ns),
            updated_at=given["created_at"],
            client=scope.client,
            token_name=scope.token_name,
            branch=scope.branch,
            **given,
        )

    @property
    def _visible(self) -> Filter:
        return Filter.in_any_state(self.scope.allowed)

    def _find(self, tx: Transaction, id: str, argument: str = "id") -> Record:
        """What the caller may not see is reported just as what does not exist."""
        id = checks.name(id, argument)
        for record in list(memories.newest(tx, replace(self._visible, ids=[id]))):
            return record
        raise NotFound(f"{argument} {id!r} names no memory. Take an id from search or recall.")

    def _as_seen(self, records: Records) -> Records:
        """Hides, in place, the id of each successor that the caller may not see."""
        if self.scope.allowed is not None and (
            named := [one.superseded_by for one in records if one.superseded_by]
        ):
            with self._read() as tx:
                seen = {one.id for one in memories.newest(tx, replace(self._visible, ids=named))}
            for record in records:
                if record.superseded_by and record.superseded_by not in seen:
                    record.superseded_by = ELSEWHERE
        return records

    def _latest(self, tx: Transaction, id: str, argument: str = "id") -> Record:
        """The memory, or whichever has since replaced it."""
        record = self._find(tx, id, argument)
        passed = set()  # imported memories may supersede each other in a ring
        with contextlib.suppress(NotFound):
            while record.superseded_by and record.id not in passed:
                passed.add(record.id)
                record = self._find(tx, record.superseded_by)
        return record

    def _supersede(self, tx: Transaction, old: Record, new: Record, *, with_distilled: bool = True) -> Record:
        """Retire `old` and what was distilled from it, and give `new`, which inherits its pin."""
        writing.edit(tx, old, self.settings, with_distilled=with_distilled, superseded_by=new.id)
        links.add(tx, new.key, old.key, links.SUPERSEDES)
        return writing.edit(tx, new, self.settings, pinned=True) if old.pinned else new

    def _keep_once(self, draft: writing.Draft, supersedes: str | None) -> tuple[Saved, Record]:
        """Store a draft, unless its text is a current memory already. That one then gains what is new."""
        with self._write() as tx:
            stale = self._latest(tx, supersedes, "supersedes") if supersedes else None
            twin = memories.twin(tx, draft.record)
            kept = (
                writing.edit(tx, twin, self.settings, **_additions(twin, draft.record))
                if twin
                else writing.insert(tx, draft)
            )
            if stale and stale.id != kept.id:
                kept = self._supersede(tx, stale, kept)
        return Saved(id=kept.id, duplicate=twin is not None, redacted=draft.redacted), kept


def _additions(twin: Record, again: Record) -> dict[str, Any]:
    return {
        "type": again.type if twin.type == "note" else twin.type,
        "title": twin.title or again.title,
        "tags": twin.tags + again.tags,
        "metadata": twin.metadata | again.metadata,
        "importance": twin.importance if again.importance is None else again.importance,
        "expires_at": twin.expires_at and again.expires_at and max(twin.expires_at, again.expires_at),
    }


def namespace_of(here: project.Project, database: Database) -> str:
    """A project that was used before it had a remote keeps its memories, and shares them with its clones."""
    with database.read() as tx:
        if assigned := namespaces.of_project(tx, here.name):
            return assigned
        free = (
            name
            for name in here.earlier_names
            if _is_used(tx, name) and not namespaces.is_taken_over(tx, name)
        )
        if (earlier := next(free, None)) is None or _is_used(tx, here.name):
            return here.name
    with contextlib.suppress(StoreError), database.write() as tx:  # if not now, the next process notes it
        namespaces.assign(tx, here.name, earlier)
    return earlier


def _is_used(tx: Transaction, ns: str) -> bool:
    return bool(list(memories.newest(tx, Filter(namespaces=[ns]), limit=1)))
