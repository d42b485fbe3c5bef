"""The objects that `Memory` returns."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

import msgspec

Mode = Literal["hybrid", "keyword", "vector"]
Role = Literal["user", "assistant", "system", "tool"]


class Record(msgspec.Struct, kw_only=True):
    """One memory. `schema.sql` explains the fields."""

    id: str
    ns: str
    type: str
    title: str | None = None
    content: str
    tags: list[str] = []
    refs: list[str] = []
    metadata: dict[str, Any] = {}
    importance: float | None = None
    pinned: bool = False
    archived: bool = False
    agent_id: str | None = None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    superseded_by: str | None = None
    session_id: str | None = None
    role: str | None = None
    speaker: str | None = None
    status: str | None = None
    details: dict[str, Any] = {}
    client: str | None = None
    token_name: str | None = None
    branch: str | None = None
    origin: str | None = None
    version: int = 1
    key: int = 0

    @property
    def is_turn(self) -> bool:
        return self.role is not None


class Hit(Record, kw_only=True):
    """A memory that a search found. `passage` is where its best part lies in `content`."""

    score: float
    why: str
    passage: tuple[int, int]


class Results(list[Hit]):
    """Hits, best first. `mode` is the search that really ran, and `note` says why if it was held back."""

    def __init__(self, hits: Iterable[Hit], mode: Mode, note: str | None = None) -> None:
        super().__init__(hits)
        self.mode = mode
        self.note = note


class Saved(msgspec.Struct, kw_only=True):
    """What `capture` did."""

    id: str
    duplicate: bool


class SessionStats(msgspec.Struct, kw_only=True):
    session_id: str
    turn_count: int
    roles: dict[str, int]
    first_at: datetime | None
    last_at: datetime | None
    review_count: int
