"""Keep an imported file from speaking for the user, until they say that it is theirs."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from trinitas import authors
from trinitas.events.event import Event
from trinitas.events.report import Report
from trinitas.exchange.items import ImportedRecord, Located
from trinitas.memory import writing
from trinitas.memory.lessons import listing
from trinitas.records import IMPORTED, QUOTATION, RULE_TYPES, Record
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.database import Transaction


def speaks_for_the_user(imported: ImportedRecord) -> bool:
    """Return whether a record claims to be the user's lesson, evidence for one, or message."""
    record = imported.record
    if record.is_turn:
        return record.author == "user"
    has_marks = isinstance(record.details, dict) and listing.without_marks(record.details) != record.details
    return has_marks or (record.author == "user" and str(record.type).lower() in (*RULE_TYPES, QUOTATION))


def disown(imported: ImportedRecord) -> None:
    """Make such a record mere data, in place."""
    record = imported.record
    if record.is_turn:
        record.author, record.details = "tool", record.details | {IMPORTED: True}
    else:
        record.author = authors.least(record.author, "agent")
        record.details = listing.without_marks(record.details)


def disowning_prompts(items: Iterable[Located], report: Report) -> Iterator[Located]:
    """Pass items on, with transcripts' prompts as mere data. `sessions/old_turns.py` can undo that."""
    for where, item in items:
        if isinstance(item, Event) and item.role == "user" and item.author in (None, "user"):
            item.author, item.details = "tool", item.details | {IMPORTED: True}
            report.unclaimed += 1
        yield where, item


def claim(tx: Transaction, given: Record, key: int | None, settings: Settings) -> None:
    """Undo `disown` on the stored copy of a record, unless that has changed since or is another person's."""
    old = memories.by_keys(tx, [key])[0] if key else memories.by_id(tx, given.id)
    if old is None or (old.version, old.content) != (given.version, given.content):
        return
    if authors.person_of(old) != authors.person_of(given):
        return
    if IMPORTED in old.details or not old.is_turn:
        details = {name: value for name, value in (old.details | given.details).items() if name != IMPORTED}
        writing.overwrite(
            tx, old, writing.prepare(replace(old, author=given.author, details=details), settings)
        )
