"""Conversations, turn by turn. A session is found in whichever namespace holds it, unless `ns` names one."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, get_args

from trinitas import times
from trinitas.memory import reading, validation, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.privacy import session_secrets
from trinitas.records import Record, Role, SessionStats
from trinitas.store import sessions
from trinitas.store.database import NO_LIMIT
from trinitas.store.filters import Filter
from trinitas.text.words import fold
from trinitas.times import When


def store_turn(
    store: ScopedStore, session_id: str, role: Role, created_at: When | None, ns: str | None, **fields: Any
) -> Record:
    """Store one turn."""
    if store.settings.redact_secrets:
        fields["content"] = _without_secrets(store, session_id, role, fields.get("content"), ns)
    draft = store.draft(
        ns,
        type="turn",
        session_id=validation.name(session_id, "session_id"),
        role=validation.one_of(role, "role", get_args(Role)),
        created_at=times.parse(created_at, "created_at"),
        **fields,
    )
    with store.write(within=draft.record.ns) as tx:
        return writing.insert(tx, draft)


def _without_secrets(store: ScopedStore, session_id: str, role: Role, content: Any, ns: str | None) -> str:
    """Mask the secrets in a turn that only the turns before it give away."""
    content = validation.text(content, "content", store.settings.max_content_length)
    ns = store.scope.to_write(ns)
    before = None
    if role == "user":
        with newest_turns(store, session_id, 1, 0, ns) as turns:
            before = next((turn.content for turn in turns if turn.role == "assistant"), None)
    conversation = (store.settings.db, store.scope.token_name, ns, validation.name(session_id, "session_id"))
    return session_secrets.masked_turn(conversation, role, content, before)


def newest_turns(
    store: ScopedStore, session_id: str, limit: int, offset: int, ns: str | None
) -> contextlib.AbstractContextManager[Iterator[Record]]:
    """Stream a session's turns, newest first, after skipping the `offset` newest."""
    limit, offset = validation.count(limit, "limit"), validation.count(offset, "offset", 0)
    return reading.streamed(store, _turns_of(store, session_id, ns), limit, offset=offset)


@contextlib.contextmanager
def turns_containing(
    store: ScopedStore, session_id: str, text: str, limit: int, ns: str | None
) -> Iterator[Iterator[Record]]:
    """Stream the turns whose content or role contains `text`, ignoring case, newest first."""
    needle = fold(validation.text(text, "query", store.settings.max_content_length))
    with reading.streamed(store, _turns_of(store, session_id, ns), NO_LIMIT) as turns:
        matches = (turn for turn in turns if needle in fold(turn.content) or needle in str(turn.role))
        yield itertools.islice(matches, validation.count(limit, "limit"))


def stats(store: ScopedStore, session_id: str, ns: str | None) -> SessionStats:
    """Count a session's turns and reviews."""
    turns = _turns_of(store, session_id, ns)
    with store.read() as tx:
        return sessions.stats(tx, str(turns.session_id), turns)


def revision(store: ScopedStore, session_id: str) -> object:
    """A value that changes whenever the session does."""
    with store.read() as tx:
        return sessions.revision(tx, _turns_of(store, session_id, None))


def session_ids(store: ScopedStore, prefix: str, limit: int) -> list[str]:
    """The session ids that start with `prefix`."""
    with store.read() as tx:
        return sessions.ids_starting(tx, prefix, limit)


def _turns_of(store: ScopedStore, session_id: str, ns: str | None) -> Filter:
    namespaces = store.scope.to_list(ns)
    return Filter(namespaces=namespaces, session_id=validation.name(session_id, "session_id"), turns=True)
