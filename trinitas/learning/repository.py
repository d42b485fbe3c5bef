"""Read what a repository says of itself: its log, and which instruction files and decision records it has."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from trinitas import redaction, times
from trinitas.errors import InvalidInput
from trinitas.events import commands
from trinitas.exchange.items import ImportedRecord, foreign
from trinitas.git import runner
from trinitas.memory import writing
from trinitas.mirrors import copies, places
from trinitas.mirrors.copies import Copy
from trinitas.mirrors.parts import Files, Unreadable
from trinitas.records import COMMIT
from trinitas.redaction import masking, private_sections
from trinitas.store import sources

MOST_COMMITS = 2000
MOST_FILES_IN_A_COMMIT = 50
LONGEST_MESSAGE = 4000


def commits(root: Path, known: set[str]) -> Iterator[tuple[str, ImportedRecord]]:
    """Yield the newest commits of the checked-out branch, except those whose hash or message is `known`."""
    # The oldest commit of a shallow clone seems to have added every file.
    is_whole = runner.run(root, "rev-parse", "--is-shallow-repository").strip() != "true"
    for entry in reversed(_log(root, "%H%x1f%aI%x1f%an%x1f%B%x1f", with_first_files=is_whole)):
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


def documents(root: Path) -> dict[str, datetime | None]:
    """Return the instruction files and decision records, with when each was committed as it is now."""
    listed = runner.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    committed_at = _times_of_last_commits(root)
    return {path: _time_in(committed_at.get(path)) for path in listed if places.is_mirrored(path)}


def committed_parts(root: Path, is_main: bool) -> Iterator[ImportedRecord]:
    """Yield copies of the sections and records in those `documents` that are committed as they are now."""
    files = Files(root, redacts=True)
    for file, committed_at in documents(root).items():
        with contextlib.suppress(Unreadable):
            for part in files.parts(file) if committed_at else ():
                assert committed_at
                copy = Copy([part.place], is_from_main=is_main, arrived_at=times.to_ms(committed_at))
                record = copies.new(writing.new_id(), "", part, copy, committed_at)
                yield ImportedRecord(record, dict.fromkeys(files.source_names(part), sources.MIRRORED))


def _times_of_last_commits(root: Path) -> dict[str, str]:
    """Return when each unmodified file was last committed. Its time on disk may be that of the clone."""
    found: dict[str, str] = {}
    for entry in reversed(_log(root, "%aI%x1f")):
        time, _, files = entry.partition("\x1f")
        found |= dict.fromkeys(files.splitlines(), time)
    for path in runner.run(root, "ls-files", "-z", "--modified").split("\0"):
        found.pop(path, None)
    return found


def _log(root: Path, layout: str, *, with_first_files: bool = True) -> list[str]:
    """Return the latest commits, newest first, each in this layout and followed by its files."""
    if not runner.run(root, "rev-list", "--all", "-n1"):
        return []
    options = ("--no-merges", "--no-show-signature", "--encoding=UTF-8", f"-n{MOST_COMMITS}")
    log = ("log", *options, f"--format=%x1e{layout}")
    try:
        text = runner.run(root, "-c", f"log.showRoot={with_first_files}", *log, "--no-renames", "--name-only")
    except runner.GitFailed:
        if not runner.is_partial_clone(root):
            raise
        text = runner.run(root, *log)  # it lacks the old trees, which name the files
    return text.split("\x1e")[1:]


def _time_in(text: str | None) -> datetime | None:
    with contextlib.suppress(InvalidInput):
        return times.parse(text, "date")
    return None
