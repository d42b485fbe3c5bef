"""Say who a memory is from, in a few words, unless it is the reader's own.

Results have those words in `by`. They come only from fields that no caller can set, and a `speaker` can only
follow them. Whose memories count as the reader's own is set once for each call, with `reading_as`.
"""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from trinitas import authors
from trinitas.records import CHECKED, CONFLICTS, IMPORTED, RULE_TYPES, SESSION, SHARED_BY, Record
from trinitas.store import minds

REPOSITORY = "repository"
TEAMMATE = "teammate"
LONGEST_NAME = 40
_A_MACHINE = {"by": "one of the owner's machines"}

_reader: ContextVar[str] = ContextVar("reader", default=authors.OWNER)


@contextlib.contextmanager
def reading_as(caller: authors.Writer) -> Iterator[None]:
    """Make results for this caller, in this thread alone. Outside such a block, they are for the owner."""
    former = _reader.set(authors.person_of(caller))
    try:
        yield
    finally:
        _reader.reset(former)


def of(record: Record) -> str | None:
    """Return who a memory is from, such as "agent" or "teammate alice". None is for the reader's words."""
    if record.author == "repository":
        name = record.details.get(SHARED_BY) if record.type in RULE_TYPES else None
        return f"{REPOSITORY}, which says it is {_plain(str(name))}'s" if name else REPOSITORY
    writer = _writer_of(record)
    person = authors.person_of(record)
    teammate = f"{TEAMMATE} {_plain(person.removeprefix(authors.PERSON_PREFIX))}"
    if _is_learnt(record):  # it keeps a byline, since its title and tags are not held against the quotation
        return f"{'user' if person == _reader.get() else teammate}, as an agent put it"
    if person != _reader.get():
        writer = teammate if writer == "user" else f"{teammate}'s {writer}"
    if writer == "user":
        return None
    return f"{writer} as {_plain(voice)}" if (voice := _voice_of(record)) else writer


def for_a_person(record: Record) -> str:
    """Return whose words a memory has, as the viewer says it: "you", "your agent", "Ann" or "a file"."""
    if record.author == "repository":
        name = record.details.get(SHARED_BY)
        sources = {authors.TEAM: "a teammate", "git": "a commit"}
        return _others_name(str(name)) if name else sources.get(str(record.origin), "a file")
    writer, person = _writer_of(record), authors.person_of(record)
    if writer == "file":
        return "a file"
    if writer == "import" or _is_imported(record):
        return "an import"
    writer = "user" if _is_learnt(record) else "agent" if writer == "assistant" else writer
    name, whose = ("you", "your") if person == _reader.get() else (name_of(person), f"{name_of(person)}'s")
    writer = name if writer == "user" else f"{whose} {writer}"
    return f"{writer} as {_plain(voice)}" if (voice := _voice_of(record)) else writer


def name_of(person: str) -> str:
    """Return what to call a person or a token."""
    name = person.removeprefix(authors.PERSON_PREFIX)
    return "the owner" if person == authors.OWNER else _others_name(name)


def field(record: Record) -> dict[str, str]:
    """Return `by` as a field of a result, or nothing for the reader's words."""
    by = of(record)
    return {"by": by} if by else {}


def for_export(record: Record) -> dict[str, str]:
    """Return a `token_name` for the owner's memory in another's export, so that it cannot pass for theirs."""
    is_the_owners = authors.person_of(record) == authors.OWNER != _reader.get()
    return {"token_name": "server owner"} if is_the_owners else {}


def without_machine_names(details: dict[str, Any]) -> dict[str, Any]:
    """Return `details` for the reader. Only the owner is told which of their machines had a conflict."""
    rivals = details.get(CONFLICTS)
    if _reader.get() == authors.OWNER or not isinstance(rivals, list):
        return details
    return details | {CONFLICTS: list(map(_unnamed, rivals))}


def _unnamed(rival: Any) -> Any:
    if not isinstance(rival, dict) or rival.get("road") != "machines":  # an import may have put anything here
        return rival
    winner = rival.get("lost_to")
    return rival | _A_MACHINE | {"lost_to": winner | _A_MACHINE if isinstance(winner, dict) else None}


def _writer_of(record: Record) -> str:
    if record.is_scripted:
        return "script" if record.role == "user" else "scripted agent"
    if IMPORTED in record.details:
        return "import"
    if record.author == "tool" and record.origin in authors.FILE_ORIGINS and not record.is_turn:
        return "file"
    return "assistant" if record.role == "assistant" and not record.speaker else record.author


def _is_learnt(record: Record) -> bool:
    """Return whether a memory is a lesson that an agent worded from what its person said."""
    return record.type in RULE_TYPES and _writer_of(record) == "agent" and CHECKED in record.details


def _is_imported(record: Record) -> bool:
    """Return whether a note is from another program's data, which does not say who wrote it."""
    is_of_a_session = record.is_turn or record.is_activity or record.type == SESSION
    return record.origin not in (None, minds.NOTE) and record.author != "user" and not is_of_a_session


def _voice_of(record: Record) -> str | None:
    """Return whom a turn is said to be from, if that is not who wrote it down."""
    is_reported = record.role == "user" and record.author != "user" and not record.is_scripted
    return record.speaker or ("user" if is_reported else None)


def _others_name(name: str) -> str:
    """Return a name that somebody chose, such that it cannot pass for the reader or their agent."""
    name = _plain(name)
    return f'a teammate called "{name}"' if re.match(r"(?i)(your?|the owner)\b", name) else name


def _plain(name: str) -> str:
    """Return a name that cannot close the brackets around a label."""
    return " ".join(re.sub(r"[\[\]()]", " ", name[:LONGEST_NAME]).split())
