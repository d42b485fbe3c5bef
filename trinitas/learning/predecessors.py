"""Notice from transcripts that a project's path held another project, which Trinitas never saw.

Transcripts that were on this disk before the folder was made are from an earlier folder at that path. That
may have been the same project, cloned again. It was another only if the files that they worked on are not
here and never were, and if none of their commits or branches is.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from trinitas.events.event import Event
from trinitas.git import git_files, identity, marks, project, runner
from trinitas.git.project import Project
from trinitas.git.registry import Entry
from trinitas.records import EDIT, READ

MOST_SESSIONS = 10
MOST_FILES = 100
LEAST_SHARE_OF_FILES = 0.25
DAY_SECONDS = 86400
_USUAL_BRANCHES = (None, "HEAD", "main", "master", "develop", "dev", "trunk")

Transcript = tuple[Path, Callable[[], Iterable[Event]]]
"""A file, and the function that reads its events."""


def notice(present: Project, transcripts: Sequence[Transcript]) -> bool:
    """Note in the registry if some of a project's transcripts were another's. Return whether they were."""
    entry = project.entry_of(present)
    if identity.holder_of(present.root, 0) != entry or present.is_named:
        return False  # the registry knows who had the path, or the user has said so
    made_at = min(marks.made_at(entry.marks), marks.made_at(marks.of_folder(present.root)) or float("inf"))
    dated = sorted(((_arrived_at(file), read) for file, read in transcripts), key=lambda one: -one[0])
    earlier = [(time, read) for time, read in dated if time < made_at]
    events: list[Event] = []
    for _, read in earlier[:MOST_SESSIONS]:
        events += (event for event in read() if event.time.timestamp() < made_at)
    if not events:
        return False
    last_event = max(event.time.timestamp() for event in events)
    were_copied = earlier[0][0] > last_event + DAY_SECONDS
    if were_copied and not _has_any_file(present.root):  # it may be about to be filled from another machine
        return False
    if not _are_anothers(events, entry, present):
        return False
    identity.note_predecessor(entry, present.root, until=earlier[0][0])
    return True


def _are_anothers(events: list[Event], entry: Entry, present: Project) -> bool:
    touched = (one for one in events if one.type in (EDIT, READ) and one.worked_in == str(present.root))
    files = marks.telling_files(file for event in touched for file in event.refs)[:MOST_FILES]
    missing = [file for file in files if not os.path.lexists(present.root / file)]
    most_missing = (1 - LEAST_SHARE_OF_FILES) * len(files)
    if len(missing) <= most_missing:
        return False
    if present.git_folder is None:
        return True
    if any(event.remote for event in events):  # `past_folders.py` goes by that
        return False
    branches = {event.branch for event in events}.difference(_USUAL_BRANCHES)
    if any(git_files.tip_of(present.git_folder, str(branch)) for branch in branches):
        return False
    commits = list(filter(None, (git_files.as_hash(str(event.details.get("commit"))) for event in events)))
    if commits and identity.existing_commits(entry, commits) != set():
        return False
    log = ("--literal-pathspecs", "log", "--all", "--no-renames", "--format=", "--name-only", "-z", "--")
    try:
        in_history = runner.run(present.root, *log, *missing).split("\0")
    except runner.GitFailed:
        return False
    return len(set(missing).difference(in_history)) > most_missing


def _arrived_at(file: Path) -> float:
    """Return when a file was last written, or else copied or moved here."""
    with contextlib.suppress(OSError):
        status = file.stat()
        return max(status.st_mtime, status.st_ctime)
    return float("inf")


def _has_any_file(root: Path) -> bool:
    return any(root.glob("[!.]*"))
