"""Mask the secrets that releases up to 0.2 missed.

The migration notes the last key of that time. Those memories are then masked where they lie, so nothing that
reads the store has to think of them. A rule may be wrong, so each keeps its original beside its history,
which is shown only while redaction is off. Then the automatic backups are purged of the same secrets.
"""

import time

from msgspec.structs import replace

from trinitas import redaction
from trinitas.events.event import Event
from trinitas.memory import writing
from trinitas.privacy.session_secrets import Follower
from trinitas.records import Record
from trinitas.settings import Settings
from trinitas.store import backups, history, memories, meta, runs
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter

MEMORIES_IN_A_STEP = 200


def mask_some(database: Database, settings: Settings, seconds: float) -> bool:
    """Mask old memories for about `seconds`. Return False if this process has more to mask."""
    deadline = time.monotonic() + seconds
    patience = min(seconds, settings.lock_timeout)
    while settings.redact_secrets and not settings.read_only and _mask_next(database, settings, patience):
        if time.monotonic() > deadline:
            return False
        database.yield_to_writers()
    return True


def shown(tx: Transaction, version: Record, settings: Settings) -> Record:
    """Return any version of a memory by today's rules, or as it was first stored if redaction is off."""
    if settings.redact_secrets:
        return writing.masked(version) if version.key <= meta.get(tx, meta.LAST_OLD_KEY) else version
    original = history.original(tx, version.key)
    if original is None or original.version != version.version:
        return version
    return replace(version, **{name: getattr(original, name) for name in writing.FREE_TEXT})


def current(tx: Transaction, record: Record, settings: Settings) -> Record:
    """As `shown`, for a memory's current version, which is masked where it lies."""
    return record if settings.redact_secrets else shown(tx, record, settings)


def _mask_next(database: Database, settings: Settings, lock_timeout: float) -> bool:
    """Take one step, and return whether there was one to take."""
    with database.read() as tx:
        last = meta.get(tx, meta.LAST_OLD_KEY)
        if not last or (done := meta.get(tx, meta.MASKED_THROUGH)) >= last:
            return False
        step = [one for one in memories.after_key(tx, done, MEMORIES_IN_A_STEP) if one.key <= last]
        changed = changes(tx, step, done, last)
    with database.write(durable=False, timeout=lock_timeout) as tx:
        if any(memories.by_keys(tx, [old.key]) != [old] for old, _ in changed):
            return True  # another process has come between, so look again
        for old, new in changed:
            overwrite(tx, old, new)
            history.keep_original(tx, old)
        for run in () if done else masked_runs(tx):
            runs.put(tx, run)
            tx.schedule_erasure()
        through = step[-1].key if step else last
        meta.put(tx, meta.MASKED_THROUGH, max(through, meta.get(tx, meta.MASKED_THROUGH)))
        if through == last:
            backups.request_purge(settings)
    return True


def changes(tx: Transaction, step: list[Record], done: int, last: int) -> list[tuple[Record, Record]]:
    """Pair those memories that have secrets with their masked forms. `step` follows the key `done`."""
    groups = [[one] for one in step if not one.session_id]
    for ns, session_id in {(one.ns, one.session_id) for one in step if one.session_id}:
        keys = memories.keys(tx, Filter.in_any_state([ns], session_id=session_id))
        if min(keys) > done:  # a session is masked whole, in the step that has its start
            groups.append(memories.by_keys_in_any_format(tx, [key for key in keys if key <= last]))
    return [(old, new) for group in groups for old, new in _masked(group) if new != old]


def overwrite(tx: Transaction, old: Record, new: Record) -> None:
    """Put a memory's masked form in its place."""
    has_no_author = memories.keys(tx, Filter.in_any_state(keys=[old.key], is_of_older_format=True))
    writing.overwrite(tx, old, writing.analysed(new))
    memories.clear_authors(tx, has_no_author)  # later corrections know an old memory by that


def masked_runs(tx: Transaction) -> list[runs.Run]:
    """The reviews and reasoning loops that have secrets in their work, findings or evidence, masked."""
    return [
        replace(run, state=state)
        for run in runs.find(tx, "review") + runs.find(tx, "reason")
        if (state := redaction.redact_json(run.state)) != run.state
    ]


def _masked(session: list[Record]) -> list[tuple[Record, Record]]:
    """Pair each memory of a session with its masked form. One may give away a secret in another."""
    session, follower = sorted(session, key=memories.position_of), Follower()
    events = [
        Event(one.id, one.role or "", one.content, "", one.type, details=one.details) for one in session
    ]
    for event in events:
        follower.hear(event)
    pairs = []
    for old, event in zip(session, map(follower.masked, events), strict=True):
        title = old.title and follower.masked_text(old.title)
        pairs.append(
            (old, writing.masked(replace(old, title=title, content=event.content, details=event.details)))
        )
    return pairs
