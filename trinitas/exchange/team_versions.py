"""Settle which version of a shared memory counts. Every clone that has the same files comes to the same one.

The latest edit wins, and the others go to the history. Forgetting beats any edit, and a supersession beats an
edit by somebody who had not heard of it.
"""

import itertools
from collections.abc import Iterable
from datetime import datetime
from typing import get_args

from msgspec.structs import replace

from trinitas.errors import Forbidden, InvalidInput
from trinitas.exchange.team_files import SHARED_FIELDS, TeamFolder, Version, state_of
from trinitas.memory import checks, writing
from trinitas.memory.layers import LAYERS
from trinitas.memory.lookup import ELSEWHERE
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record, Role
from trinitas.settings import Settings
from trinitas.store import history, memories
from trinitas.store.database import Transaction

ORIGIN = "team"


def as_shared(tx: Transaction, record: Record, settings: Settings) -> Record:
    """What goes into git is masked even where the store's own redaction is off, and names no other
    namespace."""
    record = replace(record, superseded_by=ELSEWHERE) if _leads_out(tx, record) else record
    return writing.sanitized(record, replace(settings, redact_secrets=True))[0]


def _leads_out(tx: Transaction, record: Record) -> bool:
    successor = memories.by_id(tx, record.superseded_by) if record.superseded_by else None
    return successor is not None and successor.ns != record.ns


def read(
    folder: TeamFolder, id: str, names: Iterable[str], store: ScopedStore, failures: list[str]
) -> list[Version] | None:
    """Oldest first, or None if the memory was forgotten. A file that is refused is added to `failures`."""
    versions = []
    for name in sorted(names):
        try:
            if (version := folder.read(id, name)) is None:
                return None
            versions.append(version._replace(record=_admitted(version.record, store)))
        except (InvalidInput, Forbidden) as error:
            failures.append(f"{name}: {error}")
    versions.sort(key=lambda version: (version.record.updated_at, version.state))
    for before, after in itertools.pairwise(versions):
        if not (after.record.superseded_by or after.reinstated):
            after.record.superseded_by = before.record.superseded_by
    return versions


def _admitted(given: Record, store: ScopedStore) -> Record:
    record = replace(given, ns=store.scope.ns, origin=ORIGIN)
    checks.optional_name(record.branch, "branch")
    checks.optional_name(record.superseded_by, "superseded_by")
    with store.read() as tx:
        record = as_shared(tx, record, store.settings)
    if record.type in LAYERS:
        raise Forbidden(f"a team's file cannot write a memory of the type {record.type}")
    if record.is_turn and not (record.role in get_args(Role) and record.session_id):
        raise InvalidInput("a turn needs a session_id and a known role")
    return record


def adopt(tx: Transaction, versions: list[Version], settings: Settings) -> Record:
    *earlier, latest = (version.record for version in versions)
    new = writing.insert(tx, writing.prepare(replace(latest, version=len(versions)), settings))
    _keep(tx, earlier, new.key, 1)
    return new


def merge(tx: Transaction, mine: Record, versions: list[Version], settings: Settings) -> bool:
    """Whether the memory changed. The store's own edits that are not in the files yet take part too."""
    theirs = [version.record for version in versions]
    latest, (edited_at, is_reinstated) = theirs[-1], last_change(tx, mine)
    new = replace(mine, superseded_by=mine.superseded_by or (None if is_reinstated else latest.superseded_by))
    state = state_of(as_shared(tx, new, settings))
    if state != state_of(latest) and (latest.updated_at, state_of(latest)) > (edited_at, state):
        new = replace(
            mine, **{name: getattr(latest, name) for name in (*SHARED_FIELDS, "updated_at", "origin")}
        )
        new.superseded_by = latest.superseded_by or (None if versions[-1].reinstated else mine.superseded_by)
        theirs.pop()

    had = {state, *map(state_of, history.versions(tx, mine.key, mine.version))}
    losers = [one for one in theirs if state_of(one) not in had]
    if new != mine:
        losers.insert(0, mine)
    if losers:
        _keep(tx, losers, mine.key, mine.version)
        draft = writing.prepare(replace(new, version=mine.version + len(losers)), settings)
        writing.retire_distilled(tx, mine, writing.overwrite(tx, mine, draft), settings)
    return new != mine


def last_change(tx: Transaction, record: Record) -> tuple[datetime, bool]:
    """When what the team sees of it last changed, which a pin does not; and whether it was made current
    again."""
    former, state = list(history.versions(tx, record.key, record.version)), state_of(record)
    alike = [record, *itertools.takewhile(lambda old: state_of(old) == state, former)]
    return alike[-1].updated_at, not record.superseded_by and any(old.superseded_by for old in former)


def _keep(tx: Transaction, records: list[Record], key: int, first_version: int) -> None:
    for version, old in enumerate(records, first_version):
        history.add(tx, replace(old, key=key, version=version))
