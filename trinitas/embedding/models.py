"""Load a model in the background, so that nothing waits for it unless it chooses to."""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from trinitas import allocator
from trinitas.errors import ModelError, NoRuntime

log = logging.getLogger(__name__)

LOAD_TIMEOUT_SECONDS = 15.0
FIRST_RETRY_SECONDS = 2.0
LONGEST_RETRY_SECONDS = 300.0

Model = TypeVar("Model")
OnDownload = Callable[[], None]

building = threading.RLock()
"""Held while a model is built from its files. Native code aborts the process if Python exits meanwhile.

So an exit takes it for good: a build is finished first, and a download that ends later starts none.
"""
atexit.register(building.acquire, timeout=LOAD_TIMEOUT_SECONDS)


class Loader(Generic[Model]):
    """Loads one model on a thread of its own. A failure is retried, ever more slowly."""

    def __init__(self, load: Callable[[OnDownload], Model], download_timeout: float) -> None:
        """`load` must call its argument before it downloads anything."""
        self.model: Model | None = None
        self.state = "loading"
        """While there is no model, the reason."""
        self.borrow: Callable[[], Model | None] | None = None
        """If set, it is asked first for a stand-in that uses another process's model."""
        self.is_borrowed = self._needs_own = False
        self._load = load
        self._download_timeout = download_timeout
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._downloading = False
        self._retry_at = 0.0
        self._retry_after = FIRST_RETRY_SECONDS

    def start(self) -> None:
        """Start loading, unless the model is loaded, is loading, or failed a moment ago."""
        with self._changed:
            if self.model is None and self._thread is None and time.monotonic() >= self._retry_at:
                self._downloading = False
                self._thread = threading.Thread(target=self._run, name="trinitas-load", daemon=True)
                self._thread.start()

    def wait(self) -> Model | None:
        """Return the model, if it is on this disk or arrives within the download timeout."""
        self.start()
        self.wait_while_loading()
        with self._changed:
            self._changed.wait_for(lambda: self._thread is None, self._download_timeout)
        return self.model

    def wait_for_own(self) -> Model | None:
        """As `wait`, but load the model in this process, in place of any stand-in."""
        self._needs_own = True
        self.wait_while_loading()
        with self._changed:
            if self.is_borrowed:
                self.model, self.is_borrowed = None, False
        return self.wait()

    def replace_with(self, stand_in: Model) -> None:
        """Use a stand-in from now on, and free this process's own model."""
        with self._changed:
            self.model, self.is_borrowed, self._needs_own = stand_in, True, False
        allocator.return_freed()

    def wait_while_loading(self) -> None:
        """Wait while a model is being read from the disk."""
        with self._changed:
            self._changed.wait_for(lambda: self._thread is None or self._downloading, LOAD_TIMEOUT_SECONDS)

    def _on_download(self) -> None:
        with self._changed:
            self._downloading = True
            self.state = "downloading"
            self._changed.notify_all()

    def _run(self) -> None:
        """Load the model, or else note why it failed and when to try again."""
        try:
            stand_in = self.borrow() if self.borrow and not self._needs_own else None
            self.is_borrowed = stand_in is not None
            self.model = stand_in or self._load(self._on_download)
            allocator.return_freed()
        except Exception as error:  # whatever a model's libraries raise, keyword search must go on
            reason = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
            self.state = f"unavailable ({' '.join(reason.split())[:300]})"
            if not self._retry_at and not isinstance(error, NoRuntime):  # a search says that
                log.warning("A model is %s. It will be tried again.", self.state)
            self._retry_at = time.monotonic() + self._retry_after
            self._retry_after = min(2 * self._retry_after, LONGEST_RETRY_SECONDS)
        with self._changed:
            self._thread = None
            self._changed.notify_all()
