"""Keep the Streamable HTTP sessions of replicas in the database."""

import contextlib
import json
from collections.abc import Callable, Iterator

from protocol.errors import UNAVAILABLE, Json, RpcError
from transports.http.streamable import MOST_SESSIONS_A_TOKEN
from trinitas import times
from trinitas.access.authentication import DATABASE_AWAY
from trinitas.access.people import Person
from trinitas.errors import StoreError
from trinitas.memory import Memory
from trinitas.store import http_sessions
from trinitas.store.database import Transaction
from trinitas.store.grants import Grant

RENEW_AFTER = 0.1
"""The share of its lifetime after which a use renews a session. Renewing at every use would be a write."""


class StoredSessions:
    """The `SessionStore` of `transports.http.shared_sessions`, which describes the methods."""

    def __init__(self, memory: Memory) -> None:
        self._store = memory.store.scoped(read_only=False)
        self._lifetime_ms = int(memory.settings.session_timeout * 1000)

    def add(self, grant: object, id: str, state: Json) -> None:
        with self._write(grant) as tx:
            http_sessions.keep_newest(tx, _holder(grant), MOST_SESSIONS_A_TOKEN - 1)
            http_sessions.put(tx, _holder(grant), id, self._new_expiry(), json.dumps(state))

    def find(self, grant: object, id: str) -> Json | None:
        with _reported_as_unavailable(), self._store.read() as tx:
            found = http_sessions.find(tx, _holder(grant), id)
        if found is None:
            return None
        expires_ms, state = found
        if self._new_expiry() - expires_ms > RENEW_AFTER * self._lifetime_ms:
            with contextlib.suppress(RpcError):  # the next use tries again
                self.change(grant, id, lambda state: None)
        return dict(json.loads(state))

    def change(self, grant: object, id: str, edit: Callable[[Json], None]) -> None:
        with self._write(grant) as tx:
            found = http_sessions.find(tx, _holder(grant), id)
            if found is not None:
                state = json.loads(found[1])
                edit(state)
                http_sessions.put(tx, _holder(grant), id, self._new_expiry(), json.dumps(state))

    def remove(self, grant: object, id: str) -> None:
        with self._write(grant) as tx:
            http_sessions.remove(tx, _holder(grant), id)

    @contextlib.contextmanager
    def _write(self, grant: object) -> Iterator[Transaction]:
        """Open a write to one holder's sessions."""
        with _reported_as_unavailable(), self._store.write(durable=False, within=_holder(grant)) as tx:
            yield tx

    def _new_expiry(self) -> int:
        return times.now_ms() + self._lifetime_ms


def _holder(grant: object) -> str:
    """A name for a grant that every replica agrees on, and that outlasts a refresh of a person's token."""
    if isinstance(grant, Person):
        return f"person {grant.own_ns}"
    assert isinstance(grant, Grant)
    return f"token {grant.name} {grant.created_ms}"


@contextlib.contextmanager
def _reported_as_unavailable() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise RpcError(UNAVAILABLE, DATABASE_AWAY) from None
