"""Ask git which files and symbols a working tree has now."""

import functools
import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from trinitas.git import runner

SYMBOLS_AT_ONCE = 50
_PROSE = ("*.md", "*.mdx", "*.rst", "*.txt", "*.adoc", ".trinitas", "CHANGELOG*")
_COMMENT = r'\s*(#(?!define|\[)|//|/\*|\*|--|<!--|""")'


class WorkingTree:
    """A working tree's files and symbols. It keeps git's answers, so it serves for one round of checks."""

    def __init__(self, root: Path, expected_symbols: set[str]) -> None:
        self.root = root
        self.expected_symbols = expected_symbols
        """Those that this round may ask about."""
        self._is_used: dict[str, bool] = {}

    def has_file(self, named: str) -> bool:
        """Return whether a tracked file's path is this one, or ends in it."""
        return f"\0{named}\0" in self._paths or f"/{named}\0" in self._paths

    def has_symbol(self, name: str, others: Iterable[str]) -> bool:
        """Return whether any code has this word. Comments and documents do not count.

        Reading the files is the cost, so some `others` are looked for in the same pass.
        """
        if name not in self._is_used:
            unknown = (other for other in others if other not in self._is_used)
            names = {name, *itertools.islice(unknown, SYMBOLS_AT_ONCE)}
            options = ("-I", "-h", "-w", "-F", "--no-color", "--no-line-number", "--no-column", "-f", "-")
            paths = (f":(exclude){pattern}" for pattern in _PROSE)
            grep = ("grep", "--recurse-submodules", *options, "--", *paths)
            found = runner.run(self.root, *grep, stdin="\n".join(names), may_miss=True)
            code = (line for line in found.split("\n") if not re.match(_COMMENT, line))
            words = {word for line in code for word in re.findall(r"\w+", line)}
            self._is_used |= {one: one in words for one in names}
        return self._is_used[name]

    @functools.cached_property
    def _paths(self) -> str:
        return "\0" + runner.run(self.root, "ls-files", "-z", "--recurse-submodules")


def is_in_submodule(root: Path, path: str) -> bool:
    """Return whether a path from the root lies in a submodule, which need not be checked out."""
    try:
        listed = (root / ".gitmodules").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    folders = re.findall(r"(?m)^[ \t]*path[ \t]*=(.+)", listed)
    return any(path.startswith(folder.strip().strip('"') + "/") for folder in folders)
