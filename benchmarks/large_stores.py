"""Build large stores, and the naive index that they are measured against.

A memory is a random pair of real sentences. Each sentence is embedded once, and a memory's vector is the
normalised sum of its two. One real conversation is planted among them, so that recall can be measured; none
of its sentences is in the pool.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import apsw
import numpy as np

from benchmarks import datasets
from trinitas import Memory, times
from trinitas.arrays import unit
from trinitas.embedding import embedders
from trinitas.memory import writing
from trinitas.records import Record
from trinitas.search import sketches
from trinitas.settings import Settings
from trinitas.store import embedding_jobs
from trinitas.text import passages, words

BATCH = 5000
SESSION_TURNS = 25
NOTE_SHARE = 5  # one session in five is stand-alone notes instead
FIRST_MS = 1_640_995_200_000
SPAN_MS = 4 * 365 * times.DAY_MS


def sentence_pool() -> list[str]:
    scopes = datasets.load("locomo-dev")[1:] + datasets.load("stackfaq")
    texts = (item["text"] for scope in scopes for item in scope["items"])
    pieces = (piece for text in texts for piece in re.split(r"(?<=[.!?])\s+", text))
    return sorted({piece for piece in pieces if len(piece) > 20 and len(piece.encode()) < 240})


def made_up_texts(count: int) -> Iterator[str]:
    pool = sentence_pool()
    pairs = np.random.default_rng(0).integers(len(pool), size=(count, 2))
    return (f"{pool[first]} {pool[second]}" for first, second in pairs)


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.planted, self.sentences = datasets.load("locomo-dev")[0], sentence_pool()
        self.embedder = embedders.load(Settings.load(), lambda: None)
        if not (folder / "pool.npy").exists():
            np.save(folder / "pool.npy", self.embedder.documents(self.sentences))
        self._pool = np.load(folder / "pool.npy")

    def batches(self, size: int) -> Iterator[tuple[list[Record], np.ndarray]]:
        planted = [
            _record(
                item["text"], times.parse(item["time"], "time"), item["session"], item["speaker"], item["id"]
            )
            for item in self.planted["items"]
        ]
        yield planted, self.embedder.documents([passages.to_embed(record)[0] for record in planted])
        pairs = np.random.default_rng(0).integers(len(self.sentences), size=(size - len(planted), 2))
        for start in range(0, len(pairs), BATCH):
            chosen = pairs[start : start + BATCH]
            records = [
                _record(
                    " ".join(self.sentences[index] for index in pair),
                    times.from_ms(FIRST_MS + SPAN_MS * number // size),
                    str(number // SESSION_TURNS) if number // SESSION_TURNS % NOTE_SHARE else None,
                )
                for number, pair in enumerate(chosen, start)
            ]
            yield records, unit(self._pool[chosen].sum(axis=1))

    def store(self, size: int) -> Path:
        """Written by the product's own write path, many memories to a transaction."""
        path, partial = self.folder / f"{size}.db", self.folder / "partial.db"
        if path.exists():
            return path
        partial.unlink(missing_ok=True)
        with Memory(partial, embeddings="off") as memory:
            for records, rows in self.batches(size):
                with memory.engine.database.write(bulk=True) as tx:
                    model = embedding_jobs.add_model(
                        tx, Settings.load().embeddings, self.embedder.fingerprint
                    )
                    drafts: list[writing.Draft] = []
                    for record in records:
                        writing.insert(tx, writing.prepare(record, memory.settings), drafts)
                    writing.index_all(tx, drafts)
                    jobs = embedding_jobs.waiting(tx, model, len(records), unclaimed=True)[::-1]
                    embedding_jobs.complete(tx, jobs)
                    for job, row in zip(jobs, rows, strict=True):
                        tx.vectors.put(model, job.key, *sketches.quantise([row]))
        return partial.rename(path)


class NaiveIndex:
    """FTS5 with the query's words joined by OR, and a float32 matrix."""

    def __init__(self, corpus: Corpus, size: int) -> None:
        self._embedder = corpus.embedder
        self._connection = apsw.Connection(str(corpus.folder / f"naive-{size}.db"))
        self._matrix = np.empty((size, 384), np.float32)
        is_built, filled = self._connection.table_exists(None, "texts"), 0
        with self._connection:
            self._connection.execute(
                "CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(text, tokenize=porter)"
            )
            for records, rows in corpus.batches(size):
                self._matrix[filled : filled + len(rows)] = rows
                filled += len(rows)
                if not is_built:
                    self._connection.executemany(
                        "INSERT INTO texts VALUES (?)", [(r.content,) for r in records]
                    )

    def search(self, query: str, scan: bool) -> None:
        vector = self._embedder.query(query)
        terms = itertools.filterfalse(words.STOP_WORDS.__contains__, re.findall(r"\w\w+", query.lower()))
        match = " OR ".join(f'"{word}"' for word in terms)
        self._connection.execute("SELECT rowid FROM texts(?) ORDER BY rank LIMIT 100", (match,)).fetchall()
        if scan:
            np.argpartition(self._matrix @ vector, -100)[-100:]


def _record(text, moment, session, speaker=None, id=None) -> Record:
    turn = (
        {"type": "turn", "session_id": session, "role": "user", "speaker": speaker}
        if session
        else {"type": "note"}
    )
    return Record(
        id=id or writing.new_id(), ns="bench", content=text, created_at=moment, updated_at=moment, **turn
    )
