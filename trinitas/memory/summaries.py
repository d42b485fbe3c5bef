"""Make one memory out of others. It is linked to its sources, and forgotten with any of them."""

from collections.abc import Sequence
from typing import Any

from trinitas.errors import InvalidInput, ModelError
from trinitas.memory import checks, writing
from trinitas.memory.core import Core
from trinitas.records import Record
from trinitas.store import links


class Summaries(Core):
    def summarize(self, ids: str | Sequence[str]) -> Record:
        """The most central sentences of one memory or of several."""
        from trinitas.search import sentences

        sources = self._sources(ids, least=1)
        texts = [source.content for source in sources]
        embedder = self.engine.backlog.loader.model if self.engine.backlog else None
        try:
            content = sentences.summary(texts, embedder.documents if embedder else None)
        except ModelError:
            content = sentences.summary(texts, None)
        title = f"Summary: {sources[0].title}"[: checks.LONGEST_LABEL] if sources[0].title else None
        return self._derive(sources, None, type="summary", title=title, content=content)

    def merge(self, ids: Sequence[str], *, title: str | None = None, ns: str | None = None) -> Record:
        """The sources' text without its repeats, and all their tags and refs. The sources stay."""
        from trinitas.search import sentences

        sources = self._sources(ids, least=2)
        types = {source.type for source in sources if not (source.is_turn or source.status)}
        return self._derive(
            sources,
            ns,
            type=types.pop() if len(types) == 1 else "note",
            title=title or next((source.title for source in sources if source.title), None),
            content=sentences.merged([source.content for source in sources]),
            refs=[ref for source in sources for ref in source.refs],
            importance=max(
                (source.importance for source in sources if source.importance is not None), default=None
            ),
        )

    def _sources(self, ids: str | Sequence[str], least: int) -> list[Record]:
        unique = checks.labels(ids, "source_ids")
        if len(unique) < least:
            raise InvalidInput(f"source_ids needs at least {least} different ids.")
        with self._read() as tx:
            return [self._find(tx, id) for id in unique]

    def _derive(self, sources: list[Record], ns: str | None, **fields: Any) -> Record:
        draft = self._draft(
            ns or sources[0].ns, tags=[tag for source in sources for tag in source.tags], **fields
        )
        with self._write() as tx:
            made = writing.insert(tx, draft)
            for source in sources:  # found again, since one may have been forgotten meanwhile
                links.add(tx, made.key, self._find(tx, source.id).key, links.DERIVED_FROM)
            return made
