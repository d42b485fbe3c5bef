"""Read which files a diff changes, and what it takes away."""

import codecs
import re
from typing import NamedTuple

from trinitas.code import symbols

_NO_FILE = "/dev/null"
_COLOUR_CODE = r"\x1b\[[0-9;]*m"
_HEADER = re.compile(
    r"^--- (?P<old>[^\t\n]{1,1000})(?:\t.*)?\n\+\+\+ (?P<new>[^\t\n]{1,1000})"
    r"|^rename from (?P<source>.{1,1000})\nrename to (?P<target>.{1,1000})",
    re.MULTILINE,
)


class Patch(NamedTuple):
    """What a diff touches. A text that is no diff touches nothing."""

    files: list[str]
    """A renamed file is listed under both of its names."""
    removed: set[str]
    """The paths that it deletes or renames, and the symbols whose definitions it removes."""
    changed_lines: str


def read(text: str) -> Patch:
    """Parse a unified diff, as git or `diff -u` writes it."""
    text = re.sub(_COLOUR_CODE, "", text).replace("\r\n", "\n")
    files: list[str] = []
    removed: set[str] = set()
    for header in _HEADER.finditer(text):
        if header["old"]:
            old, new = _without_prefixes(_unquoted(header["old"]), _unquoted(header["new"]))
        else:
            old, new = _unquoted(header["source"]), _unquoted(header["target"])
        files += [path for path in (new, old) if path != _NO_FILE]
        if old not in (new, _NO_FILE):
            removed.add(old)
    if not files:
        return Patch([], set(), "")
    before, after = symbols.read_patch(text)
    removed.update(definition.name for definition in before.definitions)
    return Patch(list(dict.fromkeys(files)), removed, "\n".join(after.lines + before.lines))


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    """Drop git's `a/` and `b/`, or the other letters that it can be told to use."""
    if old == new:
        return old, new
    return re.sub(r"^[aciow1]/", "", old), re.sub(r"^[bciow2]/", "", new)


def _unquoted(path: str) -> str:
    """Undo the quoting that git gives a path with unusual characters, such as `"caf\\303\\251.py"`."""
    if not re.fullmatch(r'"([^"\\]|\\[0-3][0-7]{2}|\\["\\tn])*"', path):
        return path.strip()
    return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
