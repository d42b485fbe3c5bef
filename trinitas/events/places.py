"""Find the files and folders that an event names, each as a path from the root.

The screen looks for opted-out folders among them, and `placing.py` for projects outside a team. Both would
sooner get a word that is no path than miss one that is.
"""

import os
import re
from typing import NamedTuple

from trinitas import environment
from trinitas.events.event import Event
from trinitas.records import COMMAND
from trinitas.text import shell

LONGEST_PATH = 300
_CHANGES_OF_FOLDER = ("cd", "pushd", "Set-Location")
_HOME = ("~", "$HOME", "${HOME}")
# Prompts have paths too, so these cannot be left to the shell's scanner.
_WORD = re.compile(r"""(?:[^\s"'`;&|<>()=,\\]+|\\ ?)+""")
_QUOTED = re.compile(r"""["']([^"'\n]+)(?=["'])""")


class Places(NamedTuple):
    """The places of one event."""

    own: set[str]
    """Those that the event itself holds: its folders, its files, and the paths in its command or prompt."""
    entered: list[str]
    """The folders that the agent's shell went to, in order."""
    all: set[str]
    """All of those, and the paths in the calls that came with it and are never stored."""
    listed: set[str]
    """The folders of the files that those calls printed."""


def of(event: Event, shell_folder: str | None = None) -> Places:
    """Return the places of an event. `shell_folder` is where an earlier command of its exchange went."""
    folder = event.folder
    own = {folder or "", event.worked_in or ""}
    own.update(_absolute(ref, event.worked_in or folder) for ref in event.refs)
    if event.role == "user" or event.type == COMMAND:
        own.update(named_in(event.content, folder))
    entered: list[str] = []
    others: set[str] = set()
    for unstored in event.unstored:
        entered += [_absolute(path, folder) for path in unstored.folders]
        others.update(_absolute(path, folder) for path in unstored.paths)
        for command in unstored.commands:
            entered += _entered_by(command, folder)
            others.update(named_in(command, folder))
    if event.type == COMMAND:
        entered += _entered_by(event.content.removeprefix("$ "), folder)
    starts = {folder, shell_folder, *entered}
    listed = {_absolute(path, start) for one in event.unstored for path in one.listed for start in starts}
    return Places(own - {""}, entered, {*own, *entered, *others} - {""}, listed - {""})


def named_in(text: str, folder: str | None) -> list[str]:
    """Return all in a command or a prompt that may be a path."""
    text = text[: shell.READ_CHARACTERS]
    if "/" not in text and "\\" not in text:
        return []
    words = _WORD.findall(text) + [quoted for quoted in _QUOTED.findall(text) if " " in quoted]
    paths = (
        word.lstrip("@").rstrip(".:?!").replace("\\ ", " ") for word in words if "/" in word or "\\" in word
    )
    return [_absolute(path, folder) for path in dict.fromkeys(paths) if len(path) <= LONGEST_PATH]


def _entered_by(script: str, folder: str | None) -> list[str]:
    """Return the folders that a script changes to, also within a script that it quotes."""
    entered = []
    for command in shell.split(script) if _may_change_folder(script) else ():
        if not _may_change_folder(command.text):
            continue
        words = shell.words(shell.with_slashes(command.text))
        words = [word for word in words if word not in ("--", "-P", "/d")]
        for before, word in zip(["", *words], words, strict=False):
            if before.rpartition("(")[2] in _CHANGES_OF_FOLDER:
                folder = _absolute(word.rstrip(";)"), folder)
                entered.append(folder)
            elif _may_change_folder(word):
                entered += _entered_by(word, folder)
    return entered


def _may_change_folder(script: str) -> bool:
    return any(f"{program} " in script for program in _CHANGES_OF_FOLDER)


def _absolute(path: str, folder: str | None) -> str:
    """Return a path from the root, or "" if that is not known, or is on another machine."""
    first, _, rest = path.partition("/")
    if first in _HOME:
        folder, path = str(environment.home()), rest
    whole = os.path.join(folder or "", path)  # noqa: PTH118, as `Path` is slower
    is_local = os.path.isabs(whole) and not whole.startswith(("//", "\\\\"))  # noqa: PTH117
    return os.path.normpath(whole) if is_local else ""
