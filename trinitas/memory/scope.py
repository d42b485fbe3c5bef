"""Who is calling, and which namespaces a call may touch. Every read and write asks here."""

import msgspec

from trinitas.errors import Forbidden, InvalidInput
from trinitas.memory import checks
from trinitas.memory.project import Project

DEFAULT = "default"
GLOBAL = "global"
EVERY = "*"

Namespaces = tuple[str, ...] | None
"""None means all."""


class Scope(msgspec.Struct, frozen=True, kw_only=True):
    home: str | None = None
    """The namespace that was set or found for this caller, if any."""
    allowed: Namespaces = None
    read_only: bool = False
    client: str | None = None
    token_name: str | None = None
    project: Project | None = None
    told_branch: str | None = None

    @property
    def branch(self) -> str | None:
        return self.project.branch if self.project else self.told_branch

    @property
    def ns(self) -> str:
        """What an omitted `ns` means."""
        if self.allowed is None or (self.home or DEFAULT) in self.allowed:
            return self.home or DEFAULT
        return self.allowed[0]

    def to_write(self, ns: str | None) -> str:
        if ns == EVERY:
            raise InvalidInput('ns "*" is for reading. Name one namespace to write to.')
        return self._permitted(ns) if ns else self.ns

    def to_search(self, ns: str | None) -> Namespaces:
        """A namespace with `global`; all of them for a caller that has no project."""
        if ns == EVERY or not (ns or self.home):
            return self.allowed
        own = self.to_write(ns)
        return (own, GLOBAL) if own != GLOBAL and self.sees(GLOBAL) else (own,)

    def to_list(self, ns: str | None) -> Namespaces:
        """Just the namespace that is named, and all of them when none is."""
        return (self._permitted(ns),) if ns and ns != EVERY else self.allowed

    def sees(self, ns: str) -> bool:
        return self.allowed is None or ns in self.allowed

    def check_writable(self) -> None:
        if self.read_only:
            raise Forbidden("This server or token is read-only, so nothing can be changed through it.")

    def _permitted(self, ns: str) -> str:
        ns = checks.name(ns, "ns")
        if self.allowed is not None and not self.sees(ns):
            raise Forbidden(f"ns {ns!r} is outside this token's namespaces: {', '.join(self.allowed)}.")
        return ns
