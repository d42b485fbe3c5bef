"""Run one search from end to end: parse, embed, gather, score, and fetch the winners."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.arrays import Floats, distinct
from trinitas.embedding.models import Loader, OnDownload
from trinitas.errors import ModelError, StoreError
from trinitas.records import Detail, Hit, Mode, PromptHits, Record, Results
from trinitas.search import exact, gathering, hits, identifiers, indexing, ranking, scoring
from trinitas.search.backlog import Backlog
from trinitas.search.caches import Cache, Caches
from trinitas.search.evidence import Evidence
from trinitas.search.gathering import FOR_SIMILAR, Effort, Gatherer, QueryVector
from trinitas.search.scoring import Scores
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages, words
from trinitas.text.query import Query, without_hashes

if TYPE_CHECKING:
    from trinitas.embedding.embedders import Embedder
    from trinitas.embedding.reranker import Reranker

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENOUGH_EMBEDDED = 0.5
"""The share of a scope that must have vectors before they count."""
QUERIES_AT_ONCE = 6
PASSAGES_FOR_PROMPT = 12
NOTES_FOR_PROMPT = 12


class _Embedding(NamedTuple):
    """A query that is being embedded."""

    embedder: "Embedder"
    model: int
    vector: Future[Floats]


class _Gathered(NamedTuple):
    """An open snapshot, and what a search has read from it."""

    tx: Transaction
    evidence: Evidence
    note: str | None = None
    """Why vectors do not count, though a model was at hand."""


class Searcher:
    """One process's searches of one store, and what they keep in RAM between them."""

    def __init__(
        self, database: Database, settings: Settings, backlog: Backlog | None, download_timeout: float
    ) -> None:
        self.effort = Effort()
        self._database, self._settings, self._backlog = database, settings, backlog
        self._caches = Caches(database, settings.db_cache_mb << 20)
        self._has_searched = False
        """Whether this process has run a full search. If not, it may be a hook, with no time for a cache."""
        self._query_threads = ThreadPoolExecutor(QUERIES_AT_ONCE, "trinitas-query")
        self._reranker: Loader[Reranker] = Loader(self._load_reranker, download_timeout)

    def search(
        self, query: Query, wanted: Filter, mode: Mode, limit: int, detail: Detail, longest: int
    ) -> Results:
        """Return the best memories by score, or for `brief` detail the best passages.

        Of a memory that is longer than `longest`, a hit has only the passage.
        """
        self._has_searched = True
        if not query.terms:
            return self._find_literally(query, wanted, limit, longest)
        embedding, no_model = None, None
        if mode != "keyword" and words.terms(meaning := without_hashes(query.text)):
            try:
                embedding = self._start_embedding(meaning, wanted, wait=True)
            except (ModelError, StoreError) as error:
                no_model = _only_keywords(error)
        among, only, missing = wanted, None, []
        exact_terms = [term for term in query.terms if term.exact]
        if mode == "keyword" and exact_terms:
            with self._read(query) as tx:
                holders = {term: exact.holders(tx, query, term, wanted) for term in exact_terms}
            keys, only = exact.required(holders)
            among, missing = exact.narrowed(wanted, keys), [term for term in holders if not holders[term]]
        with self._gathered(query, among, embedding, mode, self.effort) as (tx, evidence, note):
            fetch = hits.of_passages if detail == "brief" else hits.of_memories
            named = {hit.key: hit.cut(longest) for hit in identifiers.named_by(tx, query, wanted, limit)}
            ranked = fetch(tx, Scores(evidence, self._settings.fusion, only), limit, longest=longest)
            if mode == "hybrid":
                unseen = evidence.keywords.unseen()
                missing = [one for one in unseen if one.exact and not exact.holders(tx, query, one, wanted)]
        if named and len(query.text.split()) == 1:  # the others have at most a piece of the id
            ranked = [hit for hit in ranked if hit.coverage > 0.99]
        found = [*named.values(), *(hit for hit in ranked if hit.key not in named)][:limit]
        notes = filter(None, [None if named else exact.note_on(missing), no_model or note])
        return Results(found, "keyword" if evidence.vectors is None else mode, " ".join(notes) or None)

    def search_and_rerank(
        self, query: Query, wanted: Filter, mode: Mode, limit: int, detail: Detail, longest: int
    ) -> Results:
        """As `search`, with the best hits scored anew by a cross-encoder. It may return more than `limit`."""
        found = self.search(query, wanted, mode, max(limit, ranking.RERANKED), detail, longest)
        reranker = self._reranker.wait()
        if reranker is None:
            note = f"{found.note or ''} The hits were not reranked: that model is {self._reranker.state}."
            found.note = note.strip()
        elif len(best := [hit for hit in found[: ranking.RERANKED] if hit.why != ranking.NAMED]) > 1:
            ranking.rerank(best, reranker.judge(query.text, best))
        return found

    def for_prompt(
        self, query: Query, wanted: Filter, except_session: str | None, *, by_meaning: bool, most_notes: int
    ) -> PromptHits:
        """Return the best notes and other passages in some namespaces. It never waits for a model to load."""
        with self._gathered_for_a_hook(query, wanted, by_meaning) as (tx, evidence):
            scores, candidates = Scores(evidence, "score"), evidence.candidates
            is_work = candidates.is_turn
            if except_session is not None:
                for ns in distinct(candidates.fact("ns")).tolist():
                    is_work = is_work & (
                        candidates.fact("session") != indexing.session_code(ns, except_session)
                    )
            return PromptHits(
                notes=hits.of_memories(tx, scores, most_notes, ~candidates.is_turn),
                work=hits.of_passages(tx, scores, PASSAGES_FOR_PROMPT, is_work),
                named=[
                    hit
                    for hit in identifiers.named_by(
                        tx, query, replace(wanted, scripted=None), PASSAGES_FOR_PROMPT
                    )
                    if hit.is_curated or except_session is None or hit.session_id != except_session
                ],
            )

    def notes_near(
        self, note: Record, query: Query, wanted: Filter, *, only_later: bool, by_meaning: bool, wait: bool
    ) -> list[Hit]:
        """Return the other notes that best match a note's query. With `wait`, wait for the model to load."""
        use_cache = self._has_searched or not only_later
        with self._gathered_for_a_hook(query, wanted, by_meaning, use_cache, wait) as (tx, evidence):
            candidates = evidence.candidates
            evidence.related_from = 0  # the caller judges which are close enough
            is_as_new = candidates.days >= times.to_ms(note.created_at) / times.DAY_MS
            others, scores = ~candidates.is_turn & (candidates.keys != note.key), Scores(evidence, "score")
            sides = [is_as_new] if only_later else [is_as_new, ~is_as_new]  # neither crowds out the other
            return [
                hit for side in sides for hit in hits.of_memories(tx, scores, NOTES_FOR_PROMPT, others & side)
            ]

    def similar(self, record: Record, query: Query, wanted: Filter, limit: int) -> list[Record]:
        """Return the memories that say much the same. It uses the model only if that is loaded already."""
        text = passages.to_embed(record)[0]
        embedding = None
        with contextlib.suppress(ModelError):
            embedding = self._start_embedding(text, wanted, wait=False)
        with self._gathered(query, wanted, embedding, "hybrid", FOR_SIMILAR, enough=0) as (tx, evidence, _):
            others = [key for key in scoring.most_alike(evidence, limit + 1) if key != record.key][:limit]
            return memories.by_keys(tx, others) if others else []

    @contextlib.contextmanager
    def _gathered_for_a_hook(
        self, query: Query, wanted: Filter, by_meaning: bool, use_cache: bool = False, wait: bool = False
    ) -> Iterator[tuple[Transaction, Evidence]]:
        embedding = None
        if by_meaning and words.terms(meaning := without_hashes(query.text)):
            with contextlib.suppress(ModelError, StoreError):
                embedding = self._start_embedding(meaning, wanted, wait=wait)
        if embedding or use_cache:
            gathered = self._gathered(query, wanted, embedding, "hybrid", self.effort)
        else:
            gathered = self._gathered_without_cache(query, wanted)
        with gathered as (tx, evidence, _):
            yield tx, evidence

    @contextlib.contextmanager
    def _read(self, query: Query) -> Iterator[Transaction]:
        with self._database.read() as tx:
            tx.shown = query.shown
            yield tx

    @contextlib.contextmanager
    def _snapshot(self, wanted: Filter) -> Iterator[tuple[Transaction, Cache]]:
        """Open a read, with an up-to-date cache. It begins inside the lock, so it is never the older."""
        cache = self._caches.covering(wanted.namespaces)
        with cache.lock, self._database.read() as tx:
            cache.catch_up(tx)
            yield tx, cache

    @contextlib.contextmanager
    def _gathered(
        self,
        query: Query,
        wanted: Filter,
        embedding: _Embedding | None,
        mode: Mode,
        effort: Effort,
        enough: float = ENOUGH_EMBEDDED,
    ) -> Iterator[_Gathered]:
        """Open a read. Read the keyword index while the query is being embedded, then compare the vectors."""
        with self._snapshot(wanted) as (tx, cache):
            tx.shown = query.shown
            selection = cache.selections.select(tx, wanted).as_shown(tx)
            gatherer = Gatherer(
                tx, selection, query, effort, embedding.embedder.dimensions if embedding else 0
            )
            embedded, note = None, None
            if embedding is not None:
                embedder = embedding.embedder
                index = cache.vectors(embedding.model, embedder.dimensions, embedder.scale)
                try:
                    embedded = QueryVector(index, embedding.vector.result(), embedder.english_only)
                except ModelError as error:
                    note = _only_keywords(error)
            keywords, vectors = gatherer.gather(embedded)
            if vectors is not None and vectors.embedded_share < enough:
                note = _only_keywords(f"just {vectors.embedded_share:.0%} is embedded so far.")
                vectors = None
            yield _Gathered(tx, Evidence(keywords, vectors, "keyword" if vectors is None else mode), note)

    @contextlib.contextmanager
    def _gathered_without_cache(self, query: Query, wanted: Filter) -> Iterator[_Gathered]:
        """As `_gathered`, by keywords alone. A hook's own process has no time to load a cache."""
        with self._read(query) as tx:
            yield _Gathered(tx, Evidence(gathering.gather_without_cache(tx, wanted, query), None, "keyword"))

    def _load_reranker(self, on_download: OnDownload) -> "Reranker":
        from trinitas.embedding.reranker import Reranker

        return Reranker(self._settings.reranker or DEFAULT_RERANKER, on_download)

    def _start_embedding(self, text: str, wanted: Filter, wait: bool) -> _Embedding:
        """Start to embed a query, and any memories that are queued. With `wait`, wait for the model."""
        if self._backlog is None:
            raise ModelError("embeddings are off.")
        loader = self._backlog.loader
        if wait and loader.model is None:
            loader.start()
            with self._snapshot(wanted):  # a large catalog loads while the model does
                pass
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

    def _find_literally(self, query: Query, wanted: Filter, limit: int, longest: int) -> Results:
        """Search for a query of signs alone, such as `=>`, which no index holds."""
        with self._read(query) as tx:
            found = []
            for key in memories.keys_containing(tx, wanted, query.text, limit):
                (record,) = memories.by_keys(tx, [key])
                passage = passages.best_for(record.content, query)
                found.append(Hit.of(record, score=1.0, why="holds this text", passage=passage).cut(longest))
        return Results(found, "keyword")


def _only_keywords(reason: object) -> str:
    return f"Only keywords were searched: {reason}"
