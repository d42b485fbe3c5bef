"""What became of the events or records that were offered to a store."""

from collections import Counter
from typing import NamedTuple

import msgspec

from trinitas import redaction
from trinitas.records import Record

MOST_FAILURES_KEPT = 10_000
MOST_PLACES_KEPT = 5


class LeftOut(NamedTuple):
    """Something in a file that is not stored on purpose."""

    reason: str
    """What it is, in the plural, and why it is left out."""
    number: int = 1


class Omissions(msgspec.Struct):
    """How much was left out for one reason."""

    count: int = 0
    places: list[str] = []
    """The first few files or lines."""


class Report(msgspec.Struct):
    """The counts of an import or a recording. `trinitas import --json` prints these fields."""

    added: int = 0
    updated: int = 0
    skipped: int = 0
    forgotten: int = 0
    """How many of the skipped records had been forgotten."""
    private: int = 0
    """How many of the skipped records were private or opted out, or may be made from such."""
    private_by_reason: Counter[str] = msgspec.field(default_factory=Counter)
    erased: int = 0
    """How many of those had been stored before, and were erased since they quote a private section."""
    unclaimed: int = 0
    """How many lessons, quotations and messages of an export were not taken as the user's own."""
    failed: int = 0
    failures: list[str] = []
    left_out: dict[str, Omissions] = {}
    """What the files hold that is not meant to be stored, by the reason."""
    namespaces: Counter[str] = msgspec.field(default_factory=Counter)
    """Where the added ones went."""
    types: Counter[str] = msgspec.field(default_factory=Counter)

    def add(self, other: "Report") -> None:
        """Add the counts of another report to these."""
        for name in self.__struct_fields__:
            mine, theirs = getattr(self, name), getattr(other, name)
            if name != "left_out":
                setattr(self, name, mine + (Counter(theirs) if isinstance(mine, Counter) else theirs))
        for reason, omissions in other.left_out.items():
            self.leave_out(next(iter(omissions.places), ""), LeftOut(reason, omissions.count))

    def count_added(self, record: Record) -> None:
        self.added += 1
        self.namespaces[record.ns] += 1
        self.types[record.type] += 1

    def count_forgotten(self) -> None:
        self.skipped += 1
        self.forgotten += 1

    def count_private(self, reason: str) -> None:
        self.private_by_reason[str(reason)] += 1
        self.skipped += 1
        self.private += 1

    def leave_out(self, where: str, item: LeftOut) -> None:
        if not item.number:
            return
        omissions = self.left_out.setdefault(item.reason, Omissions())
        omissions.count += item.number
        if len(omissions.places) < MOST_PLACES_KEPT and where not in omissions.places:
            omissions.places.append(where)

    def fail(self, where: str, cause: object) -> None:
        self.failed += 1
        if len(self.failures) < MOST_FAILURES_KEPT:
            self.failures.append(f"{where}: {redaction.redact(str(cause)[:500])}")
