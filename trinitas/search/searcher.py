"""One search from end to end: parse, embed, gather, rank, and fetch the winners."""

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from trinitas import times
from trinitas.errors import ModelError, StoreError
from trinitas.records import Hit, Mode, Record, Results
from trinitas.search import indexing, passages, ranking
from trinitas.search.backlog import Backlog
from trinitas.search.columns import Columns
from trinitas.search.gathering import Effort, Gatherer, Meaning
from trinitas.search.models import Loader, OnDownload
from trinitas.search.query import LONGEST_QUERY, Query, parse
from trinitas.search.ranking import Ranked
from trinitas.search.signals import Trust
from trinitas.search.vector_index import VectorIndex
from trinitas.settings import Settings
from trinitas.store import memories, meta
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter

if TYPE_CHECKING:
    from trinitas.search.embedders import Embedder
    from trinitas.search.reranker import Reranker

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENOUGH_EMBEDDED = 0.5


class _Embedded(NamedTuple):
    meaning: Meaning
    is_reliable: bool


class Searcher:
    def __init__(
        self, database: Database, settings: Settings, backlog: Backlog | None, download_timeout: float
    ) -> None:
        self.effort = Effort()
        self._database, self._settings, self._backlog = database, settings, backlog
        self._columns = Columns()
        self._restore = 0
        self._index: VectorIndex | None = None
        self._ranking = threading.Lock()
        self._reranker: Loader[Reranker] = Loader(self._load_reranker, download_timeout)
        with database.read() as tx:
            outdated = indexing.is_outdated(tx)
        if outdated:
            indexing.rebuild(database)

    def search(self, text: str, wanted: Filter, mode: Mode, limit: int) -> Results:
        query = parse(text, times.now())
        if not query.terms:
            return self._find_literally(query, wanted, limit)
        embedded, note = None, None
        if mode != "keyword":
            try:
                embedded = self._embed(query, wait=True)
            except (ModelError, StoreError) as error:
                note = f"Only keywords were searched: {error}"

        with self._snapshot() as tx:
            pool = Gatherer(tx, self._columns, wanted, self.effort).gather(
                query, embedded and embedded.meaning
            )
            if embedded is not None and pool.embedded_share < ENOUGH_EMBEDDED:
                note = f"Only keywords were searched: just {pool.embedded_share:.0%} is embedded so far."
                embedded = None
            mode = "keyword" if embedded is None else mode
            trust = Trust(
                words=mode != "vector",
                meaning=embedded is not None,
                meaning_alone=embedded is not None and (embedded.is_reliable or mode == "vector"),
            )
            ranked = ranking.rank(pool, limit, trust, self._settings.fusion)
            records = memories.by_keys(tx, [place.key for place in ranked])
        hits = [_hit(record, place, query) for record, place in zip(records, ranked, strict=True)]
        return Results(hits, mode, note)

    def similar(self, record: Record, wanted: Filter, limit: int) -> list[Record]:
        """Memories that say much the same. It uses the model only if that is loaded already."""
        query = parse(passages.to_embed(record)[0], times.now())
        embedded = None
        with contextlib.suppress(ModelError):
            embedded = self._embed(query, wait=False)
        with self._snapshot() as tx:
            meaning = embedded.meaning if embedded and embedded.is_reliable else None
            pool = Gatherer(tx, self._columns, wanted, self.effort).gather(query, meaning)
            keys = [key for key in ranking.most_alike(pool, limit + 1) if key != record.key]
            return memories.by_keys(tx, keys[:limit])

    def search_and_rerank(self, text: str, wanted: Filter, mode: Mode, limit: int) -> Results:
        from trinitas.search.reranker import DEPTH

        hits = self.search(text, wanted, mode, max(limit, DEPTH))
        if reranker := self._reranker.wait():
            return Results(reranker.reorder(text[:LONGEST_QUERY], hits)[:limit], hits.mode, hits.note)
        note = f"{hits.note or ''} The hits were not reranked: that model is {self._reranker.state}."
        return Results(hits[:limit], hits.mode, note.strip())

    @contextlib.contextmanager
    def _snapshot(self) -> Iterator[Transaction]:
        """A read that the arrays agree with. It begins inside the lock, so it is never older than they."""
        with self._ranking, self._database.read() as tx:
            if (restore := meta.get(tx, meta.LAST_RESTORE)) != self._restore:  # the file went back in time
                self._columns, self._restore = Columns(), restore
                if self._index is not None:
                    self._index.clear()
            self._columns.catch_up(tx)
            yield tx

    def _load_reranker(self, on_download: OnDownload) -> "Reranker":
        from trinitas.search.reranker import Reranker

        return Reranker(self._settings.reranker or DEFAULT_RERANKER, on_download)

    def _embed(self, query: Query, wait: bool) -> _Embedded:
        if self._backlog is None:
            raise ModelError("embeddings are off.")
        loader = self._backlog.loader
        if wait and loader.model is None:
            loader.start()
            with self._snapshot():
                pass  # a large catalog loads while the model does
        embedder: Embedder | None = loader.model or (loader.wait() if wait else None)
        if embedder is None:
            raise ModelError(f"the embedding model is {loader.state}.")
        vector = embedder.query(query.text)
        model = self._backlog.model_number(embedder)
        self._backlog.finish_if_small(embedder, model, briefly=not wait)
        index = self._index
        if index is None or index.model != model:
            index = self._index = VectorIndex(model, len(vector))
        return _Embedded(
            Meaning(index, vector, query.is_latin and embedder.english_only),
            query.is_latin or not embedder.english_only,
        )

    def _find_literally(self, query: Query, wanted: Filter, limit: int) -> Results:
        """For a query of signs alone, such as `=>`, which no index holds."""
        with self._database.read() as tx:
            records = memories.containing(tx, wanted, query.text, limit)
        place = Ranked(0, 1.0, "holds this text", None)
        return Results([_hit(record, place, query) for record in records], "keyword")


def _hit(record: Record, place: Ranked, query: Query) -> Hit:
    passage = passages.best_for(record.content, query, place.passage)
    return Hit.of(record, score=place.score, why=place.why, passage=passage)
