"""What a caller on the network may see of a store, and how the audit log names that caller.

`told` is what the caller says of its project, under the names of the headers below.
"""

from collections.abc import Mapping
from urllib.parse import unquote

from trinitas.access.people import NAME_PREFIX, Person
from trinitas.git import git_files
from trinitas.memory import Memory, validation
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant

NAMESPACE_HEADER = "trinitas-namespace"
BRANCH_HEADER = "trinitas-branch"
COMMIT_HEADER = "trinitas-commit"
READ_ONLY_HEADER = "trinitas-read-only"


def view_for(server: Memory, grant: Grant, headers: Mapping[str, str], told: Mapping[str, object]) -> Memory:
    """Return the server's store within a token's rights, and with no way to the server's own checkout."""
    wants_read_only = headers.get(READ_ONLY_HEADER) == "true"
    view = server.scoped(
        home=server.settings.ns,
        allowed=grant.namespaces,
        read_only=grant.read_only or server.scope.read_only or wants_read_only,
        token_name=grant.name,
        project=None,
        told_branch=name_in(told, BRANCH_HEADER),
        told_commit=git_files.as_hash(str(told.get(COMMIT_HEADER, ""))),
    )
    if isinstance(grant, Person):
        return view.scoped(allowed=grant.namespaces_in(server.store), own_ns=grant.own_ns)
    return view


def told_namespace(view: Memory, told: Mapping[str, object]) -> str | None:
    """Return the namespace of the caller's project, unless it names none or the server has a fixed one."""
    name = name_in(told, NAMESPACE_HEADER)
    return None if view.settings.ns else name


def name_in(told: Mapping[str, object], header: str) -> str | None:
    """Return the name that a header gives, decoded and checked."""
    return validation.optional_name(unquote(str(told.get(header, ""))), f"The {header.title()} header")


def audit_fields(grant: object) -> Json:
    """Return the person or the token's name behind a call."""
    if isinstance(grant, Person):
        return {"person": str(grant.name).removeprefix(NAME_PREFIX), "subject": grant.subject}
    return without_empty({"token": grant.name}) if isinstance(grant, Grant) else {}
