"""Work out who is calling, and from which project: by the token, the request's headers and the roots."""

import hmac
import os

from protocol.call import Call, Peer
from trinitas import authors
from trinitas.access import remote_callers
from trinitas.access.authentication import ANYONE, OWNER
from trinitas.access.remote_callers import NAMESPACE_HEADER
from trinitas.git import project, roots
from trinitas.memory import Memory, namespaces
from trinitas.privacy import live_sessions
from trinitas.remote import memberships
from trinitas.store import signing_key
from trinitas.store.grants import Grant
from trinitas.store.namespaces import of_project as assigned_ns
from trinitas.sync.team import checkout

DETAIL_HEADER = "trinitas-detail"
ROOTS_HEADER = "trinitas-roots"
"""Says that the client's roots will name their project in `_meta`, by the names of the headers.

Teammates who still run 0.2 send it.
"""
HOSTS_WITHOUT_PROJECTS = ("claude-ai",)
"""Claude Desktop starts a server in a folder of its own, which changes with its version."""


class Callers:
    """Gives each caller its own view of one server's store."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lacks_project = roots.are_needed(memory.scope.project)

    def needs_roots(self, peer: Peer) -> bool:
        """Return whether a caller's roots would name its project, which nothing else has."""
        if self._memory.settings.ns:
            return False
        if not isinstance(peer.grant, Grant):
            return self._lacks_project
        if peer.headers.get(ROOTS_HEADER) == "true":
            return True
        return is_owner(peer) and not peer.headers.get(NAMESPACE_HEADER)

    def signing_key(self, peer: Peer) -> bytes:
        """Return a caller's key for request state, which is the same in every process of the store."""
        store = self._memory.store
        with store.read() as tx:
            key = signing_key.find(tx)
        if key is None and not store.scope.read_only:
            with store.write() as tx:
                key = signing_key.find(tx) or signing_key.create(tx)
        caller = ascii(peer.grant.name if isinstance(peer.grant, Grant) else None)
        if isinstance(peer.grant, Grant) and (own := remote_callers.own_ns_of(peer.grant)):
            caller = f"person {own}"  # two people may have the same name
        # With no key, this server has signed nothing, and a random one rejects every state.
        return hmac.digest(key or os.urandom(32), caller.encode(), "sha256")

    def memory_for(self, call: Call) -> Memory:
        """Return the store as this caller may see it."""
        if isinstance(call.peer.grant, Grant):
            return self._on_the_network(call, call.peer.grant)
        # stdio and the command line, which run on the user's machine
        author = self._memory.scope.author if call.peer.transport == "cli" else "agent"
        return self._in_roots(self._memory.scoped(client=call.client, author=author), call)

    def _in_roots(self, memory: Memory, call: Call) -> Memory:
        """Return a view of the store in the project of the caller's roots, if they name one here."""
        found = roots.project_in(root["uri"] for root in call.roots)
        if found:
            memory = memory.scoped(project=found, home=namespaces.of_project(memory.store, found))
        elif call.client in HOSTS_WITHOUT_PROJECTS and self._lacks_project and not memory.settings.ns:
            memory = memory.scoped(project=None, home=None)
        elif memory.scope.project and not memory.settings.ns:  # a sync may have moved its memories
            with memory.store.read() as tx:
                memory = memory.scoped(home=assigned_ns(tx, memory.scope.project.name) or memory.scope.home)
        checkout.follow(memory)
        return memory

    def _on_the_network(self, call: Call, grant: Grant) -> Memory:
        told = self._told_by(call)
        detail = "brief" if call.peer.headers.get(DETAIL_HEADER) == "brief" else None
        view = remote_callers.view_for(self._memory, grant, call.peer.headers, told)
        view = view.scoped(client=call.client, detail=detail, author="agent")
        if call.client == authors.USERS_COMMAND:  # trusted, since it can speak only for its own token
            view = view.scoped(client=authors.COMMAND, author="user")
        if ns := remote_callers.told_namespace(view, told):
            # This raises if the token lacks that namespace, so that writes cannot land in another.
            return view.scoped(home=view.scope.to_write(ns))
        # Only the owner's roots may make the server look at its own disk.
        return self._in_roots(view, call) if is_owner(call.peer) and not view.settings.ns else view

    def _told_by(self, call: Call) -> dict[str, object]:
        """Return what a caller says of its project: in a root that its bridge has named, or in headers."""
        for root in call.roots:
            meta = root.get("_meta")
            if isinstance(meta, dict) and NAMESPACE_HEADER in meta:
                return meta
        return dict(call.peer.headers)


def where_the_session_works(memory: Memory) -> Memory:
    """Return a view of the store in the repository that an agent has gone on to work in, or else `memory`.

    One that has joined a team's server is not followed, since a guess must send nothing to a team.
    """
    settings, own = memory.settings, memory.scope.project
    top = None if settings.ns else live_sessions.sole_place_of_work(settings, own)
    found = project.around(top) if top and own and top != str(own.root) else None
    if (
        not (own and found and found.has_git)
        or found.name == own.name
        or memberships.of_project(settings, found)
    ):
        return memory
    there = memory.scoped(project=found, home=namespaces.of_project(memory.store, found))
    checkout.follow(there)
    return there


def is_owner(peer: Peer) -> bool:
    """Return whether a caller on the network has the owner's rights."""
    return peer.grant in (OWNER, ANYONE)
