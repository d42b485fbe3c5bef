"""Keep an export from speaking for the user, until they say that it is theirs."""

from msgspec.structs import replace

from trinitas import authors
from trinitas.exchange.items import ImportedRecord
from trinitas.memory import writing
from trinitas.memory.lessons import listing
from trinitas.records import QUOTATION, RULE_TYPES
from trinitas.settings import Settings
from trinitas.store import distilled, memories
from trinitas.store.database import Transaction


def speaks_for_the_user(imported: ImportedRecord) -> bool:
    """Return whether a record claims to be the user's lesson, evidence for one, or unread message."""
    record = imported.record
    if record.is_turn:
        return imported.has_own_id and record.author == "user" and not imported.is_distilled
    has_marks = isinstance(record.details, dict) and listing.without_marks(record.details) != record.details
    return has_marks or (record.author == "user" and str(record.type).lower() in (*RULE_TYPES, QUOTATION))


def disown(imported: ImportedRecord) -> None:
    """Make such a record mere data, in place."""
    record = imported.record
    if record.is_turn:
        imported.is_distilled = True
    else:
        record.author = authors.least(record.author, "agent")
        record.details = listing.without_marks(record.details)


def claim(tx: Transaction, imported: ImportedRecord, settings: Settings) -> None:
    """Undo `disown` on the stored copy of a record, unless that has changed since or is another person's."""
    given, old = imported.record, memories.by_id(tx, imported.record.id)
    if old is None or (old.version, old.content) != (given.version, given.content):
        return
    if authors.person_of(old) != authors.person_of(given):
        return
    if old.is_turn:
        distilled.unmark(tx, [old.key])
    else:
        new = replace(old, author=given.author, details=old.details | given.details)
        writing.overwrite(tx, old, writing.prepare(new, settings))
