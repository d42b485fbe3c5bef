"""Read what a repository says of itself: its log, its instruction files and its decision records."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath

from trinitas import redaction, times
from trinitas.errors import InvalidInput
from trinitas.events import commands
from trinitas.exchange.items import ImportedRecord, Located, foreign, replaceable
from trinitas.files import markdown, note_dates, pictures, text_files
from trinitas.files.json_values import Problem
from trinitas.git import runner
from trinitas.records import COMMIT, INSTRUCTION
from trinitas.redaction import masking, private_sections
from trinitas.text import structure

FILES_ORIGIN = "repository"
MOST_COMMITS = 2000
MOST_FILES_IN_A_COMMIT = 50
LONGEST_MESSAGE = 4000
LARGEST_FILE_BYTES = 500_000

_INSTRUCTION_FILE = re.compile(
    r"(^|/)((CLAUDE(\.local)?|AGENTS|GEMINI)\.(?i:md)|\.cursorrules|\.github/copilot-instructions\.md"
    r"|\.(cursor|claude)/rules/.+\.(?i:mdc?))$"
)
_DECISION_RECORD = re.compile(
    r"(?i)(^|/)(adrs?|decisions|decision[-_]records|architecture[-_]decisions)/"
    r"(.+/)?(?!(readme|index)\.|[^/]*template\.)[^/]+\.md$"
)
_STATUSES = "proposed|draft|accepted|approved|rejected|deprecated|superseded"


def commits(root: Path, known: set[str]) -> Iterator[Located]:
    """Yield the newest commits of the checked-out branch, except those whose hash or message is `known`."""
    for entry in reversed(_log(root, "%H%x1f%aI%x1f%an%x1f%B%x1f")):
        fields = entry.split("\x1f")
        if len(fields) != 5:  # its message has one of our separators
            continue
        sha, time, author, message, files = fields
        if sha[:7] in known or author.endswith("[bot]"):
            continue
        message = commands.without_trailers(message)
        text = masking.shortened(message, LONGEST_MESSAGE)
        if text and text not in known:
            paths = [path for path in files.splitlines() if path][:MOST_FILES_IN_A_COMMIT]
            # Not named by its hash, which a rebase changes.
            name = f"{time} {author} {redaction.cut(private_sections.for_naming(message), LONGEST_MESSAGE)}"
            details = {"commit": sha[:7]}
            commit = foreign(
                "git", name, _time_in(time), type=COMMIT, content=text, refs=paths, details=details
            )
            yield f"commit {sha[:7]}", commit


def documents(root: Path) -> Iterator[Located]:
    """Yield each section of the instruction files, and each decision record."""
    listed = runner.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    read = set()
    committed_at = _times_of_last_commits(root)
    for path in dict.fromkeys([*listed, "CLAUDE.local.md"]):  # that one is usually ignored
        is_instructions = bool(_INSTRUCTION_FILE.search(path))
        file = root / path
        if not (is_instructions or _DECISION_RECORD.search(path)) or not file.is_file() or file.is_symlink():
            continue
        try:
            status = file.stat()
            if status.st_size > LARGEST_FILE_BYTES:
                raise InvalidInput(f"This file is over the limit of {LARGEST_FILE_BYTES // 1000} kB.")
            # Now, since a private section may span several headings.
            text = pictures.without_embedded(private_sections.strip(text_files.decode(file.read_bytes())))
        except UnicodeDecodeError as error:
            yield path, Problem(f"This file {text_files.explain(error)}")
            continue
        except (OSError, InvalidInput) as error:
            yield path, Problem(str(error))
            continue
        if text.strip() and text not in read:  # one is often a copy of another
            read.add(text)
            changed_at = _time_in(committed_at.get(path)) or times.from_ms(status.st_mtime_ns // 10**6)
            if is_instructions:
                yield from ((path, section) for section in _sections(path, text, changed_at))
            else:
                yield path, _decision(path, text, changed_at)


def _times_of_last_commits(root: Path) -> dict[str, str]:
    """Return when each unmodified file was last committed. Its time on disk may be that of the clone."""
    found: dict[str, str] = {}
    for entry in reversed(_log(root, "%aI%x1f")):
        time, _, files = entry.partition("\x1f")
        found |= dict.fromkeys(files.splitlines(), time)
    for path in runner.run(root, "ls-files", "-z", "--modified").split("\0"):
        found.pop(path, None)
    return found


def _log(root: Path, layout: str) -> list[str]:
    """Return the latest commits, newest first, each in this layout and followed by its files."""
    if not runner.run(root, "rev-list", "--all", "-n1"):
        return []
    options = ("--no-merges", "--no-show-signature", "--no-renames", "--name-only", f"-n{MOST_COMMITS}")
    return runner.run(root, "log", *options, f"--format=%x1e{layout}").split("\x1e")[1:]


def _sections(path: str, text: str, changed_at: datetime) -> Iterator[ImportedRecord]:
    _, body = markdown.split(text)
    if path.lower().endswith(".mdc"):  # Cursor's `globs: *.py` is not valid YAML
        body = re.sub(r"(?s)\A\s*---[ \t]*\n.*?\n---[ \t]*(\n|\Z)", "", body)
    seen: Counter[str] = Counter()
    for heading, section in structure.sections(body, deepest=3):
        if content := section.strip():
            seen[heading] += 1
            name = f"{path} {heading} {seen[heading]}"
            title = f"{path}: {heading}"[: markdown.MAX_TITLE_LENGTH] if heading else path
            yield replaceable(
                FILES_ORIGIN, name, changed_at, type=INSTRUCTION, title=title, content=content, refs=[path]
            )


def _decision(path: str, text: str, changed_at: datetime) -> ImportedRecord:
    note = markdown.parse(text)
    return replaceable(
        FILES_ORIGIN,
        path,
        note_dates.created(note).time or _date_in(note.body) or changed_at,
        type="decision",
        title=note.title or PurePosixPath(path).stem,
        content=note.body.strip() or text,
        status=_status_of(note),
        refs=[path],
    )


def _status_of(note: markdown.Note) -> str | None:
    """Return the status that a decision record states, in its front matter or else in its text."""
    if re.search(r"(?im)^[^\w\n]*superseded by\b", note.body):  # adr-tools adds this line below "Accepted"
        return "superseded"
    text = f"status: {note.field('status')}\n{note.body}"
    stated = re.search(rf"(?is)\bstatus\b\W{{0,20}}({_STATUSES})", text)
    return stated[1].lower() if stated else None


def _date_in(body: str) -> datetime | None:
    """Return the date that follows the word "Date" in a decision record."""
    dated = re.search(r"(?i)\bdate\W{1,8}([^\n|*]{0,20}\d{4}[^\n|*]*)", body)
    return note_dates.parse(dated[1]) if dated else None


def _time_in(text: str | None) -> datetime | None:
    with contextlib.suppress(InvalidInput):
        return times.parse(text, "date")
    return None
