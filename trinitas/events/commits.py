"""Decide whether a command line made the commit that it asked for."""

import re
from datetime import datetime
from pathlib import Path

from trinitas import times
from trinitas.events import commands, exit_status, failures
from trinitas.events.event import Event
from trinitas.events.outcomes import Outcome
from trinitas.git import git_files, project
from trinitas.records import Record
from trinitas.text import shell

SECONDS_APART = 600
"""The longest time between a command in a transcript and its commit."""
_GITS_REPORT = r"(?m)^\[[^\]\n]{0,300}?([0-9a-f]{7,40})\] "
_REFUSED = r"(?im)^(nothing (added )?to commit|no changes added to commit)|(hook|pre-commit).{0,40}failed"
_COMPLAINT = r"(?im)^(fatal:|error:|aborting|author identity unknown|husky - )|\.{3}failed$"
_COMPLAINS_IF_IT_FAILS = r"(git add|cd|echo) "


def made(
    script: str, subject: str, output: str, outcome: Outcome, folder: str, at: datetime | None
) -> str | None:
    """Return the commit's short hash, "" if only that it was made is known, or None if not even that."""
    if printed := re.search(_GITS_REPORT, output):
        return printed[1][:7]
    if re.search(_REFUSED, output):  # a log would show an earlier one
        return None
    if logged := re.search(rf"(?m)^([0-9a-f]{{7,40}}) (?:\(.*\) )?{re.escape(subject)}$", output):
        return logged[1][:7]
    places = [place for place, step in enumerate(commands.steps(script)) if commands.is_commit(step)]
    if places and places[0] in outcome.proven:
        return ""
    seconds = (at or times.now()).timestamp()
    reflog = _reflog(folder)
    for time, commit, action in reversed(reflog):
        is_this_one = action.startswith("commit") and action.partition(": ")[2] == subject
        if is_this_one and abs(time - seconds) <= SECONDS_APART:
            return commit[:7]
    if reflog and reflog[0][0] <= seconds:  # it would be there
        return None
    return "" if outcome.is_finished and _was_silent(shell.split(script), output) else None


def name_of(commit: Record | Event) -> str:
    """Return what a commit is looked for by in git's log: its short hash, or else its message."""
    return str(commit.details.get("commit") or commit.content)


def _reflog(folder: str) -> list[tuple[int, str, str]]:
    """Return the time, the hash and the description of each move of a checkout's HEAD, oldest first."""
    root = project.root_around(folder) if Path(folder).is_absolute() else None
    git_folder = git_files.git_folder_of(root) if root else None
    try:
        text = (git_folder / "logs/HEAD").read_text("utf-8", "replace") if git_folder else ""
    except OSError:
        return []
    moves = re.findall(r"(?m)^\w+ (\w+) [^\t\n]*> (\d{1,12}) \S+\t(.*)", text)
    return [(int(time), commit, action) for commit, time, action in moves]


def _was_silent(script: list[shell.Command], output: str) -> bool:
    """Return whether a `git commit -q` was sure to run, and printed no error where one would be seen."""
    place = next((place for place, part in enumerate(script) if commands.is_commit(part.text)), None)
    if (
        place is None
        or re.search(_COMPLAINT, output)
        or failures.has_errors(output.strip().partition("\n")[0])
    ):
        return False
    commit = script[place]
    is_quiet = re.match(r"git .*?commit(?: -\S+)*? (-[a-z]*q|--quiet)", commit.text)
    if not is_quiet or ">" in shell.words(commit.text) or re.search(r"> ?/dev/null", commit.text):
        return False
    if exit_status.operator(commit.after) != ";" or place not in exit_status.vouched_for(script[: place + 1]):
        return False
    while exit_status.operator(script[place].before) == "&&" and place:
        place -= 1
        if not re.match(_COMPLAINS_IF_IT_FAILS, script[place].text):
            return False
    return not any(re.match(r"set -|exit\b", part.text) for part in script[:place])
