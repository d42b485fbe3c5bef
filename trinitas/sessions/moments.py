"""What is worth saying when an agent opens a file, or when a command fails."""

import functools
from collections.abc import Collection

from trinitas.events import failures
from trinitas.memory.mirror_checks import Checker
from trinitas.mirrors import statuses
from trinitas.records import FIX, INSTRUCTION, TRAP, Record
from trinitas.search import markers
from trinitas.store import memories, namespaces
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

MOST_NOTES = 2
MOST_READ = 60


def about_file(
    tx: Transaction, checker: Checker, within: Namespaces, path: str, seen: Collection[str]
) -> list[Record]:
    """Return the unseen notes on a file: pinned ones, decisions and known traps first, then the newest."""
    keys = tx.keywords.curated_with([markers.of_file(path)], namespaces.numbers(tx, within), MOST_READ)
    found = memories.newest(tx, Filter(namespaces=within, keys=keys))
    names_it = functools.partial(markers.names_file, path=path, is_whole=True)
    naming = (checker.current(one) for one in found if one.id not in seen and names_it(one))
    notes = [
        one
        for one in statuses.in_force(filter(None, naming))
        if one.status not in markers.NO_LONGER_IN_FORCE and names_it(one)
    ]
    notes.sort(key=lambda one: one.type == INSTRUCTION)  # the hook may drop these
    notes.sort(key=lambda one: not (one.pinned or one.is_decision or one.type == TRAP))
    return notes[:MOST_NOTES]


def about_failure(tx: Transaction, within: Namespaces, lines: list[str]) -> list[Record]:
    """Return the notes that quote a failure's error, and what fixed it the last time."""
    numbers = namespaces.numbers(tx, within)
    errors = failures.signatures(lines)
    keys = {key for error in errors for key in tx.keywords.keys_with([markers.of_error(error)], numbers, 20)}
    known = memories.newest(tx, Filter(namespaces=within, keys=list(keys), types=(FIX,)))
    same = [fix for fix in known if _is_same_failure(errors, fix.details.get("errors") or [])]
    same.sort(key=lambda fix: -len(set(errors) & set(fix.details["errors"])))

    messages = [failures.normalised(line) for line in lines if failures.signature(line)]
    notes = memories.newest(tx, Filter(namespaces=within, types=(TRAP,)), 200)
    quoting = [note for note in notes if _quotes_any(note, messages)]
    return quoting[:1] + same[:1]


def _is_same_failure(now: list[str], then: list[str]) -> bool:
    """Return whether a failure has the first two errors of an earlier one. One may be a mere heading."""
    has_its_errors = bool(then) and set(then[:2]) <= set(now)
    return has_its_errors and (now[0] == then[0] or 2 * len(set(now) & set(then)) >= len(now))


def _quotes_any(note: Record, messages: list[str]) -> bool:
    text = failures.normalised(f"{note.title or ''} {note.content[:2000]}")
    # The start of a line is often the name of a program, which a note leaves out.
    return any(" ".join(words[-6:]) in text for words in map(str.split, messages) if len(words) >= 3)
