"""`Lesson`, and finding the lessons of some namespaces."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from trinitas import authors
from trinitas.errors import InvalidInput
from trinitas.memory.lessons import triggers
from trinitas.memory.lessons.triggers import Trigger
from trinitas.records import CHECKED, RULE, RULE_TYPES, SHARED_BY, Record
from trinitas.store import memories, quotations
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST = 1000
"""The newest so many lessons are looked at."""

# Keys in a lesson's `details`.
PART = "part"
"""The folder that it holds in, from the project's root. Without it, the lesson holds in the whole project."""
ENFORCED = "enforced"
"""Set when the user has made it a check."""
SHARED = "shared"
"""True when the user has said that their team may have it, and False when they have taken that back."""
RETIRED = "retired"
"""Set when it was archived because the user's later words took it back, and not by their own hand."""
PROMOTED = "promoted"
"""The instruction `file` that this wording was copied to, and the time `at` which that was done."""
KEPT_BY_AN_EDIT = (triggers.WHEN, PART, ENFORCED, SHARED)
MARKS = (CHECKED, ENFORCED, SHARED, RETIRED, PROMOTED, SHARED_BY)
"""The keys that record what happened in this store. No file from elsewhere can set them."""


class Lesson(NamedTuple):
    """A rule, with a tally of its evidence."""

    record: Record
    sessions: int = 0
    """How many sessions the user said it in."""
    last_said: datetime | None = None

    @property
    def trigger(self) -> Trigger:
        return triggers.in_details(self.record.details)

    @property
    def part(self) -> str | None:
        part = self.record.details.get(PART)
        return part if isinstance(part, str) else None

    @property
    def promoted_to(self) -> str | None:
        mark = self.record.details.get(PROMOTED)
        return str(mark.get("file")) if isinstance(mark, dict) else None

    def is_asked_for_by(self, reader: authors.Writer) -> bool:
        """Return whether it is known to be this person's wish: they wrote it, or it quotes them.

        A rule that an agent has only noted is not, since a web page or a file may have told it to.
        """
        is_quoted = self.sessions > 0 and CHECKED in self.record.details
        return authors.is_own(self.record, reader) and (self.record.author == "user" or is_quoted)


def find(tx: Transaction, among: Filter) -> list[Lesson]:
    """Return the lessons that pass a filter: the most repeated first, and of equals the latest."""
    found = of(tx, memories.newest(tx, replace(among, types=RULE_TYPES), MOST))
    return sorted(found, key=lambda one: (one.sessions, one.last_said or one.record.created_at), reverse=True)


def of(tx: Transaction, rules: Sequence[Record]) -> list[Lesson]:
    """Return these rules with their tallies."""
    tallies = quotations.tallies(tx, [rule.key for rule in rules]) if rules else {}
    return [Lesson(rule, *tallies.get(rule.key, (0, None))) for rule in rules]


def without_marks(details: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in details.items() if key not in MARKS}


def with_when(type: str, details: dict[str, Any], when: object) -> tuple[str, dict[str, Any]]:
    """Return the type and `details` of a memory that is given a `when`. That makes a plain note a rule."""
    trigger = triggers.parse(when)
    if trigger != triggers.ALWAYS and str(type).lower() not in RULE_TYPES:
        if type != "note":
            raise InvalidInput(f'when is for rules. Leave it out, or set type to "{RULE}".')
        type = RULE
    return type, triggers.set_in(details, trigger)
