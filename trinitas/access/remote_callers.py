"""What a caller on the network may see of a store, and how the audit log names that caller.

`told` is what the caller says of its project, under the names of the headers below.
"""

import hashlib
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from trinitas.access.authentication import ANYONE, OWNER
from trinitas.access.people import Person
from trinitas.authors import PERSON_PREFIX
from trinitas.git import git_files, names
from trinitas.memory import Memory, validation
from trinitas.memory.namespace_patterns import (
    PERSONAL_PREFIX,
    MatchingNamespaces,
    has_wildcard,
    own_namespace,
)
from trinitas.memory.namespaces import of_remote_project
from trinitas.memory.scope import DEFAULT, EVERY, GLOBAL
from trinitas.memory.scoped_store import ScopedStore
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store import grants, meta, namespaces
from trinitas.store.database import Namespaces
from trinitas.store.grants import Grant

NAMESPACE_HEADER = "trinitas-namespace"
FORMER_HEADER = "trinitas-former-namespaces"
UNRESOLVED_HEADER = "trinitas-unresolved-namespace"
BRANCH_HEADER = "trinitas-branch"
PART_HEADER = "trinitas-part"
COMMIT_HEADER = "trinitas-commit"
ZONE_HEADER = "trinitas-time-zone"
READ_ONLY_HEADER = "trinitas-read-only"
MOST_FORMER_NAMES = 10
PERSON_KEY = "person "
"""Starts the name in `meta` of each person who has signed in to write."""


def view_for(server: Memory, grant: Grant, headers: Mapping[str, str], told: Mapping[str, object]) -> Memory:
    """Return the server's store within a token's rights, and with no way to the server's own checkout."""
    wants_read_only = headers.get(READ_ONLY_HEADER) == "true"
    former = unquote(str(told.get(FORMER_HEADER, ""))).split()
    return server.scoped(
        home=server.settings.ns,
        allowed=allowed_for(server.store, grant),
        own_ns=own_ns_of(grant),
        is_unlimited=grant.namespaces is None,
        read_only=grant.read_only or server.scope.read_only or wants_read_only,
        token_name=_signature(server.store, grant),
        is_remote=True,
        project=None,
        former_names=tuple(filter(names.is_made_by_us, former[-MOST_FORMER_NAMES:])),
        told_branch=name_in(told, BRANCH_HEADER),
        told_part=name_in(told, PART_HEADER),
        told_commit=git_files.as_hash(str(told.get(COMMIT_HEADER, ""))),
    )


def _signature(store: ScopedStore, grant: Grant) -> str | None:
    """Return the name that a caller's memories get. Of two people with one name, the first keeps it."""
    if not isinstance(grant, Person):
        return grant.name
    key = PERSON_KEY + hashlib.sha256(str(grant.name).encode()).hexdigest()[:32]
    digest = grant.own_ns.rpartition("-")[2]
    own = int(digest[:15], 16)
    with store.read() as tx:
        holder = meta.get(tx, key)
    if not (holder or grant.read_only or store.scope.read_only):
        with store.write() as tx:
            holder = meta.put_first(tx, key, own)
    return grant.name if holder in (0, own) else f"{grant.name} #{digest[:8]}"


def own_ns_of(grant: Grant) -> str | None:
    """Return the namespace that `global` means to a caller. The owner has the store's own `global`.

    A token that is made again under the same name may be somebody else's, so it gets another.
    """
    if isinstance(grant, Person):
        return grant.own_ns
    if grant in (OWNER, ANYONE):
        return None
    return own_namespace(str(grant.name), f"token {grant.name} {grant.created_ms}")


def allowed_for(store: ScopedStore, grant: Grant) -> Namespaces:
    """Return the namespaces that a caller may use: their own, and the shared ones that they were granted."""
    if own_ns_of(grant) is None and _has_only_an_owner(store):
        return None
    allowed = granted(grant)
    if isinstance(allowed, MatchingNamespaces) and any(map(has_wildcard, allowed.patterns)):
        with store.read() as tx:
            for name in namespaces.in_use(tx, PERSONAL_PREFIX):
                allowed.note_use(name)
    return allowed


def granted(grant: Grant) -> Sequence[str]:
    """Return what a grant opens. Ask it with `in`, since it does not list what a wildcard matches."""
    own = own_ns_of(grant)
    if grant.namespaces is not None and not isinstance(grant, Person):
        return (*grant.namespaces, str(own))
    patterns = (DEFAULT, GLOBAL, EVERY) if grant.namespaces is None else grant.namespaces
    return MatchingNamespaces(patterns, own, ())


def _has_only_an_owner(store: ScopedStore) -> bool:
    """Return whether nobody else has a namespace of their own in a store, or could start one."""
    if store.settings.oauth_issuer:
        return False
    with store.read() as tx:
        has_tokens = any(grant.name != OWNER.name for grant in grants.every(tx))
        return not (has_tokens or namespaces.any_with_initial(tx, PERSONAL_PREFIX))


def told_namespace(view: Memory, told: Mapping[str, object]) -> str | None:
    """Return the namespace of the caller's project, unless it names none or the server has a fixed one."""
    name = name_in(told, NAMESPACE_HEADER)
    if view.settings.ns or name is None:
        return None
    return of_remote_project(view.store, name, name_in(told, UNRESOLVED_HEADER))


def name_in(told: Mapping[str, object], header: str) -> str | None:
    """Return the name that a header gives, decoded and checked."""
    return validation.optional_name(unquote(str(told.get(header, ""))), f"The {header.title()} header")


def audit_fields(grant: object) -> Json:
    """Return the person or the token's name behind a call."""
    if isinstance(grant, Person):
        return {"person": str(grant.name).removeprefix(PERSON_PREFIX), "subject": grant.subject}
    return without_empty({"token": grant.name}) if isinstance(grant, Grant) else {}
