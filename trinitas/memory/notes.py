"""Keep a memory, and find it again."""

import contextlib
from collections.abc import Sequence
from typing import Any, get_args

from trinitas import times
from trinitas.errors import InvalidInput, StoreError
from trinitas.memory import checks, writing
from trinitas.memory.core import Core
from trinitas.records import Mode, Record, Results, Saved
from trinitas.store.filters import Filter
from trinitas.times import When

MOST_SIMILAR = 3
_CREATABLE = {"title", "agent_id", "metadata", "tags", "refs", "importance", "pinned", "expires_at"}


class Notes(Core):
    def capture(
        self,
        content: str,
        type: str = "note",
        tags: Sequence[str] | None = None,
        *,
        title: str | None = None,
        ns: str | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        expires_at: When | None = None,
        supersedes: str | None = None,
    ) -> Saved:
        """Store a memory. Text that is already a current memory of the namespace gives that one's id.

        `supersedes` is the id of a memory that this one makes wrong. It is retired, and stays readable.
        """
        draft = self._draft(
            ns,
            content=content,
            type=type,
            tags=tags,
            title=title,
            metadata=metadata,
            importance=importance,
            expires_at=times.parse(expires_at, "expires_at", through=True),
        )
        saved, kept = self._keep_once(draft, supersedes)
        if not saved.duplicate:
            with contextlib.suppress(StoreError):  # it is stored, and that must be what the caller hears
                others = Filter(namespaces=self.scope.to_search(kept.ns), turns=False)
                saved.similar = self.engine.searcher.similar(kept, others, MOST_SIMILAR)
        return saved

    def create(self, content: str, type: str = "note", *, ns: str | None = None, **fields: Any) -> Record:
        """Store a memory even if its text is there already. The keywords are title, agent_id, metadata, tags,
        refs, importance, pinned and expires_at."""
        if unknown := fields.keys() - _CREATABLE:
            raise InvalidInput(
                f"{min(unknown)} cannot be set. The fields are {', '.join(sorted(_CREATABLE))}."
            )
        fields["expires_at"] = times.parse(fields.get("expires_at"), "expires_at", through=True)
        draft = self._draft(ns, content=content, type=type, **fields)
        with self._write() as tx:
            return writing.insert(tx, draft)

    def search(
        self,
        query: str,
        *,
        mode: Mode = "hybrid",
        ns: str | None = None,
        limit: int = 20,
        type: str | Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        date_from: When | None = None,
        date_to: When | None = None,
        include_superseded: bool = False,
        rerank: bool | None = None,
    ) -> Results:
        """The memories that bear on `query`, best first. A memory must have all of `tags`.

        `rerank` has a cross-encoder reorder them. It is on by default only if one is set.
        """
        wanted = Filter(
            namespaces=self.scope.to_list(ns) if session_id else self.scope.to_search(ns),
            types=checks.types(type),
            tags=tuple(checks.labels(tags, "tags")),
            agent_id=checks.optional_name(agent_id, "agent_id"),
            session_id=checks.optional_name(session_id, "session_id"),
            since=times.parse(date_from, "date_from"),
            until=times.parse(date_to, "date_to", through=True),
            superseded=None if include_superseded else False,
        )
        searcher = self.engine.searcher
        reranks = bool(self.settings.reranker) if rerank is None else rerank
        hits = (searcher.search_and_rerank if reranks else searcher.search)(
            checks.text(query, "query", self.settings.max_content_length),
            wanted,
            checks.one_of(mode, "mode", get_args(Mode)),
            checks.count(limit, "limit"),
        )
        return self._as_seen(hits)
