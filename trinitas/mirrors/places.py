"""Which files are mirrored, and where they are looked for. Nothing here starts git.

A file is named by its path from the project's root. One of Claude Code's notes is named by `NOTES` and its
path from the folder in which Claude Code keeps its projects.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trinitas import environment
from trinitas.git import git_files

NOTES = "claude-code:"
NOTE_PREFIX = "USER_"
"""It opens the name of each file that `add_note` makes in a Mind's folder."""
MOST_FILES_IN_A_FOLDER = 2000
DEEPEST = 100

_USUAL_PARENTS = (
    *("", ".claude", "architecture", "documentation"),
    *("doc", "doc/architecture", "docs", "docs/architecture"),
)
# These are compiled on first use, since that takes 10 ms and most hooks never need them.
_DECISION_FOLDER = r"(?i:adrs?|decisions|decision[-_]records|architecture[-_]decisions)"
_INSTRUCTION_FILE = (
    r"(^|/)((CLAUDE(\.local)?|AGENTS|GEMINI)\.(?i:md)|\.cursorrules|\.github/copilot-instructions\.md"
    r"|\.(cursor|claude)/rules/.+\.(?i:mdc?))$"
)
_DECISION_RECORD = (
    rf"(?i)(^|/){_DECISION_FOLDER}/(?!(.+/)?_?(templates?|examples?)/)(.+/)?"
    r"(?!_?(readme|index|toc)\.|([\W\d_x]|adr|madr|decision|record)*template([-_](bare|minimal|short|full))*\.)"
    r"[^/]+\.md$"
)
_NOTE = rf"{NOTES}.+/memory/.+\.(?i:md|markdown|mdx)"
_OTHERS_FOLDER = (
    r"(?i)[._]*(vendor(ed|s)?|(third|3rd)[-_]?party|externals?|extern|deps|node_modules|bower_components"
    r"|(site|dist)-packages|venv|pods|submodules|subprojects|([\w.]+[-_])?(examples?|samples?|fixtures?)"
    r"|templates?|boilerplates?|scaffolds?|skeletons?|test[-_]?(data|files|cases|projects?|repos?)"
    r"|snapshots|mocks|golden|.*\{\{.*)_*"
)
_TEST_FOLDER = r"(?i)_*(tests?|spec|e2e)_*"

_Rule = tuple[str, str, bool]
"""A line of a `.gitattributes`: the path that leads to that file, a pattern, and whether that is vendored."""


def is_instructions(file: str) -> bool:
    """Return whether a file holds instructions for an agent."""
    return not is_note(file) and bool(re.search(_INSTRUCTION_FILE, file))


def is_decision_record(file: str) -> bool:
    """Return whether a file is in a folder of decision records, and is not its index or template."""
    return not (is_note(file) or is_instructions(file)) and bool(re.search(_DECISION_RECORD, file))


def is_note(file: str) -> bool:
    """Return whether a file is one of Claude Code's notes."""
    return file.startswith(NOTES) and bool(re.fullmatch(_NOTE, file))


@functools.lru_cache(maxsize=4096)  # each search asks this of every file
def is_mirrored(file: str) -> bool:
    """Return whether a name is of a kind that is mirrored, and leads nowhere else. An import may give any."""
    path = file.removeprefix(NOTES)
    steps = path.split("/")
    is_plain = len(steps) <= DEEPEST and not ({"", ".", ".."} & set(steps) or re.search(r"[\\\0]|^\w:", path))
    return is_plain and (is_note(file) or is_instructions(file) or is_decision_record(file))


def notes_root() -> Path:
    """Return the folder in which Claude Code keeps each project's transcripts and notes."""
    return Path(environment.get("CLAUDE_CONFIG_DIR") or environment.home() / ".claude", "projects")


def name_of_notes(folder: Path) -> str:
    """Return the name of one of Claude Code's folders of notes."""
    return NOTES + folder.relative_to(notes_root()).as_posix()


def notes_in(folder: str) -> list[str]:
    """Return the notes in the folder with this name."""
    return [
        f"{NOTES}{path}" for path in _walk(notes_root(), folder.removeprefix(NOTES)) if is_note(NOTES + path)
    ]


def parent_of(file: str) -> str:
    """Return the folder that a project's file is for: that of `AGENTS.md`, `.cursor/` or `adr/`."""
    kind = re.search(_INSTRUCTION_FILE, file) or re.search(_DECISION_RECORD, file)
    return file[: kind.start()] if kind else ""


def in_known_places(root: Path, parents: Iterable[str]) -> list[str]:
    """Return the files that are in a checkout's usual places, or under these `parent_of` known ones."""
    found: set[str] = set()
    for parent in {*_USUAL_PARENTS, *parents}:
        for entry in _entries(root, parent):
            path = f"{parent}/{entry.name}" if parent else entry.name
            if entry.name.lower().endswith((".md", ".cursorrules")):
                found.add(path)
            elif re.fullmatch(_DECISION_FOLDER, entry.name):
                found.update(_walk(root, path))
            elif entry.name in (".cursor", ".claude"):
                found.update(_walk(root, f"{path}/rules"))
            elif entry.name == ".github":
                found.add(f"{path}/copilot-instructions.md")
    return list(filter(is_mirrored, found))


def _entries(root: Path, folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(f"{root}/{folder}") as entries:
            return list(entries)
    except OSError:
        return []


def _walk(root: Path, folder: str) -> Iterator[str]:
    """Yield the paths of a folder's files. No link is followed."""
    pending, count = [folder], 0
    while pending and count < MOST_FILES_IN_A_FOLDER:
        parent = pending.pop()
        for entry in _entries(root, parent):
            count += 1
            if not entry.is_dir(follow_symlinks=False):
                yield f"{parent}/{entry.name}"
            elif not entry.name.startswith("."):
                pending.append(f"{parent}/{entry.name}")


class Ownership:
    """Tells a project's own files from vendored code, submodules, examples, templates and test data."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules_by_folder: dict[str, list[_Rule] | None] = {}

    def is_own(self, file: str) -> bool:
        """Return whether a file speaks for the project. `.gitattributes` outweighs the names of folders."""
        rules = self._rules_in(file.rpartition("/")[0])
        if rules is None:
            return False
        for prefix, pattern, is_vendored in reversed(rules):
            if _matches(pattern, file.removeprefix(prefix)):
                return not is_vendored
        return not _is_in_others_folder(file)

    def _rules_in(self, folder: str) -> list[_Rule] | None:
        """Return the rules that apply in a folder, the nearest last. None if it is in another tree."""
        if folder not in self._rules_by_folder:
            above = self._rules_in(folder.rpartition("/")[0]) if folder else []
            if above is None or (folder and self._is_another_tree(folder)):
                self._rules_by_folder[folder] = None
            else:
                self._rules_by_folder[folder] = above + self._vendoring_rules(folder)
        return self._rules_by_folder[folder]

    def _is_another_tree(self, folder: str) -> bool:
        """Return whether a folder is a repository of its own, or a link that leads out of this one."""
        path = f"{self._root}/{folder}"
        leads_out = os.path.islink(path) and not Path(os.path.realpath(path)).is_relative_to(self._root)  # noqa: PTH114
        return leads_out or os.path.lexists(f"{path}/.git")

    def _vendoring_rules(self, folder: str) -> list[_Rule]:
        """Return each pattern of a folder's `.gitattributes` that says whether something is vendored."""
        if not os.path.lexists(f"{self._root}/{folder}/.gitattributes"):  # quicker than to try it
            return []
        text = git_files.read(self._root / folder, ".gitattributes")
        rule = r"""(?m)^[ \t]*("[^"\n]+"|[^#\s]\S*)[ \t](?:.*[ \t])?([-!]?)linguist-vendored(=false)?\b"""
        prefix = f"{folder}/" if folder else ""
        return [
            (prefix, pattern.strip('"'), not (sign or off)) for pattern, sign, off in re.findall(rule, text)
        ]


@functools.lru_cache(maxsize=4096)
def _is_in_others_folder(file: str) -> bool:
    """Return whether the folders above a file have the names that others' work is kept under."""
    above = parent_of(file).split("/")
    if any(re.fullmatch(_OTHERS_FOLDER, name) for name in above):
        return True
    tests = next((depth for depth, name in enumerate(above) if re.fullmatch(_TEST_FOLDER, name)), None)
    if tests is None:
        return False
    # `tests/AGENTS.md` says how to write this project's tests.
    holds_tests = all(
        re.fullmatch(r"unit|integration|e2e|browser|ui|api", name) for name in above[tests + 1 :]
    )
    return not (is_instructions(file) and holds_tests)


def _matches(pattern: str, path: str) -> bool:
    from pathspec import GitIgnoreSpec  # slow to import, and few projects have such a pattern

    with contextlib.suppress(ValueError, re.error):  # git skips a broken pattern too
        return GitIgnoreSpec.from_lines([pattern]).match_file(path)
    return False
