"""Work out who besides the caller can read a namespace through a server, by the rules that admit callers."""

import msgspec

from trinitas import authors
from trinitas.access import remote_callers
from trinitas.access.authentication import OWNER
from trinitas.access.people import ClaimRules
from trinitas.memory.namespace_patterns import PERSONAL_PREFIX
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import grants, meta


class Readers(msgspec.Struct):
    """The other readers of one namespace. All are empty if it has none."""

    anybody: bool = False
    """Whether the server asks for no token."""
    everyone: bool = False
    """Whether all who can sign in are among them."""
    groups: list[str] = []
    tokens: list[str] = []
    """The names of tokens, with the owner's."""
    unknown: bool = False
    """Whether people sign in to a server of this store whose settings this process does not have."""
    its_person: bool = False
    """Whether it is somebody else's own namespace."""

    def __bool__(self) -> bool:
        return any(msgspec.structs.astuple(self))


def of(store: ScopedStore, namespaces: set[str]) -> dict[str, Readers]:
    """Return the other readers of each of some namespaces."""
    scope, settings = store.scope, store.settings
    rules = ClaimRules(settings) if settings.oauth_issuer else None
    with store.as_stored().read() as tx:
        tokens = {grant.name: grant for grant in (*grants.every(tx), OWNER)}
        has_people = not (rules or scope.is_remote) and bool(meta.names_after(tx, remote_callers.PERSON_KEY))
    tokens.pop(authors.person_of(scope), None)
    opened = {str(name): remote_callers.granted(grant) for name, grant in tokens.items()}
    return {
        ns: Readers(
            anybody=settings.no_auth and ns in remote_callers.granted(OWNER),
            everyone=rules.open_to_all(ns) if rules else False,
            groups=rules.groups_for(ns) if rules else [],
            tokens=[name for name, granted in opened.items() if ns in granted],
            unknown=has_people and not ns.startswith(PERSONAL_PREFIX),
            its_person=ns.startswith(PERSONAL_PREFIX) and ns != scope.own_ns,
        )
        for ns in namespaces
    }
