"""Run one search from end to end: parse, embed, gather, rank, and fetch the winners."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

from trinitas import times
from trinitas.arrays import Floats
from trinitas.embedding.models import Loader, OnDownload
from trinitas.errors import ModelError, StoreError
from trinitas.records import Detail, Hit, Mode, Record, Results
from trinitas.search import hits, indexing
from trinitas.search.backlog import Backlog
from trinitas.search.caches import Cache, Caches
from trinitas.search.evidence import Evidence, KeywordEvidence, VectorEvidence
from trinitas.search.gathering import FOR_SIMILAR, Effort, Gatherer, QueryVector
from trinitas.search.ranking import Ranking, most_alike
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import LONGEST_QUERY, Query, parse

if TYPE_CHECKING:
    from trinitas.embedding.embedders import Embedder
    from trinitas.embedding.reranker import Reranker

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENOUGH_EMBEDDED = 0.5
"""The share of a scope that must have vectors before they count."""
QUERIES_AT_ONCE = 6


class _Embedding(NamedTuple):
    """A query that is being embedded."""

    embedder: "Embedder"
    model: int
    vector: Future[Floats]

    def result(self, cache: Cache) -> QueryVector:
        """Wait for the vector."""
        index = cache.vectors(self.model, self.embedder.dimensions, self.embedder.scale)
        return QueryVector(index, self.vector.result(), self.embedder.english_only)


class Searcher:
    """One process's searches of one store, and what they keep in RAM between them."""

    def __init__(
        self, database: Database, settings: Settings, backlog: Backlog | None, download_timeout: float
    ) -> None:
        self.effort = Effort()
        self._database, self._settings, self._backlog = database, settings, backlog
        self._caches = Caches(database, settings.db_cache_mb << 20)
        self._query_threads = ThreadPoolExecutor(QUERIES_AT_ONCE, "trinitas-query")
        self._reranker: Loader[Reranker] = Loader(self._load_reranker, download_timeout)
        with database.read() as tx:
            outdated = indexing.is_outdated(tx)
        if outdated and not database.is_read_only:  # the viewer makes do with the older index
            indexing.rebuild(database)

    def search(self, text: str, wanted: Filter, mode: Mode, limit: int, detail: Detail) -> Results:
        """Return the best memories, or for `brief` detail the best passages."""
        query = parse(text, times.now())
        if not query.terms:
            return self._find_literally(query, wanted, limit)
        embedding, note = None, None
        if mode != "keyword":
            try:
                embedding = self._start_embedding(text, wanted, wait=True)
            except (ModelError, StoreError) as error:
                note = f"Only keywords were searched: {error}"

        with self._gathered(query, wanted, embedding, self.effort) as (tx, keywords, vectors):
            if vectors is not None and vectors.embedded_share < ENOUGH_EMBEDDED:
                note = f"Only keywords were searched: just {vectors.embedded_share:.0%} is embedded so far."
                vectors = None
            mode = "keyword" if vectors is None else mode
            ranking = Ranking(Evidence(keywords, vectors, mode), self._settings.fusion)
            fetch = hits.of_passages if detail == "brief" else hits.of_memories
            return Results(fetch(tx, ranking, limit), mode, note)

    def search_and_rerank(self, text: str, wanted: Filter, mode: Mode, limit: int, detail: Detail) -> Results:
        """As `search`, with the best hits reordered by a cross-encoder."""
        from trinitas.embedding.reranker import DEPTH

        found = self.search(text, wanted, mode, max(limit, DEPTH), detail)
        reranker = self._reranker.wait()
        if reranker is not None:
            return Results(reranker.reorder(text[:LONGEST_QUERY], found)[:limit], found.mode, found.note)
        note = f"{found.note or ''} The hits were not reranked: that model is {self._reranker.state}."
        return Results(found[:limit], found.mode, note.strip())

    def similar(self, record: Record, wanted: Filter, limit: int) -> list[Record]:
        """Return the memories that say much the same. It uses the model only if that is loaded already."""
        text = passages.to_embed(record)[0]
        query = parse(text, times.now())
        embedding = None
        with contextlib.suppress(ModelError):
            embedding = self._start_embedding(text, wanted, wait=False)
        with self._gathered(query, wanted, embedding, FOR_SIMILAR) as (tx, keywords, vectors):
            keys = most_alike(Evidence(keywords, vectors, "hybrid"), limit + 1)
            others = [key for key in keys if key != record.key][:limit]
            return memories.by_keys(tx, others) if others else []

    @contextlib.contextmanager
    def _snapshot(self, wanted: Filter) -> Iterator[tuple[Transaction, Cache]]:
        """Open a read, with the cache for a filter. It begins inside the lock, so it is never the older."""
        cache = self._caches.covering(wanted.namespaces)
        with cache.lock, self._database.read() as tx:
            yield tx, cache

    @contextlib.contextmanager
    def _gathered(
        self,
        query: Query,
        wanted: Filter,
        embedding: _Embedding | None,
        effort: Effort,
    ) -> Iterator[tuple[Transaction, KeywordEvidence, VectorEvidence | None]]:
        """Open a read, and gather the evidence."""
        with self._snapshot(wanted) as (tx, cache):
            cache.catch_up(tx)
            yield tx, *_gather(tx, cache, query, wanted, embedding, effort)

    def _load_reranker(self, on_download: OnDownload) -> "Reranker":
        from trinitas.embedding.reranker import Reranker

        return Reranker(self._settings.reranker or DEFAULT_RERANKER, on_download)

    def _start_embedding(self, text: str, wanted: Filter, wait: bool) -> _Embedding:
        """Start to embed a query, and any memories that are waiting. `wait` is for the model to load."""
        if self._backlog is None:
            raise ModelError("embeddings are off.")
        loader = self._backlog.loader
        if wait and loader.model is None:
            loader.start()
            with self._snapshot(wanted) as (tx, cache):
                cache.catch_up(tx)  # a large catalog loads while the model does
            loader.wait()
        embedder = loader.model
        if embedder is None:
            raise ModelError(f"the embedding model is {loader.state}.")
        try:
            vector = self._query_threads.submit(embedder.query, text)
        except RuntimeError:  # Python is exiting, and starts no more threads
            vector = Future()
            vector.set_result(embedder.query(text))
        if self._settings.embeds_remotely:
            vector.result()  # a service may be slow or fail, and a snapshot must not stay open for that
        model = self._backlog.prepare_for_search(embedder, briefly=not wait, within=wanted.namespaces)
        return _Embedding(embedder, model, vector)

    def _find_literally(self, query: Query, wanted: Filter, limit: int) -> Results:
        """Search for a query of signs alone, such as `=>`, which no index holds."""
        with self._database.read() as tx:
            records = memories.containing(tx, wanted, query.text, limit)
        found = (
            Hit.of(record, score=1.0, why="holds this text", passage=passages.best_for(record.content, query))
            for record in records
        )
        return Results(found, "keyword")


def _gather(
    tx: Transaction, cache: Cache, query: Query, wanted: Filter, embedding: _Embedding | None, effort: Effort
) -> tuple[KeywordEvidence, VectorEvidence | None]:
    """Read the keyword index while the query is being embedded, and then compare the vectors."""
    selection = cache.selections.select(tx, wanted)
    gatherer = Gatherer(tx, selection, query, effort, embedding.embedder.dimensions if embedding else 0)
    return gatherer.gather(embedding.result(cache) if embedding else None)
