"""The parts that all callers in one process share: the database, the search indexes and the model."""

import atexit
import contextlib
import functools
import threading
from typing import TYPE_CHECKING, Literal

from trinitas.errors import StoreError
from trinitas.memory import old_fixes, old_secrets, personas
from trinitas.redaction import masking
from trinitas.scheduler import Scheduler
from trinitas.search.backlog import Backlog
from trinitas.settings import Settings
from trinitas.store import meta
from trinitas.store.backends import backend_of

if TYPE_CHECKING:
    from trinitas.search.searcher import Searcher

MASKING_SECONDS = 0.5
"""How long a start may spend on an older release's secrets. A background job masks the rest."""

Use = Literal["lasting", "serving", "brief", "viewing"]
"""What a store is opened for.

- `lasting`: a command or a user's program. The store is kept in order in the background.
- `serving`: a server, which starts the background jobs itself, since most are for its leader alone.
- `brief`: a hook. There are no background jobs, and no check for damage at the start.
- `viewing`: the database is opened read-only, with no background jobs.
"""


class Engine:
    """An open store with no caller. Code outside this package uses it through a `ScopedStore`."""

    def __init__(self, settings: Settings, download_timeout: float, use: Use) -> None:
        self.settings = settings
        self.database = backend_of(settings).open(
            settings.lock_timeout, check=use != "brief", read_only=use == "viewing"
        )
        self._refuse_unfinished_copy()
        if use != "viewing" and not settings.read_only:
            with contextlib.suppress(StoreError):  # the next process will try again
                old_fixes.archive_unproven(self.database)
                old_secrets.mask_some(self.database, settings, MASKING_SECONDS)
        self.backlog: Backlog | None = None
        if settings.embeds:
            mask = functools.partial(masking.masked, settings=settings)
            self.backlog = Backlog(self.database, settings, download_timeout, mask)
        self.scheduler = Scheduler()
        self._use = use
        self._download_timeout = download_timeout
        self._searcher: Searcher | None = None
        self._searcher_lock = threading.Lock()
        atexit.register(self.close)

    @property
    def searcher(self) -> "Searcher":
        """The searcher. It is made on first use, because it imports numpy."""
        with self._searcher_lock:
            if self._searcher is None:
                from trinitas.search.searcher import Searcher

                self._searcher = Searcher(self.database, self.settings, self.backlog, self._download_timeout)
            return self._searcher

    def close(self) -> None:
        """Stop the background jobs and close the database."""
        atexit.unregister(self.close)
        self.database.stop_waiting()
        if self.backlog is not None:
            self.backlog.interrupt()
        self.scheduler.stop()
        if self._use in ("lasting", "serving"):
            with contextlib.suppress(StoreError):  # a command may end before that job's first round
                personas.mirror(self.database, self.settings)
        if self.backlog is not None:
            self.backlog.loader.wait_while_loading()  # an exit would crash the model's native code
        self.database.close()

    def _refuse_unfinished_copy(self) -> None:
        try:
            with self.database.read() as tx:
                is_unfinished = meta.get(tx, meta.UNFINISHED_COPY)
            if is_unfinished:
                name = self.settings.db_name
                raise StoreError(f"{name} is an unfinished copy. Run `trinitas copy` again to complete it.")
        except BaseException:
            self.database.close()
            raise
