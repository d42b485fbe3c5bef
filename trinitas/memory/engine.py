"""The parts that one process shares among all its callers: the database, the indexes and the model."""

import atexit
import threading
from typing import TYPE_CHECKING, Literal

from trinitas.settings import Settings
from trinitas.store.database import Database

if TYPE_CHECKING:
    from trinitas.memory.chores import Chores
    from trinitas.search.backlog import Backlog
    from trinitas.search.searcher import Searcher


Use = Literal["lasting", "brief", "viewing"]
"""A brief process does no work in the background and no check at the start. A viewing one cannot write."""


class Engine:
    def __init__(self, settings: Settings, download_patience: float, use: Use) -> None:
        self.settings = settings
        self.database = Database(
            settings.db_path, settings.lock_timeout, checked=use != "brief", read_only=use == "viewing"
        )
        self.backlog: Backlog | None = None
        if settings.embeddings.lower() != "off":
            from trinitas.search import backlog

            self.backlog = backlog.Backlog(self.database, settings, download_patience)
        self._chores: Chores | None = None
        if use == "lasting":
            from trinitas.memory import chores

            self._chores = chores.Chores(
                self.database, None if settings.read_only else settings.turn_retention_days
            )
            self._chores.start()
            if self.backlog is not None:
                self.backlog.start()
        self._searcher: Searcher | None = None
        self._download_patience = download_patience
        self._starting = threading.Lock()
        atexit.register(self.close)

    @property
    def searcher(self) -> "Searcher":
        """Made on first use, because it brings numpy with it."""
        with self._starting:
            if self._searcher is None:
                from trinitas.search.searcher import Searcher

                self._searcher = Searcher(self.database, self.settings, self.backlog, self._download_patience)
            return self._searcher

    def close(self) -> None:
        atexit.unregister(self.close)
        for worker in (self._chores, self.backlog):
            if worker is not None:
                worker.close()
        self.database.close()
