"""Embed memories after they are stored: in the background, or just before a search that needs them."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from trinitas.embedding.models import Loader, OnDownload
from trinitas.errors import ModelError
from trinitas.files import downloads
from trinitas.settings import Settings
from trinitas.store import embedding_jobs, memories
from trinitas.store.database import NO_LIMIT, Database, Namespaces, Transaction
from trinitas.store.embedding_jobs import Job
from trinitas.text import passages

if TYPE_CHECKING:
    from trinitas.arrays import Floats
    from trinitas.embedding.embedders import Embedder

BATCH_JOBS = 32
BATCH_CHARACTERS = 16_000
SMALL_JOBS = 1500
SMALL_CHARACTERS = 300_000
"""A search waits for a backlog that is within both of these."""
BRIEF_JOBS = 8
BRIEF_CHARACTERS = 3000
"""The search for similar memories that follows a `capture` waits for one that is within both of these."""
CATCH_UP_SECONDS = 10.0
QUIET_SECONDS = 0.3
POLL_SECONDS = 2.0
"""How often to look for other processes' work, and the longest that a burst of writes delays embedding."""
_CLAIMS = "claims on the backlog"
"""What a write of claims stays `within`, so that it keeps no other kind of write waiting."""


class Backlog:
    """The embedding model, and the work of giving each memory its vectors."""

    def __init__(
        self, database: Database, settings: Settings, download_timeout: float, mask: Callable[[str], str]
    ) -> None:
        """`mask` hides the secrets in a query for an endpoint, and in the endpoint's errors."""
        self.name = _name_of(settings)
        self.loader: Loader[Embedder] = Loader(self._load, download_timeout)
        self._database = database
        self._settings = settings
        self._mask = mask
        self._embedding = threading.Lock()
        self._writes = 0
        self._is_interrupted = False

    def note_write(self) -> None:
        """Note that this process has written, so there may be something to embed."""
        self._writes += 1

    def interrupt(self) -> None:
        """Make any embedding end after the passage that it is at, and let no more start."""
        self._is_interrupted = True

    def model_number(self, embedder: "Embedder") -> int:
        """Return the number under which the store keeps this model's vectors."""
        with self._database.read() as tx:
            number = embedding_jobs.find_model(tx, embedder.fingerprint)
        if number:
            return number
        if self._database.is_read_only:
            raise ModelError("nothing has been embedded yet.")
        with self._database.write(durable=False) as tx:
            return embedding_jobs.add_model(tx, self.name, embedder.fingerprint)

    def keep_up(self) -> Iterator[float]:
        """Embed what is waiting, for ever, and yield the seconds to pause.

        It waits for a quiet moment, so that a handshake or a burst of writes has the processor first.
        """
        handled, last_round = -1, time.monotonic()
        while True:
            writes = self._writes
            yield QUIET_SECONDS
            has_news_and_is_quiet = writes != handled and writes == self._writes
            if not has_news_and_is_quiet and time.monotonic() - last_round < POLL_SECONDS:
                continue
            handled = self._writes
            yield from self._embed_until_a_write(handled)
            last_round = time.monotonic()

    def _embed_until_a_write(self, writes: int) -> Iterator[float]:
        self.loader.start()
        self.loader.wait_while_loading()
        if embedder := self.loader.model:
            model = self.model_number(embedder)
            while self._embed_batch(embedder, model, unclaimed=True) and self._writes == writes:
                yield 0.001  # locks are not fair, and a search may be waiting for this one

    def prepare_for_search(self, embedder: "Embedder", *, briefly: bool, within: Namespaces) -> int:
        """Return the model's number. First embed a small backlog, so that what was just stored is found."""
        with self._database.read() as tx:
            model = embedding_jobs.find_model(tx, embedder.fingerprint)
            jobs = self.worth_waiting_for(tx, model, briefly, within) if model else []
        if not model:
            self.model_number(embedder)  # its first use, which gives it a job for every memory
            return self.prepare_for_search(embedder, briefly=briefly, within=within)
        if jobs:
            self._finish_through(embedder, model, jobs[0].ticket, within)
        return model

    def worth_waiting_for(self, tx: Transaction, model: int, briefly: bool, within: Namespaces) -> list[Job]:
        """Return the jobs of some namespaces, newest first, if they are few enough for a search to do."""
        most_jobs = BRIEF_JOBS if briefly else SMALL_JOBS
        most_characters = BRIEF_CHARACTERS if briefly else SMALL_CHARACTERS
        jobs = embedding_jobs.waiting(tx, model, most_jobs + 1, unclaimed=False, within=within)
        is_small = len(jobs) <= most_jobs and sum(job.size for job in jobs) <= most_characters
        return jobs if is_small and not self._database.is_read_only else []

    def finish(self, embedder: "Embedder", report: Callable[[], object]) -> None:
        """Embed all that is waiting, and call `report` after each batch."""
        model = self.model_number(embedder)
        report()
        for unclaimed in (True, False):
            while self._embed_batch(embedder, model, unclaimed):
                report()
        report()

    def _finish_through(self, embedder: "Embedder", model: int, ticket: int, within: Namespaces) -> None:
        """Do the jobs up to a ticket, for at most `CATCH_UP_SECONDS`."""
        deadline = time.monotonic() + CATCH_UP_SECONDS
        # Jobs that others have claimed come last, and are not waited for: their process may be dead.
        for unclaimed in (True, False):
            while time.monotonic() < deadline:
                if not self._embed_batch(embedder, model, unclaimed, ticket, within):
                    break

    def _load(self, on_download: OnDownload) -> "Embedder":
        from trinitas.embedding import embedders

        return embedders.load(self._settings, on_download, self._mask)

    def _embed_batch(
        self,
        embedder: "Embedder",
        model: int,
        unclaimed: bool,
        through: int = NO_LIMIT,
        within: Namespaces = None,
    ) -> int:
        """Embed the newest few memories that are waiting, and return how many they were."""
        from trinitas.search.sketches import quantise

        waiting = partial(embedding_jobs.waiting, unclaimed=unclaimed, through=through, within=within)
        with self._embedding:
            with self._database.read() as tx:  # an idle server takes no write lock
                has_work = waiting(tx, model, 1)
            if self._is_interrupted or not has_work:
                return 0
            with self._database.write(durable=False, within=_CLAIMS) as tx:
                jobs = _batch(waiting(tx, model, BATCH_JOBS))
                embedding_jobs.claim(tx, jobs)
                records = memories.by_keys(tx, [job.key for job in jobs])
            if not jobs:  # another process was quicker
                return 0
            texts_by_job = [passages.to_embed(record) for record in records]
            try:
                rows = iter(self._embed_all(embedder, list(itertools.chain(*texts_by_job))))
            except BaseException:
                with self._database.write(durable=False, within=_CLAIMS) as tx:
                    embedding_jobs.release(tx, jobs)
                raise
            vectors = [quantise([next(rows) for _ in texts]) for texts in texts_by_job]
            with self._database.write(durable=False, within=f"job {jobs[0].ticket}") as tx:
                still_wanted = embedding_jobs.complete(tx, jobs)
                for job, (codes, bits) in zip(jobs, vectors, strict=True):
                    if job in still_wanted:
                        tx.vectors.put(model, job.key, codes, bits)
            return len(jobs)

    def _embed_all(self, embedder: "Embedder", texts: list[str]) -> "list[Floats]":
        """Return a vector for each text. Raise `ModelError` if the store closes meanwhile."""
        # A local model takes one text at a time anyway, and can then be interrupted sooner.
        step = BATCH_JOBS if self._settings.embeds_remotely else 1
        rows: list[Floats] = []
        for start in range(0, len(texts), step):
            if self._is_interrupted:
                raise ModelError("the store is closing")
            rows += list(embedder.documents(texts[start : start + step]))
        return rows


def _batch(jobs: list[Job]) -> list[Job]:
    """Return the first jobs, until their sizes reach `BATCH_CHARACTERS`."""
    sizes_before = itertools.accumulate((job.size for job in jobs), initial=0)
    return [job for job, before in zip(jobs, sizes_before, strict=False) if before < BATCH_CHARACTERS]


def _name_of(settings: Settings) -> str:
    """Return the model's name for showing and storing, without the credentials that a URL may hold."""
    name = downloads.shown(settings.embeddings)
    return f"{settings.embeddings_model} at {name}" if settings.embeddings_model else name
