"""Read what a repository says of itself: its log, and which instruction files and decision records it has."""

import contextlib
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from trinitas import redaction, times
from trinitas.errors import InvalidInput
from trinitas.events import commands, commits
from trinitas.exchange.items import CommitFiles, ImportedRecord, foreign
from trinitas.git import runner
from trinitas.memory import writing
from trinitas.memory.scoped_store import ScopedStore, is_in_team_folder
from trinitas.mirrors import copies, places
from trinitas.mirrors.copies import Copy
from trinitas.mirrors.parts import Files, Unreadable
from trinitas.records import COMMIT, Record
from trinitas.redaction import masking, private_sections
from trinitas.search import markers
from trinitas.store import memories, sources
from trinitas.store.filters import Filter

MOST_COMMITS = 2000
MOST_FILES_IN_A_COMMIT = 50
MOST_RENAMES_IN_A_COMMIT = 1000
LONGEST_MESSAGE = 4000
_AROUND_A_COMMAND = timedelta(seconds=commits.SECONDS_APART)


class KnownCommit(NamedTuple):
    """A commit that is stored, or about to be. One from a transcript has no files."""

    id: str | bytes
    """Its memory's id, or its event's source."""
    name: str
    time: datetime
    has_files: bool = False


def log(root: Path) -> list[ImportedRecord]:
    """Return the newest commits of the checked-out branch, oldest first."""
    # The oldest commit of a shallow clone seems to have added every file.
    is_whole = runner.run(root, "rev-parse", "--is-shallow-repository").strip() != "true"
    # To compare files that were moved and also changed, git needs their old contents.
    files = ("--name-status", "-M100%" if runner.is_partial_clone(root) else "-M")
    found = []
    for entry in reversed(_log(root, "%H%x1f%aI%x1f%an%x1f%B%x1f", files, with_first_files=is_whole)):
        fields = entry.split("\x1f")
        if len(fields) != 5:  # its message has one of our separators
            continue
        sha, time, author, message, listed = fields
        message = commands.without_trailers(message)
        text = masking.shortened(message, LONGEST_MESSAGE)
        if text and not author.endswith("[bot]"):
            changes = [line.split("\t")[1:] for line in listed.splitlines() if line]
            # Shared memories are no work on the project, and would take the places of the files that are.
            changes = [one for one in changes if not any(map(is_in_team_folder, one))]
            paths = [path for change in changes for path in change][:MOST_FILES_IN_A_COMMIT]
            renames = [change[::-1] for change in changes if len(change) == 2][:MOST_RENAMES_IN_A_COMMIT]
            # Not named by its hash, which a rebase changes.
            name = f"{time} {author} {redaction.cut(private_sections.for_naming(message), LONGEST_MESSAGE)}"
            details = {"commit": sha[:7]} | ({markers.RENAMED: dict(renames)} if renames else {})
            found.append(
                foreign("git", name, _time_in(time), type=COMMIT, content=text, refs=paths, details=details)
            )
    return found


def unknown(logged: list[ImportedRecord], known: set[str]) -> Iterator[tuple[str, ImportedRecord]]:
    """Yield some commits, except those whose hash or message is `known`."""
    for one in logged:
        if known.isdisjoint((one.record.details["commit"], one.record.content)):
            yield f"commit {one.record.details['commit']}", one


def missing_files(logged: list[ImportedRecord], known: Iterable[KnownCommit]) -> Iterator[CommitFiles]:
    """Yield the files and renames that the log has for some commits, if those lack them."""
    by_name: dict[str, list[Record]] = {}
    for one in logged:
        for name in (one.record.details["commit"], one.record.content):
            by_name.setdefault(name, []).append(one.record)
    for commit in known:
        same = by_name.get(commit.name, [])
        git = min(same, key=lambda one: abs(one.created_at - commit.time), default=None)
        if git is None:
            continue
        # Many commits may have one message.
        is_same = (
            commit.name == git.details["commit"] or abs(git.created_at - commit.time) <= _AROUND_A_COMMAND
        )
        renames = {name: value for name, value in git.details.items() if name == markers.RENAMED}
        if is_same and (renames if commit.has_files else git.refs):
            yield CommitFiles(commit.id, git.refs, renames)


def incomplete_in(store: ScopedStore, ns: str) -> list[KnownCommit]:
    """Return the stored commits that may lack their files or their renames."""
    with store.read() as tx:
        return [
            KnownCommit(one.id, commits.name_of(one), one.created_at, bool(one.refs))
            for one in memories.stream_newest(tx, Filter.in_any_state([ns], types=(COMMIT,)))
            if not (one.is_curated or (one.refs and markers.RENAMED in one.details))
        ]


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
    for entry in reversed(_log(root, "%aI%x1f", ("--name-only", "--no-renames"))):
        time, _, files = entry.partition("\x1f")
        found |= dict.fromkeys(files.splitlines(), time)
    for path in runner.run(root, "ls-files", "-z", "--modified").split("\0"):
        found.pop(path, None)
    return found


def _log(root: Path, layout: str, files: tuple[str, ...], *, with_first_files: bool = True) -> list[str]:
    """Return the latest commits, newest first, each in this layout and followed by its files."""
    if not runner.run(root, "rev-list", "--all", "-n1"):
        return []
    options = ("--no-merges", "--no-show-signature", "--encoding=UTF-8", f"-n{MOST_COMMITS}")
    command = ("log", *options, f"--format=%x1e{layout}")
    try:
        text = runner.run(root, "-c", f"log.showRoot={with_first_files}", *command, *files)
    except runner.GitFailed:
        if not runner.is_partial_clone(root):
            raise
        text = runner.run(root, *command)  # it lacks the old trees, which name the files
    return text.split("\x1e")[1:]


def _time_in(text: str | None) -> datetime | None:
    with contextlib.suppress(InvalidInput):
        return times.parse(text, "date")
    return None
