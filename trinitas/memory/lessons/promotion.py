"""Copy lessons into an instruction file such as `AGENTS.md`, and leave the rest of that file as it is."""

import difflib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trinitas import redaction
from trinitas.errors import Conflict, InvalidInput
from trinitas.memory.lessons import choices, listing, triggers
from trinitas.memory.scoped_store import ScopedStore
from trinitas.results.budget import Json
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
    lessons: list[Json]
    before: bytes | None
    """None if there is no such file yet."""
    after: bytes
    diff: str
    name: str
    """The file's path, from the project's root if it is inside that."""


def propose(store: ScopedStore, lessons: Sequence[Json], file: Path | None) -> Proposal:
    """Work out how to add the lessons that a file lacks. The default is the project's instruction file.

    The lessons are as `descriptions.of` gives them.
    """
    project = store.scope.project
    for lesson in lessons:
        choices.check_in_force(lesson["id"], lesson["removed"])
    if file is None:
        if project is None:
            raise InvalidInput("This folder is in no project. Name the file with --file.")
        candidates = [project.root / name for name in FILES]
        file = next(filter(Path.exists, candidates), candidates[0])
    file, existing = file.absolute(), _read(file)
    before = existing or b""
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
    short = file.relative_to(project.root) if project and file.is_relative_to(project.root) else file
    return Proposal(file, list(adding.values()), existing, after, shown, short.as_posix())


def write(store: ScopedStore, proposal: Proposal) -> None:
    """Write the file. Raise `Conflict` if it has changed since the proposal."""
    store.scope.check_writable()
    file = proposal.file
    if _read(file) != proposal.before:
        raise Conflict(f"{file} has changed since the diff, so nothing was written. Run it again.")
    # In place, to keep its links and permissions. It grows first, so that a full disk loses no text.
    with file.open("ab") as end:
        end.write(proposal.after[len(proposal.before or b"") :])
    with file.open("r+b") as whole:
        whole.write(proposal.after)


def check_unchanged(written: Proposal) -> None:
    """Raise `Conflict` unless a file is as `write` left it."""
    if _read(written.file) != written.after:
        raise Conflict(f"{written.name} has changed since, so it was left alone. Delete the line there.")


def take_back(written: Proposal) -> None:
    """Give a file the bytes that it had before `write`, or delete one that was new."""
    check_unchanged(written)
    if written.before is None:
        written.file.resolve().unlink()  # a link that led nowhere stays
        return
    with written.file.open("r+b") as whole:
        whole.write(written.before)
        whole.truncate()


def files_by_lesson(store: ScopedStore) -> dict[str, str]:
    """Return the file that each promoted lesson was copied to, by the lesson's id."""
    with store.read() as tx:
        return {
            one.record.id: one.promoted_to
            for one in listing.find(tx, Filter.in_any_state())
            if one.promoted_to
        }


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _line_for(lesson: Json) -> str:
    """Return a lesson as an item of a list, with where and when it applies."""
    trigger, part, content = triggers.parse(lesson["when"]), lesson["part"], lesson["content"]
    moment = _MOMENTS.get(trigger.kind, "").format(trigger.value)
    lead = ", ".join(filter(None, [part and f"in `{part}`", moment]))
    line = f"- {lead[0].upper()}{lead[1:]}: {content}" if lead else f"- {content}"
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
