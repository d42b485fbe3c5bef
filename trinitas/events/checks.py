"""Decide whether a command that failed was later seen to pass, from the `command` memories of a session.

Two steps are the same check if they run in the same folder, and differ only in how they are launched and in
how much they print.
"""

import difflib
import functools
import posixpath
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from trinitas.events import commands, failures, outcomes
from trinitas.events.working_tree import WorkingTree
from trinitas.records import COMMAND, EDIT, Record
from trinitas.text import shell

MOST_COMMANDS_TO_VARIANT = 3
SLIP_LIKENESS = 0.88

_LAUNCHER = (
    r"""^(?:(?:\w+=(?:"[^"]*"|'[^']*'|\S*)|env|time|sudo|nice|command|timeout \d+\w?|npx|bunx|bundle exec"""
    r"|(?:uv|poetry|pipenv|pdm|hatch) run|pnpm exec|\S*python[\d.]* -m) )*(?:\S*/bin/)?"
)
_ONLY_FOR_SHOW = (
    r" (?:-[vqsx]+|--(?:verbose|quiet|silent|no-header|no-colou?r)|--(?:tb|colou?r|reporter)[= ]\w+"
    r"|-count=1|--?timeout[= ]\w+|[\d&]?>>? ?\S+)(?= |$)"
)
# A word that makes a command do less, or forgive more.
_DOES_LESS = (
    r"(?i)^-[hni]$|(?-i:^-V$)|^-.*(help|version|dry|collect|list|no-run|no-verify|skip|ignore|exclude|deselect"
    r"|exit-zero|exit-code|notests|if-present|erroraction)|^--co$"
    r"|^\w*(skip|test|spec|only|filter|opts|flags|husky)\w*="
)
_VERBOSE_WITH_V = r"(pytest|unittest|go|cargo|ruff|mypy|tox|ctest|git|curl|pip3?) ?"
_NO_CHECK = r"(git|gh|curl|wget|ssh|scp|rm|mv|cp|mkdir|ln) |(\S+ ){1,2}(install|add|get)\b"
"""Other arguments mend such a command. They would make a check another check."""


class Check(NamedTuple):
    """One step of a command line."""

    step: str
    folder: str
    """A digest of where it ran."""
    has_passed: bool

    @property
    def core(self) -> str:
        """The step without its launcher, and without the flags that only change what it prints."""
        bare = re.sub(_ONLY_FOR_SHOW, "", re.sub(_LAUNCHER, "", self.step))
        return re.sub(r"^(npm|pnpm|yarn) run ", r"\1 ", re.sub(r"""['"]|/(?= |$)""", "", bare))


class Pass(NamedTuple):
    """How a command that failed came to pass."""

    place: int
    """The index of the passing command among the events after the failure."""
    changed: list[str]
    """The files that were edited in between, and not changed back."""


def command_line(command: Record) -> str:
    """Return the command line in a `command` memory."""
    return f"\n{command.content}".partition("\n$ ")[2].partition("\nFailed:")[0]


def error_lines(command: Record) -> list[str]:
    """Return the output that a failed `command` memory has kept."""
    return command.content.partition("\nFailed:")[2].strip().splitlines()


def details_of(line: str, folder: str, outcome: outcomes.Outcome) -> dict[str, object]:
    """Return what a `command` memory must keep for `of_command`. It holds no text."""
    folders = [_digest(path) for step, path in _folders(line, folder) if step]
    return {"folders": folders, "proven": outcome.proven}


def folder_of(line: str, folder: str) -> str:
    """Return the folder in which a line's last step runs, if the line starts in `folder`."""
    found = _folders(line, folder) if re.search("cd |pushd |Set-Location ", line) else []
    return next((path for step, path in reversed(found) if step), folder)


def of_command(command: Record) -> list[Check]:
    """Return the steps of a `command` memory, but for those that only prepare the others."""
    line, details = command_line(command), command.details
    if "folders" not in details:  # an older release kept only the exit status
        details = details_of(line, "", outcomes.of_run(line, "", failed=command.status == outcomes.FAILED))
    steps, folders, proven = commands.steps(line), details.get("folders"), details.get("proven")
    if not (isinstance(folders, list) and isinstance(proven, list) and len(steps) == len(folders)):
        return []  # the line was cut
    found = [Check(step, str(folders[place]), place in proven) for place, step in enumerate(steps)]
    return [check for check in found if not commands.only_prepares(check.step)]


def find_pass(failure: Record, later: Sequence[Record]) -> Pass | None:
    """Return where among the later events the last of a failed command's steps passed, if they all did."""
    left = [check for check in of_command(failure) if not check.has_passed]
    # The body of a here-document is not kept, so two such scripts only look alike.
    if not left or any("<<" in check.step and not re.match(_NO_CHECK, check.step) for check in left):
        return None
    runs, tree, has_left = 0, WorkingTree(), False
    for place, event in enumerate(later):
        if event.type == EDIT:
            tree.edit(event.refs)
        if event.type != COMMAND:
            continue
        line, checks = command_line(event), of_command(event)
        if not checks:  # not every host says where its shell is now
            moved_to = _folders(line, "")[-1][1] if line.startswith(("cd ", "pushd ")) else ""
            has_left = _digest(moved_to) != left[-1].folder if moved_to else has_left
            continue
        runs += 1
        may_vary = runs <= MOST_COMMANDS_TO_VARIANT and not tree.was_edited
        for check in checks:
            # A pass without the edits says nothing of them. But to stash them may well mend a `git pull`.
            is_without_edits = tree.lacks_the_edits and not re.match(_NO_CHECK, check.core)
            if check.has_passed and not (is_without_edits or _skips_more(failure, event)):
                if may_vary and check is checks[-1] and _mends_the_call(failure, left[-1], check):
                    left.pop()
                left = [one for one in left if has_left or not _is_same(one, check)]
                if not left:
                    return Pass(place, tree.changed)
            tree.run(check.step)
    return None


def is_variant(failed: str, passed: str) -> bool:
    """Return whether one step is another with a few words added, a flag dropped or a slip mended."""
    before, after = set(failed.split()), set(passed.split())
    if before <= after:
        return len(after) <= len(before) + 4
    if after <= before:
        return all(word.startswith("-") for word in before - after)
    return difflib.SequenceMatcher(None, failed[:200], passed[:200]).ratio() >= SLIP_LIKENESS


def _skips_more(failure: Record, run: Record) -> bool:
    """Return whether a run left out more tests than one that failed. The failing test may be among them."""
    before, after = failure.details.get("skipped"), run.details.get("skipped")
    return isinstance(before, int) and isinstance(after, int) and after > before


def _is_same(failed: Check, passed: Check) -> bool:
    return failed.folder == passed.folder and failed.core == passed.core and not _does_less(failed, passed)


def _mends_the_call(failure: Record, failed: Check, passed: Check) -> bool:
    """Return whether a step is the right way to write one that failed for how or where it was called."""
    is_no_check = re.match(_NO_CHECK, failed.core) and failed.folder == passed.folder
    may_differ = is_no_check or failures.is_wrong_call(error_lines(failure))
    return bool(may_differ) and is_variant(failed.core, passed.core) and not _does_less(failed, passed)


def _does_less(failed: Check, passed: Check) -> bool:
    added = set(passed.step.split()) - set(failed.step.split())
    asks_the_version = "-v" in added and not re.match(_VERBOSE_WITH_V, passed.core)
    return asks_the_version or any(re.search(_DOES_LESS, word) for word in added)


def _folders(line: str, folder: str) -> list[tuple[str, str]]:
    """Return the step that each command of a line is, if any, with the folder that it runs in."""
    folder = folder.replace("\\", "/")
    found: list[tuple[str, str]] = []
    outside: list[str] = []
    for part in shell.split(line):
        outside += [folder] * part.before.count("(")
        move = re.fullmatch(r"(?:cd|pushd|Set-Location) +(.+?)(?: +\d?>.*)?", part.text)
        target = move[1].strip("'\"").replace("\\", "/").rstrip("/") if move else ""
        # Some hosts name the folder in which a command ended, so its first move is in that already.
        if target and (found or not folder.endswith(f"/{target}")):
            folder = target if re.match(r"~|\w:/", target) else posixpath.join(folder, target)
        found.append((commands.step_of(part), folder))
        for _ in range(min(part.after.count(")"), len(outside))):
            folder = outside.pop()
    return found


@functools.lru_cache(maxsize=64)
def _digest(folder: str) -> str:
    return f"{zlib.crc32(posixpath.normpath(folder).encode(errors='replace')):08x}"
