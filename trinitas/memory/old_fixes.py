"""Judge again the fixes and commands that releases up to 0.2 stored.

Those took an exit status of 0 for a pass, even after a pipe. The command lines show where that was a guess.
Nothing is deleted: `learn` reads the output in the transcripts, and brings back what that proves.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from trinitas.events import checks, outcomes
from trinitas.memory import writing
from trinitas.records import COMMAND, FIX, Record
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import links, memories, meta
from trinitas.store.database import NO_LIMIT, Database, Transaction
from trinitas.store.filters import Filter

LOCK_TIMEOUT_SECONDS = 0.05
COMMANDS_IN_A_WRITE = 100
KEYS_LOOKED_AT_AGAIN = 2000
"""Each process looks for old fixes. So progress is noted even if there are none, but not at every start."""
_MARK_OF_TODAYS = {FIX: "is_proven", COMMAND: "folders"}
"""The key in `details` that the older releases did not write."""


def archive_unproven(database: Database) -> None:
    """Archive each old fix whose check is not known to have passed."""
    _judge_next(database, FIX, NO_LIMIT)


def correct_some_commands(database: Database) -> bool:
    """Take the status "passed" from the next few old commands that hid it. Return True once all are done."""
    return not _judge_next(database, COMMAND, COMMANDS_IN_A_WRITE)


def set_outcomes(
    tx: Transaction, found: Mapping[int, tuple[str | None, dict[str, Any]]], settings: Settings
) -> None:
    """Give old commands, by their keys, the status and details that a transcript shows."""
    for old in memories.by_keys(tx, list(found)):
        status, details = found[old.key]
        steps = {name: details.get(name) for name in ("folders", "proven")}
        _rewrite(
            tx, old, writing.sanitized(replace(old, status=status, details=old.details | steps), settings)[0]
        )
    derived = [fix for key in found for fix in links.sources_of(tx, key, links.DERIVED_FROM)]
    for fix in memories.newest(tx, Filter(keys=derived, types=(FIX,))) if derived else ():
        if fix.version == 1:
            _rewrite(tx, fix, _judged_fix(tx, fix))


def _rewrite(tx: Transaction, old: Record, new: Record) -> None:
    if new != old:
        memories.update(tx, new)
    if (new.status, new.archived) != (old.status, old.archived):
        indexing.refresh(tx, [new])


def _judge_next(database: Database, type: str, limit: int) -> bool:
    """Judge the old memories of a type that have not been yet, and return whether there were any."""
    progress = f"{type}_judged_through"
    with database.read() as tx:
        through, last = meta.get(tx, progress), max(memories.keys_before(tx, NO_LIMIT, 1), default=0)
        keys = memories.activity_without(tx, type, _MARK_OF_TODAYS[type], through, limit)
    if keys or last - through > 2 * KEYS_LOOKED_AT_AGAIN:
        with database.write(durable=False, timeout=LOCK_TIMEOUT_SECONDS) as tx:
            for old in memories.by_keys(tx, keys):
                _rewrite(tx, old, _judged_fix(tx, old) if type == FIX else _judged_command(old))
            meta.put(tx, progress, keys[-1] if keys else last - KEYS_LOOKED_AT_AGAIN)
    return bool(keys)


def _judged_fix(tx: Transaction, fix: Record) -> Record:
    made_from = memories.by_keys(tx, links.targets_of(tx, [fix.key], links.DERIVED_FROM))
    made_from.sort(key=memories.position_of)
    if not made_from or made_from[0].type != COMMAND:  # nothing is left to judge it by
        return fix
    failure, *later = made_from
    is_proven = failure.status == outcomes.FAILED and checks.find_pass(failure, later) is not None
    return fix if is_proven else replace(fix, archived=True)


def _judged_command(command: Record) -> Record:
    if command.status != outcomes.PASSED:
        return command
    return replace(command, status=outcomes.of_run(checks.command_line(command), "", failed=False).status)
