"""Which memories a call is about."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from trinitas import authors, times
from trinitas.records import (
    ACTIVITY_TYPES,
    CHECKED,
    CONFLICTS,
    DECISION_TAGS,
    PLAN,
    REPORT,
    RULE_TYPES,
    SCRIPTED,
    SESSION,
    Record,
)
from trinitas.store.database import Namespaces, Transaction

_Condition = tuple[str, *tuple[object, ...]]
"""A piece of SQL, then the values that it binds."""
_ANY_STATE = (None, None, None, False, False)
_IS_LEARNT = f"author = 'agent' AND type IN ? AND json_extract(details, '$.{CHECKED}') IS NOT NULL"
_FROM_USER = f"(author IS NOT NULL AND (author = 'user' OR ({_IS_LEARNT})))"
_WITHOUT_WHAT_VARIES: dict[str, Any] = {
    "types": (),
    "tags": (),
    **dict.fromkeys(("has_conflicts", "is_shown", "is_decision"), False),
    **dict.fromkeys(
        ("except_type", "archived", "expired", "superseded", "by_user", "from_user", "by_repository")
    ),
}


class Filter(msgspec.Struct, frozen=True, kw_only=True):
    """Conditions that must all hold. By default, every current memory that the transaction sees passes."""

    namespaces: Namespaces = None
    ids: Sequence[str] | None = None
    keys: Sequence[int] | None = None
    types: tuple[str, ...] = ()
    except_type: str | None = None
    is_decision: bool = False
    """Whether it must be what `Record.is_decision` is."""
    tags: tuple[str, ...] = ()
    agent_id: str | None = None
    session_id: str | None = None
    turns: bool | None = None
    activity: bool | None = None
    branch: str | None = None
    branches: Sequence[str] | None = None
    speaker: str | None = None
    """Who said it: "user", "assistant" or a speaker's name."""
    pinned: bool | None = None
    by_user: bool | None = None
    """Whether a person wrote it, as opposed to an agent, a tool or a repository."""
    from_user: bool | None = None
    """As `by_user`, but a lesson that an agent worded from what its person said counts too."""
    by_repository: bool | None = None
    person: str | None = None
    except_person: str | None = None
    """Both as `authors.person_of` gives them."""
    scripted: bool | None = None
    has_work: bool = False
    """Whether it must be the digest of a session that changed something."""
    has_conflicts: bool = False
    is_shown: bool = False
    """Whether what the checkout hides fails even `in_any_state`."""
    is_of_older_format: bool = False
    """Whether it must have been stored before memories had an author."""
    since: datetime | None = None
    until: datetime | None = None
    archived: bool | None = False
    expired: bool | None = False
    superseded: bool | None = False

    @classmethod
    def in_any_state(cls, namespaces: Namespaces = None, **conditions: Any) -> "Filter":
        """A filter that archived, expired and superseded memories pass too."""
        return cls(namespaces=namespaces, archived=None, expired=None, superseded=None, **conditions)

    def within(self, visible: Namespaces) -> "Filter":
        """This filter, without the namespaces that are not `visible`."""
        if visible is None:
            return self
        wanted = visible if self.namespaces is None else self.namespaces
        return msgspec.structs.replace(self, namespaces=tuple(ns for ns in wanted if ns in visible))

    def own(self, reader: authors.Writer) -> "Filter":
        """This filter, for the memories of which `authors.is_own` holds."""
        return msgspec.structs.replace(self, by_repository=False, person=authors.person_of(reader))

    def sql(self, tx: Transaction) -> tuple[str, list[object]]:
        """A condition on the `memories` table and its values, limited to what the transaction sees."""
        wanted = self.within(tx.visible)
        may_vary = tx.shown and wanted != msgspec.structs.replace(wanted, **_WITHOUT_WHAT_VARIES)
        conditions = wanted._as_shown(tx) if may_vary else wanted._conditions()
        where = " AND ".join(condition[0] for condition in conditions)
        return where or "1 = 1", [value for condition in conditions for value in condition[1:]]

    def _conditions(self) -> list[_Condition]:
        fixed = self._content_conditions() + self._author_conditions() + self._mark_conditions()
        return fixed + self._state_conditions(times.now_ms())

    def _as_shown(self, tx: Transaction) -> list[_Condition]:
        """The conditions, with each memory judged by its variant. What is hidden is only `in_any_state`."""
        states = (self.archived, self.expired, self.superseded, self.has_conflicts, self.is_shown)
        takes_hidden = states == _ANY_STATE
        passing = [key for key, one in tx.shown.items() if one and self._takes(one)]
        failing = {key for key, one in tx.shown.items() if one or not takes_hidden}.difference(passing)
        conditions = self._conditions()
        if passing and conditions:  # only a condition that the rows fail is widened, as that costs its index
            fixed = msgspec.structs.replace(self, **_WITHOUT_WHAT_VARIES)._conditions()
            query = f"SELECT {', '.join(one[0] for one in conditions)} FROM memories WHERE key IN ?"
            rows = tx.rows(query, (*(value for one in conditions for value in one[1:]), passing))
            for place, one in enumerate(conditions):
                if one not in fixed and not all(row[place] for row in rows):
                    conditions[place] = (f"({one[0]} OR key IN ?)", *one[1:], passing)
        return [*conditions, ("NOT (key IN ?)", list(failing))] if failing else conditions

    def _takes(self, record: Record) -> bool:
        """Whether a variant passes the conditions on all that a team's file can change."""
        is_learnt = record.author == "agent" and record.type in RULE_TYPES and CHECKED in record.details
        states = (
            (self.archived, record.archived),
            (self.expired, record.expires_at is not None and record.expires_at <= times.now()),
            (self.superseded, record.superseded_by is not None),
            (self.by_user, record.author == "user"),
            (self.from_user, record.author == "user" or is_learnt),
            (self.by_repository, record.author == "repository"),
            (self.is_decision or None, record.is_decision),
            (self.has_conflicts or None, CONFLICTS in record.details),
        )
        return (
            all(wanted in (None, state) for wanted, state in states)
            and (self.namespaces is None or record.ns in self.namespaces)
            and record.type != self.except_type
            and (not self.types or record.type in self.types)
            and all(tag.casefold() in map(str.casefold, record.tags) for tag in self.tags)
        )

    def _content_conditions(self) -> list[_Condition]:
        # Without statistics, SQLite prefers the index on namespaces to these better ones.
        is_by_name = self.ids is not None or self.keys is not None
        has_better_index = is_by_name or self.session_id or self.tags or self.agent_id or self.expired
        hint = "/*unindexed*/" if has_better_index else ""
        one_of: dict[str, Sequence[object] | None] = {
            f"{hint}ns": self.namespaces,
            "id": self.ids,
            "key": self.keys,
            "branch": self.branches,
            f"{hint}type": self.types or None,
        }
        conditions = [_among(column, values) for column, values in one_of.items() if values is not None]
        for tag in self.tags:
            conditions.append(("key IN (SELECT key FROM tags WHERE tag = ?)", tag.casefold()))
        if self.agent_id is not None:
            conditions.append(("agent_id = ?", self.agent_id))
        if self.session_id is not None:
            conditions.append(("session_id = ?", self.session_id))
        if self.turns is not None:
            conditions.append(("role IS NOT NULL" if self.turns else "role IS NULL",))
        if self.activity is not None:
            is_activity = "(type IN ? AND session_id IS NOT NULL AND role IS NULL)"
            conditions.append((is_activity if self.activity else f"NOT {is_activity}", ACTIVITY_TYPES))
        if self.branch is not None:
            conditions.append(("branch = ?", self.branch))
        if self.since is not None:
            conditions.append(("created_at >= ?", times.to_ms(self.since)))
        if self.until is not None:
            conditions.append(("created_at <= ?", times.to_ms(self.until)))
        return conditions

    def _author_conditions(self) -> list[_Condition]:
        """In a row of an older format the author is null: a repository's by its origin, or else no user's."""
        conditions: list[_Condition] = []
        if self.by_user is not None:
            conditions.append((f"coalesce(author, '') {'=' if self.by_user else '<>'} 'user'",))
        if self.from_user is not None:
            conditions.append((_FROM_USER if self.from_user else f"NOT {_FROM_USER}", RULE_TYPES))
        if self.speaker is not None:
            conditions.append(_said_by(self.speaker))
        if self.by_repository is not None:
            author = "coalesce(author, CASE WHEN origin IN ? THEN 'repository' ELSE '' END)"
            sign = "=" if self.by_repository else "<>"
            conditions.append((f"{author} {sign} 'repository'", authors.REPOSITORY_ORIGINS))
        for sign, person in (("=", self.person), ("<>", self.except_person)):
            if person is not None:
                conditions.append((f"coalesce(token_name, ?) {sign} ?", authors.OWNER, person))
        return conditions

    def _mark_conditions(self) -> list[_Condition]:
        conditions: list[_Condition] = []
        if self.except_type is not None:
            conditions.append(("type <> ?", self.except_type))
        if self.is_decision:
            is_tagged = "key IN (SELECT key FROM tags WHERE tag IN ?)"
            conditions.append((f"(type = 'decision' OR (type = 'atom' AND {is_tagged}))", DECISION_TAGS))
        if self.has_work:
            conditions.append(("json_extract(details, '$.has_work') IS NOT NULL",))
        if self.has_conflicts:
            conditions.append((f"json_extract(details, '$.{CONFLICTS}') IS NOT NULL",))
        if self.is_of_older_format:
            conditions.append(("author IS NULL",))
        if self.scripted is not None:
            mark = f"json_extract(details, '$.{SCRIPTED}')"
            conditions.append((f"{mark} IS NOT NULL" if self.scripted else f"{mark} IS NULL",))
        return conditions

    def _state_conditions(self, now_ms: int) -> list[_Condition]:
        conditions: list[_Condition] = []
        if self.archived is False:  # what `Record.is_planted` is kept, and never current
            is_of_a_session = "role IS NOT NULL OR (session_id IS NOT NULL AND type IN ?)"
            is_planted = f"coalesce(origin, '') = '{authors.TEAM}' AND ({is_of_a_session})"
            conditions.append((f"NOT ({is_planted})", (*ACTIVITY_TYPES, SESSION)))
        if self.pinned is not None:
            conditions.append((f"pinned = {int(bool(self.pinned))}",))  # a partial index needs a literal
        if self.archived is not None:
            conditions.append((f"archived = {int(bool(self.archived))}",))
        if self.superseded is not None:
            conditions.append(("superseded_by IS NOT NULL" if self.superseded else "superseded_by IS NULL",))
        if self.expired:
            conditions.append(("expires_at <= ?", now_ms))
        elif self.expired is not None:
            conditions.append(("(expires_at IS NULL OR expires_at > ?)", now_ms))
        return conditions


def _said_by(speaker: str) -> _Condition:
    if speaker.lower() == "user":  # in a transcript, a script or an agent may have had the user's role
        return ("(author = 'user' OR (role = 'user' AND (author IS NULL OR origin IS NULL)))",)
    if speaker.lower() in ("assistant", "agent"):
        return "(role = 'assistant' OR (session_id IS NOT NULL AND /*unindexed*/type IN ?))", (PLAN, REPORT)
    return "lower(speaker) = lower(?)", speaker


def _among(column: str, values: Sequence[object]) -> _Condition:
    if len(values) == 1:  # an equality lets the index give the order too
        return f"{column} = ?", values[0]
    return f"{column} IN ?", list(values)
