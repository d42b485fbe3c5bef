"""Which memories a call is about."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from trinitas import times


class Filter(msgspec.Struct, frozen=True, kw_only=True):
    """Every condition that is set must hold. By default only current memories pass."""

    namespaces: Sequence[str] | None
    """None means all. There is no default, so that no caller can forget whose memories it may see."""
    ids: Sequence[str] | None = None
    types: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    agent_id: str | None = None
    session_id: str | None = None
    turns: bool | None = None
    pinned: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    archived: bool | None = False
    expired: bool | None = False
    superseded: bool | None = False

    @classmethod
    def in_any_state(cls, namespaces: Sequence[str] | None, **conditions: Any) -> "Filter":
        """Archived, expired and superseded memories pass too."""
        return cls(namespaces=namespaces, archived=None, expired=None, superseded=None, **conditions)

    def sql(self) -> tuple[str, list[int | str]]:
        """A condition on the `memories` table, and its bindings."""
        # Without statistics SQLite likes the namespace index best. A plus steers it to a better one.
        narrow = self.ids is not None or self.session_id or self.tags or self.agent_id or self.expired
        conditions: list[tuple[str, int | str | None]] = [
            _among("+ns" if narrow else "ns", self.namespaces),
            _among("id", self.ids),
            _among("+type" if narrow else "type", self.types or None),
            *[("key IN (SELECT key FROM tags WHERE tag = ?)", tag.casefold()) for tag in self.tags],
            ("agent_id = ?", self.agent_id),
            ("session_id = ?", self.session_id),
            ("(role IS NOT NULL) = ?", self.turns),
            ("pinned = 1 AND ?" if self.pinned else "pinned = ?", self.pinned),
            ("created_at >= ?", times.to_ms(self.since) if self.since else None),
            ("created_at <= ?", times.to_ms(self.until) if self.until else None),
            ("archived = ?", self.archived),
            ("(superseded_by IS NOT NULL) = ?", self.superseded),
            (
                "expires_at <= ?" if self.expired else "(expires_at IS NULL OR expires_at > ?)",
                None if self.expired is None else times.now_ms(),
            ),
        ]
        chosen = [(condition, value) for condition, value in conditions if value is not None]
        return " AND ".join(condition for condition, _ in chosen) or "1", [value for _, value in chosen]


def _among(column: str, values: Sequence[str] | None) -> tuple[str, str | None]:
    if values is not None and len(values) == 1:  # an equality lets the index give the order too
        return f"{column} = ?", values[0]
    return f"{column} IN (SELECT value FROM json_each(?))", None if values is None else json.dumps(
        list(values)
    )
