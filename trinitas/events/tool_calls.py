"""Read a tool's call, whichever host's tool it is: its files, its folder and whether it ran to its end."""

import re

from trinitas.files.json_fields import string_in
from trinitas.text import shell

PATH_FIELDS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
_LIST_FIELDS = ("files", "replacements")
_PATCH_FIELDS = ("command", "patchText", "patch", "input")
FOLDER_FIELDS = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_UNFINISHED_FIELDS = """run_in_background is_background isBackground background detach backgroundTaskId
    interrupted""".split()
_PATCH_START = "*** Begin Patch"
_FILE_IN_PATCH = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$"
_PROGRAMS_THAT_SHOW_FILES = ("bat", "cat", "head", "nl", "sed", "tail", "Get-Content")
_LONGEST_READING_COMMAND = 2000


def files_in(arguments: object) -> list[str]:
    """Return the paths that a tool's arguments name, directly or in a patch."""
    if isinstance(arguments, str):
        return _files_in_patch(arguments)
    if not isinstance(arguments, dict):
        return []
    found = [arguments.get(field) for field in PATH_FIELDS]
    for field in _LIST_FIELDS:
        items = arguments.get(field)
        for item in items if isinstance(items, list) else ():
            found.append(item.get("filePath") if isinstance(item, dict) else item)
    for field in _PATCH_FIELDS:
        found += _files_in_patch(arguments.get(field))
    return list(dict.fromkeys(path for path in found if isinstance(path, str) and path))


def folder_in(arguments: object) -> str:
    """Return the folder that a shell tool's arguments name, or ""."""
    return next(filter(None, (string_in(arguments, field) for field in FOLDER_FIELDS)), "")


def is_finished(fields: object) -> bool:
    """Return False if a shell tool's arguments or result say that it was left running, or was stopped."""
    if not isinstance(fields, dict):
        return True
    return fields.get("mode") != "async" and not any(map(fields.get, _UNFINISHED_FIELDS))


def files_shown_by(command: str) -> list[str]:
    """Return the files that a shell command prints. Some agents have no other way to read one."""
    if len(command) > _LONGEST_READING_COMMAND or "<<" in command:
        return []
    found = []
    for part in shell.split(command):
        if part.text.partition(" ")[0] in _PROGRAMS_THAT_SHOW_FILES:
            found += _file_arguments(part.text)
    return list(dict.fromkeys(found))


def _file_arguments(command: str) -> list[str]:
    if "$(" in command or "`" in command:  # the words of a substitution are no files
        return []
    if command.startswith("Get-Content"):  # in PowerShell, no backslash is an escape
        command = re.sub(r"(?i) -Encoding \S+", "", command).replace("\\", "/")
    program, *words = shell.words(shell.with_slashes(command))
    if any(word.startswith((">", "-i")) for word in words):  # it writes
        return []
    names = [word for word in words if not word.startswith(("-", "+")) and not word.isdigit()]
    if program == "sed":
        names = names[1:]  # the first is its script
    return [name for name in names if name and set(name).isdisjoint("*?$<>")]


def _files_in_patch(text: object) -> list[str]:
    if not isinstance(text, str) or _PATCH_START not in text:
        return []
    return [path.strip() for path in re.findall(_FILE_IN_PATCH, text)]
