"""Hear of other servers' writes through LISTEN and NOTIFY, so that watchers need not ask all the time.

A notice is only a hint. It is sent after its write, since a NOTIFY inside one would make all commits take
turns. So one can be lost, and watchers also look every few seconds.
"""

import contextlib
import threading
import time

import psycopg

from trinitas.store.postgres import connections
from trinitas.store.postgres.address import Address

LONGEST_QUIET_SECONDS = 2.0
WAKE_SECONDS = 0.5


def statement(address: Address) -> str:
    """The SQL that tells the listeners of a write."""
    return f'NOTIFY "{address.schema}"'


class Listener:
    """Counts the notices on a connection of its own, from the first time that it is asked."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._heard = 0
        self._is_listening = False
        self._started = threading.Lock()
        self._closing = threading.Event()

    def mark(self) -> object:
        """A value that changes with each notice and every few seconds, or each time if it cannot listen."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._listen, name="trinitas-notices", daemon=True).start()
        if not self._is_listening:
            return object()
        return self._heard, time.monotonic() // LONGEST_QUIET_SECONDS

    def close(self) -> None:
        """Stop listening soon."""
        self._closing.set()

    def _listen(self) -> None:
        while not self._closing.is_set():
            with contextlib.suppress(psycopg.Error), connections.connect(self._address) as connection:
                connection.execute(f'LISTEN "{self._address.schema}"')
                self._is_listening = True
                while not self._closing.is_set():
                    for _ in connection.notifies(timeout=WAKE_SECONDS):
                        self._heard += 1
            self._is_listening = False
            self._closing.wait(LONGEST_QUIET_SECONDS)
