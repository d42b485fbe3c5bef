"""Who is calling, and which namespaces a call may touch."""

import msgspec

from trinitas.authors import Author
from trinitas.errors import Forbidden, InvalidInput
from trinitas.git.project import Project
from trinitas.memory import validation
from trinitas.memory.namespace_patterns import PERSONAL_PREFIX, MatchingNamespaces
from trinitas.records import Detail
from trinitas.store.database import Namespaces

DEFAULT = "default"
GLOBAL = "global"
EVERY = "*"


def is_everywhere(ns: str) -> bool:
    """Whether a namespace's memories are told in every project."""
    return ns == GLOBAL or ns.startswith(PERSONAL_PREFIX)


class Scope(msgspec.Struct, frozen=True, kw_only=True):
    """One caller: their rights, their project, and the names that their writes are signed with."""

    home: str | None = None
    """The namespace that was set or found for this caller, if any."""
    allowed: Namespaces = None
    is_unlimited: bool = False
    """Whether `allowed` leaves out nothing but other people's own namespaces."""
    read_only: bool = False
    client: str | None = None
    token_name: str | None = None
    author: Author = "agent"
    """The most trusted author that this caller's writes may have."""
    own_ns: str | None = None
    """On a team's server, the namespace of the person or named token that calls.

    To them, `global` names this one.
    """
    is_remote: bool = False
    """Whether the caller is the client of a team's server, and so is told nothing of its machine."""
    project: Project | None = None
    former_names: tuple[str, ...] = ()
    """What a client on another machine said that its project was called before its remote changed."""
    told_branch: str | None = None
    """The git branch that a client on another machine reported."""
    told_part: str | None = None
    """The package of a monorepo that it works in."""
    told_commit: str | None = None
    """The commit that it has checked out. Such a client checks memories against its code by itself."""
    detail: Detail | None = None
    """How much such a client wants results to show, if it said."""
    sees_rows: bool = False
    """See `ScopedStore.as_stored`."""

    @property
    def branch(self) -> str | None:
        """The git branch that the caller has checked out."""
        return self.project.branch if self.project else self.told_branch

    @property
    def is_limited(self) -> bool:
        """Whether the caller was granted only a part of the store, and so has no say over its files."""
        return self.allowed is not None and not self.is_unlimited

    @property
    def has_checkout(self) -> bool:
        """Whether the caller works in a git repository, here or on another machine."""
        return bool(self.project.git_folder if self.project else self.told_commit)

    @property
    def ns(self) -> str:
        """The namespace that is used when a call names none."""
        home = self.home or DEFAULT
        if self.allowed is not None and self._meant_by(home) not in self.allowed:
            home = self.allowed[0]
        return self._meant_by(home)

    def to_write(self, ns: str | None) -> str:
        """The namespace that a write with this `ns` argument goes to."""
        if ns == EVERY:
            raise InvalidInput('ns "*" is for reading. Name one namespace to write to.')
        return self._permitted(ns) if ns else self.ns

    def to_search(self, ns: str | None) -> Namespaces:
        """The namespaces that a search covers: one and `global`, or all for a caller with no project.

        A person's searches cover both their own `global` and the team's.
        """
        if ns == EVERY or not (ns or self.home):
            return self.allowed
        everywhere = [name for name in (self.own_ns, GLOBAL) if name and self.sees(name)]
        return tuple(dict.fromkeys([self.to_write(ns), *everywhere]))

    def to_list(self, ns: str | None) -> Namespaces:
        """The namespaces that a list covers: the one that is named, or else all."""
        return (self._permitted(ns),) if ns and ns != EVERY else self.allowed

    def sees(self, ns: str) -> bool:
        """Whether the caller may use a namespace."""
        return self.allowed is None or ns in self.allowed

    def check_writable(self) -> None:
        """Raise `Forbidden` if the caller is read-only."""
        if self.read_only:
            raise Forbidden("This server or token is read-only, so nothing can be changed through it.")

    def _permitted(self, ns: str) -> str:
        """The namespace that an argument names. Raises `Forbidden` if the caller may not use it."""
        ns = self._meant_by(validation.name(ns, "ns"))
        granted = self.allowed or ()
        if isinstance(granted, MatchingNamespaces):
            granted.note_use(ns)
            granted = granted.patterns
        if self.sees(ns):
            return ns
        if self.is_unlimited:
            raise Forbidden(f"ns {ns!r} is outside this token's namespaces: it is another person's own.")
        listed = dict.fromkeys(
            GLOBAL if name == self.own_ns else name for name in (*granted, self.own_ns) if name
        )
        raise Forbidden(f"ns {ns!r} is outside this token's namespaces: {', '.join(listed)}.")

    def _meant_by(self, ns: str) -> str:
        return self.own_ns if ns == GLOBAL and self.own_ns else ns
