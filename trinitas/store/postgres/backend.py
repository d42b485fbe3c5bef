"""A PostgreSQL database as the place where a store is kept."""

import contextlib

from trinitas.store.database import Backend
from trinitas.store.postgres.address import Address
from trinitas.store.postgres.database import PostgresDatabase

LOCK_TIMEOUT_SECONDS = 15


class PostgresServer(Backend):
    def __init__(self, url: str, most_connections: int) -> None:
        self._address = Address(url)
        self._most_connections = most_connections

    def open(self, lock_timeout: float, *, check: bool = True, read_only: bool = False) -> PostgresDatabase:
        return PostgresDatabase(self._address, lock_timeout, self._most_connections, read_only)

    def verify(self) -> int:
        """Count the memories. Checking the files is the job of PostgreSQL's own `pg_amcheck`."""
        with contextlib.closing(self.open(LOCK_TIMEOUT_SECONDS)) as database, database.read() as tx:
            return int(tx.value("SELECT count(*) FROM memories"))
