"""Decide whether a request of an agent or a command is for a team's server, or for this machine's store.

| The request names | It goes to |
|---|---|
| The id of something on this machine, outside the joined project | This machine |
| `global`, or a namespace of this machine that has not joined | This machine |
| A project that has joined | Its server |
| Any other namespace | The project's server if that has it already, and otherwise this machine |
| None of these | Wherever the project's memories are |
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from trinitas import environment
from trinitas.errors import InvalidInput
from trinitas.git import project as projects
from trinitas.memory import Memory
from trinitas.memory.scope import DEFAULT, EVERY, GLOBAL
from trinitas.remote import memberships, personal_terms
from trinitas.remote.memberships import Membership
from trinitas.results.budget import Json
from trinitas.store import memories, minds, namespaces, runs

_NAMESPACE_ARGUMENTS = ("ns", "mind_id")
_ID_ARGUMENTS = ("id", "from_id", "to_id", "source_ids", "supersedes", "superseded_by", "by", "around")
_ID_ARGUMENTS_OF_RUNS = ("review_id", "job_id", "session_id")


class Routes:
    """The routes of one caller, whose project uses the server `home` if it has joined one."""

    def __init__(
        self, memory: Memory, home: Membership | None, has: Callable[[Membership, str], bool]
    ) -> None:
        """`has` says whether a server has a namespace."""
        self._memory, self._home, self._has = memory, home, has
        self.default: str | None = None
        """The namespace of a request that names none, if that is not the project's."""

    def server_for(self, arguments: Json) -> Membership | None:
        """Return the server for a request with these arguments, or None if it stays on this machine."""
        if not set(self.local_namespaces_of_ids(arguments)) <= self._own_names():
            return None
        servers = {self._server_of(name) for name in _named_namespaces(arguments)}
        if len(servers) > 1:
            raise InvalidInput("Those namespaces are not all in one store. Make a call for each of them.")
        if servers:
            return servers.pop()
        return self.place_of(self.default) if self.default else self._home

    def place_of(self, ns: str) -> Membership | None:
        """Return the server that has a namespace, set up for requests that do not name it again."""
        server = self._server_of(ns)
        if server is None or ns in self._own_names():
            return server
        return replace(server, ns=self.as_named_there({"ns": ns}, server)["ns"])

    def as_named_there(self, arguments: Json, server: Membership) -> Json:
        """Return arguments in which a project has the name that its server knows."""
        renamed = dict(arguments)
        if isinstance(arguments.get("filter"), dict):
            renamed["filter"] = self.as_named_there(arguments["filter"], server)
        ns, project = arguments.get("ns"), self._memory.scope.project
        if server is self._home and project and ns in self._own_names():
            renamed["ns"] = server.ns or project.shared_name
        elif ns and self._joined().get(ns) == server:
            renamed["ns"] = server.ns or server.shared_name
        return renamed

    def local_namespaces_of_ids(self, arguments: Json) -> list[str]:
        """Return the namespace of each memory or run of this machine that some arguments name."""
        given = (arguments.get(name) for name in (*_ID_ARGUMENTS, *_ID_ARGUMENTS_OF_RUNS))
        ids = [id for value in given for id in (value if isinstance(value, list) else [value]) if id]
        if not ids:
            return []
        with self._memory.store.read() as tx:
            found = [memories.namespace_of(tx, id) or runs.namespace_of(tx, id) for id in map(_storable, ids)]
        return list(filter(None, found))

    def is_outside(self, path: str, url: str, *, or_repository: bool = False) -> bool:
        """Return whether a path leads to the user's own files, or to a repository, outside a team."""
        own, here = personal_terms.in_own_folders(path), self._memory.scope.project
        root = here.root if here else environment.absolute(".")
        if own and self._home and own.is_relative_to(root) and not or_repository:
            return False
        is_own = own is not None and personal_terms.is_a_place(own, {root, *root.parents})
        top = projects.root_around(path) if is_own or or_repository else None
        found = projects.around(str(top)) if top else here if own and own.is_relative_to(root) else None
        joined = self._joined().get(found.name) if found else None
        return bool(is_own or top) and not (joined and joined.url == url)

    def _own_names(self) -> set[str]:
        """Return the names that this machine has for the caller's project."""
        project = self._memory.scope.project
        return {self._memory.ns, *([project.name] if project else [])} - {GLOBAL}

    def _server_of(self, ns: str) -> Membership | None:
        home, project = self._home, self._memory.scope.project
        if ns == GLOBAL:
            return None
        if ns in self._own_names() or (home and project and ns == project.shared_name):
            return home
        for name, server in self._joined().items():
            if ns in (name, server.ns or server.shared_name):
                return server
        if home is None or self._is_local(ns):
            return None
        return home if home.is_by_hand or self._has(home, ns) else None

    def _is_local(self, ns: str) -> bool:
        with self._memory.store.read() as tx:
            name = _storable(ns)
            return ns == DEFAULT or bool(namespaces.known_number(tx, name) or minds.find(tx, name))

    def _joined(self) -> dict[str, Membership]:
        with contextlib.suppress(InvalidInput):
            return memberships.every(self._memory.settings)
        return {}


def _named_namespaces(arguments: Json) -> set[str]:
    holders = [arguments, arguments.get("filter"), *_lines_of(arguments.get("ndjson", ""))]
    holders += arguments.get("turns", ())
    named = (one.get(name) for one in holders if isinstance(one, dict) for name in _NAMESPACE_ARGUMENTS)
    return {name.strip() for name in named if isinstance(name, str)} - {"", EVERY}


def _lines_of(ndjson: str) -> Iterator[Any]:
    for line in ndjson.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):
            yield json.loads(line)


def _storable(name: str) -> str:
    """Return a name that a query can take. Whichever store gets the request checks the real one."""
    return name.encode(errors="replace").decode().replace("\0", "").strip()
