"""Keep a memory, and find it again."""

from collections.abc import Sequence
from typing import Any, get_args

from trinitas import times
from trinitas.memory import checks, writing
from trinitas.memory.core import Core
from trinitas.records import Mode, Results, Saved
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.times import When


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
    ) -> Saved:
        """Store a memory. Text that is already a current memory of the namespace gives that one's id."""
        draft = self._draft(
            ns,
            content=content,
            type=type,
            tags=tags,
            title=title,
            metadata=metadata,
            importance=importance,
            expires_at=times.parse(expires_at, "expires_at"),
        )
        with self._write() as tx:
            twin = memories.twin(tx, draft.record)
            record = twin or writing.insert(tx, draft)
        return Saved(id=record.id, duplicate=twin is not None)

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
            types=tuple(kind.lower() for kind in checks.labels(type, "type")),
            tags=tuple(checks.labels(tags, "tags")),
            agent_id=checks.optional_name(agent_id, "agent_id"),
            session_id=checks.optional_name(session_id, "session_id"),
            since=times.parse(date_from, "date_from"),
            until=times.parse(date_to, "date_to", through=True),
            superseded=None if include_superseded else False,
        )
        searcher = self.engine.searcher
        reranks = bool(self.settings.reranker) if rerank is None else rerank
        return (searcher.search_and_rerank if reranks else searcher.search)(
            checks.text(query, "query", self.settings.max_content_length),
            wanted,
            checks.one_of(mode, "mode", get_args(Mode)),
            checks.count(limit, "limit"),
        )
