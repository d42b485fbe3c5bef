"""Embed memories after they are stored: in the background, or just before a search that needs them."""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from trinitas.errors import ModelError, TrinitasError
from trinitas.files import downloads
from trinitas.search import passages
from trinitas.search.models import Loader, OnDownload
from trinitas.settings import Settings
from trinitas.store import memories, vectors
from trinitas.store.database import Database
from trinitas.store.vectors import Job

if TYPE_CHECKING:
    from trinitas.search.arrays import Floats
    from trinitas.search.embedders import Embedder

log = logging.getLogger(__name__)

BATCH_JOBS = 32
BATCH_CHARACTERS = 16_000
SMALL_JOBS = 1500
SMALL_CHARACTERS = 300_000
"""A backlog within both of these is small: a search waits for it."""
BRIEF_JOBS = 8
BRIEF_CHARACTERS = 3000
"""And within these, a look for similar memories does."""
CATCH_UP_SECONDS = 10.0
QUIET_SECONDS = 0.3
POLL_SECONDS = 2.0


class Backlog:
    def __init__(self, database: Database, settings: Settings, download_patience: float) -> None:
        self.name = _name_of(settings)
        self.loader: Loader[Embedder] = Loader(self._load, download_patience)
        self._database = database
        self._settings = settings
        self._embedding = threading.Lock()
        self._written = threading.Event()
        self._closed = threading.Event()
        self._worker = threading.Thread(target=self._work, name="trinitas-embed", daemon=True)

    def start(self) -> None:
        self._worker.start()

    def nudge(self) -> None:
        """Say that a memory was stored."""
        self._written.set()

    def close(self) -> None:
        self._closed.set()
        self._written.set()
        self.loader.settle()  # native code that is still loading would crash an exiting interpreter
        if self._worker.is_alive():
            self._worker.join(timeout=1)

    def model_number(self, embedder: "Embedder") -> int:
        with self._database.read() as tx:
            if number := vectors.find_model(tx, embedder.fingerprint):
                return number
        if self._database.is_read_only:
            raise ModelError("nothing has been embedded yet.")
        with self._database.write(durable=False) as tx:
            return vectors.add_model(tx, self.name, embedder.fingerprint)

    def finish_if_small(self, embedder: "Embedder", model: int, *, briefly: bool) -> None:
        """Embed what is waiting now, so that an agent finds what it has just stored."""
        most_jobs, most_characters = (
            (BRIEF_JOBS, BRIEF_CHARACTERS) if briefly else (SMALL_JOBS, SMALL_CHARACTERS)
        )
        with self._database.read() as tx:
            jobs = vectors.waiting(tx, model, most_jobs + 1, unclaimed=False)
        if (
            not jobs
            or self._database.is_read_only
            or len(jobs) > most_jobs
            or sum(job.size for job in jobs) > most_characters
        ):
            return
        deadline = time.monotonic() + CATCH_UP_SECONDS
        # Others' claims come last, and are not waited for: their process may be dead.
        for unclaimed in (True, False):
            while time.monotonic() < deadline and self._embed_batch(
                embedder, model, unclaimed, jobs[0].ticket
            ):
                pass

    def finish(self, embedder: "Embedder", report: Callable[[], object]) -> None:
        model = self.model_number(embedder)
        report()
        for unclaimed in (True, False):
            while self._embed_batch(embedder, model, unclaimed):
                report()
        report()

    def _load(self, on_download: OnDownload) -> "Embedder":
        from trinitas.search import embedders

        return embedders.load(self._settings, on_download)

    def _work(self) -> None:
        failing = False
        while self._wait_for_quiet():
            try:
                self.loader.start()
                self.loader.settle()
                if embedder := self.loader.model:
                    model = self.model_number(embedder)
                    while self._embed_batch(embedder, model, unclaimed=True) and not self._written.is_set():
                        time.sleep(0.001)  # locks are not fair, and a search may be waiting for this one
                failing = False
            except TrinitasError as error:
                if not failing and not self._closed.is_set():
                    log.warning("Embedding has paused: %s", error)
                failing = True
                self._closed.wait(POLL_SECONDS)
            self._written.wait(POLL_SECONDS)

    def _wait_for_quiet(self) -> bool:
        """Let a handshake or a burst of writes have the processor first. False once the store is closed."""
        deadline = time.monotonic() + POLL_SECONDS
        while True:
            self._written.clear()
            if self._closed.wait(QUIET_SECONDS):
                return False
            if not self._written.is_set() or time.monotonic() > deadline:
                self._written.clear()
                return True

    def _embed_batch(
        self, embedder: "Embedder", model: int, unclaimed: bool, through: int | None = None
    ) -> int:
        """The number of memories that were embedded."""
        from trinitas.search.vector_index import pack

        with self._embedding:
            with self._database.read() as tx:  # an idle server takes no write lock
                if self._closed.is_set() or not vectors.waiting(
                    tx, model, 1, unclaimed=unclaimed, through=through
                ):
                    return 0
            with self._database.write(durable=False) as tx:
                jobs = _batch(vectors.waiting(tx, model, BATCH_JOBS, unclaimed=unclaimed, through=through))
                vectors.claim(tx, jobs)
                records = memories.by_keys(tx, [job.key for job in jobs])
            texts = [passages.to_embed(record) for record in records]
            try:
                rows = iter(self._embed_all(embedder, [text for some in texts for text in some]))
            except BaseException:
                with self._database.write(durable=False) as tx:
                    vectors.release(tx, jobs)
                raise
            packed = [
                pack(job.key, [next(rows) for _ in some]) for job, some in zip(jobs, texts, strict=True)
            ]
            with self._database.write(durable=False) as tx:
                for job, (codes, bits) in zip(jobs, packed, strict=True):
                    vectors.save(tx, model, job, codes, bits)
            return len(jobs)

    def _embed_all(self, embedder: "Embedder", texts: list[str]) -> "list[Floats]":
        rows: list[Floats] = []
        for start in range(0, len(texts), BATCH_JOBS):
            if self._closed.is_set():
                raise ModelError("the store is closing")
            rows += list(embedder.documents(texts[start : start + BATCH_JOBS]))
        return rows


def _batch(jobs: list[Job]) -> list[Job]:
    sizes_before = itertools.accumulate((job.size for job in jobs), initial=0)
    return [job for job, before in zip(jobs, sizes_before, strict=False) if before < BATCH_CHARACTERS]


def _name_of(settings: Settings) -> str:
    """The model's name for showing and storing, so without the credentials that a URL may hold."""
    name = downloads.shown(settings.embeddings)
    return f"{settings.embeddings_model} at {name}" if settings.embeddings_model else name
