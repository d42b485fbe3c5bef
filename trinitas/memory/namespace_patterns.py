"""The namespaces of a caller on a team's server: their own, and the shared ones that match some patterns."""

import fnmatch
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

PERSONAL_PREFIX = "~"
"""Starts the name of each person's own namespace. No pattern matches such a name."""


def own_namespace(label: str, identity: str) -> str:
    """Return the name of somebody's own namespace.

    An operator recognises it by `label`. The digest of `identity` keeps apart those that look alike.
    """
    digest = hashlib.sha256(identity.encode(errors="surrogatepass")).hexdigest()
    return f"{PERSONAL_PREFIX}{re.sub(r'[^A-Za-z0-9]+', '.', label)[:16]}-{digest[:16]}"


def has_wildcard(pattern: str) -> bool:
    """Whether a pattern stands for more than one name. Only `*` is special."""
    return "*" in pattern


class MatchingNamespaces(Sequence[str]):
    """`in` is true of every name that matches, so a person can start a new project.

    A query needs names, so as a list it holds those matches that are in use. The first is the default.
    """

    def __init__(self, patterns: Sequence[str], own: str | None, in_use: Iterable[str]) -> None:
        self.patterns = [pattern for pattern in patterns if not pattern.startswith(PERSONAL_PREFIX)]
        exact = [pattern for pattern in self.patterns if not has_wildcard(pattern)]
        self._wildcards = [_only_stars_special(one) for one in self.patterns if has_wildcard(one)]
        self._names = dict.fromkeys([*exact, own] if own else exact)
        for name in in_use:
            self.note_use(name)

    def note_use(self, name: str) -> None:
        """List a name if it matches. A call that starts a namespace can then read what it wrote there."""
        if name in self:
            self._names[name] = None

    def __contains__(self, name: object) -> bool:
        if name in self._names:
            return True
        if not isinstance(name, str) or name.startswith(PERSONAL_PREFIX):
            return False
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self._wildcards)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        return list(self._names)[index]


def _only_stars_special(pattern: str) -> str:
    return pattern.replace("[", "[[]").replace("?", "[?]")
