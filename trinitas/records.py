"""The objects that `Memory` returns."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self, cast

import msgspec

from trinitas import authors, times
from trinitas.authors import Author
from trinitas.errors import InvalidInput

Mode = Literal["hybrid", "keyword", "vector"]
Detail = Literal["full", "brief"]
Role = Literal["user", "assistant", "system", "tool"]
HandoffStatus = Literal["in_progress", "blocked", "needs_review", "done", "assigned"]

SESSION = "session"
"""The type of a session's digest."""
INSTRUCTION = "instruction"
"""The type of a section of a file such as `CLAUDE.md`."""

# What an agent did in a session, besides talk. `docs/learning.md` describes each.
READ, EDIT, COMMAND, FIX, COMMIT = "read", "edit", "command", "fix", "commit"
PLAN, ANSWER, COMPACTION, REPORT = "plan", "answer", "compaction", "report"
ACTIVITY_TYPES = (READ, EDIT, COMMAND, FIX, COMMIT, PLAN, ANSWER, COMPACTION, REPORT)

TRAP = "error"
"""The type of a note on something that goes wrong."""
RULE = "rule"
RULE_TYPES = ("preference", RULE, "feedback")
"""The types of lessons. Those that are learnt have `RULE`."""
QUOTATION = "quotation"
"""The type of some words of the user's that support a lesson."""

DECISION_TAGS = ("decision", "rejected", "deferred")
"""An atom of one of these kinds has it as its tag."""
STATE = "state"
"""The tag of the atom that says where a branch's work stands. Like a digest, it is soon out of date."""

SCRIPTED = "scripted"
"""The key in `details` that marks what came of a one-shot run, which no person took part in."""
IMPORTED = "imported"
"""The key in `details` that marks a prompt from a file which the user has not said to be theirs."""
CHECKED = "checked"
"""In a lesson's `details`: code has held this wording against a quotation. A new text takes it away."""
SHARED_BY = "shared_by"
"""The key in `details` for the person whose words they are, as a team's files claim."""
CONFLICTS = "conflicts"
"""The key in `details` for the values that a sync could not merge. `memory/conflicts.py` reads them."""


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
    author: Author = cast(Author, None)
    """Who it is from. A record that names nobody, as in older stores and exports, gets `default_author`."""
    version: int = 1
    key: int = 0

    def __post_init__(self) -> None:
        self.author = self.author or self.default_author()

    def default_author(self, writer: Author | None = None) -> Author:
        """Who a record of this kind is from, if `writer` stores it. None is a writer that is not known."""
        if self.origin in authors.REPOSITORY_ORIGINS:
            return "repository"
        if self.origin in authors.FILE_ORIGINS:
            return "tool"
        if self.role == "user":  # only a transcript's reader gives a turn an origin
            return writer or ("user" if self.origin else "agent")
        if self.role in ("system", "tool") or (self.is_activity and self.type in (COMMAND, FIX)):
            return "tool"
        if self.is_of_a_session:
            return "agent"
        return writer or "agent"

    @classmethod
    def of(cls, record: "Record", **more: Any) -> Self:
        """Copy a record into this subclass, adding the fields in `more`."""
        return cls(**msgspec.structs.asdict(record), **more)

    @property
    def is_turn(self) -> bool:
        """Whether it is a turn of a conversation."""
        return self.role is not None

    @property
    def is_activity(self) -> bool:
        """Whether it records what an agent did in a session. A captured "plan" or "fix" does not."""
        return self.type in ACTIVITY_TYPES and self.session_id is not None and self.role is None

    @property
    def is_of_a_session(self) -> bool:
        """Whether it is a session's turn, activity or digest."""
        return self.is_turn or self.is_activity or (self.type == SESSION and bool(self.session_id))

    @property
    def is_scripted(self) -> bool:
        """Whether it is from a one-shot run."""
        return SCRIPTED in self.details

    @property
    def is_rule(self) -> bool:
        """Whether it is meant to hold in every session."""
        return self.pinned or self.type in (*RULE_TYPES, "persona")

    @property
    def is_decision(self) -> bool:
        """Whether it says what was decided, rejected or put off."""
        return self.type == "decision" or (
            self.type == "atom" and any(one in DECISION_TAGS for one in self.tags)
        )

    @property
    def is_state(self) -> bool:
        """Whether it says where some work stood: a session's digest, or a branch's distilled state."""
        return self.type == SESSION or (self.type == "atom" and STATE in self.tags)

    @property
    def is_planted(self) -> bool:
        """Whether a repository's shared files gave it as part of a session, as earlier releases let them."""
        return self.origin == authors.TEAM and self.is_of_a_session

    @property
    def is_curated(self) -> bool:
        """Whether someone chose to keep it, as opposed to a raw record of talk or work."""
        is_raw = self.is_turn or self.is_activity or self.type == "conversation"
        return not (is_raw or self.is_state or self.origin == "git")


class Marked(Record, kw_only=True):
    """A memory as it is recalled, with the reasons to doubt it. `docs/learning.md` describes each."""

    stale: str | None = None
    """Which code that it names is gone."""
    moved: str | None = None
    """Where code that it names is now."""
    unmerged: str | None = None
    """Which branch, commit or worktree it is from, if that work has not reached the checkout."""
    merged: str | None = None
    """Set on a session's digest or a branch's state, if that branch is known to have reached the checkout."""
    unchecked: str | None = None
    """Why it could not be compared with its code or its file."""
    newer: str | None = None
    """The id of a later memory that was judged to correct it."""
    later_notes: list[dict[str, Any]] = []
    """The starts of later notes on its subject. Nobody has judged whether they correct it."""
    anchor: dict[str, Any] | None = None
    """What a client on another machine needs to check it."""

    @property
    def is_doubtful(self) -> bool:
        """Whether its code is gone, or its branch has not reached the checkout."""
        return bool(self.stale or self.unmerged)


class Concern(msgspec.Struct):
    """A note that needs a look. `other` is a later note that corrects or repeats it."""

    kind: Literal["stale", "conflicting", "duplicate"]
    memory: Marked
    other: Marked | None = None

    @property
    def is_unchecked(self) -> bool:
        """Whether it may be stale, which only a client that has the code can tell."""
        return self.kind == "stale" and not self.memory.stale


class Hit(Marked, kw_only=True):
    """A memory that a search found. `passage` is the start and end of its best part in `content`."""

    score: float
    why: str
    passage: tuple[int, int]
    similarity: float | None = None
    """Of the passage to the query: 0 for an unrelated text, 1 for a good answer, and None with no model."""
    coverage: float = 0
    """The share of the query's terms that the passage has, with rare terms counting for more."""
    rarity: float = 0
    """The sum of those terms' weights. A term that no other memory has weighs 1."""
    specifics: int = 0
    """How many of those terms are names from code, numbers or quoted phrases."""
    excerpt: tuple[int, int] | None = None
    """Set if `content` is only the passage: its offset, and the length of the whole."""
    further: list[tuple[int, str]] = []
    """In a brief search, the offset and the text of the memory's other passages that match."""

    @property
    def text(self) -> str:
        """The text of its passage."""
        return self.content[slice(*self.passage)]

    @property
    def pieces(self) -> list[tuple[int, str]]:
        """The offset and the text of all its passages, in the memory's order."""
        return sorted(
            [(self.passage[0] + (self.excerpt[0] if self.excerpt else 0), self.text), *self.further]
        )

    def cut(self, longest: int) -> "Hit":
        """Return it with only its passage, if its memory is longer than a caller can use."""
        if len(self.content) <= longest:
            return self
        start, end = self.passage
        text, excerpt = self.content[start:end], (start, len(self.content))
        return msgspec.structs.replace(self, content=text, passage=(0, len(text)), excerpt=excerpt)


class PromptHits(msgspec.Struct):
    """The hits for a prompt, best first. Notes are apart, so that a mass of turns cannot crowd them out."""

    notes: list[Hit]
    work: list[Hit]
    named: list[Hit]
    """What the prompt's hashes and ids name."""


class Results(list[Hit]):
    """Hits, best first. `mode` is the search that actually ran, and `note` explains any fallback."""

    def __init__(self, hits: Iterable[Hit], mode: Mode, note: str | None = None) -> None:
        super().__init__(hits)
        self.mode = mode
        self.note = note


class Task(Record, kw_only=True):
    """A task with its notes. `details["history"]` has each status that it went through."""

    notes: list[Record]


class Ongoing(Record, kw_only=True):
    """A session's digest in a timeline of only a part of that session. It is dated by that part's end."""

    ended_at: datetime


class Page(list[Record]):
    """A page of memories, newest first. The cursor is a point in time, so new writes cannot shift it."""

    def __init__(self, records: Iterable[Record], has_more: bool, note: str | None = None) -> None:
        super().__init__(records)
        self.has_more = has_more
        self.note = note

    @property
    def cursor(self) -> str | None:
        """The cursor for the next page, or None if this is the last."""
        return f"{times.to_ms(self[-1].created_at)}_{self[-1].key}" if self.has_more else None

    @staticmethod
    def position(cursor: str | None) -> tuple[int, int] | None:
        """Decode a cursor into a creation time in milliseconds and a key."""
        if not cursor:
            return None
        parts = re.fullmatch(r"(-?\d{1,16})_(\d{1,16})", cursor)
        if not parts:
            raise InvalidInput("cursor is not one that a list gave. Pass the last nextCursor, or none.")
        return int(parts[1]), int(parts[2])


class Recalled(list[Record]):
    """The memories that fit the token budget.

    `left_out` has those that were too long. `next_offset` is set if more follow.
    """

    def __init__(
        self, records: Iterable[Record], left_out: list[Record], next_offset: int | None, note: str | None
    ) -> None:
        super().__init__(records)
        self.left_out = left_out
        self.next_offset = next_offset
        self.note = note
        self.truncated = bool(left_out or next_offset)


class Saved(msgspec.Struct, kw_only=True):
    """The result of storing a memory. If it is a `duplicate`, `id` is that of the existing one."""

    id: str
    duplicate: bool = False
    redacted: bool = False
    similar: list[Record] = []
    """Similar current memories, which the new one may have made out of date."""
    conflicts: list[Record] = []
    """For a `duplicate`, the current memories that it was judged to contradict."""
    part: str | None = None
    """The folder of a monorepo that it is for, or None for the whole project."""


class Forgotten(msgspec.Struct, kw_only=True):
    """The result of erasing memories, or of counting those that would be erased."""

    removed: int
    matched: int
    erased: bool = False
    """False while old bytes may remain in the database's files, as `obstacle` explains."""
    obstacle: str | None = None
    backups: list[str] = []
    """The backups that still hold the text."""
    purged: list[str] = []
    """The backups that it was erased from."""
    sample: list[Record] = []
    earlier: list[Record] = []
    """Memories that these had superseded. They stay until they are forgotten themselves."""
    repeats: list[Record] = []
    """Some of the matched memories that go because they repeat the others, or may do so."""
    runs: list[str] = []
    """The ids of the unfinished reviews and reasoning runs that go too."""
    also_in: list[Record] = []
    """Memories that share phrases or a rare word with them. They stay until they are forgotten themselves."""
    lost_digests: list[tuple[str, str]] = []
    """The namespace and id of each session whose digest went. `digests.rewrite` makes new ones."""


class Link(msgspec.Struct):
    """A link between two memories, seen from one of them."""

    id: str
    """The id of the memory at the other end."""
    relation: str
    direction: Literal["out", "in"]
    title: str


class Stats(msgspec.Struct, kw_only=True):
    """The totals of a store, or of some of its namespaces."""

    total: int
    archived: int
    superseded: int
    expired: int
    pinned: int
    sessions: int
    types: dict[str, int]
    tags: dict[str, int]
    namespaces: dict[str, int]
    agents: dict[str, int]
    first_at: datetime | None
    last_at: datetime | None
    content_bytes: int
    file_bytes: int | None = None
    """None if the caller may see only part of the store."""


class SessionStats(msgspec.Struct, kw_only=True):
    """The totals of one conversation."""

    session_id: str
    turn_count: int
    roles: dict[str, int]
    first_at: datetime | None
    last_at: datetime | None
    review_count: int
