"""Put the versions of a shared memory in order. Every clone that has the same files gets the same order.

A version comes after those that its author had seen. Only between versions whose authors had not seen each
other's does the time decide, and there a supersession outlives an edit by somebody who had not heard of it.
"""

import itertools
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from trinitas.errors import Forbidden, InvalidInput
from trinitas.memory import validation, writing
from trinitas.memory.layers import LAYERS
from trinitas.memory.lessons import listing
from trinitas.memory.lookup import ELSEWHERE
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import ANSWER, COMMAND, COMMIT, COMPACTION, EDIT, FIX, QUOTATION, READ, SESSION, Record
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.sync.team.files import TeamFolder, Version

ORIGIN = "team"
_ONLY_IN_SESSIONS = ("turn", SESSION, READ, EDIT, COMMAND, COMMIT, ANSWER, COMPACTION, QUOTATION)


def read(
    folder: TeamFolder, id: str, names: Iterable[str], store: ScopedStore, failures: list[str]
) -> list[Version] | None:
    """Return a memory's versions, oldest first, or None if it was forgotten.

    A file that is refused is added to `failures`.
    """
    found = []
    for name in sorted(names):
        try:
            version = folder.read(id, name)
            if version is None:
                return None
            found.append(version._replace(record=_checked(version.record, store)))
        except (InvalidInput, Forbidden) as error:
            failures.append(f"{name}: {error}")
    ordered = _in_order(found)
    for before, after in itertools.pairwise(ordered):
        if not (after.record.superseded_by or after.reinstated):
            after.record.superseded_by = before.record.superseded_by
    return ordered


def is_of_a_session(record: Record) -> bool:
    """Return whether a memory tells what was said or done in a session. No file can vouch for that."""
    answers_failures = record.type == FIX and "errors" in record.details
    is_raw = record.is_turn or record.is_activity or record.speaker is not None
    return is_raw or answers_failures or record.type in _ONLY_IN_SESSIONS


def heads(versions: list[Version]) -> list[str]:
    """Return the names of the versions that no other follows."""
    followed = {name for version in versions for name in version.follows}
    return sorted(version.name for version in versions if version.name not in followed)


def as_shared(tx: Transaction, record: Record, settings: Settings) -> Record:
    """Return a record as it may go into git: masked, with no lesson's marks and no other namespace."""
    record = replace(record, details=listing.without_marks(record.details))
    if record.is_turn:  # another store cannot know who said it, so there it is only a text
        title = f"From a teammate's session ({record.role})"
        record = replace(record, type="conversation", title=title, role=None, speaker=None, session_id=None)
    successor = memories.by_id(tx, record.superseded_by) if record.superseded_by else None
    if successor is not None and successor.ns != record.ns:
        record = replace(record, superseded_by=ELSEWHERE)
    return writing.sanitized(record, replace(settings, redact_secrets=True))[0]


def _in_order(versions: list[Version]) -> list[Version]:
    """Sort from the end: the last is the latest of those that no other version follows, and so on."""
    left = sorted(versions, key=lambda version: (version.record.updated_at, version.state), reverse=True)
    followers = Counter(name for version in left for name in version.follows)
    newest_first = []
    while left:
        # Files that were written by hand may follow each other in a ring.
        place = next((place for place, version in enumerate(left) if not followers[version.name]), 0)
        newest_first.append(left.pop(place))
        followers.subtract(newest_first[-1].follows)
    return newest_first[::-1]


def _checked(given: Record, store: ScopedStore) -> Record:
    record = replace(given, ns=store.scope.ns, origin=ORIGIN, author="repository")
    if is_of_a_session(record):
        raise Forbidden("a team's file cannot supply a session's turns, activity or digest, or a quotation")
    validation.optional_name(record.branch, "branch")
    validation.optional_name(record.superseded_by, "superseded_by")
    with store.read() as tx:
        record = as_shared(tx, record, store.settings)
    if record.type in LAYERS:
        raise Forbidden(f"a team's file cannot write a memory of the type {record.type}")
    return record
