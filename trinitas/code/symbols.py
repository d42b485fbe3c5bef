"""Work out from a patch which symbols it added, deleted, moved or renamed. It parses no language."""

import collections
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trinitas.code.changes import ADDED, DELETED, MOVED, Change

MOST_COMPARISONS = 200_000
LONGEST_LINE = 300
LEAST_WORDS_OF_A_BODY = 8
LEAST_WORDS_OF_A_LINE = 4
ALIKE_IN_PLACE = 0.3
ALIKE_IN_THE_FILE = 0.4
ALIKE_ELSEWHERE = 0.55

_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|final|abstract"
    r"|sealed|open|data|async|unsafe|override|local|inline) +)*"
)
_NOT_A_TYPE = r"(?!(?:return|await|new|else|if|for|while|switch|catch|throw|yield|with|go|defer|assert)\b)"
_DEFINITION = re.compile(
    "|".join(
        [
            rf"\s*{_MODIFIERS}(?:defp?|class|func|function\*?|fn|fun|struct|enum|trait|interface|type|module"
            r"|record|object|protocol|#define) +(?:\([^)]*\) +|self\.)?(\w+)",
            rf"{_MODIFIERS}(?:const|let|var|val) +(\w+)",  # only at the top level: others are local
            r"(\w+) *(?::[^=]+)?=(?!=)",
            r"\s+(?:\w+ +){0,4}([A-Z][A-Z0-9_]{2,}) *(?::[^=]+)?=(?!=)",
            # A method with no keyword, as in Java, C and JavaScript's classes.
            rf"\s*{_NOT_A_TYPE}(?:[\w<>\[\],.?*&:]+ +){{0,6}}[*&]*{_NOT_A_TYPE}(\w+)"
            r" *\([^()]*\)[^(){;=]*\{",
        ]
    )
)


class Definition(NamedTuple):
    """A definition whose first line a patch adds or removes."""

    name: str
    path: str
    file: int
    """Its file's number in the patch, which is the same on both sides of a rename."""
    hunk: int
    words: set[str]
    """Of the changed lines from it to the next definition."""


class Side(NamedTuple):
    """What a patch removes, or what it adds."""

    definitions: list[Definition]
    lines: list[str]


def read_patch(patch: str) -> tuple[Side, Side]:
    """Return what a patch with no context lines removes, and what it adds."""
    sides = {"-": Side([], []), "+": Side([], [])}
    paths = {"-": "", "+": ""}
    file, hunk, is_in_hunk = 0, 0, False
    for line in patch.split("\n"):
        sign, code = line[:1], line[1:LONGEST_LINE]
        if sign in ("@", "d"):  # a hunk's header, or the "diff" that starts a file
            file, hunk, is_in_hunk = file + (sign == "d"), hunk + 1, sign == "@"
        elif sign in sides and not is_in_hunk:
            paths[sign] = line[len("--- a/") :].rstrip("\t")
        elif sign in sides:
            definitions, lines = sides[sign]
            lines.append(code)
            if match := _DEFINITION.match(code):
                definitions.append(Definition(match[match.lastindex or 0], paths[sign], file, hunk, set()))
            if definitions and definitions[-1].hunk == hunk:
                definitions[-1].words.update(re.findall(r"\w+", code))
    return sides["-"], sides["+"]


def is_defined_in(file: Path, name: str) -> bool:
    """Return whether a file of the working tree defines a name."""
    try:
        lines = file.read_text(encoding="utf-8", errors="replace").split("\n") if file.is_file() else []
    except OSError:
        return False
    matches = (_DEFINITION.match(line[:LONGEST_LINE]) for line in lines if name in line)
    return any(match and match[match.lastindex or 0] == name for match in matches)


def changes(commit: str, removed: Side, added: Side) -> Iterator[tuple[str, Change]]:
    """Yield each symbol that a patch changed, with that change."""
    old_names = {one.name for one in removed.definitions}
    added_as = collections.defaultdict(list)
    for one in added.definitions:
        added_as[one.name].append(one)
    new = [one for one in added.definitions if one.name not in old_names]
    lost_names = old_names - added_as.keys()
    swaps = _swapped_names(_uses(removed.lines, lost_names), _uses(added.lines, added_as.keys() - old_names))
    candidates = new if len(lost_names) * len(new) <= MOST_COMPARISONS else []
    first_new = {one.hunk: one.name for one in reversed(new)}

    for one in new:
        yield one.name, Change(commit, ADDED, one.path)
    for old in removed.definitions:
        namesakes = added_as.get(old.name) or added_as.get(swaps.get(old.name, ""))
        if namesakes and any((one.name, one.path) == (old.name, old.path) for one in namesakes):
            continue
        successor = _closest(old, namesakes[:50]) if namesakes else _renamed_to(old, candidates)
        if successor is None:
            yield old.name, Change(commit, DELETED, old.path, in_its_place=first_new.get(old.hunk))
        else:
            new_name = None if successor.name == old.name else successor.name
            is_unlike = (
                not new_name and successor.file != old.file and _likeness(old, successor) < ALIKE_IN_PLACE
            )
            yield old.name, Change(commit, MOVED, old.path, successor.path, new_name, is_unlike)


def _uses(lines: list[str], names: set[str]) -> dict[str, set[str]]:
    """Return the lines that have one of these names, with that name left out, and what fills each."""
    if not names:
        return {}
    uses = collections.defaultdict(set)
    for line in lines:
        words = re.findall(r"\w+", line)
        if len(words) < LEAST_WORDS_OF_A_LINE:
            continue
        for name in names.intersection(words):
            uses[" ".join("?" if word == name else word for word in words)].add(name)
    return uses


def _swapped_names(old_uses: dict[str, set[str]], new_uses: dict[str, set[str]]) -> dict[str, str]:
    """Return the new name for each old one whose place it took in a line that is otherwise the same."""
    same_lines = (line for line in old_uses if len(old_uses[line]) == len(new_uses.get(line, ())) == 1)
    return {min(old_uses[line]): min(new_uses[line]) for line in same_lines}


def _renamed_to(old: Definition, candidates: list[Definition]) -> Definition | None:
    """Return the new definition that has nearly the same words as a removed one, if there is one."""
    if len(old.words) <= LEAST_WORDS_OF_A_BODY:  # too little to recognise it anywhere else
        candidates = [one for one in candidates if one.hunk == old.hunk]
    return _closest(old, [new for new in candidates if _likeness(old, new) >= _least_likeness(old, new)])


def _least_likeness(old: Definition, new: Definition) -> float:
    if new.hunk == old.hunk:
        return ALIKE_IN_PLACE
    return ALIKE_IN_THE_FILE if new.path == old.path else ALIKE_ELSEWHERE


def _closest(old: Definition, candidates: Sequence[Definition]) -> Definition | None:
    return max(candidates, key=lambda new: _likeness(old, new), default=None)


def _likeness(old: Definition, new: Definition) -> float:
    """Return the share of their words that both have, apart from their names."""
    shared = len((old.words & new.words) - {old.name, new.name})
    return shared / max(len(old.words) + len(new.words) - 2 - shared, 1)
