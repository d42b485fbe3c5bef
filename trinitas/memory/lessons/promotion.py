"""Copy lessons into an instruction file such as `AGENTS.md`, and leave the rest of that file as it is."""

import difflib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trinitas import redaction, times
from trinitas.errors import Conflict, InvalidInput
from trinitas.memory import writing
from trinitas.memory.lessons import listing
from trinitas.memory.lessons.listing import Lesson
from trinitas.memory.scope import is_everywhere
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import memories
from trinitas.store.filters import Filter

FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
HEADING = "## Lessons"
LEAST_SESSIONS = 2
_MOMENTS = {
    "file": "for `{}`",
    "command": "when running `{}`",
    "topic": "on {}",
    "finish": "before finishing",
}
_CODECS_BY_MARK = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


class Proposal(NamedTuple):
    """A change to a file that has not been made. `lessons` are those that it adds."""

    file: Path
    lessons: list[Lesson]
    before: bytes
    after: bytes
    diff: str


def repeated(store: ScopedStore) -> list[Lesson]:
    """Return the user's own lessons of this project that they have said in several sessions."""
    with store.read() as tx:
        found = [] if is_everywhere(store.scope.ns) else listing.find(tx, Filter(namespaces=[store.scope.ns]))
    return [one for one in found if one.sessions >= LEAST_SESSIONS and one.is_asked_for_by(store.scope)]


def propose(store: ScopedStore, lessons: Sequence[Lesson], file: Path | None) -> Proposal:
    """Work out how to add the lessons that a file lacks. The default is the project's instruction file."""
    if file is None:
        if store.scope.project is None:
            raise InvalidInput("This folder is in no project. Name the file with --file.")
        candidates = [store.scope.project.root / name for name in FILES]
        file = next(filter(Path.exists, candidates), candidates[0])
    before = file.read_bytes() if file.exists() else b""
    codec = _CODECS_BY_MARK.get(before[:2]) or json.detect_encoding(before).removesuffix("-sig")
    try:
        text = before.decode(codec)
    except UnicodeDecodeError:  # some older code page, with which only ASCII is sure to agree
        text, codec = before.decode("ascii", "surrogateescape"), "ascii"
    old = text.splitlines(keepends=True)
    present = {line.strip() for line in old}
    adding = {line: one for one in lessons if (line := _line_for(one)) not in present}
    new = _with_lines(old, list(adding), "\r\n" if "\r\n" in text else "\n") if adding else old
    try:
        after = "".join(new).encode(codec, "surrogateescape")
    except UnicodeEncodeError:
        raise InvalidInput(f"{file} is not UTF-8, and a lesson is not ASCII. Save it as UTF-8.") from None
    name = os.path.realpath(file)  # so that the user sees where a link leads
    diff = difflib.unified_diff(text.splitlines(), "".join(new).splitlines(), name, name, lineterm="")
    shown = "\n".join(diff).encode(errors="replace").decode()
    return Proposal(file.absolute(), list(adding.values()), before, after, shown)


def apply(store: ScopedStore, proposal: Proposal) -> None:
    """Write the file and mark the lessons. Raise `Conflict` if either has changed since the proposal."""
    file, project = proposal.file, store.scope.project
    name = file.relative_to(project.root) if project and file.is_relative_to(project.root) else file
    mark = {listing.PROMOTED: {"file": name.as_posix(), "at": times.iso(times.now())}}
    with store.write() as tx:
        for lesson in proposal.lessons:
            old = memories.by_id(tx, lesson.record.id)
            if old is None or old.version != lesson.record.version:
                raise Conflict("A lesson has changed since the diff, so nothing was written. Run it again.")
            writing.edit(tx, old, store.settings, details=old.details | mark)
        if (file.read_bytes() if file.exists() else b"") != proposal.before:
            raise Conflict(f"{file} has changed since the diff, so nothing was written. Run it again.")
        # In place, to keep its links and permissions. It grows first, so that a full disk loses no text.
        with file.open("ab") as end:
            end.write(proposal.after[len(proposal.before) :])
        with file.open("r+b") as whole:
            whole.write(proposal.after)


def files_by_lesson(store: ScopedStore) -> dict[str, str]:
    """Return the file that each promoted lesson was copied to, by the lesson's id."""
    with store.read() as tx:
        return {
            one.record.id: one.promoted_to
            for one in listing.find(tx, Filter.in_any_state())
            if one.promoted_to
        }


def _line_for(lesson: Lesson) -> str:
    """Return a lesson as an item of a list, with where and when it applies."""
    moment = _MOMENTS.get(lesson.trigger.kind, "").format(lesson.trigger.value)
    lead = ", ".join(filter(None, [lesson.part and f"in `{lesson.part}`", moment]))
    line = f"- {lead[0].upper()}{lead[1:]}: {lesson.record.content}" if lead else f"- {lesson.record.content}"
    return redaction.redact(" ".join(line.split()))


def _with_lines(old: list[str], added: list[str], line_end: str) -> list[str]:
    """Return a file's lines with more at the end of the list under our heading, which is added if need be."""
    lines, bare = list(old), [line.strip("\ufeff \r\n") for line in old]
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += line_end
    if HEADING in bare:
        place = bare.index(HEADING) + 1
        for number in range(place, len(lines)):
            if bare[number] and not lines[number].startswith(("- ", " ")):
                break
            place = number + 1 if bare[number] else place
    else:
        place, added = len(lines), [*([""] if bare and bare[-1] else []), HEADING, "", *added]
    return [*lines[:place], *(line + line_end for line in added), *lines[place:]]
