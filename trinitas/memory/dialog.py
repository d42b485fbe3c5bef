"""Conversations, turn by turn. A session is found in whichever namespace holds it, unless `ns` names one."""

import itertools
from typing import Any, get_args

from trinitas import times
from trinitas.memory import checks, writing
from trinitas.memory.core import Core
from trinitas.records import Record, Role, SessionStats
from trinitas.search.words import fold
from trinitas.store import memories, sessions
from trinitas.store.filters import Filter
from trinitas.times import When


class Dialog(Core):
    def store_turn(
        self,
        session_id: str,
        role: Role,
        content: str,
        *,
        metadata: dict[str, Any] | None = None,
        speaker: str | None = None,
        created_at: When | None = None,
        ns: str | None = None,
    ) -> Record:
        draft = self._draft(
            ns,
            type="turn",
            session_id=checks.name(session_id, "session_id"),
            role=checks.one_of(role, "role", get_args(Role)),
            content=content,
            metadata=metadata,
            speaker=speaker,
            created_at=times.parse(created_at, "created_at"),
        )
        with self._write() as tx:
            return writing.insert(tx, draft)

    def recent_turns(
        self, session_id: str, limit: int = 10, *, offset: int = 0, ns: str | None = None
    ) -> list[Record]:
        """The last turns of a session but for the `offset` newest, oldest first."""
        limit, offset = checks.count(limit, "limit"), checks.count(offset, "offset", 0)
        with self._read() as tx:
            return list(memories.newest(tx, self._turns(session_id, ns), limit, offset=offset))[::-1]

    def turns_holding(
        self, session_id: str, text: str, limit: int = 20, *, ns: str | None = None
    ) -> list[Record]:
        """The turns whose content or role holds `text`, ignoring case, newest first."""
        needle = fold(checks.text(text, "query", self.settings.max_content_length))
        with self._read() as tx:
            turns = memories.newest(tx, self._turns(session_id, ns))
            holding = (turn for turn in turns if needle in fold(turn.content) or needle in str(turn.role))
            found = list(itertools.islice(holding, checks.count(limit, "limit")))
            turns.close()
            return found

    def session_stats(self, session_id: str, *, ns: str | None = None) -> SessionStats:
        turns = self._turns(session_id, ns)
        with self._read() as tx:
            return sessions.stats(tx, str(turns.session_id), turns)

    def session_revision(self, session_id: str) -> object:
        """A value that changes whenever the session does."""
        with self._read() as tx:
            return sessions.revision(tx, self._turns(session_id, None))

    def session_ids(self, prefix: str = "", limit: int = 100) -> list[str]:
        with self._read() as tx:
            return sessions.ids_starting(tx, Filter(namespaces=self.scope.allowed, turns=True), prefix, limit)

    def _turns(self, session_id: str, ns: str | None) -> Filter:
        return Filter(
            namespaces=self.scope.to_list(ns), session_id=checks.name(session_id, "session_id"), turns=True
        )
